//! The ways in which a network is stored and built again, none of which may change it.

use serde_json::json;
use tempfile::TempDir;

use super::{Api, DurableCluster, neurond, wait_until};

#[derive(Clone, Copy, Debug)]
pub enum Upheaval {
    KillCoordinator,
    KillNode,
    Fork,
    Restore,
    SaveAndLoad,
    Drain,
}

impl Upheaval {
    /// Those that replay the log come first, while no checkpoint has shortened it.
    pub const ALL: [Self; 6] = [
        Self::KillCoordinator,
        Self::KillNode,
        Self::Fork,
        Self::Restore,
        Self::SaveAndLoad,
        Self::Drain,
    ];

    /// Gives a client on the network, once that is whole again.
    pub fn strike(self, cluster: &mut DurableCluster, network: &str) -> Api {
        let net = cluster.api().on(network);
        let host = net.call("GetNetwork", json!({}))["nodes"][0].as_str().unwrap().to_owned();
        match self {
            Self::KillCoordinator => cluster.restart_coordinator(),
            Self::KillNode => cluster.restart_node(&host),
            Self::Fork => {
                for (original, copy) in [(network, "copy"), ("copy", network)] {
                    net.on(original).call("ForkNetwork", json!({"name": copy}));
                    net.on(original).call("DeleteNetwork", json!({}));
                }
            }
            Self::Restore => {
                net.call("Checkpoint", json!({"name": "kept", "overwrite": true}));
                net.call("Restore", json!({"name": "kept"}));
            }
            Self::SaveAndLoad => {
                let (folder, url) = (TempDir::new().unwrap(), cluster.coordinator().url());
                for arguments in [["save", network], ["load", "--replace"]] {
                    let mut command = neurond(&arguments);
                    command.arg(folder.path().join("saved")).args(["--server", &url]);
                    let output = command.output().unwrap();
                    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
                }
            }
            Self::Drain => {
                net.call("DrainNode", json!({"node": host}));
                cluster.restart_node(&host);
            }
        }
        cluster.wait_for_nodes();
        let net = cluster.api().on(network);
        wait_until("the network is whole", || {
            net.call("GetNetwork", json!({}))["recovering"] == false
        });
        net
    }
}
