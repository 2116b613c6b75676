//! A row's cells, by their columns' names.

use csv::StringRecord;
use jiff::Timestamp;

use super::Sheet;
use super::cells::unescape_formula;

/// What databases and spreadsheets write for no value.
const NULLS: [&str; 7] = ["NULL", "null", "\\N", "N/A", "n/a", "#N/A", "-"];

pub struct Row<'a> {
    sheet: &'a Sheet,
    cells: &'a StringRecord,
}

impl<'a> Row<'a> {
    pub(super) fn new(sheet: &'a Sheet, cells: &'a StringRecord) -> Self {
        Self { sheet, cells }
    }

    /// `None` if the cell is blank or there is no such column.
    pub fn raw(&self, column: &str) -> Option<&str> {
        let cell = self.cells.get(self.sheet.header.position(column)?);
        cell.filter(|cell| !cell.trim().is_empty())
    }

    pub fn text(&self, column: &str) -> Option<String> {
        self.raw(column).map(|cell| unescape_formula(cell.trim()).to_owned())
    }

    pub fn required(&self, column: &str) -> Result<String, String> {
        self.text(column).ok_or_else(|| format!("{column} is empty"))
    }

    /// Like `text`, but a word such as `NULL` also gives `None`.
    pub fn value(&self, column: &str) -> Option<String> {
        self.raw(column).filter(|cell| !NULLS.contains(&cell.trim())).and(self.text(column))
    }

    pub fn number(&self, column: &str) -> Result<Option<f64>, String> {
        self.parse(column, |text| self.sheet.notation.read(text))
    }

    /// Reads a list of numbers that are separated by spaces.
    pub fn numbers(&self, column: &str) -> Result<Vec<f64>, String> {
        let read = |text: &str| {
            text.split_ascii_whitespace().map(|one| self.sheet.notation.read(one)).collect()
        };
        self.parse(column, read).map(Option::unwrap_or_default)
    }

    /// Zero if the cell is empty.
    pub fn count(&self, column: &str) -> Result<u32, String> {
        self.parse(column, |text| self.sheet.notation.read_count(text))
            .map(Option::unwrap_or_default)
    }

    pub fn time(&self, column: &str) -> Result<Option<Timestamp>, String> {
        self.parse(column, |text| self.sheet.date_order.read(text))
    }

    fn parse<T>(
        &self,
        column: &str,
        read: impl Fn(&str) -> Result<T, String>,
    ) -> Result<Option<T>, String> {
        let value = self.value(column).map(|text| read(&text));
        value.transpose().map_err(|problem| format!("{column}: {problem}"))
    }
}
