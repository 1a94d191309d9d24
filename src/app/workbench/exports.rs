//! Saving what the Cohort tab shows.

use std::path::Path;
use std::sync::Arc;

use super::Listing;
use crate::base::{Error, Result, write_json};
use crate::evaluate::{GroupMap, Notes, Sheet};
use crate::formats::is_nifti_name;
use crate::report::{self, Convention, evaluation};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Export {
    /// Those that are listed, with their notes and flags.
    Rows,
    Figures,
    /// One of a listing's.
    Chart(usize),
    Group,
}

impl Export {
    pub fn file_name(self) -> &'static str {
        match self {
            Self::Rows => "subjects.csv",
            Self::Figures => "metrics.json",
            Self::Chart(index) => ["roc.pdf", "calibration.pdf", "mmse.pdf", "plot.pdf"][index],
            Self::Group => "group.nii.gz",
        }
    }

    pub(super) fn write(
        self,
        path: &Path,
        listing: &Listing,
        notes: &Notes,
        group: Option<(Arc<GroupMap>, Convention)>,
    ) -> Result<()> {
        let review = &listing.review;
        if path
            .canonicalize()
            .is_ok_and(|path| review.study.cohort.path.canonicalize().is_ok_and(|table| table == path))
        {
            return Err(Error::File {
                path: path.into(),
                cause: "it is the cohort's own table; choose another name".into(),
            });
        }
        match (self, group) {
            (Self::Rows, _) => Sheet { review, notes }.write(path, &listing.rows),
            (Self::Figures, _) => write_json(path, &evaluation::json(review)),
            (Self::Chart(index), _) => {
                evaluation::on_paper(&listing.charts[index], &review.figures[listing.wishes.judge]).save(path)
            }
            (Self::Group, Some((group, convention))) if is_nifti_name(path) => {
                report::save_group_map(&group, path, convention).map(drop)
            }
            (Self::Group, _) => Err(Error::Usage(format!("{} must end in .nii or .nii.gz", path.display()))),
        }
    }
}
