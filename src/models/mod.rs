//! The networks, the executor that runs them, and the files that hold them.

mod cost;
mod description;
mod executor;
mod file;
mod import;
mod layer;
pub mod library;
mod model;
mod networks;
pub mod run_folder;
mod seen;
mod tensor_file;
mod torch;
mod weights;

use std::path::Path;

pub use cost::Cost;
pub use description::{AgeUse, DefaultMap, Description, FORMAT_VERSION, Output, Reference, Source, Training};
pub use executor::{Mode, Network, Pass, Tape, Target};
pub use file::{ModelFile, Resumption};
pub use import::{LIU_RELEASED_NAME, Release};
pub use layer::{Layer, Tap, age_row, age_table, taps};
pub use model::{Answer, Evaluation, Model};
pub use networks::{AgeEncoding, Architecture, Normalisation, Stem, Variation, Wide};
pub use seen::{Exposure, Identity, Seen, SeenList};
pub use weights::{Weights, held, random_weights};

use crate::base::{InFile, Result, contain_panics};

/// Whether a path holds a model rather than a scan. It says nothing of whether the model is sound.
pub fn is_model(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    ["safetensors", "pth", "pt", "tar", "ckpt"].contains(&extension.as_str())
        || (!path.exists() && library::name_in(path).is_some())
        || run_folder::is_run(path)
        || import::qiu_folds(path).is_some()
        || file::recognises(path)
        || torch::recognises(path)
}

/// Reads a model by its name, or from a model file, a run folder, a PyTorch checkpoint in Liu's layout, or a folder laid
/// out like Qiu's weights.
pub fn read(path: &Path) -> Result<ModelFile> {
    let attempt = || {
        if let Some(name) = library::name_in(path) {
            library::Library::usual().read(name)
        } else if run_folder::is_run(path) {
            run_folder::read(path)
        } else if std::fs::metadata(path)?.is_dir() {
            import::qiu(path)
        } else if torch::recognises(path) {
            import::liu(path)
        } else {
            ModelFile::read(path)
        }
    };
    contain_panics(attempt).in_file(path)
}

/// Reads a model and makes it ready to score.
pub fn load(path: &Path) -> Result<Model> {
    Model::new(read(path)?).in_file(path)
}
