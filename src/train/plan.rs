//! Everything about one training that can be known before it starts. Making a plan writes nothing.

use std::collections::HashMap;

use super::Settings;
use super::config::Entry;
use super::estimate::{Estimate, Work, bytes_text, free_memory};
use super::learner::Learner;
use super::settings::{ClassWeights, Precision};
use crate::anatomy::Registration;
use crate::base::{Error, InFile, Progress, Result};
use crate::cohort::{Cohort, Member, Part, Split, Task};
use crate::fail;
use crate::hardware::Selection;
use crate::models::{Description, ModelFile, Output, Source, Training, age_row};
use crate::ops::Device;
use crate::simulate::is_simulated;

pub struct Plan {
    /// How it differs from the other entries of its sweep, if it is in one.
    pub name: String,
    pub settings: Settings,
    pub cohort: Cohort,
    pub externals: Vec<(String, Cohort)>,
    pub split: Split,
    /// The model, but for what it was trained on.
    pub description: Description,
    pub estimate: Estimate,
    /// For scoring, which is always in f32.
    pub device: Device,
    /// The same, in the precision of the steps.
    pub learning: Selection,
}

impl Settings {
    fn read(&self, options: &crate::cohort::Options, task: Option<&Task>, progress: &Progress) -> Result<Cohort> {
        let wants_warped = self.recipe.recipe()?.registration == Registration::Warp;
        let mut cohort = Cohort::read(options, task, wants_warped, progress)?;
        if self.network.architecture()?.uses_age() {
            let ageless = cohort.members.extract_if(.., |member| member.age.and_then(age_row).is_none());
            let reason = "the network needs an age from 18 to 119, and it has none";
            cohort.omissions.extend(ageless.map(|member| member.omitted(reason, String::new())));
        }
        Ok(cohort)
    }

    /// As far as it can be read, so that the user can see what to change.
    pub fn read_cohort(&self, progress: &Progress) -> Result<Cohort> {
        if self.data.cohort.as_os_str().is_empty() {
            return Err(Error::Usage("no cohort was given".into()));
        }
        self.read(&self.data, None, progress)
    }
}

impl Plan {
    pub(super) fn new(
        Entry { name, settings }: Entry,
        cohort: Cohort,
        device: &Device,
        progress: &Progress,
    ) -> Result<Self> {
        cohort.check(&settings.data)?;
        let task = Task { classes: cohort.classes.clone() };
        if task.classes.len() < 2 {
            let cause = format!("every scan in it is {}, and training needs two classes", task.classes.concat());
            return Err(Error::File { path: cohort.path, cause });
        }
        let external = |(name, options): (&String, _)| {
            let cohort = settings.read(options, Some(&task), progress)?;
            options.choices().and(cohort.check(options)).map(|()| (name.clone(), cohort))
        };
        let externals = settings.external.iter().map(external).collect::<Result<Vec<_>>>()?;
        let split = Split::new(&cohort, &settings.split, settings.seed)?;
        let description =
            describe(&settings, &cohort).map_err(|error| Error::Usage(format!("the model cannot be made: {error}")))?;
        let estimate = Estimate::new(&description, &work(&settings, &cohort, &externals, &split)?, device)?;
        let plain = Selection { device: device.clone(), notes: Vec::new() };
        let learning = if settings.training.precision == Precision::Mixed { plain.mixing_precision() } else { plain };
        let plan =
            Self { name, settings, cohort, externals, split, description, estimate, device: device.clone(), learning };
        plan.check_sets(|_| true)?;
        plan.check_sides("subject", |member| Some(&member.person))?;
        plan.check_sides("subject, going by the files' names,", Member::person_by_file)?;
        plan.check_sides("scan", |member| Some(&member.path))?;
        Ok(plan)
    }

    pub fn members(&self, fold: usize, part: Part) -> impl Iterator<Item = &Member> {
        self.cohort.members.iter().filter(move |member| self.split.part(fold, member) == part)
    }

    /// Each fold must have every class to train on and someone to validate on, among the `usable` scans.
    pub(super) fn check_sets(&self, usable: impl Fn(&Member) -> bool) -> Result<()> {
        for fold in 0..self.split.folds.len() {
            let of = |part| self.members(fold, part).filter(|member| usable(member));
            let cause = match (0..self.cohort.classes.len())
                .find(|&class| of(Part::Train).all(|member| member.class != class))
            {
                Some(class) => {
                    format!("no usable scan of the class {} is left to train on", self.cohort.classes[class])
                }
                None if of(Part::Validation).next().is_none() => {
                    "too few subjects are usable to set any aside for validation".into()
                }
                None => continue,
            };
            return Err(Error::File { path: self.cohort.path.clone(), cause });
        }
        Ok(())
    }

    /// Fails if two scans with one `identity` are in different sets.
    pub(super) fn check_sides<'a, T: Eq + std::hash::Hash>(
        &'a self,
        what: &str,
        identity: impl Fn(&'a Member) -> Option<T>,
    ) -> Result<()> {
        for fold in 0..self.split.folds.len() {
            let own = self.cohort.members.iter().map(|member| (member, self.split.part(fold, member)));
            let own = own.filter(|(_, part)| *part != Part::Unused).map(|(member, part)| (member, part, part.name()));
            let external = self
                .externals
                .iter()
                .flat_map(|(name, cohort)| cohort.members.iter().map(|member| (member, Part::Test, name.as_str())));
            let mut first = HashMap::new();
            for (member, part, set) in own.chain(external) {
                let Some(identity) = identity(member) else { continue };
                let &mut (other, other_part, other_set) = first.entry(identity).or_insert((member, part, set));
                if other_part != part {
                    let side =
                        |member: &Member, set| format!("{} in {set} ({})", member.subject, member.path.display());
                    fail!(
                        "the same {what} is on two sides of the split: {} and {}",
                        side(other, other_set),
                        side(member, set)
                    );
                }
            }
        }
        Ok(())
    }

    /// Finds out before any scan is prepared that the first weights do not fit.
    pub(super) fn check_start(&self) -> Result<()> {
        let Some(path) = &self.settings.training.start_from else { return Ok(()) };
        ModelFile::new(self.description.clone(), crate::models::read(path)?.weights).map(drop).in_file(path)
    }

    pub fn check_memory(&self) -> Result<()> {
        let (Estimate { memory, memory_a_scan, .. }, free) = (self.estimate, free_memory(&self.device)?);
        if memory > free {
            let batch = self.settings.training.batch_size;
            let advice = match (batch as f64 - (memory - free) / memory_a_scan).floor() {
                most @ 1.0.. => format!("A batch size of {most} would fit; so may"),
                _ => "Not even one scan fits; try".into(),
            };
            fail!(
                "a batch of {batch} needs about {} of {}, and {} is free. {advice} a smaller width or a larger recipe.voxel_size",
                bytes_text(memory),
                if self.device.is_gpu() { "the GPU's memory" } else { "memory" },
                bytes_text(free)
            );
        }
        Ok(())
    }

    /// The main cohort, whose name is empty, and the external ones.
    pub fn cohorts(&self) -> impl Iterator<Item = (&str, &Cohort)> {
        std::iter::once(("", &self.cohort)).chain(self.externals.iter().map(|(name, cohort)| (name.as_str(), cohort)))
    }
}

fn describe(settings: &Settings, cohort: &Cohort) -> Result<Description> {
    let (cohort_name, classes) = (crate::formats::stem(&settings.data.cohort), &cohort.classes);
    let is_simulated = settings.data.simulated || cohort.members.iter().any(|member| is_simulated(&member.path));
    let source = if is_simulated { Source::Simulated } else { Source::Cohort };
    let training = Training { source, data: settings.data.name.clone().unwrap_or(cohort_name) };
    let output = Output::classes(&classes.iter().map(String::as_str).collect::<Vec<_>>());
    let mut description = Description::new("", settings.network.architecture()?, output, training);
    description.recipe = settings.recipe.recipe()?;
    if let ClassWeights::Given(weights) = &settings.training.class_weights
        && (weights.len() != classes.len() || !weights.iter().all(|weight| weight.is_normal() && *weight > 0.0))
    {
        fail!("training.class_weights needs a number above 0 for each of {}", classes.join(", "));
    }
    description.validate().and(description.layers()).map(|_| description)
}

fn work(settings: &Settings, cohort: &Cohort, externals: &[(String, Cohort)], split: &Split) -> Result<Work> {
    let (training, folds, choices) = (&settings.training, split.folds.len(), settings.data.choices()?);
    let count = |part| cohort.members.iter().filter(|member| split.part(0, member) == part).count();
    let course = super::loader::Course::new(training, count(Part::Train).max(1));
    let all = || cohort.members.iter().chain(externals.iter().flat_map(|(_, cohort)| &cohort.members));
    Ok(Work {
        batch: training.batch_size,
        memories: Learner::update(training, 0, 1).memories(),
        steps: folds * course.last_step,
        scored_scans: folds
            * (course.last_step.div_ceil(course.epoch_steps) * count(Part::Validation) + all().count()
                - count(Part::Train)),
        scans: all().count(),
        raw_scans: all().filter(|member| choices.is_raw(&member.path)).count(),
        folds,
    })
}
