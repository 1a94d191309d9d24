//! The papers' metrics, with intervals from a bootstrap over people.

use serde::{Deserialize, Serialize};

use super::scorer::{People, RESAMPLES, Scorer, Values};
use super::{Bin, Spread, calibration};

#[derive(Clone, Debug, PartialEq)]
pub struct Prediction {
    pub person: String,
    pub truth: usize,
    /// For a model that gives a score: how far that is below its cut, and how far above.
    pub probabilities: Vec<f64>,
}

impl Prediction {
    /// The first of the likeliest classes.
    pub fn predicted(&self) -> usize {
        crate::base::first_largest(&self.probabilities)
    }

    pub fn is_right(&self) -> bool {
        self.predicted() == self.truth
    }
}

/// A figure and its 95% interval. It is `None` where a class that it needs has nobody.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Estimate {
    pub value: Option<f64>,
    pub low: Option<f64>,
    pub high: Option<f64>,
}

impl Estimate {
    pub(super) fn new(value: Option<f64>, resampled: impl Iterator<Item = Option<f64>>) -> Self {
        let mut found: Vec<f64> = resampled.flatten().collect();
        found.sort_by(f64::total_cmp);
        let at = |share: f64| found.get((share * found.len().saturating_sub(1) as f64).round() as usize).copied();
        Self { value, low: at(0.025), high: at(0.975) }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Metrics {
    pub scans: usize,
    pub subjects: usize,
    pub classes: Vec<String>,
    pub accuracy: Estimate,
    pub balanced_accuracy: Estimate,
    pub micro_auc: Estimate,
    pub macro_auc: Estimate,
    /// The class that sensitivity is of.
    #[serde(default)]
    pub positive: String,
    /// For two classes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sensitivity: Option<Estimate>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub specificity: Option<Estimate>,
    /// Each class against the rest.
    pub class_auc: Vec<Estimate>,
    #[serde(default)]
    pub class_recall: Vec<Estimate>,
    /// A row for each true class, and a column for each predicted one.
    pub confusion: Vec<Vec<usize>>,
    #[serde(default)]
    pub brier: Estimate,
    #[serde(default)]
    pub calibration_error: Estimate,
    /// For each class.
    #[serde(default)]
    pub calibration: Vec<Vec<Bin>>,
}

impl Metrics {
    pub fn of(predictions: &[Prediction], classes: &[String], positive: usize, seed: u64) -> Self {
        Self::resampled(predictions, classes, positive, (RESAMPLES, seed))
    }

    pub(super) fn without_intervals(predictions: &[Prediction], classes: &[String], positive: usize) -> Self {
        Self::resampled(predictions, classes, positive, (0, 0))
    }

    fn resampled(predictions: &[Prediction], classes: &[String], positive: usize, (times, seed): (u64, u64)) -> Self {
        let (count, ones) = (classes.len(), vec![1.0; predictions.len()]);
        let (scorer, people) = (Scorer::new(predictions, count), People::of(predictions));
        let (values, resamples) =
            (scorer.values(&ones), people.resample(times, seed, |weights| scorer.values(weights)));
        let estimate =
            |figure: &dyn Fn(&Values) -> Option<f64>| Estimate::new(figure(&values), resamples.iter().map(figure));
        let class_recall: Vec<_> = (0..count).map(|class| estimate(&|values| values.recalls[class])).collect();
        Self {
            scans: predictions.len(),
            subjects: people.count,
            classes: classes.to_vec(),
            accuracy: estimate(&|values| values.accuracy),
            balanced_accuracy: estimate(&|values| values.balanced_accuracy),
            micro_auc: estimate(&|values| values.micro_auc),
            macro_auc: estimate(&|values| values.macro_auc),
            positive: classes[positive].clone(),
            sensitivity: (count == 2).then(|| class_recall[positive]),
            specificity: (count == 2).then(|| class_recall[1 - positive]),
            class_auc: (0..count).map(|class| estimate(&|values| values.aucs[class])).collect(),
            class_recall,
            confusion: scorer
                .confusion(&ones)
                .iter()
                .map(|row| row.iter().map(|&cell| cell as usize).collect())
                .collect(),
            brier: estimate(&|values| values.brier),
            calibration_error: estimate(&|values| values.calibration_error),
            calibration: (0..count).map(|class| calibration::curve(predictions, class)).collect(),
        }
    }

    /// Without the figures that only a probability has.
    pub(super) fn of_a_score(self) -> Self {
        let (micro_auc, brier, calibration_error, calibration) = Default::default();
        Self { micro_auc, brier, calibration_error, calibration, ..self }
    }

    /// The headline figures, by their names in files.
    pub fn figures(&self) -> [(&'static str, Estimate); 6] {
        [
            ("accuracy", self.accuracy),
            ("balanced_accuracy", self.balanced_accuracy),
            ("sensitivity", self.sensitivity.unwrap_or_default()),
            ("specificity", self.specificity.unwrap_or_default()),
            ("micro_auc", self.micro_auc),
            ("macro_auc", self.macro_auc),
        ]
    }

    /// Each headline figure's mean and spread. One that is undefined in any fold is undefined.
    pub fn over_folds(folds: &[&Self]) -> Vec<(&'static str, Spread)> {
        let figure = |(at, (name, _)): (usize, _)| {
            let values: Option<Vec<f64>> = folds.iter().map(|metrics| metrics.figures()[at].1.value).collect();
            (name, Spread::of(values.unwrap_or_default()))
        };
        folds.iter().take(1).flat_map(|first| first.figures()).enumerate().map(figure).collect()
    }

    /// Every figure that applies, with its title.
    pub fn titled(&self) -> Vec<(String, Estimate)> {
        let mut all =
            vec![("Accuracy".to_owned(), self.accuracy), ("Balanced accuracy".into(), self.balanced_accuracy)];
        if let Some((sensitivity, specificity)) = self.sensitivity.zip(self.specificity) {
            all.extend([
                (format!("Sensitivity to {}", self.positive), sensitivity),
                ("Specificity".into(), specificity),
            ]);
            all.push(("AUC".into(), self.macro_auc));
        } else {
            all.extend(self.classes.iter().zip(&self.class_auc).map(|(class, auc)| (format!("AUC of {class}"), *auc)));
            all.push(("Macro AUC".into(), self.macro_auc));
        }
        let of_probabilities =
            [("Micro AUC", self.micro_auc), ("Brier score", self.brier), ("Calibration error", self.calibration_error)];
        all.extend(
            of_probabilities
                .into_iter()
                .filter(|_| !self.calibration.is_empty())
                .map(|(title, figure)| (title.into(), figure)),
        );
        all
    }

    /// Why some figures are undefined, if any are.
    pub fn gap(&self) -> Option<String> {
        let empty = self.classes.iter().zip(&self.confusion).filter(|(_, row)| row.iter().sum::<usize>() == 0);
        let empty: Vec<&str> = empty.map(|(class, _)| class.as_str()).collect();
        (!empty.is_empty())
            .then(|| format!("No subject is {}, so the figures that need one are undefined.", empty.join(" or ")))
    }
}

impl std::fmt::Display for Estimate {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match *self {
            Self { value: Some(value), low: Some(low), high: Some(high) } => {
                write!(out, "{value:.2} ({low:.2} to {high:.2})")
            }
            Self { value: Some(value), .. } => write!(out, "{value:.2}"),
            _ => write!(out, "undefined"),
        }
    }
}
