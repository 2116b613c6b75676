//! The running server, as its admin API sees it.

use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::certificate;
use super::config::{Config, Exposure};
use super::control::Control;
use super::keeper::KeeperLine;
use crate::admin::{self, Operator, Reading};
use crate::protocols::liveview::{Library, Listings, Tap, TapRefusal};
use crate::store::recorder::Importer;
use muster_model::{Mandate, OperatorCommand, Secret};

const AUDIT_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub struct Plant {
    pub control: Control,
    pub config_file: Option<PathBuf>,
    pub exposure: Exposure,
    pub data_dir: PathBuf,
    /// In a cluster.
    pub keeper: OnceLock<KeeperLine>,
}

impl admin::ManagedServer for Plant {
    fn operator(&self) -> &Operator {
        &self.control.operator
    }

    fn token(&self) -> Option<Secret> {
        self.control.plan().config.admin.token.clone()
    }

    fn readings(&self, patience: Duration) -> Vec<Option<Reading>> {
        let mut readings = self.control.readings(patience);
        if let (Some(keeper), Some(first)) = (self.keeper.get(), &mut readings[0]) {
            first.counters.merge(&keeper.counters());
        }
        readings
    }

    fn library(&self) -> Option<Arc<dyn Library>> {
        self.control.plan().fixtures.library.clone().map(|library| library as Arc<dyn Library>)
    }

    fn importer(&self) -> Option<Importer> {
        Some(self.control.plan().fixtures.library.as_ref()?.importer.clone())
    }

    fn streams(&self) -> Option<Listings> {
        self.control.at_live_view(|view| view.listings())
    }

    fn tap(&self, lobby: &str, joins: bool) -> Result<Tap, TapRefusal> {
        let lobby = lobby.to_owned();
        self.control.at_live_view(move |view| view.tap(&lobby, joins)).ok_or(TapRefusal::Busy)?
    }

    fn hand_over(&self, by: Mandate) -> bool {
        let Some(keeper) = self.keeper.get() else { return false };
        // Only this node's own home takes it, so it goes first. One that cannot log must still be able to go.
        let logged =
            self.operator().submit(Ipv4Addr::LOCALHOST.into(), by, OperatorCommand::NoteHandOver);
        let _ = logged.recv_timeout(AUDIT_PATIENCE);
        keeper.resign(false)
    }

    fn reload(&self, by: Mandate) -> anyhow::Result<Vec<String>> {
        let reload = || {
            let config = Config::load(self.config_file.as_deref())?.exposed(&self.exposure);
            let load = || certificate::load(&config, &self.data_dir);
            let tls = self.control.plan().config.needs_certificate().then(load).transpose()?;
            self.control.reload(by, &config, tls.as_ref())
        };
        let outcome = reload();
        match &outcome {
            Ok(held) if held.is_empty() => tracing::info!("reloaded"),
            Ok(held) => tracing::warn!("reloaded, but these need a restart: {}", held.join(", ")),
            Err(error) => tracing::error!("nothing was reloaded: {error:#}"),
        }
        outcome
    }
}
