//! `evaluate`, `metrics` and `group`, on prepared scans so coarse that each takes milliseconds.

mod folder;
mod groups;
mod metrics;
mod overlap;
mod tables;

use serde_json::Value;
use sulcus::anatomy::Recipe;
use sulcus::models::{Description, ModelFile, Output, Source, Training, Variation, random_weights};
use tempfile::{TempDir, tempdir};

use crate::command_line::run;
use crate::support::save_model;
use crate::training::{self, COARSE};

/// A folder with `labels.csv`, its scans, and `m.safetensors`, which does not know whom it was trained on.
fn study(count: usize) -> TempDir {
    let folder = tempdir().unwrap();
    training::cohort(folder.path(), count);
    imported(&folder, "m", Output::classes(&["control", "lesion"]), 0);
    folder
}

fn imported(folder: &TempDir, name: &str, output: Output, seed: u64) {
    let architecture = Variation::new("resattnet18", Some(2)).architecture().unwrap();
    let training = Training { source: Source::Unknown, data: String::new() };
    let recipe = Recipe::liu().with_voxel_size(4.5);
    let description = Description { recipe, ..Description::new(name, architecture, output, training) };
    let weights = random_weights(&description.layers().unwrap(), seed).unwrap();
    save_model(folder.path(), name, &ModelFile::new(description, weights).unwrap());
}

/// The first thing that a command prints, which must succeed.
#[track_caller]
fn done(folder: &TempDir, arguments: &str) -> Value {
    let mut done = run(folder, arguments);
    assert_eq!(done.status, 0, "{arguments}: {}", done.errors);
    done.records.remove(0)
}

#[track_caller]
fn refused(folder: &TempDir, arguments: &str, status: i32, words: &str) {
    let done = run(folder, arguments);
    assert!(done.status == status && done.errors.contains(words), "{arguments}: {} {}", done.status, done.errors);
}

#[track_caller]
fn evaluate(folder: &TempDir, arguments: &str) -> Value {
    done(folder, &format!("evaluate {arguments} --prepared"))
}

#[track_caller]
fn train(folder: &TempDir, arguments: &str) {
    done(folder, &format!("train {arguments} --prepared --preset quick --set {COARSE} --max-steps 2"));
}

fn read(folder: &TempDir, name: &str) -> String {
    std::fs::read_to_string(folder.path().join(name)).unwrap()
}

fn write(folder: &TempDir, name: &str, text: impl AsRef<[u8]>) {
    std::fs::write(folder.path().join(name), text).unwrap();
}

/// Of the `predictions.csv` in `out`.
fn column(folder: &TempDir, out: &str, name: &str) -> Vec<String> {
    training::column(&folder.path().join(out).join("predictions.csv"), name)
}

fn numbers(folder: &TempDir, out: &str, name: &str) -> Vec<f64> {
    column(folder, out, name).iter().map(|cell| cell.parse().unwrap()).collect()
}

fn has_note(figures: &Value, words: &str) -> bool {
    figures["notes"].as_array().unwrap().iter().any(|note| note.as_str().unwrap().contains(words))
}
