//! A blocking client for lines over TLS, which checks the certificate.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::path::Path;
use std::sync::Arc;

use muster_engine::crypto_provider;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{
    ClientConfig, ClientConnection, RootCertStore, StreamOwned, SupportedProtocolVersion,
};

use super::live::LiveLobby;

pub struct Secure(pub BufReader<StreamOwned<ClientConnection, TcpStream>>);

impl Secure {
    pub fn over(
        plain: LiveLobby,
        certificate: &Path,
        version: &'static SupportedProtocolVersion,
    ) -> Self {
        Self::with(crypto_provider(), plain, certificate, version)
    }

    pub fn with(
        provider: Arc<CryptoProvider>,
        plain: LiveLobby,
        certificate: &Path,
        version: &'static SupportedProtocolVersion,
    ) -> Self {
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_file(certificate).unwrap()).unwrap();
        let builder =
            ClientConfig::builder_with_provider(provider).with_protocol_versions(&[version]);
        let config = builder.unwrap().with_root_certificates(roots).with_no_client_auth();
        let connection = ClientConnection::new(Arc::new(config), "localhost".try_into().unwrap());
        Self(BufReader::new(StreamOwned::new(connection.unwrap(), plain.0.into_inner())))
    }

    pub fn send(&mut self, line: &str) {
        self.0.get_mut().write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    pub fn line(&mut self) -> String {
        (&mut self.0).lines().next().unwrap().unwrap()
    }
}
