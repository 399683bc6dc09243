//! What the cluster itself costs: recovery, and the coordinator's routing.

use std::time::{Duration, Instant};

use neurond::link::{Frame, Hello, Instruction, Message, Report, wire};
use neurond::proto::link::link_service_client::LinkServiceClient;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio_stream::StreamExt;

use crate::Options;
use crate::harness::{Api, wait_until};
use crate::measure::seconds;
use crate::rig::Rig;
use crate::spiking::build_example;

/// Kills a node of a started network, and returns the seconds until its clock moves again.
pub fn seconds_to_recover(rig: &mut Rig, network: &Api) -> f64 {
    let time_ms = || network.call("GetNetwork", json!({}))["time_ms"].as_f64().unwrap();
    seconds(|| {
        drop(rig.nodes.pop());
        wait_until("the node has left", || {
            rig.call("ListNodes", json!({}))["nodes"].as_array().unwrap().len() == rig.nodes.len()
        });
        // Two moves, since one horizon may have ended just as the node died.
        for _ in 0..2 {
            let stood_at = time_ms();
            wait_until("the clock moves", || time_ms() > stood_at);
        }
    })
}

pub fn recovery(options: &Options) -> Value {
    let options = Options {
        nodes: options.nodes.or(Some(3)),
        threads: options.threads.or(Some(1)),
        ..options.clone()
    };
    // The kills fall at different times between two checkpoints.
    let stalls = [2000, 2250, 2500, 2750, 3000].map(|after_ms| {
        let mut rig = Rig::start(&options);
        let brunel = rig.spread("brunel");
        build_example("brunel", &brunel);
        brunel.call("Start", json!({}));
        std::thread::sleep(Duration::from_millis(after_ms));
        seconds_to_recover(&mut rig, &brunel)
    });
    json!({"stalls_s": stalls, "longest_stall_s": stalls.into_iter().fold(0.0, f64::max)})
}

/// Stand-in nodes each send a frame to every other, a few rounds ahead, as shards do.
pub fn routing(options: &Options) -> Value {
    let mut rows = Vec::new();
    for bytes in [256, 16 << 10] {
        for nodes in [2, 4, 8, 16] {
            let rig = Rig::start(&Options { nodes: Some(0), ..options.clone() });
            let caller = rig.caller();
            let frames_per_s = caller.runtime.block_on(exchange(&rig.server.url(), nodes, bytes));
            rows.push(json!({
                "nodes": nodes,
                "frame_bytes": bytes,
                "frames_per_s": frames_per_s.round(),
                "mb_per_s": (frames_per_s * bytes as f64 / 1e6).round(),
                "rounds_per_s": (frames_per_s / (nodes * (nodes - 1)) as f64).round(),
            }));
        }
    }
    json!({"routing": rows})
}

async fn exchange(url: &str, nodes: usize, bytes: usize) -> f64 {
    const ROUNDS_AHEAD: usize = 2;
    const DURATION: Duration = Duration::from_secs(2);
    let mut links = Vec::new();
    for _ in 0..nodes {
        let endpoint = tonic::transport::Endpoint::from_shared(url.to_owned()).unwrap();
        let (outgoing, unsent) = mpsc::unbounded_channel::<Message<Report>>();
        let hello =
            Hello { version: env!("CARGO_PKG_VERSION").into(), threads: 1, ..Hello::default() };
        let stream = tokio_stream::once(wire::greeting(hello)).chain(wire::batches(unsent));
        let mut client = LinkServiceClient::new(endpoint.connect().await.unwrap());
        let mut incoming = client.join(stream).await.unwrap().into_inner();
        let first = wire::unpack(incoming.message().await.unwrap().unwrap()).next().unwrap();
        let Ok(Message::Control(Instruction::Welcome { host, .. })) = first else {
            panic!("no welcome")
        };
        links.push((host, outgoing, incoming));
    }
    let hosts: Vec<_> = links.iter().map(|link| link.0).collect();
    let (start, body) = (Instant::now(), bytes::Bytes::from(vec![0; bytes]));
    let mut tasks = tokio::task::JoinSet::new();
    for (own, outgoing, mut incoming) in links {
        let (peers, body): (Vec<_>, _) =
            (hosts.iter().copied().filter(|&host| host != own).collect(), body.clone());
        tasks.spawn(async move {
            let (mut rounds, mut received) = (0, 0);
            while start.elapsed() < DURATION {
                while rounds < received / peers.len() + ROUNDS_AHEAD {
                    for &host in &peers {
                        let frame = Frame {
                            network: 0,
                            sender: own,
                            host,
                            shards: vec![host],
                            body: body.clone(),
                        };
                        outgoing.send(Message::Frame(frame)).unwrap();
                    }
                    rounds += 1;
                }
                let deadline = (start + DURATION).into();
                if let Ok(batch) = tokio::time::timeout_at(deadline, incoming.message()).await {
                    received += batch.unwrap().unwrap().packets.len();
                }
            }
            received
        });
    }
    tasks.join_all().await.iter().sum::<usize>() as f64 / DURATION.as_secs_f64()
}
