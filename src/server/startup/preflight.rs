//! Finds problems that would stop a start although the configuration is valid.

use std::path::Path;

use anyhow::bail;

use super::certificate;
use crate::server::config::Config;

/// An unusable certificate is only a warning, since the server may run on another machine.
pub fn preflight(config: &Config) -> anyhow::Result<Option<anyhow::Error>> {
    let mut listeners = config.listeners();
    while let Some((last, number)) = listeners.pop() {
        if let Some((twin, _)) = listeners.iter().find(|one| one.1 == number && number != 0) {
            bail!("ports.{} and ports.{} are both {number}", twin.name, last.name);
        }
    }
    // A configured certificate is loaded without a data directory.
    Ok(config.tls.certificate.as_ref().and_then(|_| certificate::load(config, Path::new("")).err()))
}
