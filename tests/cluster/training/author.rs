//! Random networks of level neurons, with samples to train them on.

use serde_json::{Value, json};

use super::builder::Builder;
use super::graph::Role;

/// A network, and a Train request for it that names no optimiser yet.
pub struct Case {
    pub builder: Builder,
    pub request: Value,
}

/// Channels, and the size of each.
type Layout = (usize, Vec<usize>);

pub const COMBINES: [&str; 5] = ["sum", "product", "max", "min", "mean"];

struct Author<'a> {
    builder: Builder,
    /// The functions that hidden neurons choose from.
    functions: &'a [String],
    has_time: bool,
    /// The least and the most neurons in a group.
    sizes: (usize, usize),
}

impl Case {
    /// The samples make `batches` batches.
    pub fn random(seed: u64, functions: &[String], batches: usize) -> Self {
        let mut builder = Builder::new(seed);
        let has_time = builder.dice.chance(0.5);
        let sizes = if builder.dice.chance(0.1) { (16, 19) } else { (1, 5) };
        let mut author = Author { builder, functions, has_time, sizes };
        let mut request = author.layers();
        author.further_synapses();
        author.special_neurons();
        author.samples(&mut request, batches);
        Self { builder: author.builder, request }
    }
}

impl Author<'_> {
    fn chance(&mut self, probability: f64) -> bool {
        self.builder.dice.chance(probability)
    }

    fn size(&mut self) -> usize {
        self.builder.dice.within(self.sizes.0..=self.sizes.1)
    }

    fn delay(&mut self) -> usize {
        if self.has_time && self.chance(0.25) { self.builder.dice.within(1..=2) } else { 0 }
    }

    fn hidden(&mut self, count: usize) -> usize {
        let dice = &mut self.builder.dice;
        let function = if dice.chance(0.08) { "softmax".into() } else { dice.pick(self.functions) };
        let combine = if dice.chance(0.5) { "sum" } else { dice.pick(&COMBINES) };
        let is_leaky = self.has_time && function != "softmax" && dice.chance(0.3);
        let group = self.builder.spawn(&function, is_leaky, combine, count);
        if function == "softmax" {
            self.builder.note("softmax inside", self.builder.biases(group));
        }
        group
    }

    /// Makes a chain of groups from the input to the output, and begins the request.
    fn layers(&mut self) -> Value {
        let is_wide = self.sizes.0 > 1;
        let mut layout = (!is_wide && self.chance(0.35)).then(|| {
            let dice = &mut self.builder.dice;
            (dice.within(1..=2), dice.pick(&[vec![7], vec![4, 4], vec![3, 5]]))
        });
        let count = layout.as_ref().map_or(self.size(), volume);
        let external = if self.chance(0.25) { self.builder.dice.within(1..=3) } else { 0 };
        let mut last = self.hidden(count);
        let is_softmax = self.builder.graph.groups[last].is_softmax;
        self.builder.feed(last, if is_softmax { 2 } else { external });
        for _ in 0..self.builder.dice.within(1..=if is_wide { 1 } else { 3 }) {
            if let Some(input) = layout.take().filter(|layout| volume(layout) > 3) {
                let output;
                (last, output) = self.convolution(last, &input);
                layout = self.chance(0.6).then_some(output);
            } else {
                let count = self.size();
                let next = self.hidden(count);
                self.join(last, next, false);
                last = next;
            }
        }
        let (count, choice) = (self.size().max(2), self.builder.dice.below(6));
        let output = match choice {
            0..=2 => self.builder.spawn("softmax", false, "sum", count),
            3 => self.builder.spawn("sigmoid", false, "sum", count),
            _ => self.hidden(count),
        };
        self.join(last, output, false);
        let (loss, feature) = match choice {
            0 | 1 => ("LOSS_CROSS_ENTROPY", "cross-entropy of softmax"),
            2 => ("LOSS_MEAN_SQUARED_ERROR", "squared error of softmax"),
            3 => ("LOSS_CROSS_ENTROPY", "cross-entropy of sigmoids"),
            _ => ("LOSS_UNSPECIFIED", "squared error"),
        };
        self.builder.note(feature, self.builder.biases(output));
        let mut outputs = vec![format!("g{output}")];
        if choice == 2 && self.chance(0.3) {
            outputs = vec![format!("g{output}[1:{count}]")];
        } else if choice == 5 {
            outputs.push(format!("g{last}[0:1]"));
        }
        json!({"outputs": outputs, "loss": loss})
    }

    fn join(&mut self, source: usize, target: usize, must_delay: bool) -> Vec<usize> {
        let delay = if must_delay { self.builder.dice.within(1..=3) } else { self.delay() };
        let combine = self.builder.graph.groups[target].combine;
        let [from, to] = [source, target].map(|group| match self.chance(0.2) {
            true => self.builder.part(group),
            false => self.builder.whole(group),
        });
        let (sources, targets) = (from.neurons.len(), to.neurons.len());
        // A product of many terms is too near 0 to have a gradient worth checking.
        let is_sparse = combine == "product" && sources > 3 || self.chance(0.3);
        let builder = &mut self.builder;
        let weights = if is_sparse {
            let draw = |at| (builder.dice.below(sources), at % targets);
            let pairs = Vec::from_iter((0..2 * targets).map(draw));
            let weights = builder.pairs([&from, &to], &pairs, delay);
            let twins = (0..targets).filter(|&at| pairs[at] == pairs[at + targets]);
            builder.note("parallel synapses", twins.map(|at| weights.start + at));
            weights
        } else {
            builder.all_to_all([&from, &to], delay)
        };
        let is_wide = !is_sparse && sources.min(targets) >= 16;
        for (feature, applies) in
            [(combine, true), ("a delay", delay > 0), ("a wide layer", is_wide)]
        {
            builder.note(feature, weights.clone().filter(|_| applies));
        }
        weights.collect()
    }

    fn convolution(&mut self, source: usize, (channels, input): &Layout) -> (usize, Layout) {
        let dice = &mut self.builder.dice;
        let (groups, mut output) = (dice.pick(&[1, *channels]), Vec::new());
        let [mut kernel, mut stride, mut dilation, mut starts, mut ends] =
            [const { Vec::new() }; 5];
        for &size in input {
            let (before, after) = dice.pick(&[(0, 0), (0, 0), (1, 1), (0, 1)]);
            let (step, width) = (dice.within(1..=2), dice.within(2..=3).min(size));
            let gap = if 2 * width <= size && dice.chance(0.4) { 2 } else { 1 };
            output.push((before + size + after - gap * (width - 1) - 1) / step + 1);
            kernel.push(width);
            stride.push(step);
            dilation.push(gap);
            starts.push(before);
            ends.push(after);
        }
        let layout = (if groups > 1 { groups } else { dice.within(1..=2) }, output);
        let padding = [starts, ends].concat();
        let shape = json!({"input_shape": input, "kernel_shape": kernel, "stride": stride,
                           "dilation": dilation, "padding": padding, "groups": groups,
                           "input_channels": channels, "output_channels": layout.0});
        let (target, delay) = (self.hidden(volume(&layout)), self.delay());
        let builder = &mut self.builder;
        let [from, to] = [source, target].map(|group| builder.whole(group));
        let weights = builder.convolve([&from, &to], &shape, delay);
        let combine = builder.graph.groups[target].combine;
        for (feature, applies) in [
            ("a kernel with a stride", stride.contains(&2)),
            ("a kernel with padding", padding.contains(&1)),
            ("a kernel with dilation", dilation.contains(&2)),
            ("a kernel with groups", groups > 1),
            ("a kernel with a delay", delay > 0),
            ("max pooling", combine == "max"),
            ("mean pooling", combine == "mean"),
        ] {
            builder.note(feature, weights.clone().filter(|_| applies));
        }
        (target, layout)
    }

    fn further_synapses(&mut self) {
        let groups = self.builder.graph.groups.len();
        for _ in 0..self.builder.dice.within(0..=if self.sizes.0 > 1 { 1 } else { 3 }) {
            let [source, target] = [0; 2].map(|_| self.builder.dice.below(groups));
            let group = &self.builder.graph.groups[target];
            let is_small = |group| self.builder.whole(group).neurons.len() < 20;
            if source == target && !group.is_softmax && group.order.len() > 2 {
                self.tangle(target);
            } else if !is_small(source) || !is_small(target) {
                continue;
            }
            if source < target {
                let weights = self.join(source, target, false);
                let feature = if source + 1 == target { "a second Connect" } else { "a skip" };
                self.builder.note(feature, weights);
            } else if self.has_time {
                let weights = self.join(source, target, true);
                self.builder.note("recurrence", weights);
            }
        }
    }

    /// Joins the neurons of a group among themselves, without delay.
    fn tangle(&mut self, group: usize) {
        let (all, builder) = (self.builder.whole(group), &mut self.builder);
        let order = builder.graph.groups[group].order.iter().map(|at| at - all.neurons[0]);
        let order = Vec::from_iter(order);
        let later = (1..order.len()).map(|to| (order[builder.dice.below(to)], order[to]));
        let pairs = Vec::from_iter(later);
        let weights = builder.pairs([&all, &all], &pairs, 0);
        builder.note("an irregular group", weights);
    }

    /// Cuts a synapse, and gives one hidden neuron another role.
    fn special_neurons(&mut self) {
        let builder = &mut self.builder;
        let group = builder.dice.within(1..=builder.graph.groups.len() - 2);
        let neurons = builder.whole(group).neurons;
        let (at, target) = (neurons[neurons.len() - 1], builder.dice.pick(&neurons));
        if let Some(synapse) = builder.graph.neurons[target].synapses.first().copied()
            && builder.dice.chance(0.3)
        {
            builder.disconnect(synapse.source, target);
            builder.note("a cut synapse", builder.biases(group));
        }
        let (feature, role) = match builder.dice.below(8) {
            _ if neurons.len() < 3 || builder.graph.groups[group].is_softmax => return,
            0 => ("a standing stimulus", Role::Computed { stimulus: 0.375 }),
            1 => ("a silenced neuron", Role::Constant(0.0)),
            2 => ("a terminated neuron", Role::Terminated),
            3 => {
                for synapse in builder.graph.neurons[at].synapses.clone() {
                    builder.disconnect(synapse.source, at);
                }
                ("a kept value", Role::Constant(0.75))
            }
            _ => return,
        };
        builder.cast(at, role);
        builder.note(feature, builder.biases(group + 1));
    }

    fn samples(&mut self, request: &mut Value, batches: usize) {
        let is_small = self.builder.graph.parameters.len() < 60;
        let is_long_batch = batches == 1 && is_small && self.chance(0.2);
        let builder = &mut self.builder;
        let length = if self.has_time { builder.dice.within(2..=6) } else { 1 };
        let batch = builder.dice.within(if is_long_batch { 129..=150 } else { 2..=4 });
        // The last of several batches is smaller.
        let sequences = batch * batches - usize::from(batches > 1);
        let selectors = request["outputs"].as_array().unwrap().iter().flat_map(Value::as_str);
        let outputs: usize = selectors.map(|it| builder.graph.select(it).len()).sum();
        let only_last = length > 1 && builder.dice.chance(0.4);
        let targets = sequences * outputs * if only_last { 1 } else { length };
        let is_cut = batches == 1 && length > 2 && builder.dice.chance(0.4);
        request["truncate"] = json!(is_cut.then(|| builder.dice.within(2..=length - 1)));
        request["values"] = json!(builder.numbers(sequences * length * builder.columns, -1.5, 1.5));
        request["targets"] = json!(builder.numbers(targets, 0.0, 1.0));
        request["inputs"] = json!(builder.inputs);
        request["rows"] = json!(sequences * length);
        request["sequence_length"] = json!(length);
        request["batch"] = json!(batch);
        request["shuffle"] = json!(false);
        let group = builder.dice.within(1..=builder.graph.groups.len() - 2);
        let frozen = match builder.dice.below(12) {
            0 => Some(json!({"target": format!("g{group}")})),
            1 => Some(
                json!({"source": format!("g{}[0:1]", group - 1), "target": format!("g{group}")}),
            ),
            _ => None,
        };
        for (feature, applies) in [
            ("a batch of over 128", is_long_batch && length == 1),
            ("a batch of over 128 sequences", is_long_batch && length > 1),
            ("targets for the last row", only_last),
            ("windows", is_cut && !only_last),
            ("windows without targets", is_cut && only_last),
            ("a frozen group", frozen.as_ref().is_some_and(|it| it["source"].is_null())),
            ("frozen synapses", frozen.as_ref().is_some_and(|it| it["source"].is_string())),
        ] {
            builder.note(feature, (0..builder.graph.parameters.len()).filter(|_| applies));
        }
        request["frozen"] = Value::from_iter(frozen);
    }
}

fn volume((channels, sizes): &Layout) -> usize {
    channels * sizes.iter().product::<usize>()
}
