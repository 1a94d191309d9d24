//! One model's figures on a cohort, with all that must be said beside them.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::{Value, json};

use super::{Demographics, Estimate, Judge, Metrics, Prediction, Spread, State, Study, Verdict};
use crate::cohort::{Member, omission_lines};
use crate::models::Exposure;

pub const OVERLAP_UNKNOWN: &str = "overlap unknown";

/// Of scans.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Counts {
    pub listed: usize,
    pub waiting: usize,
    pub withheld: usize,
    pub unreadable: usize,
    /// Of those that were scored.
    pub trained_on: usize,
    pub selected_on: usize,
    pub known_by_id_alone: usize,
    pub seen_and_counted: usize,
    pub out_of_fold: usize,
    /// Rows of the table with no scan or no usable label.
    pub not_listed: usize,
}

#[derive(Clone, Debug, Serialize)]
pub struct Group {
    pub split: String,
    pub class: String,
    #[serde(flatten)]
    pub who: Demographics,
    /// Withheld or unreadable.
    pub unscored: usize,
}

#[derive(Clone, Debug, Serialize)]
pub struct Figures {
    pub model: String,
    pub trained_on: String,
    /// Of the cohort with the model's training: `known`, or [`OVERLAP_UNKNOWN`].
    pub overlap: &'static str,
    #[serde(flatten)]
    pub metrics: Metrics,
    /// For a score: its AUC between each two of the cohort's classes, if several are on one side of its cut.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub pair_auc: BTreeMap<String, Estimate>,
    /// Each fold alone, on the scans that it has not met.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub folds: Vec<Metrics>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub over_folds: BTreeMap<&'static str, Spread>,
    pub counts: Counts,
    pub demographics: Vec<Group>,
    pub notes: Vec<String>,
}

impl Counts {
    fn of(study: &Study, judge: &Judge, verdicts: &[Verdict]) -> Self {
        let count = |holds: &dyn Fn(&Verdict) -> bool| verdicts.iter().filter(|verdict| holds(verdict)).count();
        let scored =
            |holds: &dyn Fn(&Verdict) -> bool| count(&|verdict| verdict.prediction().is_some() && holds(verdict));
        Self {
            listed: verdicts.len(),
            waiting: count(&|verdict| matches!(verdict.state, State::Waiting)),
            withheld: count(&|verdict| matches!(verdict.state, State::Withheld(_))),
            unreadable: count(&|verdict| matches!(verdict.state, State::Unreadable(_))),
            trained_on: scored(&|verdict| verdict.exposure == Exposure::Trained),
            selected_on: scored(&|verdict| verdict.exposure == Exposure::Selected),
            known_by_id_alone: scored(&|verdict| verdict.is_known_by_id_alone),
            seen_and_counted: scored(&|verdict| verdict.is_counted && verdict.exposure != Exposure::None),
            out_of_fold: scored(&|verdict| {
                verdict.exposure == Exposure::None && verdict.folds.len() < judge.model.description.folds
            }),
            not_listed: study.cohort.omissions.len(),
        }
    }

    fn notes(&self, study: &Study) -> Vec<String> {
        let fate = if study.terms.validation {
            "The figures are of the second alone, which flatters it"
        } else if study.terms.include_seen {
            "They are in the figures, which flatters it"
        } else {
            "They are left out of the figures"
        };
        let seen = format!(
            "The model was trained on the subjects of {} scans, and selected on those of {}. {fate}.",
            self.trained_on, self.selected_on
        );
        let by_id = format!(
            "Of those, {} match by ID alone. If they are other people, say that the IDs are unrelated.",
            self.known_by_id_alone
        );
        let notes = [
            (
                self.withheld + self.unreadable,
                format!("Not in the figures: {} withheld and {} unreadable.", self.withheld, self.unreadable),
            ),
            (self.trained_on + self.selected_on + usize::from(study.terms.validation), seen),
            (self.known_by_id_alone, by_id),
            (
                self.out_of_fold,
                format!(
                    "{} scans were scored out of fold, by the folds that never met their subjects.",
                    self.out_of_fold
                ),
            ),
        ];
        let omitted = omission_lines(&study.cohort.omissions).map(|line| line + ".");
        notes.into_iter().filter(|(count, _)| *count > 0).map(|(_, note)| note).chain(omitted).collect()
    }
}

fn groups(study: &Study, verdicts: &[Verdict]) -> Vec<Group> {
    let mut groups = BTreeMap::<_, (Vec<&Member>, usize)>::new();
    for (member, verdict) in study.cohort.members.iter().zip(verdicts) {
        let split = match verdict.exposure {
            Exposure::Trained => "train".into(),
            Exposure::Selected => "validation".into(),
            Exposure::None if member.given_split.is_empty() => "test".into(),
            Exposure::None => member.given_split.to_lowercase(),
        };
        let (members, unscored) = groups.entry((split == "test", split, member.class)).or_default();
        members.push(member);
        *unscored += usize::from(matches!(verdict.state, State::Withheld(_) | State::Unreadable(_)));
    }
    let group = |((_, split, class), (members, unscored)): ((bool, String, usize), (Vec<&Member>, usize))| Group {
        split,
        class: study.cohort.classes[class].clone(),
        who: Demographics::of(&members),
        unscored,
    };
    groups.into_iter().map(group).collect()
}

fn pair_auc(study: &Study, verdicts: &[Verdict]) -> BTreeMap<String, Estimate> {
    let labels = &study.cohort.classes;
    let pairs = (0..labels.len().min(6)).flat_map(|high| (0..high).map(move |low| [low, high]));
    let auc = |pair: [usize; 2]| {
        let of_scan = |(member, verdict): (&Member, &Verdict)| {
            Some(Prediction {
                truth: pair.iter().position(|class| *class == member.class)?,
                ..verdict.counted()?.clone()
            })
        };
        let (predictions, names) = (
            Vec::from_iter(study.cohort.members.iter().zip(verdicts).filter_map(of_scan)),
            pair.map(|class| labels[class].clone()),
        );
        (format!("{} against {}", names[1], names[0]), Metrics::of(&predictions, &names, 1, study.terms.seed).macro_auc)
    };
    pairs.map(auc).collect()
}

/// Puts the warning inside every figure, so that no script takes one without it.
fn mark_figures(value: &mut Value) {
    match value {
        Value::Object(fields) if fields.contains_key("value") || fields.contains_key("mean") => {
            _ = fields.insert("note".into(), OVERLAP_UNKNOWN.into())
        }
        Value::Object(fields) => {
            fields.iter_mut().filter(|(name, _)| *name != "demographics").for_each(|(_, field)| mark_figures(field))
        }
        Value::Array(items) => items.iter_mut().for_each(mark_figures),
        _ => {}
    }
}

impl Figures {
    pub(super) fn new(study: &Study, judge: &Judge, verdicts: &[Verdict]) -> Self {
        let (description, classes) = (&judge.model.description, &judge.classes);
        let fitting = |metrics: Metrics| if classes.cut.is_some() { metrics.of_a_score() } else { metrics };
        let counted: Vec<_> = verdicts.iter().filter_map(Verdict::counted).cloned().collect();
        let metrics = fitting(Metrics::of(&counted, &classes.names, judge.positive, study.terms.seed));
        let of_fold = |fold: usize| {
            let alone = |verdict: &Verdict| {
                let outputs = &verdict.outputs[verdict.folds.iter().position(|own| *own == fold)?];
                Some(Prediction { probabilities: classes.values(&[outputs]), ..verdict.counted()?.clone() })
            };
            fitting(Metrics::without_intervals(
                &Vec::from_iter(verdicts.iter().filter_map(alone)),
                &classes.names,
                judge.positive,
            ))
        };
        let folds: Vec<Metrics> = (0..description.folds).filter(|_| description.folds > 1).map(of_fold).collect();
        let counts = Counts::of(study, judge, verdicts);
        let unknown = "Overlap unknown: the model does not say whom it was trained on, so some of these subjects may be among them. Give its training list to find out.";
        let dropped =
            classes.cut.is_none() && classes.outputs.iter().flatten().count() < description.output.names().len();
        let spare =
            "The model has a class that the cohort has not. Map a label to it, or name the task to leave it out.";
        let labelled = BTreeSet::from_iter(&classes.of_label).len();
        let has_spare_class = (2..classes.names.len()).contains(&labelled);
        let notes = [
            judge
                .is_unfinished
                .then(|| "The run is not finished, so this is the model that it has saved so far.".into()),
            (!judge.is_overlap_known()).then(|| unknown.into()),
            judge.unmatched_list.as_ref().map(|list| {
                let name = list.file_name().unwrap_or_default().display();
                format!("Nobody in {name} is in this cohort. If some should be, the two spell their IDs differently.")
            }),
            metrics.gap().filter(|_| counts.waiting == 0),
            has_spare_class.then(|| spare.into()),
            classes.cut.map(|cut| {
                format!(
                    "A score is no probability. From its cut of {} up, a scan is called {}.",
                    cut as f32, classes.names[1]
                )
            }),
            dropped.then(|| format!("The model had to choose among {}.", classes.names.join(", "))),
        ];
        Self {
            model: description.name.clone(),
            trained_on: description.training.statement(),
            overlap: if judge.is_overlap_known() { "known" } else { OVERLAP_UNKNOWN },
            pair_auc: if classes.cut.is_some() && study.cohort.classes.len() > labelled {
                pair_auc(study, verdicts)
            } else {
                BTreeMap::new()
            },
            over_folds: Metrics::over_folds(&Vec::from_iter(&folds)).into_iter().collect(),
            demographics: groups(study, verdicts),
            notes: notes.into_iter().flatten().chain(counts.notes(study)).collect(),
            metrics,
            folds,
            counts,
        }
    }

    pub fn is_overlap_unknown(&self) -> bool {
        self.overlap == OVERLAP_UNKNOWN
    }

    /// Any figures as JSON.
    pub fn marked(figures: &impl Serialize, is_overlap_unknown: bool) -> Value {
        let mut value = json!(figures);
        if is_overlap_unknown {
            mark_figures(&mut value);
        }
        value
    }
}
