//! The examples that learn do so, and their controls do not. `EXAMPLE_SEEDS` tries more seeds.

#[path = "../../examples/learn/choice.rs"]
mod choice;
#[path = "../../examples/learn/cnn.rs"]
mod cnn;
#[path = "../../examples/learn/data.rs"]
mod data;
#[path = "../../examples/learn/lstm.rs"]
mod lstm;
#[path = "../../examples/learn/pattern.rs"]
mod pattern;
#[allow(clippy::duplicate_mod, reason = "the motor example has it too")]
#[path = "../../examples/common/session.rs"]
mod session;

use std::{fs, ops::RangeInclusive};

use neurond::client::Client;

use crate::{
    cli::{Folder, run_json},
    harness::{Cluster, assert_close, outputs, runtime, setting},
};

fn seeds() -> RangeInclusive<u64> {
    1..=setting("EXAMPLE_SEEDS", 2)
}

fn for_each_seed(check: impl AsyncFn(&Client, u64)) {
    let cluster = Cluster::serve();
    runtime().block_on(async {
        let client = Client::connect(&cluster.coordinator.url(), None).await.unwrap();
        for seed in seeds() {
            check(&client, seed).await;
        }
    });
}

#[test]
fn three_neurons_on_three_nodes_learn_xor_and_one_does_not() {
    let (folder, text) = (Folder::new(), fs::read_to_string("examples/learn_xor.yaml").unwrap());
    for seed in seeds() {
        let file = folder.file("xor.yaml", text.replace("seed: 1", &format!("seed: {seed}")));
        let (lines, summary) = run_json(&[&file, "--nodes", "3"]);
        assert_eq!(summary["nodes"], 3);
        let answers: Vec<_> = lines.iter().filter(|line| line["outputs"].is_array()).collect();
        assert_close(&outputs(answers[0]), &[0.0, 1.0, 1.0, 0.0], 0.05);
        assert_close(&outputs(answers[1]), &[0.5; 4], 0.05);
    }
}

#[test]
fn the_cnn_learns_kernels_that_tell_new_images_apart() {
    for_each_seed(async |client, seed| {
        let trained = cnn::accuracy(client, seed, cnn::Kernels::Trained).await.unwrap();
        let frozen = cnn::accuracy(client, seed, cnn::Kernels::Frozen).await.unwrap();
        assert!(trained > 0.97 && frozen < trained, "seed {seed}: {trained}, {frozen}");
    });
}

#[test]
fn the_lstm_learns_to_recall_a_symbol_twenty_steps_back() {
    for_each_seed(async |client, seed| {
        let lstm::Accuracy { before, after } = lstm::accuracy(client, seed).await.unwrap();
        assert!(before < 0.45 && after > 0.97, "seed {seed}: {before}, then {after}");
    });
}

#[test]
fn only_plastic_synapses_pick_the_pattern_out_of_noise() {
    for_each_seed(async |client, seed| {
        let last = async |synapses| {
            pattern::responses(client, seed, synapses).await.unwrap().pop().unwrap()
        };
        let plastic = last(pattern::Synapses::Plastic).await;
        assert!(plastic.to_pattern > 0.9 && plastic.to_noise < 0.1, "seed {seed}: {plastic:?}");
        let held = last(pattern::Synapses::Held).await;
        assert!(held.to_pattern - held.to_noise < 0.2, "seed {seed}: {held:?}");
    });
}

#[test]
fn the_choice_follows_the_reward_and_is_a_guess_without_it() {
    for_each_seed(async |client, seed| {
        let given = choice::scores(client, seed, choice::Reward::Given).await.unwrap();
        let is_learnt = |blocks: &Vec<f64>| blocks[blocks.len() - 1] >= 0.9;
        assert!(given.iter().all(is_learnt), "seed {seed}: {given:?}");
        let withheld = choice::scores(client, seed, choice::Reward::Withheld).await.unwrap();
        assert!(withheld.concat().iter().all(|&score| score < 0.6), "seed {seed}: {withheld:?}");
    });
}
