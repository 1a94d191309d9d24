//! A table of predictions, whoever wrote it.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::path::{Path, PathBuf};

use super::{Metrics, OVERLAP_UNKNOWN, Paired, Prediction};
use crate::base::{Error, InFile, Result};
use crate::cohort::{Labelled, Options, Role, Task, is_missing, is_positive, number, person, plain};
use crate::fail;

pub struct Predictions {
    pub path: PathBuf,
    /// In the order of their columns.
    pub classes: Vec<String>,
    pub rows: Vec<Prediction>,
    /// The session of each row.
    sessions: Vec<String>,
    /// The rows that are not used, and why.
    pub notes: Vec<String>,
    pub is_overlap_unknown: bool,
}

/// What follows `p_` or `p `, in either case.
fn class_in(column: &str) -> Option<&str> {
    Some(column.strip_prefix(['p', 'P'])?.strip_prefix(['_', ' '])?.trim()).filter(|class| !class.is_empty())
}

fn probability(cell: &str) -> Option<f64> {
    let value = cell.strip_suffix('%').map_or_else(|| number(cell), |percent| Some(number(percent)? / 100.0));
    value.filter(|value| (0.0..=1.0 + 1e-6).contains(value))
}

/// A training's table has several sets, which must not be pooled.
fn chosen_set(source: &Labelled, wanted: Option<&str>) -> Result<Option<String>> {
    let sets: BTreeSet<String> =
        (0..source.table.len()).filter_map(|row| source.named(row, "set")).map(str::to_lowercase).collect();
    let name = wanted.unwrap_or("test").to_lowercase();
    match () {
        () if wanted.is_none() && sets.len() < 2 => Ok(None),
        () if sets.contains(&name) => Ok(Some(name)),
        () if sets.is_empty() => fail!("it has no set column"),
        () => fail!("it holds the sets {}; choose one with --set", Vec::from_iter(sets).join(", ")),
    }
}

impl Predictions {
    pub fn read(path: &Path, set: Option<&str>) -> Result<Self> {
        Labelled::read(path, &Options::default()).and_then(|source| Self::of(&source, set)).in_file(path)
    }

    fn of(source: &Labelled, set: Option<&str>) -> Result<Self> {
        let table = &source.table;
        let named = table.columns.iter().enumerate().filter_map(|(at, name)| Some((at, class_in(name)?.to_owned())));
        let (columns, classes): (Vec<usize>, Vec<String>) = named.unzip();
        if classes.len() < 2 || ![Role::Subject, Role::Label].iter().all(|role| source.roles.contains_key(role)) {
            fail!(
                "it needs the columns participant_id, diagnosis, and a p_CLASS for each of two or more classes; it has {}",
                table.columns.join(", ")
            );
        }
        if classes.len() > 100
            || BTreeSet::from_iter(classes.iter().map(|class| class.to_lowercase())).len() < classes.len()
        {
            fail!("it needs one p_CLASS column for each class, and at most 100");
        }
        let (task, set) = (Task { classes }, chosen_set(source, set)?);
        let (mut rows, mut sessions, mut unused, mut is_overlap_unknown) = (Vec::new(), Vec::new(), [0; 4], false);
        for row in 0..table.len() {
            let (cell, role) =
                (|name| source.named(row, name).unwrap_or_default(), |role| source.get(row, role).unwrap_or_default());
            let reasons = [
                set.as_ref().is_some_and(|set| cell("set").to_lowercase() != *set),
                columns.iter().all(|&column| is_missing(table.cell(row, column))),
                ["no", "false", "0"].contains(&plain(cell("counted")).as_str()),
                role(Role::Label).is_empty(),
            ];
            if let Some(reason) = reasons.iter().position(|holds| *holds) {
                unused[reason] += 1;
                continue;
            }
            let value = |&column: &usize| {
                let (name, text) = (&table.columns[column], table.cell(row, column));
                let cause = || {
                    format!(
                        "{name} is {}, and must be a probability from 0 to 1",
                        if text.is_empty() { "empty" } else { text }
                    )
                };
                probability(text).ok_or_else(|| table.fault(row, cause()))
            };
            let (subject, label) = (role(Role::Subject), role(Role::Label));
            let truth = task
                .class_of(label)
                .ok_or_else(|| table.fault(row, format!("the diagnosis {label} has no column p_{label}")))?;
            if subject.is_empty() {
                return Err(table.fault(row, "it has no participant_id".into()));
            }
            rows.push(Prediction {
                person: person(subject),
                truth,
                probabilities: columns.iter().map(value).collect::<Result<_>>()?,
            });
            sessions.push(plain(role(Role::Session)));
            is_overlap_unknown |= cell("seen") == OVERLAP_UNKNOWN;
        }
        let other_set = format!("not in the {} set", set.unwrap_or_default());
        let reasons = [&other_set, "no probabilities", "marked as not counted", "no diagnosis"];
        let mut notes: Vec<String> = unused
            .iter()
            .zip(reasons)
            .filter(|(count, _)| **count > 0)
            .map(|(count, reason)| format!("Rows left out, {reason}: {count}."))
            .collect();
        if rows.is_empty() {
            fail!("it has no row with a diagnosis and probabilities. {}", notes.join(" "));
        }
        // Rounding each to two places can lose this much.
        let slack = 0.005 * columns.len() as f64 + 1e-6;
        let uneven = rows.iter().filter(|row| (row.probabilities.iter().sum::<f64>() - 1.0).abs() > slack).count();
        notes.extend(
            (uneven > 0).then(|| {
                format!("Rows whose probabilities of {} do not add up to 1: {uneven}.", task.classes.join(", "))
            }),
        );
        Ok(Self { path: table.path.clone(), classes: task.classes, rows, sessions, notes, is_overlap_unknown })
    }

    pub fn metrics(&self, positive: Option<&str>, seed: u64) -> Result<Metrics> {
        Ok(Metrics::of(&self.rows, &self.classes, positive_among(&self.classes, positive)?, seed))
    }

    /// Each row's person and session.
    fn visits(&self) -> impl Iterator<Item = (&str, &str)> {
        self.rows.iter().zip(&self.sessions).map(|(row, session)| (row.person.as_str(), session.as_str()))
    }

    fn by_visit(&self) -> HashMap<(&str, &str), VecDeque<&Prediction>> {
        let mut visits = HashMap::<_, VecDeque<_>>::new();
        self.visits().zip(&self.rows).for_each(|(visit, row)| visits.entry(visit).or_default().push_back(row));
        visits
    }

    /// On the scans that both have, matched by subject and session, and then by their order.
    pub fn against(&self, other: &Self, seed: u64) -> Result<Paired> {
        let task = Task { classes: other.classes.clone() };
        let order: Option<Vec<usize>> = self.classes.iter().map(|class| task.class_of(class)).collect();
        let Some(order) = order.filter(|order| {
            BTreeSet::from_iter(order).len() == task.classes.len() && order.len() == task.classes.len()
        }) else {
            fail!("{} and {} differ in their classes", self.path.display(), other.path.display());
        };
        let ([ours, mut theirs], mut first, mut second) = ([self, other].map(Self::by_visit), Vec::new(), Vec::new());
        let is_uneven = |visit: &_| theirs.get(visit).is_some_and(|rows| rows.len() != ours[visit].len());
        if let Some((person, _)) = self.visits().find(is_uneven) {
            fail!(
                "{} and {} differ in how many scans {person} has; give each its own session_id, so that they can be paired",
                self.path.display(),
                other.path.display()
            );
        }
        for (own, visit) in self.rows.iter().zip(self.visits()) {
            let Some(their) = theirs.get_mut(&visit).and_then(VecDeque::pop_front) else { continue };
            if order[own.truth] != their.truth {
                fail!("{} and {} differ in the diagnosis of {}", self.path.display(), other.path.display(), own.person);
            }
            second.push(Prediction {
                probabilities: order.iter().map(|&class| their.probabilities[class]).collect(),
                ..own.clone()
            });
            first.push(own.clone());
        }
        if first.is_empty() {
            fail!("{} and {} have no scan in common", self.path.display(), other.path.display());
        }
        Ok(Paired::of([&first, &second], &self.classes, seed))
    }
}

/// The one that is named; else AD, dementia or pMCI; else the last.
pub(super) fn positive_among(classes: &[String], named: Option<&str>) -> Result<usize> {
    let Some(name) = named else {
        return Ok(classes.iter().rposition(|class| is_positive(class)).unwrap_or(classes.len() - 1));
    };
    let unknown = || Error::Usage(format!("the positive class {name} is not one of {}", classes.join(", ")));
    Task { classes: classes.to_vec() }.class_of(name).ok_or_else(unknown)
}
