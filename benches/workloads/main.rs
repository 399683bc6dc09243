//! neurond's side of the benchmarks. Each workload starts the shipped binary with its default
//! settings, drives it through gRPC and prints one line of JSON. `benches/compare.py` runs these in
//! turn with the peers; `benches/peers/WORKLOADS.md` defines them.

mod cluster;
#[allow(dead_code, unused_imports)]
#[path = "../../tests/cluster/harness/mod.rs"]
mod harness;
mod levels;
mod live;
mod measure;
mod rig;
mod spiking;
mod width;

use clap::{Parser, ValueEnum};

#[derive(Clone, Copy, ValueEnum)]
enum Workload {
    Cuba,
    Brunel,
    BrunelStdp,
    Sparse1m,
    Microcircuit,
    Loop,
    ActorsSpawn,
    ActorsPass,
    Dag,
    Mlp,
    /// `cuba` in real time, beside a 1 kHz client and ten edits a second.
    Paced,
    /// Single edits on `brunel`, and on a hundredth of it.
    Edits,
    /// A Pass through three neurons, alone and beside a million idle ones.
    Idle,
    /// A thousand small networks at once.
    Many,
    /// How long `brunel` stands still when a node is killed.
    Recovery,
    /// The frames that a coordinator can forward.
    Routing,
    /// Build time, memory and run time at ten times the neurons and ten times the synapses.
    Growth,
    /// A billion synapses.
    Billion,
    /// Every other feature, on a small input and a large one.
    Width,
}

#[derive(Clone, Parser)]
struct Options {
    workload: Workload,
    /// Node processes beside a coordinator; without it, one `neurond serve`.
    #[arg(long)]
    nodes: Option<usize>,
    /// For each node; without it, neurond's default.
    #[arg(long)]
    threads: Option<usize>,
    /// Delays each direction of each node's link.
    #[arg(long, default_value_t = 0.0)]
    link_delay_ms: f64,
    /// How long `paced` runs.
    #[arg(long, default_value_t = 60)]
    seconds: u64,
    /// For `width`: only the cases whose name holds this.
    #[arg(long, default_value = "")]
    only: String,
    /// Passed by `cargo bench`.
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() {
    let options = &Options::parse();
    let row = match options.workload {
        Workload::Cuba => spiking::example("cuba", options),
        Workload::Brunel => spiking::example("brunel", options),
        Workload::BrunelStdp => spiking::brunel_stdp(options),
        Workload::Sparse1m => spiking::example("sparse1m", options),
        Workload::Microcircuit => spiking::example("microcircuit", options),
        Workload::Growth => spiking::growth(options),
        Workload::Billion => spiking::billion(options),
        Workload::ActorsSpawn => levels::spawn(options),
        Workload::ActorsPass => levels::actors_pass(options),
        Workload::Dag => levels::dag(options),
        Workload::Mlp => levels::mlp(options),
        Workload::Loop => live::closed_loop(options),
        Workload::Paced => live::paced(options),
        Workload::Edits => live::edits(options),
        Workload::Idle => live::idle(options),
        Workload::Many => live::many(options),
        Workload::Recovery => cluster::recovery(options),
        Workload::Routing => cluster::routing(options),
        Workload::Width => width::all(options),
    };
    println!("{row}");
}
