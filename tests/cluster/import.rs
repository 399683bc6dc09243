//! `neurond import`. The ignored tests need two published connectomes; see docs/files.md.

use std::{collections::HashSet, fmt::Write, process::Command};

use serde_json::{Value, json};

use crate::{
    cli::{Folder, fails, network_names, succeeds},
    harness::{Api, Cluster, neurond, outputs},
};

fn import(cluster: &Cluster, file: &str, flags: &[&str]) -> Command {
    let mut command = neurond(&["import", file, "--server", &cluster.coordinator.url()]);
    command.args(flags);
    command
}

fn synapses(api: &Api) -> Vec<Value> {
    let listed = api.list("ListSynapses", "synapses", json!({"page_size": 20_000}));
    let fields = ["source", "target", "weight", "delay_ms"];
    listed.iter().map(|synapse| json!(fields.map(|field| &synapse[field]))).collect()
}

#[test]
fn an_edge_list_imports_with_no_option() {
    let (cluster, folder) = (Cluster::serve(), Folder::new());
    let file = folder.file(
        "ring [2].csv",
        "\u{feff}Pre;Post;Type\r\n007 ; 7;gap\r\n7;007;gap\r\n7;007;chemical",
    );
    let (out, notes) = succeeds(&mut import(&cluster, &file, &[]));
    assert!(out.contains("(tanh)") && out.contains("2 neurons, 3 synapses"), "{out}");
    assert!(notes.contains("ignored `Type`") && notes.contains("every weight is 1"), "{notes}");
    let (forth, back) = (
        json!(["ring _2_/007", "ring _2_/7", 1.0, 0.1]),
        json!(["ring _2_/7", "ring _2_/007", 1.0, 0.1]),
    );
    assert_eq!(synapses(&cluster.on("ring _2_")), [forth, back.clone(), back]);
}

#[test]
fn flags_choose_rows_scale_weights_and_set_parameters() {
    let (cluster, folder) = (Cluster::serve(), Folder::new());
    let rows = "pre,post,count,Type\na,b,8,chemical\nb,c,4,chemical\nc,a,9,gap\nb,a,5,chemical\n";
    let file = folder.file("fly.csv", rows);
    for (flags, cause) in [
        (["--where", "kind=gap"], "--where is `kind`"),
        (["--where", "Type>1"], "line 2"),
        (["--where", "count>9"], "no row meets"),
        (["--param", "bais=1"], "bias"),
        (["--weight-scale", "1e300"], "weight"),
    ] {
        fails(&mut import(&cluster, &file, &flags), &[cause]);
    }
    let mut command = import(&cluster, &file, &["--where", "count >= 5", "--where", "type!=gap"]);
    command.args(["--weight-scale", "-0.25", "--delay-ms", "1.5"]);
    let (out, _) = succeeds(command.args(["--model", "fly_lif", "--param", "V_m=-60"]));
    assert!(out.contains("3 neurons, 2 synapses"), "{out}");
    let api = cluster.on("fly");
    let expected = [json!(["fly/a", "fly/b", -2.0, 1.5]), json!(["fly/b", "fly/a", -1.25, 1.5])];
    assert_eq!(synapses(&api), expected);
    assert_eq!(api.read("fly", "V_m"), [-60.0; 3]);
}

#[test]
fn flags_set_the_network_and_a_node_table_the_parameters() {
    let (cluster, folder) = (Cluster::start(2), Folder::new());
    let edges = folder.file("edges.txt", "a b -1.5 2\nb a 3 0.5\n");
    let nodes = folder.file("nodes.csv", "id,layer,V_th (mV)\nb,1,-52\nalone,1,-51\na,2,-50\n");
    let flags = [
        "--network",
        "n",
        "--group",
        "g",
        "--dt-ms",
        "0.5",
        "--placement",
        "spread",
        "--node-table",
        &nodes,
    ];
    fails(&mut import(&cluster, &edges, &flags), &["nodes.csv: line 1", "--model", "iaf_psc_exp"]);
    fails(
        import(&cluster, &edges, &flags).args(["--model", "iaf_psc_ex"]),
        &["did you mean `iaf_psc_exp`"],
    );
    let (out, notes) = succeeds(import(&cluster, &edges, &flags).args(["--model", "iaf_psc_exp"]));
    assert!(out.contains("3 neurons, 2 synapses on 2 nodes"), "{out}");
    assert!(
        notes.contains("ignored `layer`") && notes.contains("no edge names `alone`"),
        "{notes}"
    );
    let api = cluster.on("n");
    assert_eq!(api.call("GetNetwork", json!({}))["dt_ms"], 0.5);
    assert_eq!(
        outputs(&api.call("Read", json!({"neurons": ["g"], "variable": "V_th"}))),
        [-52.0, -51.0, -50.0]
    );
    assert_eq!(synapses(&api), [json!(["g/b", "g/a", 3.0, 0.5]), json!(["g/a", "g/b", -1.5, 2.0])]);
}

#[test]
fn a_failed_import_leaves_nothing_and_harms_nothing() {
    let (cluster, folder) = (Cluster::serve(), Folder::new());
    let good = folder.file("good.csv", "a,b,2\n");
    // Only the server can see the cycle, and only in the second chunk.
    let cyclic = folder.file("cyclic.csv", "a,b,1,0\n".repeat(150_000) + "b,a,1,0\n");
    fails(&mut import(&cluster, &cyclic, &[]), &["cyclic.csv: line 150001", "cycle"]);
    assert_eq!(network_names(&cluster), ["default"]);

    succeeds(&mut import(&cluster, &good, &[]));
    let describe = || cluster.on("good").call("GetNetwork", json!({}));
    let before = describe();
    fails(&mut import(&cluster, &good, &[]), &["--group", "--replace"]);
    fails(
        &mut import(&cluster, &good, &["--group", "more", "--dt-ms", "1"]),
        &["dt_ms 0.1", "--replace"],
    );
    fails(&mut import(&cluster, &good, &["--replace", "--dt-ms", "0"]), &["dt_ms"]);
    fails(&mut import(&cluster, &cyclic, &["--network", "good"]), &["cycle"]);
    fails(&mut import(&cluster, &cyclic, &["--network", "good", "--replace"]), &["cycle"]);
    assert_eq!(describe(), before);
    assert_eq!(network_names(&cluster), ["default", "good"]);

    succeeds(&mut import(&cluster, &good, &["--group", "more"]));
    assert_eq!(describe()["neurons"], 4);
    succeeds(&mut import(&cluster, &good, &["--replace"]));
    assert_eq!(describe()["neurons"], 2);
}

#[test]
fn a_value_that_the_server_refuses_is_traced_to_its_line() {
    let (cluster, folder) = (Cluster::serve(), Folder::new());
    let edges = folder.file("edges.csv", "a,b,1,1\n\nb,a,1,0.01\na,a,1,1\n");
    fails(&mut import(&cluster, &edges, &[]), &["edges.csv: line 3: ", "0.01 ms"]);
    let nodes = folder.file("nodes.csv", "id,tau_m\na,-3\nb,1\n");
    let flags = ["--model", "iaf_psc_exp", "--node-table", &nodes];
    fails(&mut import(&cluster, &edges, &flags), &["nodes.csv: line 2: ", "tau_m"]);
}

#[test]
fn a_list_larger_than_one_message_arrives_whole() {
    let mut text = String::new();
    for row in 0..400_000 {
        writeln!(text, "n{},n{},{row},0.2", row % 1000, row / 400).unwrap();
    }
    let (cluster, folder) = (Cluster::serve(), Folder::new());
    succeeds(&mut import(&cluster, &folder.file("big.csv", text), &["--network", "default"]));
    assert_eq!(cluster.call("GetNetwork", json!({}))["synapses"], 400_000);
    let last = cluster.call("ListSynapses", json!({"source": "big/n999", "target": "big/n999"}));
    assert_eq!(last["synapses"][0]["weight"], 399_999.0);
}

fn published(file: &str) -> String {
    format!(
        "{}/{file}",
        std::env::var("NEUROND_PUBLISHED_DATA").expect("NEUROND_PUBLISHED_DATA is set")
    )
}

const WORM: &str = "celegans/herm_full_edgelist.csv";

#[test]
#[ignore = "needs NEUROND_PUBLISHED_DATA"]
fn the_connectomes_import_unedited() {
    let cluster = Cluster::serve();
    for (file, expected) in [
        (WORM, [448, 7379, 6625, 48, 39_702]),
        ("drosophila/unmatched_full_edgelist.csv", [3013, 111_243, 111_243, 537, 353_859]),
    ] {
        succeeds(&mut import(&cluster, &published(file), &["--network", "brain", "--replace"]));
        let api = cluster.on("brain");
        let synapses = synapses(&api);
        let pairs: HashSet<_> = synapses.iter().map(|synapse| (&synapse[0], &synapse[1])).collect();
        let found = [
            api.list("ListNeurons", "neurons", json!({})).len(),
            synapses.len(),
            pairs.len(),
            synapses.iter().filter(|synapse| synapse[0] == synapse[1]).count(),
            synapses.iter().map(|synapse| synapse[2].as_f64().unwrap()).sum::<f64>() as usize,
        ];
        assert_eq!(found, expected, "{file}: neurons, synapses, pairs, self-loops and weight");
    }
}

#[test]
#[ignore = "needs NEUROND_PUBLISHED_DATA"]
fn a_touch_reaches_the_worms_motor_neurons_across_two_nodes() {
    const TOUCH: &str = "worm/ALML,ALMR,AVM";
    let cluster = Cluster::start(2);
    for (model, strength) in [("tanh", 1), ("iaf_psc_delta", 2000)] {
        let flags =
            ["--network", model, "--group", "worm", "--model", model, "--placement", "spread"];
        succeeds(&mut import(&cluster, &published(WORM), &flags));
        let api = cluster.on(model);
        let field = |selector: &str, field: &str| -> Vec<String> {
            let neurons = api.list("ListNeurons", "neurons", json!({"neurons": [selector]}));
            neurons.iter().map(|neuron| neuron[field].as_str().unwrap().to_owned()).collect()
        };
        // The A-type motor neurons of the ventral cord, which drive the retreat from a touch.
        let mut motor = field("worm", "label");
        motor.retain(|label| label.starts_with("VA") || label.starts_with("DA"));
        assert_eq!(motor.len(), 21);
        let motor = format!("worm/{}", motor.join(","));
        let active_nodes = |value: i32| -> HashSet<String> {
            let request = json!({"neurons": [TOUCH], "values": [value], "duration_ms": 100, "read": [&motor]});
            let activity = outputs(&api.call("Stimulate", request));
            let nodes = field(&motor, "node").into_iter().zip(activity);
            nodes.filter(|(_, activity)| *activity > 0.5).map(|(node, _)| node).collect()
        };
        assert!(active_nodes(0).is_empty(), "{model}");
        let (sensing, moving) = (field(TOUCH, "node"), active_nodes(strength));
        assert!(
            moving.iter().any(|node| !sensing.contains(node)),
            "{model}: {sensing:?}, {moving:?}"
        );
    }
}
