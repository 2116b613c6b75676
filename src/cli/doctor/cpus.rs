//! Checks the CPUs' frequency governor, pinning and quota.

use std::path::Path;

use super::Plan;
use super::finding::{Advice, CheckResult};
use super::host::Host;
use muster_engine::CpuList;

fn file_of(cpu: usize, name: &str) -> String {
    format!("/sys/devices/system/cpu/cpu{cpu}/{name}")
}

pub fn governor(host: &Host, plan: &Plan) -> CheckResult {
    let read = |cpu| Some((cpu, host.read(&file_of(cpu, "cpufreq/scaling_governor")).ok()?));
    let mut governors: Vec<(usize, String)> = plan.shard_cpus.iter().filter_map(read).collect();
    if governors.is_empty() {
        return Err("this kernel does not set CPU frequencies, as in most virtual machines".into());
    }
    governors.retain(|(_, name)| name != "performance");
    let Some((_, name)) = governors.first() else {
        return Ok(Advice::Fine("every shard's CPU is set to performance".to_owned()));
    };
    let slow = CpuList::from_iter(governors.iter().map(|&(cpu, _)| cpu));
    Ok(Advice::Warn {
        found: format!("CPU {slow} slows down when idle ({name})"),
        remedy: format!("`cpupower --cpu {slow} frequency-set --governor performance`"),
    })
}

pub fn affinity(host: &Host, plan: &Plan, pinning: &std::io::Result<()>) -> CheckResult {
    let Plan { allowed_cpus, shard_cpus, is_reserved, .. } = plan;
    let warn = |found, remedy: &str| Ok(Advice::Warn { found, remedy: remedy.to_owned() });
    if let Err(error) = pinning {
        if !is_reserved {
            return warn("threads cannot be pinned".to_owned(), "allow sched_setaffinity");
        }
        let remedy = format!("choose --cpus from {allowed_cpus}, or from isolated CPUs");
        return Ok(Advice::Fail { found: error.to_string(), remedy });
    }
    if let Some(quota) =
        quota(host).filter(|&quota| quota < allowed_cpus.len().max(shard_cpus.len()) as f64)
    {
        return warn(
            format!("a quota of {quota} CPUs pauses every shard whenever it is used up"),
            "limit the server by a CPU set (AllowedCPUs=, --cpuset-cpus) in place of the quota",
        );
    }
    let spare = allowed_cpus.without(shard_cpus);
    if !is_reserved {
        return Ok(Advice::Fine(format!("shards run on CPU {shard_cpus}, beside the workers")));
    }
    if spare.is_empty() {
        return warn(
            "no CPU is left for hashing passwords and for the store".to_owned(),
            "leave at least one CPU out of --cpus",
        );
    }
    let shares_core = |&cpu: &usize| {
        host.read::<CpuList>(&file_of(cpu, "topology/thread_siblings_list"))
            .is_ok_and(|siblings| siblings.iter().any(|one| one < cpu && shard_cpus.contains(one)))
    };
    let twins = CpuList::from_iter(shard_cpus.iter().filter(shares_core));
    if !twins.is_empty() {
        return warn(
            format!("CPU {twins} shares a physical core with another shard"),
            &format!("--cpus {}", shard_cpus.without(&twins)),
        );
    }
    Ok(Advice::Fine(format!("shards run on CPU {shard_cpus}, and the workers on {spare}")))
}

/// The tightest `cpu.max` of this process's cgroup and those above it, in CPUs.
fn quota(host: &Host) -> Option<f64> {
    let group = host.labelled("/proc/self/cgroup", "0::").ok()?;
    let quotas = Path::new(&group).ancestors().filter_map(|group| {
        let text: String = host.read(&format!("/sys/fs/cgroup{}/cpu.max", group.display())).ok()?;
        let (time, period) = text.split_once(' ')?;
        Some(time.parse::<f64>().ok()? / period.parse::<f64>().ok()?)
    });
    quotas.min_by(f64::total_cmp)
}
