//! Recognises the totals, notes and markup that people and programs put under a table.

use super::numbers::is_number;

const LABELS: &[&str] = &[
    "total",
    "totals",
    "totale",
    "totaal",
    "summe",
    "gesamt",
    "suma",
    "итого",
    "всего",
    "合计",
    "合計",
    "subtotal",
    "grand",
    "sum",
    "count",
    "average",
    "end",
    "page",
    "source",
    "note",
    "notes",
    "generated",
    "exported",
    "printed",
    "created",
];
/// A label starts a footer, and not a name, only if one of these words, a number or a colon follows
/// it.
const LINKS: [&str; 10] =
    ["total", "rows", "records", "players", "accounts", "of", "by", "on", "at", "from"];
const COUNTED: [&str; 6] = ["row", "rows", "record", "records", "players", "accounts"];

/// Whether the line is a code fence, a ruled line or a comment, which is never a row.
pub fn is_markup(cells: &[&str]) -> bool {
    let starts = ["```", "~~~", "---", "===", "# ", "// "];
    matches!(cells, [only] if starts.iter().any(|start| only.starts_with(start)))
}

/// Whether the line is like `Total`, `Total: 3`, `(3 rows)` or `Exported on Monday`, with only
/// numbers beside it. `cells` leaves out blank cells.
pub fn is_summary(cells: &[&str]) -> bool {
    let [label, others @ ..] = cells else { return false };
    let label = label.trim_matches(['(', ')', '*', '.']).to_lowercase();
    let starts_with_digit = |word: &str| word.starts_with(|one: char| one.is_ascii_digit());
    let is_label = match Vec::from_iter(label.split_whitespace().take(2))[..] {
        [first, ..] if first.ends_with(':') => true,
        [first] => LABELS.contains(&first),
        [first, second] if starts_with_digit(first) => COUNTED.contains(&second),
        [first, second] => {
            let is_link = LINKS.contains(&second.trim_end_matches(':'));
            LABELS.contains(&first) && (is_link || starts_with_digit(second))
        }
        _ => false,
    };
    is_label && others.iter().all(|cell| is_number(cell))
}
