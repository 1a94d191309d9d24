//! A table as a spreadsheet saved it: any usual separator, under any title, with any empty rows.

use std::path::{Path, PathBuf};

use csv::StringRecord;

use super::values::plain;
use super::{Role, sheet};
use crate::base::{Error, InFile, Result};
use crate::fail;

pub const MAX_ROWS: usize = 1_000_000;
const MAX_BYTES: u64 = 2 << 30;
/// Rows with anything in them that may stand above the header.
const TITLE_ROWS: usize = 30;

/// A row's cells, trimmed, and its line in the file.
pub(super) type Line = (u64, StringRecord);

#[derive(Debug)]
pub struct Table {
    pub path: PathBuf,
    pub columns: Vec<String>,
    rows: Vec<Line>,
}

/// How much a row looks like the header: by its known names, and then by its cells.
fn likeness(cells: &StringRecord, also_known: &[String]) -> (usize, usize) {
    let known = |cell: &&str| Role::is_known(cell) || also_known.iter().any(|name| plain(name) == plain(cell));
    let filled = || cells.iter().filter(|cell| !cell.is_empty());
    // A title is one cell, whatever it says.
    (if filled().count() > 1 { filled().filter(known).count() } else { 0 }, filled().count())
}

/// The first of the rows that look most like the header, and how much.
pub(super) fn header(lines: &[Line], also_known: &[String]) -> Option<(usize, (usize, usize))> {
    let likenesses = lines.iter().take(TITLE_ROWS).map(|(_, cells)| likeness(cells, also_known));
    likenesses.enumerate().rev().max_by_key(|&(_, likeness)| likeness)
}

pub(super) fn is_filled((_, cells): &Line) -> bool {
    cells.iter().any(|cell| !cell.is_empty())
}

/// Stops as soon as there are more rows than the limit allows.
pub(super) fn gathered(lines: impl Iterator<Item = Result<Line>>) -> Result<Vec<Line>> {
    lines.filter(|line| line.as_ref().map_or(true, is_filled)).take(MAX_ROWS + TITLE_ROWS + 1).collect()
}

fn separated(text: &str, separator: u8) -> impl Iterator<Item = Result<Line>> {
    let mut reader = csv::ReaderBuilder::new();
    let records =
        reader.delimiter(separator).has_headers(false).flexible(true).from_reader(text.as_bytes()).into_records();
    let (mut counted, mut line) = (0, 1);
    records.map(move |record| {
        let record = record.map_err(std::io::Error::from)?;
        // The reader's own count stands before any empty lines, and misses the second half of a CRLF.
        let start = record.position().map_or(0, |position| position.byte() as usize);
        let start = start + text.as_bytes()[start..].iter().take_while(|byte| b"\r\n".contains(byte)).count();
        line += text.as_bytes()[counted..start].iter().filter(|&&byte| byte == b'\n').count() as u64;
        counted = start;
        // A quote after a space is not seen as one. An apostrophe is how a spreadsheet keeps a cell as text.
        let cells = record
            .iter()
            .map(|cell| if cell.contains('\n') { cell.trim_end_matches([' ', '\r', '\n']) } else { cell.trim() })
            .map(|cell| {
                let unquoted = cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
                unquoted
                    .or(cell.strip_prefix('\'').filter(|rest| rest.starts_with(['=', '+', '-', '@'])))
                    .unwrap_or(cell)
            });
        Ok((line, cells.collect()))
    })
}

fn text_lines(bytes: &[u8], also_known: &[String]) -> Result<Vec<Line>> {
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    if text.contains('\0') {
        fail!("this is not a table; save it as CSV UTF-8 or as xlsx");
    }
    let likeness = |&separator: &u8| {
        let top: Vec<Line> = separated(&text, separator).flatten().filter(is_filled).take(TITLE_ROWS).collect();
        header(&top, also_known).map(|(_, likeness)| likeness)
    };
    let separator = b"|;\t,".iter().copied().max_by_key(likeness).unwrap_or(b',');
    let lines = gathered(separated(&text, separator))?;
    // A stray quote takes the rows after it into its cell, up to the next quote or the end.
    let width = header(&lines, also_known).map_or(0, |(at, _)| lines[at].1.len());
    let is_a_row = |line: &str| width > 1 && line.split(char::from(separator)).count() == width;
    match lines.iter().find(|(_, cells)| cells.iter().any(|cell| cell.split(['\n', '\r']).skip(1).any(is_a_row))) {
        Some((line, _)) => fail!("line {line} opens a quote that takes in the rows after it"),
        None => Ok(lines),
    }
}

impl Table {
    pub const EXTENSIONS: [&str; 3] = ["csv", "tsv", "xlsx"];

    pub fn is_named_like_one(path: &Path) -> bool {
        path.extension().is_some_and(|end| Self::EXTENSIONS.iter().any(|known| end.eq_ignore_ascii_case(known)))
    }

    /// `also_known` are names that mark the header, besides those of the usual layouts.
    pub fn read(path: &Path, also_known: &[String]) -> Result<Self> {
        let attempt = || {
            if std::fs::metadata(path)?.len() > MAX_BYTES {
                fail!("the limit for a table is {} GB", MAX_BYTES >> 30);
            }
            let bytes = std::fs::read(path)?;
            let read = if bytes.starts_with(b"PK\x03\x04") { sheet::lines } else { text_lines };
            Self::from_lines(path, read(&bytes, also_known)?, also_known)
        };
        attempt().in_file(path)
    }

    fn from_lines(path: &Path, mut lines: Vec<Line>, also_known: &[String]) -> Result<Self> {
        let Some((at, _)) = header(&lines, also_known) else { fail!("the table is empty") };
        let mut rows = lines.split_off(at + 1);
        if rows.len() > MAX_ROWS {
            fail!("it has more than {MAX_ROWS} rows, which is the limit");
        }
        // Tables that were joined end to end repeat their header.
        rows.retain(|(_, cells)| *cells != lines[at].1);
        let table = Self { path: path.to_owned(), columns: lines[at].1.iter().map(String::from).collect(), rows };
        let width = table.columns.len();
        match table.rows.iter().position(|(_, cells)| cells.iter().skip(width).any(|cell| !cell.is_empty())) {
            Some(row) => Err(table.fault(
                row,
                format!("it has more cells than the header's {width}; a value that holds the separator needs quotes"),
            )),
            None => Ok(table),
        }
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn cell(&self, row: usize, column: usize) -> &str {
        self.rows[row].1.get(column).unwrap_or_default()
    }

    /// The column of this name, in any case and punctuation. Two that differ in their cells are an error.
    pub fn column(&self, name: &str) -> Result<Option<usize>> {
        let wanted = plain(name);
        let named = |same: &dyn Fn(&str) -> bool| -> Vec<usize> {
            (0..self.columns.len()).filter(|&at| !wanted.is_empty() && same(&self.columns[at])).collect()
        };
        let exact = named(&|column| column == name);
        let found = if exact.is_empty() { named(&|column| plain(column) == wanted) } else { exact };
        let differs = |&other: &usize| (0..self.len()).any(|row| self.cell(row, other) != self.cell(row, found[0]));
        if found.iter().skip(1).any(differs) {
            let cause = format!("it has two different columns named {}; rename one", self.columns[found[0]]);
            return Err(Error::File { path: self.path.clone(), cause });
        }
        Ok(found.first().copied())
    }

    /// A row's name in messages.
    pub fn place(&self, row: usize) -> String {
        format!("{} line {}", self.path.file_name().unwrap_or_default().display(), self.rows[row].0)
    }

    pub fn fault(&self, row: usize, cause: String) -> Error {
        Error::File { path: self.path.clone(), cause: format!("line {}: {cause}", self.rows[row].0) }
    }
}
