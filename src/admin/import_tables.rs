//! Reads the accounts, relationships, ratings and bans of an imported table.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use muster_model::{
    Ignore, IgnoreLevel, ImportedAccount, ImportedRating, ImportedRelationship, ImportedSanction,
    Origin, Password, Problem, RelationshipKind, Role, Roles, RowProblem, Rows, Secret, Timestamp,
    UserId, normalise_name,
};
use muster_wire::table::{self, Layout, Row, Table};
use muster_wire::text::Encoding;

const ROWS_MAX: usize = 100_000;
const ACCOUNTS: Layout = Layout {
    required: &["name"],
    optional: &[
        "id",
        "email",
        "password",
        "password_hash",
        "external_id",
        "roles",
        "clan",
        "created_at",
        "minutes_played",
        "banned_until",
        "ban_reason",
        "muted_until",
        "mute_reason",
    ],
    numbers: &["id", "minutes_played"],
    times: &["created_at", "banned_until", "muted_until"],
    rows_max: ROWS_MAX,
};
const RELATIONSHIPS: Layout = Layout {
    required: &["name", "relation", "other"],
    optional: &["reason"],
    numbers: &[],
    times: &[],
    rows_max: ROWS_MAX,
};
const RATINGS: Layout = Layout {
    required: &["name", "ladder", "rating"],
    optional: &["uncertainty", "wins", "losses", "draws"],
    numbers: &["rating", "uncertainty", "wins", "losses", "draws"],
    times: &[],
    rows_max: ROWS_MAX,
};
const BANS: Layout = Layout {
    required: &["origin", "banned_until"],
    optional: &["reason"],
    numbers: &[],
    times: &["banned_until"],
    rows_max: ROWS_MAX,
};

#[derive(Debug)]
pub enum Fault {
    /// The file cannot be read as a table.
    File(String),
    Rows(Vec<RowProblem>),
}

/// A file in which every row is valid.
pub struct ValidTable<T> {
    pub rows: Rows<T>,
    pub unused_columns: Vec<String>,
}

/// Also returns each row's password, if it has one that is still to be hashed.
pub fn read_accounts(
    file: &[u8],
    encoding: Encoding,
    may_look_alike: bool,
) -> Result<(ValidTable<ImportedAccount>, Vec<Option<Password>>), Fault> {
    let Table { rows, problems, unused_columns } =
        table::read(file, encoding, &ACCOUNTS, |row| read_account(row, may_look_alike))
            .map_err(Fault::File)?;
    let (rows, passwords): (Vec<_>, Vec<_>) =
        rows.into_iter().map(|(row, (account, password))| ((row, account), password)).unzip();
    refuse(problems, ImportedAccount::problems(&rows))?;
    Ok((ValidTable { rows, unused_columns }, passwords))
}

pub fn read_ratings(file: &[u8], encoding: Encoding) -> Result<ValidTable<ImportedRating>, Fault> {
    let Table { rows, problems, unused_columns } =
        table::read(file, encoding, &RATINGS, read_rating).map_err(Fault::File)?;
    refuse(problems, ImportedRating::problems(&rows))?;
    Ok(ValidTable { rows, unused_columns })
}

pub fn read_relationships(
    file: &[u8],
    encoding: Encoding,
) -> Result<ValidTable<ImportedRelationship>, Fault> {
    let Table { rows, problems, unused_columns } =
        table::read(file, encoding, &RELATIONSHIPS, read_relationship).map_err(Fault::File)?;
    refuse(problems, Vec::new())?;
    Ok(ValidTable { rows, unused_columns })
}

pub fn read_bans(
    file: &[u8],
    encoding: Encoding,
) -> Result<ValidTable<(Origin, ImportedSanction)>, Fault> {
    let read_ban = |row: Row| {
        let origin =
            row.required("origin")?.parse::<Origin>().map_err(|refusal| refusal.to_string())?;
        row.value("banned_until").ok_or("banned_until is empty; give a time, or forever")?;
        Ok((origin, read_sanction(&row, "banned_until", "reason")?))
    };
    let Table { rows, problems, unused_columns } =
        table::read(file, encoding, &BANS, read_ban).map_err(Fault::File)?;
    refuse(problems, Vec::new())?;
    Ok(ValidTable { rows, unused_columns })
}

fn refuse(unread: Rows<String>, mut problems: Vec<RowProblem>) -> Result<(), Fault> {
    problems.extend(unread.into_iter().map(|(row, problem)| RowProblem { row, problem }));
    if problems.is_empty() { Ok(()) } else { Err(Fault::Rows(problems)) }
}

/// The caller fills in the UUID and the password's hash, once every row has proved valid.
fn read_account(
    row: Row,
    may_look_alike: bool,
) -> Result<(ImportedAccount, Option<Password>), String> {
    let (password, password_hash) = read_password(&row)?;
    let mut roles = Roles::default();
    let names = row.value("roles").unwrap_or_default().to_lowercase();
    for name in names.split([' ', ',', ';']).filter(|name| !name.is_empty()) {
        roles.0 |= name.parse::<Role>().map_err(|problem| format!("roles: {problem}"))? as u8;
    }
    let name = row.required("name")?;
    let account = ImportedAccount {
        id: row.value("id").map(|_| row.count("id")).transpose()?.map(UserId),
        uuid: uuid::Uuid::nil(),
        // An existing community may have two names that differ only in their Unicode form.
        name: if may_look_alike { name } else { normalise_name(&name) },
        may_look_alike,
        email: row.value("email"),
        password_hash,
        roles,
        clan: row.value("clan"),
        external_id: row.value("external_id"),
        created_at: row.time("created_at")?.map(|time| Timestamp(time.as_second())),
        played: Duration::from_mins(row.count("minutes_played")?.into()),
        ban: read_sanction(&row, "banned_until", "ban_reason")?,
        mute: read_sanction(&row, "muted_until", "mute_reason")?,
    };
    Ok((account, password))
}

fn read_sanction(row: &Row, end: &str, reason: &str) -> Result<ImportedSanction, String> {
    let is_forever =
        |text: String| text.eq_ignore_ascii_case("forever") || text.starts_with("9999-");
    let until = if row.text(end).is_some_and(is_forever) {
        Timestamp::NEVER
    } else {
        Timestamp(row.time(end)?.map_or(0, |time| time.as_second()))
    };
    Ok(ImportedSanction { until, reason: row.value(reason).unwrap_or_default() })
}

fn read_relationship(row: Row) -> Result<ImportedRelationship, String> {
    let reason = row.value("reason");
    let limit = Ignore::REASON_CHARACTERS_MAX;
    if let Some(problem) = reason.as_ref().and_then(|text| Problem::of_text(text, limit)) {
        return Err(format!("reason: {problem}"));
    }
    let ignore = |level| RelationshipKind::Ignore(Ignore { level, reason });
    let kind = match &*row.required("relation")?.to_lowercase() {
        "friend" => RelationshipKind::Friend,
        "ignore" => ignore(IgnoreLevel::Ignore),
        "avoid" => ignore(IgnoreLevel::Avoid),
        "block" => ignore(IgnoreLevel::Block),
        _ => return Err("relation: expected friend, ignore, avoid or block".to_owned()),
    };
    Ok(ImportedRelationship { name: row.required("name")?, other: row.required("other")?, kind })
}

/// Returns the password that needs hashing, and the hash to store, which is empty until then.
fn read_password(row: &Row) -> Result<(Option<Password>, Option<Secret>), String> {
    let password = match (
        row.value("password").and(row.raw("password")),
        row.value("password_hash"),
    ) {
        (None, None) => return Ok((None, None)),
        (Some(_), Some(_)) => Err("give a password or a password_hash, not both"),
        (None, Some(hash)) if is_lobby_digest(&hash) => Ok(Password::from_digest(&hash)),
        (None, Some(hash)) if Secret::new(&*hash).is_usable_hash() => {
            return Ok((None, Some(Secret::new(hash))));
        }
        (None, Some(_)) => Err(
            "password_hash: expected an Argon2 hash, as an export gives, or uberserver's MD5 in base64",
        ),
        (Some(text), None) if text != text.trim() => {
            Err("password: it has a space at one end; remove that, or use set-password")
        }
        (Some(text), None) if looks_hashed(text) => Err(
            "password: it looks like a hash; put it under password_hash, or use set-password if it is none",
        ),
        (Some(text), None) => Ok(Password::from_plain(text)),
    }?;
    match password.problem() {
        Some(problem) => Err(format!("password: {problem}")),
        None => Ok((Some(password), Some(Secret::default()))),
    }
}

/// Whether this is a base64 MD5 digest, which Spring clients send as a password and uberserver stores.
fn is_lobby_digest(text: &str) -> bool {
    STANDARD.decode(text).is_ok_and(|digest| digest.len() == 16)
}

/// Recognises Spring's digest, MD5, SHA-1 and SHA-2 in hexadecimal, and crypt's `$scheme$salt$hash`.
fn looks_hashed(text: &str) -> bool {
    is_lobby_digest(text)
        || hex::decode(text).is_ok_and(|digest| [16, 20, 32, 64].contains(&digest.len()))
        || text.len() >= 32 && text.starts_with('$') && text.matches('$').count() >= 3
}

fn read_rating(row: Row) -> Result<ImportedRating, String> {
    Ok(ImportedRating {
        name: row.required("name")?,
        ladder: row.required("ladder")?.into(),
        rating: row.number("rating")?.ok_or("rating is empty")?,
        uncertainty: row.number("uncertainty")?,
        wins: row.count("wins")?,
        losses: row.count("losses")?,
        draws: row.count("draws")?,
    })
}
