//! What only shows from the nodes' side, or with nodes that freeze, leave or run short of memory.

mod checkpoints;
mod failures;
mod restarts;
mod rig;
mod scaling;
mod story;
mod streams;

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::timeout;
use tokio_stream::StreamExt;

use super::limits::MAX_NETWORKS;
use super::request::Answer;
use super::*;
use crate::error::Kind;
use rig::{Rig, command, hello};

const ENDLESS: u64 = 1_000_000_000_000;
/// Long enough for everything that can happen on the test's one thread to happen.
const A_WHILE: Duration = Duration::from_millis(30);

fn spawn_on(name: &str, node: usize) -> Value {
    json!({"spawn": {"name": name, "model": "linear", "node": format!("node-{node}")}})
}

fn pass(more: Value) -> Value {
    let mut pass = json!({"neurons": ["a"], "values": [2]});
    pass.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    json!({"pass": pass})
}

fn outputs(answer: Answer) -> Vec<f32> {
    let outputs = match answer {
        Answer::PassValues(reply) => reply.outputs,
        Answer::Read(reply) => reply.outputs,
        other => panic!("{other:?}"),
    };
    outputs.into_iter().flat_map(|output| output.values).collect()
}

/// `a` on the first node feeds `b` on the second.
async fn chain(nodes: usize) -> Rig {
    let rig = Rig::roomy(nodes);
    rig.call(spawn_on("a", 1)).await;
    rig.call(spawn_on("b", 2)).await;
    rig.call(json!({"connect": {"source": "a", "target": "b"}})).await;
    rig
}

#[tokio::test]
async fn nodes_are_named_checked_and_dismissed() {
    let coordinator = Coordinator::new();
    let (first, mut instructions) = coordinator.join(hello("")).unwrap();
    let _second = coordinator.join(hello("")).unwrap();
    let refusal = |hello| coordinator.join(hello).err().unwrap().kind;
    assert_eq!(refusal(hello("node-2")), Kind::AlreadyExists);
    assert_eq!(refusal(hello("two\nlines")), Kind::Invalid);
    assert_eq!(refusal(Hello { version: "0.0.0".into(), ..hello("") }), Kind::Precondition);

    drop(first);
    let welcome = instructions.recv().await;
    assert!(matches!(welcome, Some(Message::Control(Instruction::Welcome { .. }))));
    assert!(instructions.recv().await.is_none());
    let _third = coordinator.join(hello("")).unwrap();
    let names: Vec<_> = coordinator.list_nodes().nodes.into_iter().map(|node| node.name).collect();
    assert_eq!(names, ["node-1", "node-2"]);
}

#[tokio::test]
async fn a_pass_is_one_round_trip_to_the_shards_that_it_concerns() {
    let rig = chain(3).await;
    rig.call(spawn_on("idle", 3)).await;
    rig.call(json!({"run": {"ticks": 2}})).await;
    rig.nodes.iter().for_each(|node| drop(node.orders()));
    assert_eq!(outputs(rig.call(pass(json!({"ticks": 4}))).await), [1.0]);
    assert_eq!(rig.nodes.iter().map(|node| node.orders().len()).collect::<Vec<_>>(), [1, 1, 0]);
}

#[tokio::test]
async fn rows_are_batched_but_never_across_a_multiple_of_a_thousand_ticks() {
    let rig = chain(2).await;
    let values: Vec<f32> = (0..2_500).map(|row| row as f32).collect();
    let halves: Vec<f32> = values.iter().map(|value| value / 2.0).collect();
    assert_eq!(outputs(rig.call(pass(json!({"values": values, "rows": 2_500}))).await), halves);
    let advances = rig.nodes[0].advances();
    assert!(advances[0].batched && advances[0].ticks >= 256);
    assert!(advances.iter().all(|it| it.start % 1_000 + it.ticks <= 1_000));
}

#[tokio::test]
async fn spawns_outrun_a_frozen_node_only_so_far() {
    let rig = Rig::roomy(1);
    rig.nodes[0].freeze(true);
    let spawns = std::iter::repeat_n(command(json!({"spawn": {}})), 20_000);
    let mut answers = Box::pin(rig.coordinator.session(tokio_stream::iter(spawns)));
    let mut answered = 0;
    while let Ok(answer) = timeout(A_WHILE, answers.next()).await {
        answer.unwrap().unwrap();
        answered += 1;
    }
    assert!((1..5_000).contains(&answered), "{answered}");
    rig.nodes[0].freeze(false);
    assert_eq!(answers.map(Result::unwrap).fold(answered, |count, _| count + 1).await, 20_000);
    assert!(rig.nodes[0].orders().iter().filter(|(_, answer)| *answer).count() < 10);
}

#[tokio::test]
async fn a_cancelled_pass_releases_its_neurons_and_is_not_repeated() {
    let rig = chain(2).await;
    let endless = pass(json!({"neurons": ["b"], "ticks": ENDLESS, "request_id": "once"}));
    tokio::select! {
        answer = rig.attempt(endless.clone()) => panic!("{answer:?}"),
        _ = rig.until(|network| network.time_ms > 100.0) => {}
    }
    let retry = rig.refused(endless).await;
    assert_eq!(retry.kind, Kind::Aborted);
    assert!(retry.message.contains(&format!("{} ms", rig.network("").await.time_ms)));
    rig.call(json!({"run": {"ticks": 1}})).await;
    assert_eq!(outputs(rig.call(json!({"read": {"neurons": ["b"]}})).await), [0.0]);
}

#[tokio::test]
async fn growth_must_fit_each_node_and_their_machine() {
    let rig = Rig::new(2, 200 << 20);
    rig.call(json!({"create_network": {"placement": "PLACEMENT_SPREAD"}})).await;
    let mut places = Vec::new();
    for count in [2_000, 3_000, 4_500, 7_000, 10_000, 15_000].map(|thousands| thousands * 2_000) {
        let spawn = json!({"spawn": {"count": count}});
        let error = rig.refused(json!({"apply": {"commands": [spawn]}})).await;
        assert_eq!(error, rig.refused(spawn).await);
        assert!(error.kind == Kind::Exhausted && error.message.contains("200 MiB free"), "{error}");
        places.push(error.message.contains("the machine of"));
    }
    assert!(places.contains(&true) && places.contains(&false), "{places:?}");
    assert_eq!(rig.network("").await.neurons, 0);
    assert!(rig.nodes[0].orders().is_empty());
}

#[tokio::test]
async fn the_growth_of_many_small_networks_adds_up() {
    // Room for no more than what may go unchecked.
    let rig = Rig::new(1, 20 << 20);
    for name in ["one", "two"] {
        rig.call(json!({"create_network": {"network": name}})).await;
    }
    let spawn = |network| json!({"spawn": {"network": network, "count": 200_000}});
    rig.call(spawn("one")).await;
    assert_eq!(rig.refused(spawn("two")).await.kind, Kind::Exhausted);
}

#[tokio::test]
async fn a_fork_is_costed_by_what_is_left_of_the_original() {
    let rig = Rig::new(1, 40 << 20);
    for name in ["a", "b"] {
        rig.call(json!({"spawn": {"name": name, "count": 300_000}})).await;
    }
    let fork = json!({"fork_network": {"name": "copy"}});
    assert_eq!(rig.refused(fork.clone()).await.kind, Kind::Exhausted);
    rig.call(json!({"terminate": {"neurons": ["a"]}})).await;
    rig.call(fork).await;
}

#[tokio::test]
async fn a_network_outlives_a_node_that_it_no_longer_needs() {
    let mut rig = chain(2).await;
    rig.call(json!({"terminate": {"neurons": ["b"]}})).await;
    rig.nodes.pop().unwrap().leave().await;
    rig.call(json!({"reset": {}})).await;
    assert_eq!(outputs(rig.call(pass(json!({"read": ["a"]}))).await), [2.0]);
    rig.call(json!({"fork_network": {"name": "copy"}})).await;
    rig.call(json!({"terminate": {"network": "copy", "neurons": ["a"]}})).await;
}

#[tokio::test]
async fn a_frozen_node_holds_up_neither_listing_nor_deleting() {
    let rig = chain(2).await;
    rig.nodes[1].freeze(true);
    let deletes = async {
        tokio::time::sleep(A_WHILE).await;
        let page = rig.coordinator.list_networks(Default::default()).await.unwrap();
        assert_eq!((page.networks[0].neurons, page.networks[0].synapses), (2, 1));
        rig.call(json!({"delete_network": {"network": "default"}})).await;
    };
    let (error, ()) = tokio::join!(rig.refused(pass(json!({}))), deletes);
    assert_eq!(error.kind, Kind::Aborted);
    let nodes = rig.coordinator.list_nodes().nodes;
    assert!(nodes.iter().all(|node| (node.neurons, node.synapses, node.networks) == (0, 0, 0)));
}

#[tokio::test]
async fn a_retry_during_a_fork_waits_for_it() {
    let rig = chain(2).await;
    rig.nodes[0].freeze(true);
    let fork = json!({"fork_network": {"name": "copy", "request_id": "once"}});
    assert!(timeout(A_WHILE, rig.attempt(fork.clone())).await.is_err());
    let other = json!({"fork_network": {"name": "other", "request_id": "once"}});
    assert_eq!(rig.refused(other).await.field, "request_id");
    let thaws = async {
        tokio::time::sleep(A_WHILE).await;
        rig.nodes[0].freeze(false);
    };
    let (answer, ()) = tokio::join!(rig.call(fork), thaws);
    assert_eq!(answer, Answer::ForkNetwork(rig.network("copy").await));
    assert_eq!(rig.coordinator.list_nodes().nodes[1].synapses, 2);
}

#[tokio::test]
async fn networks_are_limited_and_listed_in_pages() {
    let coordinator = Coordinator::new();
    let create = |number: usize| {
        let request =
            pb::CreateNetworkRequest { network: number.to_string(), ..Default::default() };
        coordinator.answer(Request::CreateNetwork(request), Lane::Commands)
    };
    for number in 1..MAX_NETWORKS {
        create(number).await.unwrap();
    }
    assert_eq!(create(0).await.unwrap_err().kind, Kind::Exhausted);
    let (mut names, mut page_token) = (Vec::new(), String::new());
    while names.is_empty() || !page_token.is_empty() {
        let request = pb::ListNetworksRequest { page_size: 700, page_token };
        let page = coordinator.list_networks(request).await.unwrap();
        names.extend(page.networks.into_iter().map(|network| network.network));
        page_token = page.next_page_token;
    }
    assert!(names.len() == MAX_NETWORKS && names.is_sorted_by(|a, b| a < b));
}
