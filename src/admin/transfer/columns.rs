//! The columns of an import.

use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use super::sheet::{self, Layout, Row};
use crate::domain::{
    ImportedAccount, ImportedRating, Password, Role, Roles, RowProblem, Rows, Secret, Timestamp,
};

/// The last two are ignored. They are there so that an export can be imported.
const ACCOUNTS: Layout = Layout {
    required: &["name"],
    optional: &[
        "email",
        "password",
        "password_hash",
        "roles",
        "clan",
        "banned_until",
        "id",
        "created_at",
    ],
};
const RATINGS: Layout = Layout {
    required: &["name", "ladder", "rating"],
    optional: &["uncertainty", "wins", "losses", "draws"],
};

#[derive(Debug)]
pub enum Fault {
    /// It cannot be read as a table.
    File(String),
    Rows(Vec<RowProblem>),
}

/// With the plain password of each, if it has one.
pub fn read_accounts(file: &[u8]) -> Result<(Rows<ImportedAccount>, Vec<Option<Password>>), Fault> {
    let (rows, problems) = sheet::read(file, &ACCOUNTS, read_account).map_err(Fault::File)?;
    let (rows, passwords): (Vec<_>, Vec<_>) =
        rows.into_iter().map(|(row, (account, password))| ((row, account), password)).unzip();
    refuse([problems, ImportedAccount::problems(&rows)].concat()).map(|()| (rows, passwords))
}

pub fn read_ratings(file: &[u8]) -> Result<Rows<ImportedRating>, Fault> {
    let (rows, problems) = sheet::read(file, &RATINGS, read_rating).map_err(Fault::File)?;
    refuse([problems, ImportedRating::problems(&rows)].concat()).map(|()| rows)
}

fn refuse(problems: Vec<RowProblem>) -> Result<(), Fault> {
    if problems.is_empty() { Ok(()) } else { Err(Fault::Rows(problems)) }
}

/// The account gets its UUID, and the hash of a plain password, once every row is sound.
fn read_account(row: Row) -> Result<(ImportedAccount, Option<Password>), String> {
    let password = row.raw("password").map(Password::from_plain);
    let hash = row.text("password_hash").map(Secret::new);
    if let Some(problem) = password.as_ref().and_then(Password::problem) {
        return Err(format!("password: {problem}"));
    } else if row.raw("password").is_some_and(|text| text != text.trim()) {
        return Err(
            "password: it has a space at one end; remove that, or use set-password".to_owned()
        );
    } else if password.is_some() && hash.is_some() {
        return Err("give a password or a password_hash, not both".to_owned());
    } else if hash.as_ref().is_some_and(|hash| !hash.is_usable_hash()) {
        return Err("password_hash: expected an Argon2 hash, as an export gives".to_owned());
    }
    let mut roles = Roles::default();
    for name in
        row.text("roles").unwrap_or_default().split([' ', ',', ';']).filter(|name| !name.is_empty())
    {
        roles.0 |= name.parse::<Role>().map_err(|problem| format!("roles: {problem}"))? as u8;
    }
    let account = ImportedAccount {
        uuid: uuid::Uuid::nil(),
        name: row.required("name")?,
        email: row.text("email"),
        password_hash: hash.or(password.as_ref().map(|_| Secret::default())),
        roles,
        clan: row.text("clan"),
        banned_until: row
            .text("banned_until")
            .map_or(Ok(Timestamp::default()), |text| read_time(&text))?,
    };
    Ok((account, password))
}

/// Dates in other orders are refused, since 1/2/2030 has two meanings.
fn read_time(text: &str) -> Result<Timestamp, String> {
    if text.eq_ignore_ascii_case("forever") || text.starts_with("9999-") {
        return Ok(Timestamp::NEVER);
    }
    let time = text.parse().or_else(|_| TimeZone::UTC.to_timestamp(text.parse::<DateTime>()?));
    let problem = |_| {
        format!("banned_until: expected a time such as 2030-01-31 18:00, or forever, not {text:?}")
    };
    time.map(|time| Timestamp(time.as_second())).map_err(problem)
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
