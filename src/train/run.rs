//! A run's folder: its entries and their folds, started or resumed.

use std::fs::File;
use std::path::{Path, PathBuf};

use super::config::{Config, Entry};
use super::dataset::Dataset;
use super::fold::Fold;
use super::loader::Course;
use super::records::{self, LEFT_OUT, STEPS, StepLog};
use super::results::Scores;
use super::{Comparison, Monitor, Plan, Request, Settings, StepRecord, Summary, checkpoint};
use crate::base::{Error, InFile, Progress, Result, Staged, write_atomically};
use crate::cohort::{Cohort, MISSING_FILE, Part};
use crate::models::run_folder::{CONFIG, FOLD, is_run};
use crate::ops::Device;

const CACHE: &str = "cache";
const LOCK: &str = ".lock";

pub struct Run {
    pub folder: PathBuf,
    /// There is a run in the folder, and it goes on.
    pub is_resumed: bool,
    /// It is no setting, so a run can go on elsewhere.
    device: Device,
    config: Config,
    entries: Vec<Entry>,
}

fn write_config(folder: &Path, config: &Config) -> Result<()> {
    Staged::write(&folder.join(CONFIG), |out| Ok(out.write_all(config.text().as_bytes())?))?.commit_durably()
}

/// Numbered, so that no name can collide with another or with a run's own files.
fn entry_folder(index: usize, name: &str) -> String {
    let words = name.split(|letter: char| !letter.is_alphanumeric() && letter != '.').filter(|word| !word.is_empty());
    format!(
        "{:02}-{}",
        index + 1,
        words.collect::<Vec<_>>().join("-").to_lowercase().chars().take(60).collect::<String>()
    )
}

impl Run {
    /// Settles the settings. Nothing is written.
    pub fn new(request: &Request, device: Device) -> Result<Self> {
        let is_resumed = request.resume && is_run(&request.out);
        let stored = if is_resumed { Config::read(&request.out.join(CONFIG))? } else { Config::default() };
        let config = request.over(stored.clone())?;
        let entries = config.entries()?;
        if is_resumed {
            let earlier = stored.entries()?;
            let mut difference = (earlier.len() != entries.len()).then(|| "its sweep has other entries".to_owned());
            for (earlier, entry) in earlier.iter().zip(&entries) {
                difference = difference.or(Config::of(&earlier.settings)?.difference(&Config::of(&entry.settings)?));
            }
            if let Some(difference) = difference {
                return Err(Error::Usage(format!(
                    "{} cannot be resumed with other settings: {difference}",
                    request.out.display()
                )));
            }
        }
        Ok(Self { folder: request.out.clone(), is_resumed, device, config, entries })
    }

    /// Those of the first entry.
    pub fn settings(&self) -> &Settings {
        &self.entries[0].settings
    }

    pub fn sweeps(&self) -> bool {
        self.config.sweeps()
    }

    /// Whether a folder is missing, or holds only what a run that never began left there.
    pub fn is_free(folder: &Path) -> bool {
        let is_left_over =
            |name: &str| [CACHE, LOCK, LEFT_OUT, ".DS_Store"].contains(&name) || Staged::is_abandoned(name);
        std::fs::read_dir(folder)
            .into_iter()
            .flatten()
            .flatten()
            .all(|entry| is_left_over(&entry.file_name().to_string_lossy()))
    }

    /// Fails unless the run is resumed, or its folder holds nothing that it could overwrite.
    pub fn check_folder(&self) -> Result<()> {
        let cause = match () {
            () if self.is_resumed => return Ok(()),
            () if is_run(&self.folder) => "it already holds a run; resume that (--resume), or choose another folder",
            () if Self::is_free(&self.folder) => return Ok(()),
            () => "it is not empty; a run needs a new or an empty folder",
        };
        Err(Error::File { path: self.folder.clone(), cause: cause.into() })
    }

    /// One for each entry. `first` is the first one's cohort, if it has been read.
    pub fn plans(&self, mut first: Option<Cohort>, progress: &Progress) -> Result<Vec<Plan>> {
        let plan = |entry: &Entry| {
            let cohort = first.take().map_or_else(|| entry.settings.read_cohort(progress), Ok)?;
            Plan::new(entry.clone(), cohort, &self.device, progress)
        };
        self.entries.iter().map(plan).collect()
    }

    /// The lock ends with the process, however that ends.
    fn lock(&self) -> Result<File> {
        let file = std::fs::create_dir_all(&self.folder)
            .and_then(|()| File::create(self.folder.join(LOCK)))
            .in_file(&self.folder)?;
        match file.try_lock() {
            Err(std::fs::TryLockError::WouldBlock) => {
                Err(Error::File { path: self.folder.clone(), cause: "this run is being trained already".into() })
            }
            // Some network file systems have no locks.
            _ => Ok(file),
        }
    }

    /// Trains what is not finished yet. If it is cancelled it saves, and gives [`Error::Cancelled`].
    pub fn execute(&self, plans: &[Plan], monitor: &Monitor) -> Result<Summary> {
        let outcome = self.train(plans, monitor);
        // The window goes on, and has no use for that memory.
        self.device.release().ok();
        outcome
    }

    fn train(&self, plans: &[Plan], monitor: &Monitor) -> Result<Summary> {
        plans.iter().try_for_each(Plan::check_memory)?;
        let _lock = self.check_folder().and_then(|()| self.lock())?;
        self.check_folder()?;
        Staged::remove_abandoned(&self.folder);
        let config = if self.config.sweeps() { self.config.clone() } else { Config::of(self.settings())? };
        // A new run can be resumed from now on. An old one keeps its config until the new one is known to fit.
        (!self.is_resumed).then(|| write_config(&self.folder, &config)).transpose()?;
        let mut summary = Summary::default();
        for (index, plan) in plans.iter().enumerate() {
            let folder = if self.config.sweeps() {
                self.folder.join(entry_folder(index, &plan.name))
            } else {
                self.folder.clone()
            };
            let cache = plan.settings.training.cache.clone().unwrap_or(self.folder.join(CACHE));
            let dataset = Dataset::prepare(plan, cache, monitor)?;
            check_checkpoints(&dataset, &folder)?;
            if let Err(error) = dataset.check(monitor) {
                // Nothing has been trained, so the mended cohort may start in the same folder.
                if index == 0 && !self.is_resumed {
                    std::fs::remove_file(self.folder.join(CONFIG)).ok();
                    records::write_left_out(&dataset, &self.folder)?;
                }
                return Err(error);
            }
            write_config(&self.folder, &config)?;
            if self.config.sweeps() {
                write_config(&folder, &Config::of(&plan.settings)?)?;
            }
            let later: f64 = plans[index + 1..].iter().map(|later| later.estimate.training_seconds).sum();
            let scores = train_folds(&dataset, &folder, later / plan.estimate.training_seconds, monitor)?;
            let missing = plan
                .cohorts()
                .flat_map(|(_, cohort)| &cohort.omissions)
                .filter(|omission| omission.reason == MISSING_FILE);
            summary.refused = summary.refused.max(dataset.refused.len() + missing.count());
            summary.comparisons.extend(Comparison::of(&plan.name, &scores));
            summary.models.push((plan.name.clone(), folder));
            summary.write(&self.folder.join("comparison.csv"))?;
        }
        Ok(summary)
    }
}

/// Each fold's folder and last step.
fn folds_of(dataset: &Dataset, folder: &Path) -> Vec<(PathBuf, usize)> {
    let count = dataset.plan.split.folds.len();
    let of_fold = |fold: usize| {
        let course = Course::new(&dataset.plan.settings.training, dataset.examples(fold, Part::Train).len().max(1));
        (if count > 1 { folder.join(format!("{FOLD}{}", fold + 1)) } else { folder.to_owned() }, course.last_step)
    };
    (0..count).map(of_fold).collect()
}

/// Fails unless every fold that has been saved can go on with this dataset.
fn check_checkpoints(dataset: &Dataset, folder: &Path) -> Result<()> {
    for (fold, (path, last_step)) in folds_of(dataset, folder).into_iter().enumerate() {
        let cause = match checkpoint::position(&path)? {
            Some(saved) if saved.digest != dataset.digest(fold) => {
                let refused = dataset
                    .refused
                    .first()
                    .map(|first| format!(" (one that is left out: {first})"))
                    .unwrap_or_default();
                format!(
                    "its cohort's scans, labels or split have changed since it started{refused}, so it cannot be resumed"
                )
            }
            Some(saved) if saved.step > last_step => {
                format!("it has made {} steps, so it cannot end at {last_step}", saved.step)
            }
            _ => continue,
        };
        return Err(Error::File { path, cause });
    }
    Ok(())
}

/// `work_after` is that of the later entries, as so many times this one's.
fn train_folds(dataset: &Dataset, folder: &Path, work_after: f64, monitor: &Monitor) -> Result<Vec<Scores>> {
    let (plan, folds, count) = (dataset.plan, folds_of(dataset, folder), dataset.plan.split.folds.len());
    records::write_scans(dataset, folder)?;
    if count > 1 {
        records::write_folds(dataset, folder)?;
    }
    let mut scores = Vec::new();
    for (fold, (place, last_step)) in folds.iter().cloned().enumerate() {
        let number = (count > 1).then(|| format!("fold {}", fold + 1));
        if let Some(finished) = Scores::read(&place)
            .filter(|done| done.steps >= last_step && done.digest == dataset.digest_with_tests(fold))
        {
            scores.push(finished);
            continue;
        }
        let joined = |first: String| {
            [Some(first), number.clone()]
                .into_iter()
                .flatten()
                .filter(|part| !part.is_empty())
                .collect::<Vec<_>>()
                .join(", ")
        };
        let mut status = monitor.status();
        (status.name, status.work_after) =
            (joined(plan.name.clone()), (count - 1 - fold) as f64 + work_after * count as f64);
        drop(status);
        records::write_fold_split(dataset, &place, fold)?;
        let opened = Fold::open(dataset, fold, &joined(crate::formats::stem(folder)), &place, monitor)?;
        scores.push(Scores::of(dataset, fold, &opened.train()?, &place, monitor)?);
    }
    if count > 1 {
        write_atomically(&folder.join(STEPS), |out| {
            writeln!(out, "{},fold", StepRecord::HEADER)?;
            for (fold, (place, _)) in folds.iter().enumerate() {
                StepLog::read(place, usize::MAX)?
                    .iter()
                    .try_for_each(|step| writeln!(out, "{},{}", step.line(), fold + 1))?;
            }
            Ok(())
        })?;
    }
    Ok(scores)
}
