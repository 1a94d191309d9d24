//! A run's folder: its entries and their folds, started or resumed.

use std::fs::File;
use std::path::{Path, PathBuf};

use super::config::{Config, Entry};
use super::dataset::Dataset;
use super::fold::Fold;
use super::loader::Course;
use super::records::{self, LEFT_OUT};
use super::results::Scores;
use super::{Comparison, Monitor, Plan, Request, Settings, Share, Summary, checkpoint};
use crate::base::{Error, InFile, Progress, Result, Staged};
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
    share: Share,
    config: Config,
    entries: Vec<Entry>,
}

fn write_config(folder: &Path, config: &Config) -> Result<()> {
    Staged::write(&folder.join(CONFIG), |out| Ok(out.write_all(config.text().as_bytes())?))?.commit_durably()
}

/// It ends with the process, however that ends.
fn lock(folder: &Path, name: &str, is_shared: bool) -> Result<File> {
    let open = || File::options().read(true).write(true).create(true).truncate(false).open(folder.join(name));
    let file = std::fs::create_dir_all(folder).and_then(|()| open()).in_file(folder)?;
    match if is_shared { file.try_lock_shared() } else { file.try_lock() } {
        Err(std::fs::TryLockError::WouldBlock) => {
            Err(Error::File { path: folder.into(), cause: "this run is being trained already".into() })
        }
        // Some network file systems have no locks.
        _ => Ok(file),
    }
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
        // A job of an array joins the run that another began.
        let is_resumed = (request.resume || !request.share.is_whole()) && is_run(&request.out);
        let stored = if is_resumed { Config::read(&request.out.join(CONFIG))? } else { Config::default() };
        let config = request.over(stored.clone())?;
        let entries = config.entries()?;
        let run = Self { folder: request.out.clone(), is_resumed, device, share: request.share, config, entries };
        if run.share.entry.is_some_and(|entry| entry >= run.entries.len()) {
            return Err(Error::Usage(format!("--entry is from 1 to {}", run.entries.len())));
        }
        is_resumed.then(|| run.check_settings(&stored)).transpose().map(|_| run)
    }

    fn check_settings(&self, stored: &Config) -> Result<()> {
        let earlier = stored.entries()?;
        let mut difference = (earlier.len() != self.entries.len()).then(|| "its sweep has other entries".to_owned());
        for (earlier, entry) in earlier.iter().zip(&self.entries) {
            difference = difference.or(Config::of(&earlier.settings)?.difference(&Config::of(&entry.settings)?));
        }
        difference.map_or(Ok(()), |difference| {
            Err(Error::Usage(format!("{} cannot be resumed with other settings: {difference}", self.folder.display())))
        })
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
            () if !self.share.is_whole() && (Self::is_free(&self.folder) || is_run(&self.folder)) => return Ok(()),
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

    /// Trains what is not finished yet. If it is cancelled it saves, and gives [`Error::Cancelled`].
    pub fn execute(&self, plans: &[Plan], monitor: &Monitor) -> Result<Summary> {
        let outcome = self.train(plans, monitor);
        // The window goes on, and has no use for that memory.
        self.device.release().ok();
        outcome
    }

    fn folder_of(&self, index: usize, plan: &Plan) -> PathBuf {
        if self.config.sweeps() { self.folder.join(entry_folder(index, &plan.name)) } else { self.folder.clone() }
    }

    /// Takes the folder. A new run can be resumed from then on; an old one keeps its config until the new one is known to fit.
    fn begin(&self, config: &Config) -> Result<File> {
        let lock = self.check_folder().and_then(|()| lock(&self.folder, LOCK, !self.share.is_whole()))?;
        self.check_folder()?;
        if self.share.is_whole() {
            Staged::remove_abandoned(&self.folder);
        }
        match () {
            () if self.is_resumed => {}
            () if is_run(&self.folder) => self.check_settings(&Config::read(&self.folder.join(CONFIG))?)?,
            () => write_config(&self.folder, config)?,
        }
        Ok(lock)
    }

    fn train(&self, plans: &[Plan], monitor: &Monitor) -> Result<Summary> {
        let Share { entry, fold } = self.share;
        let own = || plans.iter().enumerate().filter(|(index, _)| entry.is_none_or(|entry| entry == *index));
        own().try_for_each(|(_, plan)| plan.check_memory())?;
        own().filter(|_| !self.is_resumed).try_for_each(|(_, plan)| plan.check_start())?;
        if let Some((_, plan)) = own().find(|(_, plan)| fold.is_some_and(|fold| fold >= plan.split.folds.len())) {
            return Err(Error::Usage(format!(
                "--fold is from 1 to {}; --folds sets how many there are",
                plan.split.folds.len()
            )));
        }
        let config = if self.config.sweeps() { self.config.clone() } else { Config::of(self.settings())? };
        let (_lock, mut summary) = (self.begin(&config)?, Summary::default());
        for (index, plan) in own() {
            let (folder, count) = (self.folder_of(index, plan), plan.split.folds.len());
            let cache = plan.settings.training.cache.clone().unwrap_or(self.folder.join(CACHE));
            let lead = (fold.unwrap_or(0) as f64 + entry.unwrap_or(0) as f64 / plans.len() as f64) / count as f64;
            let dataset = Dataset::prepare(plan, cache, lead, monitor)?;
            check_checkpoints(&dataset, &folder)?;
            if let Err(error) = dataset.check(monitor) {
                // Nothing has been trained, so the mended cohort may start in the same folder.
                if index == 0 && !self.is_resumed && entry.is_none() {
                    std::fs::remove_file(self.folder.join(CONFIG)).ok();
                    records::write_left_out(&dataset, &self.folder)?;
                }
                return Err(error);
            }
            write_config(&self.folder, &config)?;
            if self.config.sweeps() {
                write_config(&folder, &Config::of(&plan.settings)?)?;
            }
            let later: f64 =
                own().filter(|(other, _)| *other > index).map(|(_, later)| later.estimate.training_seconds).sum();
            train_folds(&dataset, &folder, self.share, later / plan.estimate.training_seconds, monitor)?;
            let missing = plan
                .cohorts()
                .flat_map(|(_, cohort)| &cohort.omissions)
                .filter(|omission| omission.reason == MISSING_FILE);
            let refused = summary.refused.max(dataset.refused.len() + missing.count());
            summary = Summary {
                refused,
                ..self.join(&plans[..if self.share.is_whole() { index + 1 } else { plans.len() }])?
            };
        }
        Ok(summary)
    }

    /// Brings together the folds that are finished, whichever job trained them.
    fn join(&self, plans: &[Plan]) -> Result<Summary> {
        let mut summary = Summary::default();
        for (index, plan) in plans.iter().enumerate() {
            let (folder, count) = (self.folder_of(index, plan), plan.split.folds.len());
            let places: Vec<PathBuf> = (0..count).map(|fold| fold_folder(&folder, fold, count)).collect();
            let scores: Vec<Scores> = places.iter().filter_map(|place| Scores::read(place)).collect();
            summary.waiting += count - scores.len();
            if scores.len() == count {
                (count > 1).then(|| records::join_steps(&folder, &places)).transpose()?;
                summary.comparisons.extend(Comparison::of(&plan.name, &scores));
                summary.models.push((plan.name.clone(), folder));
            }
        }
        // A job that saw only some of them could write after the one that saw all.
        (summary.waiting == 0).then(|| summary.write(&self.folder.join("comparison.csv"))).transpose().map(|_| summary)
    }
}

fn fold_folder(folder: &Path, fold: usize, count: usize) -> PathBuf {
    if count > 1 { folder.join(format!("{FOLD}{}", fold + 1)) } else { folder.to_owned() }
}

/// Each fold's folder and last step.
fn folds_of(dataset: &Dataset, folder: &Path) -> Vec<(PathBuf, usize)> {
    let count = dataset.plan.split.folds.len();
    let of_fold = |fold: usize| {
        let course = Course::new(&dataset.plan.settings.training, dataset.examples(fold, Part::Train).len().max(1));
        (fold_folder(folder, fold, count), course.last_step)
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
fn train_folds(dataset: &Dataset, folder: &Path, share: Share, work_after: f64, monitor: &Monitor) -> Result<()> {
    let (plan, folds, count) = (dataset.plan, folds_of(dataset, folder), dataset.plan.split.folds.len());
    records::write_scans(dataset, folder)?;
    if count > 1 {
        records::write_folds(dataset, folder)?;
    }
    // If the run has been lengthened, another job's fold is no longer finished either.
    let is_short =
        |(place, last_step): &&(PathBuf, usize)| Scores::read(place).is_some_and(|done| done.steps < *last_step);
    folds.iter().filter(is_short).for_each(|(place, _)| Scores::forget(place));
    for (fold, (place, last_step)) in
        folds.into_iter().enumerate().filter(|(fold, _)| share.fold.is_none_or(|own| own == *fold))
    {
        let number = (count > 1).then(|| format!("fold {}", fold + 1));
        if Scores::read(&place)
            .is_some_and(|done| done.steps >= last_step && done.digest == dataset.digest_with_tests(fold))
        {
            continue;
        }
        // The run's own lock is shared, so this keeps two jobs from one fold.
        let _lock = (!share.is_whole()).then(|| lock(&place, ".job", false)).transpose()?;
        Scores::forget(&place);
        let joined = |first: String| {
            [Some(first), number.clone()]
                .into_iter()
                .flatten()
                .filter(|part| !part.is_empty())
                .collect::<Vec<_>>()
                .join(", ")
        };
        let mut status = monitor.status();
        (status.name, status.work_after) = (
            joined(plan.name.clone()),
            if share.fold.is_some() { work_after } else { (count - 1 - fold) as f64 + work_after * count as f64 },
        );
        drop(status);
        records::write_fold_split(dataset, &place, fold)?;
        let opened = Fold::open(dataset, fold, &joined(crate::formats::stem(folder)), &place, monitor)?;
        Scores::of(dataset, fold, &opened.train()?, &place, monitor)?;
    }
    Ok(())
}
