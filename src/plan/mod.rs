//! The coordinator's view of one network: groups, checks, stages and placement.
//!
//! A plan turns requests into [`Order`]s. Shards trust orders completely, so every check happens
//! here. A plan holds groups and rules, never synapses or state, and does no I/O.

mod catalog;
mod check;
mod connect;
mod constraints;
mod convolution;
mod delays;
mod detail;
mod feed;
mod grid;
mod groups;
mod hubs;
pub mod limits;
mod links;
mod listing;
mod memory;
mod outline;
mod placement;
mod plasticity;
mod ranges;
mod readings;
pub mod regimen;
mod remove;
mod reset;
mod revival;
mod rules;
mod selector;
mod settings;
mod spawn;
mod stages;
#[cfg(test)]
mod tests;
mod training;
mod undo;
mod update;
mod values;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use rangemap::RangeMap;
use serde::{Deserialize, Serialize};

pub use catalog::models;
pub use check::check_name;
pub use convolution::geometry;
pub use feed::Feed;
pub use links::Doubt;
pub use listing::SynapseQuery;
pub use outline::Outline;
pub use placement::{Host, ShardInfo};
pub use readings::{Reading, Recording, SpikeGroup};
pub use training::Course;

use crate::error::{Error, Kind, Result};
use crate::order::{HostId, Order, ShardId};
use crate::proto::v1 as pb;

/// One order and the shards that get it.
#[derive(Debug)]
pub struct Step {
    pub shards: Vec<ShardId>,
    pub order: Order,
}

/// What the shards must do to follow a change to the plan.
#[derive(Debug, Default)]
pub struct Edit {
    /// New shards, to open before the first step.
    pub opens: Vec<ShardId>,
    pub steps: Vec<Step>,
    /// The estimated peak growth of each host's memory.
    pub bytes: Vec<(HostId, u64)>,
    /// The number of neurons spawned, changed or removed.
    pub neurons: u32,
}

/// The plan's small, changing facts. Each edit saves them all for its undoing.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Tally {
    seed: u64,
    /// The ordinal of the last Spawn, Connect or Update.
    ordinal: u32,
    spawned: u32,
    living: u32,
    /// Living neurons that keep a state between ticks.
    stateful: u32,
    ever_delayed: bool,
    /// Where `auto` placement puts small groups.
    #[serde(skip)]
    home: Option<HostId>,
    /// Whether a stage has come near either end of its range.
    stages_drifted: bool,
    /// Those that Train has finished.
    epochs: u64,
}

/// One network. Every change can be undone until [`Plan::commit`], and a call that returns an
/// error has changed nothing. A group is keyed by its first neuron's ordinal throughout.
#[derive(Clone, Serialize, Deserialize)]
pub struct Plan {
    grid: grid::Grid,
    /// Whether groups are divided over all hosts, whatever their size.
    is_spread: bool,
    ids: groups::Ids,
    tally: Tally,
    groups: BTreeMap<u32, groups::Group>,
    #[serde(skip)]
    names: HashMap<Arc<str>, u32>,
    /// The node that each pinned group belongs on.
    pins: BTreeMap<u32, Arc<str>>,
    terminated: RangeMap<u32, ()>,
    silenced: RangeMap<u32, ()>,
    initial_states: BTreeMap<u32, Arc<reset::InitialState>>,
    /// By position in a model's table; neurons that are left out have the default.
    constrained: BTreeMap<u8, RangeMap<u32, constraints::Column>>,
    #[serde(skip)]
    layout: placement::Layout,
    links: links::Links,
    hubs: hubs::Hubs,
    /// Neurons that are left out never had a zero-delay synapse, and are at stage 0.
    stages: RangeMap<u32, u32>,
    #[serde(skip)]
    undo: undo::Log,
}

impl Plan {
    pub fn new(request: &pb::CreateNetworkRequest) -> Result<Self> {
        let placement = match pb::Placement::try_from(request.placement) {
            Ok(pb::Placement::Unspecified) => pb::Placement::Auto,
            Ok(placement) => placement,
            Err(_) => {
                let message = format!(
                    "{} is not a placement; use PLACEMENT_AUTO or PLACEMENT_SPREAD",
                    request.placement
                );
                return Err(Error::invalid("placement", message));
            }
        };
        Ok(Self {
            grid: grid::Grid::new(request.dt_ms.unwrap_or(limits::DEFAULT_DT_MS))?,
            is_spread: placement == pb::Placement::Spread,
            ids: groups::Ids::random(),
            tally: Tally { seed: request.seed.unwrap_or(1), ..Tally::default() },
            groups: BTreeMap::new(),
            names: HashMap::new(),
            pins: BTreeMap::new(),
            terminated: RangeMap::new(),
            silenced: RangeMap::new(),
            initial_states: BTreeMap::new(),
            constrained: BTreeMap::new(),
            layout: placement::Layout::default(),
            links: links::Links::default(),
            hubs: hubs::Hubs::default(),
            stages: RangeMap::new(),
            undo: undo::Log::default(),
        })
    }

    pub fn dt_ms(&self) -> f64 {
        self.grid.dt_ms
    }

    pub fn seed(&self) -> u64 {
        self.tally.seed
    }

    pub fn placement(&self) -> pb::Placement {
        if self.is_spread { pb::Placement::Spread } else { pb::Placement::Auto }
    }

    /// The end of a tick, as a person would write it: 0.3, not 0.30000000000000004.
    pub fn time_ms(&self, tick: u64) -> f64 {
        self.grid.time_ms(tick)
    }

    /// The number of living neurons.
    pub fn neurons(&self) -> u32 {
        self.tally.living
    }

    /// Whether no tick depends on the one before it.
    pub fn is_stateless(&self) -> bool {
        self.tally.stateful == 0 && !self.tally.ever_delayed
    }

    /// Numbers the edit under way, which keys its random draws.
    fn next_ordinal(&mut self) -> Result<u32> {
        if self.tally.ordinal == limits::MAX_EDITS {
            let message = format!(
                "a network takes at most {} Spawn, Connect and Update calls; build it anew",
                limits::MAX_EDITS
            );
            return Err(Error::new(Kind::Exhausted, "network", message));
        }
        self.tally.ordinal += 1;
        Ok(self.tally.ordinal)
    }
}
