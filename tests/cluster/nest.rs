//! The spiking models against NEST's results. `tests/oracle/README.md` states the standard.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::harness::{Api, Cluster, samples, spikes, tick_of};

/// A few units in the last place of an `f32` potential.
const ROUNDING_MV: f64 = 1e-4;
/// The ticks before a spike in which an aeif potential runs away.
const UPSWING_TICKS: u64 = 5;

#[derive(Deserialize)]
struct Case {
    name: String,
    dt_ms: f64,
    duration_ms: f64,
    model: String,
    params: Map<String, Value>,
    neurons: Vec<Neuron>,
    inputs: Vec<Vec<f64>>,
    input_synapses: Vec<Synapse>,
    synapses: Vec<Synapse>,
    stdp: Option<Value>,
    results: Results,
}

#[derive(Deserialize)]
struct Neuron {
    #[serde(rename = "I_e")]
    current: f64,
    initial: BTreeMap<String, f64>,
}

#[derive(Deserialize)]
struct Synapse {
    source: u32,
    target: u32,
    weight: f64,
    delay_ms: f64,
}

#[derive(Deserialize)]
struct Results {
    spike_times_ms: Vec<Vec<f64>>,
    #[serde(default)]
    traces: BTreeMap<String, Vec<Vec<f64>>>,
    #[serde(default)]
    weight_after_each_pre_spike: Vec<f64>,
}

/// (tick, neuron)
type Spike = (u64, u32);

fn column<T, V: serde::Serialize>(rows: &[T], cell: impl Fn(&T) -> V) -> Value {
    json!(rows.iter().map(cell).collect::<Vec<_>>())
}

fn list(values: Value) -> Value {
    json!({"list": {"values": values}})
}

impl Case {
    fn build(&self, api: &Api) {
        assert_eq!(self.dt_ms, 0.1);
        let mut params = self.params.clone();
        // A setting of NEST's solver, not of the model.
        params.remove("gsl_error_tol");
        for value in params.values_mut() {
            if let Some(flag) = value.as_bool() {
                *value = json!(u8::from(flag));
            }
        }
        let mut vary = json!({"I_e": list(column(&self.neurons, |neuron| neuron.current))});
        for state in self.neurons[0].initial.keys() {
            vary[state] = list(column(&self.neurons, |neuron| neuron.initial[state]));
        }
        api.call(
            "Spawn",
            json!({"name": "cells", "model": self.model, "count": self.neurons.len(),
                   "params": params, "vary": vary}),
        );
        if !self.inputs.is_empty() {
            let times = self.inputs.iter().enumerate();
            let times: Vec<_> = times.map(|(i, t)| json!({"index": i, "times_ms": t})).collect();
            api.call(
                "Spawn",
                json!({"name": "inputs", "model": "spike_source", "count": times.len(),
                       "spike_times": times}),
            );
        }
        for (source, synapses) in [("inputs", &self.input_synapses), ("cells", &self.synapses)] {
            if !synapses.is_empty() {
                let stdp = self.stdp.as_ref().filter(|_| source == "cells").map(|nest| {
                    json!({"tau_plus_ms": nest["tau_plus"], "tau_minus_ms": nest["tau_minus"],
                           "learning_rate": nest["lambda"], "alpha": nest["alpha"],
                           "mu_plus": nest["mu_plus"], "mu_minus": nest["mu_minus"],
                           "w_max": nest["Wmax"]})
                });
                api.call(
                    "Connect",
                    json!({"source": source, "target": "cells", "stdp": stdp,
                           "pairs": {"sources": column(synapses, |s| s.source),
                                     "targets": column(synapses, |s| s.target)},
                           "weight_from": list(column(synapses, |s| s.weight)),
                           "delay_ms_from": list(column(synapses, |s| s.delay_ms))}),
                );
            }
        }
    }

    fn expected_spikes(&self) -> BTreeSet<Spike> {
        let trains = self.results.spike_times_ms.iter().zip(0..);
        trains
            .flat_map(|(times, neuron)| times.iter().map(move |t| (tick_of(*t), neuron)))
            .collect()
    }

    /// Runs from time 0. At each of `nudges` the threshold is moved by a rounding error, for that
    /// neuron and tick alone, in the direction of NEST's result.
    fn run(&self, api: &Api, nudges: &[Spike]) -> Vec<Value> {
        api.call("Reset", json!({}));
        let probes: Vec<_> = (self.results.traces.keys())
            .map(|variable| json!({"neurons": "cells", "variable": variable}))
            .collect();
        let mut replies = Vec::new();
        let mut run_until = |tick: u64| {
            let ticks = tick - tick_of(api.time_ms());
            let request = json!({"ticks": ticks, "record": ["cells"], "probes": probes});
            replies.extend(api.collect("Run", request));
        };
        let threshold = self.params["V_th"].as_f64().unwrap();
        for &(tick, neuron) in nudges {
            let set_threshold = |value: f64| {
                let neurons = [format!("cells[{neuron}]")];
                api.call("Update", json!({"neurons": neurons, "params": {"V_th": value}}));
            };
            let fires = self.expected_spikes().contains(&(tick, neuron));
            run_until(tick - 1);
            set_threshold(threshold + if fires { -ROUNDING_MV } else { ROUNDING_MV });
            run_until(tick);
            set_threshold(threshold);
        }
        run_until(tick_of(self.duration_ms));
        replies
    }

    /// Gives the replies of a run that has NEST's spikes, and the nudges that it took.
    fn match_spikes(&self, api: &Api) -> Result<(Vec<Value>, Vec<Spike>), String> {
        let (expected, mut nudges) = (self.expected_spikes(), Vec::new());
        loop {
            let replies = self.run(api, &nudges);
            let fired = spikes(&replies, "cells").into_iter();
            let fired: Vec<Spike> = fired.map(|(time, neuron)| (tick_of(time), neuron)).collect();
            if fired.iter().eq(&expected) {
                return Ok((replies, nudges));
            }
            let fired = BTreeSet::from_iter(fired);
            match fired.symmetric_difference(&expected).next() {
                Some(moved) if nudges.last().is_none_or(|last| last.0 < moved.0) => {
                    nudges.push(*moved);
                }
                moved => return Err(format!("the spike {moved:?} differs by more than rounding")),
            }
        }
    }

    /// The largest error in each traced variable.
    fn errors(&self, replies: &[Value]) -> BTreeMap<&str, f64> {
        let expected_spikes = self.expected_spikes();
        let runs_away = |tick: u64, neuron: u32| {
            self.model == "aeif_cond_exp"
                && (1..=UPSWING_TICKS)
                    .any(|ahead| expected_spikes.contains(&(tick + ahead, neuron)))
        };
        let mut errors = BTreeMap::new();
        for (variable, traces) in &self.results.traces {
            let rows = samples(replies, "cells", variable);
            assert_eq!(rows.len() + 1, traces[0].len(), "{}: samples of {variable}", self.name);
            let largest: &mut f64 = errors.entry(variable.as_str()).or_default();
            for (time_ms, row) in rows {
                let tick = tick_of(time_ms);
                for (neuron, trace) in traces.iter().enumerate() {
                    if !runs_away(tick, neuron as u32) {
                        *largest =
                            largest.max((f64::from(row[neuron]) - trace[tick as usize]).abs());
                    }
                }
            }
        }
        errors
    }

    fn check(&self, cluster: &Cluster) -> Result<(), String> {
        let api = cluster.spread(&self.name);
        self.build(&api);
        let (replies, nudges) = self.match_spikes(&api)?;
        let errors = self.errors(&replies);
        println!("{}: largest errors {errors:?}, spikes moved by rounding {nudges:?}", self.name);
        let tolerance = if self.model == "aeif_cond_exp" { 0.05 } else { 0.001 };
        match errors.iter().find(|(_, error)| **error > tolerance) {
            Some((variable, error)) => Err(format!("{variable} is off by {error}")),
            None => Ok(()),
        }
    }
}

fn cases() -> Vec<Case> {
    let stored = || PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/oracle/nest");
    let folder = std::env::var_os("NEST_CASES").map_or_else(stored, PathBuf::from);
    let paths: BTreeSet<_> = folder.read_dir().unwrap().map(|file| file.unwrap().path()).collect();
    assert_eq!(paths.len(), 34, "the cases in {}", folder.display());
    paths
        .iter()
        .map(|path| serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap())
        .collect()
}

#[test]
fn the_spiking_models_agree_with_nest() {
    let cluster = Cluster::start(2);
    let failures: Vec<_> = (cases().iter())
        .filter_map(|case| Some(format!("{}: {}", case.name, case.check(&cluster).err()?)))
        .collect();
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn a_plastic_synapse_has_nests_weight_for_every_spike() {
    let case = cases().into_iter().find(|case| case.stdp.is_some()).unwrap();
    let Results { spike_times_ms: trains, weight_after_each_pre_spike: weights, .. } =
        &case.results;
    assert_eq!(trains[0].len(), weights.len());
    let param = |name: &str| case.params[name].as_f64().unwrap();
    for nodes in [1, 2] {
        let cluster = Cluster::start(nodes);
        let api = cluster.spread("pair");
        case.build(&api);
        let cells = api.list("ListNeurons", "neurons", json!({"neurons": ["cells"]}));
        assert_eq!(cells[0]["node"] != cells[1]["node"], nodes == 2);
        let potential_at = |tick: u64| {
            api.call("Run", json!({"ticks": tick - tick_of(api.time_ms())}));
            f64::from(api.read("cells[1]", "V_m")[0]) - param("E_L")
        };
        let mut largest = 0.0f64;
        for (sent_ms, expected) in trains[0].iter().zip(weights) {
            let arrival = tick_of(sent_ms + case.synapses[0].delay_ms);
            let decayed = potential_at(arrival - 1) * (-case.dt_ms / param("tau_m")).exp();
            let jump = potential_at(arrival) - decayed;
            let synapse = &api.list("ListSynapses", "synapses", json!({"source": "cells"}))[0];
            largest = largest.max((synapse["weight"].as_f64().unwrap() - expected).abs());
            let deaf = |&fired_ms: &f64| tick_of(fired_ms)..=tick_of(fired_ms + param("t_ref"));
            if !trains[1].iter().any(|fired_ms| deaf(fired_ms).contains(&arrival)) {
                assert!((jump - expected).abs() < ROUNDING_MV, "{sent_ms} ms: {jump} mV arrived");
            }
        }
        println!("{nodes} nodes: largest error {largest:.1e}");
        assert!(largest <= 1e-5, "a weight is off by {largest} on {nodes} nodes");
    }
}
