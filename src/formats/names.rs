//! File names: stems, and the two halves of a `.hdr`/`.img` pair.

use std::path::{Path, PathBuf};

use crate::base::Result;
use crate::fail;

const EXTENSIONS: [&str; 8] = [".nii", ".hdr", ".img", ".mgz", ".mgh", ".dcm", ".ima", ".zip"];

fn without_suffix<'a>(name: &'a str, suffix: &str) -> Option<&'a str> {
    let (rest, end) = name.split_at_checked(name.len().checked_sub(suffix.len())?)?;
    end.eq_ignore_ascii_case(suffix).then_some(rest)
}

fn without_gz(name: &str) -> &str {
    without_suffix(name, ".gz").unwrap_or(name)
}

fn file_name(path: &Path) -> String {
    // `.` and `..` have no name of their own.
    let named = path.file_name().map(Into::into).or_else(|| Some(path.canonicalize().ok()?.file_name()?.to_owned()));
    named.unwrap_or_default().to_string_lossy().into_owned()
}

/// A scan's name without its format's extensions: `sub.01` for `sub.01.NII.GZ`.
pub fn stem(path: &Path) -> String {
    let name = file_name(path);
    let name = without_gz(&name);
    let stem = EXTENSIONS.iter().find_map(|extension| without_suffix(name, extension)).unwrap_or(name);
    if stem.is_empty() { "scan".into() } else { stem.into() }
}

pub fn has_extension(path: &Path, extension: &str) -> bool {
    without_suffix(without_gz(&file_name(path)), extension).is_some()
}

pub fn is_nifti_name(path: &Path) -> bool {
    has_extension(path, ".nii")
}

pub fn is_scan_name(path: &Path) -> bool {
    EXTENSIONS.iter().any(|extension| has_extension(path, extension))
}

pub fn is_named_gz(path: &Path) -> bool {
    without_suffix(&file_name(path), ".gz").is_some()
}

/// The file with the same stem and `extension`, in either case. One compressed as `path` is comes first.
pub fn sibling(path: &Path, extension: &str) -> Option<PathBuf> {
    let mut endings = ["", ".gz", ".GZ"];
    endings.rotate_left(usize::from(is_named_gz(path)));
    let stem = stem(path);
    let cases = [extension.to_lowercase(), extension.to_uppercase()];
    let mut names =
        endings.iter().flat_map(|ending| cases.clone().map(|extension| format!("{stem}{extension}{ending}")));
    names.find_map(|name| Some(path.with_file_name(name)).filter(|candidate| candidate.is_file()))
}

/// The header of a pair that was given by its `.img` half.
pub fn header_beside(path: &Path) -> Result<Option<PathBuf>> {
    if !has_extension(path, ".img") || !path.is_file() {
        return Ok(None);
    }
    match sibling(path, ".hdr") {
        None if !super::dicom::is_dicom(path)? => fail!("its header, {}.hdr, is not beside it", stem(path)),
        header => Ok(header),
    }
}

pub fn check_nifti_name(path: &Path) -> crate::base::Result<()> {
    let wrong = || crate::base::Error::Usage(format!("{} must end in .nii or .nii.gz", path.display()));
    is_nifti_name(path).then_some(()).ok_or_else(wrong)
}
