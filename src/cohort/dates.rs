//! Dates as spreadsheets spell them. The order of day and month is settled by a whole column, never by one cell.

use chrono::{Datelike, Month, NaiveDate};
use serde::{Deserialize, Serialize};

use super::Table;
use super::values::{is_missing, number};
use crate::base::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
}

/// A day's number in the common era.
pub type Day = i32;

fn day(year: &str, month: u32, day: &str) -> Option<Day> {
    let year = match (year.len(), year.parse::<i32>().ok()?) {
        (2, short) => short + if short < 70 { 2000 } else { 1900 },
        (4, year) => year,
        _ => return None,
    };
    NaiveDate::from_ymd_opt(year, month, day.parse().ok()?).map(|date| date.num_days_from_ce())
}

fn parse(cell: &str, order: DateOrder) -> Option<Day> {
    /// The day from which spreadsheets count.
    const SERIAL_ZERO: Day = 693_594;
    if let Some(serial) = number(cell).filter(|serial| (20_000.0..80_000.0).contains(serial)) {
        return Some(SERIAL_ZERO + serial as Day);
    }
    let runs = |kind: fn(&char) -> bool| cell.split(move |letter| !kind(&letter)).filter(|run| !run.is_empty());
    let numbers: Vec<&str> = runs(char::is_ascii_digit).collect();
    let named = runs(char::is_ascii_alphabetic).find_map(|word| word.get(..3)?.parse::<Month>().ok());
    match (named.map(|month| month.number_from_month()), numbers.as_slice()) {
        (Some(month), [year, date, ..]) if year.len() == 4 => day(year, month, date),
        (Some(month), [date, year, ..]) => day(year, month, date),
        (None, [all, ..]) if all.len() == 8 => day(&all[..4], all[4..6].parse().ok()?, &all[6..]),
        (None, [year, month, date, ..]) if year.len() == 4 => day(year, month.parse().ok()?, date),
        // Nobody writes the month first with dots.
        (None, [date, month, year, ..])
            if order == DateOrder::DayFirst || cell.contains(&format!("{date}.{month}.")) =>
        {
            day(year, month.parse().ok()?, date)
        }
        (None, [month, date, year, ..]) => day(year, month.parse().ok()?, date),
        _ => None,
    }
}

/// Each row's date. `usual` is the order to take where every cell fits both; without one, that is an error.
pub fn read(
    table: &Table,
    column: usize,
    given: Option<DateOrder>,
    usual: Option<DateOrder>,
) -> Result<Vec<Option<Day>>> {
    let cells = || (0..table.len()).map(|row| table.cell(row, column));
    let in_order = |order| {
        let date = |(row, cell)| if is_missing(cell) { Ok(None) } else { parse(cell, order).map(Some).ok_or(row) };
        cells().enumerate().map(date).collect::<Result<Vec<_>, usize>>()
    };
    let [day_first, month_first] =
        [DateOrder::DayFirst, DateOrder::MonthFirst].map(|order| in_order(given.unwrap_or(order)));
    let fault = |row, cause| {
        table.fault(row, format!("{} is {}, which {cause}", table.columns[column], table.cell(row, column)))
    };
    match (day_first, month_first) {
        (Ok(day_first), Ok(month_first)) => match (day_first.iter().zip(&month_first).position(|(a, b)| a != b), usual)
        {
            (None, _) | (_, Some(DateOrder::DayFirst)) => Ok(day_first),
            (_, Some(DateOrder::MonthFirst)) => Ok(month_first),
            (Some(row), None) => Err(fault(
                row,
                "could have the day or the month first; set data.date_order to day-first or month-first",
            )),
        },
        (Ok(days), _) | (_, Ok(days)) => Ok(days),
        (Err(a), Err(b)) => Err(fault(a.max(b), "is not a date, or is not written like those above it")),
    }
}
