//! TLS to PostgreSQL and NATS, by libpq's rules.

mod legacy_certificates;
mod renewable;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, ensure};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::CertifiedKey;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};

use self::renewable::Renewable;

pub enum Trust {
    Anyone,
    /// The certificate must be signed by a root in this file.
    Signed(PathBuf),
    /// The certificate must also name the host. With no file, the system's roots apply.
    Named(Option<PathBuf>),
}

pub struct TlsSettings {
    pub trust: Trust,
    /// The files of the client's certificate and key.
    pub identity: Option<(PathBuf, PathBuf)>,
}

#[derive(Debug)]
struct Verifier {
    roots: Option<Renewable<Roots>>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

struct Roots {
    store: RootCertStore,
    /// Empty for the system's roots, which sign only what rustls can verify.
    in_file: Vec<CertificateDer<'static>>,
}

impl TlsSettings {
    pub fn client_config(self) -> anyhow::Result<ClientConfig> {
        let provider = Arc::new(crypto::aws_lc_rs::default_provider());
        let builder = ClientConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(Verifier::new(self.trust, &provider)?));
        Ok(match self.identity {
            Some((chain, key)) => {
                let identity = Renewable::new(move || read_identity(&chain, &key, &provider))?;
                builder.with_client_cert_resolver(Arc::new(identity))
            }
            None => builder.with_no_client_auth(),
        })
    }
}

fn refusal(what: &str, file: &Path) -> String {
    format!("cannot use the {what} {}", file.display())
}

fn read_pem(file: &Path) -> std::io::Result<Vec<u8>> {
    std::fs::read(file).map(|bytes| muster_wire::text::decode_pem(&bytes))
}

fn read_certificates(file: &Path) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let all: Vec<_> = CertificateDer::pem_slice_iter(&read_pem(file)?).collect::<Result<_, _>>()?;
    ensure!(!all.is_empty(), "no certificate was found");
    Ok(all)
}

/// Does not let rustls parse the certificate, since it refuses version 1.
fn read_identity(
    chain: &Path,
    key: &Path,
    provider: &CryptoProvider,
) -> anyhow::Result<CertifiedKey> {
    let chain = read_certificates(chain).with_context(|| refusal("client certificate", chain))?;
    let load = || {
        let key = PrivateKeyDer::from_pem_slice(&read_pem(key)?).ok();
        let key = key.context("no unencrypted private key in PEM form")?;
        anyhow::Ok(provider.key_provider.load_private_key(key)?)
    };
    Ok(CertifiedKey::new(chain, load().with_context(|| refusal("client key", key))?))
}

impl Roots {
    fn read(file: &Path) -> anyhow::Result<Self> {
        let in_file = read_certificates(file).with_context(|| refusal("root certificate", file))?;
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(in_file.clone());
        Ok(Self { store, in_file })
    }

    fn of_system() -> anyhow::Result<Self> {
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        ensure!(!store.is_empty(), "the system has no root certificates; name a file of them");
        Ok(Self { store, in_file: Vec::new() })
    }
}

impl Verifier {
    fn new(trust: Trust, provider: &CryptoProvider) -> anyhow::Result<Self> {
        let checks_name = matches!(trust, Trust::Named(_));
        let roots = match trust {
            Trust::Anyone => None,
            Trust::Signed(file) | Trust::Named(Some(file)) => {
                Some(Renewable::new(move || Roots::read(&file))?)
            }
            Trust::Named(None) => Some(Renewable::new(Roots::of_system)?),
        };
        Ok(Self { roots, checks_name, algorithms: provider.signature_verification_algorithms })
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer,
        chain: &[CertificateDer],
        name: &ServerName,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(roots) = &self.roots else { return Ok(ServerCertVerified::assertion()) };
        let (roots, name) = (roots.current(), self.checks_name.then_some(name));
        let strictly = ParsedCertificate::try_from(own).and_then(|own| {
            verify_server_cert_signed_by_trust_anchor(
                &own,
                &roots.store,
                chain,
                now,
                self.algorithms.all,
            )?;
            name.map_or(Ok(()), |name| verify_server_name(&own, name))
        });
        match strictly {
            Err(_) if !roots.in_file.is_empty() => {
                legacy_certificates::verify(own, chain, &roots.in_file, name, now)?
            }
            verdict => verdict?,
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let certificate = legacy_certificates::parse(certificate)?;
        let key = certificate.public_key().subject_public_key.as_ref();
        let schemes = self.algorithms.mapping.iter().filter(|(own, _)| *own == signed.scheme);
        let is_valid = schemes
            .flat_map(|(_, algorithms)| *algorithms)
            .any(|algorithm| algorithm.verify_signature(key, message, signed.signature()).is_ok());
        is_valid
            .then(HandshakeSignatureValid::assertion)
            .ok_or(CertificateError::BadSignature.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key = legacy_certificates::parse(certificate)?.tbs_certificate.subject_pki.raw.into();
        crypto::verify_tls13_signature_with_raw_key(message, &key, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
