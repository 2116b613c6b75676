//! Finds the client behind a trusted proxy, from a PROXY header or from `X-Forwarded-For`.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use ipnet::IpNet;
use proxy_header::{ParseConfig, ProxyHeader};
use serde::{Deserialize, Serialize};

/// How versions 1 and 2 of the header begin, and the most bytes that each may have. The parser
/// enforces the first limit only on a header that arrives in pieces.
const VERSIONS: [(&[u8], usize); 2] = [(b"PROXY ", 107), (b"\r\n\r\n\0\r\nQUIT\n", 4096)];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct TrustedProxies(Arc<[Network]>);

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(try_from = "String")]
struct Network(IpNet);

/// What the first bytes from a proxy turn out to be.
#[derive(Debug, PartialEq, Eq)]
pub enum Preface {
    Incomplete,
    Invalid,
    /// `length` is 0 if there is no header. A proxy's own health check names no client.
    Complete {
        length: usize,
        client_and_server: Option<(SocketAddr, SocketAddr)>,
    },
}

impl TryFrom<String> for Network {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let single = text.parse().map(|address: IpAddr| address.to_canonical().into());
        let network = single.or_else(|_| text.parse()).map(Self);
        network.map_err(|_| format!("{text:?} is no IP address, or range such as 10.0.0.0/8"))
    }
}

impl TrustedProxies {
    pub fn contains(&self, address: IpAddr) -> bool {
        self.0.iter().any(|network| network.0.contains(&address.to_canonical()))
    }

    /// Follows the values of `X-Forwarded-For` back from `peer`, as far as trusted proxies wrote
    /// them. Whatever stands before that comes from the client, and may be forged.
    pub fn client<'a>(&self, peer: IpAddr, values: impl Iterator<Item = &'a [u8]>) -> IpAddr {
        let hops = Vec::from_iter(values.flat_map(|value| value.split(|&byte| byte == b',')));
        let (mut hops, mut client) = (hops.into_iter().rev(), peer);
        while self.contains(client)
            && let Some(earlier) = hops.next().and_then(parse_hop)
        {
            client = earlier.to_canonical();
        }
        client
    }
}

/// Some balancers add the client's port.
fn parse_hop(hop: &[u8]) -> Option<IpAddr> {
    let text = str::from_utf8(hop).ok()?.trim();
    text.parse().or_else(|_| text.parse().map(|socket: SocketAddr| socket.ip())).ok()
}

impl Preface {
    pub fn is_header(bytes: &[u8]) -> bool {
        VERSIONS.iter().any(|(signature, _)| bytes.starts_with(signature))
    }

    pub fn parse(bytes: &[u8]) -> Self {
        let fits = |signature: &[u8]| signature.iter().zip(bytes).all(|(a, b)| a == b);
        let Some((_, length_max)) = VERSIONS.into_iter().find(|version| fits(version.0)) else {
            return Self::Complete { length: 0, client_and_server: None };
        };
        let allowed = &bytes[..bytes.len().min(length_max)];
        match ProxyHeader::parse(allowed, ParseConfig::default()) {
            Ok((header, length)) => {
                let ends = header.proxied_address().map(|ends| (ends.source, ends.destination));
                Self::Complete { length, client_and_server: ends }
            }
            Err(proxy_header::Error::BufferTooShort) if allowed.len() < length_max => {
                Self::Incomplete
            }
            Err(_) => Self::Invalid,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_trusted_proxies_wrote_is_believed() {
        let proxies: TrustedProxies = serde_json::from_str(r#"["::1", "10.0.0.0/8"]"#).unwrap();
        for (peer, values, client) in [
            ("192.0.2.1", &["192.0.2.2"][..], "192.0.2.1"),
            ("::1", &[], "::1"),
            ("::ffff:10.0.0.1", &["192.0.2.2"], "192.0.2.2"),
            ("10.0.0.1", &["192.0.2.66, 192.0.2.2"], "192.0.2.2"),
            ("10.0.0.1", &["10.0.0.66", "192.0.2.2:80 ,10.1.1.1"], "192.0.2.2"),
            ("10.0.0.1", &["[2001:db8::1]:80"], "2001:db8::1"),
            ("10.0.0.1", &["192.0.2.66, unknown"], "10.0.0.1"),
        ] {
            let found = proxies.client(peer.parse().unwrap(), values.iter().map(|v| v.as_bytes()));
            assert_eq!(found.to_string(), client, "{values:?}");
        }
    }

    #[test]
    fn a_header_is_awaited_to_its_last_byte_and_no_damage_to_it_panics() {
        let ends = ("192.0.2.1:258".parse().unwrap(), "192.0.2.2:772".parse().unwrap());
        let second = b"\r\n\r\n\0\r\nQUIT\n\x21\x11\0\x10\xc0\0\x02\x01\xc0\0\x02\x02\x01\x02\x03\x04\x04\0\x01x";
        for (header, client_and_server) in [
            (&b"PROXY TCP4 192.0.2.1 192.0.2.2 258 772\r\n"[..], Some(ends)),
            (b"PROXY UNKNOWN\r\n", None),
            (second, Some(ends)),
            (b"\r\n\r\n\0\r\nQUIT\n\x20\0\0\0", None),
        ] {
            let (length, whole) = (header.len(), [header, b"PING\n"].concat());
            assert_eq!(Preface::parse(&whole), Preface::Complete { length, client_and_server });
            for index in 0..length {
                assert_eq!(Preface::parse(&header[..index]), Preface::Incomplete, "{index}");
                for byte in 0..=u8::MAX {
                    let damaged = [&header[..index], &[byte], &header[index + 1..]].concat();
                    if let Preface::Complete { length, .. } = Preface::parse(&damaged) {
                        assert!(length <= damaged.len());
                    }
                }
            }
        }
        let endless = [&second[..14], &[0xff; 4096]].concat();
        let padded = format!("PROXY TCP4 192.0.2.1 192.0.2.2 {:0>80} 2\r\n", 1);
        for bad in [&b"PROXY TCP4 nowhere 192.0.2.2 1 2\r\n"[..], &endless, padded.as_bytes()] {
            assert_eq!(Preface::parse(bad), Preface::Invalid);
        }
        assert_eq!(Preface::parse(b"PO"), Preface::Complete { length: 0, client_and_server: None });
    }
}
