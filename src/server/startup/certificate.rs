//! Loads the server's TLS certificate, or makes a self-signed one on first start.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, anyhow};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use crate::protocols::private_file::write_private;
use crate::protocols::registration::Certificate;
use crate::server::config::Config;
use muster_engine::TlsIdentity;
use muster_wire::text::decode_pem;

pub fn load(config: &Config, data_dir: &Path) -> anyhow::Result<TlsIdentity> {
    let (chain, key) = match (&config.tls.certificate, &config.tls.key) {
        (Some(chain), Some(key)) => (chain.clone(), key.clone()),
        _ => (data_dir.join("certificate.pem"), data_dir.join("key.pem")),
    };
    if config.tls.certificate.is_none() && !chain.exists() {
        let (chain_text, key_text) = self_signed(config)?;
        // The certificate is written last, so that its presence shows that both files are whole.
        write_private(&key, &key_text)?;
        write_private(&chain, &chain_text)?;
        tracing::info!("made a self-signed certificate: {}", chain.display());
    }
    let read = |path: &Path| {
        std::fs::read(path)
            .map(|bytes| decode_pem(&bytes))
            .with_context(|| format!("cannot read {}", path.display()))
    };
    TlsIdentity::from_pem(&read(&chain)?, &read(&key)?).map_err(|problem| {
        anyhow!("cannot use {} with {}: {problem}", chain.display(), key.display())
    })
}

/// Names each certificate, with its expiry in Unix seconds.
pub fn expiries(
    own: Option<&TlsIdentity>,
    of_protocols: &BTreeMap<&str, Certificate>,
) -> Vec<(String, i64)> {
    let mut all = Vec::from_iter(own.map(|own| ("tls".to_owned(), own.leaf())));
    for (&name, Certificate { identity, root }) in of_protocols {
        all.push((name.to_owned(), identity.leaf()));
        let root = CertificateDer::from_pem_slice(root.as_bytes());
        all.extend(root.map(|root| (format!("{name}_root"), root)));
    }
    let expiry = |(name, der): (String, CertificateDer)| {
        let (_, parsed) = x509_parser::parse_x509_certificate(&der).ok()?;
        Some((name, parsed.validity().not_after.timestamp()))
    };
    all.into_iter().filter_map(expiry).collect()
}

/// A certificate in memory only, for a server with no TLS listener.
pub fn unused(config: &Config) -> anyhow::Result<TlsIdentity> {
    let (chain, key) = self_signed(config)?;
    TlsIdentity::from_pem(chain.as_bytes(), key.as_bytes()).map_err(anyhow::Error::msg)
}

/// Returns the certificate and its key, in PEM.
pub fn self_signed(config: &Config) -> anyhow::Result<(String, String)> {
    let mut names = Vec::from(["localhost", "127.0.0.1", "::1"].map(str::to_owned));
    names.extend(config.public_address.as_ref().map(|address| address.host.clone()));
    // rcgen's default, P-384, takes over a millisecond for each handshake.
    let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?;
    let certificate = rcgen::CertificateParams::new(names)?.self_signed(&key)?;
    Ok((certificate.pem(), key.serialize_pem()))
}
