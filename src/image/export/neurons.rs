//! The commands that make the groups, from the shards' saved cohorts.

use std::collections::BTreeMap;
use std::ops::Range;

use super::{shared, shortened};
use crate::model::Role;
use crate::order::{Cohort, Saved};
use crate::plan::{Outline, Plan};
use crate::proto::v1::{self as pb, command::Kind};

/// About the most numbers in one command. A group with more is finished by Updates.
const COMMAND_VALUES: usize = 200_000;
/// The most neurons that stand in at once for groups that are gone.
const STAND_INS: u32 = 1 << 20;

pub struct Neurons {
    cohorts: Vec<Cohort>,
    /// Ascending runs of living neurons, each with its cohort and its first position there.
    runs: Vec<(Range<u32>, usize, u32)>,
    /// Ascending, and only those that are not the default.
    external: Vec<(Range<u32>, Vec<f32>)>,
    spike_ticks: BTreeMap<u32, Vec<u64>>,
    /// The neurons before this one must keep their ordinals.
    keyed: u32,
    graph_only: bool,
}

impl Neurons {
    pub fn new(plan: &Plan, saved: Vec<Saved>, graph_only: bool) -> Self {
        let mut cohorts: Vec<_> = saved.into_iter().flat_map(|it| it.cohorts).collect();
        let (mut runs, mut external, mut spike_ticks) = (Vec::new(), Vec::new(), BTreeMap::new());
        for (number, cohort) in cohorts.iter_mut().enumerate() {
            runs.extend(cohort.neurons.placed_ranges().map(|(first, run)| (run, number, first)));
            if graph_only {
                continue;
            }
            for (owners, weights) in cohort.external.drain(..) {
                external.extend(owners.ranges().iter().map(|run| (run.clone(), weights.clone())));
            }
            spike_ticks.extend(cohort.spike_ticks.drain(..));
        }
        runs.sort_unstable_by_key(|run| run.0.start);
        external.sort_unstable_by_key(|run| run.0.start);
        // Poisson drive is keyed by a neuron's ordinal.
        let keyed = if graph_only { 0 } else { plan.end_of_spiking() };
        Self { cohorts, runs, external, spike_ticks, keyed, graph_only }
    }

    /// The commands of one group. `end` is that of the group before it.
    pub fn commands(&self, plan: &Plan, group: Outline, end: u32) -> Vec<Kind> {
        let gap = end..group.neurons.start;
        let mut commands = if gap.end < self.keyed { stand_ins(plan, gap) } else { Vec::new() };
        self.add_group(plan, group, &mut commands);
        commands
    }

    fn add_group(&self, plan: &Plan, group: Outline, commands: &mut Vec<Kind>) {
        let mut variables = self.parameters(&group);
        let Outline { mut spawn, neurons, terminated, silenced, .. } = group;
        spawn.params.extend(variables.iter().map(|(name, values)| ((*name).into(), values[0])));
        variables.retain(|(_, values)| values.len() > 1);
        spawn.inputs.take_if(|_| self.graph_only);
        let external = |neurons: Range<u32>| neurons.map(|neuron| self.external_of(neuron));
        let mut own_weights = 0;
        if let Some(inputs) = spawn.inputs {
            let first = self.external_of(self.runs_in(&neurons)[0].0.start.max(neurons.start));
            spawn.weights = first.to_vec();
            if shared(external(neurons.clone())).is_none() {
                own_weights = inputs as usize;
            }
        }

        let width = variables.len() + own_weights;
        let step = COMMAND_VALUES.checked_div(width).map_or(usize::MAX, |step| step.max(1));
        let slice = |start: u32| {
            let slice = start..start + step.min((neurons.end - start) as usize) as u32;
            let part = (start - neurons.start) as usize..(slice.end - neurons.start) as usize;
            let vary = variables.iter().map(|it| (it.0.into(), it.1[part.clone()].to_vec().into()));
            // A terminated neuron has no weights left, but takes its place in the list.
            let weights = external(slice.clone())
                .flat_map(|own| own.iter().copied().cycle().take(own_weights));
            pb::UpdateRequest {
                neurons: vec![plan.selector(&[slice])],
                vary: vary.collect(),
                weights: weights.collect(),
                ..Default::default()
            }
        };
        let mut updates: Vec<_> = neurons.clone().step_by(step).map(slice).collect();
        if let Some(only) = updates.pop_if(|_| step >= neurons.len()) {
            spawn.params.retain(|name, _| !only.vary.contains_key(name));
            spawn.vary = only.vary;
            if own_weights > 0 {
                spawn.weights = only.weights;
            }
        }
        // A potential is kept as its distance from rest, which an Update rounds a second time.
        let shifts_rest = updates.first().is_some_and(|update| update.vary.contains_key("E_L"));
        // Reset restores only the state that Spawn gave.
        let state = if self.graph_only { Vec::new() } else { plan.initial_state(neurons.start) };
        for (name, values) in state {
            match shared(values.iter()) {
                Some(&value) => spawn.params.extend([(name.into(), value)]),
                None => spawn.vary.extend([(name.into(), values.into())]),
            }
        }
        let mut trains = self.spike_times(plan, &neurons).into_iter();
        spawn.spike_times = trains.next().unwrap_or_default();
        updates.extend(trains.map(|spike_times| pb::UpdateRequest {
            neurons: vec![spawn.name.clone()],
            spike_times,
            ..Default::default()
        }));

        let selector = |ranges: &[Range<u32>]| vec![plan.selector(ranges)];
        updates.extend(silenced.ranges().chunks(COMMAND_VALUES / 2).map(selector).map(|neurons| {
            pb::UpdateRequest { neurons, silenced: Some(true), ..Default::default() }
        }));
        commands.push(Kind::Spawn(spawn));
        commands.extend(updates.into_iter().map(Kind::Update));
        commands.extend(shifts_rest.then(|| Kind::Reset(pb::ResetRequest::default())));
        commands
            .extend(terminated.ranges().chunks(COMMAND_VALUES / 2).map(selector).map(terminate));
    }

    fn runs_in(&self, neurons: &Range<u32>) -> &[(Range<u32>, usize, u32)] {
        let from = &self.runs[self.runs.partition_point(|run| run.0.end <= neurons.start)..];
        &from[..from.partition_point(|run| run.0.start < neurons.end)]
    }

    /// Each parameter, with one value for all or for each. Terminated neurons copy the first living.
    fn parameters(&self, group: &Outline) -> Vec<(&'static str, Vec<f64>)> {
        let (neurons, level) = (&group.neurons, group.model.level());
        let mut parameters = Vec::new();
        for (at, variable) in group.model.variables.iter().enumerate().filter(|it| !it.1.state) {
            let (column, sign) = match level.map(|level| level.roles[at]) {
                Some(Role::Bias) => ("bias", 1.0),
                Some(Role::Threshold) => ("bias", -1.0),
                Some(Role::Shape) => ("shape", 1.0),
                Some(Role::Tau) => ("tau", 1.0),
                Some(Role::State) | None => (variable.name, 1.0),
            };
            let living = self.runs_in(neurons).iter().flat_map(|(run, cohort, first)| {
                let column = &self.cohorts[*cohort].columns[column];
                let own = run.start.max(neurons.start)..run.end.min(neurons.end);
                own.map(move |neuron| (neuron, sign * column.get(first + (neuron - run.start))))
            });
            let mut values = Vec::from_iter(living.clone().next().map(|it| it.1));
            if shared(living.clone().map(|it| it.1)).is_none() {
                values.resize(neurons.len(), values[0]);
                living
                    .for_each(|(neuron, value)| values[(neuron - neurons.start) as usize] = value);
            }
            if level.is_some() {
                values = shortened(values.into_iter().map(|value| value as f32));
            }
            parameters.push((variable.name, values));
        }
        parameters
    }

    fn external_of(&self, neuron: u32) -> &[f32] {
        let next = self.external.get(self.external.partition_point(|run| run.0.end <= neuron));
        next.filter(|run| run.0.start <= neuron).map_or(&[1.0], |run| &run.1)
    }

    /// In batches that each fit a command.
    fn spike_times(&self, plan: &Plan, neurons: &Range<u32>) -> Vec<Vec<pb::SpikeTimes>> {
        let (mut batches, mut filled) = (Vec::<Vec<_>>::new(), 0);
        for (neuron, ticks) in self.spike_ticks.range(neurons.clone()) {
            let times_ms = ticks.iter().map(|&tick| plan.time_ms(tick)).collect();
            let train = pb::SpikeTimes { index: neuron - neurons.start, times_ms };
            filled += 1 + ticks.len();
            match batches.last_mut() {
                Some(batch) if filled <= COMMAND_VALUES => batch.push(train),
                _ => {
                    batches.push(vec![train]);
                    filled = 1 + ticks.len();
                }
            }
        }
        batches
    }
}

/// Uses up the ordinals of groups that are gone.
fn stand_ins(plan: &Plan, gap: Range<u32>) -> Vec<Kind> {
    let pass_over = |start: u32| {
        let name = plan.unused_name("terminated".into());
        let spawn = pb::SpawnRequest {
            name: name.clone(),
            count: Some(STAND_INS.min(gap.end - start)),
            ..Default::default()
        };
        [Kind::Spawn(spawn), terminate(vec![name])]
    };
    gap.clone().step_by(STAND_INS as usize).flat_map(pass_over).collect()
}

fn terminate(neurons: Vec<String>) -> Kind {
    Kind::Terminate(pb::TerminateRequest { neurons, ..Default::default() })
}
