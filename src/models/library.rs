//! The models that are known by name: those built in, and those in the user's folder.

use std::io::Cursor;
use std::path::{Path, PathBuf};

use super::{DefaultMap, Description, ModelFile, Seen};
use crate::base::Result;
use crate::fail;

pub const QIU: &str = "qiu2022";
pub const LIU: &str = "liu2020";
/// Before a built-in model's name, it keeps a file of that name from being taken for it.
const BUILT_IN_MARK: &str = "built-in:";
const EXTENSION: &str = "safetensors";

macro_rules! built_in {
    ($($name:literal),*) => {
        [$(BuiltIn {
            name: $name,
            bytes: include_bytes!(concat!("../../assets/models/", $name, ".safetensors")),
            card: include_str!(concat!("../../assets/models/", $name, ".toml")),
        }),*]
    };
}

pub struct BuiltIn {
    pub name: &'static str,
    bytes: &'static [u8],
    card: &'static str,
}

/// The first is the default.
pub static BUILT_IN: [BuiltIn; 2] = built_in!["atrophy-cnn", "atrophy-resattnet"];

/// It lies beside the weights, so that its words can change and they need not.
#[derive(serde::Deserialize)]
struct Card {
    performance: Vec<String>,
    default_map: Option<DefaultMap>,
}

impl BuiltIn {
    pub fn path(&self) -> PathBuf {
        format!("{BUILT_IN_MARK}{}", self.name).into()
    }

    pub fn description(&self) -> Result<Description> {
        let Card { performance, default_map } = toml::from_str(self.card).map_err(std::io::Error::other)?;
        let mut description = ModelFile::description_from(Cursor::new(self.bytes))?;
        // The card says more exactly what it was trained on.
        description.training.data.clear();
        // Its subjects were simulated for the purpose, and are in nobody's cohort.
        let seen = Seen { complete: true, lists: Vec::new() };
        Ok(Description { name: self.name.into(), performance, default_map, seen, ..description })
    }

    fn read(&self) -> Result<ModelFile> {
        Ok(ModelFile { description: self.description()?, ..ModelFile::read_from(Cursor::new(self.bytes))? })
    }
}

/// The folder that models are installed in.
#[derive(Clone, Debug, PartialEq)]
pub struct Library(pub PathBuf);

impl Library {
    /// Where there is no home, the folder is one that holds nothing and cannot be made.
    pub fn usual() -> Self {
        let chosen = std::env::var_os("SULCUS_MODELS").filter(|folder| !folder.is_empty()).map(PathBuf::from);
        Self(chosen.or_else(|| Some(dirs::data_dir()?.join("sulcus").join("models"))).unwrap_or_default())
    }

    /// Where a model of this name is or would be, if that is a name that a model may have.
    pub fn path_of(&self, name: &str) -> Option<PathBuf> {
        let is_plain = name.chars().all(|letter| letter.is_alphanumeric() || "-_.".contains(letter));
        let is_name = is_plain && (1..=100).contains(&name.len()) && !name.starts_with(['.', '-']);
        (is_name && !self.0.as_os_str().is_empty()).then(|| self.0.join(format!("{name}.{EXTENSION}")))
    }

    pub fn installed(&self, name: &str) -> Option<PathBuf> {
        self.path_of(name).filter(|path| path.is_file())
    }

    /// Of those that are installed, in order.
    pub fn names(&self) -> Vec<String> {
        let files = std::fs::read_dir(&self.0).into_iter().flatten().flatten().map(|entry| entry.path());
        let name = |path: PathBuf| {
            Some(path.file_stem()?.to_str()?.to_owned()).filter(|name| self.installed(name) == Some(path))
        };
        let mut names: Vec<String> = files.filter_map(name).collect();
        names.sort();
        names
    }

    /// For the user's own scans: the model that has seen patients, once it is there.
    pub fn default_model(&self) -> PathBuf {
        self.installed(QIU).unwrap_or(BUILT_IN[0].path())
    }

    pub(super) fn read(&self, name: &str) -> Result<ModelFile> {
        match (BUILT_IN.iter().find(|model| model.name == name), self.installed(name)) {
            (Some(built_in), _) => built_in.read(),
            (None, Some(path)) => super::read(&path),
            (None, None) => fail!("it is not installed; `sulcus models get {name}` gets it, or says how"),
        }
    }
}

/// Whether the catalogue has this name for itself. Letter case does not count, since on some file systems it does not.
pub fn is_reserved(name: &str) -> bool {
    BUILT_IN.iter().map(|model| model.name).chain([QIU, LIU]).any(|known| known.eq_ignore_ascii_case(name))
}

/// The name that a path stands for. A file of that name goes before it, and so does a folder that holds a model.
pub(super) fn name_in(path: &Path) -> Option<&str> {
    if let Some(model) = BUILT_IN.iter().find(|model| model.path() == path) {
        return Some(model.name);
    }
    let is_there = path.is_file() || super::run_folder::is_run(path) || super::import::qiu_folds(path).is_some();
    let is_known =
        |name: &str| (is_reserved(name) && name == name.to_lowercase()) || Library::usual().installed(name).is_some();
    path.to_str().filter(|name| !is_there && is_known(name))
}
