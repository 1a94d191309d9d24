//! Saving what the Cohort tab shows.

use std::path::Path;
use std::sync::Arc;

use super::Listing;
use crate::base::{Error, Result, write_json};
use crate::evaluate::{GroupMap, Notes, Sheet};
use crate::formats::check_nifti_name;
use crate::report::{self, Convention, Palette, Type, evaluation};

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
        let (cohort, own) = (&review.study.cohort, path.canonicalize().ok());
        let mut inputs = std::iter::once(&cohort.path).chain(cohort.members.iter().map(|member| &member.path));
        if own.is_some() && inputs.any(|input| input.canonicalize().ok() == own) {
            let cause = "it is the cohort's own table, or one of its scans; choose another name".into();
            return Err(Error::File { path: path.into(), cause });
        }
        match (self, group) {
            (Self::Rows, _) => {
                report::check_ending(path, "json").or_else(|_| report::check_ending(path, "csv"))?;
                Sheet { review, notes }.write(path, &listing.rows)
            }
            (Self::Figures, _) => {
                report::check_ending(path, "json").and_then(|()| write_json(path, &evaluation::json(review)))
            }
            (Self::Chart(index), _) => {
                let drawing = evaluation::on_paper(&listing.charts[index], &review.figures[listing.wishes.judge]);
                if index < 3 || listing.wishes.filter == Default::default() {
                    return drawing.save(path);
                }
                let only = format!("Of those, only the scans that match: {}.", listing.title());
                drawing.with_caption(&only, Type::new(6.5, Palette::PAPER.text)).save(path)
            }
            (Self::Group, Some((group, convention))) => {
                check_nifti_name(path).and_then(|()| report::save_group_map(&group, path, convention).map(drop))
            }
            (Self::Group, None) => Err(Error::Failed("there is no group map to save".into())),
        }
    }
}
