//! The history that a network's synapses can be made again from.
//!
//! A rule is a few bytes however many synapses it makes, and a list is written once, as a piece.
//! History is kept for each pair of groups, since edits to one pair never touch another's synapses.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{PieceId, decode, encode};
use crate::error::Result;
use crate::order::{
    Connect, Delays, NeuronSet, Order, Restore, Reweigh, Rule, Scope, Selection, Stdp,
};
use crate::plan::{Plan, Step};

/// Longer orders are stored as pieces.
const INLINE_BYTES: usize = 16 << 10;
/// What repeating any order costs, in synapses made.
pub(super) const WORK_PER_CHANGE: u64 = 200;

/// Where an encoded [`Order`] is.
#[derive(Clone, Serialize, Deserialize)]
pub enum Body {
    Inline(Bytes),
    Piece(PieceId),
}

/// What must be known of an order without reading it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) enum Kind {
    Connect {
        ordinal: u32,
        spiking: bool,
        stdp: Option<Box<Stdp>>,
    },
    /// All to all, of levels, with one delay: what shards keep as a matrix.
    Matrix {
        ordinal: u32,
        sources: Selection,
        targets: Selection,
        allow_self: bool,
    },
    Convolution {
        ordinal: u32,
    },
    Kernel {
        connect: u32,
    },
    /// Of every synapse between two selections.
    Reweigh {
        sources: Selection,
        targets: Selection,
    },
    /// Of all the synapses that a Connect gave these targets.
    Retune {
        connect: u32,
        targets: NeuronSet,
    },
    Other,
}

/// One order that shaped synapses.
#[derive(Clone, Serialize, Deserialize)]
pub struct Change {
    /// Its place among all the network's changes. The parts of one compacted Connect share one.
    pub(super) sequence: u64,
    /// When it landed, and the seed then.
    pub(super) tick: u64,
    pub(super) seed: u64,
    pub(super) kind: Kind,
    pub(super) bytes: u64,
    pub(super) work: u64,
    pub body: Body,
}

/// The changes between two groups, oldest first.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Bundle {
    pub changes: Vec<Change>,
    /// Made less disconnected; those lost to a Terminate still count.
    pub synapses: u64,
    /// The bytes and the work of the changes that the last compaction left.
    pub compacted: (u64, u64),
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Wiring {
    /// By the first neurons of the source group and the target group.
    pub(super) bundles: BTreeMap<(u32, u32), Bundle>,
    /// Each with its blueprint's fingerprint, oldest first.
    pub(super) moments: Vec<(u64, Body)>,
    next_sequence: u64,
    /// Changes before this one came before the last Reset, and so count as of tick 0.
    reset_sequence: u64,
    /// The bytes of the pieces that are not known to be stored.
    #[serde(skip)]
    unstored: BTreeMap<PieceId, Bytes>,
}

/// An order on its way to the shards, which is history only if it turns out to change something.
pub struct Draft {
    groups: (u32, u32),
    kind: Kind,
    encoded: Bytes,
    /// What each synapse counted adds to the bundle's.
    sign: i64,
    tick: u64,
    seed: u64,
}

impl Wiring {
    /// Looks at an order before it is sent. Pass what it returns to [`Self::record`].
    pub fn draft(&mut self, plan: &Plan, order: &Order, now: u64) -> Option<Draft> {
        let first = |selection: &Selection| selection.iter().next();
        let ends = |scope: &Scope| match scope {
            Scope::Between { sources, targets } => first(sources).zip(first(targets)),
            Scope::Pairs(pairs) => pairs.first().copied(),
        };
        let (neurons, sign) = match order {
            Order::Connect(connect) => (first(&connect.sources).zip(first(&connect.targets))?, 1),
            Order::Disconnect(scope) => (ends(scope)?, -1),
            Order::Reweigh(reweigh) => (ends(&reweigh.scope)?, 0),
            Order::SetKernel { connect, .. } => {
                let made = Kind::Convolution { ordinal: *connect };
                let has_it = |bundle: &Bundle| bundle.changes.iter().any(|c| c.kind == made);
                (*self.bundles.iter().find(|(_, bundle)| has_it(bundle))?.0, 0)
            }
            Order::Retune(retune) => {
                ((retune.sheets[0].sources[0], retune.sheets[0].targets[0]), 0)
            }
            Order::Reset => {
                self.reset_sequence = self.next_sequence;
                return None;
            }
            _ => return None,
        };
        let groups = (plan.group_around(neurons.0)?.start, plan.group_around(neurons.1)?.start);
        Some(Draft {
            groups,
            kind: Kind::of(order),
            encoded: encode(order),
            sign,
            tick: now,
            seed: plan.seed(),
        })
    }

    /// Keeps an order by which the shards made, changed or removed `synapses`.
    pub fn record(&mut self, draft: Draft, synapses: u64) {
        if synapses == 0 {
            return;
        }
        let Draft { groups, kind, encoded, sign, tick, seed } = draft;
        let (sequence, bytes, work) =
            (self.next_sequence, encoded.len() as u64, WORK_PER_CHANGE + synapses);
        self.next_sequence += 1;
        let body = self.body(encoded);
        let bundle = self.bundles.entry(groups).or_default();
        bundle.synapses = bundle.synapses.saturating_add_signed(sign * synapses as i64);
        let supersedes =
            matches!(kind, Kind::Kernel { .. } | Kind::Reweigh { .. } | Kind::Retune { .. });
        // Only the latest few are looked at, so that recording stays cheap in a long history.
        let recent = bundle.changes.len().saturating_sub(64);
        let old = bundle.changes[recent..].iter().position(|c| supersedes && c.kind == kind);
        let old = old.map(|old| bundle.changes.remove(recent + old));
        bundle.changes.push(Change { sequence, tick, seed, kind, bytes, work, body });
        if bundle.synapses == 0 {
            self.bundles.remove(&groups);
        }
        old.inspect(|old| self.release(&old.body));
    }

    /// Lets go of the bytes of a body that is out of use.
    pub(super) fn release(&mut self, body: &Body) {
        body.piece().inspect(|piece| drop(self.unstored.remove(piece)));
    }

    pub(super) fn body(&mut self, encoded: Bytes) -> Body {
        if encoded.len() <= INLINE_BYTES {
            return Body::Inline(Bytes::copy_from_slice(&encoded));
        }
        let id = Uuid::new_v4().as_u128();
        self.unstored.insert(id, encoded);
        Body::Piece(id)
    }

    /// Drops the history of groups that are gone.
    pub fn prune(&mut self, plan: &Plan) {
        let exists = |group: u32| plan.group_around(group).is_some();
        self.bundles.retain(|&(source, target), _| exists(source) && exists(target));
    }

    pub(super) fn pieces(&self) -> impl Iterator<Item = PieceId> {
        let changes = self.bundles.values().flat_map(|bundle| &bundle.changes);
        changes
            .map(|change| &change.body)
            .chain(self.moments.iter().map(|it| &it.1))
            .filter_map(Body::piece)
    }

    pub(super) fn rename_pieces(&mut self, mut rename: impl FnMut(PieceId) -> PieceId) {
        let changes = self.bundles.values_mut().flat_map(|bundle| &mut bundle.changes);
        for body in changes
            .map(|change| &mut change.body)
            .chain(self.moments.iter_mut().map(|it| &mut it.1))
        {
            if let Body::Piece(id) = body {
                *id = rename(*id);
            }
        }
    }

    /// The pieces in use that are not known to be stored. Those out of use are let go.
    pub fn unstored_pieces(&mut self) -> Vec<(PieceId, Bytes)> {
        let in_use = |id| Some((id, self.unstored.get(&id)?.clone()));
        let pieces: Vec<_> = self.pieces().filter_map(in_use).collect();
        self.unstored = pieces.iter().cloned().collect();
        pieces
    }

    pub fn unstored_piece(&self, id: PieceId) -> Option<Bytes> {
        self.unstored.get(&id).cloned()
    }

    /// Lets go of the bytes of pieces that a store now holds.
    pub fn confirm_stored(&mut self, pieces: &[PieceId]) {
        pieces.iter().for_each(|id| drop(self.unstored.remove(id)));
    }

    /// Each target group with the estimated memory of some of its incoming synapses.
    pub(super) fn sizes(&self) -> impl Iterator<Item = (u32, u64)> {
        self.bundles.iter().map(|(&(_, target), bundle)| {
            let each = |change: &Change| match change.kind {
                Kind::Connect { stdp: Some(_), .. } => 16,
                Kind::Connect { spiking: true, .. } => 7,
                Kind::Connect { .. } => 28,
                Kind::Matrix { .. } => 4,
                _ => 0,
            };
            (target, bundle.synapses * bundle.changes.iter().map(each).max().unwrap_or(0))
        })
    }

    /// Every change, in the order in which to repeat them.
    pub fn changes(&self) -> Vec<&Change> {
        let mut changes: Vec<_> =
            self.bundles.values().flat_map(|bundle| &bundle.changes).collect();
        changes.sort_by_key(|change| change.sequence);
        changes
    }

    /// When a change landed, on the present clock.
    pub(super) fn tick_of(&self, change: &Change) -> u64 {
        if change.sequence < self.reset_sequence { 0 } else { change.tick }
    }

    /// The steps that repeat a change, whose body is `encoded`, on the plan's present shards.
    pub fn repeat(&self, change: &Change, encoded: &[u8], plan: &mut Plan) -> Result<Vec<Step>> {
        let order = decode(encoded)?;
        let mut steps = match order {
            Order::Connect(connect) if !plan.has_living(&connect.sources) => Vec::new(),
            Order::Connect(connect) => plan.reconnect(connect),
            order => vec![Step { shards: plan.all_shards(), order }],
        };
        let tick = self.tick_of(change);
        let order = Order::Restore(Restore::Date { tick, seed: change.seed });
        if let Some(shards) = steps.last().map(|step| step.shards.clone()) {
            steps.insert(0, Step { shards, order });
        }
        Ok(steps)
    }
}

impl Body {
    fn piece(&self) -> Option<PieceId> {
        match *self {
            Body::Piece(id) => Some(id),
            Body::Inline(_) => None,
        }
    }
}

impl Kind {
    pub fn of(order: &Order) -> Self {
        match order {
            Order::Connect(connect) => {
                let Connect { ordinal, allow_self, spiking_sources: spiking, .. } = *connect;
                match (&connect.rule, &connect.delays) {
                    (Rule::Convolution(_), _) => Self::Convolution { ordinal },
                    (Rule::AllToAll, Delays::Same(_)) if !spiking => {
                        let (sources, targets) = (connect.sources.clone(), connect.targets.clone());
                        Self::Matrix { ordinal, sources, targets, allow_self }
                    }
                    _ => Self::Connect { ordinal, spiking, stdp: connect.stdp.clone() },
                }
            }
            Order::Retune(retune) => {
                let targets = retune.sheets.iter().flat_map(|sheet| &sheet.targets);
                Self::Retune { connect: retune.connect, targets: targets.copied().collect() }
            }
            Order::SetKernel { connect, .. } => Self::Kernel { connect: *connect },
            Order::Reweigh(Reweigh { scope: Scope::Between { sources, targets }, .. }) => {
                Self::Reweigh { sources: sources.clone(), targets: targets.clone() }
            }
            _ => Self::Other,
        }
    }
}
