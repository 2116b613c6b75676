//! Reads CSV as spreadsheets save it and people type it. Ambiguous input is refused.

mod cells;
mod footers;
mod header;
mod numbers;
mod row;
mod times;

use csv::{ReaderBuilder, StringRecord};

pub use self::cells::escape_formula;
use self::header::Header;
use self::numbers::Notation;
pub use self::row::Row;
use self::times::DateOrder;
use super::text::{ENCODING_ADVICE, Encoding};

const SEPARATORS: [u8; 4] = *b",;\t|";
/// How many rows are searched for the header.
const TITLE_ROWS_MAX: usize = 20;
const COLUMNS_MAX: usize = 1000;

pub struct Layout {
    pub required: &'static [&'static str],
    pub optional: &'static [&'static str],
    /// The columns from which the file's number format is learnt. `times` does the same for dates.
    pub numbers: &'static [&'static str],
    pub times: &'static [&'static str],
    pub rows_max: usize,
}

/// Rows and problems each come with the number of their line.
pub struct Table<T> {
    pub rows: Vec<(u32, T)>,
    pub problems: Vec<(u32, String)>,
    /// The file's columns that the layout does not know.
    pub unused_columns: Vec<String>,
}

/// What a first pass over the whole file has found out.
struct Sheet {
    header: Header,
    notation: Notation,
    date_order: DateOrder,
    /// The lines after this one are a footer.
    last_row: u32,
    unused_columns: Vec<String>,
}

impl Layout {
    fn columns(&self) -> impl Iterator<Item = &'static str> {
        self.required.iter().chain(self.optional).copied()
    }
}

/// Calls `parse` for each row that is not blank. An error concerns the file as a whole.
pub fn read<T>(
    file: &[u8],
    encoding: Encoding,
    layout: &Layout,
    parse: impl Fn(Row) -> Result<T, String>,
) -> Result<Table<T>, String> {
    if file.starts_with(b"PK\x03\x04") || file.starts_with(b"\xD0\xCF\x11\xE0") {
        return Err("This is a workbook; save it as CSV".to_owned());
    }
    let text = encoding.decode(file).map_err(|error| format!("{error}; {ENCODING_ADVICE}"))?;
    // Normalises line ends so that lines can be counted, and drops DOS's end-of-file mark.
    let text = text.trim_end_matches(['\u{1A}', '\0']).replace("\r\n", "\n").replace('\r', "\n");
    let (header_line, header, separator) = find_header(&text, layout)?;
    header.check(layout)?;
    let body = || {
        let records = records(&text, separator);
        records.filter(|(line, cells)| *line > header_line && !filled(cells).is_empty())
    };
    let sheet = Sheet::scan(header, separator, layout, body())?;
    let (mut rows, mut problems) = (Vec::new(), Vec::new());
    for (line, cells) in body() {
        // Markdown and database shells draw a line under the header.
        let is_rule = line == header_line + 1
            && cells.as_slice().chars().all(|one| "-:+= ".contains(one))
            && cells.as_slice().contains("--");
        if is_rule || sheet.header.width() > 1 && sheet.header.is_repeated_by(&cells) {
            continue;
        }
        match sheet.check(line, &cells).and_then(|()| parse(Row::new(&sheet, &cells))) {
            Ok(value) => rows.push((line, value)),
            Err(problem) => problems.push((line, problem)),
        }
    }
    Ok(Table { rows, problems, unused_columns: sheet.unused_columns })
}

/// Returns the header's line number, the header, and the separator that gives it the most columns.
fn find_header(text: &str, layout: &Layout) -> Result<(u32, Header, u8), String> {
    let with = |separator| {
        let candidates = records(text, separator).take(TITLE_ROWS_MAX);
        candidates
            .filter(|(_, cells)| cells.len() <= COLUMNS_MAX)
            .find_map(|(line, cells)| Some((line, Header::of(&cells, layout)?, separator)))
    };
    // The first wins a tie, so that a file of one column is read with commas.
    let headers = SEPARATORS.into_iter().rev().filter_map(with);
    headers.max_by_key(|(_, header, _)| header.width()).ok_or_else(|| {
        format!("The file needs a header row with these columns: {}", layout.required.join(", "))
    })
}

/// Yields each record with the number of its line.
fn records(text: &str, separator: u8) -> impl Iterator<Item = (u32, StringRecord)> {
    let mut builder = ReaderBuilder::new();
    let reader = builder.delimiter(separator).has_headers(false).flexible(true);
    // A flexible reader of valid text has no errors to drop.
    reader.from_reader(text.as_bytes()).into_records().map_while(Result::ok).map(|cells| {
        let (line, offset) = cells.position().map_or((0, 0), |at| (at.line(), at.byte() as usize));
        // The reader reports a record's position as that of any empty lines before it.
        let blank_count =
            text.as_bytes()[offset..].iter().take_while(|&&byte| byte == b'\n').count();
        (line as u32 + blank_count as u32, cells)
    })
}

/// The cells that are not blank.
fn filled(cells: &StringRecord) -> Vec<&str> {
    cells.iter().map(str::trim).filter(|cell| !cell.is_empty()).take(COLUMNS_MAX).collect()
}

impl Sheet {
    fn scan(
        header: Header,
        separator: u8,
        layout: &Layout,
        body: impl Iterator<Item = (u32, StringRecord)>,
    ) -> Result<Self, String> {
        let (mut notation, mut date_order) = (Notation::new(separator), DateOrder::default());
        let (mut last_row, mut has_cells) = (0, vec![false; header.width()]);
        for (index, (line, cells)) in body.enumerate() {
            if index == layout.rows_max {
                return Err(format!("A file can have at most {} rows", layout.rows_max));
            }
            let cell = |column: &&str| Some(cells.get(header.position(column)?)?.trim());
            let numbers = layout.numbers.iter().filter_map(cell).flat_map(|list| list.split(' '));
            numbers.for_each(|text| notation.learn(text));
            layout.times.iter().filter_map(cell).for_each(|text| date_order.learn(text));
            for (has_cell, cell) in has_cells.iter_mut().zip(&cells) {
                *has_cell |= !cell.trim().is_empty();
            }
            let filled = filled(&cells);
            if !footers::is_summary(&filled) && !footers::is_markup(&filled) {
                last_row = line;
            }
        }
        let unused = header.unused_titles().filter_map(|(index, title)| match title.as_str() {
            "" => has_cells[index].then(|| format!("column {}", index + 1)),
            _ => Some(title.clone()),
        });
        Ok(Self { unused_columns: unused.collect(), header, notation, date_order, last_row })
    }

    fn check(&self, line: u32, cells: &StringRecord) -> Result<(), String> {
        let mut beyond = cells.iter().enumerate().skip(self.header.width());
        Err(if footers::is_markup(&filled(cells)) {
            "it is a code fence, a ruled line or a comment; remove it".to_owned()
        } else if line > self.last_row {
            "it looks like a footer; remove it, or move it up if it is a row".to_owned()
        } else if self.header.is_repeated_by(cells) {
            "it repeats the header; remove it".to_owned()
        } else if let Some((index, _)) = beyond.find(|(_, cell)| !cell.trim().is_empty()) {
            format!("cell {} is in no column", index + 1)
        } else if cells.iter().any(|cell| cell.contains('\n')) {
            "a cell spans lines; is a quote left open?".to_owned()
        } else {
            return Ok(());
        })
    }
}
