use std::net::IpAddr;

/// Where players are told to find the Matrix port.
#[derive(Clone, Debug)]
pub struct RoomAddress {
    /// With none, each player is told the address that they connected to.
    pub host: Option<String>,
    pub port: u16,
}

impl RoomAddress {
    pub fn seen_from(&self, local: IpAddr) -> String {
        let host = self.host.clone().unwrap_or_else(|| local.to_canonical().to_string());
        Self::join(&host, self.port)
    }

    /// `host:port`, with an IPv6 host in brackets.
    pub fn join(host: &str, port: u16) -> String {
        if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
    }
}
