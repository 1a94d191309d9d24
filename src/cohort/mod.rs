//! Who is in a study: label tables and folders matched to scans, and their division into sets.

mod adni;
mod columns;
mod dates;
mod finder;
mod folders;
mod identity;
mod options;
mod progression;
mod reading;
mod sheet;
mod split;
mod table;
mod task;
mod training_list;
mod values;
mod visit;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

pub use columns::{Labelled, Layout, Role};
pub use dates::DateOrder;
pub use folders::is_cohort;
pub use identity::person;
pub use options::{Options, Wanted};
pub use split::{Part, Split, SplitOptions};
pub use table::{MAX_ROWS, Table};
pub use task::{Task, is_healthy, is_ill, is_positive};
pub use training_list::training_list;
pub use values::{is_missing, natural, number, plain};

pub const MMSE_COLUMNS: [&str; 4] = ["mmse", "mms", "mmscore", "mmsetotal"];

/// A scan with a label.
#[derive(Clone, Debug)]
pub struct Member {
    /// As the table spells it.
    pub subject: String,
    /// The same for every spelling of one person's ID.
    pub person: String,
    pub session: String,
    pub path: PathBuf,
    /// An index into [`Cohort::classes`].
    pub class: usize,
    pub age: Option<f64>,
    pub sex: String,
    /// The set that the table puts it in, as written.
    pub given_split: String,
    /// Its own row, and then those that were joined to it.
    rows: Vec<(Arc<columns::Labelled>, usize)>,
}

/// A row or a scan that is not used.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct Omission {
    /// A line of a table, or a scan.
    pub place: String,
    #[serde(rename = "participant_id")]
    pub subject: String,
    /// Words that all omissions of one kind share.
    pub reason: &'static str,
    pub detail: String,
}

#[derive(Clone, Debug)]
pub struct Cohort {
    pub path: PathBuf,
    pub layout: Layout,
    /// Every column of its tables, and those that were read, by their role.
    pub columns: Vec<String>,
    pub roles: BTreeMap<Role, String>,
    /// Each value of the label column, and what it was read as. An empty name is no label.
    pub labels: BTreeMap<String, String>,
    /// From health to disease, where the names tell.
    pub classes: Vec<String>,
    pub members: Vec<Member>,
    pub omissions: Vec<Omission>,
    pub notes: Vec<String>,
}

impl Member {
    /// Whose scan its file's name says that it is, if that is certain.
    pub fn person_by_file(&self) -> Option<String> {
        identity::study_person_in(&crate::formats::stem(&self.path))
    }

    /// The names that a model knows this person by.
    pub fn identities(&self) -> impl Iterator<Item = String> {
        std::iter::once(self.person.clone()).chain(self.person_by_file())
    }

    /// Its cell in the column of this [`plain`] name. It is empty where there is no value.
    pub fn cell(&self, column: &str) -> &str {
        self.rows.iter().find_map(|(source, row)| source.named(*row, column)).unwrap_or_default()
    }

    fn measure(&self, columns: &[&str]) -> Option<f64> {
        columns.iter().find_map(|column| number(self.cell(column))).filter(|value| (0.0..=30.0).contains(value))
    }

    /// The Mini-Mental State Examination's score.
    pub fn mmse(&self) -> Option<f64> {
        self.measure(&MMSE_COLUMNS)
    }

    /// As the table has it: years in ADNI and OASIS-2, and a level in OASIS-1.
    pub fn education(&self) -> Option<f64> {
        self.measure(&["education", "pteducat", "educ", "edu", "educationlevel", "educationyears"])
    }

    pub fn omitted(&self, reason: &'static str, detail: String) -> Omission {
        Omission { place: self.path.display().to_string(), subject: self.subject.clone(), reason, detail }
    }
}

/// How many people some scans are of.
pub fn people<'a>(members: impl IntoIterator<Item = &'a Member>) -> usize {
    members.into_iter().map(|member| &member.person).collect::<BTreeSet<_>>().len()
}

/// For each reason, how many omissions have it and the first of them. The commonest comes first.
pub fn by_reason(omissions: &[Omission]) -> Vec<(usize, &Omission)> {
    let mut groups = BTreeMap::new();
    omissions.iter().for_each(|omission| groups.entry(omission.reason).or_insert((0, omission)).0 += 1);
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort_by_key(|&(count, _)| std::cmp::Reverse(count));
    groups
}

/// The same as a line for each reason.
pub fn omission_lines(omissions: &[Omission]) -> impl Iterator<Item = String> {
    by_reason(omissions)
        .into_iter()
        .map(|(count, first)| format!("{count} left out: {} (the first: {first})", first.reason))
}

impl std::fmt::Display for Omission {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{}", self.place)?;
        if self.detail.is_empty() { Ok(()) } else { write!(out, ": {}", self.detail) }
    }
}

/// The reason given where a table names a scan that is not there.
pub const MISSING_FILE: &str = "its file does not exist";
