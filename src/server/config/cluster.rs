//! The `[cluster]` table of the configuration file.

use std::path::PathBuf;
use std::sync::Arc;

use crate::protocols::config::{InvalidValue, name_problem, table};
use muster_model::Secret;

table!(ClusterConfig {
    nats_url: Option<Secret> = None,
    nats_tls: Option<bool> = None,
    nats_credentials: Option<PathBuf> = None,
    nats_root_certificate: Option<PathBuf> = None,
    nats_certificate: Option<PathBuf> = None,
    nats_key: Option<PathBuf> = None,
    regions: Vec<Arc<str>> = Vec::new(),
    region: Option<Arc<str>> = None,
});

impl ClusterConfig {
    pub fn check(&self, has_store_url: bool) -> Result<(), InvalidValue> {
        let (key, problem) = if self.nats_url.is_some() && !has_store_url {
            ("nats_url", "a cluster needs store.url too")
        } else if self.nats_certificate.is_some() != self.nats_key.is_some() {
            ("nats_certificate", "nats_certificate and nats_key must be given together")
        } else if let Some(problem) = self.regions.iter().find_map(|region| name_problem(region)) {
            ("regions", problem)
        } else if !self.region.iter().all(|region| self.regions.contains(region)) {
            ("region", "region must be one of regions")
        } else {
            return Ok(());
        };
        Err(InvalidValue::new(key, problem).within("cluster"))
    }
}
