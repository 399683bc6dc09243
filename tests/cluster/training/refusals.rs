//! A refused Train names the field and the cure, and changes nothing.

use serde_json::{Value, json};
use tonic::Code;

use super::with;
use crate::harness::{Api, Cluster};

fn network() -> Cluster {
    let cluster = Cluster::serve();
    cluster.apply(json!([
        {"spawn": {"name": "x", "model": "linear", "count": 2}},
        {"spawn": {"name": "y", "model": "sigmoid"}},
        {"spawn": {"name": "classes", "model": "softmax", "count": 2}},
        {"spawn": {"name": "gate", "model": "threshold"}},
        {"spawn": {"name": "gated", "model": "tanh"}},
        {"spawn": {"name": "cell", "model": "iaf_psc_exp"}},
        {"spawn": {"name": "rate", "model": "leaky"}},
        {"connect": {"source": "x", "target": "y"}},
        {"connect": {"source": "x", "target": "classes"}},
        {"connect": {"source": "x", "target": "gate"}},
        {"connect": {"source": "gate", "target": "gated"}},
        {"connect": {"source": "x", "target": "cell"}},
        {"connect": {"source": "cell", "target": "rate"}},
    ]));
    cluster
}

fn good_request() -> Value {
    json!({"inputs": ["x"], "outputs": ["y"], "values": [0, 1, 1, 0, 1, 1], "targets": [0, 1, 1]})
}

fn snapshot(api: &Api) -> Value {
    json!([api.call("GetNetwork", json!({})), api.synapses(), api.read("y", "bias")])
}

#[test]
fn train_refuses_bad_requests() {
    let (api, entropy) = (network(), "LOSS_CROSS_ENTROPY");
    let invalid = json!([
        [{"inputs": []}, "inputs"],
        [{"outputs": []}, "outputs"],
        [{"values": []}, "values"],
        [{"values": [1, 2, 3]}, "values"],
        [{"values": [0, 1, 1, 0, 1, "NaN"]}, "values"],
        [{"rows": 0}, "rows"],
        [{"rows": 3, "values": []}, "values"],
        [{"inputs": ["x", "x[0]"]}, "inputs", "twice"],
        [{"momentum": 0.5}, "momentum", "SGD"],
        [{"rows": 4}, "values"],
        [{"targets": []}, "targets"],
        [{"targets": [0, 1]}, "targets", "3"],
        [{"targets": [0, 1, "Infinity"]}, "targets"],
        [{"epochs": 0}, "epochs"],
        [{"batch": 0}, "batch"],
        [{"learning_rate": -1}, "learning_rate"],
        [{"learning_rate": "NaN"}, "learning_rate"],
        [{"optimizer": 9}, "optimizer"],
        [{"loss": 9}, "loss"],
        [{"optimizer": "OPTIMIZER_SGD", "momentum": 1}, "momentum"],
        [{"beta1": 1}, "beta1"],
        [{"beta2": -0.5}, "beta2"],
        [{"epsilon": -1}, "epsilon"],
        [{"weight_decay": -1}, "weight_decay"],
        [{"clip_norm": -1}, "clip_norm"],
        [{"sequence_length": 0}, "sequence_length"],
        [{"sequence_length": 2}, "values", "sequence_length"],
        [{"truncate": 0}, "truncate"],
        [{"validation": {"values": [1, 2, 3], "targets": [1]}}, "validation.values"],
        [{"validation": {"values": [1, 2], "targets": [1, 0]}}, "validation.targets"],
        [{"frozen": [{"source": "x"}]}, "frozen"],
        [{"loss": entropy, "targets": [0, 1, 2]}, "targets"],
        [{"loss": entropy, "outputs": ["classes[0]"]}, "loss", "softmax"],
        [{"loss": entropy, "outputs": ["gated"], "frozen": [{"target": "gate"}]}, "loss", "sigmoid"],
        [{"optimizer": "OPTIMIZER_PERCEPTRON"}, "optimizer", "threshold"],
        [{"outputs": ["cell"]}, "outputs"],
        [{"inputs": ["cell"], "outputs": ["rate"], "values": [0, 1, 1]}, "inputs"],
    ]);
    let absent = json!([
        [{"network": "nowhere"}, "network"],
        [{"inputs": ["z"]}, "inputs"],
        [{"outputs": ["z"]}, "outputs"],
        [{"frozen": [{"target": "z"}]}, "frozen"],
    ]);
    let unfit = json!([
        [{"inputs": ["classes"]}, "inputs", "connect"],
        [{"inputs": ["x", "classes[0]"], "outputs": ["classes[1]"], "targets": [0, 1]}, "inputs", "softmax"],
        [{"outputs": ["gated"]}, "outputs", "gate", "freeze"],
        [{"outputs": ["rate"]}, "outputs", "rate", "spikes"],
        [{"frozen": [{"target": "y"}]}, "frozen"],
    ]);
    let (before, mut faults) = (snapshot(&api), Vec::new());
    let codes = [Code::InvalidArgument, Code::NotFound, Code::FailedPrecondition];
    for (code, cases) in codes.into_iter().zip([invalid, absent, unfit]) {
        for case in cases.as_array().unwrap() {
            let words = Vec::from_iter(case.as_array().unwrap().iter().filter_map(Value::as_str));
            let answer = api.try_call("Train", with(&good_request(), case[0].clone()));
            let is_right = answer.as_ref().is_err_and(|status| {
                let message = status.message();
                let names_all = words.iter().all(|word| message.contains(word));
                status.code() == code && message.starts_with(words[0]) && names_all
            });
            if !is_right {
                faults.push(format!(
                    "{case}: {:?}",
                    answer.map_err(|it| (it.code(), it.message().to_owned()))
                ));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    let inside_apply = json!({"commands": [{"train": good_request()}]});
    api.refused("Apply", inside_apply, Code::InvalidArgument, &["commands"]);
    assert_eq!(api.upload("TrainStreamed", &[]).unwrap_err().code(), Code::InvalidArgument);
    assert_eq!(snapshot(&api), before);

    api.call("Train", good_request());
    assert_ne!(snapshot(&api), before);
}

#[test]
fn a_threshold_neuron_may_lie_in_the_frozen_part() {
    let api = network();
    let into = |target: &str| api.list("ListSynapses", "synapses", json!({"target": target}));
    let before = [into("gate"), into("gated")];
    api.call(
        "Train",
        with(&good_request(), json!({"outputs": ["gated"], "frozen": [{"target": "gate"}]})),
    );
    assert_eq!(into("gate"), before[0]);
    assert_ne!(into("gated"), before[1]);
}
