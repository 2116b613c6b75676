//! Parses a PostgreSQL URL in libpq's format, and hides its password.

use std::fmt;
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use tokio_postgres::Config;
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::tls::Trust;
use muster_model::Secret;

/// A peer that acknowledges nothing for this long counts as gone.
const TCP_TIMEOUT: Duration = Duration::from_secs(5);

/// How to reach the database. Displays as its URL, without the password.
pub struct Address {
    pub config: Config,
    pub tls: MakeRustlsConnect,
    shown: String,
}

impl Address {
    pub fn new(url: &Secret) -> anyhow::Result<Self> {
        let (mut config, trust) = parse(url.text()).context("the PostgreSQL URL will not do")?;
        config.application_name("muster").tcp_user_timeout(TCP_TIMEOUT);
        config.keepalives_idle(TCP_TIMEOUT).keepalives_interval(Duration::from_secs(1));
        Ok(Self { config, tls: trust.connector()?, shown: hide_password(url.text()) })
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

fn parse(url: &str) -> anyhow::Result<(Config, Trust)> {
    let is_url = url.starts_with("postgres://") || url.starts_with("postgresql://");
    ensure!(is_url, "expected postgres://USER:PASSWORD@HOST:PORT/DATABASE");
    // With a second `@`, part of the password would be taken for the host, and shown.
    ensure!(url.matches('@').count() <= 1, "write each @ but the one before the host as %40");
    let host = url.find('@').unwrap_or(0);
    let (base, query) = url.split_at(url[host..].find('?').map_or(url.len(), |at| host + at));

    // The driver supports neither `sslrootcert` nor the verifying modes, so they are parsed here.
    let (mut mode, mut roots, mut others): (_, Option<String>, _) = (None, None, Vec::new());
    for pair in query.trim_start_matches('?').split('&').filter(|pair| !pair.is_empty()) {
        match pair.split_once('=') {
            Some(("sslmode", value)) => mode = Some(value),
            Some(("sslrootcert", _)) => {
                let literal = pair.replace('+', "%2B");
                roots = form_urlencoded::parse(literal.as_bytes()).next().map(|one| one.1.into());
            }
            _ => others.push(pair),
        }
    }
    let mut config: Config = format!("{base}?{}", others.join("&")).parse().map_err(|error| {
        anyhow!("{}", std::error::Error::source(&error).unwrap_or(&error as &tokio_postgres::Error))
    })?;
    ensure!(config.get_hosts().len() + config.get_hostaddrs().len() > 0, "it names no host");
    let has_system_roots = roots.as_deref() == Some("system");
    let mode = mode.unwrap_or(match roots {
        Some(_) if has_system_roots => "verify-full",
        Some(_) => "verify-ca",
        None => "prefer",
    });
    let (ssl_mode, trust) = match (mode, roots) {
        ("verify-full", file) => {
            (SslMode::Require, Trust::Named(file.filter(|_| !has_system_roots)))
        }
        // Anyone can get a certificate that a public root has signed, so only its name proves anything.
        _ if has_system_roots => {
            bail!("sslrootcert=system needs sslmode=verify-full, or no sslmode")
        }
        ("disable", _) => (SslMode::Disable, Trust::Anyone),
        ("prefer", file) => (SslMode::Prefer, file.map_or(Trust::Anyone, Trust::Signed)),
        ("require", None) => (SslMode::Require, Trust::Anyone),
        ("require" | "verify-ca", Some(file)) => (SslMode::Require, Trust::Signed(file)),
        ("verify-ca", None) => bail!("sslmode={mode} needs a file as sslrootcert"),
        _ => bail!("sslmode must be disable, prefer, require, verify-ca or verify-full"),
    };
    config.ssl_mode(ssl_mode);
    Ok((config, trust))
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
            let (config, trust) =
                parse(&format!("postgres://db/x?sslrootcert=a.pem{more}")).unwrap();
            assert!(config.get_ssl_mode() == mode && matches!(trust, Trust::Signed(_)));
        }
    }

    #[test]
    fn the_roots_of_the_system_mean_verify_full_and_allow_nothing_weaker() {
        let url = "postgres://db/x?sslrootcert=system";
        for more in ["", "&sslmode=verify-full"] {
            let (config, trust) = parse(&format!("{url}{more}")).unwrap();
            assert!(
                config.get_ssl_mode() == SslMode::Require && matches!(trust, Trust::Named(None))
            );
        }
        for mode in ["disable", "prefer", "require", "verify-ca"] {
            let refusal = check_url(&Secret::new(format!("{url}&sslmode={mode}"))).unwrap_err();
            assert!(refusal.to_string().contains("needs sslmode=verify-full"), "{refusal}");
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
