//! Naming and writing the files that commands make.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::base::{Error, InFile, Result};
use crate::formats::stem;

/// Refuses to write over any input.
pub fn keep_inputs<'a>(
    outputs: impl IntoIterator<Item = &'a PathBuf>,
    inputs: impl IntoIterator<Item = &'a PathBuf>,
) -> Result<()> {
    let inputs: HashSet<PathBuf> = inputs.into_iter().filter_map(|path| path.canonicalize().ok()).collect();
    match outputs.into_iter().find(|path| path.canonicalize().is_ok_and(|path| inputs.contains(&path))) {
        Some(path) => {
            Err(Error::Usage(format!("{} is an input, and would be overwritten; write elsewhere", path.display())))
        }
        None => Ok(()),
    }
}

/// Finds out before a long batch that its results would have nowhere to go.
pub fn check_writable(folder: &Path) -> Result<()> {
    std::fs::create_dir_all(folder).and_then(|()| tempfile::tempfile_in(folder)).map(drop).in_file(folder)
}

/// For each scan, `folder/STEM_ending` for each ending. Later scans with one stem get `STEM-2`, `STEM-3` and so on.
pub fn plan<const N: usize>(scans: &[PathBuf], folder: &Path, endings: [&str; N]) -> Result<Vec<[PathBuf; N]>> {
    /// With its ending, a name must fit the 255 bytes of a file system.
    const LONGEST_STEM: usize = 230;
    check_writable(folder)?;
    let stems: Vec<String> =
        scans.iter().map(|path| stem(path)).map(|stem| stem[..stem.floor_char_boundary(LONGEST_STEM)].into()).collect();
    // Compared in lower case, as macOS and Windows do.
    let mut reserved: HashSet<String> = stems.iter().map(|stem| stem.to_lowercase()).collect();
    let mut counts = std::collections::HashMap::new();
    let unique = |stem: &String| {
        let count = counts.entry(stem.to_lowercase()).or_insert(0);
        let name = loop {
            *count += 1;
            let name = if *count == 1 { stem.clone() } else { format!("{stem}-{count}") };
            if *count == 1 || reserved.insert(name.to_lowercase()) {
                break name;
            }
        };
        endings.map(|ending| folder.join(format!("{name}_{ending}")))
    };
    let outputs: Vec<[PathBuf; N]> = stems.iter().map(unique).collect();
    keep_inputs(outputs.iter().flatten(), scans)?;
    Ok(outputs)
}
