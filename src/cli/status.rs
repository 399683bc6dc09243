//! `neurond ps`, `health` and `drain`.

use std::time::Duration;

use super::{
    Result,
    args::Common,
    console,
    remote::{Remote, explain},
};
use crate::{client, proto::v1 as pb};

/// A frozen server accepts connections and never answers.
const PATIENCE: Duration = Duration::from_secs(10);

async fn within_patience<T>(url: &str, work: impl Future<Output = Result<T>>) -> Result<T> {
    let late = |_| format!("{url} did not answer within {} s", PATIENCE.as_secs());
    tokio::time::timeout(PATIENCE, work).await.map_err(late)?
}

pub async fn health(url: &str, common: &Common) -> Result<()> {
    let check = async {
        let client = client::Remote::new(url, None, &common.trust())?.connect().await?;
        Ok(client.is_serving().await.map_err(|status| format!("{url}: {}", explain(status)))?)
    };
    if within_patience(url, check).await? {
        console::print("SERVING\n")
    } else {
        Err(format!("{url} is not serving").into())
    }
}

pub async fn drain(url: &str, node: String, common: &Common) -> Result<()> {
    let remote = Remote::connect(url, common).await?;
    let done = format!("drained node `{node}`; it can be stopped");
    remote.client.cluster().drain_node(pb::DrainNodeRequest { node }).await.map_err(explain)?;
    console::say(&done)
}

pub async fn ps(url: &str, common: &Common) -> Result<()> {
    let remote = Remote::connect(url, common).await?;
    let nodes = within_patience(url, remote.nodes()).await?.into_iter().map(node_row);
    let networks = remote.networks().await?.into_iter().map(|network| {
        let state = state_of(&network);
        let pb::Network { network, neurons, synapses, time_ms, nodes, .. } = network;
        [
            network,
            neurons.to_string(),
            synapses.to_string(),
            time_ms.to_string(),
            nodes.join(","),
            state,
        ]
    });
    console::print(&format!(
        "{}\n{}",
        console::table(
            [
                "NODE",
                "NEURONS",
                "SYNAPSES",
                "NETWORKS",
                "THREADS",
                "SIMD",
                "ADDRESS",
                "MEMORY_MIB",
                "STATE"
            ],
            nodes
        ),
        console::table(["NETWORK", "NEURONS", "SYNAPSES", "TIME_MS", "NODES", "STATE"], networks),
    ))
}

fn node_row(node: pb::Node) -> [String; 9] {
    let mut state = if node.draining { "draining" } else { "ready" }.to_owned();
    if node.unresponsive {
        state += " (unresponsive)";
    }
    let memory = match node.memory_bytes {
        0 => "-".to_owned(),
        bytes => bytes.div_ceil(1 << 20).to_string(),
    };
    let pb::Node { name, neurons, synapses, networks, threads, address, simd, .. } = node;
    let [neurons, networks, threads] = [neurons, networks, threads].map(|n| n.to_string());
    [name, neurons, synapses.to_string(), networks, threads, simd, address, memory, state]
}

pub fn state_of(network: &pb::Network) -> String {
    let pb::Network { speed, lag_ms, error, .. } = network;
    let mut state = match network.running {
        _ if network.recovering => "recovering".to_owned(),
        true if *speed > 0.0 => format!("running at {speed}x, {lag_ms:.1} ms behind"),
        true => "running".to_owned(),
        false => "stopped".to_owned(),
    };
    if network.ephemeral {
        state += " (ephemeral)";
    }
    if !error.is_empty() && (network.recovering || !network.running) {
        state += &format!(": {error}");
    }
    state
}
