//! The figures, against their definitions.

use proptest::prelude::*;
use sulcus::evaluate::{Metrics, Paired, Prediction, mean_roc_curve, roc_curve};

use crate::support::cases;

fn names(count: usize) -> Vec<String> {
    (0..count).map(|class| class.to_string()).collect()
}

fn of_two(person: usize, truth: usize, share: f64) -> Prediction {
    Prediction { person: person.to_string(), truth, probabilities: vec![1.0 - share, share] }
}

/// Of two to four classes, with many ties, people who come twice, and at times a class with nobody.
fn predictions() -> impl Strategy<Value = Vec<Prediction>> {
    (2..5usize).prop_flat_map(|classes| {
        let one = (0..20, 0..classes, prop::collection::vec(1..4, classes)).prop_map(|(person, truth, weights)| {
            let total: i32 = weights.iter().sum();
            let probabilities = weights.iter().map(|&weight| f64::from(weight) / f64::from(total)).collect();
            Prediction { person: format!("{person}"), truth, probabilities }
        });
        prop::collection::vec(one, 1..30)
    })
}

fn area(curve: &[[f64; 2]]) -> Option<f64> {
    (!curve.is_empty())
        .then(|| curve.windows(2).map(|two| (two[1][0] - two[0][0]) * (two[0][1] + two[1][1]) / 2.0).sum())
}

fn is_near(found: Option<f64>, expected: Option<f64>) -> bool {
    found.zip(expected).map_or(found == expected, |(found, expected)| (found - expected).abs() < 1e-9)
}

proptest! {
    #![proptest_config(cases(48))]

    #[test]
    fn an_auc_is_the_share_of_pairs_in_order_and_the_area_under_its_curve(all in predictions()) {
        let count = all[0].probabilities.len();
        let metrics = Metrics::of(&all, &names(count), 1, 0);
        for class in 0..count {
            let (own, rest): (Vec<_>, Vec<_>) = all.iter().partition(|one| one.truth == class);
            let orders = own.iter().flat_map(|a| rest.iter().map(|b| a.probabilities[class].total_cmp(&b.probabilities[class])));
            let (wins, pairs) = (orders.map(|order| f64::from(order as i8 + 1) / 2.0).sum::<f64>(), own.len() * rest.len());
            let expected = (pairs > 0).then(|| wins / pairs as f64);
            prop_assert!(is_near(metrics.class_auc[class].value, expected));
            prop_assert!(is_near(area(&roc_curve(&all, class..class + 1)), expected));
        }
        prop_assert!(is_near(area(&roc_curve(&all, 0..count)), metrics.micro_auc.value));
        prop_assert!(is_near(area(&mean_roc_curve(&all, count)), metrics.macro_auc.value));
        prop_assert_eq!(metrics.balanced_accuracy.value.is_none(), metrics.gap().is_some());
        prop_assert_eq!(metrics.confusion.iter().flatten().sum::<usize>(), all.len());
    }

    #[test]
    fn neither_the_order_of_rows_nor_a_copy_of_every_scan_moves_a_figure_or_its_interval(all in predictions()) {
        let classes = names(all[0].probabilities.len());
        let twice: Vec<_> = all.iter().chain(&all).rev().cloned().collect();
        let [once, twice] = [&all, &twice].map(|rows| Metrics::of(rows, &classes, 1, 5).titled());
        for ((title, a), (_, b)) in once.into_iter().zip(twice) {
            prop_assert!(is_near(a.value, b.value) && is_near(a.low, b.low) && is_near(a.high, b.high), "{}", title);
            prop_assert!(a.low <= a.high && a.low.is_some() == a.value.is_some());
        }
    }

    #[test]
    fn the_paired_test_counts_every_way_to_swap_the_models_within_people(
        scans in prop::collection::vec((0..8usize, any::<[bool; 2]>()), 1..24),
    ) {
        let [first, second] = [0, 1].map(|side| {
            Vec::from_iter(scans.iter().map(|(person, right)| of_two(*person, 1, f64::from(right[side]))))
        });
        let lead = |swapped: u32| {
            let of_scan = |(person, [a, b]): &(usize, [bool; 2])| {
                (i32::from(*a) - i32::from(*b)) * if swapped >> person & 1 == 1 { -1 } else { 1 }
            };
            scans.iter().map(of_scan).sum::<i32>().abs()
        };
        let expected = (0..256).filter(|&swapped| lead(swapped) >= lead(0)).count() as f64 / 256.0;
        for sides in [[&first[..], &second], [&second, &first]] {
            prop_assert!(is_near(Paired::of(sides, &names(2), 0).p_value, Some(expected)));
        }
    }
}

#[test]
fn ties_count_as_half_and_an_empty_class_is_undefined() {
    let scans = [(0, 0.1), (0, 0.4), (0, 0.8), (1, 0.4), (1, 0.9)].into_iter().enumerate();
    let predictions: Vec<_> = scans.map(|(person, (truth, share))| of_two(person, truth, share)).collect();
    let metrics = Metrics::of(&predictions, &names(2), 1, 0);
    let values = metrics.figures().map(|(_, estimate)| (estimate.value.unwrap() * 1e4).round() / 1e4);
    assert_eq!((values, metrics.confusion), ([0.6, 0.5833, 0.5, 0.6667, 0.72, 0.75], vec![vec![2, 1], vec![1, 1]]));
    let one_sided = Metrics::of(&predictions[..3], &names(2), 1, 0);
    assert_eq!((one_sided.macro_auc.value, one_sided.balanced_accuracy.to_string().as_str()), (None, "undefined"));
}

#[test]
fn an_interval_is_as_wide_as_the_binomials() {
    let predictions: Vec<_> = (0..400).map(|person| of_two(person, 1, f64::from(person % 5 > 0))).collect();
    let accuracy = Metrics::of(&predictions, &names(2), 1, 0).accuracy;
    let reach = 1.96 * (0.8f64 * 0.2 / 400.0).sqrt();
    assert!((accuracy.low.unwrap() - (0.8 - reach)).abs() < 0.006, "{accuracy:?}");
    assert!((accuracy.high.unwrap() - (0.8 + reach)).abs() < 0.006, "{accuracy:?}");
}
