//! Runs, Watches and Sessions whose readers are slow, absent or interrupted.

use serde_json::{Value, json};
use tokio_stream::StreamExt;

use super::rig::{Rig, message};
use super::{A_WHILE, ENDLESS, chain, outputs, pass};
use crate::coordinator::BoxStream;
use crate::coordinator::limits::{MAX_SUBSCRIBERS, RECORD_MESSAGE_BYTES, UNREAD_BYTES};
use crate::error::{Error, Kind, Result};
use crate::proto::v1 as pb;

async fn run(rig: &Rig, json: Value) -> BoxStream<Result<pb::RunResponse>> {
    rig.coordinator.run(message("RunRequest", json)).await.unwrap()
}

async fn messages<M>(stream: BoxStream<Result<M>>) -> Vec<M> {
    stream.map(Result::unwrap).collect().await
}

async fn ending<T>(stream: impl StreamExt<Item = Result<T>> + Unpin) -> Error {
    stream.filter_map(Result::err).next().await.unwrap()
}

/// Waits until the clock has stopped of its own accord.
async fn standstill(rig: &Rig) -> f64 {
    loop {
        let before = rig.network("").await.time_ms;
        tokio::time::sleep(A_WHILE).await;
        if rig.network("").await.time_ms == before {
            return before;
        }
    }
}

#[tokio::test]
async fn an_unread_run_holds_the_clock_but_not_other_calls_and_loses_nothing() {
    let rig = Rig::roomy(1);
    rig.call(json!({"spawn": {"name": "a", "count": 1_000}})).await;
    let ticks = 2 * UNREAD_BYTES / 4_000;
    let stream = run(&rig, json!({"ticks": ticks, "record": ["a"]})).await;
    assert!(standstill(&rig).await < ticks as f64 / 10.0);
    rig.call(json!({"spawn": {"name": "b"}})).await;
    assert_eq!(outputs(rig.call(pass(json!({"read": ["a[0]"]}))).await), [2.0]);

    let messages = messages(stream).await;
    let size = |message: &pb::RunResponse| prost::Message::encoded_len(message);
    assert!(messages.iter().all(|message| size(message) < RECORD_MESSAGE_BYTES + 1_000));
    let times = messages.iter().flat_map(|it| &it.samples).flat_map(|it| &it.times_ms);
    assert!(times.map(|time_ms| (time_ms * 10.0).round() as usize).eq(1..=ticks));
}

#[tokio::test]
async fn a_run_whose_reader_is_lost_is_finished_by_its_retry() {
    for retry_comes_first in [false, true] {
        let rig = Rig::roomy(1);
        rig.call(json!({"spawn": {"name": "a", "count": 1_000}})).await;
        let request = json!({"ticks": 5_000, "record": ["a"], "request_id": "once"});
        let mut first = Some(run(&rig, request.clone()).await);
        assert!(standstill(&rig).await < 500.0);
        first.take_if(|_| !retry_comes_first);
        let retry = run(&rig, request).await;
        drop(first);
        let last = messages(retry).await.pop().unwrap();
        assert_eq!((last.start_ms, last.time_ms, last.done), (0.0, 500.0, true));
    }
}

#[tokio::test]
async fn an_apply_of_many_short_feeds_ends_a_run_that_it_overwhelms() {
    let rig = Rig::roomy(1);
    rig.call(json!({"spawn": {"name": "a", "count": 100_000}})).await;
    let stream = run(&rig, json!({"ticks": ENDLESS, "record": ["a"]})).await;
    let feeds = vec![pass(json!({"neurons": ["a[0]"], "read": ["a[0]"]})); 200];
    let (_, error) = tokio::join!(rig.call(json!({"apply": {"commands": feeds}})), ending(stream));
    assert!(error.kind == Kind::Exhausted && error.message.contains("one Apply"), "{error}");
}

#[tokio::test]
async fn a_sample_larger_than_a_message_comes_in_parts() {
    let rig = Rig::roomy(1);
    let count = RECORD_MESSAGE_BYTES as u32 / 4;
    rig.call(json!({"spawn": {"name": "a", "count": count + 5}})).await;
    let messages = messages(run(&rig, json!({"ticks": 2, "record": ["a"]})).await).await;
    let parts = messages.iter().flat_map(|message| &message.samples);
    let parts = parts.map(|it| (it.times_ms.clone(), it.offset, it.values.len() as u32));
    let expected = [0.1, 0.2].map(|time| [(vec![time], 0, count), (vec![time], count, 5)]);
    assert_eq!(parts.collect::<Vec<_>>(), expected.concat());
}

#[tokio::test]
async fn runs_share_the_ticks_of_a_pass_and_end_at_their_own() {
    let rig = chain(2).await;
    rig.call(json!({"start": {"speed": 0.001}})).await;
    let short = run(&rig, json!({"ticks": 1_237, "record": ["b"]})).await;
    let long = run(&rig, json!({"ticks": 2_001})).await;
    let paced = rig.call(pass(json!({"neurons": ["b"], "ticks": 5_000})));
    assert!(tokio::time::timeout(A_WHILE, paced).await.is_err(), "a Pass waits for the pace");
    let start = json!({"start": {}});
    tokio::join!(rig.call(start), rig.call(pass(json!({"neurons": ["b"], "ticks": 5_000}))));
    rig.call(json!({"stop": {}})).await;

    let (short, long) = (messages(short).await, messages(long).await);
    let ticks = |last: &pb::RunResponse| ((last.time_ms - last.start_ms) * 10.0).round();
    assert_eq!([&short, &long].map(|run| ticks(run.last().unwrap())), [1_237.0, 2_001.0]);
    let values: Vec<_> =
        short.iter().flat_map(|it| &it.samples).flat_map(|it| &it.values).collect();
    assert_eq!((values.len(), values.last()), (1_237, Some(&&2.0)));
}

#[tokio::test]
async fn a_retry_of_an_open_run_gets_its_last_message() {
    let rig = chain(2).await;
    let request = json!({"ticks": ENDLESS, "request_id": "once"});
    let (first, retry) = (run(&rig, request.clone()).await, run(&rig, request.clone()).await);
    rig.until(|network| network.time_ms > 0.0).await;
    rig.call(json!({"stop": {}})).await;
    let last = messages(first).await.split_off(1).pop().unwrap();
    assert!(last.done);
    assert_eq!(messages(retry).await, std::slice::from_ref(&last));
    assert_eq!(messages(run(&rig, request).await).await, [last]);
}

#[tokio::test]
async fn a_reset_aborts_a_run() {
    let rig = chain(2).await;
    let stream = run(&rig, json!({"ticks": ENDLESS})).await;
    rig.call(json!({"reset": {}})).await;
    assert_eq!(ending(stream).await.kind, Kind::Aborted);
    let network = rig.network("").await;
    assert_eq!((network.running, network.time_ms), (false, 0.0));
}

#[tokio::test]
async fn a_run_in_one_answer_must_fit_in_it() {
    let rig = chain(2).await;
    let error = rig.refused(json!({"run": {"ticks": 10_000_000, "record": ["a"]}})).await;
    assert_eq!((error.kind, rig.network("").await.time_ms), (Kind::Exhausted, 0.0));
}

#[tokio::test]
async fn a_started_network_stops_itself_after_an_overflow() {
    let rig = chain(2).await;
    let feedback = json!({"source": "b", "target": "b", "weight": 1e10, "delay_ticks": 1});
    rig.call(json!({"connect": feedback})).await;
    rig.call(pass(json!({}))).await;
    rig.call(json!({"start": {}})).await;
    let network = rig.until(|network| !network.running).await;
    assert_eq!(network.time_ms, 100.0);
    assert!(network.error.starts_with("b became NaN or infinite at 0.5 ms"), "{}", network.error);
}

#[tokio::test]
async fn subscribers_are_limited_and_all_end_at_shutdown() {
    let rig = chain(2).await;
    let watch = || rig.coordinator.watch(pb::WatchRequest::default());
    let mut watches = Vec::new();
    for _ in 0..MAX_SUBSCRIBERS {
        watches.push(watch().await.unwrap());
    }
    assert_eq!(watch().await.err().unwrap().kind, Kind::Exhausted);
    watches.truncate(1);
    let stream = run(&rig, json!({"ticks": ENDLESS})).await;
    let session = Box::pin(rig.coordinator.session(tokio_stream::pending()));

    rig.coordinator.shut_down();
    let endings = [
        ending(watches.remove(0)).await,
        ending(stream).await,
        ending(session).await,
        rig.refused(pass(json!({}))).await,
    ];
    assert_eq!(endings.map(|error| error.kind), [Kind::Unavailable; 4]);
}
