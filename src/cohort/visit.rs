//! One row's worth of facts, whichever tables it came from.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::columns::{AT_ENROLMENT, Labelled};
use super::dates::{self, Day};
use super::task::diagnosis;
use super::values::{self, months, number, plain};
use super::{DateOrder, Layout, Omission, Options, Role, identity};
use crate::base::Result;

/// Why something is missing: a reason that many rows may share, and this row's detail.
pub type Lack = (&'static str, String);

pub const FILTERED: &str = "the filter leaves it out";

/// A visit and a scan this many days apart belong together.
pub const SAME_VISIT_DAYS: Day = 90;

#[derive(Clone, Debug)]
pub struct Visit {
    /// Its own row, and then those that were joined to it.
    pub rows: Vec<(Arc<Labelled>, usize)>,
    pub subject: String,
    pub person: String,
    pub session: String,
    pub day: Option<Day>,
    /// Since the person's baseline.
    pub months: Option<f64>,
    pub is_baseline: bool,
    /// `None` until it has been looked for.
    pub scan: Option<Result<PathBuf, Lack>>,
    /// The label column's cell, and the class that it gives.
    pub written: String,
    pub label: Result<String, Lack>,
}

impl Visit {
    pub fn new(subject: &str, session: &str) -> Self {
        Self {
            rows: Vec::new(),
            subject: subject.into(),
            person: identity::person(subject),
            session: session.into(),
            day: None,
            months: months(session),
            is_baseline: true,
            scan: None,
            written: String::new(),
            label: Err(("it has no label", String::new())),
        }
    }

    /// A visit for each row. `subject` is for a table that is all about one.
    pub fn all_in(source: &Arc<Labelled>, subject: Option<&str>) -> Vec<Self> {
        let of_row = |row| {
            let cell = |role| source.get(row, role).unwrap_or_default();
            let subject = subject.unwrap_or(cell(Role::Subject));
            Self { rows: vec![(Arc::clone(source), row)], ..Self::new(subject, cell(Role::Session)) }
        };
        (0..source.table.len()).map(of_row).collect()
    }

    /// From the first of its rows whose table has the column.
    pub fn get(&self, role: Role) -> Option<&str> {
        self.rows.iter().find_map(|(source, row)| source.get(*row, role))
    }

    pub fn named(&self, plain_name: &str) -> Option<&str> {
        self.rows.iter().find_map(|(source, row)| source.named(*row, plain_name))
    }

    pub fn omitted(&self, (reason, detail): Lack) -> Omission {
        let place = match (self.rows.first(), &self.scan) {
            (Some((source, row)), _) => source.table.place(*row),
            (None, Some(Ok(path))) => path.display().to_string(),
            (None, _) => self.subject.clone(),
        };
        Omission { place, subject: self.subject.clone(), reason, detail }
    }

    pub fn age(&self) -> Option<f64> {
        let (source, row) =
            self.rows.iter().find(|(source, row)| source.get(*row, Role::Age).is_some_and(|age| !age.is_empty()))?;
        let (age, column) = (values::age(source.get(*row, Role::Age)?)?, plain(source.column_name(Role::Age)?));
        if column == "agebl" || (source.layout == Layout::Adnimerge && column == "age") {
            let years = source.named(*row, "yearsbl").and_then(number).or(self.months.map(|months| months / 12.0));
            return Some(age + years.or(self.is_baseline.then_some(0.0))?);
        }
        // A BIDS participant has one age, for however many sessions.
        let is_persons = source.layout == Layout::Bids && !source.roles.contains_key(&Role::Session);
        Some(age + self.months.filter(|_| is_persons).unwrap_or(0.0) / 12.0)
    }

    /// In a download list, a visit whose code gives no month is a baseline only if it is one of ADNI's for that.
    fn is_coded_as_follow_up(&self) -> bool {
        let is_listed = self.rows.first().is_some_and(|(source, _)| source.layout == Layout::AdniList);
        let is_first = ["", "1", "2", "v01", "v02", "v03"].contains(&plain(&self.session).as_str());
        is_listed && !is_first && months(&self.session).is_none()
    }

    /// Fills in [`Self::written`] and [`Self::label`]. `renamed` is the user's own table, in lower case.
    pub fn read_label(&mut self, renamed: &HashMap<String, String>) {
        const NONE: &str = "it has no label";
        let source =
            self.rows.iter().find_map(|(source, _)| Some((source.layout, plain(source.column_name(Role::Label)?))));
        let (layout, column) = source.unwrap_or((Layout::ClassFolders, String::new()));
        let mut cell = self.get(Role::Label).unwrap_or(&self.written);
        if cell.is_empty() && self.is_baseline && layout == Layout::Adnimerge && column == "dx" {
            cell = self.named("dxbl").unwrap_or_default();
        }
        let is_group = ["group", "researchgroup"].contains(&column.as_str());
        let at_enrolment = AT_ENROLMENT.contains(&column.as_str()) || (layout == Layout::AdniList && is_group);
        let is_study_diagnosis = layout != Layout::Plain && (is_group || ["dx", "dxbl"].contains(&column.as_str()));
        let by_rating = |cell: &str| match number(cell) {
            Some(0.0) => Ok("CN".into()),
            Some(0.5..=3.0) => Ok("AD".into()),
            _ => Err((NONE, format!("its CDR is {}", if cell.is_empty() { "blank" } else { cell }))),
        };
        let label = match renamed.get(&cell.to_lowercase()) {
            _ if cell.is_empty() => Err((NONE, String::new())),
            _ if at_enrolment && !self.is_baseline => {
                Err(("it is a follow-up, and its label is from enrolment", self.session.clone()))
            }
            Some(class) if class.is_empty() => Err(("its label was set aside", cell.into())),
            Some(class) => Ok(class.clone()),
            None if cell.contains(char::REPLACEMENT_CHARACTER) => {
                Err(("its label is not UTF-8 text; save the table as CSV UTF-8", cell.into()))
            }
            None if column == "cdr" => by_rating(cell),
            // Such a person was not demented at first, so only each visit's own rating tells.
            None if layout == Layout::Oasis2 && plain(cell) == "converted" => {
                by_rating(self.named("cdr").unwrap_or_default())
            }
            None if is_study_diagnosis && matches!(layout, Layout::Adnimerge | Layout::AdniList | Layout::Oasis2) => {
                diagnosis(cell).map(String::from).ok_or_else(|| (NONE, format!("{cell} is no diagnosis")))
            }
            None => Ok(cell.into()),
        };
        (self.written, self.label) = (cell.into(), label);
    }
}

/// Gives the visits of one table, in its order, their dates.
pub fn read_dates(visits: &mut [Visit], source: &Labelled, options: &Options) -> Result<()> {
    let Some(&column) = source.roles.get(&Role::Date) else { return Ok(()) };
    // ADNI writes the month first, and a spreadsheet that misreads such a date writes the same digits back.
    let usual = (source.layout == Layout::AdniList).then_some(DateOrder::MonthFirst);
    let days = dates::read(&source.table, column, options.date_order, usual)?;
    visits.iter_mut().zip(days).for_each(|(visit, day)| visit.day = day);
    Ok(())
}

/// The places of each person's visits, in the order of their first rows.
pub fn by_person(visits: &[Visit]) -> Vec<Vec<usize>> {
    let (mut known, mut groups) = (HashMap::new(), Vec::<Vec<usize>>::new());
    for (at, visit) in visits.iter().enumerate() {
        let group = *known.entry(&visit.person).or_insert(groups.len());
        groups.resize(groups.len().max(group + 1), Vec::new());
        groups[group].push(at);
    }
    groups
}

/// Finds each person's baseline by the visits' names, their dates or their order, whichever there is.
pub fn mark_baselines(visits: &mut [Visit]) {
    const MONTH_DAYS: f64 = 30.4375;
    for own in by_person(visits) {
        // In OASIS-1 the scan's number is part of the subject's ID.
        let order = |visit: &Visit| (identity::visit(&visit.session), values::natural(&visit.subject));
        let first_day = own.iter().filter_map(|&at| visits[at].day).min();
        let is_named = own.iter().any(|&at| visits[at].months == Some(0.0));
        let first = own.iter().map(|&at| order(&visits[at])).min().filter(|_| !is_named);
        for at in own {
            let visit = &mut visits[at];
            let days = visit.day.zip(first_day).map(|(day, first)| day - first);
            visit.is_baseline = match (visit.months, days) {
                _ if visit.is_coded_as_follow_up() => false,
                (Some(months), _) => months == 0.0,
                (None, Some(days)) => days <= SAME_VISIT_DAYS,
                (None, None) => Some(order(visit)) == first,
            };
            let counted = visit.named("months").or(visit.named("month")).and_then(number);
            visit.months = visit.months.or(counted).or(days.map(|days| (f64::from(days) / MONTH_DAYS).round()));
            visit.is_baseline &= counted.is_none_or(|months| months == 0.0);
        }
    }
}
