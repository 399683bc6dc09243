//! Where neurons go, who exchanges signals, and what that costs.

use serde_json::json;

use super::Bench;
use crate::error::Kind;
use crate::order::Order;

/// (host, living neurons) of each shard.
fn shards(bench: &Bench) -> Vec<(u32, u32)> {
    bench.plan.shards().iter().map(|shard| (shard.host, shard.neurons)).collect()
}

#[test]
fn no_host_is_unavailable() {
    let error = Bench::on(&[], json!({})).attempt("Spawn", json!({})).unwrap_err();
    assert_eq!(error.kind, Kind::Unavailable);
}

#[test]
fn auto_stays_on_the_idlest_host_until_it_is_large() {
    let mut bench = Bench::on(&[1, 1], json!({}));
    bench.hosts[0].load = 5;
    assert_eq!(bench.spawn("a", "linear", 10).opens, [0]);
    bench.hosts[1].load = 500;
    assert_eq!(bench.spawn("b", "linear", 249_990).opens, [0; 0]);
    assert_eq!(bench.spawn("c", "linear", 5).opens, [1]);
    assert_eq!(shards(&bench), [(2, 250_002), (1, 3)]);
}

#[test]
fn spread_evens_out_small_groups_and_keeps_a_softmax_whole() {
    let mut bench = Bench::on(&[1, 1, 1], json!({"placement": "PLACEMENT_SPREAD"}));
    bench.spawn("a", "linear", 7);
    bench.spawn("b", "linear", 2);
    assert_eq!(shards(&bench), [(1, 3), (2, 3), (3, 3)]);
    bench.call("Terminate", json!({"neurons": ["a[3]"]}));
    bench.spawn("c", "softmax", 1000);
    assert_eq!(shards(&bench), [(1, 3), (2, 1002), (3, 3)]);
    assert_eq!(bench.plan.groups(2)[1].nodes, ["node-2", "node-3"]);
}

#[test]
fn threads_are_used_where_they_pay() {
    let mut bench = Bench::on(&[4], json!({}));
    bench.spawn("small", "iaf_psc_exp", 5999);
    assert_eq!(shards(&bench), [(1, 5999)]);
    bench.spawn("large", "iaf_psc_exp", 6000);
    bench.spawn("evening", "iaf_psc_exp", 64);
    bench.spawn("tiny", "iaf_psc_exp", 63);
    bench.spawn("level", "linear", 4095);
    assert_eq!(shards(&bench), [(1, 5999 + 3032 + 63 + 4095), (1, 3032)]);
    assert_eq!(bench.spawn("wide", "linear", 100_000).opens, [2, 3]);
}

#[test]
fn signals_are_exported_only_between_shards() {
    let mut bench = Bench::on(&[1, 1, 1], json!({}));
    for (name, node) in [("a", "node-1"), ("b", "node-2"), ("c", "node-3")] {
        bench.call("Spawn", json!({"name": name, "node": node, "model": "pulse", "count": 2}));
    }
    assert_eq!(bench.connect("a", "a").steps.len(), 1);
    let steps = bench.connect("c[1,0]", "a").steps;
    let (Order::Export(export), Order::Connect(connect)) = (&steps[0].order, &steps[1].order)
    else {
        panic!("{steps:?}");
    };
    assert_eq!((&steps[0].shards, &steps[1].shards), (&connect.exporters, &vec![0]));
    assert_eq!((export.sources.iter().collect(), &export.listeners), (vec![4, 5], &vec![(1, 0)]));

    let partners = |bench: &Bench, shard| {
        let mut shards = vec![shard];
        bench.plan.with_partners(&mut shards);
        shards
    };
    assert_eq!((partners(&bench, 2), partners(&bench, 1)), (vec![0, 2], vec![1]));
    bench.connect("b", "c");
    assert_eq!(partners(&bench, 0), [0, 1, 2]);
}

#[test]
fn memory_is_charged_to_the_targets_hosts() {
    let mut bench = Bench::on(&[1, 1], json!({"placement": "PLACEMENT_SPREAD"}));
    assert_eq!(bench.spawn("g", "iaf_psc_exp", 2000).bytes, [(1, 64_000), (2, 64_000)]);
    let edit =
        bench.call("Connect", json!({"source": "g", "target": "g[:1000]", "in_degree": 100}));
    assert_eq!(edit.bytes, [(1, 100_000 * (2 + 4) + 2000 * (100 + 32) + 3000 * 16)]);
}
