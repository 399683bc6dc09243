//! Reset, and the initial state that it restores.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::groups::Group;
use super::{Edit, Plan, Step};
use crate::error::Result;
use crate::order::{Order, Selection, Setting};
use crate::proto::v1 as pb;

/// The state variables that a group's Spawn set.
#[derive(Serialize, Deserialize)]
pub(super) struct InitialState {
    /// The Spawn's, so that the same seed repeats its draws.
    pub ordinal: u32,
    pub settings: Vec<Setting>,
}

impl Plan {
    pub fn reset(&mut self, request: &pb::ResetRequest) -> Result<Edit> {
        let mut edit = request.seed.map(|seed| self.reseed(seed)).unwrap_or_default();
        edit.steps.extend(self.on_every_shard(Order::Reset));
        for (first, state) in &self.initial_states {
            let neurons: Selection = self.groups[first].neurons().into();
            let shards = self.shards_of(&neurons);
            let (ordinal, settings) = (state.ordinal, state.settings.clone());
            edit.steps.push(Step { shards, order: Order::Set { neurons, ordinal, settings } });
        }
        Ok(edit)
    }

    /// Changes the seed of all later draws.
    pub fn reseed(&mut self, seed: u64) -> Edit {
        let old = std::mem::replace(&mut self.tally.seed, seed);
        self.on_undo(move |plan| plan.tally.seed = old);
        Edit { steps: Vec::from_iter(self.on_every_shard(Order::Seed(seed))), ..Edit::default() }
    }

    pub(super) fn on_every_shard(&self, order: Order) -> Option<Step> {
        let shards = self.all_shards();
        (!shards.is_empty()).then_some(Step { shards, order })
    }

    pub(super) fn remember_initial_state(&mut self, group: &Group, settings: &[Setting]) {
        let variables = group.model().variables;
        let is_state = |setting: &&Setting| variables[usize::from(setting.variable)].state;
        let settings: Vec<_> = settings.iter().filter(is_state).cloned().collect();
        if !settings.is_empty() {
            let state = Arc::new(InitialState { ordinal: self.tally.ordinal, settings });
            self.put(|plan| &mut plan.initial_states, group.first, Some(state));
        }
    }
}
