//! How much more memory this process can take.

use std::fs;
use std::sync::LazyLock;

use sysinfo::{MemoryRefreshKind, System};

use crate::link::Memory;

/// Containers on one kernel have host names of their own, but share its boot id and its memory.
static MACHINE: LazyLock<String> = LazyLock::new(|| {
    let boot_id = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok();
    boot_id.or_else(System::host_name).unwrap_or_default().trim().to_owned()
});

pub fn measure() -> Memory {
    let mut system = System::new();
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    let machine = MACHINE.clone();
    if system.total_memory() == 0 {
        // The platform does not tell, which is no reason to refuse every request.
        return Memory { machine, machine_free_bytes: u64::MAX, free_bytes: u64::MAX };
    }
    let machine_free_bytes = system.available_memory();
    // A container's own count of free memory treats cached files as taken, though they give way.
    let below_limit = system.cgroup_limits().map(|cap| cap.total_memory.saturating_sub(cap.rss));
    let free_bytes = below_limit.unwrap_or(u64::MAX).min(machine_free_bytes);
    Memory { machine, machine_free_bytes, free_bytes }
}
