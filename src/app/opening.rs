//! From dropped paths to a scan on show. All of this runs in jobs.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;

use super::{Session, Tab, TrainCommand};
use crate::base::{Progress, Result, folder_of};
use crate::cohort::is_cohort;
use crate::evaluate::is_evaluation;
use crate::fail;
use crate::formats::dicom::{self, Series, Thumbnail};
use crate::formats::{self, Scan, Source};
use crate::models::{self, run_folder};
use crate::pipeline::{Case, Choices};
use crate::simulate::Sample;

pub struct Sorted {
    pub scans: Vec<PathBuf>,
    pub models: Vec<PathBuf>,
    pub for_training: Vec<TrainCommand>,
    /// One to evaluate, or the folder of an evaluation.
    pub cohort: Option<PathBuf>,
}

/// In a tab that takes a cohort, any folder that is no model is meant as one.
fn is_meant_as_cohort(path: &Path, tab: Tab) -> bool {
    !run_folder::is_run(path) && (is_cohort(path) || (tab != Tab::Review && path.is_dir() && !models::is_model(path)))
}

fn training_command(path: &Path, tab: Tab) -> Option<TrainCommand> {
    match () {
        () if path.extension().is_some_and(|end| end.eq_ignore_ascii_case("toml")) => {
            Some(TrainCommand::UseConfig(path.into()))
        }
        () if tab != Tab::Train || is_evaluation(path) => None,
        () if run_folder::is_run(path) => Some(TrainCommand::SetFolder(path.into())),
        () => is_meant_as_cohort(path, tab).then(|| TrainCommand::SetCohort(path.into())),
    }
}

/// Tells scans, models and cohorts apart, and makes one entry of the files that are one scan.
pub fn sort(mut paths: Vec<PathBuf>, tab: Tab) -> Sorted {
    /// More DICOM files than this from one folder are its slices, not separate scans.
    const MOST_SEPARATE: usize = 8;
    let mut for_training = Vec::new();
    paths.retain(|path| training_command(path, tab).map(|command| for_training.push(command)).is_none());
    let cohort = paths.extract_if(.., |path| is_evaluation(path) || is_meant_as_cohort(path, tab)).last();
    let (models, scans): (Vec<_>, Vec<_>) = paths.into_iter().partition(|path| models::is_model(path));
    let dicom_folder = |path: &PathBuf| dicom::is_dicom_file(path).then(|| folder_of(path).to_owned());
    let folders: Vec<Option<PathBuf>> = scans.iter().map(dicom_folder).collect();
    let mut counts = HashMap::new();
    folders.iter().flatten().for_each(|folder| *counts.entry(folder).or_insert(0) += 1);
    let whole = |(path, folder): (PathBuf, &Option<PathBuf>)| match folder {
        Some(folder) if counts[folder] > MOST_SEPARATE => folder.clone(),
        _ => formats::header_beside(&path).ok().flatten().unwrap_or(path),
    };
    let mut seen = HashSet::new();
    Sorted {
        scans: scans.into_iter().zip(&folders).map(whole).filter(|path| seen.insert(path.clone())).collect(),
        models,
        for_training,
        cohort,
    }
}

/// The series of one folder or disc, the best for scoring first.
pub struct Picker {
    pub series: Vec<Series>,
    /// For the first series. `None` where the pixels cannot be decoded.
    pub thumbnails: Vec<Option<Thumbnail>>,
    opener: Opener,
}

impl Picker {
    pub(super) fn open(self: &Arc<Self>, index: usize, progress: &Progress) -> Result<Found> {
        let Some(series) = self.series.get(index) else { fail!("there are only {} series", self.series.len()) };
        let choices = Choices { series: Some(index), ..self.opener.choices };
        let mut session = self.opener.session(Arc::new(series.read(progress)?), choices)?;
        session.picker = Some(Arc::clone(self));
        Ok(Found::Scan(session))
    }
}

pub enum Found {
    Scan(Box<Session>),
    Series(Arc<Picker>),
}

#[derive(Clone, Copy)]
pub struct Opener {
    pub choices: Choices,
    pub longest_side: usize,
}

impl Opener {
    pub fn open(&self, path: &Path, progress: &Progress) -> Result<Found> {
        const MOST_THUMBNAILS: usize = 100;
        if let Some(sample) = Sample::of(path) {
            return self.session(Arc::new(sample.scan(progress)?), Choices::default()).map(Found::Scan);
        }
        let scan = match formats::open(path, progress)? {
            Source::Scan(scan) => *scan,
            Source::Series(series) if series.len() == 1 => series[0].read(progress)?,
            Source::Series(series) => {
                let preview = |series: &Series| progress.check().and_then(|()| series.thumbnail()).ok();
                let thumbnails = series.par_iter().take(MOST_THUMBNAILS).map(preview).collect();
                let picker = Arc::new(Picker { series, thumbnails, opener: *self });
                return self
                    .choices
                    .series
                    .map_or(Ok(Found::Series(Arc::clone(&picker))), |index| picker.open(index, progress));
            }
        };
        self.session(Arc::new(scan), self.choices).map(Found::Scan)
    }

    pub fn session(&self, as_read: Arc<Scan>, choices: Choices) -> Result<Box<Session>> {
        let scan = choices
            .orientation
            .map_or_else(|| Arc::clone(&as_read), |order| Arc::new(Scan::clone(&as_read).oriented(order)));
        Ok(Box::new(Session::new(Case::new(scan, choices)?, as_read, self.longest_side)))
    }
}
