//! Cohorts that are folders: BIDS, CAPS, and one folder a class.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::columns::Labelled;
use super::finder::NOT_T1;
use super::visit::Visit;
use super::{Layout, Options, Role, Table, identity};
use crate::base::{Progress, Result};
use crate::fail;
use crate::formats::{self, dicom, stem};

fn is_hidden(path: &Path) -> bool {
    // `~$` marks the lock file of an open workbook. The last three are a drive's own, and only its system may read them.
    const STARTS: [&str; 6] = [".", "~$", "__MACOSX", "lost+found", "$RECYCLE.BIN", "System Volume Information"];
    path.file_name().is_some_and(|name| STARTS.iter().any(|start| name.to_string_lossy().starts_with(start)))
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut paths: Vec<PathBuf> = entries.filter(|path| !is_hidden(path)).collect();
    paths.sort();
    paths
}

pub fn tables_in(folder: &Path) -> Vec<PathBuf> {
    entries(folder).into_iter().filter(|path| Table::is_named_like_one(path) && path.is_file()).collect()
}

pub fn is_bids_datatype(folder: &Path) -> bool {
    folder
        .file_name()
        .is_some_and(|name| ["anat", "func", "dwi", "fmap", "pet", "perf"].iter().any(|known| name == *known))
}

fn participants(folder: &Path) -> Option<PathBuf> {
    tables_in(folder)
        .into_iter()
        .find(|path| path.file_stem().is_some_and(|name| name.eq_ignore_ascii_case("participants")))
}

fn is_bids_or_caps(folder: &Path) -> bool {
    let has_subjects =
        |folder: &Path| entries(folder).iter().any(|path| stem(path).starts_with("sub-") && path.is_dir());
    has_subjects(folder) || has_subjects(&folder.join("subjects"))
}

/// Whether a path is plainly a cohort and not a scan. A folder of class folders is not: it may be a disc of DICOM.
pub fn is_cohort(path: &Path) -> bool {
    if path.is_dir() { participants(path).is_some() } else { Table::is_named_like_one(path) }
}

/// Every scan under `root`, in order. A folder of DICOM files is one scan, and so is a `.hdr` with its `.img`.
pub fn scans_under(root: &Path, progress: &Progress) -> Result<Vec<PathBuf>> {
    let is_entered = |entry: &DirEntry| {
        entry.depth() == 0
            || !(is_hidden(entry.path())
                || ["derivatives", "sourcedata"].iter().any(|name| entry.file_name() == *name)
                || crate::models::run_folder::is_run(entry.path()))
    };
    let (mut scans, mut of_dicom) = (Vec::new(), HashSet::new());
    for entry in WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_entered) {
        progress.check()?;
        let entry = match entry {
            Ok(entry) => entry,
            // A folder that cannot be entered, or a link to a scan that is not there, is counted among the unreadable.
            Err(error) => {
                let is_shut = error.io_error().is_some_and(|cause| cause.kind() != std::io::ErrorKind::NotFound);
                let counts = |path: &&Path| (is_shut || formats::is_whole_by_name(path)) && !is_hidden(path);
                scans.extend(error.path().filter(counts).map(Path::to_owned));
                continue;
            }
        };
        let (path, folder) = (entry.path(), crate::base::folder_of(entry.path()));
        if !entry.file_type().is_file() || of_dicom.contains(folder) {
            continue;
        }
        let is = |extension| formats::has_extension(path, extension);
        if formats::is_scan_name(path) && !is(".dcm") && !is(".ima") {
            scans.extend((!is(".img")).then(|| path.to_owned()));
        } else if dicom::is_dicom_file(path) {
            // Directly in the root, each file stands for a scan of its own.
            scans.push(if entry.depth() == 1 { path } else { folder }.to_owned());
            of_dicom.extend((entry.depth() > 1).then(|| folder.to_owned()));
        }
    }
    Ok(scans)
}

/// The label table of a folder, if it has one.
pub fn table_of(folder: &Path, options: &Options) -> Result<Option<Labelled>> {
    if let Some(path) = participants(folder) {
        return Labelled::read(&path, options).map(Some);
    }
    let has_labels = |table: &Labelled| [Role::Subject, Role::Label].iter().all(|role| table.roles.contains_key(role));
    let (tables, damaged): (Vec<_>, Vec<_>) =
        tables_in(folder).iter().map(|path| Labelled::read(path, options)).partition(Result::is_ok);
    let mut tables: Vec<Labelled> = tables.into_iter().flatten().filter(has_labels).collect();
    // Otherwise the folders' names would quietly take the place of its labels.
    if let Some(Err(error)) = damaged.into_iter().next().filter(|_| tables.is_empty()) {
        return Err(error);
    }
    if tables.iter().any(|table| table.layout == Layout::Adnimerge) {
        tables.retain(|table| table.layout != Layout::AdniList);
    }
    match tables.as_slice() {
        [a, b, ..] => {
            fail!(
                "it holds several label tables, such as {} and {}; give one",
                a.table.path.display(),
                b.table.path.display()
            )
        }
        [] if is_bids_or_caps(folder) => {
            fail!(
                "it has no participants.tsv or other label table; give the table, and this folder as where its scans are (--scans)"
            )
        }
        _ => Ok(tables.pop()),
    }
}

/// The table of a BIDS subject's sessions.
pub fn sessions_table(root: &Path, subject: &str) -> Option<PathBuf> {
    let name = if subject.starts_with("sub-") { subject.into() } else { format!("sub-{subject}") };
    Some(root.join(&name).join(format!("{name}_sessions.tsv"))).filter(|path| path.is_file())
}

/// A visit for each scan in each folder of `root`, labelled with that folder's name.
pub fn by_class(root: &Path, progress: &Progress) -> Result<Vec<Visit>> {
    let mut visits = Vec::new();
    for folder in entries(root).iter().filter(|path| path.is_dir()) {
        for path in scans_under(folder, progress)? {
            let first = path.strip_prefix(folder).ok().and_then(|inside| inside.iter().next());
            let (name, outer) = (stem(&path), first.map(|first| stem(Path::new(first))).unwrap_or_default());
            let subject = identity::subject_in(&outer).or(identity::subject_in(&name)).unwrap_or(&outer);
            let written = folder.file_name().unwrap_or_default().to_string_lossy().into();
            let scan = if identity::is_other_image(&name) {
                Err((NOT_T1, path.display().to_string()))
            } else {
                Ok(path.clone())
            };
            visits.push(Visit { written, scan: Some(scan), ..Visit::new(subject, "") });
        }
    }
    if visits.is_empty() {
        fail!("it holds no label table, and no folders of scans that are named by their class");
    }
    let loose = entries(root).into_iter().filter(|path| formats::is_scan_name(path) && path.is_file());
    visits.extend(loose.map(|path| Visit { scan: Some(Ok(path.clone())), ..Visit::new(&stem(&path), "") }));
    Ok(visits)
}
