//! Commands that touch every kind of state, for comparing a disturbed cluster with a calm one.

use std::time::Duration;

use serde_json::{Value, json};

use super::rig::Rig;
use crate::coordinator::Settings;
use crate::coordinator::request::Answer;

/// Long enough, on a paused clock, for joins to settle and networks to move.
pub const SETTLED: Duration = Duration::from_secs(5);

pub fn checkpointing_every(replay_records: u64) -> Settings {
    Settings { replay_records, ..Default::default() }
}

pub fn opening() -> Vec<Value> {
    let spread = json!({"uniform": {"min": -1, "max": 1}});
    let cells = json!({"name": "cells", "model": "iaf_psc_exp", "count": 12,
        "params": {"poisson_rate": 8000, "poisson_weight": 120}});
    vec![
        json!({"create_network": {"placement": "PLACEMENT_SPREAD", "seed": 5}}),
        json!({"spawn": {"name": "x", "model": "linear", "count": 3}}),
        json!({"spawn": {"name": "y", "model": "tanh", "count": 4}}),
        json!({"connect": {"source": "x", "target": "y", "weight_from": spread}}),
        json!({"pass": {"neurons": ["x"], "rows": 600, "values": ramp(1_800), "read": ["y[0]"]}}),
        json!({"read": {"neurons": ["x", "y"]}}),
        json!({"spawn": cells}),
        json!({"apply": {"commands": [
            {"connect": {"source": "cells", "target": "cells", "in_degree": 4, "weight": 90,
                "delay_ms": 1.5}},
            {"connect": {"source": "y", "target": "cells", "weight": 40}},
            {"pass": {"neurons": ["x"], "values": [0.5], "ticks": 70}},
            {"connect": {"source": "y", "target": "y", "weight_from": spread, "delay_ticks": 3}},
        ]}}),
        json!({"run": {"ticks": 300, "record": ["cells", "y[1]"]}}),
    ]
}

pub fn sequel() -> Vec<Value> {
    vec![
        json!({"stimulate": {"neurons": ["y[2]"], "source": "x[1]", "values": [3], "ticks": 0}}),
        json!({"pass": {"neurons": ["x[0]"], "rows": 40, "values": ramp(40), "read": ["y"]}}),
        json!({"update": {"neurons": ["cells[0:5]"], "params": {"I_e": 150}}}),
        json!({"disconnect": {"source": "cells[0:3]", "target": "cells"}}),
        json!({"pass": {"neurons": ["y[3]"], "rows": 3, "ticks": 150, "values": [1, -1, 2],
            "read": ["cells", "y"]}}),
        json!({"terminate": {"neurons": ["cells[7]"]}}),
        json!({"stimulate": {"neurons": ["x"], "values": [0.25]}}),
        json!({"run": {"ticks": 200, "record": ["cells", "y"]}}),
        json!({"reset": {"seed": 9}}),
        json!({"run": {"ticks": 150, "record": ["cells"]}}),
        json!({"read": {"neurons": ["cells"], "variable": "V_m"}}),
    ]
}

pub fn whole() -> Vec<Value> {
    [opening(), sequel()].concat()
}

pub fn ramp(values: u32) -> Vec<f32> {
    (0..values).map(|value| (value % 17) as f32 / 8.0 - 1.0).collect()
}

/// The command with one more field.
pub fn with(mut command: Value, field: &str, value: &str) -> Value {
    command.as_object_mut().unwrap().values_mut().for_each(|body| body[field] = value.into());
    command
}

/// Without what may differ between clusters.
pub fn comparable(mut answer: Answer) -> Answer {
    if let Answer::Spawn(spawn) = &mut answer {
        spawn.group = None;
    }
    answer
}

pub async fn tell(rig: &Rig, commands: Vec<Value>) -> Vec<Answer> {
    tell_to(rig, "", commands).await
}

pub async fn tell_to(rig: &Rig, network: &str, commands: Vec<Value>) -> Vec<Answer> {
    let mut answers = Vec::new();
    for command in commands {
        answers.push(comparable(rig.call(with(command, "network", network)).await));
    }
    answers
}

/// The answers of one undisturbed node to the opening and to the sequel.
pub async fn calm() -> (Vec<Answer>, Vec<Answer>) {
    let rig = Rig::roomy(1);
    let answers = (tell(&rig, opening()).await, tell(&rig, sequel()).await);
    let spiked = |answer: &Answer| matches!(answer, Answer::Run(run) if !run.spikes.is_empty());
    assert!(answers.0.iter().any(spiked) && answers.1.iter().any(spiked));
    answers
}
