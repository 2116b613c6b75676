//! Checks that `serve --xdp` would be accepted, and that every shard would have a queue.

use super::Plan;
use super::finding::{Advice, CheckResult};
use muster_engine::{Xdp, XdpError};

/// Returns how many shards would have a queue, which is none if no interface is named.
pub fn probe(plan: &Plan) -> Result<usize, XdpError> {
    match &plan.xdp {
        Some(interface) => Xdp::check(interface, plan.shard_cpus.len()),
        None => Xdp::check_permitted().map(|()| 0),
    }
}

pub fn check(plan: &Plan, probe: &Result<usize, XdpError>) -> CheckResult {
    let shards = plan.shard_cpus.len();
    Ok(match (&plan.xdp, probe) {
        (None, Ok(_)) => Advice::Fine(
            "AF_XDP is supported and permitted; add --xdp INTERFACE to check an interface"
                .to_owned(),
        ),
        (None, Err(error)) => Advice::Fine(format!("only --xdp needs it, but {error}")),
        (Some(_), Err(error)) => Advice::Fail { found: error.to_string(), remedy: error.remedy() },
        (Some(interface), &Ok(queues)) if queues < shards => Advice::Warn {
            found: format!(
                "{interface} has a transmit queue for only {queues} of the {shards} shards"
            ),
            remedy: format!("`ethtool -L {interface} combined {shards}`"),
        },
        (Some(interface), Ok(_)) => Advice::Fine(format!(
            "AF_XDP is supported and permitted, and {interface} has a transmit queue for each shard"
        )),
    })
}
