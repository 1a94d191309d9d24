//! A cohort and the models that are tried on it, and the scoring of its scans.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::store::Outcome;
use super::{Classes, Judge, Store};
use crate::anatomy::{Registration, Unfit};
use crate::base::{Error, Progress, Result, Shard, contain_panics, digest};
use crate::cohort::{Cohort, Member, Options, Task};
use crate::models::{self, AgeUse, Exposure, Mode, Model, age_row};
use crate::ops::Device;
use crate::pipeline::{Cache, Case, Choices, Fingerprint, for_each_in_order, scans_at_once};
use crate::volume::Volume;

/// Everything that a user says about an evaluation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Terms {
    pub data: Options,
    /// One, or two to compare.
    pub models: Vec<PathBuf>,
    /// A label of the cohort, and the model's classes that stand for it. With none, it is left out.
    pub map: Vec<(String, String)>,
    pub positive: Option<String>,
    /// For each model in turn that does not know its own subjects.
    pub training_lists: Vec<PathBuf>,
    /// The cohort's IDs say nothing of who the model has met; only its scans do.
    pub unrelated_ids: bool,
    pub include_seen: bool,
    /// The figures are of those that the model was selected on, and of nobody else.
    pub validation: bool,
    /// For a model whose age weights may never have been trained.
    pub use_age: bool,
    pub cache: Option<PathBuf>,
    pub seed: u64,
}

impl Terms {
    /// So that they hold from any folder. A model's name stays a name.
    pub fn absolute(mut self) -> Result<Self> {
        let models = self.models.iter_mut().filter(|path| path.exists());
        let data =
            [Some(&mut self.data.cohort), self.data.scans.as_mut(), self.data.images.as_mut(), self.cache.as_mut()];
        for path in data.into_iter().flatten().chain(models).chain(&mut self.training_lists) {
            *path = std::path::absolute(&path)?;
        }
        Ok(self)
    }

    /// Whether the figures are of subjects that a model has had this of.
    pub(super) fn counts(&self, exposure: Exposure) -> bool {
        if self.validation { exposure == Exposure::Selected } else { exposure == Exposure::None || self.include_seen }
    }

    /// As far as it can be read, so that the user can see what to change.
    pub fn read_cohort(&self, models: &[Arc<Model>], progress: &Progress) -> Result<Cohort> {
        let wants_warped = models.iter().all(|model| model.description.recipe.registration == Registration::Warp);
        Cohort::read(&self.data, None, wants_warped, progress)
    }

    pub fn load_models(&self) -> Result<Vec<Arc<Model>>> {
        if !(1..=2).contains(&self.models.len()) {
            return Err(Error::Usage("an evaluation takes one model, or two to compare".into()));
        }
        self.models.iter().map(|path| models::load(path).map(Arc::new)).collect()
    }

    fn leave_out_unmapped(&self, cohort: &mut Cohort, models: &[Arc<Model>]) -> Result<()> {
        let task = Task { classes: cohort.classes.clone() };
        let mut is_kept = vec![true; task.classes.len()];
        for entry @ (label, target) in &self.map {
            let Some(class) = task.class_of(label) else {
                return Err(Error::Usage(format!(
                    "the cohort has no label {label} to map; it has {}",
                    task.classes.join(", ")
                )));
            };
            // With no label of its own to go by, only the entry can give an answer.
            let alone = [("?".to_owned(), entry.1.clone())];
            if !target.is_empty()
                && models.iter().all(|model| Classes::outputs_for(&model.description, "?", &alone).is_none())
            {
                let targets: Vec<String> =
                    models.iter().flat_map(|model| Classes::targets(&model.description)).collect();
                return Err(Error::Usage(format!(
                    "{label} cannot be mapped to {target}; the classes are {}",
                    targets.join(", ")
                )));
            }
            is_kept[class] = !target.is_empty();
        }
        let dropped = cohort.members.extract_if(.., |member| !is_kept[member.class]);
        cohort.omissions.extend(
            dropped.map(|member| member.omitted("its label was set aside", task.classes[member.class].clone())),
        );
        cohort
            .members
            .iter_mut()
            .for_each(|member| member.class = is_kept[..member.class].iter().filter(|kept| **kept).count());
        cohort.classes =
            task.classes.into_iter().zip(is_kept).filter_map(|(class, is_kept)| is_kept.then_some(class)).collect();
        Ok(())
    }
}

pub struct Study {
    pub terms: Terms,
    pub cohort: Cohort,
    pub judges: Vec<Judge>,
    pub choices: Choices,
    /// For each scan, what changes when its files do.
    stamps: Vec<String>,
}

impl Study {
    pub fn open(terms: Terms, progress: &Progress) -> Result<Self> {
        let models = terms.load_models()?;
        let cohort = terms.read_cohort(&models, progress)?;
        Self::new(terms, cohort, models)
    }

    pub fn new(terms: Terms, mut cohort: Cohort, models: Vec<Arc<Model>>) -> Result<Self> {
        cohort.check(&terms.data)?;
        terms.leave_out_unmapped(&mut cohort, &models)?;
        cohort.check(&terms.data)?;
        let mut lists = terms.training_lists.iter();
        let judge = |(path, model): (&PathBuf, _)| Judge::new(path, model, &cohort, &terms, &mut lists);
        let judges = terms.models.iter().zip(models).map(judge).collect::<Result<_>>()?;
        if let Some(path) = lists.next() {
            return Err(Error::Usage(format!("{} is not needed: the model knows its own subjects", path.display())));
        }
        let stamps = cohort.members.par_iter().map(|member| crate::formats::stamp(&member.path)).collect();
        Ok(Self { choices: terms.data.choices()?, terms, cohort, judges, stamps })
    }

    /// Names a result by everything that it follows from.
    pub(super) fn key(&self, judge: &Judge, row: usize) -> String {
        let (release, age) = (env!("CARGO_PKG_VERSION"), judge.age(&self.cohort.members[row]).map(age_row));
        digest(format!("{release} {} {} {:?} {age:?}", judge.digest, self.stamps[row], self.choices))
    }

    pub(super) fn outcome(&self, judge: &Judge, row: usize, store: &Store) -> Option<Arc<Outcome>> {
        store.get(&self.key(judge, row), |outcome| match outcome {
            Outcome::Ok { fingerprint, folds, outputs, .. } => {
                let width = judge.model.description.output.names().len();
                let is_whole = outputs.len() == folds.len() && outputs.iter().all(|fold| fold.len() == width);
                is_whole
                    && judge.folds_for(&self.cohort.members[row], fingerprint).iter().all(|fold| folds.contains(fold))
            }
            _ => true,
        })
    }

    /// Whether some model has yet to try some scan.
    pub fn is_waiting(&self, store: &Store) -> bool {
        (0..self.stamps.len()).any(|row| self.judges.iter().any(|judge| self.outcome(judge, row, store).is_none()))
    }

    /// The inner error is the scan's own, and the outer one the cache's.
    fn input(
        &self,
        judge: &Judge,
        path: &Path,
        case: &mut Option<Arc<Case>>,
        progress: &Progress,
    ) -> Result<Result<(Volume, Fingerprint, Vec<String>)>> {
        let recipe = &judge.model.description.recipe;
        if let Some(cache) = self.terms.cache.clone().map(|folder| Cache::new(folder, recipe)) {
            return match cache.fetch(path, self.choices, progress)? {
                Ok(cached) => Ok(Ok((cache.input(&cached, recipe.crop)?, cached.fingerprint, Vec::new()))),
                Err(error) => Ok(Err(error)),
            };
        }
        Ok(contain_panics(|| {
            let case = case.insert(case.clone().map_or_else(|| Case::read(path, self.choices, progress), Ok)?);
            let prepared = case.prepare(recipe, progress)?;
            Ok((
                prepared.network_input()?.volume(),
                case.fingerprint(),
                [&case.scan.warnings[..], &prepared.warnings].concat(),
            ))
        }))
    }

    fn score(
        &self,
        judge: &Judge,
        member: &Member,
        case: &mut Option<Arc<Case>>,
        device: &Device,
        progress: &Progress,
    ) -> Result<Outcome> {
        let age = judge.age(member).and_then(age_row);
        if age.is_none() && (judge.model.description.age == AgeUse::Required || judge.age(member).is_some()) {
            return Ok(Outcome::Withheld { reason: Unfit::AgeNeeded.to_string() });
        }
        let outcome =
            self.input(judge, &member.path, case, progress)?.and_then(|(input, fingerprint, mut warnings)| {
                let folds = judge.folds_for(member, &fingerprint);
                let evaluation = judge.model_of(&folds).evaluate(&input, age, Mode::Score, device, progress)?;
                warnings.extend(evaluation.trouble().cloned());
                Ok(Outcome::Ok { fingerprint, folds, outputs: evaluation.fold_outputs().into(), warnings })
            });
        outcome.or_else(|error| match error {
            Error::Withheld(_) => Ok(Outcome::Withheld { reason: error.to_string() }),
            Error::File { cause, .. } | Error::Failed(cause) => Ok(Outcome::Unreadable { reason: cause }),
            other => Err(other),
        })
    }

    /// Scores what the store lacks of a shard's scans, and gives how many that was. Each result is kept as it comes.
    pub fn run(&self, store: &Store, shard: Shard, device: &Device, progress: &Progress) -> Result<usize> {
        let lacking = |row: usize| {
            let is_due = move |judge: &&Judge| {
                self.outcome(judge, row, store).is_none_or(|outcome| matches!(*outcome, Outcome::Unreadable { .. }))
            };
            self.judges.iter().filter(is_due)
        };
        let (total, quiet) = (shard.items(self.stamps.len()).count(), progress.quiet());
        let rows: Vec<usize> = shard.items(self.stamps.len()).filter(|&row| lacking(row).next().is_some()).collect();
        let report = |done: usize| {
            progress.report("Scoring the cohort", (total - rows.len() + done) as f32 / total.max(1) as f32)
        };
        let work = |at: usize| {
            // Two models share one reading and one registration.
            let (row, mut case) = (rows[at], None);
            lacking(row).try_for_each(|judge| {
                quiet.check()?;
                store
                    .add(self.key(judge, row), self.score(judge, &self.cohort.members[row], &mut case, device, &quiet)?)
            })
        };
        report(0)?;
        let outcome = for_each_in_order(rows.len(), scans_at_once(device, Mode::Score), work, |at, done| {
            done.and(report(at + 1))
        });
        outcome.and(store.finish()).map(|()| rows.len())
    }
}
