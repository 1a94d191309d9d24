//! The models that can be had, and installing them.

mod download;

use std::path::{Path, PathBuf};

pub use download::{QIU_SOURCE, download_qiu};

use crate::base::{Error, InFile, Progress, Result};
use crate::explain::with_scales;
use crate::fail;
use crate::models::library::{BUILT_IN, LIU, Library, QIU, is_reserved};
use crate::models::{self, Description, LIU_RELEASED_NAME, ModelFile, Release};
use crate::ops::Device;

pub const LIU_PAGE: &str = "https://github.com/NYUMedML/CNN_design_for_AD";

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    BuiltIn,
    Installed,
    /// Sulcus can fetch it.
    ToDownload,
    /// The user must fetch it from its authors.
    ToImport,
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub name: String,
    pub state: State,
    /// What it is, and what it was trained on.
    pub about: String,
    /// What [`models::load`] takes for it, if it is there.
    pub path: Option<PathBuf>,
}

impl State {
    pub fn title(self) -> &'static str {
        match self {
            Self::BuiltIn => "built in",
            Self::Installed => "installed",
            Self::ToDownload => "to download",
            Self::ToImport => "to import",
        }
    }
}

pub fn entries(library: &Library) -> Vec<Entry> {
    let about = |description: Result<Description>| match description {
        Ok(found) => format!("{}. {}", found.architecture.title(), found.training.statement()),
        Err(error) => format!("It cannot be read: {error}"),
    };
    let built_in = BUILT_IN.iter().map(|model| Entry {
        name: model.name.into(),
        state: State::BuiltIn,
        about: about(model.description()),
        path: Some(model.path()),
    });
    let published = [
        (
            QIU,
            State::ToDownload,
            "Qiu et al.'s CNN, 21 MB. Trained on patients in NACC; it scores dementia of any cause.",
        ),
        (
            LIU,
            State::ToImport,
            "Liu et al.'s wide CNN. Its authors trained it on ADNI; Sulcus knows their file by name only. It needs the age.",
        ),
    ];
    let published = published.map(|(name, state, about)| {
        let path = library.installed(name);
        Entry {
            name: name.into(),
            state: if path.is_some() { State::Installed } else { state },
            about: about.into(),
            path,
        }
    });
    let own = library.names().into_iter().filter(|name| !is_reserved(name)).filter_map(|name| {
        let path = library.installed(&name)?;
        Some(Entry { name, state: State::Installed, about: about(ModelFile::description_in(&path)), path: Some(path) })
    });
    built_in.chain(published).chain(own).collect()
}

/// The catalogue's name for a model that was read from its authors' own files. Only then were Qiu et al.'s checksums seen.
pub fn published_name(description: &Description, source: &Path) -> Option<&'static str> {
    match description.release()? {
        Release::Qiu => source.is_dir().then_some(QIU),
        Release::Liu => (description.name == LIU_RELEASED_NAME).then_some(LIU),
    }
}

pub fn how_to_import_liu() -> String {
    format!(
        "Get {LIU_RELEASED_NAME} by the link at {LIU_PAGE}, and drop it on the window or give it to `sulcus models import`."
    )
}

/// Copies a model into the library, with the scales of its maps. Gives its name there.
pub fn import(
    library: &Library,
    source: &Path,
    name: Option<&str>,
    device: &Device,
    progress: &Progress,
) -> Result<String> {
    progress.report("Installing the model", 0.0)?;
    let mut file = models::read(source)?;
    let published = published_name(&file.description, source);
    let name = name
        .or(published)
        .map_or_else(|| file.description.name.replace([',', ' '], "-").replace("--", "-"), String::from);
    let path = match library.path_of(&name) {
        _ if library.0.as_os_str().is_empty() => {
            fail!("there is no home folder; set SULCUS_MODELS to a folder for models")
        }
        None => {
            return Err(Error::Usage(format!(
                "a model cannot be named {name}; give a --name of letters, digits and -_."
            )));
        }
        Some(path) if path.exists() || (is_reserved(&name) && published != Some(&name)) => {
            return Err(Error::Usage(format!(
                "there is a model named {name} already; give another --name, or remove that one"
            )));
        }
        Some(path) => path,
    };
    file.description.name.clone_from(&name);
    with_scales(file, device, progress).in_file(source)?.write(&path, false).map(|()| name)
}

pub fn remove(library: &Library, name: &str) -> Result<()> {
    let Some(path) = library.installed(name) else {
        return Err(Error::Usage(format!("no model named {name} is installed")));
    };
    std::fs::remove_file(&path).in_file(&path)
}
