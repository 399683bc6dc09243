//! The processes of a simulated cluster, and the supervisor that restarts its coordinator.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::rc::Rc;
use std::task::Poll;
use std::time::Duration;

use neurond::coordinator::Coordinator;
use neurond::error::{Kind, Result};
use neurond::store::{SimulatedDisk, Store};
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::faults::Schedule;
use super::node::Node;
use crate::harness::Dice;

/// A node that no fault touches, in the schedules that have one.
pub const STEADY_NODE: &str = "steady";

/// One run of the coordinator's process.
#[derive(Clone)]
pub struct Life {
    pub coordinator: Coordinator,
    pub over: CancellationToken,
}

impl Life {
    /// `None` if the process ends first.
    pub async fn lasts<T>(&self, future: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.over.cancelled() => None,
            output = future => Some(output),
        }
    }

    pub fn has_node(&self, name: &str) -> bool {
        self.coordinator.list_nodes().nodes.iter().any(|node| node.name == name)
    }
}

pub struct World {
    pub schedule: RefCell<Schedule>,
    pub disk: SimulatedDisk,
    life: RefCell<Option<Life>>,
    came_up: Notify,
    /// Those that faults may strike.
    pub nodes: RefCell<Vec<Node>>,
    /// Counts the messages and calls so far. A fault can strike between any two.
    pub steps: Cell<u64>,
    /// Changes whenever the coordinator or its disk goes down or comes back.
    pub era: Cell<u32>,
    /// The faults of the coordinator or its disk that are under way.
    pub outages: Cell<u32>,
    tasks: RefCell<JoinSet<()>>,
    notes: RefCell<Vec<String>>,
    /// When tracing began, if it is on.
    traced_since: Option<Instant>,
}

impl World {
    pub fn start(schedule: Schedule, is_traced: bool) -> Rc<Self> {
        let (nodes, has_steady_node) = (schedule.nodes, schedule.has_steady_node);
        let world = Rc::new(Self {
            disk: SimulatedDisk::new(schedule.seed),
            schedule: RefCell::new(schedule),
            life: RefCell::default(),
            came_up: Notify::new(),
            nodes: RefCell::default(),
            steps: Cell::new(0),
            era: Cell::new(0),
            outages: Cell::new(0),
            tasks: RefCell::default(),
            notes: RefCell::default(),
            traced_since: is_traced.then(Instant::now),
        });
        world.spawn(world.clone().supervise());
        (0..nodes).for_each(|_| world.add_node());
        if has_steady_node {
            Node::start(&world, STEADY_NODE.into());
        }
        world
    }

    /// Runs a client, and passes on the panic of any process.
    pub async fn host<T>(&self, client: impl Future<Output = T>) -> T {
        let panics = poll_fn(|context| {
            while let Poll::Ready(Some(ended)) = self.tasks.borrow_mut().poll_join_next(context) {
                ended.expect("a process failed");
            }
            Poll::Pending
        });
        let output = tokio::select! {
            biased;
            output = panics => output,
            output = client => output,
        };
        // The tasks and the world hold each other.
        self.tasks.take();
        self.life.take().inspect(|life| life.coordinator.shut_down());
        output
    }

    pub fn spawn(&self, task: impl Future<Output = ()> + 'static) {
        self.tasks.borrow_mut().spawn_local(task);
    }

    pub fn add_node(self: &Rc<Self>) {
        let name = format!("node-{}", self.nodes.borrow().len() + 1);
        self.nodes.borrow_mut().push(Node::start(self, name));
    }

    pub fn roll<T>(&self, choose: impl FnOnce(&mut Dice) -> T) -> T {
        choose(&mut self.schedule.borrow_mut().dice)
    }

    /// Sleeps for a random time up to one of several bounds.
    pub async fn pause(&self, bounds_ms: &[usize]) {
        let bound = self.roll(|dice| dice.pick(bounds_ms));
        sleep(Duration::from_millis(self.roll(|dice| dice.within(0..=bound)) as u64)).await;
    }

    /// Waits until the coordinator is up.
    pub async fn connect(&self) -> Life {
        loop {
            if let Some(life) = self.life.borrow().clone() {
                return life;
            }
            self.came_up.notified().await;
        }
    }

    /// Ends the coordinator's process. Whatever it still does reaches no disk, node or client.
    pub fn end_coordinator(&self, end_writes: fn(&SimulatedDisk)) {
        if let Some(life) = self.life.take() {
            end_writes(&self.disk);
            life.over.cancel();
            life.coordinator.shut_down();
            self.era.set(self.era.get() + 1);
        }
    }

    async fn supervise(self: Rc<Self>) {
        loop {
            match self.open().await {
                Ok(coordinator) => {
                    let over = CancellationToken::new();
                    self.trace(|| "the coordinator is up".into());
                    self.life.replace(Some(Life { coordinator, over: over.clone() }));
                    self.came_up.notify_waiters();
                    over.cancelled().await;
                }
                Err(error) => {
                    let is_passing = matches!(error.kind, Kind::Unavailable | Kind::Exhausted);
                    assert!(is_passing, "the coordinator cannot start: {error}");
                    self.disk.kill();
                }
            }
            self.pause(&[2, 50]).await;
        }
    }

    async fn open(&self) -> Result<Coordinator> {
        let Some(settings) = self.schedule.borrow().settings.clone() else {
            return Ok(Coordinator::new());
        };
        Coordinator::open(Store::simulated(&self.disk)?, settings).await
    }

    /// Counts something that the schedules are meant to meet.
    pub fn note(&self, what: &str) {
        self.notes.borrow_mut().push(what.to_owned());
    }

    pub fn notes(&self) -> Vec<String> {
        self.notes.take()
    }

    pub fn trace(&self, line: impl FnOnce() -> String) {
        if let Some(start) = self.traced_since {
            eprintln!("{:>6} ms  {:.1500}", start.elapsed().as_millis(), line());
        }
    }
}
