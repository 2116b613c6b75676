//! Parses a PostgreSQL URL in libpq's format, and hides its password.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use tokio_postgres::Config;
use tokio_postgres::config::{self, SslMode, TargetSessionAttrs};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::hosts::{Host, Hosts};
use crate::outbound_tls::{TlsSettings, Trust};
use muster_model::Secret;

/// A peer that acknowledges nothing for this long counts as gone.
const TCP_TIMEOUT: Duration = Duration::from_secs(5);
const DEFAULT_PORT: u16 = 5432;
/// The driver knows few of these, and few of the modes.
const TLS_KEYS: [&str; 4] = ["sslmode", "sslrootcert", "sslcert", "sslkey"];

/// How to reach the database. Displays as its URL, without the password.
pub struct Address {
    pub(super) hosts: Hosts,
    shown: String,
}

impl Address {
    /// For each host, once the server runs.
    pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

    pub fn new(url: &Secret) -> anyhow::Result<Self> {
        let (hosts, tls) = parse(url.text()).context("the PostgreSQL URL will not do")?;
        let mut tls = tls.client_config()?;
        tls.alpn_protocols = vec![b"postgresql".to_vec()];
        let hosts = Hosts::new(hosts, MakeRustlsConnect::new(tls));
        Ok(Self { hosts, shown: hide_password(url.text()) })
    }

    pub fn refusal(&self) -> String {
        format!("cannot use the database {self}")
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.shown)
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

/// Checks the URL's syntax, without connecting.
pub fn check_url(url: &Secret) -> anyhow::Result<()> {
    parse(url.text()).map(drop)
}

fn parse(url: &str) -> anyhow::Result<(Vec<Host>, TlsSettings)> {
    let rest = url.strip_prefix("postgres://").or(url.strip_prefix("postgresql://"));
    let rest = rest.context("expected postgres://USER:PASSWORD@HOST:PORT/DATABASE")?;
    // With a second `@`, part of the password would be taken for the host, and shown.
    ensure!(rest.matches('@').count() <= 1, "write each @ but the one before the host as %40");
    let (login, rest) = rest.split_at(rest.find('@').map_or(0, |at| at + 1));
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (hosts, database) = rest.split_at(rest.find('/').unwrap_or(rest.len()));

    let (mut of_tls, mut of_hosts, mut others) = (BTreeMap::new(), BTreeMap::new(), Vec::new());
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        match pair.split_once('=') {
            Some((key, value)) if TLS_KEYS.contains(&key) => {
                let value = percent_encoding::percent_decode_str(value).decode_utf8()?;
                of_tls.insert(key, value.into_owned());
            }
            // The driver splits the other keys' lists by itself.
            Some(("host", _)) => _ = of_hosts.insert("host", pair.replace(',', "&host=")),
            Some((key @ ("hostaddr" | "port"), _)) => _ = of_hosts.insert(key, pair.to_owned()),
            _ => others.push(pair),
        }
    }
    let (ssl_modes, tls) = parse_tls(of_tls)?;
    let mut common = parse_config(&format!("postgres://{login}{database}?{}", others.join("&")))?;
    common.application_name("muster").tcp_user_timeout(TCP_TIMEOUT);
    common.keepalives_idle(TCP_TIMEOUT).keepalives_interval(Duration::from_secs(1));
    let listed = parse_config(&format!("postgres://{hosts}"))?;
    let queried = Vec::from_iter(of_hosts.into_values()).join("&");
    let queried = parse_config(&format!("postgres://?{queried}"))?;
    Ok((split_hosts(&listed, &queried, common, ssl_modes)?, tls))
}

fn parse_config(url: &str) -> anyhow::Result<Config> {
    url.parse().map_err(|error| {
        anyhow!("{}", std::error::Error::source(&error).unwrap_or(&error as &tokio_postgres::Error))
    })
}

/// Gives each host a configuration of its own, since the driver has one deadline for them all.
/// As in libpq, the query's hosts and ports replace those that are listed before the path.
fn split_hosts(
    listed: &Config,
    queried: &Config,
    mut common: Config,
    ssl_modes: &'static [SslMode],
) -> anyhow::Result<Vec<Host>> {
    let names = if queried.get_hosts().is_empty() { listed } else { queried }.get_hosts();
    let ports = if queried.get_ports().is_empty() { listed } else { queried }.get_ports();
    let addresses = queried.get_hostaddrs();
    let count = names.len().max(addresses.len());
    ensure!(count > 0, "it names no host");
    let fits = |length| length == 0 || length == count;
    ensure!(fits(names.len()) && fits(addresses.len()), "give one hostaddr for each host");
    ensure!(ports.len() == 1 || fits(ports.len()), "give one port, or one for each host");
    if count > 1 {
        // A standby is of no use.
        common.target_session_attrs(TargetSessionAttrs::ReadWrite);
    }
    let host = |index: usize| {
        let (mut config, address) = (common.clone(), addresses.get(index));
        let (name, ssl_modes) = match (names.get(index), address) {
            (Some(config::Host::Tcp(name)), _) if !name.is_empty() => (name.clone(), ssl_modes),
            (_, Some(address)) => (address.to_string(), ssl_modes),
            (Some(config::Host::Unix(path)), _) => {
                (path.display().to_string(), &[SslMode::Disable][..])
            }
            _ => bail!("it names no host"),
        };
        let port = *ports.get(index).or(ports.first()).unwrap_or(&DEFAULT_PORT);
        config.host(&name).port(port);
        address.into_iter().for_each(|&address| _ = config.hostaddr(address));
        Ok(Host { name: format!("{name}:{port}"), config, ssl_modes })
    };
    (0..count).map(host).collect()
}

fn parse_tls(
    mut keys: BTreeMap<&str, String>,
) -> anyhow::Result<(&'static [SslMode], TlsSettings)> {
    use SslMode::{Disable, Prefer, Require};
    let [mode, roots, certificate, key] = TLS_KEYS.map(|key| keys.remove(key));
    ensure!(
        certificate.is_some() == key.is_some(),
        "give both sslcert and sslkey; unlike libpq, Muster does not look in ~/.postgresql"
    );
    let has_system_roots = roots.as_deref() == Some("system");
    let mode = mode.as_deref().unwrap_or(match roots {
        Some(_) if has_system_roots => "verify-full",
        Some(_) => "verify-ca",
        None => "prefer",
    });
    let (modes, trust): (&[_], _) = match (mode, roots.map(PathBuf::from)) {
        ("verify-full", file) => (&[Require], Trust::Named(file.filter(|_| !has_system_roots))),
        // Anyone can get a certificate that a public root has signed, so only its name proves anything.
        _ if has_system_roots => {
            bail!("sslrootcert=system needs sslmode=verify-full, or no sslmode")
        }
        ("disable", _) => (&[Disable], Trust::Anyone),
        ("allow", file) => (&[Disable, Require], file.map_or(Trust::Anyone, Trust::Signed)),
        ("prefer", file) => (&[Prefer, Disable], file.map_or(Trust::Anyone, Trust::Signed)),
        ("require", None) => (&[Require], Trust::Anyone),
        ("require" | "verify-ca", Some(file)) => (&[Require], Trust::Signed(file)),
        ("verify-ca", None) => bail!("sslmode={mode} needs a file as sslrootcert"),
        _ => bail!("sslmode must be disable, allow, prefer, require, verify-ca or verify-full"),
    };
    Ok((
        modes,
        TlsSettings { trust, identity: certificate.map(PathBuf::from).zip(key.map(PathBuf::from)) },
    ))
}

/// Masks the password in a line that may hold a URL, even a malformed one.
pub fn hide_password(line: &str) -> String {
    let mut line = line.to_owned();
    let starts = line.rmatch_indices("password=").map(|(at, key)| at + key.len());
    for start in Vec::from_iter(starts) {
        let end = line[start..].find('&').map_or(line.len(), |length| start + length);
        line.replace_range(start..end, "***");
    }
    if let Some((user, host)) = line.find("://").map(|at| at + 3).zip(line.rfind('@'))
        && let Some(length) = line.get(user..host).and_then(|login| login.find(':'))
    {
        line.replace_range(user + length + 1..host, "***");
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_of_roots_is_never_ignored_while_tls_is_used() {
        for (more, mode) in [("", SslMode::Require), ("&sslmode=prefer", SslMode::Prefer)] {
            let (hosts, tls) = parse(&format!("postgres://db/x?sslrootcert=a.pem{more}")).unwrap();
            assert!(hosts[0].ssl_modes[0] == mode && matches!(tls.trust, Trust::Signed(_)));
        }
    }

    #[test]
    fn the_roots_of_the_system_mean_verify_full_and_allow_nothing_weaker() {
        let url = "postgres://db/x?sslrootcert=system";
        for more in ["", "&sslmode=verify-full"] {
            let (hosts, tls) = parse(&format!("{url}{more}")).unwrap();
            assert!(
                hosts[0].ssl_modes == [SslMode::Require] && matches!(tls.trust, Trust::Named(None))
            );
        }
        for mode in ["disable", "prefer", "require", "verify-ca"] {
            let refusal = check_url(&Secret::new(format!("{url}&sslmode={mode}"))).unwrap_err();
            assert!(refusal.to_string().contains("needs sslmode=verify-full"), "{refusal}");
        }
    }

    #[test]
    fn hosts_are_read_from_each_place_where_libpq_takes_them() {
        for (rest, expected) in [
            ("a:1,b/x", "a:1 b:5432"),
            ("[::1]:7", "::1:7"),
            ("/x?host=a&port=7", "a:7"),
            ("/x?host=a,b&port=7,8", "a:7 b:8"),
            ("a/x?port=7", "a:7"),
            ("a:7/x?host=/run/postgresql", "/run/postgresql:7"),
            ("/x?host=a&host=b", "b:5432"),
            ("/x?hostaddr=192.0.2.1", "192.0.2.1:5432"),
            (":7/x?hostaddr=192.0.2.1", "192.0.2.1:7"),
            ("%2Frun%2Fpostgresql/x", "/run/postgresql:5432"),
            ("a,b?hostaddr=192.0.2.1", "give one hostaddr for each host"),
            ("a?sslcert=a.pem", "give both sslcert and sslkey"),
            ("a?sslcrl=a.pem", "unknown option `sslcrl`"),
        ] {
            let found = match parse(&format!("postgres://ada@{rest}")) {
                Ok((hosts, _)) => Vec::from_iter(hosts.into_iter().map(|host| host.name)).join(" "),
                Err(error) => error.to_string(),
            };
            assert!(found.starts_with(expected), "{rest}: {found}");
        }
    }

    #[test]
    fn no_password_shows_in_a_url_or_in_what_is_wrong_with_it() {
        for (url, shown, is_sound) in [
            ("postgres://ada:hunter2@db/x", "postgres://ada:***@db/x", true),
            ("postgres://ada:hu?nt/er:2@db:5/x", "postgres://ada:***@db:5/x", true),
            ("postgres://ada@db:5/x", "postgres://ada@db:5/x", true),
            ("postgres://db?password=hunter2&user=a", "postgres://db?password=***&user=a", true),
            (
                "postgres://db?password=a&password=hunter2",
                "postgres://db?password=***&password=***",
                true,
            ),
            ("postgres://ada:a@hunter2@db", "postgres://ada:***@db", false),
            ("postgres://a:hunter2@db?sslmode=on", "postgres://a:***@db?sslmode=on", false),
            ("postgres://a:hunter2@db?colour=red", "postgres://a:***@db?colour=red", false),
            ("postgres://a:hunter2@/x", "postgres://a:***@/x", false),
            ("host=db password=hunter2", "host=db password=***", false),
        ] {
            assert_eq!(hide_password(url), shown);
            let verdict = check_url(&Secret::new(url));
            assert_eq!(verdict.is_ok(), is_sound, "{url}");
            assert!(!format!("{verdict:?}").contains("hunter2"));
        }
    }
}
