//! Random commands for a network with plastic synapses, whose ticks are 1 ms.

use serde_json::{Value, json};

use crate::harness::Dice;

/// Groups and their sizes. `noise` often fires twice in a tick.
const GROUPS: [(&str, usize); 3] = [("noise", 8), ("cells", 12), ("more", 8)];

pub struct Script {
    pub dice: Dice,
    /// The lengths of Runs to choose from.
    runs: &'static [usize],
    /// Whether its weights are negative, which every edit must then suit.
    sign: f64,
}

impl Script {
    pub fn new(seed: u64, runs: &'static [usize]) -> Self {
        let mut dice = Dice::new(seed);
        Self { sign: if dice.chance(0.25) { -1.0 } else { 1.0 }, dice, runs }
    }

    pub fn opening(&mut self) -> Vec<Value> {
        let drive = json!({"poisson_rate": 400, "poisson_weight": 3.5});
        let rates = json!({"rate": {"uniform": {"min": 10, "max": 150}}});
        let mut commands = vec![
            json!({"spawn": {"name": "noise", "model": "poisson", "count": GROUPS[0].1, "vary": rates}}),
            json!({"spawn": {"name": "cells", "model": "iaf_psc_delta", "count": GROUPS[1].1, "params": drive}}),
            json!({"spawn": {"name": "more", "model": "poisson", "count": GROUPS[2].1, "params": {"rate": 60}}}),
        ];
        commands.extend((0..4).map(|_| self.connect()));
        commands
    }

    /// At least three neurons, so that some are alive.
    fn part(&mut self, groups: &[(&str, usize)]) -> (String, usize) {
        let (name, size) = self.dice.pick(groups);
        let count = if self.dice.chance(0.4) { size } else { self.dice.within(3..=size) };
        let start = self.dice.within(0..=size - count);
        (format!("{name}[{start}:{}]", start + count), count)
    }

    fn ends(&mut self) -> Value {
        json!({"source": self.part(&GROUPS).0, "target": self.part(&GROUPS[1..]).0})
    }

    fn weights(&self, most: f64) -> Value {
        let [a, b] = [0.2 * self.sign, most * self.sign];
        json!({"uniform": {"min": a.min(b), "max": a.max(b)}})
    }

    pub fn connect(&mut self) -> Value {
        let mut request = self.ends();
        let dice = &mut self.dice;
        match dice.below(3) {
            0 => request["in_degree"] = json!(3),
            1 => request["probability"] = json!(0.4),
            _ => {}
        }
        if dice.chance(0.5) {
            request["delay_ticks"] = json!(dice.pick(&[1, 1, 2, 2, 7, 7, 1300]));
        } else {
            request["delay_ms_from"] = json!({"uniform": {"min": 1, "max": 6}});
        }
        if dice.chance(0.85) {
            request["stdp"] = json!({
                "tau_plus_ms": dice.pick(&[None, Some(8.5), Some(60.0)]),
                "tau_minus_ms": dice.pick(&[None, Some(12.0), Some(33.7)]),
                "learning_rate": dice.pick(&[None, Some(0.003), Some(0.04)]),
                "alpha": dice.pick(&[None, Some(0.5), Some(1.1)]),
                "mu_plus": dice.pick(&[None, Some(0.0), Some(0.4), Some(2.0)]),
                "mu_minus": dice.pick(&[None, Some(0.0), Some(1.5)]),
                "w_max": self.sign * dice.pick(&[1.0, 1.5]),
                "tau_eligibility_ms": dice.pick(&[None, None, Some(40.0), Some(900.0)]),
            });
        }
        if self.dice.chance(0.3) {
            request["weight"] = json!(0.5 * self.sign);
        } else {
            request["weight_from"] = self.weights(1.2);
        }
        json!({"connect": request})
    }

    pub fn disconnect(&mut self) -> Value {
        json!({"disconnect": self.ends()})
    }

    pub fn run(&mut self) -> Value {
        json!({"run": {"ticks": self.dice.pick(self.runs), "record": GROUPS.map(|it| it.0)}})
    }

    pub fn edit(&mut self) -> Value {
        let mut update = self.ends();
        match self.dice.below(20) {
            0..=2 => return self.connect(),
            3 => return self.disconnect(),
            4 => {
                let (name, size) = self.dice.pick(&GROUPS);
                let some = format!("{name}[{}]", 4 * self.dice.below(size / 4) + 1);
                return json!({"terminate": {"neurons": [some]}});
            }
            5 => return json!({"reset": {}}),
            6..=10 => {
                let neurons = self.dice.chance(0.4).then(|| self.part(&GROUPS[1..]).0);
                let reward = self.dice.between(-1.0, 1.5);
                return json!({"reward": {"reward": reward, "neurons": Vec::from_iter(neurons)}});
            }
            11..=13 => {
                let (neurons, rate) = ([self.part(&GROUPS[..1]).0], self.dice.pick(&[0, 0, 80]));
                update = json!({"neurons": neurons, "params": {"rate": rate}});
            }
            14..=17 => update["plastic"] = json!(self.dice.chance(0.5)),
            _ => update["weight"] = json!(self.sign * self.dice.pick(&[0.25, 0.75, 1.25])),
        }
        json!({"update": update})
    }

    /// The opening, and then edits between Runs.
    pub fn commands(&mut self, runs: usize) -> Vec<Value> {
        let mut commands = self.opening();
        for _ in 0..runs {
            commands.push(self.run());
            commands.extend((0..self.dice.within(1..=2)).map(|_| self.edit()));
        }
        commands
    }
}

pub fn creation() -> Value {
    json!({"dt_ms": 1, "placement": "PLACEMENT_SPREAD"})
}
