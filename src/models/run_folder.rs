//! A training run's folder, as a model.

use std::path::{Path, PathBuf};

use super::import::entries_named;
use super::{Description, ModelFile, Seen, Training, Weights};
use crate::base::{InFile, Result};
use crate::fail;

pub const CONFIG: &str = "config.toml";
pub const SPLIT: &str = "split.tsv";
pub const STEPS: &str = "steps.csv";
pub const METRICS: &str = "metrics.json";
pub const BEST: &str = "best.safetensors";
pub const LAST: &str = "last.safetensors";
/// What the folder of each fold is named, before its number.
pub const FOLD: &str = "fold-";

pub fn is_run(path: &Path) -> bool {
    path.join(CONFIG).is_file()
}

/// The model with the lowest validation loss, or the last if none has been validated.
fn model_in(folder: &Path) -> Option<PathBuf> {
    [BEST, LAST].map(|name| folder.join(name)).into_iter().find(|path| path.is_file())
}

/// The folder of each fold that has saved a model, in the model's order.
pub fn folds(folder: &Path) -> Vec<PathBuf> {
    if model_in(folder).is_some() {
        return vec![folder.to_owned()];
    }
    let mut folds = entries_named(folder, FOLD);
    folds.retain(|fold| model_in(fold).is_some());
    // The tenth comes after the ninth.
    folds.sort_by_key(|fold| fold.as_os_str().len());
    folds
}

/// A fold gets its figures when it ends, and the folds' steps are joined when all have.
pub fn is_finished(folder: &Path) -> bool {
    folder.join(STEPS).is_file() && folds(folder).iter().all(|fold| fold.join(METRICS).is_file())
}

/// The folds of a cross-validation make one model, which averages theirs.
pub(super) fn read(folder: &Path) -> Result<ModelFile> {
    let read = |path: &PathBuf| ModelFile::read(path).in_file(path);
    let folds: Vec<PathBuf> = folds(folder).iter().filter_map(|fold| model_in(fold)).collect();
    let mut folds = folds.iter().map(read).collect::<Result<Vec<_>>>()?;
    if folds.len() < 2 {
        return match (folds.pop(), entries_named(folder, "").into_iter().find(|entry| is_run(entry))) {
            (Some(only), _) => Ok(only),
            (None, Some(entry)) => fail!("this run compares several models; give one, such as {}", entry.display()),
            (None, None) => fail!("this run has saved no model yet"),
        };
    }
    let first = &folds[0].description;
    let data = format!("{} folds, whose logits are averaged; the first had {}", folds.len(), first.training.data);
    let of_fold = |fold: &ModelFile| {
        let Description { name, performance, .. } = &fold.description;
        performance.iter().map(|line| format!("{name}: {line}")).collect::<Vec<_>>()
    };
    let description = Description {
        name: super::import::file_name(folder),
        folds: folds.len(),
        training: Training { source: first.training.source, data },
        performance: folds.iter().flat_map(of_fold).collect(),
        seen: Seen::joined(folds.iter().map(|fold| &fold.description.seen)),
        ..first.clone()
    };
    if folds.iter().any(|fold| fold.description.output != first.output || fold.description.recipe != first.recipe) {
        fail!("its folds differ in their classes or their recipe");
    }
    let mut weights = Weights::new();
    for (fold, prefix) in folds.into_iter().zip(description.prefixes()) {
        weights.extend(fold.weights.into_iter().map(|(name, tensor)| (format!("{prefix}{name}"), tensor)));
    }
    ModelFile::new(description, weights)
}
