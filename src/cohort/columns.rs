//! Which column says what, in each of the layouts that users bring.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::values::{is_missing, plain};
use super::{Options, Table};
use crate::base::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    Subject,
    Label,
    Path,
    Session,
    /// The scan's own ID, which its file or folder is named by.
    Image,
    Date,
    Age,
    Sex,
    Split,
}

/// Columns that hold the diagnosis at enrolment, whichever visit the row is of.
pub(super) const AT_ENROLMENT: [&str; 3] = ["dxbl", "diagnosisbl", "diagnosissc"];

impl Role {
    pub const ALL: [Self; 9] = [
        Self::Subject,
        Self::Label,
        Self::Path,
        Self::Session,
        Self::Image,
        Self::Date,
        Self::Age,
        Self::Sex,
        Self::Split,
    ];

    /// As `data.columns` spells it.
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    /// The names of the columns that have this role, the likeliest first.
    fn names(self) -> &'static [&'static str] {
        match self {
            Self::Subject => &[
                "participantid",
                "ptid",
                "subjectid",
                "subject",
                "participant",
                "patientid",
                "subjid",
                "rid",
                "patient",
                "id",
            ],
            Self::Label => &[
                "diagnosis",
                "dx",
                "group",
                "researchgroup",
                "label",
                "class",
                "dxbl",
                "diagnosisbl",
                "diagnosissc",
                "cdr",
            ],
            Self::Path => {
                &["path", "filepath", "scanpath", "imagepath", "filename", "file", "scan", "image", "t1w", "t1"]
            }
            Self::Session => &["sessionid", "session", "viscode2", "viscode", "visit"],
            Self::Image => &["imagedataid", "imageid", "mriid"],
            Self::Date => {
                &["examdate", "acqdate", "studydate", "scandate", "visitdate", "examinationdate", "acqtime", "date"]
            }
            Self::Age => &["age", "ageyears", "ageatscan", "agebl"],
            Self::Sex => &["sex", "gender", "ptgender", "mf"],
            Self::Split => &["split"],
        }
    }

    pub(super) fn is_known(column: &str) -> bool {
        let name = plain(column);
        Self::ALL.iter().any(|role| role.names().contains(&name.as_str()))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    Plain,
    Bids,
    Clinica,
    AdniList,
    Adnimerge,
    Oasis1,
    Oasis2,
    ClassFolders,
}

impl Layout {
    pub fn title(self) -> &'static str {
        match self {
            Self::Plain => "a label table",
            Self::Bids => "BIDS",
            Self::Clinica => "a table of sessions, as Clinica writes",
            Self::AdniList => "an ADNI download list",
            Self::Adnimerge => "ADNIMERGE",
            Self::Oasis1 => "OASIS-1",
            Self::Oasis2 => "OASIS-2",
            Self::ClassFolders => "one folder a class",
        }
    }

    fn of(table: &Table) -> Self {
        let has = |name: &str| table.columns.iter().any(|column| plain(column) == name);
        match () {
            () if has("ptid") && has("viscode") && (has("dx") || has("dxbl")) => Self::Adnimerge,
            () if has("imagedataid") || (has("imageid") && has("researchgroup")) => Self::AdniList,
            () if has("mriid") && has("subjectid") => Self::Oasis2,
            () if has("id") && has("cdr") => Self::Oasis1,
            () if has("participantid") && has("sessionid") => Self::Clinica,
            () if table.path.file_stem().is_some_and(|name| name.eq_ignore_ascii_case("participants")) => Self::Bids,
            () => Self::Plain,
        }
    }
}

/// A table whose columns have their roles.
#[derive(Debug)]
pub struct Labelled {
    pub table: Table,
    pub layout: Layout,
    pub roles: BTreeMap<Role, usize>,
    /// Each column by its plain name.
    by_name: BTreeMap<String, usize>,
}

impl Labelled {
    pub fn read(path: &Path, options: &Options) -> Result<Self> {
        let table = Table::read(path, &Vec::from_iter(options.columns.values().cloned()))?;
        let (layout, mut roles) = (Layout::of(&table), BTreeMap::new());
        for role in Role::ALL {
            let found = match options.columns.get(&role) {
                Some(name) => table.column(name)?,
                None => role.names().iter().find_map(|name| table.column(name).transpose()).transpose()?,
            };
            roles.extend(found.map(|column| (role, column)));
        }
        let by_name = table.columns.iter().map(|name| plain(name)).zip(0..table.columns.len()).rev().collect();
        Ok(Self { table, layout, roles, by_name })
    }

    /// `None` if the table has no such column, and empty if the row has no value.
    pub fn get(&self, row: usize, role: Role) -> Option<&str> {
        self.roles.get(&role).map(|&column| self.value(row, column))
    }

    /// The same for a column's plain name.
    pub fn named(&self, row: usize, name: &str) -> Option<&str> {
        self.by_name.get(name).map(|&column| self.value(row, column))
    }

    fn value(&self, row: usize, column: usize) -> &str {
        Some(self.table.cell(row, column)).filter(|cell| !is_missing(cell)).unwrap_or_default()
    }

    pub fn column_name(&self, role: Role) -> Option<&str> {
        self.roles.get(&role).map(|&column| self.table.columns[column].as_str())
    }
}
