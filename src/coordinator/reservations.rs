//! Memory that has been granted, and may not show in a node's report yet.

use std::collections::BTreeMap;

use crate::link::Memory;
use crate::order::HostId;

/// Running totals, which may wrap.
#[derive(Clone, Default)]
struct Account {
    machine: String,
    granted: u64,
    released: u64,
    /// The estimated growth since the node last had room for a grant.
    unchecked: u64,
}

#[derive(Clone, Default)]
pub struct Reservations(BTreeMap<HostId, Account>);

impl Reservations {
    /// A node's report, less every grant that was not yet released when the node was `asked`.
    pub fn net_of_grants(&self, asked: &Self, host: HostId, report: &Memory) -> Memory {
        let mut memory = report.clone();
        for (id, account) in &self.0 {
            let released = asked.0.get(id).map_or(0, |earlier| earlier.released);
            let unseen = account.granted.wrapping_sub(released);
            if account.machine == memory.machine {
                memory.machine_free_bytes = memory.machine_free_bytes.saturating_sub(unseen);
            }
            if *id == host {
                memory.free_bytes = memory.free_bytes.saturating_sub(unseen);
            }
        }
        memory
    }

    /// Notes growth that needs no look at the nodes, if they have had at most `slack` with it.
    pub fn let_pass(&mut self, growth: &[(HostId, u64)], slack: u64) -> bool {
        let growing = || growth.iter().filter(|&&(_, bytes)| bytes > 0);
        let hosts = self.0.iter().filter(|(id, _)| growing().any(|(host, _)| host == *id));
        let earlier = hosts.map(|(_, account)| account.unchecked);
        let passes = earlier.chain(growing().map(|it| it.1)).fold(0, u64::saturating_add) <= slack;
        if passes {
            growing().for_each(|&(host, bytes)| self.0.entry(host).or_default().unchecked += bytes);
        }
        passes
    }

    pub fn grant(&mut self, host: HostId, machine: &str, bytes: u64) {
        let account = self.0.entry(host).or_default();
        (account.machine, account.unchecked) = (machine.into(), 0);
        account.granted = account.granted.wrapping_add(bytes);
    }

    /// The node has allocated those bytes, or never will.
    pub fn release(&mut self, host: HostId, bytes: u64) {
        if let Some(account) = self.0.get_mut(&host) {
            account.released = account.released.wrapping_add(bytes);
        }
    }

    pub fn forget(&mut self, host: HostId) {
        self.0.remove(&host);
    }
}
