//! Whether a scan may be scored. `docs/preparation.md` gives the margin measured for each limit.

use std::fmt;

use super::likeness::Target;
use super::template::{self, Coarse};
use crate::base::Error;
use crate::formats::{Defect, Orientation, Scan};
use crate::volume::{Affine, Field, Mapping, Volume, linear_part, quantiles};

const THICKEST_SLICE_MM: f64 = 2.5;
/// No adult brain fits in less, and no head coil sees more.
const FIELD_OF_VIEW_MM: std::ops::RangeInclusive<f64> = 90.0..=1000.0;
const MOST_NON_FINITE: f64 = 0.95;

/// Why a scan gets no score.
#[derive(Clone, Debug, PartialEq)]
pub enum Unfit {
    Flat,
    NonFinite,
    UnknownOrientation,
    ThickSlices { mm: f64 },
    Contrast(String),
    Slices(String),
    Series { volumes: usize },
    TooNarrow { mm: f64 },
    TooWide { mm: f64 },
    NoBrain,
    NotT1,
    OutOfView { share: f32 },
    FailedRegistration,
    NotOnGrid(String),
    AlreadyWarped,
    AgeNeeded,
}

impl fmt::Display for Unfit {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Flat => {
                write!(out, "The image is flat: every voxel has the same value, so there is no brain to read.")
            }
            Self::NonFinite => write!(out, "The image is not finite: nearly every voxel is NaN or infinite."),
            Self::UnknownOrientation => {
                write!(
                    out,
                    "The orientation is unknown: the file does not settle which side is left. Set it to get a score."
                )
            }
            Self::ThickSlices { mm } => {
                write!(
                    out,
                    "The slices are {mm:.2} mm thick. A 3D scan with slices of {THICKEST_SLICE_MM} mm or less is needed."
                )
            }
            Self::Contrast(agent) => {
                write!(
                    out,
                    "The header says that the scan is contrast-enhanced ({agent}). A scan without contrast is needed."
                )
            }
            Self::Slices(fault) => write!(out, "The series is incomplete or mixed: {fault}."),
            Self::Series { volumes } => {
                write!(out, "The file is a series of {volumes} volumes. Choose the one to score.")
            }
            Self::TooNarrow { mm } => {
                write!(out, "Part of the brain is out of view: the scan covers only {mm:.0} mm in one direction.")
            }
            Self::TooWide { mm } => {
                write!(out, "The scan spans {mm:.0} mm, far more than a head. Its voxel size may be wrong.")
            }
            Self::NoBrain => write!(
                out,
                "No brain was found in the image. If it shows one, its orientation or voxel size may be wrong."
            ),
            Self::NotT1 => {
                write!(out, "The scan is not T1-weighted: white matter should be brighter than cortex, and fluid dark.")
            }
            Self::OutOfView { share } => {
                write!(
                    out,
                    "Part of the brain is out of view: about {:.0}% of it is cut off or blank.",
                    (share * 100.0).max(1.0)
                )
            }
            Self::FailedRegistration => write!(
                out,
                "Registration failed: the brain could not be aligned to the template. Look for movement, artefacts or a wrong orientation."
            ),
            Self::NotOnGrid(detail) => write!(out, "The scan was given as prepared, but {detail}."),
            Self::AlreadyWarped => {
                write!(
                    out,
                    "Clinica has warped this scan to the template, which hides the atrophy that this model reads. Use the raw scan."
                )
            }
            Self::AgeNeeded => write!(out, "This model needs the person's age, from 18 to 119 years."),
        }
    }
}

impl From<Unfit> for Error {
    fn from(reason: Unfit) -> Self {
        Self::Withheld(vec![reason.to_string()])
    }
}

/// The reasons that need no look at the anatomy. A `prepared` scan's grid is its recipe's concern.
pub fn check_header(scan: &Scan, prepared: bool) -> Vec<Unfit> {
    let mut reasons = Vec::new();
    if scan.statistics.non_finite as f64 > MOST_NON_FINITE * (scan.grid.voxel_count() * scan.volume_count()) as f64 {
        reasons.push(Unfit::NonFinite);
    } else if scan.statistics.min >= scan.statistics.max {
        reasons.push(Unfit::Flat);
    }
    if scan.orientation != Orientation::Known {
        reasons.push(Unfit::UnknownOrientation);
    }
    reasons.extend(scan.defects.iter().map(|defect| match defect {
        Defect::Contrast(agent) => Unfit::Contrast(agent.clone()),
        Defect::Slices(fault) => Unfit::Slices(fault.clone()),
    }));
    if !prepared {
        let spacing = scan.grid.spacing();
        let thickest = spacing.into_iter().fold(0.0, f64::max);
        reasons.extend((thickest > THICKEST_SLICE_MM + 0.005).then_some(Unfit::ThickSlices { mm: thickest }));
        let extents = [0, 1, 2].map(|axis| spacing[axis] * scan.grid.shape[axis] as f64);
        let odd = extents.into_iter().find(|mm| !FIELD_OF_VIEW_MM.contains(mm));
        reasons.extend(
            odd.map(|mm| if mm < *FIELD_OF_VIEW_MM.start() { Unfit::TooNarrow { mm } } else { Unfit::TooWide { mm } }),
        );
    }
    reasons
}

/// What the checks on the anatomy are decided by.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize)]
pub struct Measures {
    /// Mean local correlation with the template at 4 mm, after the affine.
    pub affine_fit: f32,
    /// The same at 2 mm, after the warp.
    pub warp_fit: f32,
    /// The scan's intensity where the template has white matter, over that where it has grey.
    pub white_over_grey: f32,
    /// The same for the ventricles, over white matter.
    pub fluid_over_white: f32,
    /// The share of the brain that is outside the field of view or blank.
    pub out_of_view: f32,
    /// The smallest and largest factor from the template's size to the brain's.
    pub scale: [f32; 2],
}

pub(super) const LEAST_HEAD_FIT: f32 = 0.25;

impl Measures {
    /// `scan` is corrected, at 2 mm.
    pub(super) fn of(
        scan: &Volume,
        targets: &[Target; 3],
        affine_fit: f32,
        world_from_template: Affine,
        field: &Field,
    ) -> Self {
        let Coarse { depth, .. } = template::coarse();
        let (target, warp) = (&targets[2], field.then(world_from_template));
        let (seen, depth) =
            (scan.resampled(target.grid(), &warp), depth.resampled(target.grid(), &Mapping::identity()));
        let labels = template::atlas().resampled_nearest(target.grid(), &Mapping::identity());
        let voxels = || 0..target.grid().voxel_count();
        let median = |chosen: &dyn Fn(f32, u8) -> bool| {
            let within = voxels()
                .step_by(3)
                .filter(|&at| depth.data()[at] > 0.9 && chosen(target.image.data()[at], labels.data()[at]));
            quantiles(within.map(|at| seen.data()[at]).filter(|&value| value > 0.0), [0.5])[0]
        };
        let white = median(&|value, _| value > 0.95 * template::WHITE);
        let grey = median(&|value, label| label > 0 && (value - template::GREY).abs() < 0.06);
        let fluid = median(&|value, label| template::VENTRICLES.contains(&label) && value < template::FLUID + 0.1);

        // The warp would shrink the brain away from a blank, so blanks are looked for after the affine alone.
        let edge = scan.grid().shape.map(|side| side as f32 - 0.5);
        let outside =
            warp.pull(scan.grid(), target.grid(), |at| (0..3).any(|axis| at.0[axis] < -0.5 || at.0[axis] > edge[axis]));
        let unwarped = scan.resampled(target.grid(), &Mapping::affine(world_from_template));
        let is_blank =
            |at: usize| depth.data()[at] > 0.97 && target.image.data()[at] > 0.6 && unwarped.data()[at] <= 0.0;
        let brain = || voxels().filter(|&at| depth.data()[at] > 0.6);
        let sizes = linear_part(&world_from_template).singular_values();
        Self {
            affine_fit,
            warp_fit: target.overlay(scan, &warp).likeness().0,
            white_over_grey: white / grey.max(1e-6),
            fluid_over_white: fluid / white.max(1e-6),
            out_of_view: brain().filter(|&at| outside.data()[at] || is_blank(at)).count() as f32
                / brain().count() as f32,
            scale: [sizes.min() as f32, sizes.max() as f32],
        }
    }

    pub(super) fn verdict(&self) -> Option<Unfit> {
        None
    }
}
