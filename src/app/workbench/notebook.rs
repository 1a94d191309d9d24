//! Notes, saved as they are typed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::app::job::{Job, Jobs, finished};
use crate::base::{Error, Result};
use crate::evaluate::{Note, Notes};

pub struct Notebook {
    pub notes: Arc<Notes>,
    folder: PathBuf,
    /// Since the last save that is known to have worked.
    changes: BTreeMap<String, Note>,
    is_due: bool,
    saving: Option<Job<()>>,
}

impl Notebook {
    pub fn open(folder: &Path) -> Result<Self> {
        Ok(Self {
            notes: Arc::new(Notes::read(folder)?),
            folder: folder.into(),
            changes: BTreeMap::new(),
            is_due: false,
            saving: None,
        })
    }

    pub fn set(&mut self, person: &str, note: Note) {
        Arc::make_mut(&mut self.notes).set(person, note.clone());
        self.changes.insert(person.into(), note);
        self.is_due = true;
    }

    pub fn activity(&self) -> Option<(&'static str, f32)> {
        self.saving.as_ref().map(Job::stage)
    }

    pub fn poll(&mut self, jobs: &Jobs, errors: &mut Vec<Error>) {
        if finished(&mut self.saving, errors).is_some() && !self.is_due {
            self.changes.clear();
        }
        if self.saving.is_none() && std::mem::take(&mut self.is_due) {
            let (folder, changes) = (self.folder.clone(), self.changes.clone());
            self.saving = Some(jobs.start("Saving the notes", move |_| Notes::save(&folder, &changes)));
        }
    }
}

/// However the evaluation is left, its notes are saved first.
impl Drop for Notebook {
    fn drop(&mut self) {
        self.saving.iter().for_each(Job::wait);
        if let Some(Err(error)) = (!self.changes.is_empty()).then(|| Notes::save(&self.folder, &self.changes)) {
            eprintln!("error: the notes were not saved: {error}");
        }
    }
}
