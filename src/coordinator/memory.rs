//! Refuses growth that the nodes have no memory for, before anything is allocated.

use super::shards::Shards;
use super::sync::lock;
use crate::error::{Error, Kind, Result};
use crate::link::Memory;
use crate::order::HostId;

/// The growth that goes unchecked between two looks, and so must be left free at each.
const UNCHECKED_BYTES: u64 = 16 << 20;

/// Each node's estimated growth if the network is forked.
pub fn of_a_copy(shards: &Shards) -> Vec<(HostId, u64)> {
    shards.occupied().map(|(host, bytes)| (host.id, bytes)).collect()
}

/// Whether closing the shards would free memory that a check could miss.
pub fn is_large(shards: &Shards) -> bool {
    total(shards.occupied().map(|(_, bytes)| bytes)) > UNCHECKED_BYTES
}

/// Asks the nodes once enough growth has gathered on them, from all networks.
pub async fn admit(shards: &mut Shards, growth: &[(HostId, u64)]) -> Result<()> {
    let is_slight = lock(&shards.members().reservations).let_pass(growth, UNCHECKED_BYTES);
    if is_slight { Ok(()) } else { ask_and_check(shards, growth).await }
}

/// What is granted stays reserved until [`Shards::release_memory`].
async fn ask_and_check(shards: &mut Shards, growth: &[(HostId, u64)]) -> Result<()> {
    let mut hosts: Vec<_> = growth.iter().map(|&(host, _)| host).collect();
    hosts.sort_unstable();
    hosts.dedup();
    let members = shards.members().clone();
    let asked = lock(&members.reservations).clone();
    let reports = shards.memory(&hosts).await?;
    let mut reservations = lock(&members.reservations);
    let needs = hosts.iter().map(|&host| {
        let node = members.host(host)?.hello.name.clone();
        let (_, report) = reports.iter().find(|(reporter, _)| *reporter == host)?;
        let bytes = total(growth.iter().filter(|it| it.0 == host).map(|it| it.1));
        Some(Need { host, node, bytes, memory: reservations.net_of_grants(&asked, host, report) })
    });
    let Some(needs) = needs.collect::<Option<Vec<_>>>() else {
        return Err(shards.fail(Error::new(Kind::Unavailable, "", "a node left the cluster")));
    };
    check(&needs)?;
    for Need { host, bytes, memory, .. } in needs {
        reservations.grant(host, &memory.machine, bytes);
        shards.note_reserved(host, bytes);
    }
    Ok(())
}

struct Need {
    host: HostId,
    node: String,
    bytes: u64,
    memory: Memory,
}

fn check(needs: &[Need]) -> Result<()> {
    for Need { node, bytes, memory, .. } in needs {
        check_fits(*bytes, memory.free_bytes, || format!("node {node:?}"))?;
    }
    for Need { memory, .. } in needs {
        let neighbours = || needs.iter().filter(|need| need.memory.machine == memory.machine);
        check_fits(total(neighbours().map(|need| need.bytes)), memory.machine_free_bytes, || {
            let nodes: Vec<_> = neighbours().map(|need| format!("{:?}", need.node)).collect();
            format!("the machine of nodes {}", nodes.join(", "))
        })?;
    }
    Ok(())
}

fn check_fits(bytes: u64, free_bytes: u64, place: impl Fn() -> String) -> Result<()> {
    let needed = bytes.saturating_add(UNCHECKED_BYTES);
    if needed <= free_bytes {
        return Ok(());
    }
    let message = format!(
        "this needs about {} MiB of memory on {}, which has {} MiB free; make it smaller, \
         delete other networks, or spread the network over more machines",
        needed.div_ceil(1 << 20),
        place(),
        free_bytes >> 20
    );
    Err(Error::new(Kind::Exhausted, "", message))
}

fn total(bytes: impl Iterator<Item = u64>) -> u64 {
    bytes.fold(0, u64::saturating_add)
}
