//! A node that runs real shards in a random order, behind a link that delays and drops.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use neurond::coordinator::Member;
use neurond::engine::Shard;
use neurond::link::{Frame, Hello, Instruction, Memory, Message, NetworkId, Report};
use neurond::node::resident::{Mail, Outbox, Resident};
use neurond::order::training::Learn;
use neurond::order::{HostId, Order, Reply, Restore, ShardId};
use tokio::sync::mpsc::{self, UnboundedReceiver};
use tokio::time::{Instant, sleep, sleep_until};

use super::world::World;

const FREE_BYTES: u64 = 1 << 40;
/// What a stretch of training takes: so long that weights land in the middle of a call.
const TRAINING_TIME: Duration = Duration::from_millis(120);
/// The chances for a fault within it.
const TRAINING_STEPS: u32 = 30;

pub enum Fate {
    LoseLink,
    Die,
    /// It asks to be drained, and then stops.
    Leave,
}

/// A process that is started again whenever it ends.
#[derive(Clone)]
pub struct Node {
    pub name: String,
    fates: mpsc::UnboundedSender<Fate>,
}

impl Node {
    pub fn start(world: &Rc<World>, name: String) -> Self {
        let (fates, to_come) = mpsc::unbounded_channel();
        world.spawn(live(world.clone(), name.clone(), to_come));
        Self { name, fates }
    }

    pub fn suffer(&self, fate: Fate) {
        self.fates.send(fate).unwrap();
    }
}

async fn live(world: Rc<World>, name: String, mut fates: UnboundedReceiver<Fate>) {
    let version = env!("CARGO_PKG_VERSION").into();
    let hello = Hello { version, name, threads: 1, ..Hello::default() };
    loop {
        let life = world.connect().await;
        let threads = world.roll(|dice| dice.pick(&[1, 1, 2]));
        let mut downtime_ms = [2, 20];
        if let Ok((member, instructions)) =
            life.coordinator.join(Hello { threads, ..hello.clone() })
        {
            world.trace(|| format!("{} joined", hello.name));
            let host = Host { world: &world, shards: BTreeMap::new(), reports: Lane::default() };
            if let Some(Fate::Die) = life.lasts(host.serve(&member, instructions, &mut fates)).await
            {
                downtime_ms = [30, 300];
            }
            // The coordinator may take a while to notice.
            life.lasts(world.pause(&[0, 0, 30])).await;
            world.trace(|| format!("{} left", hello.name));
        }
        world.pause(&downtime_ms).await;
    }
}

/// One direction of a link, which keeps its order.
struct Lane<Control>(VecDeque<(Instant, Message<Control>)>);

impl<Control> Default for Lane<Control> {
    fn default() -> Self {
        Self(VecDeque::new())
    }
}

impl<Control> Lane<Control> {
    fn send(&mut self, world: &World, message: Message<Control>) {
        let lateness = world.schedule.borrow().lateness;
        let is_late = lateness > 0.0 && world.roll(|dice| dice.chance(lateness));
        let delay_ms = if is_late { world.roll(|dice| dice.pick(&[1, 1, 1, 2, 3, 9])) } else { 0 };
        self.0.push_back((Instant::now() + Duration::from_millis(delay_ms), message));
    }

    fn due(&self) -> Option<Instant> {
        self.0.front().map(|(due, _)| *due)
    }

    fn arrival(&mut self) -> Option<Message<Control>> {
        self.due().filter(|&due| due <= Instant::now())?;
        self.0.pop_front().map(|(_, message)| message)
    }
}

type Address = (NetworkId, ShardId);

enum Slot {
    Taken(Box<Resident<Address>>),
    /// The mail for a copy that has yet to be made.
    Reserved(Vec<Mail<Address>>),
}

/// The shards of one membership.
struct Host<'a> {
    world: &'a Rc<World>,
    shards: BTreeMap<Address, Slot>,
    reports: Lane<Report>,
}

impl Host<'_> {
    /// Gives what ended the membership.
    async fn serve(
        mut self,
        member: &Member,
        mut instructions: UnboundedReceiver<Message<Instruction>>,
        fates: &mut UnboundedReceiver<Fate>,
    ) -> Fate {
        let mut incoming = Lane::default();
        loop {
            let is_busy = self.work();
            if let Some(report) = self.reports.arrival() {
                member.deliver(report);
                self.world.step(None);
            }
            match incoming.arrival() {
                Some(Message::Control(Instruction::Drained)) => return Fate::Die,
                Some(message) => {
                    if let Message::Control(Instruction::Order { order, .. }) = &message
                        && matches!(**order, Order::Learn(Learn::Work))
                    {
                        for _ in 0..TRAINING_STEPS {
                            sleep(TRAINING_TIME / TRAINING_STEPS).await;
                            self.world.step(Some("training"));
                        }
                    }
                    self.take(message);
                }
                None if is_busy => {}
                None => {
                    let due = incoming.due().into_iter().chain(self.reports.due()).min();
                    let now = Instant::now();
                    if due.is_none_or(|due| due > now) {
                        tokio::select! {
                            biased;
                            Some(fate) = fates.recv() => if let Some(end) = self.meet(fate) {
                                return end;
                            },
                            message = instructions.recv() => match message {
                                Some(message) => incoming.send(self.world, message),
                                None => return Fate::LoseLink,
                            },
                            () = sleep_until(due.unwrap_or(now)), if due.is_some() => {}
                        }
                    }
                }
            }
            if self.world.roll(|dice| dice.chance(0.2)) {
                tokio::task::yield_now().await;
            }
            if let Some(end) = fates.try_recv().ok().and_then(|fate| self.meet(fate)) {
                return end;
            }
            while let Ok(message) = instructions.try_recv() {
                incoming.send(self.world, message);
            }
        }
    }

    /// Gives the fate back if it ends the membership.
    fn meet(&mut self, fate: Fate) -> Option<Fate> {
        let Fate::Leave = fate else { return Some(fate) };
        self.report(Report::Leaving);
        None
    }

    fn report(&mut self, report: Report) {
        self.reports.send(self.world, Message::Control(report));
    }

    fn take(&mut self, message: Message<Instruction>) {
        let mut during = None;
        match message {
            Message::Frame(Frame { network, sender, shards, body, .. }) => {
                for shard in shards {
                    self.mail((network, shard), Mail::Frame { sender, body: body.clone() });
                }
            }
            Message::Control(Instruction::Order { network, shards, order, answer }) => {
                self.world.trace(|| format!("    to {shards:?} of {network}: {order:?}"));
                during = observe(self.world, &order);
                for shard in shards {
                    assert!(self.shards.contains_key(&(network, shard)), "an order for no shard");
                    self.mail((network, shard), Mail::Order { order: order.clone(), answer });
                }
            }
            Message::Control(Instruction::Open { network, shard, dt_ms, seed }) => {
                let resident = Resident::new(Shard::new(shard, dt_ms, seed));
                self.shards.insert((network, shard), Slot::Taken(Box::new(resident)));
            }
            Message::Control(Instruction::Fork { network, copy }) => {
                let originals = self.shards.keys().filter(|address| address.0 == network);
                for (_, shard) in Vec::from_iter(originals.copied()) {
                    self.shards.insert((copy, shard), Slot::Reserved(Vec::new()));
                    self.mail((network, shard), Mail::Fork((copy, shard)));
                }
            }
            Message::Control(Instruction::Close { network }) => {
                self.shards.retain(|address, _| address.0 != network);
            }
            Message::Control(Instruction::Memory { network }) => {
                let (machine_free_bytes, free_bytes) = (FREE_BYTES, FREE_BYTES);
                let memory = Memory {
                    machine: "one".into(),
                    machine_free_bytes,
                    free_bytes,
                    resident_bytes: 0,
                };
                self.report(Report::Memory { network, memory });
            }
            Message::Control(
                Instruction::Welcome { .. } | Instruction::Drained | Instruction::Log { .. },
            ) => {}
        }
        self.world.step(during);
    }

    fn mail(&mut self, address: Address, mail: Mail<Address>) {
        match self.shards.get_mut(&address) {
            Some(Slot::Taken(resident)) => resident.accept(mail),
            Some(Slot::Reserved(waiting)) => waiting.push(mail),
            None => {}
        }
    }

    /// Lets one of the shards that are ready take a step. False if none is.
    fn work(&mut self) -> bool {
        let ready = self.shards.iter_mut().filter_map(|(&address, slot)| match slot {
            Slot::Taken(resident) if resident.waits_for().is_none() => Some((address, resident)),
            _ => None,
        });
        let mut ready: Vec<_> = ready.collect();
        if ready.is_empty() {
            return false;
        }
        let (address, resident) = ready.swap_remove(self.world.roll(|d| d.below(ready.len())));
        let mut sent = Sent { address, messages: Vec::new(), copy: None };
        resident.step(&mut sent);
        sent.messages.into_iter().for_each(|message| self.reports.send(self.world, message));
        if let Some((home, copy)) = sent.copy
            && let Some(slot) = self.shards.get_mut(&home)
        {
            let taken = Slot::Taken(Box::new(Resident::new(copy)));
            let Slot::Reserved(waiting) = std::mem::replace(slot, taken) else {
                panic!("a shard was copied over another")
            };
            waiting.into_iter().for_each(|mail| self.mail(home, mail));
        }
        true
    }
}

/// Notes what an order shows of the coverage, and gives the work that it is part of.
fn observe(world: &World, order: &Order) -> Option<&'static str> {
    match order {
        Order::Restore(step) => {
            if let Restore::Begin { signals, .. } = step {
                let counts = [
                    ("restored spikes", signals.spikes.len()),
                    ("restored levels", signals.echoes.len()),
                    ("restored spoken spikes", signals.spoken_spikes.len()),
                    ("restored spoken levels", signals.spoken_levels.len()),
                ];
                counts.iter().filter(|(_, count)| *count > 0).for_each(|(it, _)| world.note(it));
            }
            Some("a rebuild")
        }
        Order::Dump(_) => {
            world.note("a compaction");
            Some("a checkpoint")
        }
        Order::Learn(step) => {
            if matches!(step, Learn::Start(schedule) if schedule.ceiling.is_some()) {
                world.note("a resumed Train");
            }
            Some("training")
        }
        Order::Save => Some("a checkpoint"),
        _ => None,
    }
}

/// What a shard sends in one step.
struct Sent {
    address: Address,
    messages: Vec<Message<Report>>,
    copy: Option<(Address, Shard)>,
}

impl Outbox for Sent {
    type Home = Address;

    fn reply(&mut self, reply: Reply) {
        let (network, shard) = self.address;
        self.messages.push(Message::Control(Report::Reply { network, shard, reply }));
    }

    fn post(&mut self, host: HostId, shards: &[ShardId], body: Bytes) {
        let ((network, sender), shards) = (self.address, shards.to_vec());
        self.messages.push(Message::Frame(Frame { network, sender, host, shards, body }));
    }

    fn settle(&mut self, home: Address, copy: Shard) {
        self.copy = Some((home, copy));
    }
}
