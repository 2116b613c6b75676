//! An address by which players reach a server or a relay.

use std::net::{IpAddr, Ipv6Addr};
use std::num::NonZeroU16;

use serde::{Deserialize, Serialize};

/// `host` or `host:port`. The port is that of Matrix as players see it, behind a port forward.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct PublicAddress {
    pub host: String,
    pub port: Option<u16>,
}

impl TryFrom<String> for PublicAddress {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        const EXPECTED: &str = "expected a host name or IP address that players can reach, \
                                optionally with :port";
        let is_bare = text.ends_with(']') || text.parse::<Ipv6Addr>().is_ok();
        let (host, port) = match text.rsplit_once(':').filter(|_| !is_bare) {
            Some((host, port)) => (host, Some(port.parse::<NonZeroU16>().or(Err(EXPECTED))?.get())),
            None => (&*text, None),
        };
        let host = host.strip_prefix('[').and_then(|host| host.strip_suffix(']')).unwrap_or(host);
        let is_name_byte = |byte: u8| byte.is_ascii_alphanumeric() || b".-_".contains(&byte);
        let is_usable = match host.parse::<IpAddr>() {
            Ok(address) => !address.is_unspecified(),
            Err(_) => !host.is_empty() && host.bytes().all(is_name_byte),
        };
        is_usable.then(|| Self { host: host.to_owned(), port }).ok_or(EXPECTED)
    }
}

impl From<PublicAddress> for String {
    fn from(PublicAddress { host, port }: PublicAddress) -> Self {
        match port {
            Some(port) => crate::protocols::room_address::RoomAddress::join(&host, port),
            None => host,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_public_address_is_a_host_with_an_optional_port() {
        for (text, host, port) in [
            ("play.example.org", "play.example.org", None),
            ("192.0.2.1:26000", "192.0.2.1", Some(26000)),
            ("2001:db8::1", "2001:db8::1", None),
            ("[2001:db8::1]:9", "2001:db8::1", Some(9)),
        ] {
            let address = PublicAddress::try_from(text.to_owned()).unwrap();
            assert_eq!((&*address.host, address.port), (host, port));
            assert_eq!(String::from(address), text);
        }
        for text in ["", "0.0.0.0", "a b", "a\tb", "host:0", "host:x", "udp://host:1"] {
            assert!(PublicAddress::try_from(text.to_owned()).is_err(), "{text}");
        }
    }
}
