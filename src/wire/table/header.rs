//! Finds a table's header, and which of its columns are wanted.

use csv::StringRecord;

use super::Layout;

pub struct Header {
    /// The titles as written, up to the last that is not blank.
    titles: Vec<String>,
    /// For each title, the layout's name for it.
    columns: Vec<Option<&'static str>>,
}

impl Header {
    /// `None` unless the row has every required column.
    pub fn of(cells: &StringRecord, layout: &Layout) -> Option<Self> {
        let mut titles = Vec::from_iter(cells.iter().map(|cell| cell.trim().to_owned()));
        titles.truncate(titles.iter().rposition(|title| !title.is_empty())? + 1);
        let column = |title: &String| {
            let title = letters(title);
            layout.columns().find(|name| letters(name) == title)
        };
        let header = Self { columns: titles.iter().map(column).collect(), titles };
        layout.required.iter().all(|name| header.position(name).is_some()).then_some(header)
    }

    pub fn width(&self) -> usize {
        self.titles.len()
    }

    pub fn position(&self, column: &str) -> Option<usize> {
        self.columns.iter().position(|name| *name == Some(column))
    }

    /// Refuses a misspelt optional column, since an import that ignored it could not be repeated.
    pub fn check(&self, layout: &Layout) -> Result<(), String> {
        for name in layout.columns() {
            let is_misspelling = |title: &&String| {
                // One edit turns a very short name into another word, as `id` into `ip`.
                let edits_max = match name.len() {
                    ..3 => 0,
                    3..8 => 1,
                    _ => 2,
                };
                title.len() <= 2 * name.len()
                    && strsim::osa_distance(&letters(title), &letters(name)) <= edits_max
            };
            match self.columns.iter().filter(|column| **column == Some(name)).count() {
                0 if let Some(title) =
                    self.unused_titles().map(|own| own.1).find(is_misspelling) =>
                {
                    return Err(format!(
                        "The column {title:?} is unknown; rename it to {name}, or remove it"
                    ));
                }
                0 | 1 => {}
                _ => return Err(format!("The column {name:?} comes twice")),
            }
        }
        Ok(())
    }

    /// The titles that the layout does not know, each with its index.
    pub fn unused_titles(&self) -> impl Iterator<Item = (usize, &String)> {
        self.titles.iter().enumerate().filter(|(index, _)| self.columns[*index].is_none())
    }

    /// Whether a row repeats the header, as happens in files that were concatenated.
    pub fn is_repeated_by(&self, cells: &StringRecord) -> bool {
        let mut cells = cells.iter().map(|cell| cell.trim().trim_start_matches('\u{FEFF}'));
        self.titles.iter().all(|title| cells.next() == Some(title))
    }
}

/// Normalises a title, so that `E-mail` matches `email`, and `Banned Until` matches `banned_until`.
fn letters(title: &str) -> String {
    title.to_lowercase().chars().filter(|one| one.is_alphanumeric()).collect()
}
