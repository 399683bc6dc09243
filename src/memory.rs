//! How much memory this process holds, and how much more it can take.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use sysinfo::{MemoryRefreshKind, Process, ProcessRefreshKind, ProcessesToUpdate, System};

use crate::link::Memory;

/// Containers on one kernel have host names of their own, but share its boot id and its memory.
static MACHINE: LazyLock<String> = LazyLock::new(|| {
    let boot_id = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok();
    boot_id.or_else(System::host_name).unwrap_or_default().trim().to_owned()
});

/// Where a version of Linux's control groups keeps its figures.
struct Cgroups {
    /// As /proc/self/cgroup names it; also its folder.
    controller: &'static str,
    limit_file: &'static str,
    /// The line of `memory.stat` that leaves out cached files, which give way when memory is short.
    usage_line: &'static str,
}

const CGROUPS: [Cgroups; 2] = [
    Cgroups { controller: "", limit_file: "memory.max", usage_line: "anon " },
    Cgroups { controller: "memory", limit_file: "memory.limit_in_bytes", usage_line: "total_rss " },
];

pub fn measure() -> Memory {
    let mut system = System::new();
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    // A platform that does not tell is no reason to refuse every request.
    let machine_free_bytes =
        if system.total_memory() == 0 { u64::MAX } else { system.available_memory() };
    let membership = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let room = room_below_limits(Path::new("/sys/fs/cgroup"), &membership);
    let free_bytes = room.unwrap_or(u64::MAX).min(machine_free_bytes);
    Memory { machine: MACHINE.clone(), machine_free_bytes, free_bytes, ..Memory::default() }
}

/// 0 on a platform that does not tell.
pub fn resident() -> u64 {
    let Ok(pid) = sysinfo::get_current_pid() else { return 0 };
    let (mut system, wanted) = (System::new(), ProcessRefreshKind::nothing().without_tasks());
    system.refresh_processes_specifics(
        ProcessesToUpdate::Some(&[pid]),
        false,
        wanted.with_memory(),
    );
    system.process(pid).map_or(0, Process::memory)
}

/// The least room in the process's control group and those above it. A container sees its own
/// group at the root; a systemd service sees it further down.
fn room_below_limits(root: &Path, membership: &str) -> Option<u64> {
    let room = |line: &str| {
        let (controller, group) = line.split_once(':')?.1.split_once(":/")?;
        let version = CGROUPS.iter().find(|version| version.controller == controller)?;
        let folders = Path::new(group).ancestors().map(|group| root.join(controller).join(group));
        folders.filter_map(|folder| version.room(&folder)).min()
    };
    membership.lines().filter_map(room).min()
}

impl Cgroups {
    fn room(&self, folder: &Path) -> Option<u64> {
        let read = |file| fs::read_to_string(folder.join(file)).ok();
        let limit: u64 = read(self.limit_file)?.trim().parse().ok()?;
        let stat = read("memory.stat")?;
        let usage = stat.lines().find_map(|line| line.strip_prefix(self.usage_line))?;
        Some(limit.saturating_sub(usage.parse().ok()?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_limit_above_the_process_counts() {
        let root = tempfile::tempdir().unwrap();
        for (group, limit_file, limit, stat) in [
            ("slice", "memory.max", "1000\n", "anon 400\nfile 500\n"),
            ("slice/service", "memory.max", "max\n", "anon 100\n"),
            ("slice/tight", "memory.max", "300\n", "anon_thp 0\nanon 100\n"),
            ("memory", "memory.limit_in_bytes", "80\n", "rss 1\ntotal_rss 30\n"),
        ] {
            let folder = root.path().join(group);
            fs::create_dir_all(&folder).unwrap();
            fs::write(folder.join(limit_file), limit).unwrap();
            fs::write(folder.join("memory.stat"), stat).unwrap();
        }
        let room = |membership| room_below_limits(root.path(), membership);
        assert_eq!(room("0::/slice/service\n"), Some(600));
        assert_eq!(room("0::/slice/tight\n"), Some(200));
        assert_eq!(room("5:cpu:/\n4:memory:/docker/0123\n0::/\n"), Some(50));
        assert_eq!(room("0::/\n"), None);
    }
}
