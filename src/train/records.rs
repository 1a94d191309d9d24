//! The tables in a run's folder.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::dataset::Dataset;
use crate::base::{InFile, Result, write_rows, write_table};
use crate::cohort::{Member, Omission, Part};
use crate::fail;
use crate::models::run_folder::{FOLD, SPLIT, STEPS};

pub const LEFT_OUT: &str = "left_out.tsv";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct StepRecord {
    /// From 1, as epochs are.
    pub step: usize,
    pub loss: f32,
    /// Since the step before, with any loading, validating and saving, and without any pause.
    pub seconds: f32,
    pub epoch: usize,
    pub accuracy: f32,
    pub learning_rate: f32,
}

impl StepRecord {
    pub const HEADER: &str = "step,loss,seconds,epoch,accuracy,learning_rate";

    pub fn line(&self) -> String {
        let Self { step, loss, seconds, epoch, accuracy, learning_rate } = self;
        format!("{step},{loss},{seconds:.4},{epoch},{accuracy},{learning_rate}")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Validation {
    pub epoch: usize,
    pub step: usize,
    pub loss: f32,
    pub accuracy: f32,
}

/// `steps.csv`, which grows by a whole line at a time.
pub struct StepLog {
    path: PathBuf,
    file: File,
}

impl StepLog {
    /// The first `count` steps, or as many as there are.
    pub fn read(folder: &Path, count: usize) -> Result<Vec<StepRecord>> {
        let path = folder.join(STEPS);
        let mut reader = csv::Reader::from_path(&path).map_err(std::io::Error::from).in_file(&path)?;
        reader.deserialize().take(count).collect::<Result<_, _>>().map_err(std::io::Error::from).in_file(&path)
    }

    /// Goes on after `done` steps. Any that were logged past the last checkpoint are about to be made again.
    pub fn open(folder: &Path, done: usize) -> Result<(Self, Vec<StepRecord>)> {
        let (path, steps) = (folder.join(STEPS), if done > 0 { Self::read(folder, done)? } else { Vec::new() });
        let attempt = || {
            if steps.len() < done {
                fail!("it ends at step {}, before the checkpoint's {done}", steps.len());
            }
            crate::base::write_durably(&path, |out| {
                writeln!(out, "{}", StepRecord::HEADER)?;
                Ok(steps.iter().try_for_each(|step| writeln!(out, "{}", step.line()))?)
            })?;
            Ok(File::options().append(true).open(&path)?)
        };
        Ok((Self { file: attempt().in_file(&path)?, path }, steps))
    }

    pub fn append(&mut self, step: &StepRecord) -> Result<()> {
        self.file.write_all(format!("{}\n", step.line()).as_bytes()).in_file(&self.path)
    }

    /// For the thread that makes a checkpoint durable, since its steps must be too.
    pub fn handle(&self) -> Result<File> {
        self.file.try_clone().in_file(&self.path)
    }
}

/// The steps of every fold, as the run's own.
pub fn join_steps(folder: &Path, folds: &[PathBuf]) -> Result<()> {
    crate::base::write_durably(&folder.join(STEPS), |out| {
        writeln!(out, "{},fold", StepRecord::HEADER)?;
        for (number, place) in (1..).zip(folds) {
            StepLog::read(place, usize::MAX)?.iter().try_for_each(|step| writeln!(out, "{},{number}", step.line()))?;
        }
        Ok(())
    })
}

fn write_split(dataset: &Dataset, folder: &Path, place: impl Fn(&Member) -> String) -> Result<()> {
    let mut seen = std::collections::HashSet::new();
    let is_listed = |member: &&Member| dataset.example(member).is_some() || place(member) == Part::Unused.name();
    let subjects = dataset.plan.cohort.members.iter().filter(is_listed).filter(|member| seen.insert(&member.subject));
    write_rows(
        &folder.join(SPLIT),
        &["participant_id", "split"],
        subjects.map(|member| vec![member.subject.clone(), place(member)]),
    )
}

pub fn write_fold_split(dataset: &Dataset, folder: &Path, fold: usize) -> Result<()> {
    write_split(dataset, folder, |member| dataset.plan.split.part(fold, member).name().into())
}

/// Under cross-validation: the fold that each subject is tested in.
pub fn write_folds(dataset: &Dataset, folder: &Path) -> Result<()> {
    let split = &dataset.plan.split;
    write_split(dataset, folder, |member| {
        let mut tested = (0..split.folds.len()).filter(|&fold| split.part(fold, member) == Part::Test);
        match (tested.next(), tested.next()) {
            (Some(fold), None) => format!("{FOLD}{}", fold + 1),
            _ => split.part(0, member).name().into(),
        }
    })
}

pub fn write_left_out(dataset: &Dataset, folder: &Path) -> Result<()> {
    let omissions = dataset.plan.cohorts().flat_map(|(_, cohort)| &cohort.omissions).chain(&dataset.refused);
    let of_omission = |Omission { place, subject, reason, detail }: &Omission| {
        vec![subject.clone(), place.clone(), reason.to_string(), detail.clone()]
    };
    write_rows(&folder.join(LEFT_OUT), &["participant_id", "place", "reason", "detail"], omissions.map(of_omission))
}

/// Every scan that is used, and everything that is not.
pub fn write_scans(dataset: &Dataset, folder: &Path) -> Result<()> {
    write_left_out(dataset, folder)?;
    let plan = dataset.plan;
    let members = plan.cohorts().flat_map(|(name, cohort)| cohort.members.iter().map(move |member| (name, member)));
    let rows = members.filter(|(_, member)| dataset.example(member).is_some()).map(|(external, member)| {
        let (path, class) = (member.path.display().to_string(), plan.cohort.classes[member.class].clone());
        let age = member.age.map(|age| ((age * 100.0).round() / 100.0).to_string()).unwrap_or_default();
        vec![member.subject.clone(), member.session.clone(), path, class, age, member.sex.clone(), external.into()]
    });
    let header = ["participant_id", "session_id", "path", "diagnosis", "age", "sex", "external"];
    write_rows(&folder.join("scans.tsv"), &header, rows)
}

pub fn write_validations(folder: &Path, validations: &[Validation]) -> Result<()> {
    write_table(&folder.join("validation.csv"), validations)
}
