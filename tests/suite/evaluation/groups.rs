//! Group maps.

use sulcus::volume::{Mapping, Volume};

use super::{done, evaluate, read, refused, study, write};
use crate::formats::open;

#[track_caller]
fn assert_near(found: &Volume, expected: &Volume, tolerance: f32) {
    let size = |volume: &Volume| volume.data().iter().map(|value| value * value).sum::<f32>().sqrt();
    let error = size(&found.zip(expected, |found, expected| found - expected)) / size(expected);
    assert!(error < tolerance, "off by {error}");
}

#[test]
fn a_group_map_is_the_mean_over_subjects_of_their_own_maps_in_mni_space() {
    let folder = study(6);
    // One subject has two of the three scans with a lesion.
    write(&folder, "labels.csv", read(&folder, "labels.csv").replace("=p5", "=p3"));
    write(&folder, "list.csv", "=p4\n");
    evaluate(&folder, "labels.csv --model m.safetensors --out out --training-list list.csv");
    let volume = |name: &str| open(&folder.path().join(name)).unwrap().volume(0).unwrap();
    let group = |options: &str| {
        (done(&folder, &format!("group out --out map.nii.gz --method saliency {options}")), volume("map.nii.gz"))
    };
    let (record, lesions) = group("--where label=lesion");
    assert_eq!(record["title"], "label=lesion (n = 2)");
    let mean = |class: &str, weights: &[(usize, f32)]| {
        let options =
            format!("--prepared --model m.safetensors --method saliency --space layer --out . --class {class}");
        weights.iter().fold(lesions.map(|_| 0.0), |sum, (scan, weight)| {
            done(&folder, &format!("explain {scan}.nii {options}"));
            let own = volume(&format!("{scan}_saliency.nii.gz")).resampled(lesions.grid(), &Mapping::identity());
            sum.zip(&own, |sum, own| sum + weight * own)
        })
    };
    let expected = mean("lesion", &[(1, 0.5), (3, 0.25), (5, 0.25)]);
    assert_near(&lesions, &expected, 1e-4);

    let (record, difference) = group("--where label=lesion --minus label=control");
    assert_near(&difference, &expected.zip(&mean("control", &[(0, 0.5), (2, 0.5)]), |a, b| a - b), 1e-3);
    let regions = record["regions"].as_array().unwrap();
    let sizes: Vec<f64> = regions.iter().map(|region| region["mean"].as_f64().unwrap().abs()).collect();
    assert!(sizes.len() > 90 && sizes.is_sorted_by(|a, b| a >= b));
    assert!(read(&folder, "map_regions.csv").lines().nth(1).unwrap().contains(regions[0]["region"].as_str().unwrap()));
    assert!(read(&folder, "map_figure.svg").contains("label=lesion (n = 2) minus label=control (n = 2)"));

    let failures = [
        ("--out map.nii.gz --where age=64", 2, "no scan that is in the figures matches"),
        ("--out map.nii.gz --where weight>3", 2, "there is no column weight"),
        ("--out map.nii.gz --method attention", 2, "attention has no group map"),
        ("--out map.nii.gz --second", 1, "only one model"),
        ("--out 0.nii", 2, "would be overwritten"),
    ];
    for (options, status, words) in failures {
        refused(&folder, &format!("group out {options}"), status, words);
    }
}
