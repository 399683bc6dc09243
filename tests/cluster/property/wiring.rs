//! Random Connect and Disconnect commands, and Updates of weights.

use serde_json::{Value, json};

use super::author::{Author, Choice};
use super::neurons::strength;
use crate::interpreter::{Group, Network};

fn takes_synapses(group: &Group) -> bool {
    group.model.name != "spike_source"
}

fn ends(source: &Choice, target: &Choice) -> Value {
    json!({"source": source.selector, "target": target.selector})
}

impl Author {
    /// Sets `weight` or `weight_from`. A list would have `count` values.
    fn weigh(
        &mut self,
        request: &mut Value,
        source: &Choice,
        target: &Choice,
        count: Option<usize>,
    ) {
        let mut scale = strength(target.group.model, source.group.model.is_spiking());
        scale /= (source.neurons.len() as f64).sqrt();
        if target.group.model.name == "poisson" {
            // Its rate has no ceiling, so a loop through it would run away.
            scale /= 8.0;
        }
        if self.overflows && self.dice.chance(0.2) {
            scale = 1e25;
        }
        let range = (-0.7 * scale, scale);
        if self.dice.chance(0.3) {
            request["weight"] = json!(self.dice.between(range.0, range.1));
        } else {
            request["weight_from"] = self.distribution(count, range);
        }
    }

    /// Sets one delay, which is more often positive where 0 might close a cycle.
    fn delay(&mut self, request: &mut Value, network: &Network, backwards: bool) {
        let longest = *self.delays.last().unwrap();
        let ticks =
            if backwards && self.dice.chance(0.7) { longest } else { self.dice.pick(&self.delays) };
        match self.dice.below(4) {
            0 if ticks > 0 => request["delay_ms"] = json!((ticks as f64 + 0.25) * network.dt_ms),
            1 if self.delays.contains(&0) => {}
            _ => request["delay_ticks"] = json!(ticks),
        }
    }

    fn pairs(&mut self, count: usize, source: &Choice, target: &Choice) -> Value {
        let mut positions =
            |end: &Choice| Vec::from_iter((0..count).map(|_| self.dice.below(end.neurons.len())));
        json!({"sources": positions(source), "targets": positions(target)})
    }

    pub fn connect(&mut self, network: &Network) -> Option<Value> {
        let (mut source, rule) =
            (self.any(network)?, self.dice.below(if self.may_draw_wiring { 10 } else { 6 }));
        let size = Some(source.neurons.len()).filter(|_| rule == 3);
        let mut target = self.choose(network, size, takes_synapses)?;
        if source.neurons[0] > target.neurons[0]
            && takes_synapses(source.group)
            && self.dice.chance(0.6)
        {
            std::mem::swap(&mut source, &mut target);
        }
        let mut request = ends(&source, &target);
        // The counted rules ask for no more than can be had without repeats or self-connections.
        let [sources, targets] =
            [&source, &target].map(|end| network.living(end.neurons.clone()).len());
        let mut count = None;
        match rule {
            0..=2 => count = Some(source.neurons.len() * target.neurons.len()),
            3 => (request["one_to_one"], count) = (json!({}), size),
            4 | 5 => {
                count = Some(self.dice.within(1..=2 * targets));
                request["pairs"] = self.pairs(count?, &source, &target);
            }
            6 => request["probability"] = json!(self.dice.between(0.02, 0.8)),
            _ if sources.min(targets) < 2 => return None,
            7 => request["in_degree"] = json!(self.dice.within(1..=(sources - 1).min(6))),
            8 => request["out_degree"] = json!(self.dice.within(1..=(targets - 1).min(6))),
            _ => request["total"] = json!(self.dice.within(1..=(sources - 1).min(4) * targets)),
        }
        for (flag, applies) in [("allow_self", true), ("allow_repeats", rule > 6)] {
            if applies && self.dice.chance(0.3) {
                request[flag] = json!(false);
            }
        }
        if self.dice.chance(0.95) {
            self.weigh(&mut request, &source, &target, count);
        }
        let (shortest, longest) =
            (self.delays[0].max(1) as f64, *self.delays.last().unwrap() as f64);
        match (self.dice.below(6), count) {
            (0, _) if longest > shortest => {
                let (min, max) = (shortest * network.dt_ms, longest * network.dt_ms);
                request["delay_ms_from"] = json!({"uniform": {"min": min, "max": max}});
            }
            (1, Some(count)) => {
                let delays =
                    (0..count).map(|_| network.time_ms(self.dice.pick(&self.delays) as u64));
                request["delay_ms_from"] = json!({"list": {"values": Value::from_iter(delays)}});
            }
            _ => self.delay(&mut request, network, source.neurons[0] >= target.group.neurons.start),
        }
        Some(json!({"connect": request}))
    }

    pub fn convolve(&mut self, network: &Network) -> Option<Value> {
        (0..20).find_map(|_| self.convolve_if_it_fits(network))
    }

    fn convolve_if_it_fits(&mut self, network: &Network) -> Option<Value> {
        let dimensions = self.dice.within(1..=2);
        let mut sizes =
            |choices: &[usize]| Vec::from_iter((0..dimensions).map(|_| self.dice.pick(choices)));
        let [input, kernel, stride, dilation, before, after] =
            [&[1, 2, 3, 4, 5, 7][..], &[1, 2, 3], &[1, 1, 2], &[1, 1, 2], &[0, 0, 1, 2], &[0, 1]]
                .map(&mut sizes);
        let output = (0..dimensions).map(|d| {
            Some(
                (before[d] + input[d] + after[d]).checked_sub(dilation[d] * (kernel[d] - 1) + 1)?
                    / stride[d]
                    + 1,
            )
        });
        let output: usize = output.product::<Option<_>>()?;
        let (groups, members, filters) =
            (self.dice.pick(&[1, 1, 2]), self.dice.within(1..=2), self.dice.within(1..=3));
        let source =
            self.choose(network, Some(groups * members * input.iter().product::<usize>()), |_| {
                true
            })?;
        let target = self.choose(network, Some(groups * filters * output), takes_synapses)?;
        let mut request = ends(&source, &target);
        request["convolution"] = json!({
            "input_shape": input, "kernel_shape": kernel, "stride": stride, "dilation": dilation,
            "padding": ([before, after].concat()), "groups": groups,
            "input_channels": groups * members, "output_channels": groups * filters});
        request["allow_self"] = json!(self.dice.chance(0.8));
        let kernel_len = groups * filters * members * kernel.iter().product::<usize>();
        self.weigh(&mut request, &source, &target, Some(kernel_len));
        self.delay(&mut request, network, source.neurons[0] >= target.group.neurons.start);
        Some(json!({"connect": request}))
    }

    /// The `source`, `target` and perhaps `pairs` of some synapses, and the length of a list for them.
    fn scope(&mut self, source: &Choice, target: &Choice) -> (Value, usize) {
        let (mut request, mut count) =
            (ends(source, target), source.neurons.len() * target.neurons.len());
        if self.dice.chance(0.4) {
            count = self.dice.within(1..=count.min(40));
            request["pairs"] = self.pairs(count, source, target);
        }
        (request, count)
    }

    /// Selections in two groups that have synapses between them.
    fn joined<'a>(&mut self, network: &'a Network) -> Option<(Choice<'a>, Choice<'a>)> {
        let links = Vec::from_iter(network.links());
        let (source, target) = *links.get(self.dice.below(links.len().max(1)))?;
        let mut end =
            |end: usize| self.choose(network, None, |group| group.name == network.groups[end].name);
        Some((end(source)?, end(target)?))
    }

    pub fn disconnect(&mut self, network: &Network) -> Option<Value> {
        let (source, target) = self.joined(network)?;
        Some(json!({"disconnect": self.scope(&source, &target).0}))
    }

    pub fn reweigh(&mut self, network: &Network) -> Option<Value> {
        let (source, target) = self.joined(network)?;
        let within =
            |selector: &str, end: &Choice| selector.split('[').next() == Some(&end.group.name);
        let kernels = network.kernels.iter();
        let kernels: Vec<_> =
            kernels.filter(|k| within(&k.source, &source) && within(&k.target, &target)).collect();
        let (mut request, count) = match kernels[..] {
            [] => self.scope(&source, &target),
            [kernel] if network.has_synapses(kernel) => {
                (json!({"source": kernel.source, "target": kernel.target}), kernel.len)
            }
            _ => return None,
        };
        self.weigh(&mut request, &source, &target, Some(count));
        Some(json!({"update": request}))
    }

    /// Stimulate with a source.
    pub fn speak(&mut self, network: &Network) -> Option<Value> {
        let (sources, target) = self.joined(network)?;
        let source = self.dice.pick(&network.living(sources.neurons));
        let mut request = self.feed(network, &[target], |_| 1, |_| 1.5);
        request["source"] = json!(network.name_of(source));
        Some(json!({"stimulate": request}))
    }
}
