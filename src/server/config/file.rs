//! Loads the configuration from its file and the environment, and locates mistakes in it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use toml::de::{DeTable, DeValue};

use super::Config;
use crate::protocols::config::InvalidValue;
use crate::store::hide_password;
use muster_model::Secret;
use muster_wire::text::decode_unicode;

/// The least Jaro-Winkler similarity at which a key is suggested.
const LIKENESS_MIN: f64 = 0.8;

type Override = (&'static str, fn(&mut Config, Secret));

/// Environment variables that override secrets. `NAME_FILE` names a file that holds the value.
const OVERRIDES: &[Override] = &[
    ("MUSTER_ADMIN_TOKEN", |config, secret| config.admin.token = Some(secret)),
    ("MUSTER_SERVICE_TOKEN", |config, secret| config.admin.service_token = Some(secret)),
    ("MUSTER_READ_TOKEN", |config, secret| config.admin.read_token = Some(secret)),
    ("MUSTER_NATS_URL", |config, secret| config.cluster.nats_url = Some(secret)),
    ("MUSTER_SMTP_URL", |config, secret| config.smtp.url = Some(secret)),
    ("MUSTER_STORE_URL", |config, secret| config.store.url = Some(secret)),
];

#[derive(Debug, thiserror::Error)]
#[error("{}: {problem}", path.as_deref().unwrap_or(Path::new("the configuration")).display())]
pub struct ConfigError {
    path: Option<PathBuf>,
    problem: String,
}

impl InvalidValue {
    fn describe(self, file: &str) -> String {
        match self.offset(file) {
            Some(offset) => {
                format!("line {}: {}", 1 + file[..offset].matches('\n').count(), self.text)
            }
            None => self.text,
        }
    }

    /// Finds the value at fault. If that is a table, finds the first key that the text names.
    fn offset(&self, file: &str) -> Option<usize> {
        let root = DeTable::parse(file).ok()?;
        let (mut value, mut offset) = (&DeValue::Table(root.into_inner()), None);
        let problem = self.text.rsplit(": ").next().unwrap_or_default();
        let words = problem.split(|one: char| !one.is_alphanumeric() && one != '_');
        for step in self.at.split('.').chain(words) {
            if let Some(inner) =
                step.parse::<usize>().map_or_else(|_| value.get(step), |index| value.get(index))
            {
                (value, offset) = (inner.get_ref(), Some(inner.span().start));
            }
        }
        offset
    }
}

impl Config {
    /// With no path, returns the defaults. Secrets in the environment override those in the file.
    pub fn load(path: Option<&Path>) -> Result<Self, ConfigError> {
        Self::load_both(path).map(|(config, _)| config)
    }

    /// Returns the whole configuration as TOML, with its secrets hidden.
    pub fn effective_text(path: &Path) -> anyhow::Result<String> {
        let (_, mut plain) = Self::load_both(Some(path))?;
        plain.store.url = plain.store.url.map(|url| Secret::new(hide_password(url.text())));
        for url in [&mut plain.cluster.nats_url, &mut plain.smtp.url].into_iter().flatten() {
            *url = Secret::new(hide_logins(url.text()));
        }
        let hide = |secret: &mut Secret| *secret = Secret::new("***");
        let admin = &mut plain.admin;
        [&mut admin.token, &mut admin.service_token, &mut admin.read_token]
            .into_iter()
            .flatten()
            .for_each(hide);
        plain.sections_mut().flat_map(|section| section.secrets_mut()).for_each(hide);
        let variables = plain.sections().filter_map(|(_, section)| section.secret_variable());
        let variables = BTreeSet::from_iter(variables.chain(OVERRIDES.iter().map(|one| one.0)));
        let set = variables.into_iter().filter(|name| !matches!(read_secret(name), Ok(None)));
        let notes = set.map(|name| format!("# {name} is set, and is not shown.\n"));
        Ok(String::from_iter(notes) + &toml::to_string(&plain)?)
    }

    /// Ignores the environment.
    pub fn parse(text: &str) -> Result<Self, String> {
        let config = decode(text)?;
        config.check().map_err(|invalid| invalid.describe(text)).map(|()| config)
    }

    fn load_both(path: Option<&Path>) -> Result<(Self, Self), ConfigError> {
        let load = || {
            let text = path.map(read_text).transpose()?.unwrap_or_default();
            let plain = decode(&text)?;
            let mut config = plain.clone();
            for (name, apply) in OVERRIDES {
                read_secret(name)?.into_iter().for_each(|secret| apply(&mut config, secret));
            }
            for section in config.sections_mut() {
                let secret = section.secret_variable().map(read_secret).transpose()?.flatten();
                secret.into_iter().for_each(|secret| section.set_secret(secret));
            }
            config.check().map_err(|invalid| invalid.describe(&text))?;
            Ok((config, plain))
        };
        load().map_err(|problem| ConfigError { path: path.map(Path::to_owned), problem })
    }
}

fn read_text(path: &Path) -> Result<String, String> {
    decode_unicode(&std::fs::read(path).map_err(|error| error.to_string())?)
}

fn read_secret(name: &str) -> Result<Option<Secret>, String> {
    let text = match std::env::var_os(format!("{name}_FILE")) {
        Some(path) => {
            // An empty file would leave the server on another store, or with another token.
            let text = read_text(path.as_ref()).and_then(|text| match text.trim() {
                "" => Err("the file is empty".to_owned()),
                _ => Ok(text),
            });
            text.map_err(|problem| format!("{name}_FILE: {problem}"))?
        }
        None => std::env::var(name).unwrap_or_default(),
    };
    let text = text.trim_start_matches('\u{FEFF}').trim();
    Ok((!text.is_empty()).then(|| Secret::new(text)))
}

fn decode(text: &str) -> Result<Config, String> {
    // Otherwise a value of several lines would depend on the editor's line ends.
    let text = text.replace("\r\n", "\n");
    // The toml crate's own report quotes the line, and any line may hold a secret.
    toml::from_str(&text).map_err(|error| {
        let place = error.span().map(|span| describe_place(&text, span.start));
        let (problem, hint) = (hide_value(error.message()), suggest(error.message()));
        format!("{}{}{}", place.unwrap_or_default(), problem.trim_end(), hint.unwrap_or_default())
    })
}

/// Returns the line and column, and the key with which that line starts.
fn describe_place(text: &str, offset: usize) -> String {
    let before = &text[..text.floor_char_boundary(offset)];
    let start = before.rfind('\n').map_or(0, |end| end + 1);
    let (line, column) = (1 + before.matches('\n').count(), 1 + before[start..].chars().count());
    let is_key = |key: &&str| key.chars().all(|one| one.is_ascii_lowercase() || "._".contains(one));
    let key = text[start..].split_once('=').map(|(key, _)| key.trim()).filter(is_key);
    let key = key.map(|key| format!(" ({key} = ***)")).unwrap_or_default();
    format!("line {line}, column {column}{key}: ")
}

/// Serde quotes a value of the wrong type, as in `invalid type: string "x", expected a table`.
fn hide_value(message: &str) -> String {
    let parts = message.split_once(['"', '`']).zip(message.rsplit_once(", expected "));
    match parts.filter(|_| message.starts_with("invalid type")) {
        Some(((kind, _), (_, expected))) => format!("{}, expected {expected}", kind.trim_end()),
        None => message.to_owned(),
    }
}

/// Hides the login of each URL. It may be a bare token, or hold an unescaped comma or `@`.
fn hide_logins(urls: &str) -> String {
    let hide = |part: &str| match part.ends_with('@') {
        true => format!("{}***@", part.find("://").map_or("", |start| &part[..start + 3])),
        false => part.to_owned(),
    };
    urls.split_inclusive('@').map(hide).collect()
}

/// Makes a hint from serde's error for an unknown key or value, which lists the valid ones.
fn suggest(message: &str) -> Option<String> {
    let mut quoted = message.strip_prefix("unknown ")?.split('`').skip(1).step_by(2);
    let given = quoted.next()?.to_lowercase().replace('-', "_");
    let defaults = toml::Table::try_from(Config::default()).ok()?;
    let likeness = |key: &&str| strsim::jaro_winkler(&given, key);
    let nearest = quoted.max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    match defaults.iter().find(|(_, table)| table.get(&given).is_some()) {
        _ if ["bind", "cores", "cpus", "data_dir", "io"].contains(&given.as_str()) => {
            Some(format!("\nIt is an option: `muster serve --{}`", given.replace('_', "-")))
        }
        Some((table, _)) if nearest != Some(&given) => {
            Some(format!("\n`{given}` belongs under [{table}]"))
        }
        _ if defaults.contains_key(&given) && nearest != Some(&given) => {
            Some(format!("\n`{given}` belongs before the first table"))
        }
        _ => nearest
            .filter(|key| likeness(key) >= LIKENESS_MIN)
            .map(|key| format!("\nDid you mean `{key}`?")),
    }
}
