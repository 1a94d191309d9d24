//! What the user has written about subjects.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::base::{Result, read_json, write_json};

const FILE: &str = "notes.json";
const VERSION: u64 = 1;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Note {
    pub flagged: bool,
    pub text: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Notes {
    version: u64,
    /// By person, so that they outlast any change of model or filter.
    subjects: BTreeMap<String, Note>,
}

impl Notes {
    pub fn read(folder: &Path) -> Result<Self> {
        Ok(read_json(&folder.join(FILE), VERSION)?.unwrap_or_default())
    }

    pub fn of(&self, person: &str) -> Option<&Note> {
        self.subjects.get(person)
    }

    pub fn set(&mut self, person: &str, note: Note) {
        if note == Note::default() {
            self.subjects.remove(person);
        } else {
            self.subjects.insert(person.into(), note);
        }
    }

    /// Changes only these in the folder's file, which another window may have added to.
    pub fn save(folder: &Path, changes: &BTreeMap<String, Note>) -> Result<()> {
        let mut notes = Self { version: VERSION, ..Self::read(folder)? };
        changes.iter().for_each(|(person, note)| notes.set(person, note.clone()));
        write_json(&folder.join(FILE), &notes)
    }
}
