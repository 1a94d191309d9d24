//! The papers' metrics, with intervals from a bootstrap over people.

use std::collections::BTreeMap;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

const RESAMPLES: u64 = 1000;

#[derive(Clone, Debug, PartialEq)]
pub struct Prediction {
    pub person: String,
    pub truth: usize,
    pub probabilities: Vec<f64>,
}

impl Prediction {
    /// The first of the likeliest classes.
    pub fn predicted(&self) -> usize {
        let likelier =
            |best: usize, class: usize| if self.probabilities[class] > self.probabilities[best] { class } else { best };
        (0..self.probabilities.len()).fold(0, likelier)
    }
}

/// A figure and its 95% interval. It is `None` where a class that it needs has nobody.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Estimate {
    pub value: Option<f64>,
    pub low: Option<f64>,
    pub high: Option<f64>,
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
    /// For two classes, of which the second is the positive one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sensitivity: Option<Estimate>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub specificity: Option<Estimate>,
    /// Each class against the rest.
    pub class_auc: Vec<Estimate>,
    /// A row for each true class, and a column for each predicted one.
    pub confusion: Vec<Vec<usize>>,
}

/// Scores in rising order, each with its prediction's index and whether it is of the true class.
struct Ranking(Vec<(f64, usize, bool)>);

impl Ranking {
    fn new(predictions: &[Prediction], classes: std::ops::Range<usize>) -> Self {
        let of_class = |class: usize| {
            predictions.iter().enumerate().map(move |(at, one)| (one.probabilities[class], at, one.truth == class))
        };
        let mut scores: Vec<_> = classes.flat_map(of_class).collect();
        scores.sort_by(|a, b| a.0.total_cmp(&b.0));
        Self(scores)
    }

    /// The chance that a true case scores above a false one, with a tie as half.
    fn auc(&self, weights: &[f64]) -> Option<f64> {
        let (mut positives, mut negatives, mut wins) = (0.0, 0.0, 0.0);
        for tied in self.0.chunk_by(|a, b| a.0 == b.0) {
            let weight = |wanted| tied.iter().filter(|one| one.2 == wanted).map(|one| weights[one.1]).sum::<f64>();
            let (true_cases, false_cases) = (weight(true), weight(false));
            wins += true_cases * (negatives + false_cases / 2.0);
            (positives, negatives) = (positives + true_cases, negatives + false_cases);
        }
        ratio(wins, positives * negatives)
    }
}

fn ratio(part: f64, whole: f64) -> Option<f64> {
    (whole > 0.0).then(|| part / whole)
}

impl Metrics {
    pub fn of(predictions: &[Prediction], classes: &[String], seed: u64) -> Self {
        let count = classes.len();
        let (pooled, rankings) = (
            Ranking::new(predictions, 0..count),
            Vec::from_iter((0..count).map(|class| Ranking::new(predictions, class..class + 1))),
        );
        let confusion = |weights: &[f64]| {
            let mut matrix = vec![vec![0.0; count]; count];
            predictions.iter().zip(weights).for_each(|(one, weight)| matrix[one.truth][one.predicted()] += weight);
            matrix
        };
        // Accuracy, balanced accuracy, micro and macro AUC, then each class's recall, then each one's AUC.
        let figures = |weights: &[f64]| {
            let matrix = confusion(weights);
            let recalls: Vec<_> =
                (0..count).map(|class| ratio(matrix[class][class], matrix[class].iter().sum())).collect();
            let aucs: Vec<_> = rankings.iter().map(|ranking| ranking.auc(weights)).collect();
            let mean = |values: &[Option<f64>]| Some(values.iter().copied().sum::<Option<f64>>()? / count as f64);
            let accuracy = ratio((0..count).map(|class| matrix[class][class]).sum(), weights.iter().sum());
            [vec![accuracy, mean(&recalls), pooled.auc(weights), mean(&aucs)], recalls, aucs].concat()
        };
        let mut people: BTreeMap<&str, usize> = predictions.iter().map(|one| (one.person.as_str(), 0)).collect();
        people.values_mut().enumerate().for_each(|(number, value)| *value = number);
        let owners: Vec<usize> = predictions.iter().map(|one| people[one.person.as_str()]).collect();
        let resample = |stream| {
            let (mut random, mut drawn) = (ChaCha8Rng::seed_from_u64(seed), vec![0.0; people.len()]);
            random.set_stream(stream);
            (0..people.len()).for_each(|_| drawn[random.random_range(0..people.len())] += 1.0);
            figures(&owners.iter().map(|&owner| drawn[owner]).collect::<Vec<_>>())
        };
        let ones = vec![1.0; predictions.len()];
        let (values, resamples) = (figures(&ones), (0..RESAMPLES).into_par_iter().map(resample).collect::<Vec<_>>());
        let estimate = |figure: usize| {
            let mut found: Vec<f64> = resamples.iter().filter_map(|resample| resample[figure]).collect();
            found.sort_by(f64::total_cmp);
            let at = |share: f64| found.get((share * found.len().saturating_sub(1) as f64).round() as usize).copied();
            Estimate { value: values[figure], low: at(0.025), high: at(0.975) }
        };
        Self {
            scans: predictions.len(),
            subjects: people.len(),
            classes: classes.to_vec(),
            accuracy: estimate(0),
            balanced_accuracy: estimate(1),
            micro_auc: estimate(2),
            macro_auc: estimate(3),
            specificity: (count == 2).then(|| estimate(4)),
            sensitivity: (count == 2).then(|| estimate(5)),
            class_auc: (0..count).map(|class| estimate(4 + count + class)).collect(),
            confusion: confusion(&ones).iter().map(|row| row.iter().map(|&cell| cell as usize).collect()).collect(),
        }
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
