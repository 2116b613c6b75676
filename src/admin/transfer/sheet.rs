//! Reads CSV as spreadsheets save it: in several encodings, with any usual separator, and perhaps
//! with a title above the header.

use std::borrow::Cow;

use csv::{ReaderBuilder, StringRecord};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use super::cells::restore;
use super::numbers::Notation;

use crate::domain::{RowProblem, Rows};

const ROWS_MAX: usize = 100_000;
const SEPARATORS: [u8; 4] = *b",;\t|";
/// Above the header.
const TITLE_ROWS_MAX: usize = 20;

pub struct Layout {
    pub required: &'static [&'static str],
    pub optional: &'static [&'static str],
}

pub struct Row<'a> {
    header: &'a [String],
    cells: &'a StringRecord,
    notation: Notation,
}

/// What `parse` makes of each row that is not blank, and the problems with the others.
pub fn read<T>(
    file: &[u8],
    layout: &Layout,
    parse: impl Fn(Row) -> Result<T, String>,
) -> Result<(Rows<T>, Vec<RowProblem>), String> {
    let text = decode(file)?;
    let find_header = |separator| {
        let mut rows = rows(&text, separator);
        let header =
            rows.by_ref().take(TITLE_ROWS_MAX).map(|(_, cells)| column_names(&cells)).find(
                |names| {
                    layout.required.iter().all(|required| names.iter().any(|name| name == required))
                },
            )?;
        Some((header, rows, separator))
    };
    // The first wins a tie, so that a file of one column is read with commas.
    let headers = SEPARATORS.into_iter().rev().filter_map(find_header);
    let (header, body, separator) =
        headers.max_by_key(|(header, ..)| header.len()).ok_or_else(|| {
            format!(
                "The file needs a header row with these columns: {}",
                layout.required.join(", ")
            )
        })?;
    layout.check(&header)?;
    let (mut parsed, mut problems) = (Vec::new(), Vec::new());
    let body = body.filter(|(_, cells)| cells.iter().any(|cell| !cell.trim().is_empty()));
    let body = Vec::from_iter(body.take(ROWS_MAX + 1));
    if body.len() > ROWS_MAX {
        return Err(format!("A file can have at most {ROWS_MAX} rows"));
    }
    let notation = Notation::of(body.iter().flat_map(|(_, cells)| cells).map(str::trim), separator);
    for (row, cells) in body {
        let is_stray = |(index, cell): (usize, &str)| {
            !cell.trim().is_empty() && header.get(index).is_none_or(String::is_empty)
        };
        let outcome = match cells.iter().enumerate().position(is_stray) {
            Some(index) => Err(format!("cell {} is in no column", index + 1)),
            None if cells.iter().any(|cell| cell.contains(['\r', '\n'])) => {
                Err("a cell spans lines; is a quote left open?".to_owned())
            }
            None => parse(Row { header: &header, cells: &cells, notation }),
        };
        match outcome {
            Ok(value) => parsed.push((row, value)),
            Err(problem) => problems.push(RowProblem { row, problem }),
        }
    }
    Ok((parsed, problems))
}

fn decode(file: &[u8]) -> Result<Cow<'_, str>, String> {
    if file.starts_with(b"PK\x03\x04") || file.starts_with(b"\xD0\xCF\x11\xE0") {
        return Err("This is a workbook; save it as CSV".to_owned());
    }
    let (encoding, mark_bytes) = Encoding::for_bom(file).unwrap_or(match file {
        [1..=255, 0, ..] => (UTF_16LE, 0),
        [0, 1..=255, ..] => (UTF_16BE, 0),
        // One bad byte among good UTF-8 is damage, and reading it otherwise would garble names.
        _ if file.utf8_chunks().any(|chunk| !chunk.valid().is_ascii()) => (UTF_8, 0),
        _ => (WINDOWS_1252, 0),
    });
    let text = encoding.decode_without_bom_handling_and_without_replacement(&file[mark_bytes..]);
    let text = text.ok_or_else(|| {
        format!("The file is not valid {}; save it as CSV in UTF-8", encoding.name())
    })?;
    // So that lines can be counted, and DOS's end mark is no row.
    Ok(text.trim_end_matches(['\u{1A}', '\0']).replace("\r\n", "\n").replace('\r', "\n").into())
}

/// Each with the number of its line.
fn rows(text: &str, separator: u8) -> impl Iterator<Item = (u32, StringRecord)> {
    let mut builder = ReaderBuilder::new();
    let reader = builder.delimiter(separator).has_headers(false).flexible(true);
    // Text of any shape parses.
    reader.from_reader(text.as_bytes()).into_records().map_while(Result::ok).map(|cells| {
        let (line, offset) = cells.position().map_or((0, 0), |at| (at.line(), at.byte() as usize));
        // A record's position is before the empty lines that lead to it.
        let blank_count =
            text.as_bytes()[offset..].iter().take_while(|&&byte| byte == b'\n').count();
        (line as u32 + blank_count as u32, cells)
    })
}

fn column_names(cells: &StringRecord) -> Vec<String> {
    let plain = |cell: &str| {
        cell.trim().trim_matches(['"', '\u{FEFF}']).to_lowercase().replace([' ', '-'], "_")
    };
    cells.iter().map(plain).collect()
}

impl Layout {
    /// A column that is misspelt must not be dropped in silence.
    fn check(&self, header: &[String]) -> Result<(), String> {
        let known = [self.required, self.optional].concat();
        for (index, name) in header.iter().enumerate().filter(|(_, name)| !name.is_empty()) {
            if !known.contains(&name.as_str()) {
                return Err(format!(
                    "The column {name:?} is unknown; there can be {}",
                    known.join(", ")
                ));
            } else if header[..index].contains(name) {
                return Err(format!("The column {name:?} comes twice"));
            }
        }
        Ok(())
    }
}

impl Row<'_> {
    /// `None` if the cell is blank or there is no such column.
    pub fn raw(&self, column: &str) -> Option<&str> {
        let cell = self.cells.get(self.header.iter().position(|name| name == column)?);
        cell.filter(|cell| !cell.trim().is_empty())
    }

    pub fn text(&self, column: &str) -> Option<String> {
        self.raw(column).map(|cell| restore(cell.trim()).to_owned())
    }

    pub fn required(&self, column: &str) -> Result<String, String> {
        self.text(column).ok_or_else(|| format!("{column} is empty"))
    }

    pub fn number(&self, column: &str) -> Result<Option<f64>, String> {
        let number = self.text(column).map(|text| self.notation.read(&text));
        number.transpose().map_err(|problem| format!("{column}: {problem}"))
    }

    /// Zero if the cell is empty.
    pub fn count(&self, column: &str) -> Result<u32, String> {
        let text = self.text(column).unwrap_or_else(|| "0".to_owned());
        let whole = [".0", ".00", ",0", ",00"]
            .iter()
            .find_map(|zeros| text.strip_suffix(zeros))
            .unwrap_or(&text);
        whole.parse().map_err(|_| format!("{column}: expected a whole number, not {text:?}"))
    }
}
