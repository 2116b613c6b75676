//! Registers RLink with the server: its ports, queues, certificates, discovery and relay probes.

use std::collections::BTreeSet;
use std::io;
use std::net::IpAddr;
use std::sync::{Arc, Weak};

use super::certificates::{keep_renewing, load_certificate};
use super::config::RlinkConfig;
use super::discovery::Discovery;
use super::handler::Rlink;
use super::mail::Mail;
use super::relay_probes;
use crate::protocols::SharedSettings;
use crate::protocols::config::{InvalidValue, LadderConfig, QueueConfig, is_public};
use crate::protocols::lanes::Audience;
use crate::protocols::registration::{
    HostSetup, NodeSetup, Port, PortKind, PortNumbers, Registration, RunningServer, Task,
};
use crate::protocols::web::WebFront;
use muster_model::{Game, QueueRules, Rules};

impl Registration for RlinkConfig {
    fn ports(&self) -> Vec<Port> {
        let fallback_warning = ", where Age of Empires II will not look";
        vec![
            Port { fallback_warning, ..Port::new("rlink", Some(443), PortKind::CustomTls) },
            Port::new("rlink_plain", None, PortKind::Plain),
            Port::new("rlink_discovery", Some(31978), PortKind::Other),
        ]
    }

    fn add_fronts(&self, node: &mut NodeSetup) -> io::Result<()> {
        let notice = |id, node: Option<&_>| Mail::Link(id, node.is_some());
        let lanes = node.lanes.between_nodes(Audience::EveryShard, notice);
        let root = node.certificates.get("rlink").map(|one| one.root.clone()).unwrap_or_default();
        let parts = lanes.into_iter().map(|lane| (lane, root.clone()));
        node.add_front_with(&["rlink", "rlink_plain"], parts, |(lane, root), setup| {
            WebFront::new(Rlink::new(lane, root, setup), setup)
        });
        Ok(())
    }

    fn check(&self, queues: &[QueueConfig]) -> Result<(), InvalidValue> {
        self.check_table().map_err(|invalid| invalid.within("rlink"))?;
        let added = self.queue_configs();
        let has_twin = |queue: &QueueConfig| added.iter().any(|other| other.name == queue.name);
        queues.iter().position(has_twin).map_or(Ok(()), |index| {
            let text =
                format!("two queues are named {:?}; one of them is RLink's", queues[index].name);
            Err(InvalidValue::new(format!("queues.{index}.name"), text))
        })
    }

    fn restart_keys(&self) -> &'static [&'static str] {
        &["rlink.single_certificate"]
    }

    /// Setting `ports.rlink` does not turn RLink on: it may have been moved only to free port 443.
    fn public_objection(&self, bind: IpAddr, ports: &PortNumbers) -> Option<String> {
        let is_wanted =
            self.is_configured() || ports.get("rlink_plain").is_some_and(|&port| port != 0);
        (!is_wanted).then(|| format!(
            "rlink (Age of Empires II) is off on {bind}, since it cannot tell who is logging in; to serve it, set rlink.allowed_ids, or list rlink in --protocols or the key protocols"
        ))
    }

    fn games(&self) -> &'static [Game] {
        &[Game::Rlink]
    }

    fn queues(&self, silent_relays: &BTreeSet<Arc<str>>) -> Vec<Arc<QueueRules>> {
        self.queue_entries(&self.relays(silent_relays)).into_iter().map(|one| one.rules).collect()
    }

    fn ladders(&self) -> Vec<LadderConfig> {
        self.ladder_configs()
    }

    fn set_rules(&self, rules: &mut Rules, _: &SharedSettings) {
        rules.platforms = self.platform_rules();
    }

    fn open(&self, host: &mut HostSetup) -> anyhow::Result<()> {
        let now = std::time::SystemTime::now();
        let certificate = load_certificate(host.data_dir, self.single_certificate, now)?;
        if !self.single_certificate {
            host.tasks.push(keep_renewing(certificate.identity.clone(), host.data_dir)?);
        }
        host.certificates.insert("rlink", certificate);
        if let Some(address) =
            (host.address_of)("rlink_discovery").filter(|one| is_public(one.ip()))
        {
            let socket = host.descriptors.single("rlink_discovery", || Discovery::bind(address));
            match socket.and_then(|socket| Discovery::start(socket, address.ip(), host.server_id)) {
                Ok(discovery) => {
                    host.listeners.insert("rlink_discovery".to_owned(), discovery.address()?);
                    host.tasks.push(Box::new(discovery));
                }
                // Players can name the server instead, so this is no reason to stop.
                Err(error) => tracing::warn!(
                    "launchers cannot discover this server (see ports.rlink_discovery): {error}"
                ),
            }
        }
        warn_of_relay_addresses(self, host);
        Ok(())
    }

    fn monitor(&self, server: Weak<dyn RunningServer>, bind: IpAddr) -> io::Result<Option<Task>> {
        relay_probes::start(server, bind).map(Some)
    }
}

fn warn_of_relay_addresses(config: &RlinkConfig, host: &HostSetup) {
    let relays = config.relays(&Default::default());
    let lacks_address = !host.has_public_address
        && (relays.is_empty() || relays.iter().any(|relay| relay.host.is_none()));
    if host.ports.contains_key("rlink_plain") && lacks_address {
        tracing::warn!(
            "rlink_plain is open with no public_address, so players behind a proxy are sent to a relay at the address that the proxy connected to; they also share its per-address limits unless it is in limits.exempt_addresses"
        );
    }
    if relays.is_empty() {
        tracing::warn!(
            "no [[rlink.relays]] is configured, so Age of Empires II players are sent to ports 27012, 27112 and 27212 of the address that they connected to"
        );
    }
}
