//! What a user may say about how a cohort is read.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::values::number;
use super::{DateOrder, Role};
use crate::base::{Error, Result};
use crate::pipeline::Choices;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    /// A label table, or a folder.
    pub cohort: PathBuf,
    /// What a model says that it was trained on.
    pub name: Option<String>,
    /// Where the scans are, if not beside the table.
    pub scans: Option<PathBuf>,
    /// ADNI's download list, if not beside ADNIMERGE.
    pub images: Option<PathBuf>,
    pub prepared: bool,
    pub simulated: bool,
    /// For files that do not say, such as `LAS`.
    pub orientation: Option<String>,
    pub task: Option<String>,
    pub baseline_only: bool,
    pub date_order: Option<DateOrder>,
    /// An empty name says that no column has the role.
    pub columns: BTreeMap<Role, String>,
    /// A class for each value of the label column. An empty one leaves its rows out.
    pub labels: BTreeMap<String, String>,
    pub filter: BTreeMap<String, Wanted>,
}

impl Options {
    /// How its scans are read.
    pub fn choices(&self) -> Result<Choices> {
        let orientation = self.orientation.as_deref().map(str::parse).transpose();
        let orientation = orientation.map_err(|rule: &str| Error::Usage(rule.to_string()))?;
        Ok(Choices { prepared: self.prepared, orientation, ..Choices::default() })
    }
}

/// What a cell must hold for its row to be kept.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Wanted {
    Flag(bool),
    Number(f64),
    /// It may start with `!=`, `<`, `<=`, `>` or `>=`.
    Text(String),
    /// Any of its values, and all of its comparisons.
    List(Vec<Wanted>),
}

impl Wanted {
    /// Takes `COLUMN=A,B`, `COLUMN!=A` or `COLUMN>=60`, and gives the column and the parts of a [`Self::List`].
    pub fn rule(text: &str) -> Result<(&str, Vec<String>)> {
        let Some(at) = text.find(['=', '<', '>', '!']).filter(|&at| at > 0) else {
            return Err(Error::Usage(format!("{text} is not a filter; write it like COLPROT=ADNI1 or AGE>=60")));
        };
        let parts = text[at..].strip_prefix('=').map_or(vec![&text[at..]], |values| values.split(',').collect());
        Ok((text[..at].trim(), parts.into_iter().map(|part| part.trim().into()).collect()))
    }

    pub fn all(parts: Vec<String>) -> Self {
        Self::List(parts.into_iter().map(Self::Text).collect())
    }

    fn is_comparison(&self) -> bool {
        matches!(self, Self::Text(text) if text.starts_with(['<', '>']) || text.starts_with("!="))
    }

    pub fn admits(&self, cell: &str) -> bool {
        let equals = |text: &str| {
            cell.to_lowercase() == text.trim().to_lowercase() || number(cell).is_some_and(|n| number(text) == Some(n))
        };
        match self {
            Self::Flag(flag) => equals(&flag.to_string()),
            Self::Number(wanted) => number(cell) == Some(*wanted),
            Self::List(list) => {
                let mut values = list.iter().filter(|wanted| !wanted.is_comparison()).peekable();
                list.iter().filter(|wanted| wanted.is_comparison()).all(|wanted| wanted.admits(cell))
                    && (values.peek().is_none() || values.any(|wanted| wanted.admits(cell)))
            }
            Self::Text(text) if !self.is_comparison() => equals(text),
            Self::Text(text) => {
                let limit = text.trim_start_matches(['<', '>', '=', '!']);
                let order = number(cell).zip(number(limit)).map(|(value, limit)| value.total_cmp(&limit));
                match &text[..text.len() - limit.len()] {
                    "!=" | "<>" => !equals(limit),
                    "<" => order.is_some_and(|order| order.is_lt()),
                    "<=" => order.is_some_and(|order| order.is_le()),
                    ">" => order.is_some_and(|order| order.is_gt()),
                    ">=" => order.is_some_and(|order| order.is_ge()),
                    _ => false,
                }
            }
        }
    }
}
