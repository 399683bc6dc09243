//! Nodes that join, are drained or take their leave.

use serde_json::json;
use tokio::time::sleep;

use super::rig::Rig;
use super::spawn_on;
use super::story::{self, SETTLED, calm, tell};
use crate::coordinator::Settings;
use crate::error::{Kind, Result};
use crate::proto::v1 as pb;

async fn drain(rig: &Rig, node: &str) -> Result<()> {
    rig.coordinator.drain_node(pb::DrainNodeRequest { node: node.into() }).await.map(drop)
}

#[tokio::test(start_paused = true)]
async fn a_spread_network_follows_the_nodes_with_the_same_results() {
    let (_, expected) = calm().await;
    let mut rig = Rig::on_disk(1, Settings::default()).await;
    tell(&rig, story::opening()).await;
    let sequel = story::sequel();
    let mut answers = tell(&rig, sequel[..1].to_vec()).await;
    (0..2).for_each(|_| rig.join(u64::MAX));
    sleep(SETTLED).await;
    assert_eq!(rig.loads(), [7, 6, 6]);

    let (more, drained) = tokio::join!(tell(&rig, sequel[1..5].to_vec()), drain(&rig, "node-1"));
    answers.extend(more);
    assert_eq!((drained, rig.loads()[0]), (Ok(()), 0));
    assert!(rig.coordinator.list_nodes().nodes[0].draining);
    assert_eq!(rig.refused(spawn_on("late", 1)).await.kind, Kind::Precondition);
    rig.nodes[1].take_leave().await;
    assert_eq!(rig.loads(), [0, 0, 19]);
    answers.extend(tell(&rig, sequel[5..].to_vec()).await);
    assert_eq!(answers, expected);

    assert_eq!(drain(&rig, "node-3").await.unwrap_err().kind, Kind::Precondition);
    assert_eq!(drain(&rig, "node-4").await.unwrap_err().kind, Kind::NotFound);
    rig.nodes[2].take_leave().await;
}

#[tokio::test(start_paused = true)]
async fn whole_networks_move_to_a_new_node_but_pinned_ones_stay() {
    let mut rig = Rig::roomy(1);
    rig.call(json!({"spawn": {"count": 100, "node": "node-1"}})).await;
    for network in ["a", "b", "c", "d", "e"] {
        rig.call(json!({"create_network": {"network": network}})).await;
        rig.call(json!({"spawn": {"network": network, "count": 100}})).await;
    }
    (0..2).for_each(|_| rig.join(u64::MAX));
    sleep(SETTLED).await;
    assert_eq!(rig.loads(), [200; 3]);
    assert_eq!(rig.network("").await.nodes, ["node-1"]);

    rig.nodes.iter().for_each(|node| drop(node.orders()));
    rig.join(u64::MAX);
    sleep(SETTLED).await;
    rig.join(u64::MAX);
    rig.nodes.pop().unwrap().leave().await;
    sleep(SETTLED).await;
    assert_eq!(rig.loads().iter().filter(|&&neurons| neurons == 100).count(), 2);
    assert_eq!(rig.nodes.iter().filter(|node| !node.orders().is_empty()).count(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_drain_that_finds_no_memory_is_refused_and_undone() {
    let mut rig = Rig::roomy(1);
    rig.call(json!({"spawn": {"name": "a", "count": 300_000}})).await;
    rig.join(20 << 20);
    assert_eq!(drain(&rig, "node-1").await.unwrap_err().kind, Kind::Exhausted);
    sleep(SETTLED).await;
    assert_eq!(rig.loads(), [300_000, 0]);
    assert!(!rig.coordinator.list_nodes().nodes[0].draining);
    rig.call(json!({"read": {"neurons": ["a[0]"]}})).await;
}
