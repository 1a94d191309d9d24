//! Writing tables that are safe to open in a spreadsheet.

use std::path::Path;

use super::{Result, write_durably};

/// A cell that a spreadsheet shows as text and does not run as a formula.
pub fn text_cell(text: &str) -> String {
    let runs = text.trim_start().starts_with(['=', '+', '-', '@']) || text.starts_with(['\t', '\r']);
    if runs { format!("'{text}") } else { text.into() }
}

fn write_with<Row: serde::Serialize>(path: &Path, separator: u8, rows: impl IntoIterator<Item = Row>) -> Result<()> {
    write_durably(path, |out| {
        let mut table = csv::WriterBuilder::new().delimiter(separator).from_writer(out);
        rows.into_iter().try_for_each(|row| table.serialize(row)).map_err(std::io::Error::from)?;
        Ok(table.flush()?)
    })
}

/// CSV. Any of the user's text must have been through [`text_cell`].
pub fn write_table<Row: serde::Serialize>(path: &Path, rows: impl IntoIterator<Item = Row>) -> Result<()> {
    write_with(path, b',', rows)
}

/// CSV, or TSV if the name says so. No cell can run, so none may be a negative number.
pub fn write_rows(path: &Path, header: &[impl AsRef<str>], rows: impl IntoIterator<Item = Vec<String>>) -> Result<()> {
    let header = header.iter().map(|name| name.as_ref().into()).collect();
    let rows =
        std::iter::once(header).chain(rows).map(|row| row.iter().map(|cell| text_cell(cell)).collect::<Vec<_>>());
    write_with(path, if path.extension().is_some_and(|end| end == "tsv") { b'\t' } else { b',' }, rows)
}

/// Rows as lines of text, in columns.
pub fn aligned(rows: &[Vec<String>]) -> Vec<String> {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<usize> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    let line = |row: &Vec<String>| {
        row.iter().zip(&widths).map(|(cell, &width)| format!("{cell:width$}  ")).collect::<String>()
    };
    rows.iter().map(|row| line(row).trim_end().into()).collect()
}
