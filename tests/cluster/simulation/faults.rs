//! What goes wrong in a schedule, and when.

use std::rc::Rc;
use std::time::Duration;

use neurond::coordinator::Settings;
use neurond::proto::v1 as pb;
use neurond::store::SimulatedDisk;

use super::node::Fate;
use super::script::Script;
use super::world::World;
use crate::harness::Dice;

const MOST_NODES: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    DropLink,
    KillNode,
    /// A node gets SIGTERM.
    Terminate,
    Drain,
    Join,
    KillCoordinator,
    CutPower,
    CutPowerInWrite,
    StopCoordinator,
    FillDisk,
}

const NODE_FAULTS: [Fault; 5] =
    [Fault::DropLink, Fault::KillNode, Fault::Terminate, Fault::Drain, Fault::Join];
const COORDINATOR_FAULTS: [Fault; 4] =
    [Fault::KillCoordinator, Fault::CutPower, Fault::CutPowerInWrite, Fault::StopCoordinator];

pub struct Schedule {
    pub seed: u64,
    pub dice: Dice,
    pub nodes: usize,
    /// With such a node and room on the disk, no call is refused while the coordinator lives. Only
    /// then can a client pipeline commands that depend on one another.
    pub has_steady_node: bool,
    /// `None` for a coordinator without a disk.
    pub settings: Option<Settings>,
    /// The chance that a link holds a message back.
    pub lateness: f64,
    kinds: Vec<Fault>,
    faults_left: usize,
    /// The usual number of steps between faults, and the step of the next.
    spacing: usize,
    next_step: u64,
}

impl Schedule {
    pub fn undisturbed(seed: u64, nodes: usize) -> Self {
        Self {
            seed,
            dice: Dice::new(!seed),
            nodes,
            has_steady_node: false,
            settings: None,
            lateness: 0.0,
            kinds: Vec::new(),
            faults_left: 0,
            spacing: 1,
            next_step: 0,
        }
    }

    /// Each schedule has a few kinds of fault only, so that these meet each other often.
    pub fn random(seed: u64, script: &Script) -> Self {
        let mut dice = Dice::new(!seed);
        let has_steady_node = dice.chance(0.3);
        let mut kinds = NODE_FAULTS.to_vec();
        if !has_steady_node || dice.chance(0.6) {
            kinds.extend(COORDINATOR_FAULTS);
        }
        kinds.extend((!has_steady_node).then_some(Fault::FillDisk));
        kinds.retain(|_| dice.chance(0.4));
        kinds.push(dice.pick(&[Fault::DropLink, Fault::KillNode]));
        let faults_left = dice.pick(&[4, 10, 25]);
        let spacing = 1 + script.steps as usize * 3 / faults_left;
        let settings = Settings {
            pin_wait: Duration::from_millis(dice.pick(&[0, 40, 1000])),
            settle: Duration::from_millis(dice.pick(&[0, 5, 50])),
            replay_records: dice.pick(&[1, 1, 2, 5, 12, u64::MAX]),
            // Here it is never a command's fault that its nodes die again and again.
            tries: u32::MAX,
            ..Settings::default()
        };
        Self {
            has_steady_node,
            settings: Some(settings),
            lateness: dice.pick(&[0.0, 0.02, 0.3]),
            kinds,
            faults_left,
            spacing,
            next_step: dice.below(spacing) as u64,
            dice,
            ..Self::undisturbed(seed, script.nodes)
        }
    }

    pub fn spares_coordinator(&self) -> bool {
        self.has_steady_node && self.kinds.iter().all(|kind| NODE_FAULTS.contains(kind))
    }

    pub fn fills_disk(&self) -> bool {
        self.kinds.contains(&Fault::FillDisk)
    }

    pub fn calm_down(&mut self) {
        self.faults_left = 0;
    }

    fn fault_at(&mut self, step: u64) -> Option<Fault> {
        if self.faults_left == 0 || step < self.next_step {
            return None;
        }
        self.faults_left -= 1;
        // A short gap lands in the recovery from this fault.
        let gap = if self.dice.chance(0.3) { 40 } else { 2 * self.spacing };
        self.next_step = step + self.dice.below(gap) as u64;
        Some(self.dice.pick(&self.kinds))
    }
}

impl World {
    /// A moment at which a fault may strike. `during` names what is going on, if it is of interest.
    pub fn step(self: &Rc<Self>, during: Option<&str>) {
        self.steps.set(self.steps.get() + 1);
        let Some(fault) = self.schedule.borrow_mut().fault_at(self.steps.get()) else { return };
        let node = self.roll(|dice| dice.pick(&self.nodes.borrow()));
        self.note(&format!("{fault:?}"));
        during.inspect(|work| self.note(&format!("a fault during {work}")));
        self.trace(|| format!("{fault:?} ({}), during {during:?}", node.name));
        let world = self.clone();
        match fault {
            Fault::DropLink => node.suffer(Fate::LoseLink),
            Fault::KillNode => node.suffer(Fate::Die),
            Fault::Terminate => node.suffer(Fate::Leave),
            Fault::Join if self.nodes.borrow().len() < MOST_NODES => self.add_node(),
            Fault::Join | Fault::Drain => self.spawn(async move {
                let life = world.connect().await;
                let request = pb::DrainNodeRequest { node: node.name.clone() };
                life.lasts(life.coordinator.drain_node(request)).await;
                node.suffer(Fate::Die);
            }),
            Fault::KillCoordinator => self.end_coordinator(SimulatedDisk::kill),
            Fault::CutPower => self.end_coordinator(SimulatedDisk::crash),
            Fault::CutPowerInWrite => self.outage(async move {
                world.disk.crash_after(world.roll(|dice| dice.below(8)) as u64);
                world.pause(&[10, 40]).await;
                world.connect().await;
                world.disk.cancel_faults();
                world.end_coordinator(SimulatedDisk::crash);
            }),
            Fault::StopCoordinator => self.outage(async move {
                let life = world.connect().await;
                if life.lasts(life.coordinator.close()).await.is_some() {
                    world.end_coordinator(SimulatedDisk::crash);
                }
            }),
            Fault::FillDisk => self.outage(async move {
                world.disk.set_full(true);
                world.pause(&[10, 100]).await;
                world.disk.set_full(false);
            }),
        }
    }

    fn outage(self: &Rc<Self>, course: impl Future<Output = ()> + 'static) {
        let count = |world: &Self, change| {
            world.outages.set(world.outages.get().wrapping_add_signed(change));
            world.era.set(world.era.get() + 1);
        };
        count(self, 1);
        let world = self.clone();
        self.spawn(async move {
            course.await;
            count(&world, -1);
        });
    }
}
