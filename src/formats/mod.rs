//! Reading and writing scans.

mod analyze;
pub mod dicom;
mod gzip;
mod header;
mod mgh;
mod names;
mod nifti;
mod samples;
mod scan;
mod write;

use std::io::Read;
use std::path::Path;

pub use names::{check_nifti_name, has_extension, header_beside, is_scan_name, stem};
pub use samples::{Sample, SampleType, Samples};
pub use scan::{Defect, Orientation, Scan, Study};
pub use write::{Space, write_scan, write_volume};

use crate::base::{InFile, Progress, Result};
use crate::fail;

pub const MAX_VOXELS: u64 = 1 << 30;
pub const MAX_SIDE: u64 = 4096;

/// What a path holds.
pub enum Source {
    Scan(Box<Scan>),
    /// DICOM series, the best for scoring first. None has been decoded yet.
    Series(Vec<dicom::Series>),
}

/// Opens a file or a folder by what it holds, whatever its name says.
pub fn open(path: &Path, progress: &Progress) -> Result<Source> {
    let attempt = || {
        progress.report("Reading", 0.0)?;
        if let Some(header) = names::header_beside(path)? {
            let mut source = gzip::Input::open(&header).in_file(&header)?;
            let start = source.start().in_file(&header)?;
            return nifti::read(path, &start, source, progress).map(|scan| Source::Scan(Box::new(scan)));
        }
        if dicom::is_dicom(path)? {
            return dicom::find_series(path, progress).map(Source::Series);
        }
        read_stream(path, gzip::Input::open(path)?, progress).map(|scan| Source::Scan(Box::new(scan)))
    };
    attempt().in_file(path)
}

/// Whether the file holds all of its scan, as a DICOM slice or half of a pair does not.
pub fn is_whole_in_one_file(path: &Path) -> bool {
    is_whole_by_name(path) && matches!(dicom::is_dicom(path), Ok(false))
}

/// The same, going by its name alone.
pub fn is_whole_by_name(path: &Path) -> bool {
    [".nii", ".mgz", ".mgh"].iter().any(|extension| has_extension(path, extension))
}

/// Changes whenever a file that the scan may be read from does. It reads none of them.
pub fn stamp(path: &Path) -> String {
    let path = path.canonicalize().unwrap_or(path.into());
    let pair: Vec<_> =
        [".hdr", ".img", ".mat"].iter().filter_map(|extension| names::sibling(&path, extension)).collect();
    let (roots, depth) = match () {
        () if pair.contains(&path) => (pair, 0),
        () if dicom::is_dicom_file(&path) => (vec![crate::base::folder_of(&path).into()], 1),
        () => (vec![path.clone()], usize::MAX),
    };
    let entries = roots
        .iter()
        .flat_map(|root| walkdir::WalkDir::new(root).max_depth(depth).follow_links(true).sort_by_file_name());
    let facts = |entry: walkdir::DirEntry| {
        let file = entry.metadata().ok().filter(std::fs::Metadata::is_file)?;
        Some((entry.into_path(), file.len(), file.modified().ok()))
    };
    crate::base::digest(format!("{path:?} {:?}", entries.flatten().filter_map(facts).collect::<Vec<_>>()))
}

/// Reads a single-file scan that is already in memory. `name` is used in messages.
pub fn read_bytes(name: &Path, bytes: &[u8]) -> Result<Scan> {
    let attempt = || read_stream(name, gzip::Input::new(bytes, bytes.len() as u64)?, &Progress::default());
    attempt().in_file(name)
}

fn read_stream(path: &Path, mut input: gzip::Input<impl Read>, progress: &Progress) -> Result<Scan> {
    let start = input.start()?;
    if nifti::recognises(&start) {
        nifti::read(path, &start, input, progress)
    } else if mgh::recognises(&start) {
        mgh::read(path, input, progress)
    } else {
        fail!("this is not a NIfTI, Analyze, MGH or DICOM scan")
    }
}

/// Refuses a shape that is empty or past the limits, before anything is allocated for it.
fn checked_shape(dims: &[i64]) -> Result<Vec<usize>> {
    let text = dims.iter().map(i64::to_string).collect::<Vec<_>>().join(" × ");
    if dims.is_empty() || dims.iter().any(|&n| n < 1) {
        fail!("the header gives an impossible size ({text})");
    }
    if dims.iter().take(3).any(|&n| n as u64 > MAX_SIDE) {
        fail!("the scan is {text} voxels, and the limit is {MAX_SIDE} a side");
    }
    if dims.iter().fold(1u64, |count, &n| count.saturating_mul(n as u64)) > MAX_VOXELS {
        fail!("the scan is {text} voxels, and the limit is {MAX_VOXELS} in all");
    }
    let mut shape: Vec<usize> = dims.iter().map(|&n| n as usize).collect();
    while shape.len() > 3 && shape.last() == Some(&1) {
        shape.pop();
    }
    Ok(shape)
}
