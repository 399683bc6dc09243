//! Named checkpoints, saved files and forks.

use serde_json::{Value, json};
use tokio_stream::StreamExt;

use super::rig::{Rig, message};
use super::story::{self, calm, checkpointing_every, ramp, tell, tell_to};
use super::{outputs, pass};
use crate::coordinator::Settings;
use crate::error::{Kind, Result};
use crate::proto::v1 as pb;

async fn save(rig: &Rig, request: Value) -> Vec<u8> {
    let chunks =
        rig.coordinator.save_network(message("SaveNetworkRequest", request)).await.unwrap();
    chunks.map(|it| it.unwrap().chunk).collect::<Vec<_>>().await.concat()
}

async fn load(rig: &Rig, request: Value, file: &[u8]) -> Result<pb::Network> {
    let part = |chunk: &[u8]| pb::LoadNetworkRequest { chunk: chunk.into(), ..Default::default() };
    let messages =
        [message("LoadNetworkRequest", request)].into_iter().chain(file.chunks(999).map(part));
    rig.coordinator.load_network(tokio_stream::iter(messages.map(Ok))).await
}

#[tokio::test(start_paused = true)]
async fn a_checkpoint_outlives_its_network_and_restores_on_other_nodes() {
    let (_, expected) = calm().await;
    let mut rig = Rig::on_disk(2, Settings::default()).await;
    tell(&rig, story::opening()).await;
    let checkpoint = json!({"checkpoint": {"name": "a"}});
    rig.call(checkpoint.clone()).await;
    assert_eq!(rig.refused(checkpoint).await.kind, Kind::AlreadyExists);
    tell(&rig, story::sequel()).await;
    rig.call(json!({"restore": {"name": "a"}})).await;
    rig.restart(3).await;
    assert_eq!(tell(&rig, story::sequel()).await, expected);

    rig.call(json!({"delete_network": {"network": "default"}})).await;
    rig.restart(1).await;
    rig.call(json!({"restore": {"network": "new", "from_network": "default", "name": "a"}})).await;
    assert_eq!(tell_to(&rig, "new", story::sequel()).await, expected);
    assert!(rig.refused(json!({"restore": {"name": "aa"}})).await.message.contains("mean \"a\""));
}

#[tokio::test(start_paused = true)]
async fn checkpoints_are_listed_in_pages_overwritten_and_deleted() {
    let rig = Rig::roomy(1);
    rig.call(json!({"create_network": {"network": "other"}})).await;
    for (network, name) in [("", "b"), ("other", "a"), ("", "a"), ("", "c")] {
        rig.call(json!({"checkpoint": {"network": network, "name": name}})).await;
    }
    rig.call(json!({"spawn": {}})).await;
    rig.call(json!({"checkpoint": {"name": "b", "overwrite": true}})).await;
    rig.call(json!({"delete_checkpoint": {"name": "c"}})).await;
    let list = async |request| {
        let page = rig.coordinator.list_checkpoints(message("ListCheckpointsRequest", request));
        let page = page.await.unwrap();
        let titles =
            page.checkpoints.iter().map(|it| format!("{}/{}:{}", it.network, it.name, it.neurons));
        (titles.collect::<Vec<_>>().join(" "), page.next_page_token)
    };
    let (first, token) = list(json!({"page_size": 2})).await;
    assert_eq!(first, "default/a:0 default/b:1");
    assert_eq!(list(json!({"page_token": token})).await, ("other/a:0".into(), String::new()));
    assert_eq!(list(json!({"network": "default", "page_size": 2})).await, (first, String::new()));
}

#[tokio::test(start_paused = true)]
async fn a_restore_keeps_watches_and_one_that_fails_changes_nothing() {
    let rig = Rig::on_disk(1, Settings::default()).await;
    rig.call(json!({"spawn": {"name": "a", "model": "linear", "weights": ramp(3_000)}})).await;
    rig.call(pass(json!({}))).await;
    rig.call(json!({"checkpoint": {"name": "early"}})).await;
    rig.call(json!({"spawn": {"name": "b"}})).await;
    let watch = |name| rig.coordinator.watch(message("WatchRequest", json!({"record": [name]})));
    let (kept, lost) = (watch("a").await.unwrap(), watch("b").await.unwrap());

    let restore = json!({"restore": {"name": "early"}});
    rig.disk.set_full(true);
    assert_eq!(rig.refused(restore.clone()).await.kind, Kind::Exhausted);
    assert_eq!((rig.network("").await.neurons, rig.loads()), (2, vec![2]));
    rig.disk.set_full(false);
    rig.call(restore).await;
    rig.call(json!({"run": {"ticks": 1}})).await;

    let mut since = kept.map(Result::unwrap).skip_while(|message| !message.was_reset);
    let samples = loop {
        if let Some(samples) = since.next().await.unwrap().samples.pop() {
            break samples;
        }
    };
    assert_eq!((samples.times_ms, samples.values), (vec![0.2], vec![2.0]));
    assert_eq!(lost.filter_map(Result::err).next().await.unwrap().kind, Kind::NotFound);
}

#[tokio::test(start_paused = true)]
async fn a_saved_file_loads_on_another_cluster_and_a_damaged_one_does_not() {
    let (_, expected) = calm().await;
    let rig = Rig::roomy(2);
    tell(&rig, story::opening()).await;
    rig.call(json!({"checkpoint": {"name": "a"}})).await;
    let files = [save(&rig, json!({})).await, save(&rig, json!({"checkpoint": "a"})).await];

    let mut rig = Rig::on_disk(3, Settings::default()).await;
    let request = json!({"network": "copy", "request_id": "once"});
    let loaded = load(&rig, request.clone(), &files[0]).await.unwrap();
    assert_eq!(load(&rig, json!({}), &files[1]).await.unwrap().network, "default");
    rig.restart(1).await;
    assert_eq!(load(&rig, request, &files[0]).await.unwrap(), loaded);
    assert_eq!(tell(&rig, story::sequel()).await, expected);

    assert_eq!(load(&rig, json!({}), &files[0]).await.unwrap_err().kind, Kind::AlreadyExists);
    let replace = json!({"network": "copy", "replace": true});
    let cut_short = &files[0][..files[0].len() - 1];
    assert_eq!(load(&rig, replace.clone(), cut_short).await.unwrap_err().field, "chunk");
    assert_eq!(tell_to(&rig, "copy", story::sequel()).await, expected);
    load(&rig, replace, &files[0]).await.unwrap();
    assert_eq!(tell_to(&rig, "copy", story::sequel()).await, expected);
}

#[tokio::test(start_paused = true)]
async fn listed_synapses_follow_copies_between_the_stores() {
    let mut rig = Rig::on_disk(1, checkpointing_every(1)).await;
    rig.call(json!({"spawn": {"name": "a", "model": "linear", "count": 80}})).await;
    rig.call(json!({"spawn": {"name": "b", "model": "linear", "count": 80}})).await;
    let weights = json!({"list": {"values": ramp(6_400)}});
    rig.call(json!({"connect": {"source": "a", "target": "b", "weight_from": weights}})).await;
    let mut expected = Vec::new();
    for _ in 0..20 {
        expected = outputs(rig.call(pass(json!({}))).await);
    }
    let file = save(&rig, json!({})).await;
    load(&rig, json!({"network": "loaded"}), &file).await.unwrap();
    rig.call(json!({"fork_network": {"name": "twin", "seed": 77}})).await;
    rig.call(json!({"fork_network": {"name": "brief", "ephemeral": true}})).await;
    rig.call(json!({"delete_network": {"network": "default"}})).await;
    rig.join(u64::MAX);
    rig.nodes.remove(0).leave().await;
    rig.call(json!({"fork_network": {"network": "brief", "name": "back", "ephemeral": false}}))
        .await;
    rig.call(json!({"checkpoint": {"network": "brief", "name": "kept"}})).await;

    rig.restart(2).await;
    rig.call(json!({"restore": {"network": "brief", "name": "kept"}})).await;
    for network in ["loaded", "twin", "back", "brief"] {
        assert_eq!(outputs(rig.call(pass(json!({"network": network}))).await), expected);
    }
    assert_eq!((rig.network("twin").await.seed, rig.network("back").await.seed), (77, 1));
}
