//! Whom a model has met, in a form that can be asked about and not read.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::base::{digest, hex};

#[derive(Clone, Copy, Debug)]
pub enum Identity<'a> {
    /// An ID, in the spelling that all of its spellings share.
    Person(&'a str),
    /// The fingerprint of a scan's voxels.
    Scan(&'a [u8]),
}

/// What one network has had of a subject.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exposure {
    None,
    /// They helped to choose it among its epochs.
    Selected,
    Trained,
}

/// Salted hashes of the subjects and scans of one training.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SeenList {
    /// From 0.
    pub fold: usize,
    salt: String,
    trained: BTreeSet<String>,
    selected: BTreeSet<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Seen {
    /// Nobody is missing from the lists.
    pub complete: bool,
    /// A fold has several if it started from another model's weights.
    pub lists: Vec<SeenList>,
}

impl SeenList {
    pub fn new(fold: usize, salt: String) -> Self {
        Self { fold, salt, trained: BTreeSet::new(), selected: BTreeSet::new() }
    }

    fn mark(&self, identity: Identity) -> String {
        match identity {
            Identity::Person(person) => digest(format!("{} person {person}", self.salt)),
            Identity::Scan(fingerprint) => digest(format!("{} scan {}", self.salt, hex(fingerprint))),
        }
    }

    pub fn add(&mut self, identity: Identity, exposure: Exposure) {
        let mark = self.mark(identity);
        match exposure {
            Exposure::Trained => _ = self.trained.insert(mark),
            Exposure::Selected => _ = self.selected.insert(mark),
            Exposure::None => {}
        }
    }

    fn exposure(&self, identity: Identity) -> Exposure {
        match self.mark(identity) {
            mark if self.trained.contains(&mark) => Exposure::Trained,
            mark if self.selected.contains(&mark) => Exposure::Selected,
            _ => Exposure::None,
        }
    }
}

impl Seen {
    /// Raises each fold's exposure to what it has had of `identity`.
    pub fn raise(&self, folds: &mut [Exposure], identity: Identity) {
        self.lists.iter().for_each(|list| folds[list.fold] = folds[list.fold].max(list.exposure(identity)));
    }

    /// That of several networks, as the folds of one model.
    pub fn joined<'a>(folds: impl Iterator<Item = &'a Self> + Clone) -> Self {
        let of_fold =
            |(fold, seen): (usize, &'a Self)| seen.lists.iter().map(move |list| SeenList { fold, ..list.clone() });
        Self { complete: folds.clone().all(|seen| seen.complete), lists: folds.enumerate().flat_map(of_fold).collect() }
    }
}
