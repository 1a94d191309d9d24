//! A model under evaluation.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::predictions::positive_among;
use super::{Classes, Terms};
use crate::base::Result;
use crate::cohort::{Cohort, Member, Part, training_list};
use crate::models::{AgeUse, Exposure, Identity, Model, Seen, SeenList, Source, run_folder};
use crate::pipeline::Fingerprint;

pub struct Judge {
    pub model: Arc<Model>,
    pub classes: Classes,
    pub positive: usize,
    pub(super) digest: String,
    /// The user's training list, if it names nobody in the cohort.
    pub(super) unmatched_list: Option<PathBuf>,
    /// It is what a run has saved so far.
    pub(super) is_unfinished: bool,
    seen: Seen,
    uses_ids: bool,
    uses_age: bool,
    /// The models that some of its folds make.
    parts: Mutex<HashMap<Vec<usize>, Arc<Model>>>,
}

fn listed(fold: usize, people: &[(String, Part)]) -> SeenList {
    let mut list = SeenList::new(fold, String::new());
    for (person, part) in people {
        let exposure = match part {
            Part::Train => Exposure::Trained,
            Part::Validation => Exposure::Selected,
            Part::Test | Part::Unused => Exposure::None,
        };
        list.add(Identity::Person(person), exposure);
    }
    list
}

/// What the model says, or else its run's folder.
fn seen_by(path: &Path, model: &Model) -> Result<Seen> {
    let (description, mut seen) = (&model.description, model.description.seen.clone());
    seen.complete |= description.training.source == Source::Untrained;
    if seen.lists.is_empty() && run_folder::is_run(path) {
        for (fold, folder) in run_folder::folds(path).iter().enumerate().take(description.folds) {
            seen.lists.push(listed(fold, &training_list(&folder.join(run_folder::SPLIT), &[])?));
        }
        // Its only note would be that it started from another model.
        seen.complete = description.notes.is_empty();
    }
    Ok(seen)
}

impl Judge {
    pub(super) fn new(
        path: &Path,
        model: Arc<Model>,
        cohort: &Cohort,
        terms: &Terms,
        lists: &mut std::slice::Iter<PathBuf>,
    ) -> Result<Self> {
        let (labels, mut seen, mut unmatched_list) = (&cohort.classes, seen_by(path, &model)?, None);
        if let Some(list) = (!seen.complete).then(|| lists.next()).flatten() {
            let people = training_list(list, &cohort.members)?;
            seen.lists.extend((0..model.description.folds).map(|fold| listed(fold, &people)));
            seen.complete = true;
            let own: HashSet<String> = cohort.members.iter().flat_map(Member::identities).collect();
            unmatched_list = people.iter().all(|(person, _)| !own.contains(person)).then(|| list.clone());
        }
        let classes = Classes::new(&model.description, labels, &terms.map, terms.data.task.is_some())?;
        let by_label = terms.positive.as_deref().and_then(|name| positive_among(labels, Some(name)).ok());
        Ok(Self {
            positive: by_label.map_or_else(
                || positive_among(&classes.names, terms.positive.as_deref()),
                |label| Ok(classes.of_label[label]),
            )?,
            classes,
            digest: model.digest()?,
            unmatched_list,
            is_unfinished: run_folder::is_run(path) && !run_folder::is_finished(path),
            seen,
            uses_ids: !terms.unrelated_ids,
            uses_age: model.description.age == AgeUse::Required
                || (model.description.age == AgeUse::IfGiven && terms.use_age),
            parts: Mutex::default(),
            model,
        })
    }

    pub fn name(&self) -> &str {
        &self.model.description.name
    }

    pub fn is_overlap_known(&self) -> bool {
        self.seen.complete
    }

    /// The age that the model is given.
    pub fn age(&self, member: &Member) -> Option<f64> {
        member.age.filter(|_| self.uses_age)
    }

    /// What each fold has had of someone with this scan.
    pub(super) fn exposures_to(&self, fingerprint: Option<&Fingerprint>) -> Vec<Exposure> {
        let mut folds = vec![Exposure::None; self.model.description.folds];
        fingerprint.into_iter().for_each(|scan| self.seen.raise(&mut folds, Identity::Scan(scan)));
        folds
    }

    /// The same by their ID too.
    pub(super) fn exposures(&self, member: &Member, fingerprint: Option<&Fingerprint>) -> Vec<Exposure> {
        let mut folds = self.exposures_to(fingerprint);
        if self.uses_ids && !self.seen.lists.is_empty() {
            member.identities().for_each(|person| self.seen.raise(&mut folds, Identity::Person(&person)));
        }
        folds
    }

    /// The folds that have not met a subject; or if all have, all.
    pub(super) fn folds_for(&self, member: &Member, fingerprint: &Fingerprint) -> Vec<usize> {
        let exposures = self.exposures(member, Some(fingerprint));
        let has_stranger = exposures.contains(&Exposure::None);
        (0..exposures.len()).filter(|&fold| !has_stranger || exposures[fold] == Exposure::None).collect()
    }

    pub fn model_of(&self, folds: &[usize]) -> Arc<Model> {
        if folds.len() == self.model.description.folds {
            return Arc::clone(&self.model);
        }
        let mut parts = self.parts.lock();
        Arc::clone(parts.entry(folds.into()).or_insert_with(|| Arc::new(self.model.of_folds(folds))))
    }

    /// The output whose map stands for a class: the severest of those in it.
    pub fn output_of(&self, class: usize) -> &str {
        let names = self.model.description.output.names();
        &names[self.classes.outputs[class].last().map_or(0, |&last| last.min(names.len() - 1))]
    }
}
