//! Keeps a spreadsheet from taking a player's text for a formula.

const FORMULA_STARTS: [char; 11] = ['=', '+', '-', '@', '\t', '\r', '\n', '＝', '＋', '－', '＠'];

fn is_dangerous(text: &str) -> bool {
    text.trim_start_matches(['\'', ' ']).starts_with(FORMULA_STARTS)
}

pub fn defuse(text: &str) -> String {
    if is_dangerous(text) { format!("'{text}") } else { text.to_owned() }
}

/// Undoes `defuse`.
pub fn restore(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|text| is_dangerous(text)).unwrap_or(cell)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_is_harmless_and_comes_back() {
        for text in ["ada", "=1+1", "'=1", "''@a", " =1", "'tis", "-", "\t=1", ""] {
            assert!(!defuse(text).trim_start_matches(' ').starts_with(FORMULA_STARTS), "{text}");
            assert_eq!(restore(&defuse(text)), text);
        }
    }
}
