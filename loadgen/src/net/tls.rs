//! Client TLS that trusts any certificate.

use std::io::{self, ErrorKind, Read};
use std::sync::Arc;

use rustls::client::Resumption;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, ClientConnection, DigitallySignedStruct, Error, SignatureScheme};

/// Takes any certificate, since a server under test usually has a self-signed one.
#[derive(Debug)]
struct Trusting(WebPkiSupportedAlgorithms);

/// Resumption is off, so every handshake is a full one.
pub fn trusting_config() -> Arc<ClientConfig> {
    let provider = muster_engine::crypto_provider();
    let verifier = Arc::new(Trusting(provider.signature_verification_algorithms));
    let builder =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let builder = builder.expect("the provider supports the default versions");
    let mut config =
        builder.dangerous().with_custom_certificate_verifier(verifier).with_no_client_auth();
    config.resumption = Resumption::disabled();
    Arc::new(config)
}

/// Marks a hang-up during the handshake, which is how a server refuses a connection over TLS.
pub fn explain(tls: &ClientConnection, error: io::Error) -> io::Error {
    if tls.is_handshaking() && error.kind() != ErrorKind::ConnectionRefused {
        return io::Error::new(error.kind(), format!("{error} during the TLS handshake"));
    }
    error
}

pub fn decrypt(tls: &mut ClientConnection, mut bytes: &[u8]) -> io::Result<Vec<u8>> {
    let mut clear_text = Vec::new();
    while !bytes.is_empty() && tls.read_tls(&mut bytes)? > 0 {
        tls.process_new_packets().map_err(io::Error::other)?;
        match tls.reader().read_to_end(&mut clear_text) {
            Err(error) if error.kind() != ErrorKind::WouldBlock => return Err(error),
            _ => {}
        }
    }
    Ok(clear_text)
}

impl ServerCertVerifier for Trusting {
    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
