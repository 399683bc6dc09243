//! `neurond ps` and `neurond health`.

use std::time::Duration;

use super::{Result, console, remote::Remote};
use crate::proto::v1 as pb;

/// A frozen server accepts connections and never answers.
const PATIENCE: Duration = Duration::from_secs(10);

async fn within_patience<T>(url: &str, work: impl Future<Output = Result<T>>) -> Result<T> {
    let late = |_| format!("{url} did not answer within {} s", PATIENCE.as_secs());
    tokio::time::timeout(PATIENCE, work).await.map_err(late)?
}

pub async fn health(url: &str) -> Result<()> {
    let check = async { Ok(Remote::connect(url, None).await?.client.is_healthy().await) };
    if within_patience(url, check).await? {
        console::print("SERVING\n")
    } else {
        Err(format!("{url} is not serving").into())
    }
}

pub async fn ps(url: &str, token: Option<&str>) -> Result<()> {
    let remote = Remote::connect(url, token).await?;
    let nodes = within_patience(url, remote.nodes()).await?.into_iter().map(|node| {
        let pb::Node { name, neurons, synapses, networks, threads, address, simd, .. } = node;
        let [neurons, networks, threads] = [neurons, networks, threads].map(|n| n.to_string());
        [name, neurons, synapses.to_string(), networks, threads, simd, address]
    });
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
            ["NODE", "NEURONS", "SYNAPSES", "NETWORKS", "THREADS", "SIMD", "ADDRESS"],
            nodes
        ),
        console::table(["NETWORK", "NEURONS", "SYNAPSES", "TIME_MS", "NODES", "STATE"], networks),
    ))
}

fn state_of(network: &pb::Network) -> String {
    let pb::Network { speed, lag_ms, error, .. } = network;
    match network.running {
        true if *speed > 0.0 => format!("running at {speed}x, {lag_ms:.1} ms behind"),
        true => "running".to_owned(),
        false if error.is_empty() => "stopped".to_owned(),
        false => format!("stopped: {error}"),
    }
}
