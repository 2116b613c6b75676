//! Where PostgreSQL is, from a URL in libpq's form.

use std::fmt;
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use tokio_postgres::Config;
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::tls::Trust;
use crate::domain::Secret;

/// A peer that acknowledges nothing for this long is gone.
const TCP_PATIENCE: Duration = Duration::from_secs(5);

/// It shows without its password.
pub struct Address {
    pub config: Config,
    pub tls: MakeRustlsConnect,
    shown: String,
}

impl Address {
    pub fn new(url: &Secret) -> anyhow::Result<Self> {
        let (mut config, trust) = parse(url.text()).context("the PostgreSQL URL will not do")?;
        config.application_name("muster").tcp_user_timeout(TCP_PATIENCE);
        config.keepalives_idle(TCP_PATIENCE).keepalives_interval(Duration::from_secs(1));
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

/// Looks only at its form.
pub fn check_url(url: &Secret) -> anyhow::Result<()> {
    parse(url.text()).map(drop)
}

fn parse(url: &str) -> anyhow::Result<(Config, Trust)> {
    let is_url = url.starts_with("postgres://") || url.starts_with("postgresql://");
    ensure!(is_url, "expected postgres://USER:PASSWORD@HOST:PORT/DATABASE");
    // Or a part of the password would be taken for the host, and shown.
    ensure!(url.matches('@').count() <= 1, "write each @ but the one before the host as %40");
    let host = url.find('@').unwrap_or(0);
    let (base, query) = url.split_at(url[host..].find('?').map_or(url.len(), |at| host + at));

    // The driver knows neither the root certificate nor the modes that verify.
    let (mut mode, mut roots, mut others) = ("prefer", None, Vec::new());
    for pair in query.trim_start_matches('?').split('&').filter(|pair| !pair.is_empty()) {
        match pair.split_once('=') {
            Some(("sslmode", value)) => mode = value,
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
    let (ssl_mode, trust) = match (mode, roots) {
        ("disable", _) => (SslMode::Disable, Trust::Anyone),
        ("prefer", _) => (SslMode::Prefer, Trust::Anyone),
        ("require", None) => (SslMode::Require, Trust::Anyone),
        ("require" | "verify-ca", Some(file)) if file != "system" => {
            (SslMode::Require, Trust::Signed(file))
        }
        ("require" | "verify-ca", _) => bail!("sslmode={mode} needs a file as sslrootcert"),
        ("verify-full", file) => {
            (SslMode::Require, Trust::Named(file.filter(|file: &String| file != "system")))
        }
        _ => bail!("sslmode must be disable, prefer, require, verify-ca or verify-full"),
    };
    config.ssl_mode(ssl_mode);
    Ok((config, trust))
}

/// For one line that may hold a URL, also a malformed one.
pub fn hide_password(line: &str) -> String {
    let mut line = line.to_owned();
    if let Some(start) = line.find("password=").map(|at| at + "password=".len()) {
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
    fn no_password_shows_in_a_url_or_in_what_is_wrong_with_it() {
        for (url, shown, is_sound) in [
            ("postgres://ada:hunter2@db/x", "postgres://ada:***@db/x", true),
            ("postgres://ada:hu?nt/er:2@db:5/x", "postgres://ada:***@db:5/x", true),
            ("postgres://ada@db:5/x", "postgres://ada@db:5/x", true),
            ("postgres://db?password=hunter2&user=a", "postgres://db?password=***&user=a", true),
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
