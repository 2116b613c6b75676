//! Escapes users' text, so that it can end neither a line nor a field.

use std::fmt::{self, Display, Write};

use super::line::parse_number;
use muster_model::{Identity, UserId, UserKey, look_alike};

pub const NAME_BYTES_MAX: usize = 20;
/// The country of every user, since the server does not locate addresses.
pub const COUNTRY: &str = "??";
pub const COORDINATOR: &str = "Coordinator";
pub const SKILL_SERVICE: &str = "SLDB";
/// SPADS sends whoever has this name a report of each game, with the players' addresses.
const REPORT_SERVICE: &str = "SpringLobbyMonitor";

/// An argument that may hold spaces.
pub struct Sentence<'a>(pub &'a str);

/// An argument that may not hold spaces.
pub struct Word<'a>(pub &'a str);

/// Returns the user's name if this protocol can carry it, and otherwise an alias.
pub fn handle(person: &Identity) -> String {
    let name = &person.name;
    let fits = name.len() <= NAME_BYTES_MAX && name.chars().all(is_name_character);
    if fits && !is_reserved(name) { name.clone() } else { alias(person) }
}

/// Returns a name like `_12_Zo_Smith`. The id makes it unique, and nobody can register such a name.
pub fn alias(person: &Identity) -> String {
    let safe = person.name.chars().map(|next| if is_name_character(next) { next } else { '_' });
    format!("_{}_", person.id).chars().chain(safe).take(NAME_BYTES_MAX).collect()
}

/// Why a player cannot choose this name here, in the words of Teiserver.
pub fn name_problem(name: &str) -> Option<&'static str> {
    if name.chars().count() > NAME_BYTES_MAX {
        Some("Max length 20 characters")
    } else if !name.chars().all(is_name_character) {
        Some("Invalid characters in name (only a-z, A-Z, 0-9, [, ] and _ allowed)")
    } else {
        is_reserved(name).then_some("Username already taken")
    }
}

fn is_reserved(name: &str) -> bool {
    aliased_id(name).is_some()
        || [COORDINATOR, SKILL_SERVICE, REPORT_SERVICE]
            .iter()
            // Comparing lengths first spares most names the costly look-alike check.
            .any(|reserved| reserved.len() == name.len() && look_alike(reserved, name))
}

pub fn key(name: &str) -> UserKey {
    aliased_id(name).map_or_else(|| UserKey::Name(name.to_owned()), UserKey::Id)
}

fn aliased_id(name: &str) -> Option<UserId> {
    parse_number(name.strip_prefix('_')?.split_once('_')?.0).map(UserId)
}

fn is_separator(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}' | '\u{2029}')
}

fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || "[]_".contains(character)
}

impl Display for Sentence<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        // Some clients count arguments, and would not see an empty last one.
        let text = match self.0.trim_end_matches(|last| last == ' ' || is_separator(last)) {
            "" => "-",
            text => text,
        };
        text.chars()
            .try_for_each(|next| formatter.write_char(if is_separator(next) { ' ' } else { next }))
    }
}

impl Display for Word<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let safe = |next: char| if is_separator(next) || next.is_whitespace() { '_' } else { next };
        self.0.chars().try_for_each(|next| formatter.write_char(safe(next)))
    }
}
