//! `neurond train`, and the steps of `neurond run` that learn.

use std::{
    fmt::Write,
    io::{BufRead, BufReader},
    process::{Command, Stdio},
};

use serde_json::{Value, json};

use crate::{
    cli::{Folder, fails, network_names, run_json, succeeds},
    harness::{Cluster, Dice, neurond, outputs},
};

/// Three kinds, told apart by columns in very different units, beside a constant one.
fn fruit(rows: usize, seed: u64) -> String {
    let kinds = [("pear", 1e5, 1e-4), ("apple", 1.01e5, 1e-4), ("fig", 1e5, 2e-4)];
    let (mut dice, mut text) = (Dice::new(seed), "id,mass,sugar,year,kind\n".to_owned());
    for row in 0..rows {
        let (kind, mass, sugar) = kinds[row * 3 / rows];
        let (mass, sugar) = (mass + dice.between(-200.0, 200.0), sugar + dice.between(-2e-5, 2e-5));
        writeln!(text, "{row},{mass:.1},{sugar:.7},2024,{kind}").unwrap();
    }
    text
}

const XOR: &str = "a,b,y\n0,0,even\n0,1,odd\n1,0,odd\n1,1,even\n";

const XOR_NETWORK: &str = "
commands:
  - spawn: {name: x, model: linear, count: 2}
  - spawn: {name: hidden, model: tanh, count: 8}
  - spawn: {name: y, model: sigmoid}
  - connect: {source: x, target: hidden, weight_from: {glorot: {}}}
  - connect: {source: hidden, target: y, weight_from: {glorot: {}}}
";

fn train(file: &str, flags: &str) -> Command {
    let mut command = neurond(&["train", file]);
    command.args(flags.split_whitespace());
    command
}

fn on(cluster: &Cluster, mut command: Command) -> Command {
    command.args(["--server", &cluster.coordinator.url()]);
    command
}

/// The lines of the epochs, and the summary.
#[track_caller]
fn json_of(command: &mut Command) -> (Vec<Value>, Value) {
    let (out, _) = succeeds(command.arg("--json"));
    let mut lines: Vec<Value> = out.lines().map(|line| line.parse().unwrap()).collect();
    let summary = lines.pop().unwrap();
    (lines, summary)
}

fn predict(cluster: &Cluster, network: &str, values: &[f64], read: &str) -> Vec<f32> {
    let request = json!({"neurons": ["input"], "values": values, "read": [read]});
    outputs(&cluster.on(network).call("Pass", request))
}

#[test]
fn unscaled_columns_train_by_default_and_the_saved_network_takes_raw_values() {
    let folder = Folder::new();
    let (file, saved) = (folder.file("fruit.csv", fruit(150, 1)), folder.path("fruit.neurond"));
    let (out, notes) = succeeds(train(&file, "--target Kind").args(["--save", &saved]));
    assert!(out.contains("(`apple`, `fig`, `pear`) from 3 columns of 120 samples"), "{out}");
    assert!(out.ends_with("test accuracy 100.0% on 30 samples\n"), "{out}");
    assert_eq!(out.matches("\nepoch ").count(), 10, "{out}");
    assert!(notes.contains("ignored `id`"), "{notes}");

    let cluster = Cluster::serve();
    succeeds(&mut on(&cluster, neurond(&["load", &saved])));
    assert!(predict(&cluster, "fruit", &[1e5, 2e-4, 2024.0], "output/fig")[0] > 0.9);
    assert!(predict(&cluster, "fruit", &[1.01e5, 1e-4, 2025.0], "output/apple")[0] > 0.9);
    fails(train(&file, "--target kind").args(["--save", &saved]), &["--overwrite"]);
    fails(train(&file, "--target kind --overwrite").args(["--save", &file]), &["this input"]);
}

#[test]
fn training_further_equals_one_call_whatever_the_nodes_and_the_order_of_columns() {
    let (cluster, folder) = (Cluster::serve(), Folder::new());
    let file = folder.file("fruit.csv", fruit(90, 2));
    let (whole, _) =
        json_of(&mut train(&file, "--target kind --hidden 8,4 --seed 5 --epochs 6 --nodes 2"));
    json_of(&mut on(&cluster, train(&file, "--target kind --hidden 8,4 --seed 5 --epochs 3")));
    let flags = "--target kind --input year,sugar,mass --epochs 3";
    let (_, further) = json_of(&mut on(&cluster, train(&file, flags)));
    assert_eq!(whole.len(), 6);
    for measure in ["loss", "accuracy", "test_loss", "test_accuracy"] {
        assert!(further[measure].is_f64() && further[measure] == whole[5][measure], "{further}");
    }
}

#[test]
fn numbers_are_predicted_in_their_own_units() {
    let (cluster, folder) = (Cluster::serve(), Folder::new());
    let rows = (0..200).map(|area| format!("{area};{},5\n", 50_000 + 3_000 * area));
    let file =
        folder.file("flats.csv", format!("Flats\r\narea;price\r\n{}", rows.collect::<String>()));
    let (out, _) = succeeds(&mut on(&cluster, train(&file, "--target price --epochs 200")));
    assert!(out.contains("(root mean square) on 40 samples"), "{out}");
    let price = predict(&cluster, "flats", &[100.0], "output/price")[0];
    assert!((price - 350_000.0).abs() < 5_000.0, "{price}");
}

#[test]
fn learning_noise_by_heart_gets_a_note() {
    let (folder, mut dice) = (Folder::new(), Dice::new(4));
    let mut row = |_| [(); 6].map(|()| dice.between(0.0, 1.0).to_string()).join(",") + "\n";
    let file = folder.file("noise.csv", (0..100).map(&mut row).collect::<String>());
    let (_, notes) = succeeds(&mut train(&file, "--target 6"));
    assert!(notes.contains("the test loss was least") && notes.contains("--epochs"), "{notes}");
}

#[test]
fn samples_that_fill_many_messages_all_arrive() {
    let folder = Folder::new();
    let header: String = (0..300).map(|column| format!("x{column},")).collect();
    let table = |is_wrong: fn(usize) -> bool| {
        let row = |n: usize| {
            format!("{}{}\n", format!("{},", n % 2).repeat(300), (n + usize::from(is_wrong(n))) % 2)
        };
        format!("{header}label\n{}", (0..2_000).map(row).collect::<String>())
    };
    let file = folder.file("wide.csv", table(|row| row >= 1_800));
    let test = folder.file("test.csv", table(|row| row >= 1_500));
    let (_, summary) = json_of(train(&file, "--hidden 0 --epochs 3").args(["--test", &test]));
    let found = ["classes", "samples", "test_samples", "accuracy", "test_accuracy"]
        .map(|key| &summary[key]);
    assert_eq!(json!(found), json!([["0", "1"], 2_000, 2_000, 0.9, 0.75]));
}

#[test]
fn a_network_file_is_trained_through_its_own_neurons() {
    let folder = Folder::new();
    let (file, network) = (folder.file("xor.csv", XOR), folder.file("net.yaml", XOR_NETWORK));
    let mut command = train(&file, "--inputs x --outputs y --learning-rate 0.05");
    let (_, summary) = json_of(command.args(["--file", &network]).env("NEUROND_EPOCHS", "400"));
    let found = ["network", "epochs", "accuracy", "test_accuracy"].map(|key| &summary[key]);
    assert_eq!(json!(found), json!(["net", 400, 1.0, null]));
}

#[test]
fn classes_go_to_the_outputs_that_bear_their_names() {
    let (cluster, folder) = (Cluster::serve(), Folder::new());
    cluster.apply(json!([
        {"spawn": {"name": "input", "model": "linear"}},
        {"spawn": {"name": "output", "model": "softmax", "labels": ["Up", "unseen", "Down"]}},
        {"connect": {"source": "input", "target": "output"}},
    ]));
    let flags = "--network default --learning-rate 0.1 --epochs 100";
    succeeds(&mut on(&cluster, train(&folder.file("a.csv", "x,y\n1,up\n-1,down"), flags)));
    assert!(predict(&cluster, "default", &[1.0], "output")[0] > 0.9);
    assert!(predict(&cluster, "default", &[-1.0], "output")[2] > 0.9);
    let strange = folder.file("b.csv", "x,y\n1,up\n-1,left");
    fails(&mut on(&cluster, train(&strange, flags)), &["`Down`", "`left`", "--outputs"]);
}

#[test]
fn a_sequence_teaches_a_network_with_memory() {
    let folder = Folder::new();
    let sequences = ["1,\n0,high\n", "-1,\n0,low\n"].concat().repeat(20);
    let file = folder.file("recall.csv", format!("x,y\n{sequences}"));
    let network = folder.file(
        "echo.yaml",
        "commands:
          - spawn: {name: input, model: linear}
          - spawn: {name: output, model: sigmoid}
          - connect: {source: input, target: output, delay_ticks: 1}",
    );
    let flags = "--sequence-length 2 --learning-rate 0.1 --epochs 30";
    let (_, summary) = json_of(train(&file, flags).args(["--file", &network]));
    assert_eq!(json!([summary["test_samples"], summary["test_accuracy"]]), json!([8, 1.0]));
    fails(&mut train(&file, flags), &["--sequence-length", "--file"]);
}

#[test]
fn mistakes_name_their_cure_and_leave_the_server_as_it_was() {
    let (cluster, folder) = (Cluster::serve(), Folder::new());
    let (file, network) = (folder.file("xor.csv", XOR), folder.file("xor.yaml", XOR_NETWORK));
    succeeds(&mut on(&cluster, train(&file, "--epochs 1")));
    let before = (network_names(&cluster), cluster.on("xor").synapses());
    for (flags, words) in [
        ("--target z", &["xor.csv: line 1", "--target", "`a`, `b`, `y`"][..]),
        ("--target a", &["xor.csv: line 2", "`even`", "--ignore-column"]),
        ("--input a", &["takes 2 values", "--input"]),
        ("--inputs a,b", &["--inputs"]),
        ("--network typo", &["no network `typo`", "--hidden"]),
        ("--hidden 4", &["--replace"]),
        ("--test-share 0.0001", &["--test-share", "none to test on"]),
        ("--replace --learning-rate=-1", &["--learning-rate: "]),
        ("--network new --hidden 4 --freeze nothing", &["--freeze: "]),
    ] {
        fails(&mut on(&cluster, train(&file, flags)), words);
    }
    fails(on(&cluster, train(&file, "--replace")).args(["--file", &network]), &["--inputs"]);
    assert_eq!((network_names(&cluster), cluster.on("xor").synapses()), before);
}

#[test]
fn ctrl_c_cancels_the_training_and_keeps_its_epochs() {
    let (cluster, folder) = (Cluster::serve(), Folder::new());
    let (file, saved) = (folder.file("fruit.csv", fruit(900, 3)), folder.path("part.neurond"));
    let mut command = on(&cluster, train(&file, "--target kind --epochs 1000000 --json"));
    command.args(["--save", &saved]).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let first = BufReader::new(child.stdout.take().unwrap()).lines().next();
    assert!(first.unwrap().unwrap().contains(r#""epoch":1,"#));
    succeeds(Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]));
    let ended = child.wait_with_output().unwrap();
    let err = String::from_utf8(ended.stderr).unwrap();
    assert!(ended.status.code() == Some(130) && err.contains("`fruit` stays"), "{err}");

    succeeds(&mut on(&cluster, neurond(&["load", &saved, "--network", "copy"])));
    let epochs = |name| cluster.on(name).call("GetNetwork", json!({}))["trained_epochs"].clone();
    assert!(epochs("copy").as_u64().is_some_and(|count| count > 0), "{}", epochs("copy"));
    assert_eq!(epochs("copy"), epochs("fruit"));
}

#[test]
fn run_takes_train_and_reward_steps() {
    let folder = Folder::new();
    let steps = |targets: &str| {
        let steps = format!(
            "  - train: {{inputs: x, outputs: y, values: [0, 0, 0, 1, 1, 0, 1, 1], targets: {targets}, \
             epochs: 400, learning_rate: 0.05}}\n  - reward: {{reward: 1}}\n  - pass: {{neurons: x, values: [0, 1]}}"
        );
        folder.file("xor.yaml", format!("{XOR_NETWORK}{steps}"))
    };
    let file = steps("[0, 1, 1, 0]");
    let (lines, summary) = run_json(&[&file]);
    assert_eq!(
        json!(["step", "epochs", "accuracy"].map(|key| &lines[0][key])),
        json!([6, 400, 1.0])
    );
    assert!(outputs(&lines[1])[0] > 0.9 && summary["train_s"].is_f64(), "{lines:?}");
    let (out, _) = succeeds(&mut neurond(&["run", &file]));
    assert!(
        out.starts_with("0 ms  trained 400 epochs: loss ") && out.contains("accuracy 100.0%"),
        "{out}"
    );
    fails(&mut neurond(&["run", &steps("[0, 1, 1]")]), &["xor.yaml: line 8: step 6: targets"]);
}

#[test]
fn an_imported_cycle_without_delay_names_the_flag_that_cures_it() {
    let (cluster, folder) = (Cluster::serve(), Folder::new());
    let file = folder.file("ring.csv", "source,target,delay\na,b,0\nb,a,0\n");
    let mut import = on(&cluster, neurond(&["import", &file]));
    fails(&mut import, &["lines 2 to 3", "cycle", "--delay-column none"]);
    succeeds(import.args(["--delay-column", "none"]));
}
