//! The requests that set a run up and check its answers.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use muster_engine::crypto_provider;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

const HOST: &str = "aoe-api.worldsedgelink.com";
const TIMEOUT: Duration = Duration::from_secs(30);

pub struct Answer {
    pub head_bytes: usize,
    pub body: String,
}

pub struct Client(Arc<ClientConfig>);

impl Client {
    /// It trusts only that server's root.
    pub fn new(data_dir: &Path) -> anyhow::Result<Self> {
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_file(data_dir.join("rlink-root.pem"))?)?;
        let builder = ClientConfig::builder_with_provider(crypto_provider());
        let builder = builder.with_safe_default_protocol_versions()?;
        Ok(Self(Arc::new(builder.with_root_certificates(roots).with_no_client_auth())))
    }

    pub fn get(&self, port: u16, path: &str) -> anyhow::Result<Answer> {
        Ok(self.get_all(port, &[path.to_owned()])?.remove(0))
    }

    pub fn get_all(&self, port: u16, paths: &[String]) -> anyhow::Result<Vec<Answer>> {
        let socket = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(TIMEOUT))?;
        let tls = ClientConnection::new(self.0.clone(), HOST.try_into()?)?;
        let mut stream = BufReader::new(StreamOwned::new(tls, socket));
        let get = |path: &String| {
            let request = format!("GET {path} HTTP/1.1\r\nHost: {HOST}\r\n\r\n");
            stream.get_mut().write_all(request.as_bytes())?;
            let mut head = String::new();
            while !head.ends_with("\r\n\r\n") && stream.read_line(&mut head)? > 0 {}
            ensure!(head.starts_with("HTTP/1.1 200"), "{path} was answered with {head:?}");
            let length = head.lines().find_map(|line| line.strip_prefix("Content-Length: "));
            let mut body = vec![0; length.context("an answer has no length")?.parse()?];
            stream.read_exact(&mut body)?;
            Ok(Answer { head_bytes: head.len(), body: String::from_utf8(body)? })
        };
        paths.iter().map(get).collect()
    }
}
