//! Escapes CSV cells, so that a spreadsheet does not run a player's text as a formula.

const FORMULA_STARTS: [char; 11] = ['=', '+', '-', '@', '\t', '\r', '\n', '＝', '＋', '－', '＠'];

fn is_dangerous(text: &str) -> bool {
    text.trim_start_matches(['\'', ' ']).starts_with(FORMULA_STARTS)
}

pub fn escape_formula(text: &str) -> String {
    if is_dangerous(text) { format!("'{text}") } else { text.to_owned() }
}

/// Undoes `escape_formula`.
pub fn unescape_formula(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|text| is_dangerous(text)).unwrap_or(cell)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_is_harmless_and_comes_back() {
        for text in ["ada", "=1+1", "'=1", "''@a", " =1", "'tis", "-", "\t=1", ""] {
            assert!(
                !escape_formula(text).trim_start_matches(' ').starts_with(FORMULA_STARTS),
                "{text}"
            );
            assert_eq!(unescape_formula(&escape_formula(text)), text);
        }
    }
}
