//! Whether a probability comes true as often as it says.

use serde::{Deserialize, Serialize};

use super::Prediction;
use super::scorer::ratio;

const BINS: usize = 10;

/// A bin holds its upper edge, as in scikit-learn.
fn bin_of(probability: f64) -> usize {
    (1..BINS).filter(|&edge| probability > edge as f64 * (1.0 / BINS as f64)).count()
}

/// The scans that gave one class about the same probability.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Bin {
    pub scans: usize,
    /// Its mean.
    pub probability: f64,
    /// The share that are of the class.
    pub observed: f64,
}

/// The bins that have anyone in them.
pub fn curve(predictions: &[Prediction], class: usize) -> Vec<Bin> {
    let mut bins = [Bin::default(); BINS];
    for one in predictions {
        let bin = &mut bins[bin_of(one.probabilities[class])];
        bin.scans += 1;
        bin.probability += one.probabilities[class];
        bin.observed += f64::from(one.truth == class);
    }
    let mean = |Bin { scans, probability, observed }| Bin {
        scans,
        probability: probability / scans as f64,
        observed: observed / scans as f64,
    };
    bins.into_iter().filter(|bin| bin.scans > 0).map(mean).collect()
}

/// For each prediction: its squared error, its confidence's bin, and how far that confidence is above being right.
pub struct Terms(Vec<(f64, usize, f64)>);

impl Terms {
    pub fn new(predictions: &[Prediction]) -> Self {
        let terms = |one: &Prediction| {
            let squares =
                one.probabilities.iter().enumerate().map(|(class, p)| (p - f64::from(class == one.truth)).powi(2));
            // With two classes it is usual to count only one.
            let share = if one.probabilities.len() == 2 { 0.5 } else { 1.0 };
            let confidence = one.probabilities[one.predicted()];
            (share * squares.sum::<f64>(), bin_of(confidence), confidence - f64::from(one.predicted() == one.truth))
        };
        Self(predictions.iter().map(terms).collect())
    }

    /// Brier's score, and the expected calibration error.
    pub fn figures(&self, weights: &[f64]) -> [Option<f64>; 2] {
        let (mut squares, mut excesses) = (0.0, [0.0; BINS]);
        for (&(square, bin, excess), weight) in self.0.iter().zip(weights) {
            squares += weight * square;
            excesses[bin] += weight * excess;
        }
        [squares, excesses.iter().map(|excess| excess.abs()).sum()].map(|sum| ratio(sum, weights.iter().sum()))
    }
}
