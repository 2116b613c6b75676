//! Checks which CPUs handle the network cards' interrupts.

use std::collections::BTreeMap;

use super::Plan;
use super::finding::{Advice, CheckResult};
use super::host::Host;
use muster_engine::CpuList;

/// A card with one queue has up to this many: receive, send and configuration.
const SINGLE_QUEUE_INTERRUPTS: usize = 3;

pub fn check(host: &Host, plan: &Plan) -> CheckResult {
    let cards = host.list("/sys/class/net");
    let numbers = cards.iter().flat_map(|card| interrupts_of(host, card));
    let routes = BTreeMap::from_iter(numbers.filter_map(|irq| Some((irq, cpus_of(host, irq)?))));
    if routes.is_empty() {
        return Err("no network card's interrupts are visible, as in a container".to_owned());
    }
    let spare = plan.allowed_cpus.without(&plan.shard_cpus);
    let disturbs = |cpus: &CpuList| cpus.iter().any(|cpu| plan.shard_cpus.contains(cpu));
    let disturbing = routes.iter().filter(|(_, cpus)| disturbs(cpus));
    let disturbing = Vec::from_iter(disturbing.map(|(irq, _)| irq.to_string())).join(", ");
    if plan.is_reserved && !spare.is_empty() && !disturbing.is_empty() {
        return Ok(Advice::Warn {
            found: format!("network interrupts {disturbing} land on the shards' CPUs"),
            remedy: format!(
                "`echo {spare} > /proc/irq/N/smp_affinity_list` for each, and \
                 IRQBALANCE_BANNED_CPULIST={} if irqbalance runs",
                plan.shard_cpus
            ),
        });
    }
    let used = CpuList::from_iter(routes.values().flat_map(CpuList::iter));
    let found = format!("{} network interrupts land on CPU {used}", routes.len());
    let burdens_one_shard = used.len() == 1 && disturbs(&used) && plan.shard_cpus.len() > 1;
    if burdens_one_shard && routes.len() > SINGLE_QUEUE_INTERRUPTS {
        let remedy = "run irqbalance, or give each its own CPU in /proc/irq/N/smp_affinity_list";
        return Ok(Advice::Warn { found, remedy: remedy.to_owned() });
    }
    Ok(Advice::Fine(found))
}

fn interrupts_of(host: &Host, card: &str) -> Vec<u32> {
    let device = format!("/sys/class/net/{card}/device");
    // A virtio card's interrupts belong to the PCI device above it.
    let is_virtio = std::fs::read_link(host.path(&device)).is_ok_and(|target| {
        target.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"virtio"))
    });
    let names = host.list(&format!("{device}/{}msi_irqs", if is_virtio { "../" } else { "" }));
    names.iter().flat_map(|name| name.parse()).collect()
}

fn cpus_of(host: &Host, irq: u32) -> Option<CpuList> {
    let read = |name| host.read(&format!("/proc/irq/{irq}/{name}")).ok();
    read("effective_affinity_list").or_else(|| read("smp_affinity_list"))
}
