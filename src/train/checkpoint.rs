//! Saving a fold so that it can go on. The last model's file also holds the optimiser, so the two always agree.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::thread::JoinHandle;

use serde::{Deserialize, Serialize};

use super::Validation;
use super::learner::Learner;
use crate::base::{Error, InFile, Result, Staged};
use crate::models::run_folder::{BEST, LAST};
use crate::models::{ModelFile, Resumption};
use crate::ops::Device;

/// How far a fold has come.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Position {
    pub step: usize,
    pub validations: Vec<Validation>,
    /// Of the scans and labels that it has seen.
    pub digest: String,
}

impl Position {
    /// The first with the lowest loss.
    pub fn best(&self) -> Option<&Validation> {
        self.validations.iter().min_by(|a, b| a.loss.total_cmp(&b.loss))
    }
}

/// That of a fold's last checkpoint, if it has one.
pub fn position(folder: &Path) -> Result<Option<Position>> {
    let path = folder.join(LAST);
    let Some(text) = path.exists().then(|| Resumption::text_in(&path)).transpose()? else { return Ok(None) };
    serde_json::from_str(&text).map_err(|_| Error::Failed("it holds no place to resume from".into())).in_file(&path)
}

pub fn learner(folder: &Path, device: &Device) -> Result<Learner> {
    let (model, Resumption { tensors, .. }) = ModelFile::read_resumable(&folder.join(LAST))?;
    Learner::new(model, &tensors, device)
}

/// Writes at once, and waits for the disk on a thread of its own while training goes on.
pub struct Saver {
    folder: PathBuf,
    pending: Option<JoinHandle<Result<()>>>,
}

impl Saver {
    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.into(), pending: None }
    }

    /// `log` must reach the disk first, and then the best model, so that the last never promises more than is there.
    pub fn save(&mut self, learner: &Learner, position: &Position, is_best: bool, log: File) -> Result<()> {
        self.finish()?;
        let text = serde_json::to_string(position).map_err(std::io::Error::from)?;
        let resumption = Resumption { text, tensors: learner.memory.clone() };
        let stage = |name, resumption| {
            Staged::write(&self.folder.join(name), |out| learner.model.write_to(out, false, resumption))
        };
        let files = [is_best.then(|| stage(BEST, None)).transpose()?, Some(stage(LAST, Some(&resumption))?)];
        let folder = self.folder.clone();
        let commit = move || {
            log.sync_data().in_file(&folder)?;
            files.into_iter().flatten().try_for_each(Staged::commit_durably)
        };
        self.pending = Some(std::thread::Builder::new().name("checkpoint".into()).spawn(commit)?);
        Ok(())
    }

    pub fn finish(&mut self) -> Result<()> {
        self.pending
            .take()
            .map_or(Ok(()), |thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    }
}

impl Drop for Saver {
    fn drop(&mut self) {
        self.pending.take().map(JoinHandle::join);
    }
}
