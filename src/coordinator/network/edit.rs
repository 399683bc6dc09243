//! Edits: planned, costed, and then carried out on the shards.

use tokio::time::Instant;

use super::Network;
use super::commands::Origin;
use crate::coordinator::aside::apart_if_large;
use crate::coordinator::request::{self, Request};
use crate::coordinator::stored::Entry;
use crate::error::{Error, Kind, Result};
use crate::order::{Order, Reply, Selection, ShardId};
use crate::plan::{Edit, Host, Plan, Step};
use crate::proto::v1 as pb;

/// After this much growth, a tick may take far longer than it did.
const LARGE_EDIT_BYTES: u64 = 1 << 20;
/// Making or setting this many values takes a shard about as long as one small order.
const VALUES_PER_ORDER: u64 = 16;

pub struct Edited {
    pub group: Option<pb::Group>,
    pub neurons: u32,
    /// Made, changed or removed.
    pub synapses: u64,
}

/// Makes an edit on the plan, which is left uncommitted.
pub fn plan(
    plan: &mut Plan,
    request: &Request,
    now: u64,
    hosts: &[Host],
) -> Result<(Edit, Option<pb::Group>)> {
    let edit = match request {
        Request::Spawn(spawn) => {
            return plan.spawn(spawn, now, hosts).map(|(edit, group)| (edit, Some(group)));
        }
        Request::Connect(connect) => plan.connect(connect),
        Request::Disconnect(disconnect) => plan.disconnect(disconnect),
        Request::Update(update) => plan.update(update, now),
        Request::Terminate(terminate) => plan.terminate(terminate),
        Request::Reset(reset) => plan.reset(reset),
        Request::Reward(reward) => plan.reward(reward),
        _ => unreachable!("not an edit"),
    };
    Ok((edit?, None))
}

impl Network {
    /// An edit enters the journal only once the shards have taken it, unless it is too small to
    /// wait for. One that kills its node, and with it a coordinator in the same process, is thus not
    /// replayed at every start.
    pub(super) async fn edit(&mut self, request: &Request, origin: &Origin<'_>) -> Result<Edited> {
        let first_shards = self.shards.id();
        let edited = persist!(self, {
            // A node that has left since the edit was accepted is no reason to refuse it now.
            let is_accepted = matches!(origin, Origin::Apply) || self.shards.id() != first_shards;
            self.plan.ignoring_absent_pins(is_accepted);
            let edited = self.try_edit(request, origin).await;
            self.plan.ignoring_absent_pins(false);
            edited
        })?;
        if let Request::Reset(_) = request {
            self.rewind();
        }
        self.note_step(Entry::Edit(request::encode(request)));
        Ok(edited)
    }

    async fn try_edit(&mut self, request: &Request, origin: &Origin<'_>) -> Result<Edited> {
        let planned = apart_if_large(request.encoded_len(), || {
            plan(&mut self.plan, request, self.now, &self.hosts.hosts)
        });
        let (edit, group) = planned.map_err(|error| self.explain_draining(request, error))?;
        if let Origin::Call { .. } = origin {
            self.check_memory(&edit.bytes).await.inspect_err(|_| self.plan.rollback())?;
        }
        let (neurons, began) = (edit.neurons, Instant::now());
        let synapses = self.carry_out(edit).await?;
        self.journal.backlog.work += began.elapsed();
        Ok(Edited { group, neurons, synapses })
    }

    /// To the plan, a draining node is not connected.
    fn explain_draining(&self, request: &Request, error: Error) -> Error {
        let Request::Spawn(pb::SpawnRequest { node, .. }) = request else { return error };
        let is_draining = || self.cluster.members.named(node).is_some_and(|it| it.is_draining());
        if error.field != "node" || !is_draining() {
            return error;
        }
        let message = format!("node {node:?} is drained, and takes no neurons; name another");
        Error::new(Kind::Precondition, "node", message)
    }

    /// Commits the plan and gives the shards their orders. Returns the synapses that they counted.
    pub(super) async fn carry_out(&mut self, edit: Edit) -> Result<u64> {
        self.plan.commit();
        self.shards.follow(&self.plan, &edit.opens)?;
        if edit.steps.iter().any(|step| matches!(step.order, Order::Spawn(_) | Order::Connect(_))) {
            self.shards.count_bytes(&edit.bytes);
        }
        if edit.bytes.iter().any(|&(_, bytes)| bytes >= LARGE_EDIT_BYTES) {
            self.horizons.forget_cost();
        }
        let (mut synapses, mut switched) = (0, 0);
        let mut exported = Vec::new();
        for Step { shards, mut order } in edit.steps {
            if let Some(work) = silent_work(&order) {
                self.shards.tell(&shards, order, work).await?;
                continue;
            }
            let draft = self.wiring.draft(&self.plan, &order, self.now);
            let (makes, removes) = order.effect_on_synapses();
            // The synapses that an Update holds may be among those that it reweighs.
            let counted =
                if matches!(order, Order::Hold { .. }) { &mut switched } else { &mut synapses };
            let before = *counted;
            let is_plastic = matches!(&order, Order::Connect(connect) if connect.stdp.is_some());
            match &mut order {
                Order::Export(export) => {
                    let sources = export.sources.clone();
                    exported = outputs(&sources, self.shards.call(&shards, order).await?);
                    continue;
                }
                Order::Connect(connect) => connect.outputs = std::mem::take(&mut exported),
                _ => {}
            }
            for (shard, reply) in self.shards.call(&shards, order).await? {
                if let Reply::Count(count) = reply {
                    self.shards.count_synapses(shard, makes * count, removes * count);
                    *counted += count;
                }
            }
            if is_plastic {
                self.last_checkpoint.expect_plastic(*counted - before);
            }
            if let Some(draft) = draft {
                self.wiring.record(draft, *counted - before);
            }
        }
        Ok(synapses.max(switched))
    }
}

/// The size, in small orders, of an order that need not be waited for.
fn silent_work(order: &Order) -> Option<u64> {
    let values = match order {
        Order::Spawn(spawn) => {
            let inputs = spawn.external.as_ref().map_or(1, |external| external.inputs.max(1));
            spawn.neurons.len() as u64 * u64::from(inputs)
        }
        Order::Set { neurons, .. } => neurons.len().into(),
        Order::SetStages(stages) => stages.iter().map(|(range, _)| range.len() as u64).sum(),
        _ => return None,
    };
    Some(1 + values / VALUES_PER_ORDER)
}

/// The exporters' replies as (neuron, output), ascending, without the outputs that are plain 0.
fn outputs(sources: &Selection, replies: Vec<(ShardId, Reply)>) -> Vec<(u32, f32)> {
    let mut outputs = Vec::new();
    for (_, reply) in replies {
        if let Reply::Values(share) = reply {
            let placed = share.positions.into_iter().flatten().zip(share.values);
            outputs.extend(placed.filter(|(_, value)| value.to_bits() != 0));
        }
    }
    outputs.sort_by_key(|&(position, _)| position);
    let neuron_at = sources.neuron_at();
    let named =
        |(position, value)| (neuron_at(position).expect("a position lies in its selection"), value);
    outputs.into_iter().map(named).collect()
}
