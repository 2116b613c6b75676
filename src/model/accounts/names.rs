//! What an account's name may hold, and when two names count as the same.

use std::time::Duration;

use unicode_normalization::UnicodeNormalization;
use unicode_properties::{GeneralCategoryGroup, UnicodeGeneralCategory};
use unicode_security::skeleton;

use crate::ids::Identity;
use crate::refusal::Problem;

const CHARACTERS_MAX: usize = 64;

/// One ligature can become 18 letters, and PostgreSQL cannot index over 2,704 bytes.
const SKELETON_CHARACTERS_MAX: usize = 256;

/// Line separators, and symbols that fonts draw as blanks.
const BLANKS: [char; 5] = ['\u{2028}', '\u{2029}', '\u{2800}', '\u{FFFC}', '\u{1D159}'];

/// For this long after a rename, nobody else may take the old name or one that looks like it.
pub const OLD_NAME_HOLD: Duration = Duration::from_hours(30 * 24);
/// Within that time, so that one player cannot hold many names.
pub const RENAMES_MAX: i64 = 5;

/// The names that players may not choose. Staff may still give them.
#[derive(Clone, Debug, Default)]
pub struct NameRules {
    reserved: Vec<String>,
    denied: Vec<String>,
}

impl NameRules {
    pub fn new(reserved_names: &[String], denied_words: &[String]) -> Self {
        let forms = |texts: &[String]| texts.iter().flat_map(|text| bare_forms(text)).collect();
        Self { reserved: forms(reserved_names), denied: forms(denied_words) }
    }

    pub fn problem(&self, name: &str) -> Option<Problem> {
        let is_barred = |form: String| {
            self.reserved.contains(&form) || self.denied.iter().any(|word| form.contains(word))
        };
        bare_forms(name).any(is_barred).then_some(Problem::NotAllowed)
    }
}

/// Skeletons without spaces and punctuation, so that `[A_d_m_i_n]` counts as `admin`.
fn bare_forms(text: &str) -> impl Iterator<Item = String> {
    let is_filler = |one: char| one == ' ' || one.is_ascii_punctuation();
    let forms = name_skeletons(text).into_iter().map(move |form| form.replace(is_filler, ""));
    forms.filter(|form| !form.is_empty())
}

/// The form in which names and emails are looked up.
pub fn fold_case(text: &str) -> String {
    text.to_lowercase()
}

/// A name as a keyboard types it. macOS decomposes accents, and web pages have no-break spaces.
pub fn normalise_name(name: &str) -> String {
    name.replace('\u{A0}', " ").nfc().collect()
}

/// The UTS 39 skeletons of a name as written and in lower case. Names that share one look alike.
///
/// One skeleton would not do: `I` looks like `l` and is the capital of `i`, yet `Kai` is not `Kal`.
pub fn name_skeletons(name: &str) -> Vec<String> {
    // Longer names are refused anyway, so the excess is not processed.
    let written = String::from_iter(name.chars().take(CHARACTERS_MAX).filter(|&one| is_shown(one)));
    let lowered = fold_case(&String::from_iter(written.nfkc()));
    let mut skeletons = Vec::from([written, lowered].map(|form| {
        let shapes = fold_case(&String::from_iter(skeleton(&form).take(SKELETON_CHARACTERS_MAX)));
        // A web page shows a run of spaces as one.
        Vec::from_iter(shapes.split_whitespace()).join(" ")
    }));
    skeletons.dedup();
    skeletons.retain(|one| !one.is_empty());
    skeletons
}

pub fn look_alike(name: &str, other: &str) -> bool {
    let skeletons = name_skeletons(name);
    name_skeletons(other).iter().any(|one| skeletons.contains(one))
}

/// Why this is unfit as a new name. The names of existing accounts are never checked.
pub(crate) fn name_problem(name: &str) -> Option<Problem> {
    Problem::of_text(name, CHARACTERS_MAX).or_else(|| {
        let is_mark = |one: char| one.general_category_group() == GeneralCategoryGroup::Mark;
        if name != name.trim() || !name.chars().all(is_shown) {
            Some(Problem::Invisible)
        } else {
            let is_platform_account = skeleton(name).next() == Some(Identity::PLATFORM_PREFIX);
            (is_platform_account || name.starts_with(is_mark)).then_some(Problem::Malformed)
        }
    })
}

/// Cuts a name to its visible characters. Names from a platform cannot be refused.
pub fn visible_part(name: &str, characters_max: usize) -> String {
    let shown = name.trim().chars().take(characters_max).filter(|&one| is_shown(one));
    String::from_iter(shown).trim().to_owned()
}

/// False for controls, private or unassigned code points, and those that a skeleton ignores.
fn is_shown(character: char) -> bool {
    character.is_ascii_graphic()
        || character.general_category_group() != GeneralCategoryGroup::Other
            && !BLANKS.contains(&character)
            && skeleton(character.encode_utf8(&mut [0; 4])).next().is_some()
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn names_are_one_if_they_look_alike_in_either_case() {
        for (name, other) in [
            ("anna", "\u{430}nna"),
            ("ANNA", "\u{410}nna"),
            ("anna", "ａｎｎａ"),
            ("anna", "an\u{200B}na "),
            ("cat", "\u{3F2}at"),
            ("zoë", "zoe\u{308}"),
            ("a b", "a \u{A0}b"),
            ("player1", "playerl"),
            ("Bob", "B0B"),
            ("Mark", "rnark"),
            ("bill", "BiII"),
            ("Mill", "rniII"),
            ("Ivan", "\u{456}van"),
        ] {
            assert!(look_alike(name, other), "{name} and {other}");
        }
        for (name, other) in [("Kai", "Kal"), ("zoe", "zoë"), ("a b", "ab"), ("Иван", "Ivan")]
        {
            assert!(!look_alike(name, other), "{name} and {other}");
        }
    }

    #[test]
    fn numbered_names_are_all_different() {
        let names = (0..2000).flat_map(|number| [format!("lg{number:x}_1"), format!("p{number}")]);
        let mut seen = HashSet::new();
        assert!(names.flat_map(|name| name_skeletons(&name)).all(|one| seen.insert(one)));
    }

    #[test]
    fn a_name_may_be_in_any_script_but_all_of_it_must_show() {
        for name in ["Zoë Smith", "Иван", "山田　太郎", "محمد", "अनु", "[TAG]x_1", "🐉"]
        {
            assert_eq!(name_problem(name), None, "{name}");
        }
        for name in ["a ", "\u{A0}a", "a\tb", "\u{202E}a", "\u{3164}", "a\u{2800}", "a\u{E000}"] {
            assert_eq!(name_problem(name), Some(Problem::Invisible), "{name:?}");
        }
        for name in ["/steam/1", "\u{2215}steam/1", "\u{301}a"] {
            assert_eq!(name_problem(name), Some(Problem::Malformed), "{name:?}");
        }
        assert_eq!(visible_part("\u{200B} an\u{202E}na\n b", 9), "anna");
    }
}
