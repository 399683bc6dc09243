//! Train: which neurons it takes, and the edit that its result makes.

use std::collections::BTreeSet;

use super::check::{at_most, quote};
use super::limits::{MAX_FROZEN, MAX_TRAINED_NEURONS, MAX_TRAINED_SYNAPSES};
use super::selector::{Selected, union};
use super::{Edit, Plan, Step, regimen};
use crate::error::{Error, Kind, Result};
use crate::model::Form;
use crate::order::training::{Anatomy, Blueprint, Lesson, Loss, Refusal, Schedule, Survey};
use crate::order::{InputTarget, NeuronSet, Order, ShardId};
use crate::proto::v1 as pb;

/// What a trainer takes while it is built, with the copies of its blueprint and its result.
const UNIT_BYTES: u64 = 1_000;
const SYNAPSE_BYTES: u64 = 120;

/// A checked Train, as far as the plan can check it.
pub struct Course {
    /// Its replies make the blueprint's anatomy.
    pub survey: Step,
    /// Where to train.
    pub shard: ShardId,
    pub blueprint: Blueprint,
    /// [`regimen::cut_into_sequences`] completes it.
    pub schedule: Schedule,
}

impl Course {
    /// Takes the shards' replies, and returns the memory that the trainer will need for them.
    pub fn take_anatomy(&mut self, parts: impl Iterator<Item = Anatomy>) -> Result<u64> {
        let all = &mut self.blueprint.anatomy;
        for part in parts {
            all.units.extend(part.units);
            all.kernels.extend(part.kernels);
            all.synapses += part.synapses;
        }
        let weights =
            all.synapses + all.units.iter().map(|it| it.external.len() as u64).sum::<u64>();
        check_weights(weights)?;
        Ok(all.units.len() as u64 * UNIT_BYTES + weights * SYNAPSE_BYTES)
    }
}

fn check_weights(count: u64) -> Result<()> {
    at_most("outputs", count, MAX_TRAINED_SYNAPSES, "trained synapses", "train a smaller part")
}

impl Plan {
    /// The epochs that Train has finished.
    pub fn epochs(&self) -> u64 {
        self.tally.epochs
    }

    pub fn course(&self, request: &pb::TrainRequest) -> Result<Course> {
        let (inputs, outputs) =
            (self.levels("inputs", &request.inputs)?, self.levels("outputs", &request.outputs)?);
        let of_kind = |weighted| {
            let these: Vec<_> =
                inputs.iter().filter(|it| it.group.is_weighted == weighted).cloned().collect();
            union(&these)
        };
        let (passed, stimulated) = (of_kind(false), of_kind(true));
        let neurons = self.leading_to(&outputs, &passed);
        at_most(
            "outputs",
            neurons.len().into(),
            MAX_TRAINED_NEURONS,
            "trained neurons",
            "train a smaller part",
        )?;
        let weighted = inputs.iter().filter(|it| it.group.is_weighted);
        check_weights(weighted.map(|it| u64::from(it.len) * u64::from(it.group.inputs)).sum())?;
        self.check_outputs(&outputs)?;

        let are_thresholds = outputs.iter().all(|it| it.group.model().name == "threshold");
        let method = regimen::method(request, are_thresholds)?;
        let (row_len, shared) = regimen::row_len(request, &inputs)?;
        let (mut targets, mut offset) = (Vec::new(), 0);
        for Selected { group, neurons, len } in inputs {
            let stride = if shared { 0 } else { group.inputs };
            targets.push(InputTarget { neurons, offset, stride });
            offset += len * stride;
        }
        let schedule =
            regimen::schedule(request, method, loss(request, &outputs)?, row_len, self.tally.seed)?;
        let blueprint = Blueprint {
            anatomy: Anatomy::default(),
            inputs: targets,
            passed: passed.clone(),
            outputs: outputs.iter().flat_map(|it| it.neurons.iter()).collect(),
            frozen: self.frozen(&request.frozen)?,
            method,
        };
        let (shards, most_synapses) = (self.shards_of(&neurons), MAX_TRAINED_SYNAPSES);
        let order = Order::Survey(Survey { neurons, passed, stimulated, most_synapses });
        let shard = self.shards_of(&outputs[0].neurons)[0];
        Ok(Course { survey: Step { shards, order }, shard, blueprint, schedule })
    }

    fn levels(&self, field: &str, selectors: &[String]) -> Result<Vec<Selected>> {
        if selectors.is_empty() {
            return Err(Error::invalid(field, "no neurons are named; give a selector or more"));
        }
        let selections = self.select_each(field, selectors)?;
        if let Some(at) = selections.iter().position(|it| it.group.model().is_spiking()) {
            let message = "these neurons spike; Train takes level neurons, and Connect's stdp lets spiking ones learn";
            return Err(Error::invalid(format!("{field}[{at}]"), message));
        }
        if u64::from(union(&selections).len()) < selections.iter().map(|it| u64::from(it.len)).sum()
        {
            return Err(Error::invalid(field, "a neuron is named twice; name each once"));
        }
        Ok(selections)
    }

    fn check_outputs(&self, outputs: &[Selected]) -> Result<()> {
        let Some(dead) = self.dead(&union(outputs)).iter().next() else { return Ok(()) };
        let message =
            format!("{} was terminated; leave it and its targets out", quote(&self.name_of(dead)));
        Err(Error::new(Kind::NotFound, "outputs", message))
    }

    /// The living neurons of the level groups that may lead to the outputs, back to those passed whole.
    fn leading_to(&self, outputs: &[Selected], passed: &NeuronSet) -> NeuronSet {
        let (mut pending, mut reached): (Vec<_>, _) =
            (outputs.iter().map(|it| &it.group).collect(), BTreeSet::new());
        while let Some(group) = pending.pop() {
            if !group.model().is_spiking()
                && reached.insert(group.first)
                && !passed.within(group.neurons()).eq([group.neurons()])
            {
                pending.extend(self.groups_into(group.first));
            }
        }
        self.living(&reached.iter().map(|first| self.groups[first].neurons()).collect()).to_set()
    }

    fn frozen(&self, given: &[pb::Frozen]) -> Result<Vec<(Option<NeuronSet>, NeuronSet)>> {
        at_most("frozen", given.len() as u64, MAX_FROZEN, "entries", "use wider selectors")?;
        let entry = |(at, pb::Frozen { source, target }): (usize, &pb::Frozen)| {
            let set = |field, selector| {
                Ok(self.select(&format!("frozen[{at}].{field}"), selector)?.neurons.to_set())
            };
            let sources: Option<Result<_>> = (!source.is_empty()).then(|| set("source", source));
            Ok((sources.transpose()?, set("target", target)?))
        };
        given.iter().enumerate().map(entry).collect()
    }

    pub fn explain_refusal(&self, refusal: Refusal) -> Error {
        let name = |neuron| quote(&self.name_of(neuron));
        let (field, message) = match refusal {
            Refusal::HearsSpikes(neuron) => ("outputs", format!("{} leads to them and takes spikes, which have no gradient; name it in inputs, or disconnect the spikes", name(neuron))),
            Refusal::NoSlope(neuron) => ("outputs", format!("{} is a threshold neuron, which lets no gradient through; use sigmoid, freeze it and all behind it, or use OPTIMIZER_PERCEPTRON on threshold outputs", name(neuron))),
            Refusal::SplitSoftmax(neuron) => ("inputs", format!("{} is passed or silenced, and the rest of its softmax group is not; treat the group as a whole", name(neuron))),
            Refusal::NoInputReached => ("inputs", "no synapses lead from them to the outputs; connect them, or name others".into()),
            Refusal::AllFrozen => ("frozen", "nothing between the inputs and the outputs is left to train; freeze less, or name other outputs".into()),
            Refusal::DelaysTooLong => ("outputs", "the neurons that lead to them, times their longest delay in ticks, exceed 4 billion; shorten the delays".into()),
        };
        Error::new(Kind::Precondition, field, message)
    }

    /// The edit that gives the network what it has learnt.
    pub fn teach(&mut self, lesson: Lesson) -> Edit {
        let before = std::mem::replace(&mut self.tally.epochs, lesson.epochs);
        self.on_undo(move |plan| plan.tally.epochs = before);
        let step = |(neurons, order): (NeuronSet, Order)| {
            // A kernel also serves targets that do not lead to the outputs.
            let is_shared = matches!(order, Order::SetKernel { .. });
            Step {
                shards: if is_shared { self.all_shards() } else { self.shards_of(&neurons) },
                order,
            }
        };
        Edit { steps: lesson.orders.into_iter().map(step).collect(), ..Edit::default() }
    }
}

fn loss(request: &pb::TrainRequest, outputs: &[Selected]) -> Result<Loss> {
    let group = &outputs[0].group;
    let is_softmax = group.model().level().is_some_and(|level| level.form == Form::Softmax);
    let of_group = outputs.iter().map(|it| if it.group.first == group.first { it.len } else { 0 });
    let is_whole_group = of_group.clone().all(|len| len > 0)
        && of_group.sum::<u32>() == group.count - group.terminated;
    let message = match pb::Loss::try_from(request.loss) {
        Ok(pb::Loss::Unspecified | pb::Loss::MeanSquaredError) => return Ok(Loss::Squared),
        Ok(_) if is_softmax && is_whole_group => return Ok(Loss::Categorical),
        Ok(_) if outputs.iter().all(|it| it.group.model().name == "sigmoid") => return Ok(Loss::Binary),
        Ok(_) => "cross-entropy needs outputs that are one whole softmax group, or all sigmoid; use those, or LOSS_MEAN_SQUARED_ERROR".into(),
        Err(_) => format!("{} is not a loss; use LOSS_MEAN_SQUARED_ERROR or LOSS_CROSS_ENTROPY", request.loss),
    };
    Err(Error::invalid("loss", message))
}
