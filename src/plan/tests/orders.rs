//! The orders that good requests give.

use serde_json::{Value, json};

use super::{Bench, request};
use crate::numeric::random::{Draws, Purpose};
use crate::order::{Connect, Delays, Distribution, Order, Rule, Values};
use crate::plan::Edit;

fn connect(bench: &mut Bench, fields: Value) -> Connect {
    match bench.call("Connect", fields).steps.pop().unwrap().order {
        Order::Connect(connect) => connect,
        other => panic!("the last step is {other:?}"),
    }
}

/// The values of the first setting of each Set order.
fn set_values(edit: &Edit) -> Vec<Values> {
    let values = |order: &Order| match order {
        Order::Set { settings, .. } => Some(settings[0].values.clone()),
        _ => None,
    };
    edit.steps.iter().filter_map(|step| values(&step.order)).collect()
}

#[test]
fn selectors_keep_their_order() {
    let mut bench = Bench::new();
    bench.spawn("first", "linear", 10);
    bench.call("Spawn", json!({"name": "g", "labels": ["a", "b", "a,b", "c/d[0]", "e"]}));
    let by_id = format!("{}[1]", bench.plan.groups(2)[1].id.to_uppercase());
    let cases: [(&str, &[u32]); 8] = [
        ("g", &[10, 11, 12, 13, 14]),
        ("g[4, 0:2]", &[14, 10, 11]),
        ("g[3:]", &[13, 14]),
        ("g[:1]", &[10]),
        ("g/e, a", &[14, 10]),
        ("g/a,b", &[12]),
        ("g/c/d[0]", &[13]),
        (&by_id, &[11]),
    ];
    for (selector, neurons) in cases {
        let readings = bench.plan.read(&request("Read", json!({"neurons": [selector]}))).unwrap();
        assert_eq!(readings[0].neurons.iter().collect::<Vec<_>>(), neurons, "{selector}");
    }
}

#[test]
fn times_are_decimal() {
    let mut bench = Bench::new();
    bench.spawn("n", "iaf_psc_exp", 1);
    let cases =
        [(0.05, 1), (0.15, 2), (0.3, 3), (0.35, 4), (1.04, 10), (1.05, 11), (1e5, 1_000_000)];
    for (ms, ticks) in cases {
        let order = connect(&mut bench, json!({"source": "n", "target": "n", "delay_ms": ms}));
        assert!(matches!(order.delays, Delays::Same(same) if same == ticks), "{ms}");
    }
    assert_eq!([3, 7, 1_000_003].map(|tick| bench.plan.time_ms(tick)), [0.3, 0.7, 100_000.3]);
    let run = request("Run", json!({"duration_ms": 86_400_000.3}));
    assert_eq!(bench.plan.run_ticks(&run), Ok(864_000_003));
}

#[test]
fn an_open_normal_delay_is_at_least_half_a_tick() {
    let mut bench = Bench::on(&[1], json!({"dt_ms": 0.5}));
    bench.spawn("n", "iaf_psc_exp", 2);
    let normal = json!({"normal": {"mean": 1.5, "std": 0.75}});
    let order = connect(&mut bench, json!({"source": "n", "target": "n", "delay_ms_from": normal}));
    let expected = Distribution::Normal { mean: 3.0, std: 1.5, min: 0.5, max: 1e6 };
    assert!(matches!(order.delays, Delays::Drawn(drawn) if drawn == expected));
    assert_eq!(order.least_delay, 1);
}

#[test]
fn rules_skip_the_terminated() {
    let mut bench = Bench::new();
    bench.spawn("g", "iaf_psc_exp", 4);
    bench.call("Terminate", json!({"neurons": ["g[1]"]}));
    let random = connect(&mut bench, json!({"source": "g[3,0:2]", "target": "g", "in_degree": 1}));
    assert_eq!(random.sources.ranges(), [3..4, 0..1]);
    let regular = connect(&mut bench, json!({"source": "g", "target": "g"}));
    assert_eq!((regular.sources.len(), regular.dead_sources.iter().collect()), (4, vec![1]));
    let listed = json!({
        "source": "g", "target": "g", "allow_self": false,
        "pairs": {"sources": [0, 1, 2, 3], "targets": [2, 2, 2, 0]},
        "weight_from": {"list": {"values": [1, 2, 3, 4]}},
        "delay_ms_from": {"list": {"values": [0.5, 0, 0, 0.2]}},
    });
    let listed = connect(&mut bench, listed);
    assert!(matches!(listed.rule, Rule::Pairs(pairs) if pairs == [(0, 2), (3, 0)]));
    assert!(matches!(listed.delays, Delays::Listed(ticks) if ticks == [5, 2]));
    assert_eq!((listed.weights, listed.least_delay), (Values::Listed(vec![1.0, 4.0]), 2));
}

#[test]
fn a_convolution_finds_its_shape_and_takes_a_new_kernel() {
    let mut bench = Bench::new();
    bench.spawn("image", "linear", 2 * 5 * 7);
    bench.spawn("edges", "relu", 4 * 3 * 3);
    let given = json!({
        "input_shape": [5, 7], "kernel_shape": [3], "stride": [1, 2], "padding": [0, 1, 0, 0],
        "groups": 2,
    });
    let order =
        connect(&mut bench, json!({"source": "image", "target": "edges", "convolution": given}));
    let Rule::Convolution(geometry) = order.rule else { panic!("{:?}", order.rule) };
    assert_eq!((geometry.input_channels, geometry.output_channels), (2, 4));
    assert_eq!(
        (geometry.rows.output, geometry.columns.output, geometry.columns.padding),
        (3, 3, 1)
    );

    let update = json!({"source": "image", "target": "edges", "weight": 2});
    let steps = bench.call("Update", update.clone()).steps;
    assert!(matches!(steps[0].order, Order::SetKernel { connect: 3, ordinal: 4, .. }));
    bench.call("Disconnect", json!({"source": "image", "target": "edges"}));
    assert!(matches!(bench.call("Update", update).steps[0].order, Order::Reweigh(_)));
}

#[test]
fn lists_and_positions_run_over_the_selectors() {
    let mut bench = Bench::new();
    bench.spawn("a", "linear", 3);
    bench.spawn("b", "tanh", 1);
    let vary = json!({"bias": {"list": {"values": [1, 2, 3]}}});
    let edit = bench.call("Update", json!({"neurons": ["b", "a[2,0]"], "vary": vary}));
    assert_eq!(set_values(&edit), [Values::Listed(vec![1.0]), Values::Listed(vec![2.0, 3.0])]);
    assert_eq!(edit.neurons, 3);

    bench.spawn("s", "spike_source", 3);
    let times = json!([{"index": 2, "times_ms": [3, 1.25, 3]}]);
    let edit = bench.call("Update", json!({"neurons": ["s[2]", "s[0:2]"], "spike_times": times}));
    let expected = [(5, vec![13, 30, 30])];
    assert!(matches!(&edit.steps[0].order, Order::SetSpikeTimes(trains) if *trains == expected));
}

#[test]
fn a_constraint_sees_earlier_draws() {
    let mut bench = Bench::new();
    let vary = json!({"V_th": {"uniform": {"min": -60, "max": -50}}});
    bench.call("Spawn", json!({"name": "g", "model": "iaf_psc_exp", "count": 9, "vary": vary}));
    let model = crate::model::get(crate::model::find("iaf_psc_exp").unwrap());
    let draws = Draws::new(1, Purpose::Variable(model.variable("V_th").unwrap()), 1);
    let threshold = draws.value(&Distribution::Uniform { min: -60.0, max: -50.0 }, 7);
    bench.call("Reset", json!({"seed": 2}));
    let mut accepts = |params: Value| {
        bench.attempt("Update", json!({"neurons": ["g[7]"], "params": params})).is_ok()
    };
    assert!(!accepts(json!({"V_reset": threshold + 0.001})));
    assert!(accepts(json!({"V_reset": threshold - 0.001})));
    assert!(!accepts(json!({"V_th": threshold - 0.002})));
    assert!(accepts(json!({"V_th": -80, "V_reset": -90})));
}

#[test]
fn reset_restores_only_the_state_of_living_groups() {
    let mut bench = Bench::new();
    for (name, potential) in [("a", -61), ("b", -62)] {
        let params = json!({"V_m": potential, "I_e": 5});
        bench.call("Spawn", json!({"name": name, "model": "iaf_psc_exp", "params": params}));
    }
    bench.call("Terminate", json!({"neurons": ["a"]}));
    let edit = bench.call("Reset", json!({"seed": 9}));
    let orders: Vec<_> = edit.steps.iter().map(|step| &step.order).collect();
    assert!(matches!(orders[..], [Order::Seed(9), Order::Reset, Order::Set { ordinal: 2, .. }]));
    assert_eq!(set_values(&edit), [Values::Same(-62.0)]);
}

#[test]
fn spawn_shows_the_weights_that_it_draws() {
    let mut bench = Bench::new();
    let mut spawn =
        |fields| bench.plan.spawn(&request("Spawn", fields), 0, &bench.hosts).unwrap().1;
    let drawn = spawn(json!({"count": 2, "inputs": 3}));
    assert_eq!(drawn.weights[5], Draws::new(1, Purpose::External, 1).external_weight(1, 2));
    assert_eq!((drawn.weights.len(), drawn.biases.len()), (6, 2));
    assert_eq!(spawn(json!({"inputs": 3, "params": {"bias": 1}})).biases, [0.0; 0]);
    assert_eq!(spawn(json!({"count": 2, "weights": [1, 2]})).weights, [1.0, 2.0, 1.0, 2.0]);
    assert_eq!(spawn(json!({"count": 2, "inputs": 40_000})).weights, [0.0; 0]);
}

#[test]
fn a_leaky_neuron_takes_its_activations_shape() {
    let mut bench = Bench::new();
    let mut settings = |params: Value| {
        let spawn = json!({"model": "leaky", "activation": "leaky_relu", "params": params});
        let Order::Spawn(spawn) = bench.call("Spawn", spawn).steps.remove(0).order else {
            panic!()
        };
        spawn.settings.into_iter().map(|setting| setting.values).collect::<Vec<_>>()
    };
    assert_eq!(settings(json!({})), [Values::Same(0.01)]);
    assert_eq!(settings(json!({"alpha": 0.2})), [Values::Same(0.2)]);
}

#[test]
fn rollback_undoes_every_kind_of_edit() {
    let mut bench = Bench::on(&[1, 1], json!({}));
    bench.spawn("a", "linear", 3);
    bench.spawn("b", "linear", 3);
    bench.connect("a", "b");
    bench.plan.commit();
    let before = bench.appearance();

    bench.call("Spawn", json!({"name": "c", "model": "iaf_psc_exp", "node": "node-2"}));
    bench.call("Disconnect", json!({"source": "a[0]", "target": "b"}));
    bench.connect("b", "c");
    bench.connect("c", "a");
    bench.call("Update", json!({"neurons": ["b[1]"], "silenced": true}));
    bench.call("Terminate", json!({"neurons": ["a[0:2]", "b[0]", "a[1:3]"]}));
    bench.spawn("a", "tanh", 1);
    bench.call("Reset", json!({"seed": 5}));
    assert_eq!((bench.plan.neurons(), bench.plan.is_stateless()), (4, false));

    bench.plan.rollback();
    assert_eq!(bench.appearance(), before);
    assert!(bench.attempt("Connect", json!({"source": "b[0]", "target": "a[0]"})).is_err());
    assert!(bench.attempt("Read", json!({"neurons": ["c"]})).is_err());
}

#[test]
fn a_terminated_group_leaves_nothing_behind() {
    let mut bench = Bench::new();
    bench.spawn("input", "linear", 2);
    for _ in 0..3 {
        let params = json!({"V_m": -60, "V_th": -40});
        bench.call("Spawn", json!({"name": "n", "model": "iaf_psc_exp", "params": params}));
        bench.connect("input", "n");
        bench.call("Update", json!({"neurons": ["n"], "silenced": true}));
        bench.call("Terminate", json!({"neurons": ["n"]}));
    }
    let plan = &bench.plan;
    assert_eq!(
        [plan.groups.len(), plan.names.len(), plan.terminated.len(), plan.stages.len()],
        [1; 4]
    );
    assert!(plan.initial_states.is_empty() && plan.silenced.is_empty() && plan.is_stateless());
    assert!(plan.constrained.values().all(|columns| columns.is_empty()));
    assert_eq!(plan.hubs.sources.spans(0..10).count(), 0);
}
