//! Gives the admin API access to the running server.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use crossbeam_channel::{Sender, bounded};

use super::certificate;
use super::recordings::DiskRecordings;
use crate::admin::{self, Operator, Reading, Tokens, Upgraded};
use crate::protocols::TrustedProxies;
use crate::protocols::liveview::{Listings, LiveView, Tap, TapRefusal};
use crate::protocols::recordings::RecordingStore;
use crate::protocols::registration::Certificate;
use crate::server::cluster::lease_holder::LeaseHandle;
use crate::server::config::{Config, Exposure};
use crate::server::shard::Control;
use crate::store::Spool;
use crate::store::recorder::Importer;
use muster_model::{OperatorCommand, Principal};

const AUDIT_TIMEOUT: Duration = Duration::from_secs(2);
/// Long enough for the build that the last upgrade replaced to end.
const UPGRADE_WAIT: Duration = Duration::from_secs(5);

/// Asks the main thread for an upgrade, since a child would inherit another thread's priority.
#[derive(Debug)]
pub struct UpgradeRequest {
    pub by: Principal,
    pub outcome: Sender<anyhow::Result<Upgraded>>,
}

#[derive(Debug)]
pub struct AdminBackend {
    pub control: Arc<Control>,
    pub recordings: Option<Arc<DiskRecordings>>,
    pub config_file: Option<PathBuf>,
    pub exposure: Exposure,
    pub data_dir: PathBuf,
    pub spool: Option<Spool>,
    /// Those that protocols have made for themselves.
    pub certificates: BTreeMap<&'static str, Certificate>,
    /// Set only in a cluster.
    pub lease_holder: Option<LeaseHandle>,
    pub upgrades: Sender<UpgradeRequest>,
}

impl admin::ManagedServer for AdminBackend {
    fn operator(&self) -> &Operator {
        &self.control.operator
    }

    fn tokens(&self) -> Tokens {
        let own = self.control.active().config.admin.clone();
        Tokens { operator: own.token, service: own.service_token, reader: own.read_token }
    }

    fn trusted_proxies(&self) -> TrustedProxies {
        self.control.active().config.limits.trusted_proxies.clone()
    }

    fn certificate_expiries(&self) -> Vec<(String, i64)> {
        let active = self.control.active();
        let own = active.config.needs_certificate().then_some(&active.constants.tls);
        certificate::expiries(own, &self.certificates)
    }

    fn spool(&self) -> Option<&Spool> {
        self.spool.as_ref()
    }

    fn readings(&self, timeout: Duration) -> Vec<Option<Reading>> {
        let mut readings = self.control.readings(timeout);
        if let (Some(lease_holder), Some(first)) = (&self.lease_holder, &mut readings[0]) {
            first.counters.merge(&lease_holder.counters());
        }
        readings
    }

    fn library(&self) -> Option<Arc<dyn RecordingStore>> {
        self.control.active().constants.recordings.clone()
    }

    fn importer(&self) -> Option<Importer> {
        Some(self.recordings.as_ref()?.importer.clone())
    }

    fn streams(&self) -> Option<Listings> {
        self.control.at_handler(|view: &mut LiveView| view.listings())
    }

    fn tap(&self, lobby: &str, joins: bool) -> Result<Tap, TapRefusal> {
        let lobby = lobby.to_owned();
        let tap = move |view: &mut LiveView| view.tap(&lobby, joins);
        self.control.at_handler(tap).ok_or(TapRefusal::Busy)?
    }

    fn hand_over(&self, by: Principal) -> bool {
        let Some(lease_holder) = &self.lease_holder else { return false };
        // Only a home on this node accepts the audit entry, so it is sent before resigning. A
        // failure to log it must not prevent the hand-over.
        let logged =
            self.operator().submit(Ipv4Addr::LOCALHOST.into(), by, OperatorCommand::NoteHandOver);
        let _ = logged.recv_timeout(AUDIT_TIMEOUT);
        lease_holder.resign(false)
    }

    fn upgrade(&self, by: Principal) -> anyhow::Result<Upgraded> {
        let (outcome, given) = bounded(1);
        let is_taken = self.upgrades.send_timeout(UpgradeRequest { by, outcome }, UPGRADE_WAIT);
        let outcome = is_taken.ok().and_then(|()| given.recv().ok());
        outcome
            .context("Nothing was upgraded: the server is stopping, or being upgraded already")?
    }

    fn has_config_file(&self) -> bool {
        self.config_file.is_some()
    }

    fn reload(&self, by: Principal) -> anyhow::Result<Vec<String>> {
        let reload = || {
            let config = Config::load(self.config_file.as_deref())?.exposed(&self.exposure);
            let load = || certificate::load(&config, &self.data_dir);
            let tls = self.control.active().config.needs_certificate().then(load).transpose()?;
            self.control.reload(by, &config, tls.as_ref())
        };
        let outcome = reload();
        match &outcome {
            Ok(deferred) if deferred.is_empty() => tracing::info!("reloaded"),
            Ok(deferred) => {
                tracing::warn!("reloaded, but these need a restart: {}", deferred.join(", "))
            }
            Err(error) => tracing::error!("nothing was reloaded: {error:#}"),
        }
        outcome
    }
}
