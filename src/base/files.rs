use std::io::{BufWriter, Write};
use std::path::Path;

use super::{InFile, Result};

/// Writes beside `path` and renames, so that a failure leaves whatever was there.
pub fn write_atomically(path: &Path, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let attempt = || -> Result<()> {
        let folder = folder_of(path);
        std::fs::create_dir_all(folder)?;
        // `create_new` gives the user's usual permissions, where a temporary file's are private.
        let file =
            tempfile::Builder::new().prefix(".sulcus").make_in(folder, |name| std::fs::File::create_new(name))?;
        let mut writer = BufWriter::new(file);
        write(&mut writer)?;
        let file = writer.into_inner().map_err(|failure| failure.into_error())?;
        file.persist(path).map_err(|failure| failure.error)?;
        Ok(())
    };
    attempt().in_file(path)
}

/// The folder that a file is in, which for a bare name is the current one.
pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
