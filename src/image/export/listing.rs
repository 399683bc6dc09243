//! Dumped synapses as Connects.

use std::collections::BTreeMap;

use super::{Sweep, Synapses, pairs, shared, weights, whole};
use crate::order::{Dumped, Listed, NeuronSet, Selection, Stdp};
use crate::plan::Plan;
use crate::proto::v1::connect_request::{AllToAll, Delays, OneToOne, Rule};
use crate::proto::v1::{self as pb, command::Kind};

/// At 26 bytes a synapse at most, a Connect leaves room for others under gRPC's usual 4 MiB.
const CONNECT_SYNAPSES: usize = 100_000;

/// The source group, the target group, and the Connect if it is plastic.
type Class = (u32, u32, Option<u32>);

impl Synapses {
    /// The commands for one window of a sweep.
    pub fn commands(&self, plan: &Plan, sweep: &Sweep, mut dumped: Vec<Dumped>) -> Vec<Kind> {
        dumped.retain(|found| sweep.takes(found));
        let mut commands = Vec::new();
        if self.graph_only {
            // Storage differs with placement, so parallel synapses are ordered by what they show.
            dumped.sort_by_key(|Dumped { synapse: it, .. }| {
                (it.source, it.target, it.delay, it.weight.to_bits())
            });
            let mut classes = BTreeMap::<_, Vec<_>>::new();
            let mut rest = &dumped[..];
            while let Some((class, run)) = self.next_run(plan, &mut rest) {
                classes.entry(class).or_default().extend_from_slice(run);
            }
            for (class, found) in classes {
                self.add_pairs(plan, class, &found, &mut commands);
            }
            return commands;
        }
        // Where the places do not count, parallel synapses stay in the order of the dump.
        let place = |found: &Dumped| if sweep.by_target { found.place } else { 0 };
        dumped.sort_by_key(|found| (found.connect, found.synapse.target, place(found)));
        let mut rest = &dumped[..];
        while let Some((class, run)) = self.next_run(plan, &mut rest) {
            // Irregular Connects that follow each other share their commands.
            let (mut irregular, mut end) = (0, 0);
            for made in run.chunk_by(|a, b| a.connect == b.connect) {
                let start = end;
                end += made.len();
                if let Some(width) = regular_width(made) {
                    self.add_pairs(plan, class, &run[irregular..start], &mut commands);
                    irregular = end;
                    for rows in made.chunks((CONNECT_SYNAPSES / width).max(1) * width) {
                        self.add_regular(plan, class, rows, width, &mut commands);
                    }
                }
            }
            self.add_pairs(plan, class, &run[irregular..], &mut commands);
        }
        commands
    }

    /// Takes the leading synapses that one Connect could make.
    fn next_run<'a>(&self, plan: &Plan, rest: &mut &'a [Dumped]) -> Option<(Class, &'a [Dumped])> {
        let first = rest.first()?;
        let group = |neuron| plan.group_around(neuron).expect("a synapse joins living neurons");
        let (sources, targets) = (group(first.synapse.source), group(first.synapse.target));
        let plastic = |it: &Dumped| self.plastic.contains_key(&it.connect).then_some(it.connect);
        let class = (sources.start, targets.start, plastic(first));
        let belongs = |it: &&Dumped| {
            sources.contains(&it.synapse.source)
                && targets.contains(&it.synapse.target)
                && plastic(it) == class.2
        };
        let len = rest.iter().take_while(belongs).count();
        Some((class, rest.split_off(..len)?))
    }

    fn add_pairs(&self, plan: &Plan, class: Class, found: &[Dumped], commands: &mut Vec<Kind>) {
        let groups = (class.0, class.1);
        for page in found.chunks(CONNECT_SYNAPSES) {
            let rule = Rule::Pairs(pairs(page.iter().map(ends), groups));
            self.add_connect(plan, class, whole(plan, groups), rule, page, commands);
        }
    }

    /// `rows` has `width` synapses for each target.
    fn add_regular(
        &self,
        plan: &Plan,
        class: Class,
        rows: &[Dumped],
        width: usize,
        commands: &mut Vec<Kind>,
    ) {
        let is_matrix =
            rows.get(width).is_none_or(|it| it.synapse.source == rows[0].synapse.source);
        let (columns, rule) = match is_matrix {
            true => (&rows[..width], Rule::AllToAll(AllToAll {})),
            false => (rows, Rule::OneToOne(OneToOne {})),
        };
        let sources = Selection::from_iter(sources(columns));
        let targets = Selection::from_iter(rows.iter().step_by(width).map(|it| it.synapse.target));
        let selectors = [sources, targets].map(|neurons| plan.selector(neurons.ranges()));
        self.add_connect(plan, class, selectors, rule, rows, commands);
    }

    fn add_connect(
        &self,
        plan: &Plan,
        (source_group, target_group, plastic): Class,
        [source, target]: [String; 2],
        rule: Rule,
        found: &[Dumped],
        commands: &mut Vec<Kind>,
    ) {
        let ticks = found.iter().map(|it| it.synapse.delay);
        let delays = match shared(ticks.clone()) {
            Some(ticks) => Delays::DelayMs(plan.time_ms(ticks.into())),
            None => {
                Delays::DelayMsFrom(Vec::from_iter(ticks.map(|it| plan.time_ms(it.into()))).into())
            }
        };
        commands.push(Kind::Connect(pb::ConnectRequest {
            source,
            target,
            rule: Some(rule),
            weights: Some(weights(found.iter().map(|it| it.synapse.weight))),
            delays: Some(delays),
            stdp: plastic.map(|connect| describe(self.plastic[&connect])),
            ..Default::default()
        }));
        // This also holds older synapses of the same pairs, as the Update that held these did.
        let Some(connect) = plastic else { return };
        let is_held = |it: &(u32, u32)| self.held.binary_search(&(connect, it.0, it.1)).is_ok();
        let groups = (source_group, target_group);
        let held = pairs(found.iter().map(ends).filter(is_held), groups);
        if !held.sources.is_empty() {
            let [source, target] = whole(plan, groups);
            let (pairs, plastic) = (Some(held), Some(false));
            let hold = pb::UpdateRequest { source, target, pairs, plastic, ..Default::default() };
            commands.push(Kind::Update(hold));
        }
    }
}

fn ends(found: &Dumped) -> (u32, u32) {
    let Listed { source, target, .. } = found.synapse;
    (source, target)
}

fn sources(found: &[Dumped]) -> impl Iterator<Item = u32> {
    found.iter().map(|it| it.synapse.source)
}

/// The synapses into each target, if several, sorted by target, are a whole matrix or one to one.
/// Shards keep a matrix in less space than its pairs, and compute it faster.
fn regular_width(made: &[Dumped]) -> Option<usize> {
    let rows = || made.chunk_by(|a, b| a.synapse.target == b.synapse.target);
    let first = rows().next().filter(|_| made.len() > 1)?;
    let distinct = match rows().all(|row| sources(row).eq(sources(first))) {
        true => first,
        false => rows().all(|row| row.len() == 1).then_some(made)?,
    };
    (NeuronSet::from_iter(sources(distinct)).len() as usize == distinct.len())
        .then_some(first.len())
}

fn describe(stdp: Stdp) -> pb::Stdp {
    pb::Stdp {
        tau_plus_ms: Some(stdp.tau_plus_ms),
        tau_minus_ms: Some(stdp.tau_minus_ms),
        learning_rate: Some(stdp.learning_rate),
        alpha: Some(stdp.alpha),
        mu_plus: Some(stdp.mu_plus),
        mu_minus: Some(stdp.mu_minus),
        w_max: Some(stdp.w_max),
        tau_eligibility_ms: stdp.tau_eligibility_ms,
    }
}
