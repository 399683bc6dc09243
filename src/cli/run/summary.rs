//! The totals that end a run.

use std::{collections::HashMap, time::Duration};

use serde_json::json;

use super::census::Counts;
use crate::{
    cli::{
        console::{counted, printable, table},
        output::tidy,
        remote::describe,
    },
    proto::v1 as pb,
};

/// The most groups in the text summary. The JSON one has all.
const MAX_GROUPS_SHOWN: usize = 50;

#[derive(Default)]
pub struct Summary {
    pub building: Duration,
    pub running: Duration,
    pub training: Duration,
    pub sim_ms: f64,
    groups: HashMap<String, Group>,
    /// The recorded groups, in the order in which they first were.
    order: Vec<String>,
}

#[derive(Default)]
pub struct Group {
    pub spikes: u64,
    /// The most that were recorded at once.
    neurons: u32,
    /// Recorded neurons times the time for which they were.
    neuron_ms: f64,
}

fn rate_hz(spikes: u64, neuron_ms: f64) -> Option<f64> {
    (neuron_ms > 0.0).then(|| spikes as f64 * 1000.0 / neuron_ms)
}

impl Summary {
    pub fn group(&mut self, name: &str) -> &mut Group {
        self.groups.entry(name.to_owned()).or_default()
    }

    pub fn recorded(&mut self, counts: &Counts, duration_ms: f64) {
        for (name, neurons) in counts {
            if self.group(name).neurons == 0 {
                self.order.push(name.clone());
            }
            let group = self.group(name);
            group.neurons = group.neurons.max(*neurons);
            group.neuron_ms += f64::from(*neurons) * duration_ms;
        }
    }

    fn in_order(&self) -> impl Iterator<Item = (&String, &Group)> {
        self.order.iter().map(|name| (name, &self.groups[name]))
    }

    /// The number of spikes, and their mean rate.
    fn overall(&self) -> (u64, Option<f64>) {
        let spikes = self.groups.values().map(|group| group.spikes).sum();
        (spikes, rate_hz(spikes, self.in_order().map(|(_, group)| group.neuron_ms).sum()))
    }

    pub fn json(&self, network: &pb::Network) -> String {
        let (spikes, rate) = self.overall();
        let groups = self.in_order().map(|(name, &Group { spikes, neurons, neuron_ms })| {
            json!({"group": name, "neurons": neurons, "spikes": spikes, "rate_hz": rate_hz(spikes, neuron_ms)})
        });
        let summary = json!({
            "network": network.network,
            "neurons": network.neurons,
            "synapses": network.synapses,
            "nodes": network.nodes.len(),
            "build_s": self.building.as_secs_f64(),
            "run_s": self.running.as_secs_f64(),
            "train_s": self.training.as_secs_f64(),
            "sim_ms": tidy(self.sim_ms),
            "spikes": spikes,
            "rate_hz": rate,
            "groups": groups.collect::<Vec<_>>(),
        });
        format!("{summary}\n")
    }

    pub fn text(&self, network: &pb::Network) -> String {
        let trained = if self.training.is_zero() {
            String::new()
        } else {
            format!("trained in {:.3} s, ", self.training.as_secs_f64())
        };
        let mut text = format!(
            "{}: {}\nbuilt in {:.3} s, {trained}ran {} ms in {:.3} s\n",
            printable(&network.network),
            describe(network),
            self.building.as_secs_f64(),
            tidy(self.sim_ms),
            self.running.as_secs_f64()
        );
        if let (spikes, Some(rate)) = self.overall() {
            text += &format!("{}, mean rate {rate:.2} Hz\n\n", counted(spikes, "spike"));
            let rows = self.in_order().take(MAX_GROUPS_SHOWN).map(|(name, group)| {
                let rate = rate_hz(group.spikes, group.neuron_ms).unwrap_or(0.0);
                [
                    name.clone(),
                    group.neurons.to_string(),
                    group.spikes.to_string(),
                    format!("{rate:.2}"),
                ]
            });
            text += &table(["GROUP", "NEURONS", "SPIKES", "RATE_HZ"], rows);
            if self.order.len() > MAX_GROUPS_SHOWN {
                text += &format!(
                    "and {} more; --json lists all\n",
                    self.order.len() - MAX_GROUPS_SHOWN
                );
            }
        }
        text
    }
}
