use pb::command::Kind;

use super::*;
use crate::formats::Origin;

const CLEAN: &str = "\
network: n
dt_ms: 0.5
placement: PLACEMENT_SPREAD
commands:
  - spawn: {name: y, count: 2, params: {bias: -1}}
  - connect: {source: y, target: y, one_to_one: {}, weight: 0}
  - pass_values: {neurons: [y], values: [1.5], ticks: 0}
";

fn commands(text: &str) -> Vec<Kind> {
    parse(text).unwrap().steps.into_iter().map(|step| step.command).collect()
}

#[test]
fn steps_keep_their_values_and_lines() {
    let file = parse(CLEAN).unwrap();
    assert_eq!((file.settings.network.as_str(), file.settings.dt_ms), ("n", Some(0.5)));
    assert_eq!((file.settings.seed, file.settings.placement()), (None, pb::Placement::Spread));
    assert_eq!(file.steps[2].origin, Origin::Listed { number: 3, line: 7 });
    let Kind::Connect(connect) = &file.steps[1].command else { panic!("not a connect") };
    assert_eq!(connect.weights, Some(pb::connect_request::Weights::Weight(0.0)));
    let Kind::PassValues(pass) = &file.steps[2].command else { panic!("not a pass") };
    assert_eq!(pass.values, [1.5]);
    assert_eq!(pass.length, Some(pb::pass_request::Length::Ticks(0)));
}

#[test]
fn other_spellings_give_the_same_file() {
    for (clean, typed) in [
        ("\n", "\r\n"),
        ("\n", "\r"),
        ("dt_ms", "dtMs"),
        ("dt_ms", "DT-MS"),
        ("commands", "Commands"),
        ("PLACEMENT_SPREAD", "Spread"),
        ("PLACEMENT_SPREAD", "2"),
        ("pass_values", "pass"),
        ("pass_values", "PASS"),
        ("[y]", "y"),
        ("[1.5]", "1.5"),
        ("0.5", "'0.5'"),
        ("count: 2", "count: 2.0"),
        ("one_to_one: {}", "one_to_one: "),
    ] {
        assert_eq!(parse(&CLEAN.replace(clean, typed)), parse(CLEAN), "{typed:?}");
    }
}

#[test]
fn json_is_read_too() {
    let json = "{\n\t\"seed\":\"18446744073709551615\",\n\t\"commands\":[\n\t\t\
                {\"spawn\":{\"name\":\"\\ud83d\\ude00\",\"weights\":[1e-2]}}\n\t]\n}";
    assert_eq!(parse(json).unwrap().settings.seed, Some(u64::MAX));
    let [Kind::Spawn(spawn)] = &commands(json)[..] else { panic!("not one spawn") };
    assert_eq!((spawn.name.as_str(), &spawn.weights[..]), ("😀", &[0.01][..]));
}

#[test]
fn names_stay_as_written() {
    let text = "commands: [spawn: {name: 007, labels: [1.50, 1e3, no, true, 720575940621039145]}]";
    let [Kind::Spawn(spawn)] = &commands(text)[..] else { panic!("not one spawn") };
    assert_eq!(spawn.name, "007");
    assert_eq!(spawn.labels, ["1.50", "1e3", "no", "true", "720575940621039145"]);
}

#[test]
fn aliases_and_merges_expand() {
    let text = "commands:\n- spawn: &a {name: a, count: 3}\n- spawn: {<<: *a, name: b}\n";
    let Kind::Spawn(spawn) = &commands(text)[1] else { panic!("not a spawn") };
    assert_eq!((spawn.name.as_str(), spawn.count), ("b", Some(3)));
}

#[test]
fn mistakes_are_named_at_their_line() {
    for (clean, typed, line, cause) in [
        ("weight:", "wieght:", 6, "connect: unknown key `wieght`; did you mean `weight`?"),
        ("pass_values", "pas", 7, "did you mean `pass`?"),
        ("0.5", "0,5", 2, "decimal point"),
        ("weight: 0", "weight: 0,5", 6, "decimal point"),
        ("bias: -1", "bias: -1,5", 5, "decimal point"),
        ("bias: -1", "bias: high", 5, "spawn.params.bias: expected a finite number"),
        ("weight: 0", "weight:0", 6, "space after the colon"),
        ("weight: 0", "weight: ", 6, "found nothing"),
        ("weight: 0", "weight: NaN", 6, "finite"),
        ("weight: 0", "weight: .inf", 6, "finite"),
        ("[1.5]", "[1e39]", 7, "finite"),
        ("count: 2", "count: -2", 5, "whole number"),
        ("count: 2", "count: 2.5", 5, "whole number"),
        ("count: 2", "count: 4294967296", 5, "whole number"),
        ("count: 2", "count: 2, Count: 3", 5, "cannot both be given"),
        ("count: 2", "count: 2, count: 3", 5, "count"),
        ("weight: 0", "probability: 1", 6, "`one_to_one` and `probability` cannot both"),
        ("  - connect", "    connect", 6, "its own `- `"),
        ("PLACEMENT_SPREAD", "wide", 3, "none of `auto`, `spread`"),
        ("source: y", "source: y[0:1]", 6, "needs quotes"),
        ("[y]", "[y[0]]", 7, "needs quotes"),
        ("source: y", "source: [y]", 6, "source: [y]"),
        ("network: n", "My network\nnetwork: n", 1, "title"),
        ("network: n", "network:\u{a0}n", 1, "plain space"),
        ("network: n", "network:", 1, "found nothing"),
        ("dt_ms: ", "dt_ms:\u{a0}", 2, "no-break space"),
    ] {
        let error = parse(&CLEAN.replace(clean, typed)).unwrap_err();
        assert!(error.line == Some(line) && error.message.contains(cause), "{typed:?}: {error}");
    }
    assert!(parse("# nothing\n").unwrap_err().message.contains("empty"));
    assert!(parse("seed: 1\n").unwrap_err().message.contains("no steps"));
    assert!(parse("commands: [{}]").unwrap_err().message.contains("step is empty"));
}

#[test]
fn alias_bombs_and_deep_nesting_are_refused() {
    let mut bomb = "commands:\n- &a0 {reset: {}}\n".to_owned();
    for level in 1..9 {
        let copies = vec![format!("*a{}", level - 1); 30].join(",");
        bomb += &format!("- &a{level} {{apply: {{commands: [{copies}]}}}}\n");
    }
    let wide =
        format!("commands: [spawn: {{labels: [&a {}{}]}}]", "x".repeat(1 << 20), ",*a".repeat(99));
    let deep = format!("commands: {}", "[{apply: {commands: ".repeat(10_000));
    for text in [bomb, wide, deep] {
        let error = parse(&text).unwrap_err();
        assert!(error.message.contains("levels deep, or its aliases"), "{error}");
    }
}

#[test]
fn a_million_listed_weights_load() {
    let weights = vec!["-0.125"; 1_000_000].join(",");
    let text = format!(r#"{{"commands":[{{"spawn":{{"weights":[{weights}]}}}}]}}"#);
    let [Kind::Spawn(spawn)] = &commands(&text)[..] else { panic!("not one spawn") };
    assert_eq!(spawn.weights, vec![-0.125; 1_000_000]);
}
