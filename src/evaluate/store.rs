//! An evaluation's folder. Each process adds to a file of its own, so any number can share it without locks.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use serde::{Deserialize, Serialize};

use super::Terms;
use crate::base::{Error, InFile, Result, read_json, write_json};
use crate::pipeline::Fingerprint;

pub const PREDICTIONS: &str = "predictions.csv";
pub const METRICS: &str = "metrics.json";
const TERMS: &str = "evaluation.json";
const RESULTS: &str = "results";
const VERSION: u64 = 1;

pub fn is_evaluation(folder: &Path) -> bool {
    folder.join(TERMS).is_file()
}

#[derive(Serialize, Deserialize)]
struct Versioned {
    version: u64,
    #[serde(flatten)]
    terms: Terms,
}

/// What became of one scan under one model.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "status", rename_all = "kebab-case")]
pub enum Outcome {
    Ok {
        fingerprint: Fingerprint,
        folds: Vec<usize>,
        outputs: Vec<Vec<f32>>,
        warnings: Vec<String>,
    },
    Withheld {
        reason: String,
    },
    /// Unlike the others, it may not happen again.
    Unreadable {
        reason: String,
    },
}

#[derive(Default)]
struct Contents {
    outcomes: HashMap<String, Vec<Arc<Outcome>>>,
    own_file: Option<(PathBuf, File)>,
    added: usize,
}

pub struct Store {
    pub folder: PathBuf,
    contents: Mutex<Contents>,
}

impl Store {
    pub fn terms_in(folder: &Path) -> Result<Option<Terms>> {
        Ok(read_json::<Versioned>(&folder.join(TERMS), VERSION)?.map(|stored| stored.terms))
    }

    /// Fails if writing this evaluation there would overwrite anything else.
    pub fn check(folder: &Path, terms: &Terms) -> Result<()> {
        let is_same = |other: &Path| {
            other.canonicalize().is_err() || other.canonicalize().ok() == terms.data.cohort.canonicalize().ok()
        };
        // In this order, since another shard may finish in between.
        let taken = [PREDICTIONS, METRICS, "plots", "notes.json"].into_iter().find(|name| folder.join(name).exists());
        let cause = match (Self::terms_in(folder)?, taken) {
            (Some(earlier), _) if !is_same(&earlier.data.cohort) => {
                format!("it holds the evaluation of {}", earlier.data.cohort.display())
            }
            (None, Some(name)) => format!("its {name} is not an evaluation's, and would be overwritten"),
            _ => return Ok(()),
        };
        Err(Error::File { path: folder.into(), cause: format!("{cause}; choose another folder") })
    }

    /// Makes the folder this evaluation's. Results that it holds are kept, whichever model they are of.
    pub fn begin(folder: &Path, terms: &Terms) -> Result<Self> {
        Self::check(folder, terms)?;
        if Self::terms_in(folder)?.as_ref() != Some(terms) {
            write_json(&folder.join(TERMS), &Versioned { version: VERSION, terms: terms.clone() })?;
        }
        Self::open(folder)
    }

    /// Writes nothing.
    pub fn open(folder: &Path) -> Result<Self> {
        let store = Self { folder: folder.into(), contents: Mutex::default() };
        store.reload().map(|()| store)
    }

    fn contents(&self) -> MutexGuard<'_, Contents> {
        self.contents.lock()
    }

    /// Takes in what other processes have added. A line that one was killed in the middle of is passed over.
    pub fn reload(&self) -> Result<()> {
        let mut outcomes = HashMap::<_, Vec<_>>::new();
        let entries = std::fs::read_dir(self.folder.join(RESULTS)).into_iter().flatten().flatten();
        for path in entries.map(|entry| entry.path()).filter(|path| path.extension().is_some_and(|end| end == "jsonl"))
        {
            for line in BufReader::new(File::open(&path).in_file(&path)?).split(b'\n') {
                if let Ok((key, outcome)) = serde_json::from_slice::<(String, Outcome)>(&line.in_file(&path)?) {
                    outcomes.entry(key).or_default().push(Arc::new(outcome));
                }
            }
        }
        self.contents().outcomes = outcomes;
        Ok(())
    }

    /// The one that `suits`; an unreadable scan's only if there is no other.
    pub(super) fn get(&self, key: &str, suits: impl Fn(&Outcome) -> bool) -> Option<Arc<Outcome>> {
        let all = self.contents().outcomes.get(key)?.clone();
        all.into_iter()
            .filter(|outcome| suits(outcome))
            .min_by_key(|outcome| matches!(**outcome, Outcome::Unreadable { .. }))
    }

    /// It rises with each result.
    pub fn added(&self) -> usize {
        self.contents().added
    }

    pub(super) fn add(&self, key: String, outcome: Outcome) -> Result<()> {
        let (mut contents, folder) = (self.contents(), self.folder.join(RESULTS));
        let create = || {
            std::fs::create_dir_all(&folder)?;
            let file = tempfile::Builder::new()
                .prefix("")
                .rand_bytes(12)
                .suffix(".jsonl")
                .make_in(&folder, |name| File::create_new(name))?;
            file.keep().map(|(file, path)| (path, file)).map_err(|failure| failure.error)
        };
        // After a failed write the file may end in half a line, so it is given up.
        let (path, mut file) = contents.own_file.take().map_or_else(create, Ok).in_file(&folder)?;
        let line = serde_json::to_string(&(&key, &outcome)).map_err(std::io::Error::from)? + "\n";
        file.write_all(line.as_bytes()).in_file(&path)?;
        (contents.own_file, contents.added) = (Some((path, file)), contents.added + 1);
        contents.outcomes.entry(key).or_default().push(Arc::new(outcome));
        Ok(())
    }

    /// Closes this process's file, after which other machines can see all of it.
    pub(super) fn finish(&self) -> Result<()> {
        let own = self.contents().own_file.take();
        own.map_or(Ok(()), |(path, file)| file.sync_data().in_file(&path))
    }
}
