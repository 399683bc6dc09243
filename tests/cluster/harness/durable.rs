//! A cluster whose coordinator comes back on the same address and data folder.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::{Api, Process, neurond, wait_until};

pub struct DurableCluster {
    /// Removing one kills it.
    pub nodes: BTreeMap<String, Process>,
    coordinator: Option<Process>,
    address: String,
    flags: Vec<String>,
    folder: TempDir,
}

impl DurableCluster {
    /// Starts a coordinator with these flags, and nodes named `node-1`, `node-2` and so on.
    pub fn start(nodes: usize, flags: &[&str]) -> Self {
        let mut cluster = Self {
            nodes: BTreeMap::new(),
            coordinator: None,
            address: "127.0.0.1:0".into(),
            flags: flags.iter().map(|&flag| flag.into()).collect(),
            folder: TempDir::new().unwrap(),
        };
        cluster.restart_coordinator();
        (1..=nodes).for_each(|number| cluster.restart_node(&format!("node-{number}")));
        cluster.wait_for_nodes();
        cluster
    }

    pub fn api(&self) -> Api {
        Api::new(&self.address)
    }

    pub fn coordinator(&self) -> &Process {
        self.coordinator.as_ref().expect("the coordinator runs")
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Sends SIGKILL to the coordinator, if there is one, and starts another.
    pub fn restart_coordinator(&mut self) {
        self.coordinator = None;
        let mut command = neurond(&["coordinator", "--listen", &self.address, "--data-dir"]);
        let coordinator = Process::start(command.arg(self.folder()).args(&self.flags));
        self.address.clone_from(&coordinator.address);
        self.coordinator = Some(coordinator);
    }

    /// The same for a node, which may not have joined yet on return.
    pub fn restart_node(&mut self, name: &str) {
        self.nodes.remove(name);
        self.nodes.insert(name.into(), Process::node(&self.address, name, 1));
    }

    pub fn wait_for_nodes(&self) {
        let api = self.api();
        wait_until("the nodes are listed", || api.node_names().iter().eq(self.nodes.keys()));
    }
}

/// The files of a folder, with their sizes. One that is being deleted may be left out.
pub fn files_in(folder: &Path) -> BTreeMap<PathBuf, u64> {
    let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
    entries.filter_map(|entry| Some((entry.path(), entry.metadata().ok()?.len()))).collect()
}

pub fn bytes_in(folder: &Path) -> u64 {
    files_in(folder).values().sum()
}
