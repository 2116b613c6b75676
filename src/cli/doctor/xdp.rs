//! Checks that `serve --xdp` would be accepted, and that every shard would have a queue.

use super::Plan;
use super::finding::{Advice, CheckResult};
use crate::protocols::Protocol;
use muster_engine::{Xdp, XdpError};
use muster_model::player_shards;

/// Returns how many shards would have a queue, which is none if no interface is named.
pub fn probe(plan: &Plan) -> Result<usize, XdpError> {
    match &plan.xdp {
        Some(interface) => Xdp::check(interface, sending_shards(plan)),
        None => Xdp::check_permitted().map(|()| 0),
    }
}

pub fn check(plan: &Plan, probe: &Result<usize, XdpError>) -> CheckResult {
    let shards = sending_shards(plan);
    let has_matrix =
        plan.config.is_on(Protocol::Matrix) && plan.config.open_port("matrix").is_some();
    Ok(match (&plan.xdp, probe) {
        (None, Ok(_)) => Advice::Fine(
            "AF_XDP is supported and permitted; add --xdp INTERFACE to check an interface"
                .to_owned(),
        ),
        (None, Err(error)) => Advice::Fine(format!("only --xdp needs it, but {error}")),
        (Some(_), _) if !has_matrix => Advice::Fail {
            found: "--xdp sends only Matrix datagrams, and Matrix is off".to_owned(),
            remedy: "add `matrix` to `protocols`, or leave --xdp out".to_owned(),
        },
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

fn sending_shards(plan: &Plan) -> usize {
    player_shards(plan.shard_cpus.len()).len()
}
