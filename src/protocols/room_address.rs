use std::net::IpAddr;
use std::sync::Arc;

/// Where players are told to find the Matrix port.
#[derive(Clone, Debug)]
pub struct RoomAddress {
    /// With none, each player is told the address that they connected to.
    pub host: Option<String>,
    pub port: u16,
    /// By region, what its matches are told instead.
    pub relays: Vec<(Arc<str>, String)>,
}

impl RoomAddress {
    pub fn seen_from(&self, local: IpAddr, region: Option<&str>) -> String {
        if let Some((_, address)) = self.relays.iter().find(|(own, _)| Some(&**own) == region) {
            return address.clone();
        }
        let host = self.host.clone().unwrap_or_else(|| local.to_canonical().to_string());
        Self::join(&host, self.port)
    }

    /// `host:port`, with an IPv6 host in brackets.
    pub fn join(host: &str, port: u16) -> String {
        if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
    }
}
