//! Random Pass, Stimulate and Run commands.

use serde_json::{Value, json};

use super::author::{Author, Choice};
use super::neurons::strength;
use crate::harness::Dice;
use crate::interpreter::{Group, Network};

impl Author {
    /// What Pass and Stimulate share. Each neuron takes `width` values of about `scale`.
    pub fn feed(
        &mut self,
        network: &Network,
        targets: &[Choice],
        width: impl Fn(&Group) -> usize,
        scale: impl Fn(&Group) -> f64,
    ) -> Value {
        let ticks = self.dice.pick(&[0, 1, 1, 1, 1, 1, 2, 3, 7]);
        let rows = if ticks == 0 { 1 } else { self.dice.pick(&[1, 1, 1, 2, 3, 5, 17]) };
        let rows =
            if ticks == 1 && self.dice.chance(0.02) { self.dice.within(30..=150) } else { rows };
        let mut takers: Vec<_> =
            targets.iter().flat_map(|t| t.neurons.iter().map(|_| t.group)).collect();
        if takers.iter().all(|group| width(group) == width(takers[0])) && self.dice.chance(0.2) {
            takers.truncate(1);
        }
        let row = takers.iter().flat_map(|group| std::iter::repeat_n(scale(group), width(group)));
        // Few distinct values, so that some rows change nothing.
        let is_coarse = self.dice.chance(0.3);
        let values = Vec::from_iter(row).repeat(rows).into_iter().map(|scale| match is_coarse {
            _ if self.overflows && self.dice.chance(0.01) => 3e38,
            true => self.dice.pick(&[0.0, scale]),
            false => self.dice.between(-0.5 * scale, scale),
        });
        let mut request = json!({"values": Value::from_iter(values), "rows": rows, "ticks": ticks,
                                 "neurons": Value::from_iter(targets.iter().map(|t| t.selector.clone()))});
        if self.dice.chance(0.7) {
            request["read"] = json!(self.most_neurons(network, |_| true));
        }
        request
    }

    /// Selectors for most of the groups that suit, or for parts of them.
    fn most_neurons(&mut self, network: &Network, suits: impl Fn(&Group) -> bool) -> Vec<String> {
        let mut selectors = Vec::new();
        for group in network.groups.iter().filter(|group| suits(group)) {
            let count = Some(group.neurons.len()).filter(|_| self.dice.chance(0.7));
            let choice = self.choose(network, count, |other| other.name == group.name);
            selectors
                .extend(choice.filter(|_| self.dice.chance(0.85)).map(|choice| choice.selector));
        }
        selectors
    }

    fn targets<'a>(
        &mut self,
        network: &'a Network,
        suits: fn(&Group) -> bool,
    ) -> Option<Vec<Choice<'a>>> {
        (0..self.dice.pick(&[1, 1, 2, 3])).map(|_| self.choose(network, None, suits)).collect()
    }

    pub fn pass(&mut self, network: &Network) -> Option<Value> {
        let targets = self.targets(network, |_| true)?;
        Some(json!({"pass": self.feed(network, &targets, |_| 1, |_| 1.5)}))
    }

    pub fn stimulate(&mut self, network: &Network) -> Option<Value> {
        let targets = self.targets(network, |group| group.model.name != "spike_source")?;
        let scale = |group: &Group| strength(group.model, false);
        Some(json!({"stimulate": self.feed(network, &targets, |group| group.inputs, scale)}))
    }

    pub fn run(&mut self, network: &Network) -> Option<Value> {
        let is_long = self.largest_group <= 4 && self.dice.chance(0.03);
        let (ticks, period) =
            if is_long { (1100, 50) } else { (self.dice.pick(&[1, 2, 5, 13, 45]), 1) };
        let interval = |dice: &mut Dice| network.time_ms(period * dice.pick(&[1, 1, 2, 3]));
        let mut request = json!({"ticks": ticks, "interval_ms": interval(&mut self.dice)});
        if self.dice.chance(0.8) {
            // A Poisson neuron can fire a thousand times a tick, which no reply could hold for long.
            let fits = |g: &Group| g.model.name != "poisson" || g.neurons.len() * ticks < 100;
            request["record"] = json!(self.most_neurons(network, fits));
        }
        if let Some(choice) =
            self.choose(network, None, |group| group.model.variables.iter().any(|v| v.state))
        {
            let states = choice.group.model.variables.iter().filter(|variable| variable.state);
            let variable = self.dice.pick(&Vec::from_iter(states)).name;
            let interval_ms = self.dice.chance(0.5).then(|| interval(&mut self.dice));
            request["probes"] = json!([{"neurons": choice.selector, "variable": variable, "interval_ms": interval_ms}]);
        }
        Some(json!({"run": request}))
    }
}
