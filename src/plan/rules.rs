//! Checks a Connect's rule: that it can be met, and how many synapses it makes.

use super::Plan;
use super::check::{at_most, quote, show};
use super::convolution::geometry;
use super::limits::MAX_CONNECT_SYNAPSES;
use super::selector::Selected;
use super::values::ListShape;
use crate::error::{Error, Result};
use crate::order::{NeuronSet, Rule, Selection};
use crate::proto::v1::{self as pb, connect_request::Rule as Given};

/// Standard deviations of room that a `probability` rule must leave under the limit.
const MARGIN_DEVIATIONS: f64 = 10.0;

/// A checked rule.
pub(super) struct Wiring {
    pub rule: Rule,
    /// As the order wants them.
    pub sources: Selection,
    pub targets: Selection,
    /// The expected number of synapses, or a bound on it; 0 only if there can be none.
    pub synapses: f64,
    /// Whether at least one synapse is sure to be made.
    pub certain: bool,
    /// The list of weights or delays that the rule takes.
    pub shape: ListShape,
    /// For `pairs`: those that get a synapse, as (place in the list, source, target).
    pub kept: Option<Vec<(usize, u32, u32)>>,
}

/// The two ends of a Connect.
struct Ends<'a> {
    source: &'a Selected,
    target: &'a Selected,
    living_sources: Selection,
    living_targets: Selection,
    /// The pairs of a living neuron with itself that get no synapse.
    forbidden: u64,
    allow_self: bool,
    allow_repeats: bool,
}

impl Plan {
    pub(super) fn wiring(
        &self,
        request: &pb::ConnectRequest,
        source: &Selected,
        target: &Selected,
    ) -> Result<Wiring> {
        let (sources, targets) = (self.living(&source.neurons), self.living(&target.neurons));
        let allow_self = request.allow_self.unwrap_or(true);
        let forbidden =
            if allow_self { 0 } else { sources.to_set().among(&targets.to_set()).len() };
        let ends = Ends {
            source,
            target,
            living_sources: sources,
            living_targets: targets,
            forbidden: forbidden.into(),
            allow_self,
            allow_repeats: request.allow_repeats.unwrap_or(true),
        };
        match &request.rule {
            None | Some(Given::AllToAll(_)) => ends.all_to_all(),
            Some(Given::OneToOne(_)) => ends.one_to_one(),
            Some(Given::Probability(probability)) => ends.probability(*probability),
            Some(Given::InDegree(degree)) => ends.in_degree(*degree),
            Some(Given::OutDegree(degree)) => ends.out_degree(*degree),
            Some(Given::Total(total)) => ends.total(*total),
            Some(Given::Pairs(pairs)) => self.listed(pairs, &ends),
            Some(Given::Convolution(given)) => ends.convolution(given),
        }
    }

    fn listed(&self, pairs: &pb::Pairs, ends: &Ends) -> Result<Wiring> {
        let mut kept = self.living_pairs(pairs, ends.source, ends.target)?;
        kept.retain(|(_, source, target)| ends.allow_self || source != target);
        let joined: Vec<_> = kept.iter().map(|&(_, source, target)| (source, target)).collect();
        if !ends.allow_repeats {
            let mut sorted = joined.clone();
            sorted.sort_unstable();
            if let Some(two) = sorted.windows(2).find(|two| two[0] == two[1]) {
                let [source, target] = [two[0].0, two[0].1].map(|end| quote(&self.name_of(end)));
                let message = format!(
                    "{source} to {target} is listed twice; list it once, or leave out allow_repeats"
                );
                return Err(Error::invalid("pairs", message));
            }
        }
        Ok(Wiring {
            sources: Selection::clone(&NeuronSet::from_iter(joined.iter().map(|pair| pair.0))),
            targets: Selection::clone(&NeuronSet::from_iter(joined.iter().map(|pair| pair.1))),
            synapses: joined.len() as f64,
            certain: true,
            rule: Rule::Pairs(joined),
            shape: ListShape::whole(pairs.sources.len() as u64, "pair"),
            kept: Some(kept),
        })
    }
}

fn few_enough(field: &str, synapses: u64) -> Result<()> {
    at_most(field, synapses, MAX_CONNECT_SYNAPSES, "synapses in one Connect", "use several calls")
}

impl Ends<'_> {
    fn living(&self) -> (u64, u64) {
        (self.living_sources.len().into(), self.living_targets.len().into())
    }

    /// The distinct pairs that may be joined.
    fn possible(&self) -> u64 {
        let (sources, targets) = self.living();
        sources * targets - self.forbidden
    }

    /// Whether every pair that a regular rule names gets its synapse.
    fn is_intact(&self) -> bool {
        self.possible() == u64::from(self.source.len) * u64::from(self.target.len)
    }

    fn regular(&self, rule: Rule, synapses: u64, certain: bool, shape: ListShape) -> Wiring {
        let (sources, targets) = (self.source.neurons.clone(), self.target.neurons.clone());
        Wiring { rule, sources, targets, synapses: synapses as f64, certain, shape, kept: None }
    }

    fn random(self, rule: Rule, synapses: f64, certain: bool) -> Wiring {
        let shape = ListShape::Refused("a random rule takes no list; give uniform or normal");
        let (sources, targets) = (self.living_sources, self.living_targets);
        Wiring { rule, sources, targets, synapses, certain, shape, kept: None }
    }

    fn all_to_all(self) -> Result<Wiring> {
        let slots = u64::from(self.source.len) * u64::from(self.target.len);
        few_enough("all_to_all", slots)?;
        let shape = ListShape::whole(slots, "pair, target by target");
        Ok(self.regular(Rule::AllToAll, self.possible(), true, shape))
    }

    fn one_to_one(self) -> Result<Wiring> {
        let (sources, targets) = (self.source.len, self.target.len);
        if sources != targets {
            let message =
                format!("source has {sources} neurons and target {targets}; select equal numbers");
            return Err(Error::invalid("one_to_one", message));
        }
        let synapses = self.possible().min(sources.into());
        let shape = ListShape::whole(sources.into(), "pair");
        Ok(self.regular(Rule::OneToOne, synapses, self.is_intact(), shape))
    }

    fn convolution(self, given: &pb::Convolution) -> Result<Wiring> {
        if self.target.group.has_stores() {
            let message = format!(
                "{} keeps a store on each synapse, which a convolution lacks; use pairs",
                self.target.group.model().name
            );
            return Err(Error::invalid("convolution", message));
        }
        let geometry = geometry(given, self.source.len, self.target.len)
            .map_err(|error| error.within("convolution"))?;
        let kernel = geometry.kernel_len() as u64;
        let synapses = kernel / u64::from(geometry.output_channels) * u64::from(self.target.len);
        few_enough("convolution", synapses)?;
        // Without padding at the start, the first target reads the first source.
        let certain = self.is_intact() && geometry.rows.padding + geometry.columns.padding == 0;
        let shape = ListShape::whole(kernel, "element of the kernel");
        Ok(self.regular(Rule::Convolution(geometry), synapses, certain, shape))
    }

    fn probability(self, probability: f64) -> Result<Wiring> {
        if !(0.0..=1.0).contains(&probability) {
            let message = format!("{} is out of range; give from 0 to 1", show(probability));
            return Err(Error::invalid("probability", message));
        }
        let expected = probability * self.possible() as f64;
        let deviation = (expected * (1.0 - probability)).sqrt();
        few_enough("probability", (expected + MARGIN_DEVIATIONS * deviation) as u64)?;
        Ok(self.random(Rule::Probability(probability), expected, probability == 1.0))
    }

    fn in_degree(self, degree: u32) -> Result<Wiring> {
        let (sources, targets) = self.living();
        let choices = sources - self.forbidden.min(1);
        self.check_draws("in_degree", degree.into(), choices, "sources for a target")?;
        self.counted("in_degree", Rule::InDegree(degree), targets * u64::from(degree))
    }

    fn out_degree(self, degree: u32) -> Result<Wiring> {
        let (sources, targets) = self.living();
        let choices = targets - self.forbidden.min(1);
        self.check_draws("out_degree", degree.into(), choices, "targets for a source")?;
        self.counted("out_degree", Rule::OutDegree(degree), sources * u64::from(degree))
    }

    fn total(self, total: u64) -> Result<Wiring> {
        self.check_draws("total", total, self.possible(), "pairs")?;
        self.counted("total", Rule::Total(total), total)
    }

    fn counted(self, field: &str, rule: Rule, synapses: u64) -> Result<Wiring> {
        few_enough(field, synapses)?;
        Ok(self.random(rule, synapses as f64, true))
    }

    /// Refuses a rule that could draw for ever.
    fn check_draws(&self, field: &str, draws: u64, choices: u64, what: &str) -> Result<()> {
        let cure = match choices {
            _ if draws <= choices => return Ok(()),
            0 => "select more neurons, or set allow_self",
            _ if self.allow_repeats => return Ok(()),
            _ => "ask for fewer, or set allow_repeats",
        };
        let message = format!("{draws} cannot be met with {choices} possible {what}; {cure}");
        Err(Error::invalid(field, message))
    }
}
