//! Which web pages may open a WebSocket.

use serde::{Deserialize, Serialize};
use url::{Host, Url};

const ANY: &str = "*";

/// The entries of `angen.origins`, each as a browser would send it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct Origins(Vec<String>);

impl Origins {
    /// Programs other than browsers name no origin, and a page from the player's own machine is a
    /// developer's. The request's `Host` counts for nothing, since any site can point its name here.
    pub fn allow(&self, origin: Option<&str>) -> bool {
        origin.is_none_or(|origin| {
            self.0.iter().any(|entry| entry == ANY || entry == origin) || is_loopback(origin)
        })
    }
}

fn is_loopback(origin: &str) -> bool {
    Url::parse(origin).is_ok_and(|url| match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    })
}

impl TryFrom<Vec<String>> for Origins {
    type Error = String;

    fn try_from(entries: Vec<String>) -> Result<Self, String> {
        let normalise = |entry: String| match Url::parse(&entry) {
            _ if entry == ANY => Ok(entry),
            Ok(url) if url.has_host() && matches!(url.path(), "" | "/") && !entry.contains(ANY) => {
                Ok(url[..url::Position::BeforePath].to_owned())
            }
            _ => Err(format!(
                "{entry:?} is neither \"*\" nor an origin, such as \"https://play.example.org\""
            )),
        };
        entries.into_iter().map(normalise).collect::<Result<_, _>>().map(Self)
    }
}
