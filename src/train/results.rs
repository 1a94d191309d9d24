//! Scoring a fold's best model, and the table that compares folds and entries.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Monitor;
use super::checkpoint::Position;
use super::dataset::Dataset;
use super::learner::Learner;
use crate::base::{Result, aligned, softmax, write_json, write_rows};
use crate::cohort::Part;
use crate::evaluate::{Metrics, Prediction, Spread};
use crate::models::run_folder::{BEST, METRICS};
use crate::models::{self, Model};

/// The model that is kept can afford a larger sample for its batch norms than each epoch's.
const FINAL_NORM_SCANS: usize = 128;

/// A finished fold's `metrics.json`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scores {
    pub steps: usize,
    pub best_step: usize,
    pub validation_loss: f32,
    /// Changes with anything that was trained or scored on.
    pub digest: String,
    pub sets: Vec<SetScores>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SetScores {
    pub set: String,
    #[serde(flatten)]
    pub metrics: Metrics,
}

/// One entry's figures on one set.
#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    pub entry: String,
    pub set: String,
    pub folds: usize,
    /// In each fold, on average.
    pub scans: usize,
    /// Each figure's mean over the folds, and with several its standard deviation.
    pub figures: Vec<(&'static str, Spread)>,
}

#[derive(Clone, Debug, Default)]
pub struct Summary {
    /// Each entry's name and folder, which can be opened as a model.
    pub models: Vec<(String, PathBuf)>,
    pub comparisons: Vec<Comparison>,
    /// Scans that were named but are missing, unreadable or unfit.
    pub refused: usize,
    /// Folds that are other jobs' to train.
    pub waiting: usize,
}

impl Scores {
    pub fn read(folder: &Path) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(folder.join(METRICS)).ok()?).ok()
    }

    /// For a fold that is trained further, and so is no longer finished.
    pub fn forget(folder: &Path) {
        std::fs::remove_file(folder.join(METRICS)).ok();
    }

    /// Scores the best model on every set but the training one, and writes that into the model too.
    pub fn of(dataset: &Dataset, fold: usize, position: &Position, folder: &Path, monitor: &Monitor) -> Result<Self> {
        let (plan, path) = (dataset.plan, folder.join(BEST));
        let (mut best, classes) =
            (Learner::new(models::read(&path)?, &Default::default(), &plan.device)?, &plan.cohort.classes);
        monitor.progress.report("Testing", 0.0)?;
        dataset.measure_norms(&mut best, &dataset.examples(fold, Part::Train), FINAL_NORM_SCANS, &monitor.progress)?;
        let mut file = best.model_on_host()?;
        drop(best);
        let (model, mut sets, mut rows) = (Model::new(file.clone())?, Vec::new(), Vec::new());
        for (set, examples) in dataset.held_out(fold) {
            monitor.progress.report("Testing", 0.0)?;
            let mut predictions = Vec::new();
            for (logits, example) in dataset.logits(&model, &examples, monitor)?.iter().zip(&examples) {
                let (member, probabilities) = (example.member, softmax(logits));
                let prediction = Prediction { person: member.person.clone(), truth: member.class, probabilities };
                let (truth, predicted) = (&classes[member.class], &classes[prediction.predicted()]);
                let texts =
                    [&member.subject, &member.session, &member.path.display().to_string(), set, truth, predicted]
                        .map(String::from);
                rows.push(texts.into_iter().chain(prediction.probabilities.iter().map(f64::to_string)).collect());
                predictions.push(prediction);
            }
            sets.push(SetScores {
                set: set.into(),
                metrics: Metrics::of(&predictions, classes, classes.len() - 1, plan.settings.seed),
            });
        }
        let header = ["participant_id", "session_id", "path", "set", "diagnosis", "predicted"].map(String::from);
        let header: Vec<String> = header.into_iter().chain(classes.iter().map(|class| format!("p_{class}"))).collect();
        write_rows(&folder.join("predictions.csv"), &header, rows)?;

        let sentence = |SetScores { set, metrics }: &SetScores| {
            let caveat = if set == Part::Validation.name() { ", on which it was chosen" } else { "" };
            let Metrics { scans, subjects, balanced_accuracy, macro_auc, .. } = metrics;
            format!(
                "On the {set} set ({scans} scans of {subjects} subjects{caveat}): balanced accuracy {balanced_accuracy}, AUC {macro_auc}."
            )
        };
        file.description.performance = sets.iter().map(sentence).collect();
        file.write(&path, false)?;

        let (best_step, validation_loss) = position.best().map_or((0, f32::NAN), |best| (best.step, best.loss));
        let scores =
            Self { steps: position.step, best_step, validation_loss, digest: dataset.digest_with_tests(fold), sets };
        write_json(&folder.join(METRICS), &scores)?;
        Ok(scores)
    }
}

impl Comparison {
    pub(super) fn of(entry: &str, folds: &[Scores]) -> Vec<Self> {
        let all = || folds.iter().flat_map(|fold| &fold.sets);
        let of_set = |first: &SetScores| {
            let same: Vec<&Metrics> =
                all().filter(|other| other.set == first.set).map(|other| &other.metrics).collect();
            let scans = same.iter().map(|metrics| metrics.scans).sum::<usize>() / same.len();
            Self {
                entry: entry.into(),
                set: first.set.clone(),
                folds: same.len(),
                scans,
                figures: Metrics::over_folds(&same),
            }
        };
        let mut seen = std::collections::HashSet::new();
        all().filter(|scores| seen.insert(&scores.set)).map(of_set).collect()
    }
}

impl Summary {
    pub(super) fn write(&self, path: &Path) -> Result<()> {
        let names = self.comparisons.iter().take(1).flat_map(|first| &first.figures);
        let figures = names.flat_map(|(name, ..)| [name.to_string(), format!("{name}_sd")]);
        let header: Vec<String> =
            ["entry", "set", "folds", "scans"].map(String::from).into_iter().chain(figures).collect();
        let row = |Comparison { entry, set, folds, scans, figures }: &Comparison| {
            let numbers = figures.iter().flat_map(|(_, spread)| [spread.mean, spread.sd]);
            let numbers = numbers.map(|value| value.map(|value| format!("{value:.4}")).unwrap_or_default());
            [entry.clone(), set.clone(), folds.to_string(), scans.to_string()].into_iter().chain(numbers).collect()
        };
        write_rows(path, &header, self.comparisons.iter().map(row))
    }

    /// A header and a row for each entry and set, without the columns that are empty.
    pub fn table(&self) -> Vec<Vec<String>> {
        let header =
            ["Entry", "Set", "Scans", "Accuracy", "Balanced", "Sensitivity", "Specificity", "Micro AUC", "Macro AUC"];
        let row = |Comparison { entry, set, scans, figures, .. }: &Comparison| {
            let figures = figures.iter().map(|(_, spread)| spread.text(3).unwrap_or_default());
            [entry.clone(), set.clone(), scans.to_string()].into_iter().chain(figures).collect()
        };
        let rows: Vec<Vec<String>> =
            std::iter::once(header.map(String::from).to_vec()).chain(self.comparisons.iter().map(row)).collect();
        let filled: Vec<usize> =
            (0..header.len()).filter(|&column| rows[1..].iter().any(|row| !row[column].is_empty())).collect();
        rows.iter()
            .map(|row| {
                filled
                    .iter()
                    .map(|&column| if row[column].is_empty() { "undefined".into() } else { row[column].clone() })
                    .collect()
            })
            .collect()
    }

    pub fn report(&self) -> Vec<String> {
        if self.comparisons.is_empty() { Vec::new() } else { aligned(&self.table()) }
    }
}
