//! DICOM: finding the series in a folder, disc or zip, and stacking one into a scan.

mod attributes;
mod codecs;
mod elements;
mod frame;
mod kind;
mod pixels;
mod series;
mod stack;
mod store;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

pub use series::{Series, Thumbnail};
pub use store::{MAX_FILES, is_dicom, is_dicom_file};

use crate::base::{Error, InFile, Progress, Result, contain_panics};
use crate::fail;

/// In a warning, what follows this names a file.
pub(super) const FIRST_DAMAGED: &str = "; the first: ";
use frame::Frame;
use store::Store;

fn read_all(store: &Store, progress: &Progress) -> Vec<Result<Vec<Frame>>> {
    let done = AtomicUsize::new(0);
    let read = |file| {
        progress.advance(0.6 * done.fetch_add(1, Ordering::Relaxed) as f32 / store.len() as f32)?;
        contain_panics(|| frame::read_frames(store, file)).in_file(store.name(file))
    };
    (0..store.len()).into_par_iter().map(read).collect()
}

/// Every series that `path` leads to, the best for scoring first.
pub fn find_series(path: &Path, progress: &Progress) -> Result<Vec<Series>> {
    let mut store = Store::open(path)?;
    let (mut files, mut only) = (read_all(&store, progress), None);
    // A classic file is one slice, and the rest of its series lies beside it.
    if let [Ok(frames)] = files.as_slice()
        && let ([frame], true) = (frames.as_slice(), store.name(0) == path)
    {
        (only, store) = (Some(frame.key.clone()), Store::beside(path)?);
        files = read_all(&store, progress);
    }
    let (mut groups, mut damaged) = (BTreeMap::<_, Vec<Frame>>::new(), Vec::new());
    for result in files {
        match result {
            Ok(frames) => frames.into_iter().for_each(|frame| groups.entry(frame.key.clone()).or_default().push(frame)),
            Err(Error::Cancelled) => return Err(Error::Cancelled),
            Err(error) => damaged.push(error),
        }
    }
    groups.retain(|key, _| only.as_ref().is_none_or(|only| only == key));
    if groups.is_empty() {
        return match damaged.into_iter().next() {
            Some(error) => Err(error),
            None => fail!("it holds no DICOM images with a position in the scanner"),
        };
    }
    let warning =
        damaged.first().map(|first| format!("{} DICOM files could not be read{FIRST_DAMAGED}{first}.", damaged.len()));
    let store = Arc::new(store);
    let mut found: Vec<Series> = groups
        .into_values()
        .flat_map(series::by_orientation)
        .map(|frames| Series::new(path, &store, frames, warning.clone()))
        .collect();
    found.sort_by_key(Series::rank);
    Ok(found)
}

/// Whether the series belong to more than one patient or study, so that no choice can be made for the user.
pub fn spans_studies(series: &[Series]) -> bool {
    series.iter().any(|other| !other.same_study_as(&series[0]))
}
