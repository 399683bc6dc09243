//! What a cluster tells its operators: its nodes' health, its metrics, and where a request went.

use std::collections::BTreeSet;
use std::time::Duration;

use prometheus::core::Collector;
use prometheus::{HistogramVec, IntGaugeVec, Opts, Registry, TextEncoder};
use tokio::time::timeout;
use tracing::Level;

use super::Coordinator;
use super::limits::MAX_REQUEST_ID_BYTES;
use super::members::{Event, Members};
use crate::link::{Instruction, NetworkId};
use crate::memory;
use crate::metrics::VALID;
use crate::proto::v1 as pb;

/// A node answers on its link's thread, so even a busy one needs far less.
const NODE_PATIENCE: Duration = Duration::from_millis(500);

type NodeGauge = (&'static str, &'static str, fn(&pb::Node) -> u64);

const NODE_GAUGES: [NodeGauge; 5] = [
    ("node_neurons", "Living neurons on a node.", |node| node.neurons.into()),
    ("node_synapses", "Synapses on a node.", |node| node.synapses),
    ("node_memory_bytes", "Memory that a node's process holds.", |node| node.memory_bytes),
    ("node_free_bytes", "Memory that a node can still take.", |node| node.free_bytes),
    ("node_responsive", "1 if a node answered this scrape.", |node| (!node.unresponsive).into()),
];

/// A `request_id` that is to be logged. One that is too long is refused anyway.
pub fn logged_id(id: &str) -> Option<String> {
    (tracing::enabled!(Level::DEBUG) && (1..=MAX_REQUEST_ID_BYTES).contains(&id.len()))
        .then(|| id.into())
}

/// Closes an inbox even if its caller goes away.
struct OpenInbox<'a>(&'a Members, NetworkId);

impl Drop for OpenInbox<'_> {
    fn drop(&mut self) {
        self.0.close_inbox(self.1);
    }
}

impl Members {
    /// Logs a request here and on these nodes.
    pub fn log_request(&self, request_id: &str, network: &str, nodes: BTreeSet<String>) {
        tracing::debug!(request_id, ?network, ?nodes, "request");
        for host in nodes.iter().filter_map(|node| self.named(node)) {
            host.send(Instruction::Log { request_id: request_id.into(), network: network.into() });
        }
    }
}

impl Coordinator {
    /// Logs a request here, on the network's nodes, and on those that it has just left.
    pub fn log_request(&self, request_id: &str, network: &str, earlier_nodes: Vec<String>) {
        let nodes = self.nodes_of(network).into_iter().chain(earlier_nodes);
        self.members().log_request(request_id, network, nodes.collect());
    }

    pub(super) fn nodes_of(&self, network: &str) -> Vec<String> {
        self.registry.find(network).map(|network| network.glance().nodes).unwrap_or_default()
    }

    pub fn call_times(&self) -> HistogramVec {
        self.members().activity.call_times.clone()
    }

    /// The nodes, each asked for its memory. Nothing is measured unless somebody looks.
    pub async fn survey_nodes(&self) -> Vec<pb::Node> {
        let (network, mut inbox) = self.members().open_inbox();
        let _open = OpenInbox(self.members(), network);
        let mut hosts: Vec<_> = self.members().by_name().into_iter().map(|it| (it, None)).collect();
        hosts.iter().for_each(|(host, _)| host.send(Instruction::Memory { network }));
        let gather = async {
            while hosts.iter().any(|(_, memory)| memory.is_none()) {
                match inbox.recv().await {
                    Some(Event::Memory(id, memory)) => {
                        let asked = hosts.iter_mut().find(|(host, _)| host.id == id);
                        asked.into_iter().for_each(|it| it.1 = Some(memory.clone()));
                    }
                    Some(Event::Left(id)) => hosts.retain(|(host, _)| host.id != id),
                    _ => {}
                }
            }
        };
        let _ = timeout(NODE_PATIENCE, gather).await;
        let described = hosts.into_iter().map(|(host, memory)| pb::Node {
            unresponsive: memory.is_none(),
            memory_bytes: memory.as_ref().map_or(0, |memory| memory.resident_bytes),
            free_bytes: memory.map_or(0, |memory| memory.free_bytes),
            ..host.describe()
        });
        described.collect()
    }

    /// In Prometheus's text format.
    pub async fn metrics(&self) -> String {
        let nodes = self.survey_nodes().await;
        let networks: Vec<_> = self.registry.all().iter().map(|it| it.glance()).collect();
        let registry = Registry::new_custom(Some("neurond".into()), None).expect(VALID);
        let add = |collector: Box<dyn Collector>| registry.register(collector).expect(VALID);
        let gauge = |name: &str, help: &str, labels: &[&str]| {
            let gauges = IntGaugeVec::new(Opts::new(name, help), labels).expect(VALID);
            add(Box::new(gauges.clone()));
            move |labels: &[&str], value: u64| {
                gauges.with_label_values(labels).set(value.try_into().unwrap_or(i64::MAX));
            }
        };
        let sum = |of: fn(&pb::Network) -> u64| networks.iter().map(of).sum();
        for (name, help, value) in [
            ("neurons", "Living neurons, over all networks.", sum(|it| it.neurons.into())),
            ("synapses", "Synapses, over all networks.", sum(|it| it.synapses)),
            ("networks", "Networks.", sum(|_| 1)),
            ("networks_running", "Networks whose clock is moving.", sum(|it| it.running.into())),
            ("networks_recovering", "Networks being rebuilt.", sum(|it| it.recovering.into())),
            ("nodes", "Connected nodes.", nodes.len() as u64),
            ("coordinator_memory_bytes", "Memory that the coordinator holds.", memory::resident()),
        ] {
            gauge(name, help, &[])(&[], value);
        }
        for (name, help, value) in NODE_GAUGES {
            let set = gauge(name, help, &["node"]);
            nodes.iter().for_each(|node| set(&[&node.name], value(node)));
        }
        let it = self.members().activity.clone();
        for counter in [it.ticks, it.spikes, it.routed_bytes, it.recoveries] {
            add(Box::new(counter));
        }
        add(Box::new(it.call_times));
        add(Box::new(self.registry.cluster.durable.sync_times()));
        TextEncoder.encode_to_string(&registry.gather()).expect(VALID)
    }
}
