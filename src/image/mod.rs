//! A network at a horizon, in terms that hold on any placement. No I/O.
//!
//! An image is the plan, each neuron's state, the signals in flight, and the [`Wiring`]: the orders
//! that made the synapses rather than the synapses themselves. It is stored as MessagePack with
//! field names, so that later releases can add to it.

mod compaction;
pub mod export;
mod moments;
mod wiring;

use bytes::Bytes;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::error::{Error, Result};
use crate::order::{Cohort, Learned, OUTPUT_COLUMN, Order, Restore, Saved, Signals};
use crate::plan::{Edit, Host, Plan, Step};
pub use crate::store::PieceId;
pub use compaction::Compaction;
pub use wiring::{Body, Change, Wiring};

#[derive(Serialize, Deserialize)]
pub struct Image {
    now: u64,
    plan: Plan,
    wiring: Wiring,
    cohorts: Vec<Cohort>,
    signals: Signals,
    learned: Vec<Learned>,
}

impl Image {
    /// Joins the replies of all shards to [`Order::Save`].
    pub fn new(now: u64, plan: &Plan, wiring: &Wiring, mut shards: Vec<Saved>) -> Self {
        let learned =
            shards.iter_mut().flat_map(|saved| std::mem::take(&mut saved.learned)).collect();
        let (cohorts, views): (Vec<_>, Vec<_>) =
            shards.into_iter().map(|saved| (saved.cohorts, saved.signals)).unzip();
        let (cohorts, signals) = (cohorts.into_iter().flatten().collect(), Signals::merge(views));
        Self { now, plan: plan.snapshot(), wiring: wiring.clone(), cohorts, signals, learned }
    }

    pub fn now(&self) -> u64 {
        self.now
    }

    pub fn wiring(&self) -> &Wiring {
        &self.wiring
    }

    /// What plastic synapses have learnt, to restore once the wiring is back.
    pub fn learned(&self) -> &[Learned] {
        &self.learned
    }

    /// Every piece that the image needs.
    pub fn pieces(&self) -> Vec<PieceId> {
        self.wiring.pieces().collect()
    }

    /// Gives the pieces other ids, as when they come from outside.
    pub fn rename_pieces(&mut self, rename: impl FnMut(PieceId) -> PieceId) {
        self.wiring.rename_pieces(rename);
    }

    /// The nodes that groups are pinned to.
    pub fn pins(&self) -> Vec<String> {
        self.plan.pins()
    }

    pub fn encode(&self) -> Bytes {
        encode(self)
    }

    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let mut image: Self = decode(bytes)?;
        image.plan.reindex();
        Ok(image)
    }

    /// Places the network on `hosts`. The edit brings back all but the synapses: each of the
    /// wiring's changes must follow, then [`Self::learned`], and then [`Restore::Finish`].
    /// Its bytes cover those too.
    pub fn place(&self, hosts: &[Host]) -> Result<(Plan, Edit)> {
        let mut plan = self.plan.clone();
        let mut edit = plan.revive(hosts)?;
        self.wiring.sizes().for_each(|(group, bytes)| plan.charge_group(&mut edit, group, bytes));
        let outputs = if edit.opens.len() > 1 { self.outputs() } else { Vec::new() };
        let begin = Restore::Begin { now: self.now, signals: self.signals.clone(), outputs };
        edit.steps.push(Step { shards: edit.opens.clone(), order: Order::Restore(begin) });
        edit.steps.extend(self.cohorts.iter().map(|cohort| Step {
            shards: plan.shards_of(&cohort.neurons),
            order: Order::Restore(Restore::Neurons(cohort.clone())),
        }));
        Ok((plan, edit))
    }

    fn outputs(&self) -> Vec<(u32, f32)> {
        let mut outputs = Vec::new();
        for cohort in &self.cohorts {
            if let Some(column) = cohort.columns.get(OUTPUT_COLUMN) {
                let all = cohort.neurons.iter().zip((0..).map(|at| column.get(at) as f32));
                outputs.extend(all.filter(|&(_, output)| output != 0.0));
            }
        }
        outputs.sort_unstable_by_key(|&(neuron, _)| neuron);
        outputs
    }
}

fn encode(value: &impl Serialize) -> Bytes {
    rmp_serde::to_vec_named(value).expect("writing to memory cannot fail").into()
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    rmp_serde::from_slice(bytes).map_err(|cause| {
        let message = format!(
            "the stored network cannot be read ({cause}); open it with the version of neurond that \
             wrote it, or a later one"
        );
        Error::invalid("", message)
    })
}
