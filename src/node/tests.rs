//! The host, mailboxes and pool together, on the real engine.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Duration;

use super::host::Host;
use super::mailbox::Mailbox;
use super::pool::Pool;
use crate::link::{Instruction, Message, NetworkId, Report};
use crate::model;
use crate::order::{
    Advance, Combine, Connect, Delays, Export, HostId, NeuronSet, Order, Quantity, Reply, Rule,
    Setting, ShardId, Spawn, Values,
};

const HOST: HostId = 7;
/// Only turns a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(120);

struct Rig {
    host: Host,
    reports: Receiver<Message<Report>>,
}

impl Rig {
    fn new(threads: usize) -> Self {
        let (uplink, reports) = channel();
        let pool = Arc::new(Pool::start(threads, Mailbox::take_turn).unwrap());
        let host = Host::new(pool, Arc::new(move |report| drop(uplink.send(report))));
        let mut rig = Self { host, reports };
        rig.tell(Instruction::Welcome { host: HOST, name: "rig".into() });
        rig
    }

    fn tell(&mut self, instruction: Instruction) {
        self.host.deliver(Message::Control(instruction));
    }

    fn order(&mut self, network: NetworkId, shards: Vec<ShardId>, order: Order, answer: bool) {
        self.tell(Instruction::Order { network, shards, order: order.into(), answer });
    }

    fn report(&self) -> Report {
        match self.reports.recv_timeout(PATIENCE).unwrap() {
            Message::Control(report) => report,
            Message::Frame(frame) => panic!("a frame between siblings left the node: {frame:?}"),
        }
    }

    fn replies(&self, count: u32) -> Vec<Reply> {
        let reply = |_| match self.report() {
            Report::Reply { reply, .. } => reply,
            other => panic!("{other:?}"),
        };
        (0..count).map(reply).collect()
    }

    /// Makes a ring with one neuron on each shard. Each adds 1 to what the one before it emitted a
    /// tick ago, so all outputs equal the clock only if no frame was lost or reordered.
    fn ring(&mut self, network: NetworkId, size: u32) {
        for shard in 0..size {
            self.tell(Instruction::Open { network, shard, dt_ms: 0.1, seed: 1 });
            self.order(network, vec![shard], Order::Spawn(counter(shard)), false);
        }
        for source in 0..size {
            let target = (source + 1) % size;
            let sources = || (source..source + 1).into();
            let listeners = vec![(HOST, target)];
            let export = Export { sources: sources(), listeners, least_delay: 1 };
            self.order(network, vec![source], Order::Export(export), false);
            let connect = Connect {
                ordinal: size + 1 + source,
                stdp: None,
                sources: sources(),
                targets: (target..target + 1).into(),
                dead_sources: NeuronSet::default(),
                spiking_sources: false,
                rule: Rule::AllToAll,
                allow_self: true,
                allow_repeats: true,
                weights: Values::Same(1.0),
                delays: Delays::Same(1),
                least_delay: 1,
                exporters: vec![source],
                outputs: Vec::new(),
            };
            self.order(network, vec![target], Order::Connect(connect), true);
        }
        self.replies(size);
    }

    fn advance(&mut self, network: NetworkId, size: u32, start: u64, ticks: u64) {
        let advance = Advance { start, ticks, ..Advance::default() };
        self.order(network, (0..size).collect(), Order::Advance(advance), true);
    }

    fn outputs(&mut self, network: NetworkId, size: u32) -> Vec<f32> {
        let read = Order::Read { neurons: (0..size).into(), quantity: Quantity::Output };
        self.order(network, (0..size).collect(), read, true);
        let values = |reply| match reply {
            Reply::Values(share) => share.values,
            other => panic!("{other:?}"),
        };
        self.replies(size).into_iter().flat_map(values).collect()
    }
}

fn counter(shard: ShardId) -> Spawn {
    let linear = model::find("linear").unwrap();
    let bias = model::get(linear).variable("bias").unwrap();
    Spawn {
        model: linear,
        neurons: shard..shard + 1,
        parts: vec![(shard, shard..shard + 1)],
        activation: linear,
        combine: Combine::Sum,
        ordinal: shard + 1,
        settings: vec![Setting { variable: bias, values: Values::Same(1.0) }],
        external: None,
    }
}

#[test]
fn siblings_exchange_every_frame_on_any_number_of_threads() {
    for (threads, networks, size) in [(1, 4, 9), (2, 1, 2), (3, 5, 3), (16, 2, 8)] {
        let mut rig = Rig::new(threads);
        (0..networks).for_each(|network| rig.ring(network, size));
        let mut now = 0;
        for ticks in [1, 500, 2, 3].repeat(4) {
            (0..networks).for_each(|network| rig.advance(network, size, now, ticks));
            rig.replies(networks as u32 * size);
            now += ticks;
        }
        for network in 0..networks {
            assert_eq!(rig.outputs(network, size), vec![now as f32; size as usize]);
        }
    }
}

#[test]
fn a_long_run_shares_its_thread_and_can_be_closed() {
    let mut rig = Rig::new(1);
    rig.ring(1, 2);
    rig.advance(1, 2, 0, 10_000_000);
    rig.ring(2, 3);
    rig.advance(2, 3, 0, 100);
    rig.replies(3);
    assert_eq!(rig.outputs(2, 3), [100.0; 3]);

    rig.tell(Instruction::Close { network: 1 });
    let Rig { host, reports } = rig;
    drop(host);
    // Every shard holds the uplink, so the channel ends only when all of them are freed.
    assert!(matches!(reports.recv_timeout(PATIENCE), Err(RecvTimeoutError::Disconnected)));
}

#[test]
fn a_copy_starts_after_the_earlier_orders_and_goes_its_own_way() {
    let mut rig = Rig::new(2);
    rig.ring(1, 3);
    rig.advance(1, 3, 0, 10);
    rig.replies(3);
    rig.tell(Instruction::Fork { network: 1, copy: 2 });
    rig.advance(2, 3, 10, 5);
    rig.replies(6);
    assert_eq!((rig.outputs(1, 3), rig.outputs(2, 3)), (vec![10.0; 3], vec![15.0; 3]));
}

#[test]
fn a_panic_costs_only_its_own_network() {
    let mut rig = Rig::new(1);
    rig.ring(1, 2);
    rig.tell(Instruction::Open { network: 2, shard: 0, dt_ms: 0.1, seed: 1 });
    let no_such_model = Spawn { model: u8::MAX, activation: u8::MAX, ..counter(0) };
    rig.order(2, vec![0], Order::Spawn(no_such_model), true);
    assert!(matches!(rig.report(), Report::Failed { network: 2, .. }));
    rig.advance(1, 2, 0, 4);
    rig.replies(2);
    assert_eq!(rig.outputs(1, 2), [4.0; 2]);
}

#[test]
fn memory_is_reported_for_the_network_that_asked() {
    let mut rig = Rig::new(1);
    rig.tell(Instruction::Memory { network: 9 });
    let Report::Memory { network: 9, memory } = rig.report() else { panic!("another report") };
    assert!(0 < memory.free_bytes && memory.free_bytes <= memory.machine_free_bytes);
    assert!(!memory.machine.is_empty());
}
