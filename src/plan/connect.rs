//! Connect.

use std::sync::Arc;

use super::detail::Detail;
use super::hubs::Bundle;
use super::rules::Wiring;
use super::selector::Selected;
use super::values::{initial_weights, keep, weight, weight_from};
use super::{Edit, Plan, Step, delays, plasticity};
use crate::error::{Error, Result};
use crate::order::{Connect, Delays, Export, NeuronSet, Order, Rule, Values};
use crate::proto::v1::{self as pb, connect_request};

const DEFAULT_WEIGHT: f64 = 0.5;

impl Plan {
    /// The steps are at most one each of SetStages, Export and Connect, in that order, and none if
    /// no synapse can be made. The caller fills [`Connect::outputs`] from the Export's replies.
    pub fn connect(&mut self, request: &pb::ConnectRequest) -> Result<Edit> {
        let source = self.select("source", &request.source)?;
        let target = self.select("target", &request.target)?;
        target.group.check_takes_input("target")?;
        let spiking_sources = source.group.model().is_spiking();
        let wiring = self.wiring(request, &source, &target)?;
        let (weights, delays) = self.weights_and_delays(request, &wiring, spiking_sources)?;
        let counted =
            matches!(wiring.rule, Rule::InDegree(_) | Rule::OutDegree(_) | Rule::Total(_));

        self.edit(|plan| {
            let ordinal = plan.next_ordinal()?;
            let mut connect = Connect {
                ordinal,
                dead_sources: plan.dead(&wiring.sources),
                sources: wiring.sources,
                targets: wiring.targets,
                spiking_sources,
                rule: wiring.rule,
                allow_self: request.allow_self.unwrap_or(true),
                allow_repeats: !counted || request.allow_repeats.unwrap_or(true),
                weights,
                least_delay: delays::least(&delays),
                delays,
                stdp: None,
                exporters: Vec::new(),
                outputs: Vec::new(),
            };
            connect.stdp = request
                .stdp
                .map(|it| plasticity::stdp(&it, &connect, &target))
                .transpose()?
                .map(Box::new);
            let mut edit = Edit::default();
            if wiring.synapses == 0.0 {
                return Ok(edit);
            }
            if let Some(bundle) = plan.zero_delay_synapses(&connect, &source, &target) {
                edit.steps.extend(plan.order_stages(bundle, connect.allow_self)?);
            }
            plan.tally.ever_delayed |= !matches!(connect.delays, Delays::Same(0));
            plan.link(&source.group, &target.group, wiring.certain);
            if let Rule::Convolution(geometry) = &connect.rule {
                plan.remember_kernel(&source, &target, geometry.kernel_len() as u64);
            }
            plan.charge_synapses(&mut edit, &connect, &target.group, wiring.synapses);

            edit.steps.extend(plan.route(connect));
            Ok(edit)
        })
    }

    /// The Connect's step, after an Export if signals must cross shards; none if no target lives.
    pub(super) fn route(&mut self, mut connect: Connect) -> Vec<Step> {
        let (mut steps, shards) = (Vec::new(), self.shards_of(&connect.targets));
        if shards.is_empty() {
            return steps;
        }
        let exporters = self.shards_of(&connect.sources);
        connect.exporters.clear();
        if shards.len() > 1 || exporters != shards {
            self.make_partners([&shards[..], &exporters[..]].concat());
            let with_host = |&shard: &u32| (self.shards()[shard as usize].host, shard);
            let order = Order::Export(Export {
                sources: (*self.living(&connect.sources).to_set()).clone(),
                listeners: shards.iter().map(with_host).collect(),
                least_delay: connect.least_delay,
            });
            connect.exporters.clone_from(&exporters);
            steps.push(Step { shards: exporters, order });
        }
        steps.push(Step { shards, order: Order::Connect(connect) });
        steps
    }

    fn weights_and_delays(
        &self,
        request: &pb::ConnectRequest,
        wiring: &Wiring,
        spiking_sources: bool,
    ) -> Result<(Values, Delays)> {
        let mut weights = match &request.weights {
            None => Values::Same(DEFAULT_WEIGHT),
            Some(connect_request::Weights::Weight(value)) => weight(*value)?,
            Some(connect_request::Weights::WeightFrom(given)) => {
                initial_weights(given, fans(wiring))
                    .map_or_else(|| weight_from(given, &wiring.shape), Ok)?
            }
        };
        if matches!(wiring.rule, Rule::Convolution(_))
            && matches!(request.delays, Some(connect_request::Delays::DelayMsFrom(_)))
        {
            let message = "a convolution has one delay; give delay_ms or delay_ticks";
            return Err(Error::invalid("delay_ms_from", message));
        }
        let mut delays =
            self.grid.delays(request.delays.as_ref(), spiking_sources, &wiring.shape)?;
        if let (Some(kept), Values::Listed(list)) = (&wiring.kept, &mut weights) {
            keep(list, kept);
        }
        if let (Some(kept), Delays::Listed(list)) = (&wiring.kept, &mut delays) {
            keep(list, kept);
        }
        Ok((weights, delays::simplify(delays)))
    }

    /// Those of a Connect's synapses that have no delay, if any.
    fn zero_delay_synapses(
        &self,
        connect: &Connect,
        source: &Selected,
        target: &Selected,
    ) -> Option<Bundle> {
        if connect.least_delay > 0 {
            return None;
        }
        let regular = |convolution| {
            let (sources, targets) = (connect.sources.clone(), connect.targets.clone());
            Arc::new(Detail::Regular {
                sources,
                targets,
                convolution,
                allow_self: connect.allow_self,
            })
        };
        let detail = match (&connect.rule, &connect.delays) {
            (_, Delays::Listed(_)) | (Rule::Pairs(_), _) => return self.listed_bundle(connect),
            _ if source.len == 1 && target.len == 1 && matches!(connect.rule, Rule::OneToOne) => {
                None
            }
            (Rule::OneToOne, _) => Some(regular(None)),
            (&Rule::Convolution(geometry), _) => Some(regular(Some(geometry))),
            _ => None,
        };
        let (sources, targets) = (self.living(&connect.sources), self.living(&connect.targets));
        Some(Bundle { sources: sources.to_set(), targets: targets.to_set(), detail })
    }

    /// The zero-delay synapses of a Connect that lists its pairs or its delays.
    fn listed_bundle(&self, connect: &Connect) -> Option<Bundle> {
        let (sources, targets) = (&connect.sources, &connect.targets);
        let all: Box<dyn Iterator<Item = (u32, u32)>> = match &connect.rule {
            Rule::Pairs(pairs) => Box::new(pairs.iter().copied()),
            Rule::OneToOne => Box::new(sources.iter().zip(targets.iter())),
            _ => Box::new(targets.iter().flat_map(|t| sources.iter().map(move |s| (s, t)))),
        };
        let is_instant = |at: usize| match &connect.delays {
            Delays::Listed(ticks) => ticks[at] == 0,
            _ => true,
        };
        let dead_targets = self.dead(targets);
        let is_made = |&(source, target): &(u32, u32)| {
            (connect.allow_self || source != target)
                && !connect.dead_sources.contains(source)
                && !dead_targets.contains(target)
        };
        let instant = all.enumerate().filter(|&(at, _)| is_instant(at)).map(|(_, pair)| pair);
        let mut pairs: Vec<_> = instant.filter(is_made).collect();
        if pairs.is_empty() {
            return None;
        }
        pairs.sort_unstable();
        pairs.dedup();
        let sources = NeuronSet::from_iter(pairs.iter().map(|pair| pair.0));
        let targets = NeuronSet::from_iter(pairs.iter().map(|pair| pair.1));
        let is_complete = pairs.len() as u64 == u64::from(sources.len()) * u64::from(targets.len());
        Some(Bundle {
            sources,
            targets,
            detail: (!is_complete).then(|| Arc::new(Detail::Pairs(pairs))),
        })
    }
}

/// The synapses into a target and out of a source, on average; for a convolution, without its edges.
fn fans(wiring: &Wiring) -> (f64, f64) {
    let (count, targets, sources) = match &wiring.rule {
        Rule::Convolution(it) => (it.kernel_len() as f64, it.output_channels, it.input_channels),
        _ => (wiring.synapses, wiring.targets.len(), wiring.sources.len()),
    };
    (count / f64::from(targets), count / f64::from(sources))
}
