//! The rows of an xlsx workbook.

use std::io::Cursor;

use calamine::{Data, Reader, Xlsx, XlsxError};

use super::table::{Line, gathered, header};
use crate::base::{Error, Result};

fn damaged(error: XlsxError) -> Error {
    Error::Failed(format!("this is not an xlsx workbook, or it is damaged ({error})"))
}

fn text(value: Data) -> String {
    match value {
        Data::DateTime(date) => {
            let (year, month, day, ..) = date.to_ymd_hms_milli();
            format!("{year}-{month:02}-{day:02}")
        }
        Data::Error(_) => String::new(),
        other => other.to_string().trim().into(),
    }
}

/// Cell by cell, since a sheet with one stray value far away would be a huge rectangle.
fn of_sheet(workbook: &mut Xlsx<Cursor<&[u8]>>, name: &str) -> Result<Vec<Line>> {
    let mut reader = match workbook.worksheet_cells_reader(name) {
        Err(XlsxError::NotAWorksheet(_)) => return Ok(Vec::new()),
        other => other.map_err(damaged)?,
    };
    let mut cells = std::iter::from_fn(|| reader.next_cell().transpose()).peekable();
    /// With the empty cells between those of a row.
    const MOST_CELLS: usize = 1 << 26;
    let mut count = 0;
    let next_line = || {
        let row = match cells.next_if(Result::is_err) {
            Some(error) => return error.err().map(|error| Err(damaged(error))),
            None => cells.peek()?.as_ref().ok()?.get_position().0,
        };
        let mut record = csv::StringRecord::new();
        while let Some(Ok(cell)) = cells.next_if(|cell| cell.as_ref().is_ok_and(|cell| cell.get_position().0 == row)) {
            let value = text(cell.get_value().clone().into());
            if !value.is_empty() {
                (record.len()..cell.get_position().1.min(1 << 14) as usize).for_each(|_| record.push_field(""));
                record.push_field(&value);
            }
        }
        count += record.len();
        if count > MOST_CELLS {
            return Some(Err(Error::Failed(format!("its rows span over {MOST_CELLS} cells, which is the limit"))));
        }
        Some(Ok((u64::from(row) + 1, record)))
    };
    gathered(std::iter::from_fn(next_line))
}

/// Of several sheets, the first whose header has the most known names, and any others with that very header.
pub fn lines(bytes: &[u8], also_known: &[String]) -> Result<Vec<Line>> {
    let (mut workbook, mut best) = (Xlsx::new(Cursor::new(bytes)).map_err(damaged)?, Vec::new());
    let known = |lines: &[Line]| header(lines, also_known).map(|(_, (known, _))| known);
    for name in workbook.sheet_names() {
        let lines = of_sheet(&mut workbook, &name)?;
        if known(&lines) > known(&best) {
            best = lines;
        } else if let (Some((at, _)), Some((own, _))) = (header(&lines, also_known), header(&best, also_known))
            && lines[at].1 == best[own].1
        {
            best = gathered(best.into_iter().chain(lines.into_iter().skip(at + 1)).map(Ok))?;
        }
    }
    // A sheet cannot hold a stray separator, so a note beside the table is no fault.
    let width = best.iter().map(|(_, cells)| cells.len()).max().unwrap_or(0);
    if let Some((at, _)) = header(&best, also_known) {
        (best[at].1.len()..width).for_each(|_| best[at].1.push_field(""));
    }
    Ok(best)
}
