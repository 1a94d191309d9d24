use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::{InFile, Result};

const PREFIX: &str = ".sulcus";

/// A file that has been written beside its place. Dropping it removes it.
pub struct Staged {
    file: NamedTempFile,
    path: PathBuf,
}

impl Staged {
    pub fn write(path: &Path, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<Self> {
        let attempt = || -> Result<Self> {
            let folder = folder_of(path);
            std::fs::create_dir_all(folder)?;
            // `create_new` gives the user's usual permissions, where a temporary file's are private.
            let file =
                tempfile::Builder::new().prefix(PREFIX).make_in(folder, |name| std::fs::File::create_new(name))?;
            let mut writer = BufWriter::new(file.as_file());
            write(&mut writer)?;
            writer.into_inner().map_err(|failure| failure.into_error())?;
            Ok(Self { file, path: path.to_owned() })
        };
        attempt().in_file(path)
    }

    pub fn commit(self) -> Result<()> {
        self.file.persist(&self.path).map(drop).map_err(|failure| failure.error).in_file(&self.path)
    }

    /// Waits for the disk first, so that even after a power cut the file is the old one or the new one.
    pub fn commit_durably(self) -> Result<()> {
        self.file.as_file().sync_data().in_file(&self.path)?;
        self.commit()
    }

    /// Whether this is the name of a file that was never committed.
    pub fn is_abandoned(name: &str) -> bool {
        name.starts_with(PREFIX)
    }

    /// Clears away what a killed process left under `folder`, in which nothing else may be writing.
    pub fn remove_abandoned(folder: &Path) {
        let entries = walkdir::WalkDir::new(folder).into_iter().flatten();
        for entry in entries.filter(|entry| Self::is_abandoned(&entry.file_name().to_string_lossy())) {
            std::fs::remove_file(entry.path()).ok();
        }
    }
}

/// Writes beside `path` and renames, so that a failure leaves whatever was there.
pub fn write_atomically(path: &Path, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    Staged::write(path, write)?.commit()
}

/// The same for what cannot simply be made again. A network disk may report that it is full only when asked to sync.
pub fn write_durably(path: &Path, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    Staged::write(path, write)?.commit_durably()
}

/// Refuses a stored format that is newer than this release knows.
pub fn check_version(format: &str, found: Option<u64>, newest: u64) -> Result<()> {
    if let Some(version) = found.filter(|version| *version > newest) {
        crate::fail!("it is in {format} {version}, and this Sulcus reads up to {newest}; a newer release opens it");
    }
    Ok(())
}

/// The folder that a file is in, which for a bare name is the current one.
pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

pub fn write_json(path: &Path, value: &impl serde::Serialize) -> Result<()> {
    let text = serde_json::to_string_pretty(value).map_err(std::io::Error::from)?;
    write_durably(path, |out| Ok(writeln!(out, "{text}")?))
}

/// Reads an object whose `version` may be up to `newest`. `None` if there is no such file.
pub fn read_json<T: serde::de::DeserializeOwned>(path: &Path, newest: u64) -> Result<Option<T>> {
    let attempt = || {
        let bytes = match std::fs::read(path) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(None),
            other => other?,
        };
        let damaged = |error| super::Error::Failed(format!("it is damaged ({error})"));
        let value: serde_json::Value = serde_json::from_slice(&bytes).map_err(damaged)?;
        check_version("format", value["version"].as_u64(), newest)?;
        serde_json::from_value(value).map_err(damaged)
    };
    attempt().in_file(path)
}
