//! Whether two models differ, on the same scans.

use serde::Serialize;

use super::scorer::{People, RESAMPLES, Scorer};
use super::{Estimate, Prediction};

/// The first model's figure less the second's.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Difference {
    #[serde(flatten)]
    pub estimate: Estimate,
    /// Two-sided.
    pub p_value: Option<f64>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Paired {
    pub scans: usize,
    pub subjects: usize,
    pub classes: Vec<String>,
    pub only_first_right: usize,
    pub only_second_right: usize,
    /// The test of accuracy, and its result.
    pub test: &'static str,
    pub p_value: Option<f64>,
    pub accuracy: Difference,
    pub balanced_accuracy: Difference,
    pub macro_auc: Difference,
}

/// The chance of a total this far from zero if each person's lead were as likely to be the other model's.
/// With one scan each, that is McNemar's exact test.
fn sign_flip(leads: &[i64]) -> f64 {
    /// Past this the exact sum is slow, and the normal curve is as good.
    const MOST_EXACT: usize = 20_000;
    let sizes: Vec<usize> = leads.iter().map(|lead| lead.unsigned_abs() as usize).filter(|size| *size > 0).collect();
    let (found, total) = (leads.iter().sum::<i64>().unsigned_abs() as usize, sizes.iter().sum::<usize>());
    if total > MOST_EXACT {
        let spread = sizes.iter().map(|&size| (size * size) as f64).sum::<f64>().sqrt();
        return candle_core::cpu::erf::erfc_f64(found.saturating_sub(1) as f64 / spread / std::f64::consts::SQRT_2);
    }
    // The chance of each sum of the leads that fall to the second model, up to the largest that is as extreme.
    let mut chances = vec![0.0; (total - found) / 2 + 1];
    chances[0] = 1.0;
    for size in sizes {
        for sum in (0..chances.len()).rev() {
            chances[sum] = (chances[sum] + sum.checked_sub(size).map_or(0.0, |less| chances[less])) / 2.0;
        }
    }
    (2.0 * chances.iter().sum::<f64>()).min(1.0)
}

impl Paired {
    /// The two lists are of the same scans, in one order.
    pub fn of([first, second]: [&[Prediction]; 2], classes: &[String], seed: u64) -> Self {
        let (people, scorers) = (People::of(first), [first, second].map(|side| Scorer::new(side, classes.len())));
        let differences = |weights: &[f64]| {
            let [a, b] = scorers.each_ref().map(|scorer| scorer.values(weights));
            [(a.accuracy, b.accuracy), (a.balanced_accuracy, b.balanced_accuracy), (a.macro_auc, b.macro_auc)]
                .map(|(a, b)| Some(a? - b?))
        };
        let (values, resamples) = (differences(&vec![1.0; first.len()]), people.resample(RESAMPLES, seed, differences));
        let [accuracy, balanced_accuracy, macro_auc] = [0, 1, 2].map(|figure| {
            let found = || resamples.iter().filter_map(|resample| resample[figure]);
            let crossing =
                found().filter(|value| *value <= 1e-12).count().min(found().filter(|value| *value >= -1e-12).count());
            let p_value = values[figure].map(|_| (2.0 * (crossing + 1) as f64 / (found().count() + 1) as f64).min(1.0));
            Difference { estimate: Estimate::new(values[figure], found().map(Some)), p_value }
        });
        let by_scan: Vec<i64> =
            first.iter().zip(second).map(|(a, b)| i64::from(a.is_right()) - i64::from(b.is_right())).collect();
        let mut leads = vec![0; people.count];
        by_scan.iter().zip(&people.owners).for_each(|(lead, &owner)| leads[owner] += lead);
        let p_value = (!first.is_empty()).then(|| sign_flip(&leads));
        Self {
            scans: first.len(),
            subjects: people.count,
            classes: classes.to_vec(),
            only_first_right: by_scan.iter().filter(|lead| **lead > 0).count(),
            only_second_right: by_scan.iter().filter(|lead| **lead < 0).count(),
            test: if people.count == first.len() { "McNemar's test" } else { "a sign-flip test over subjects" },
            p_value,
            accuracy: Difference { p_value, ..accuracy },
            balanced_accuracy,
            macro_auc,
        }
    }

    pub fn summary(&self) -> String {
        let Self { scans, only_first_right, only_second_right, test, .. } = self;
        format!(
            "On {scans} scans, as {}: only the first is right on {only_first_right}, and only the second on {only_second_right}. Accuracy is by {test}, and the others by a paired bootstrap.",
            self.classes.join(" or ")
        )
    }

    /// A header, and a row for each figure.
    pub fn table(&self) -> Vec<Vec<String>> {
        let figures =
            [("Accuracy", self.accuracy), ("Balanced accuracy", self.balanced_accuracy), ("Macro AUC", self.macro_auc)];
        let row = |(title, Difference { estimate, p_value }): (&str, _)| {
            let p = p_value
                .map_or("undefined".into(), |p: f64| if p < 0.001 { format!("{p:.1e}") } else { format!("{p:.3}") });
            vec![title.into(), estimate.to_string(), p]
        };
        std::iter::once(["", "First less second", "p"].map(String::from).to_vec()).chain(figures.map(row)).collect()
    }
}
