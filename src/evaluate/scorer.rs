//! The figures of some predictions under any weights, and the weights of a bootstrap over people.

use std::collections::BTreeMap;
use std::ops::Range;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use super::{Prediction, calibration};

pub const RESAMPLES: u64 = 1000;

pub fn ratio(part: f64, whole: f64) -> Option<f64> {
    (whole > 0.0).then(|| part / whole)
}

/// Scores in rising order, each with its prediction's index and whether it is of the true class.
struct Ranking(Vec<(f64, usize, bool)>);

impl Ranking {
    fn new(predictions: &[Prediction], classes: Range<usize>) -> Self {
        let of_class = |class: usize| {
            predictions.iter().enumerate().map(move |(at, one)| (one.probabilities[class], at, one.truth == class))
        };
        let mut scores: Vec<_> = classes.flat_map(of_class).collect();
        scores.sort_by(|a, b| a.0.total_cmp(&b.0));
        Self(scores)
    }

    /// The weight of the false and of the true cases at each score.
    fn levels(&self, weight: impl Fn(usize) -> f64) -> impl DoubleEndedIterator<Item = [f64; 2]> {
        self.0.chunk_by(|a, b| a.0 == b.0).map(move |tied| {
            let mut sums = [0.0; 2];
            tied.iter().for_each(|&(_, at, is_true)| sums[usize::from(is_true)] += weight(at));
            sums
        })
    }

    /// The chance that a true case scores above a false one, with a tie as half.
    fn auc(&self, weights: &[f64]) -> Option<f64> {
        let (mut positives, mut negatives, mut wins) = (0.0, 0.0, 0.0);
        for [false_cases, true_cases] in self.levels(|at| weights[at]) {
            wins += true_cases * (negatives + false_cases / 2.0);
            (positives, negatives) = (positives + true_cases, negatives + false_cases);
        }
        ratio(wins, positives * negatives)
    }
}

/// The false and true positive rates of `classes`, each against the rest and pooled. Empty if either is undefined.
pub fn roc_curve(predictions: &[Prediction], classes: Range<usize>) -> Vec<[f64; 2]> {
    let (mut points, mut total) = (vec![[0.0; 2]], [0.0; 2]);
    for level in Ranking::new(predictions, classes).levels(|_| 1.0).rev() {
        total = [total[0] + level[0], total[1] + level[1]];
        points.push(total);
    }
    points.into_iter().filter_map(|[x, y]| Some([ratio(x, total[0])?, ratio(y, total[1])?])).collect()
}

/// The mean of the classes' curves at each false positive rate, whose area is the macro AUC. Empty if that is undefined.
pub fn mean_roc_curve(predictions: &[Prediction], classes: usize) -> Vec<[f64; 2]> {
    let curves: Vec<_> = (0..classes).map(|class| roc_curve(predictions, class..class + 1)).collect();
    if curves.iter().any(Vec::is_empty) {
        return Vec::new();
    }
    let mut rates: Vec<f64> = curves.iter().flatten().map(|point| point[0]).collect();
    rates.sort_by(f64::total_cmp);
    rates.dedup();
    // The foot and the top of a curve's step at that rate.
    let heights = |curve: &[[f64; 2]], rate: f64| {
        let (first, end) = (curve.partition_point(|at| at[0] < rate), curve.partition_point(|at| at[0] <= rate));
        if first < end {
            return [curve[first][1], curve[end - 1][1]];
        }
        let ([x0, y0], [x1, y1]) = (curve[first - 1], curve[first]);
        [y0 + (y1 - y0) * (rate - x0) / (x1 - x0); 2]
    };
    let mean =
        |rate: f64, end: usize| curves.iter().map(|curve| heights(curve, rate)[end]).sum::<f64>() / classes as f64;
    rates.into_iter().flat_map(|rate| [0, 1].map(|end| [rate, mean(rate, end)])).collect()
}

/// Each is `None` where a class that it needs has nobody.
pub struct Values {
    pub accuracy: Option<f64>,
    pub balanced_accuracy: Option<f64>,
    pub micro_auc: Option<f64>,
    pub macro_auc: Option<f64>,
    pub recalls: Vec<Option<f64>>,
    pub aucs: Vec<Option<f64>>,
    pub brier: Option<f64>,
    pub calibration_error: Option<f64>,
}

pub struct Scorer {
    pooled: Ranking,
    rankings: Vec<Ranking>,
    /// Each prediction's true class and its predicted one.
    cells: Vec<[usize; 2]>,
    calibration: calibration::Terms,
}

impl Scorer {
    pub fn new(predictions: &[Prediction], classes: usize) -> Self {
        Self {
            pooled: Ranking::new(predictions, 0..classes),
            rankings: (0..classes).map(|class| Ranking::new(predictions, class..class + 1)).collect(),
            cells: predictions.iter().map(|one| [one.truth, one.predicted()]).collect(),
            calibration: calibration::Terms::new(predictions),
        }
    }

    pub fn confusion(&self, weights: &[f64]) -> Vec<Vec<f64>> {
        let mut matrix = vec![vec![0.0; self.rankings.len()]; self.rankings.len()];
        self.cells.iter().zip(weights).for_each(|(&[truth, predicted], weight)| matrix[truth][predicted] += weight);
        matrix
    }

    pub fn values(&self, weights: &[f64]) -> Values {
        let (matrix, count) = (self.confusion(weights), self.rankings.len());
        let recalls: Vec<_> = (0..count).map(|class| ratio(matrix[class][class], matrix[class].iter().sum())).collect();
        let aucs: Vec<_> = self.rankings.iter().map(|ranking| ranking.auc(weights)).collect();
        let mean = |values: &[Option<f64>]| Some(values.iter().copied().sum::<Option<f64>>()? / count as f64);
        let [brier, calibration_error] = self.calibration.figures(weights);
        Values {
            accuracy: ratio((0..count).map(|class| matrix[class][class]).sum(), weights.iter().sum()),
            balanced_accuracy: mean(&recalls),
            micro_auc: self.pooled.auc(weights),
            macro_auc: mean(&aucs),
            recalls,
            aucs,
            brier,
            calibration_error,
        }
    }
}

/// Whose each prediction is.
pub struct People {
    pub count: usize,
    pub owners: Vec<usize>,
}

impl People {
    pub fn of(predictions: &[Prediction]) -> Self {
        let mut people: BTreeMap<&str, usize> = predictions.iter().map(|one| (one.person.as_str(), 0)).collect();
        people.values_mut().enumerate().for_each(|(number, value)| *value = number);
        Self { count: people.len(), owners: predictions.iter().map(|one| people[one.person.as_str()]).collect() }
    }

    /// What `figures` makes of each resample's weights. A person who is drawn brings all of their scans.
    pub fn resample<T: Send>(&self, count: u64, seed: u64, figures: impl Fn(&[f64]) -> T + Sync) -> Vec<T> {
        let resample = |stream| {
            let (mut random, mut drawn) = (ChaCha8Rng::seed_from_u64(seed), vec![0.0; self.count]);
            random.set_stream(stream);
            (0..self.count).for_each(|_| drawn[random.random_range(0..self.count)] += 1.0);
            figures(&self.owners.iter().map(|&owner| drawn[owner]).collect::<Vec<_>>())
        };
        (0..count).into_par_iter().map(resample).collect()
    }
}
