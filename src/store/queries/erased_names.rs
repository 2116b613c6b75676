//! Takes an erased account's name out of text.

use std::ops::RangeInclusive;

use crate::store::sql::{Result, Sql};
use muster_model::{RegisteredRoom, Timestamp, UserId};

/// The text that people have typed and staff can read: each table, column, and condition on rows.
/// Each table has the columns `id` and `at`.
const TYPED_TEXT: [(&str, &str, &str); 5] = [
    ("audit", "reason", "reason <> ''"),
    ("audit", "details", "action IN ('announce', 'topic', 'register-channel')"),
    ("origin_bans", "reason", "reason <> ''"),
    ("complaints", "comment", "comment <> ''"),
    ("complaint_lines", "text", "text <> ''"),
];

impl Sql<'_> {
    /// A word is replaced only in text from the time when it meant the account. Otherwise anyone
    /// could take a common word for a name, and so have it struck from all evidence.
    pub fn erase_from_typed_text(
        self,
        words: &[(&str, RangeInclusive<Timestamp>)],
        replacement: &str,
    ) -> Result<()> {
        for (table, column, condition) in TYPED_TEXT {
            let mut changes = Vec::new();
            self.stream(
                &format!("SELECT id, {column}, at FROM {table} WHERE {condition}"),
                (),
                |row| {
                    let (old, at) = (row.get::<String>(1)?, Timestamp(row.get(2)?));
                    let new = words
                        .iter()
                        .filter(|(_, time)| time.contains(&at))
                        .fold(old.clone(), |text, (word, _)| {
                            replace_word(&text, word, replacement)
                        });
                    if new != old {
                        changes.push((new, row.get::<i64>(0)?));
                    }
                    Ok(())
                },
            )?;
            let update = format!("UPDATE {table} SET {column} = ? WHERE id = ?");
            changes.into_iter().try_for_each(|change| self.run(&update, change))?;
        }
        // A topic is no evidence, so its age does not matter.
        for RegisteredRoom { name, topic, .. } in self.all_rooms()? {
            let Some(old) = topic else { continue };
            let replace =
                |text: String, (word, _): &(&str, _)| replace_word(&text, word, replacement);
            let new = words.iter().fold(old.to_string(), replace);
            if new != *old {
                self.run("UPDATE chat_rooms SET topic = ? WHERE name = ?", (new, &*name))?;
            }
        }
        Ok(())
    }
}

/// The name that an erased account gets. Nobody can register such a name.
pub fn erased_name(user: UserId) -> String {
    format!("/erased/{user}")
}

/// Replaces `word`, ignoring case, wherever no letter or digit is next to it.
pub fn replace_word(text: &str, word: &str, replacement: &str) -> String {
    let (length, folded) = (word.chars().count(), word.to_lowercase());
    if !text.to_lowercase().contains(&folded) {
        return text.to_owned();
    }
    let (mut result, mut rest) = (String::new(), text);
    while let Some(next) = rest.chars().next() {
        let end = rest.char_indices().nth(length).map_or(rest.len(), |(end, _)| end);
        let is_word = length > 0
            && !text[..text.len() - rest.len()].ends_with(char::is_alphanumeric)
            && !rest[end..].starts_with(char::is_alphanumeric)
            && rest[..end].to_lowercase() == folded;
        let (taken, left) = rest.split_at(if is_word { end } else { next.len_utf8() });
        result.push_str(if is_word { replacement } else { taken });
        rest = left;
    }
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_words_are_replaced_in_any_case() {
        assert_eq!(
            replace_word("Ada's, ADA canada adam (ada)", "ada", "X"),
            "X's, X canada adam (X)"
        );
        assert_eq!(replace_word("ЖУК и жуки", "жук", "X"), "X и жуки");
        assert_eq!(replace_word("a b", "", "X"), "a b");
    }
}
