//! Synapses that learn from the timing of spikes.
//!
//! A source's row holds a run that only names a *strand* here, so plastic synapses are filed, dated
//! and ordered like any others. Whatever settles strands does so for all of them, at ticks that do
//! not depend on placement.

mod members;
mod rule;
mod saved;
mod strand;

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Origin;
use crate::{
    engine::{directory::Family, neurons::Neurons, pattern::Verdict, port::Port},
    order::{NeuronSet, Pre, Stdp},
};
use members::Members;
use rule::Rule;
use strand::{HELD, Strand};

/// How often, and after how long a silence of their source, strands are settled.
const SETTLING_MS: f64 = 1000.0;
/// With a very short tick it is more often, so that an `f32` holds the age of any uncounted spike.
const LONGEST_PERIOD: u64 = 1 << 22;

/// The synapses of one Connect.
#[derive(Clone)]
struct Projection {
    rule: Rule,
    family: Family,
    port: Port,
    members: Members,
    /// A strand whose run is gone is left empty.
    strands: Vec<Strand>,
    open_strands: usize,
    longest_delay: u32,
    is_restored: bool,
}

#[derive(Clone, Default)]
pub struct Plastic {
    /// By the ordinal of their Connect.
    projections: BTreeMap<u32, Projection>,
    /// For a target neuron: (Connect, its place among that one's members), by ascending Connect.
    memberships: FxHashMap<u32, SmallVec<[(u32, u32); 1]>>,
}

impl Projection {
    /// Each member's neuron, unless that was terminated.
    fn living(&self, neurons: &Neurons) -> impl Iterator<Item = Option<u32>> {
        let members = self.members.slots.iter().zip(&self.members.neurons);
        members.map(|(&slot, &neuron)| neurons.living(self.family, slot).filter(|&it| it == neuron))
    }
}

impl Plastic {
    fn projection(&mut self, connect: u32) -> &mut Projection {
        self.projections.get_mut(&connect).expect("a run's projection exists")
    }

    pub fn is_empty(&self) -> bool {
        self.projections.is_empty()
    }

    /// Makes a neuron a target of a Connect that has synapses to it, and returns its place.
    pub fn enrol(
        &mut self,
        origin: Origin,
        stdp: &Stdp,
        dt_ms: f64,
        (neuron, slot): (u32, u32),
    ) -> u32 {
        if let Some(member) = self.member_of(origin.connect, neuron) {
            return member;
        }
        let projection = self.projections.entry(origin.connect).or_insert_with(|| Projection {
            rule: Rule::new(stdp, dt_ms),
            family: origin.family,
            port: origin.port.for_weight(stdp.w_max as f32),
            members: Members::default(),
            strands: Vec::new(),
            open_strands: 0,
            longest_delay: 0,
            is_restored: false,
        });
        let member = projection.members.add(neuron, slot);
        self.memberships.entry(neuron).or_default().push((origin.connect, member));
        member
    }

    fn member_of(&self, connect: u32, neuron: u32) -> Option<u32> {
        let memberships = self.memberships.get(&neuron)?;
        let at = memberships.binary_search_by_key(&connect, |&(connect, _)| connect).ok()?;
        Some(memberships[at].1)
    }

    /// Makes a strand of (member, weight), and returns its number and port.
    pub fn add(
        &mut self,
        origin: Origin,
        source: u32,
        delay: u32,
        synapses: impl Iterator<Item = (u32, f32)>,
    ) -> (u32, Port) {
        let projection = self.projection(origin.connect);
        let (members, weights): (Vec<_>, _) =
            synapses.map(|(member, weight)| (member, projection.rule.bounded(weight))).unzip();
        let eligibility =
            vec![0.0; if projection.rule.eligibility.is_some() { members.len() } else { 0 }];
        let pre = Pre { last: origin.now, trace: 0.0, settled: origin.now };
        projection.strands.push(Strand { source, delay, pre, members, weights, eligibility });
        projection.open_strands += 1;
        projection.longest_delay = projection.longest_delay.max(delay);
        (projection.strands.len() as u32 - 1, projection.port)
    }

    /// Visits (slot, weight) for each synapse of a strand.
    pub fn each_synapse(&self, connect: u32, strand: u32, mut visit: impl FnMut(u32, f32)) {
        let Projection { strands, members, .. } = &self.projections[&connect];
        let strand = &strands[strand as usize];
        for (synapse, &weight) in strand.weights.iter().enumerate() {
            visit(members.slots[strand.member(synapse)], weight);
        }
    }

    /// Delivers a spike that arrives in `tick`, and returns the number of synapses.
    #[inline(never)]
    pub fn carry(&mut self, connect: u32, strand: u32, tick: u64, neurons: &mut Neurons) -> usize {
        let Projection { rule, family, port, members, strands, .. } = self.projection(connect);
        let strand = &mut strands[strand as usize];
        let inlet = neurons.inlet(*family, *port).expect("plastic synapses lead to an inlet");
        strand.carry(tick - u64::from(strand.delay), rule, members, inlet);
        strand.members.len()
    }

    /// Ends a tick in which these neurons fired.
    pub fn finish_tick(&mut self, tick: u64, neurons: &Neurons) {
        for memberships in neurons.fired.iter().filter_map(|neuron| self.memberships.get(neuron)) {
            for (connect, member) in memberships {
                let projection =
                    self.projections.get_mut(connect).expect("a member's projection exists");
                projection.members.note_spike(*member as usize, tick, projection.rule.minus);
            }
        }
        let period = ((SETTLING_MS / neurons.dt_ms).round() as u64).clamp(1, LONGEST_PERIOD);
        if tick.is_multiple_of(period) {
            self.projections.values_mut().for_each(|projection| projection.settle(tick, period));
        }
    }

    /// Returns the number of synapses reached.
    pub fn reward(&mut self, reward: f32, targets: &NeuronSet, now: u64, neurons: &Neurons) -> u64 {
        let mut reached = 0;
        for projection in self.projections.values_mut().filter(|it| it.rule.eligibility.is_some()) {
            let is_reached: Vec<_> = projection
                .living(neurons)
                .map(|neuron| neuron.is_some_and(|it| targets.contains(it)))
                .collect();
            let Projection { rule, members, strands, .. } = projection;
            for strand in strands {
                strand.settle(now.saturating_sub(strand.delay.into()), rule, members);
                for ((&member, weight), eligibility) in
                    strand.members.iter().zip(&mut strand.weights).zip(&strand.eligibility)
                {
                    if member & HELD == 0 && is_reached[member as usize] {
                        *weight = rule.bounded(*weight + reward * eligibility);
                        reached += 1;
                    }
                }
            }
        }
        reached
    }

    /// Judges a strand's synapses by their targets, and drops those whose target is gone. Returns the
    /// number changed, and whether any is left.
    pub fn edit(
        &mut self,
        connect: u32,
        strand: u32,
        neurons: &mut Neurons,
        judge: &mut dyn FnMut(u32) -> Verdict,
    ) -> (u64, bool) {
        let Projection { rule, family, port, members, strands, open_strands, .. } =
            self.projection(connect);
        let (strand, mut changed) = (&mut strands[strand as usize], 0);
        strand.retain(|member, weight| {
            let slot = members.slots[(*member & !HELD) as usize];
            let verdict = neurons.living(*family, slot).map(&mut *judge);
            changed += u64::from(verdict.is_some_and(|verdict| verdict != Verdict::Keep));
            match verdict {
                Some(Verdict::Keep) => {}
                Some(Verdict::Weigh(new)) => *weight = rule.bounded(new),
                Some(Verdict::Hold(held)) => {
                    *member = *member & !HELD | if held { HELD } else { 0 }
                }
                Some(Verdict::Cut) | None => neurons.lose_spike_input(*family, *port, slot),
            }
            verdict.is_some_and(|verdict| verdict != Verdict::Cut)
        });
        if !strand.members.is_empty() {
            return (changed, true);
        }
        *strand = Strand::default();
        *open_strands -= 1;
        if *open_strands == 0 {
            self.close(connect);
        }
        (changed, false)
    }

    fn close(&mut self, connect: u32) {
        for neuron in
            self.projections.remove(&connect).into_iter().flat_map(|it| it.members.neurons)
        {
            let memberships = self.memberships.entry(neuron).or_default();
            memberships.retain(|membership| membership.0 != connect);
            if memberships.is_empty() {
                self.memberships.remove(&neuron);
            }
        }
    }

    pub fn reset(&mut self) {
        for projection in self.projections.values_mut() {
            (0..projection.members.slots.len())
                .for_each(|member| projection.members.change_posts(member, Vec::clear));
            for strand in &mut projection.strands {
                strand.pre = Pre::default();
                strand.eligibility.fill(0.0);
            }
        }
    }
}

impl Projection {
    /// Settles the strands that have waited a period, and forgets the spikes that none then needs.
    fn settle(&mut self, tick: u64, period: u64) {
        for strand in &mut self.strands {
            let now = tick.saturating_sub(strand.delay.into());
            if strand.pre.settled + period <= now {
                strand.settle(now, &self.rule, &self.members);
            }
        }
        self.members.forget(tick.saturating_sub(period + 2 * u64::from(self.longest_delay)), tick);
    }
}
