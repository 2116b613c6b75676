//! Checks this process's resource limits, which a server started in the same way would inherit.

use super::Plan;
use super::finding::{Advice, CheckResult};
use super::host::{Capability, Host};
use muster_engine::LOCKED_KIB_PER_SHARD;

/// The descriptors needed for listeners, rings, the database and recordings.
const SPARE_DESCRIPTORS: u64 = 1024;
/// glommio registers a small buffer with three rings, and each is charged for its whole huge page.
const HUGE_PAGE_KIB_PER_SHARD: u64 = 3 * 2048;

pub fn locked_memory(host: &Host, plan: &Plan) -> CheckResult {
    let limit = host.limit("Max locked memory")?.soft;
    if limit == u64::MAX || host.has(Capability::IpcLock) {
        return Ok(Advice::Fine("no limit applies".to_owned()));
    }
    let has_huge_pages = (host.read::<String>("/sys/kernel/mm/transparent_hugepage/enabled"))
        .is_ok_and(|modes| !modes.contains("[never]"));
    let per_shard = LOCKED_KIB_PER_SHARD + if has_huge_pages { HUGE_PAGE_KIB_PER_SHARD } else { 0 };
    let (kib, needed) = (limit >> 10, per_shard * plan.shard_cpus.len() as u64);
    let found = format!("{kib} KiB may be locked, and the rings take up to {needed} KiB");
    if kib >= needed {
        return Ok(Advice::Fine(found));
    }
    let remedy = format!("`ulimit -l {needed}`, or LimitMEMLOCK={needed}K in the unit");
    Ok(Advice::Warn { found, remedy })
}

/// Only the hard limit matters, because the server raises its soft limit.
pub fn open_files(host: &Host, plan: &Plan) -> CheckResult {
    let hard = host.limit("Max open files")?.hard;
    let needed = u64::from(plan.config.limits.tcp_connections.get()) + SPARE_DESCRIPTORS;
    let found = format!("the hard limit is {hard}, and limits.tcp_connections needs {needed}");
    if hard >= needed {
        return Ok(Advice::Fine(found));
    }
    let remedy = format!(
        "`ulimit -Hn {needed}` as root, LimitNOFILE={needed} in the unit, or fewer connections"
    );
    Ok(Advice::Warn { found, remedy })
}
