//! How much memory this process can still have.

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use crate::error::{Error, Result, count};

/// Less than this is taken to be there, since asking the system takes longer than solving a small model.
const SMALL_BYTES: f64 = 2e8;

/// Refuses work that needs more memory than is free. `key` is what makes it large.
pub fn check_memory(key: &str, bytes: f64, hint: &str) -> Result<()> {
    shortage(bytes).map_or(Ok(()), |shortage| Err(Error::invalid(key, format!("this {shortage}"), hint)))
}

/// If so many bytes are not free, the end of a sentence that says so.
pub(crate) fn shortage(bytes: f64) -> Option<String> {
    let free = (bytes > SMALL_BYTES).then(free_bytes).flatten().filter(|&free| bytes > free)?;
    let needed =
        if bytes < 1e10 { format!("{:.1}", (bytes / 1e8).ceil() / 10.0) } else { count(bytes / 1e9) };
    Some(format!("needs about {needed} GB of memory, and {:.1} GB are free", (free / 1e8).floor() / 10.0))
}

/// The least that the machine, the process's container or batch job, and `ulimit -v` leave.
fn free_bytes() -> Option<f64> {
    let (mut system, id) = (System::new().ok()?, sysinfo::get_current_pid().ok()?);
    system.refresh_memory();
    let wanted = ProcessRefreshKind::nothing().without_tasks().with_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[id]), false, wanted);
    let process = system.process(id);
    let (held, mapped) = process.map_or((0, 0), |process| (process.memory(), process.virtual_memory()));
    let group = process.and_then(|process| process.cgroup_limits()).or_else(|| system.cgroup_limits());
    let limits = [
        Some(system.available_memory()).filter(|&bytes| bytes > 0),
        group.map(|group| group.total_memory.saturating_sub(held)),
        address_space().map(|most| most.saturating_sub(mapped)),
    ];
    limits.into_iter().flatten().min().map(|bytes| bytes as f64)
}

/// The limit of `ulimit -v`, on Linux.
fn address_space() -> Option<u64> {
    let limits = std::fs::read_to_string("/proc/self/limits").ok()?;
    limits.split_once("Max address space")?.1.split_whitespace().next()?.parse().ok()
}
