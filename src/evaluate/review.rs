//! What each model made of each scan, as far as the store goes.

use std::collections::HashMap;
use std::sync::Arc;

use super::store::Outcome;
use super::{Figures, Judge, Paired, Prediction, Store, Study};
use crate::models::Exposure;

#[derive(Clone, Debug)]
pub enum State {
    Waiting,
    Withheld(String),
    Unreadable(String),
    Scored(Prediction),
}

/// One model on one scan.
#[derive(Clone, Debug)]
pub struct Verdict {
    pub state: State,
    /// The least that any fold has had of the subject.
    pub exposure: Exposure,
    /// None of the subject's scans is known to the model; only their ID is.
    pub is_known_by_id_alone: bool,
    /// It is in the figures.
    pub is_counted: bool,
    /// Those that gave the result, and what each gave.
    pub folds: Vec<usize>,
    pub(super) outputs: Vec<Vec<f32>>,
    pub warnings: Vec<String>,
}

impl Verdict {
    pub fn prediction(&self) -> Option<&Prediction> {
        if let State::Scored(prediction) = &self.state { Some(prediction) } else { None }
    }

    pub fn counted(&self) -> Option<&Prediction> {
        self.prediction().filter(|_| self.is_counted)
    }
}

pub struct Review {
    pub study: Arc<Study>,
    /// For each model, one for each of the cohort's members.
    pub verdicts: Vec<Vec<Verdict>>,
    pub figures: Vec<Figures>,
    /// For two models, unless their classes cannot be matched.
    pub paired: Option<Paired>,
}

fn verdicts(study: &Study, judge: &Judge, store: &Store) -> Vec<Verdict> {
    let members = &study.cohort.members;
    let outcomes: Vec<_> = (0..members.len()).map(|row| study.outcome(judge, row, store)).collect();
    // A model that has met one of a person's scans has met the person.
    let mut people = HashMap::<&str, (Vec<Exposure>, bool)>::new();
    for (member, outcome) in members.iter().zip(&outcomes) {
        let scan =
            if let Some(Outcome::Ok { fingerprint, .. }) = outcome.as_deref() { Some(fingerprint) } else { None };
        let (own, (known, by_scan)) = (judge.exposures(member, scan), people.entry(&member.person).or_default());
        known.resize(own.len(), Exposure::None);
        known.iter_mut().zip(own).for_each(|(known, own)| *known = own.max(*known));
        *by_scan |= judge.exposures_to(scan).iter().any(|exposure| *exposure != Exposure::None);
    }
    let verdict = |(member, outcome): (&crate::cohort::Member, &Option<Arc<Outcome>>)| {
        let (exposures, by_scan) = &people[member.person.as_str()];
        let exposure = exposures.iter().copied().min().unwrap_or(Exposure::None);
        let (is_known_by_id_alone, (folds, outputs, warnings)) =
            (exposure != Exposure::None && !by_scan, Default::default());
        let mut verdict = Verdict {
            state: State::Waiting,
            exposure,
            is_known_by_id_alone,
            is_counted: false,
            folds,
            outputs,
            warnings,
        };
        verdict.state = match outcome.as_deref() {
            None => State::Waiting,
            Some(Outcome::Withheld { reason }) => State::Withheld(reason.clone()),
            Some(Outcome::Unreadable { reason }) => State::Unreadable(reason.clone()),
            Some(Outcome::Ok { folds, outputs, warnings, .. }) => {
                let is_used = |fold: usize| {
                    exposures.get(fold).is_some_and(|own| exposure != Exposure::None || *own == Exposure::None)
                };
                (verdict.folds, verdict.outputs) =
                    folds.iter().copied().zip(outputs.iter().cloned()).filter(|(fold, _)| is_used(*fold)).unzip();
                (verdict.is_counted, verdict.warnings) = (study.terms.counts(exposure), warnings.clone());
                let probabilities = judge.classes.values(&Vec::from_iter(&verdict.outputs));
                State::Scored(Prediction {
                    person: member.person.clone(),
                    truth: judge.classes.of_label[member.class],
                    probabilities,
                })
            }
        };
        verdict
    };
    members.iter().zip(&outcomes).map(verdict).collect()
}

/// The coarser of two models' classes, and for each model, which of those each of its own falls in.
pub(super) fn common_classes(judges: &[Judge]) -> Option<(&[String], [Vec<usize>; 2])> {
    let [first, second] = judges else { return None };
    [first, second].into_iter().find_map(|coarser| {
        let place = |judge: &Judge| judge.classes.within(&coarser.classes);
        let own = Some((0..coarser.classes.names.len()).collect());
        let [a, b] = if std::ptr::eq(coarser, first) { [own, place(second)] } else { [place(first), own] };
        Some((coarser.classes.names.as_slice(), [a?, b?]))
    })
}

pub(super) fn coarsened(prediction: &Prediction, places: &[usize], count: usize) -> Prediction {
    let mut probabilities = vec![0.0; count];
    prediction.probabilities.iter().zip(places).for_each(|(value, &place)| probabilities[place] += value);
    Prediction { person: prediction.person.clone(), truth: places[prediction.truth], probabilities }
}

impl Review {
    pub fn new(study: &Arc<Study>, store: &Store) -> Self {
        let verdicts: Vec<_> = study.judges.iter().map(|judge| verdicts(study, judge, store)).collect();
        let figures = study.judges.iter().zip(&verdicts).map(|(judge, own)| Figures::new(study, judge, own)).collect();
        let paired = common_classes(&study.judges).map(|(classes, places)| {
            let pair = |(a, b): (&Verdict, &Verdict)| {
                Some((
                    coarsened(a.counted()?, &places[0], classes.len()),
                    coarsened(b.counted()?, &places[1], classes.len()),
                ))
            };
            let (first, second): (Vec<_>, Vec<_>) = verdicts[0].iter().zip(&verdicts[1]).filter_map(pair).unzip();
            Paired::of([&first, &second], classes, study.terms.seed)
        });
        Self { study: Arc::clone(study), verdicts, figures, paired }
    }

    /// How many scans some model has yet to score.
    pub fn waiting(&self) -> usize {
        let is_waiting = |&row: &usize| self.verdicts.iter().any(|own| matches!(own[row].state, State::Waiting));
        (0..self.study.cohort.members.len()).filter(is_waiting).count()
    }

    /// The predictions that a model's figures are of.
    pub fn counted(&self, judge: usize) -> Vec<Prediction> {
        self.verdicts[judge].iter().filter_map(Verdict::counted).cloned().collect()
    }
}
