//! Whether a scan may be scored. `docs/preparation.md` gives the margin measured for each limit.

use std::fmt;

use super::Measures;
use crate::base::Error;
use crate::formats::{Defect, Orientation, Scan};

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
    TurnedOver,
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
            Self::TurnedOver => write!(
                out,
                "The orientation in the header is wrong: the head is turned over or on its side, so left and right cannot be trusted."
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
        let thickest = spacing.into_iter().chain(scan.slice_thickness).fold(0.0, f64::max);
        reasons.extend((thickest > THICKEST_SLICE_MM + 0.005).then_some(Unfit::ThickSlices { mm: thickest }));
        let extents = [0, 1, 2].map(|axis| spacing[axis] * scan.grid.shape[axis] as f64);
        let odd = extents.into_iter().find(|mm| !FIELD_OF_VIEW_MM.contains(mm));
        reasons.extend(
            odd.map(|mm| if mm < *FIELD_OF_VIEW_MM.start() { Unfit::TooNarrow { mm } } else { Unfit::TooWide { mm } }),
        );
    }
    reasons
}

/// Past this, the header's axes are likelier wrong than the head is tilted, and then so may its sides be.
pub(super) const MOST_TILT_DEGREES: f64 = 75.0;
/// Under this, a second search is made, whose pose counts only if it is over.
pub(super) const LIKELY_FIT: f32 = 0.48;
/// A head that is this like the template at first sight needs no second look.
pub(super) const DOUBTLESS_FIT: f32 = 0.62;

/// Given a scan's likeness to the template as it is, turned over and in T2's contrast: what else it is, if anything.
pub(super) fn better_explanation(fit: f32, turned: f32, inverted: f32) -> Option<Unfit> {
    let (best, reason) = if turned > inverted { (turned, Unfit::TurnedOver) } else { (inverted, Unfit::NotT1) };
    if best.max(fit) < 0.33 { Some(Unfit::NoBrain) } else { (best > fit).then_some(reason) }
}

const MOST_OUT_OF_VIEW: f32 = 0.01;
const LEAST_WHITE_OVER_GREY: f32 = 1.15;
const LEAST_WARP_FIT: f32 = 0.55;

impl Measures {
    /// The main ones with their limits, as part of a sentence.
    pub fn summary(&self) -> String {
        format!(
            "{:.1}% of the brain out of view (under {:.0}% is needed), white matter {:.2} times as bright as grey (over {LEAST_WHITE_OVER_GREY}), and a likeness to the template of {:.2} after registration (over {LEAST_WARP_FIT})",
            100.0 * self.out_of_view,
            100.0 * MOST_OUT_OF_VIEW,
            self.white_over_grey,
            self.warp_fit
        )
    }

    pub(super) fn verdict(&self) -> Option<Unfit> {
        // The other measures mean little unless the template lies roughly on the brain.
        let roughly_placed = self.affine_fit > 0.35 && self.scale.iter().all(|scale| (0.65..1.25).contains(scale));
        let checks = [
            (roughly_placed, Unfit::FailedRegistration),
            (self.out_of_view < MOST_OUT_OF_VIEW, Unfit::OutOfView { share: self.out_of_view }),
            (self.white_over_grey > LEAST_WHITE_OVER_GREY && self.fluid_over_white < 0.8, Unfit::NotT1),
            (
                self.warp_fit > LEAST_WARP_FIT && self.drift_mm < 6.0 && self.least_volume_change > 0.0,
                Unfit::FailedRegistration,
            ),
        ];
        checks.into_iter().find(|(passed, _)| !passed).map(|(_, reason)| reason)
    }
}
