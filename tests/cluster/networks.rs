//! Networks that several tests share.

use serde_json::{Value, json};

use crate::harness::{Api, samples, spikes};

/// An irregularly firing network with random wiring, delays and drive, read out by level neurons
/// that feed back into it. No delay is shorter than 3 ticks.
pub fn build_lively(api: &Api) {
    let delays = json!({"uniform": {"min": 0.3, "max": 3}});
    let weights = |mean: f64| json!({"normal": {"mean": mean, "std": mean.abs() / 4.0}});
    api.apply(json!([
        {"spawn": {"name": "exc", "model": "iaf_psc_exp", "count": 160,
                   "params": {"poisson_rate": 8000, "poisson_weight": 25},
                   "vary": {"V_m": {"uniform": {"min": -70, "max": -55}}}}},
        {"spawn": {"name": "inh", "model": "iaf_psc_delta", "count": 40,
                   "params": {"poisson_rate": 6000, "poisson_weight": 0.2}}},
        {"spawn": {"name": "rate", "model": "leaky", "activation": "tanh", "count": 9}},
        {"connect": {"source": "exc", "target": "exc", "probability": 0.1,
                     "weight_from": weights(30.0), "delay_ms_from": delays}},
        {"connect": {"source": "exc", "target": "inh", "in_degree": 20,
                     "weight_from": weights(0.5), "delay_ms": 1.5}},
        {"connect": {"source": "inh", "target": "exc", "out_degree": 30,
                     "weight": -90, "delay_ms_from": delays}},
        {"connect": {"source": "exc", "target": "rate", "total": 300,
                     "weight_from": weights(2.0), "delay_ms_from": delays}},
        {"connect": {"source": "rate", "target": "inh", "weight_from": weights(20.0), "delay_ms": 0.5}},
    ]));
}

/// A Run of the lively network that records what [`Records`] holds.
pub fn recorded_run(ticks: u64) -> Value {
    json!({"ticks": ticks, "record": ["exc", "inh", "rate"], "interval_ms": 0.5,
           "probes": [{"neurons": "exc[0:4]", "variable": "V_m", "interval_ms": 0.3}]})
}

/// A Watch of the same.
pub fn watch() -> Value {
    let mut request = recorded_run(0);
    request.as_object_mut().unwrap().remove("ticks");
    request
}

/// What the lively network did, however its replies were cut.
#[derive(PartialEq)]
pub struct Records {
    spikes: [Vec<(f64, u32)>; 2],
    samples: [Vec<(f64, Vec<f32>)>; 2],
}

impl Records {
    #[track_caller]
    pub fn of(replies: &[Value]) -> Self {
        let spikes = ["exc", "inh"].map(|group| spikes(replies, group));
        let samples = [samples(replies, "rate", "output"), samples(replies, "exc[0:4]", "V_m")];
        assert!(spikes.iter().all(|train| train.len() > 20), "the network is too quiet to compare");
        assert!(samples.iter().all(|rows| !rows.is_empty()));
        Self { spikes, samples }
    }
}

/// Everything that the lively network's future depends on and that Read can show.
pub fn state(api: &Api) -> Value {
    let read = [("exc", "V_m"), ("inh", "V_m"), ("rate", "output")];
    json!([api.time_ms(), read.map(|(neurons, variable)| api.read(neurons, variable))])
}
