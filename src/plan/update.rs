//! Update.

use super::check::all_finite;
use super::groups::Group;
use super::links::Kernel;
use super::memory::WEIGHT_BYTES;
use super::selector::{Selected, check_repeats, union};
use super::settings::settings;
use super::values::{ListShape, keep, weight, weight_from};
use super::{Edit, Plan, Step};
use crate::error::{Error, Result};
use crate::order::{External, Order, Reweigh, Selection, Values};
use crate::proto::v1::{self as pb, update_request::SynapseWeights};

const NEURON_FIELDS: &str = "params, vary, weights, spike_times or silenced";

impl Plan {
    /// Changes neurons, synapses or both, with the clock at `now`.
    pub fn update(&mut self, request: &pb::UpdateRequest, now: u64) -> Result<Edit> {
        let changes_neurons = !request.params.is_empty()
            || !request.vary.is_empty()
            || !request.weights.is_empty()
            || !request.spike_times.is_empty()
            || request.silenced.is_some();
        let changes_synapses = !request.source.is_empty()
            || !request.target.is_empty()
            || request.pairs.is_some()
            || request.synapse_weights.is_some()
            || request.plastic.is_some();
        if !changes_neurons && (!request.neurons.is_empty() || !changes_synapses) {
            let message = format!(
                "nothing is to change; give neurons with {NEURON_FIELDS}, or source and target \
                 with weight, weight_from or plastic"
            );
            return Err(Error::invalid("neurons", message));
        }
        self.edit(|plan| {
            plan.next_ordinal()?;
            let mut edit = Edit::default();
            if changes_neurons {
                plan.update_neurons(request, now, &mut edit)?;
            }
            if changes_synapses {
                plan.update_synapses(request, &mut edit)?;
            }
            Ok(edit)
        })
    }

    fn update_neurons(
        &mut self,
        request: &pb::UpdateRequest,
        now: u64,
        edit: &mut Edit,
    ) -> Result<()> {
        let selections = self.select_neurons(&request.neurons)?;
        if !request.params.is_empty() || !request.vary.is_empty() {
            self.set_variables(request, &selections, edit)?;
        }
        if !request.weights.is_empty() {
            self.set_external(&request.weights, &selections, edit)?;
        }
        if !request.spike_times.is_empty() {
            self.schedule(&request.spike_times, &selections, now, edit)?;
        }
        let neurons = self.living(&union(&selections)).to_set();
        edit.neurons = neurons.len();
        if let Some(silenced) = request.silenced {
            for range in neurons.ranges() {
                self.paint(|plan| &mut plan.silenced, range.clone(), silenced.then_some(()));
            }
            let shards = self.shards_of(&neurons);
            edit.steps.push(Step { shards, order: Order::Silence { neurons, silenced } });
        }
        Ok(())
    }

    fn set_variables(
        &mut self,
        request: &pb::UpdateRequest,
        selections: &[Selected],
        edit: &mut Edit,
    ) -> Result<()> {
        let len = selections.iter().map(|selected| u64::from(selected.len)).sum();
        let mut part = 0..0;
        for Selected { group, neurons, len: count } in selections {
            part = part.end..part.end + u64::from(*count);
            let shape = ListShape::Expected { len, each: "neuron", part: part.clone() };
            let settings = settings(group.model(), &request.params, &request.vary, &shape)?;
            self.constrain(group.model(), neurons, &settings)?;
            let ordinal = self.tally.ordinal;
            let order = Order::Set { neurons: neurons.clone(), ordinal, settings };
            edit.steps.push(Step { shards: self.shards_of(neurons), order });
        }
        Ok(())
    }

    fn set_external(
        &mut self,
        weights: &[f32],
        selections: &[Selected],
        edit: &mut Edit,
    ) -> Result<()> {
        selections.iter().try_for_each(|selected| selected.group.check_takes_input("weights"))?;
        all_finite("weights", weights)?;
        let inputs = |selected: &Selected| selected.group.inputs;
        let shared = is_shared("weights", weights.len() as u64, 1, selections, inputs)?;
        check_repeats(selections, selections.iter().map(inputs).max().unwrap_or(1))?;
        let mut rest = weights;
        for selected in selections {
            let (neurons, inputs) = (selected.neurons.clone(), inputs(selected));
            let group = Group { is_weighted: true, ..selected.group.clone() };
            self.put(|plan| &mut plan.groups, group.first, Some(group));
            let mut own = weights;
            if !shared {
                (own, rest) = rest.split_at(selected.len as usize * inputs as usize);
            }
            for (part, shard) in self.parts(&neurons) {
                self.charge(edit, shard, part.len() as u64 * u64::from(inputs) * WEIGHT_BYTES);
            }
            let shards = self.shards_of(&neurons);
            let external = External { inputs, weights: own.to_vec() };
            edit.steps.push(Step { shards, order: Order::SetExternal { neurons, external } });
        }
        Ok(())
    }

    fn update_synapses(&self, request: &pb::UpdateRequest, edit: &mut Edit) -> Result<()> {
        let source = self.select("source", &request.source)?;
        let target = self.select("target", &request.target)?;
        if let Some(plastic) = request.plastic {
            edit.steps.extend(self.hold(&source, &target, request.pairs.as_ref(), !plastic)?);
            if request.synapse_weights.is_none() {
                return Ok(());
            }
        }
        let weights = |shape: ListShape| match &request.synapse_weights {
            Some(SynapseWeights::Weight(value)) => weight(*value),
            Some(SynapseWeights::WeightFrom(given)) => weight_from(given, &shape),
            None => Err(Error::invalid("weight", "no weight is given; give weight or weight_from")),
        };
        let ordinal = self.tally.ordinal;

        let kernels = self.kernels_named(&source, &target, request.pairs.is_some())?;
        for &(connect, kernel) in &kernels {
            let kernel = weights(ListShape::whole(kernel.len, "element of the kernel"))?;
            let order = Order::SetKernel { connect, ordinal, kernel };
            edit.steps.push(Step { shards: self.shards_of(&target.neurons), order });
        }
        if !kernels.is_empty() {
            return Ok(());
        }

        let kept = request.pairs.as_ref().map(|pairs| self.living_pairs(pairs, &source, &target));
        let kept = kept.transpose()?;
        let matrix = u64::from(source.len) * u64::from(target.len);
        let mut weights = weights(match &request.pairs {
            Some(pairs) => ListShape::whole(pairs.sources.len() as u64, "pair"),
            None => ListShape::whole(matrix, "pair, target by target"),
        })?;
        if let (Some(kept), Values::Listed(list)) = (&kept, &mut weights) {
            keep(list, kept);
        }
        let (scope, shards) = self.scope(&source, &target, kept.as_deref());
        if !shards.is_empty() {
            let order = Order::Reweigh(Reweigh { ordinal, scope, weights });
            edit.steps.push(Step { shards, order });
        }
        Ok(())
    }

    /// The convolutions between two selections, which must be exactly theirs.
    fn kernels_named(
        &self,
        source: &Selected,
        target: &Selected,
        has_pairs: bool,
    ) -> Result<Vec<(u32, &Kernel)>> {
        let overlaps = |selected: &Selected, neurons: &Selection| {
            let both = selected.neurons.to_set().among(&neurons.to_set());
            both.ranges().iter().any(|range| self.any_living(range))
        };
        let kernels: Vec<_> = (self.kernels((source.group.first, target.group.first)))
            .filter(|(_, kernel)| overlaps(source, &kernel.sources))
            .filter(|(_, kernel)| overlaps(target, &kernel.targets))
            .collect();
        for (_, kernel) in &kernels {
            let field = match () {
                () if kernel.sources != source.neurons => "source",
                () if kernel.targets != target.neurons => "target",
                () if has_pairs => "pairs",
                () => continue,
            };
            let message = "a convolution joins these neurons, and its synapses share one kernel; \
                           give the source and target of its Connect, and no pairs";
            return Err(Error::invalid(field, message));
        }
        Ok(kernels)
    }
}

/// Whether `given` values are `rows` of one neuron's to serve all, rather than of each neuron's in
/// turn. A neuron takes `width` values. Any other number is refused.
pub(super) fn is_shared(
    field: &str,
    given: u64,
    rows: u32,
    selections: &[Selected],
    width: impl Fn(&Selected) -> u32,
) -> Result<bool> {
    let rows = u64::from(rows);
    let each = selections.iter().map(|s| u64::from(s.len) * u64::from(width(s))).sum::<u64>();
    let one = width(&selections[0]);
    let one = selections.iter().all(|selected| width(selected) == one).then_some(u64::from(one));
    if given == each.saturating_mul(rows) {
        return Ok(false);
    }
    if one.is_some_and(|one| given == one * rows) {
        return Ok(true);
    }
    let mut message = format!("{given} values are given; give {each}");
    if let Some(one) = one.filter(|&one| one != each) {
        message += &format!(" (each neuron's in turn) or {one} (one neuron's, to serve all)");
    }
    if rows > 1 {
        message += &format!(" for each of the {rows} rows");
    }
    Err(Error::invalid(field, message))
}
