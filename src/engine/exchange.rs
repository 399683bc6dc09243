//! Signals between shards, and the marks that tell a shard how far it may run.
//!
//! A frame is the sender's mark, then its signals since the last frame, as little-endian words.
//! Ticks count from the start of the Advance. A shard finishes an Advance only after taking each
//! peer's last frame, so no frame outlives the Advance that made it.

use std::collections::VecDeque;

use bytes::{Buf, BufMut, Bytes};

use super::{
    level::{Levels, Signal},
    paged::Paged,
};
use crate::order::{HostId, ShardId, Spike};

/// Sends a frame to some shards of one node.
pub type Post<'a> = &'a mut dyn FnMut(HostId, &[ShardId], Bytes);

/// The mark that opens a frame.
const HEADER_BYTES: usize = 8;
/// A signal's first word holds its tick above this many bits, and in them its number of values: 0
/// for a spike, and for a level one for each row.
const COUNT_BITS: u32 = 8;
pub const MAX_TICKS: u64 = (1 << (32 - COUNT_BITS)) - 2;

/// A promise that everything emitted before this stage of this tick has been sent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mark {
    pub tick: u64,
    pub stage: u32,
}

impl Mark {
    pub fn before(tick: u64) -> Self {
        Self { tick, stage: 0 }
    }
}

/// The least delays from one sender: to ports served before the neurons step, and to any port.
#[derive(Clone, Copy)]
struct Lead([u32; 2]);

impl Default for Lead {
    fn default() -> Self {
        Self([u32::MAX; 2])
    }
}

impl Lead {
    fn shorten(&mut self, delay: u32, late: bool) {
        self.0[usize::from(late)..].iter_mut().for_each(|lead| *lead = delay.min(*lead));
    }
}

/// The moment at which a shard takes in signals.
#[derive(Clone, Copy)]
pub enum Moment {
    /// Before the neurons step in this tick.
    Early(u64),
    /// After they have stepped.
    Late(u64),
    /// The Advance ends with this tick, and everything is taken in.
    Horizon(u64),
}

impl Moment {
    /// The last tick whose signals may matter now.
    #[inline]
    fn reach(self, lead: Lead) -> u64 {
        match self {
            Self::Early(tick) => tick.saturating_sub(lead.0[0].into()),
            Self::Late(tick) => tick.saturating_sub(lead.0[1].into()),
            Self::Horizon(tick) => tick,
        }
    }
}

/// A shard whose neurons have synapses here.
#[derive(Clone)]
struct Peer {
    id: ShardId,
    lead: Lead,
    mark: Mark,
    /// The signals not yet taken in; none is empty.
    frames: VecDeque<Bytes>,
}

/// The shards of one node that have synapses from this one.
#[derive(Clone)]
struct Outlet {
    host: HostId,
    shards: Vec<ShardId>,
    least_delay: u32,
    /// One bit for each neuron ordinal.
    sources: Paged<u64>,
    frame: Vec<u8>,
    sent: Mark,
}

#[derive(Clone, Default)]
pub struct Exchange {
    start: u64,
    peers: Vec<Peer>,
    outlets: Vec<Outlet>,
    inbox: Vec<(ShardId, Bytes)>,
    /// The shard's own spikes wait like a peer's, so that all of a tick's are filed together.
    own: VecDeque<Spike>,
    own_lead: Lead,
    rows: Vec<f32>,
}

impl Exchange {
    pub fn listen_to_self(&mut self, delay: u32, late: bool) {
        self.own_lead.shorten(delay, late);
    }

    pub fn listen(&mut self, id: ShardId, delay: u32, late: bool) {
        let index = self.peers.iter().position(|peer| peer.id == id).unwrap_or_else(|| {
            let (lead, mark) = Default::default();
            self.peers.push(Peer { id, lead, mark, frames: VecDeque::new() });
            self.peers.len() - 1
        });
        self.peers[index].lead.shorten(delay, late);
    }

    pub fn export(
        &mut self,
        host: HostId,
        shard: ShardId,
        delay: u32,
        sources: impl Iterator<Item = u32>,
    ) {
        let index =
            self.outlets.iter().position(|outlet| outlet.host == host).unwrap_or_else(|| {
                let (shards, sources, sent) = Default::default();
                let frame = vec![0; HEADER_BYTES];
                self.outlets.push(Outlet {
                    host,
                    shards,
                    least_delay: delay,
                    sources,
                    frame,
                    sent,
                });
                self.outlets.len() - 1
            });
        let outlet = &mut self.outlets[index];
        outlet.least_delay = outlet.least_delay.min(delay);
        if !outlet.shards.contains(&shard) {
            outlet.shards.push(shard);
        }
        sources.for_each(|source| *outlet.sources.get_mut(source / 64) |= 1 << (source % 64));
    }

    pub fn is_alone(&self) -> bool {
        self.peers.is_empty() && self.outlets.is_empty()
    }

    pub fn begin(&mut self, start: u64) {
        self.start = start;
        self.peers.iter_mut().for_each(|peer| peer.mark = Mark::before(start + 1));
        self.outlets.iter_mut().for_each(|outlet| outlet.sent = Mark::before(start + 1));
    }

    pub fn receive(&mut self, sender: ShardId, frame: Bytes) {
        self.inbox.push((sender, frame));
    }

    /// Reads the marks of the frames received, which must belong to the present Advance.
    pub fn open_frames(&mut self) {
        for (sender, mut frame) in self.inbox.drain(..) {
            let peer = self.peers.iter_mut().find(|peer| peer.id == sender);
            let peer = peer.expect("frames come only from shards that were announced");
            let tick = self.start + u64::from(frame.get_u32_le());
            peer.mark = Mark { tick, stage: frame.get_u32_le() };
            if !frame.is_empty() {
                peer.frames.push_back(frame);
            }
        }
    }

    /// A peer whose signals for this moment are still to come. Peers without delay hold up single
    /// stages instead of the start of a tick: see [`Self::slowest_instant_peer`].
    #[inline]
    pub fn awaited(&self, moment: Moment) -> Option<ShardId> {
        let by_stage = |peer: &Peer| matches!(moment, Moment::Early(_)) && peer.lead.0[0] == 0;
        let behind = |peer: &&Peer| peer.mark.tick <= moment.reach(peer.lead) && !by_stage(peer);
        self.peers.iter().find(behind).map(|peer| peer.id)
    }

    /// Among the peers without delay that have not finished `tick`: the least stage reached.
    #[inline]
    pub fn slowest_instant_peer(&self, tick: u64) -> Option<(u32, ShardId)> {
        let unfinished =
            self.peers.iter().filter(|peer| peer.lead.0[0] == 0 && peer.mark.tick <= tick);
        unfinished.map(|peer| (peer.mark.stage, peer.id)).min()
    }

    /// Hands the signals that may matter at this moment to the taps, and the spikes among them, in
    /// ascending order, to `spikes`.
    #[inline]
    pub fn take_in(&mut self, moment: Moment, levels: &mut Levels, spikes: &mut Vec<Spike>) {
        spikes.clear();
        let reach = moment.reach(self.own_lead);
        while let Some(&spike) = self.own.front().filter(|spike| spike.tick <= reach) {
            self.own.pop_front();
            spikes.push(spike);
        }
        for peer in &mut self.peers {
            let reach = moment.reach(peer.lead);
            while let Some(frame) = peer.frames.front_mut() {
                let mut words = &frame[..];
                let head = words.get_u32_le();
                let tick = self.start + u64::from(head >> COUNT_BITS);
                if tick > reach {
                    break;
                }
                let neuron = words.get_u32_le();
                match head % (1 << COUNT_BITS) {
                    0 => spikes.push(Spike { tick, neuron }),
                    count => {
                        self.rows.clear();
                        let values =
                            words.split_off(..4 * count as usize).expect("a frame is whole");
                        self.rows.extend(
                            values.as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes)),
                        );
                        levels.hear(neuron, tick, &self.rows);
                    }
                }
                match words.len() {
                    0 => drop(peer.frames.pop_front()),
                    left => frame.advance(frame.len() - left),
                }
            }
        }
        if !spikes.is_sorted() {
            spikes.sort();
        }
        spikes.iter().for_each(|spike| levels.hear(spike.neuron, spike.tick, &[1.0]));
    }

    #[inline]
    pub fn emit_spike(&mut self, spike: Spike) {
        self.own.push_back(spike);
        self.emit(spike.neuron, spike.tick, &[]);
    }

    #[inline]
    pub fn emit_level(&mut self, neuron: u32, tick: u64, level: Signal<'_>) {
        match level {
            Signal::Steady(value) => self.emit(neuron, tick, &[value]),
            Signal::Varying(values) => self.emit(neuron, tick, values),
        }
    }

    #[inline]
    fn emit(&mut self, neuron: u32, tick: u64, values: &[f32]) {
        for outlet in &mut self.outlets {
            if outlet.sources.get(neuron / 64) >> (neuron % 64) & 1 == 1 {
                outlet
                    .frame
                    .put_u32_le(((tick - self.start) as u32) << COUNT_BITS | values.len() as u32);
                outlet.frame.put_u32_le(neuron);
                outlet.frame.extend(values.iter().flat_map(|value| value.to_le_bytes()));
            }
        }
    }

    /// Tells listeners without delay about progress within a tick: whenever there is a signal for
    /// them, and before this shard waits, since they may be waiting for it.
    #[inline]
    pub fn publish_stage(&mut self, mark: Mark, waiting: bool, post: Post<'_>) {
        for outlet in self.outlets.iter_mut().filter(|outlet| outlet.least_delay == 0) {
            if outlet.frame.len() > HEADER_BYTES || (waiting && mark > outlet.sent) {
                outlet.send(mark, self.start, post);
            }
        }
    }

    /// Tells listeners that all ticks before `next_tick` are done. Sending twice in each least
    /// delay lets a frame travel while both sides work, and cannot deadlock: the slowest shard
    /// always holds marks from less than one delay behind itself.
    #[inline]
    pub fn publish_tick(&mut self, next_tick: u64, is_last: bool, post: Post<'_>) {
        for outlet in &mut self.outlets {
            if is_last || next_tick - outlet.sent.tick >= u64::from(outlet.least_delay / 2) {
                outlet.send(Mark::before(next_tick), self.start, post);
            }
        }
    }
}

impl Outlet {
    fn send(&mut self, mark: Mark, start: u64, post: Post<'_>) {
        self.sent = self.sent.max(mark);
        let mut header = &mut self.frame[..HEADER_BYTES];
        header.put_u32_le((self.sent.tick - start) as u32);
        header.put_u32_le(self.sent.stage);
        post(self.host, &self.shards, Bytes::copy_from_slice(&self.frame));
        self.frame.truncate(HEADER_BYTES);
    }
}
