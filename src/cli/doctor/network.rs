//! Checks socket buffers, the listen backlog and RLink's port.

use super::Plan;
use super::finding::{Advice, CheckResult};
use super::host::{Capability, Host};
use muster_engine::UDP_BUFFER_BYTES;

/// Enough for the players who reconnect at once after a restart.
const BACKLOG_WANTED: usize = 4096;
/// The value to assume if `net.ipv4.ip_unprivileged_port_start` is missing.
const FIRST_UNPRIVILEGED_PORT: u32 = 1024;
const TCP_LISTEN: &str = "0A";

pub fn socket_buffers(host: &Host) -> CheckResult {
    at_least(host, &["net.core.rmem_max", "net.core.wmem_max"], UDP_BUFFER_BYTES)
}

pub fn listen_backlog(host: &Host) -> CheckResult {
    at_least(host, &["net.core.somaxconn"], BACKLOG_WANTED)
}

fn at_least(host: &Host, sysctls: &[&str], wanted: usize) -> CheckResult {
    let (mut values, mut changes) = (Vec::new(), String::new());
    for name in sysctls {
        let value: usize = host.sysctl(name)?;
        values.push(format!("{name} is {value}"));
        if value < wanted {
            changes += &format!(" {name}={wanted}");
        }
    }
    let found = values.join(", ");
    if changes.is_empty() {
        return Ok(Advice::Fine(found));
    }
    let remedy = format!("`sysctl -w{changes}`, and the same in /etc/sysctl.d");
    Ok(Advice::Warn { found, remedy })
}

/// Reads `/proc` and does not bind the port, so it cannot disturb a server that is starting.
pub fn rlink_port(host: &Host, plan: &Plan) -> CheckResult {
    if !plan.config.is_on(crate::server::Protocol::Rlink) {
        return Ok(Advice::Fine("rlink is not among the protocols".to_owned()));
    }
    let port = plan.config.ports.0["rlink"];
    let first_free =
        host.sysctl("net.ipv4.ip_unprivileged_port_start").unwrap_or(FIRST_UNPRIVILEGED_PORT);
    if (1..first_free).contains(&port.into()) && !host.has(Capability::NetBindService) {
        return Ok(Advice::Warn {
            found: format!("this user may not listen on port {port}"),
            remedy: "`setcap cap_net_bind_service=+ep` on the muster binary, or \
                     AmbientCapabilities=CAP_NET_BIND_SERVICE in the unit"
                .to_owned(),
        });
    }
    let ipv6: String = host.read("/proc/net/tcp6").unwrap_or_default();
    if has_listener(&host.read::<String>("/proc/net/tcp")?, port) || has_listener(&ipv6, port) {
        return Ok(Advice::Warn {
            found: format!("a process already listens on port {port}"),
            remedy: format!(
                "unless `ss -ltnp 'sport = {port}'` shows Muster, stop it or --bind another address"
            ),
        });
    }
    Ok(Advice::Fine(format!("port {port} is permitted and free")))
}

fn has_listener(table: &str, port: u16) -> bool {
    let suffix = format!(":{port:04X}");
    table.lines().any(|row| {
        let columns = Vec::from_iter(row.split_whitespace());
        matches!(columns[..], [_, local, _, TCP_LISTEN, ..] if local.ends_with(&suffix))
    })
}
