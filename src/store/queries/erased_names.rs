//! Takes an erased account's name out of text.

use muster_model::UserId;

/// The name that an erased account gets. Nobody can register such a name.
pub fn erased_name(user: UserId) -> String {
    format!("/erased/{user}")
}

/// Replaces `word`, ignoring case, wherever no letter or digit is next to it.
pub fn replace_word(text: &str, word: &str, replacement: &str) -> String {
    let (length, folded) = (word.chars().count(), word.to_lowercase());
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
