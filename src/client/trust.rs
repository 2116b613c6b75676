//! Decides whether a server's certificate is believed.

use std::io;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use sha2::{Digest, Sha256};

/// The certificates that a client believes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Trust {
    /// Any for the server's name, from an authority that the system trusts.
    System,
    /// Only the one with this SHA-256, whoever signed it and whatever name and dates it has.
    Pinned([u8; 32]),
    /// For load tests. Anyone on the path can then read the passwords.
    #[doc(hidden)]
    Anyone,
}

/// The text given to [`Trust::pin`] names no certificate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected a certificate in PEM, or its SHA-256 fingerprint as 64 hexadecimal digits")]
pub struct TrustError;

impl Trust {
    /// Pins a certificate, given as the text of its PEM file or as its SHA-256 fingerprint.
    pub fn pin(certificate: &str) -> Result<Self, TrustError> {
        // Some editors save a byte-order mark.
        let text = certificate.trim_start_matches('\u{FEFF}').trim();
        if let Ok(certificate) = CertificateDer::from_pem_slice(text.as_bytes()) {
            return Ok(Self::Pinned(Sha256::digest(certificate).into()));
        }
        hex::FromHex::from_hex(text.replace(':', "")).map(Self::Pinned).or(Err(TrustError))
    }

    /// It may read the system's certificates from disk.
    #[doc(hidden)]
    pub fn config(self) -> io::Result<ClientConfig> {
        let provider = CryptoProvider::get_default().cloned();
        #[cfg(feature = "aws-lc")]
        let provider = provider.or_else(|| Some(crypto::aws_lc_rs::default_provider().into()));
        let provider = provider.ok_or_else(|| io::Error::other("rustls has no crypto provider"))?;
        let algorithms = provider.signature_verification_algorithms;
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(io::Error::other)?;
        let builder = if self == Self::System {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
            builder.with_root_certificates(roots)
        } else {
            let verifier = Arc::new(PinVerifier { trust: self, algorithms });
            builder.dangerous().with_custom_certificate_verifier(verifier)
        };
        Ok(builder.with_no_client_auth())
    }
}

#[derive(Debug)]
struct PinVerifier {
    trust: Trust,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for PinVerifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let own = Trust::Pinned(Sha256::digest(certificate).into());
        if self.trust == own || self.trust == Trust::Anyone {
            return Ok(ServerCertVerified::assertion());
        }
        Err(Error::General("the server's certificate is not the pinned one".to_owned()))
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
