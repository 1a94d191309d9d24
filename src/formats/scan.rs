use std::ops::Range;
use std::path::{Path, PathBuf};

use super::{SampleType, Samples};
use crate::base::{Error, Result};
use crate::volume::{Affine, AxisOrder, Grid, Statistics, Volume};

/// How every warning about a missing or contradictory orientation ends.
pub(super) const SIDES_UNKNOWN: &str = "so left and right are unknown.";

/// How far a scan's header can be trusted about left and right.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Orientation {
    Known,
    /// The header does not say; the affine is only a convention.
    Unknown,
    /// The header's second affine, its qform, is a mirror image of the one in use.
    Conflicting(Affine),
}

/// Something wrong with a scan that only its reader can see, and that rules out a score.
#[derive(Clone, Debug, PartialEq)]
pub enum Defect {
    /// The header names this contrast agent.
    Contrast(String),
    /// Slices are missing, repeated or unevenly spaced, as described.
    Slices(String),
}

/// Whose scan it is, where the format records that.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Study {
    pub patient_name: String,
    pub patient_id: String,
    /// `YYYY-MM-DD`, or empty.
    pub date: String,
    pub series: String,
    pub age_years: Option<f64>,
}

/// A scan as its file holds it.
#[derive(Clone, Debug)]
pub struct Scan {
    pub path: PathBuf,
    /// Every dimension in the file, less trailing ones of length 1 past the third.
    pub shape: Vec<usize>,
    pub grid: Grid,
    pub samples: Samples,
    pub statistics: Statistics,
    pub orientation: Orientation,
    /// Seconds from one volume of a series to the next.
    pub time_step: Option<f64>,
    /// In millimetres, where the format records it apart from the voxel size.
    pub slice_thickness: Option<f64>,
    pub study: Option<Study>,
    pub defects: Vec<Defect>,
    /// Each repair made while reading, in plain words.
    pub warnings: Vec<String>,
}

impl Scan {
    pub fn new(path: &Path, shape: Vec<usize>, world_from_voxel: Affine, samples: Samples) -> Self {
        let grid = Grid { shape: [0, 1, 2].map(|axis| shape.get(axis).copied().unwrap_or(1)), world_from_voxel };
        let statistics = samples.statistics();
        let mut scan = Self {
            path: path.to_owned(),
            shape,
            grid,
            samples,
            statistics,
            orientation: Orientation::Known,
            time_step: None,
            slice_thickness: None,
            study: None,
            defects: Vec::new(),
            warnings: Vec::new(),
        };
        if statistics.non_finite > 0 {
            let count = statistics.non_finite;
            scan.warnings.push(format!("{count} voxels are NaN or infinite. They are shown and scored as 0."));
        }
        if scan.volume_count() > 1 {
            scan.warnings.push(format!("The file holds a series of {} volumes.", scan.volume_count()));
        }
        scan
    }

    pub fn volume_count(&self) -> usize {
        self.shape.iter().skip(3).product()
    }

    /// Its matrix and its voxel, for a person to read.
    pub fn size_texts(&self) -> (String, String) {
        let voxel = self.grid.spacing().map(|size| ((size * 100.0).round() / 100.0).to_string());
        (self.grid.shape.map(|side| side.to_string()).join(" × "), voxel.join(" × ") + " mm")
    }

    /// A warning can name a damaged file, or the series, into whose title someone may have typed a name.
    pub fn shown_warnings(&self, identifies: bool) -> impl Iterator<Item = String> {
        let title = self.study.as_ref().map(|study| &study.series).filter(|title| !title.is_empty());
        self.warnings.iter().map(move |text| match text.split_once(super::dicom::FIRST_DAMAGED) {
            _ if identifies => text.clone(),
            Some((count, _)) => format!("{count}."),
            None => title.map_or(text.clone(), |title| text.replace(title, "one")),
        })
    }

    /// The samples of one volume, counted from 0.
    pub fn span(&self, index: usize) -> Result<Range<usize>> {
        if index >= self.volume_count() {
            let cause = format!("there is no volume {}: the file holds {}", index + 1, self.volume_count());
            return Err(Error::File { path: self.path.clone(), cause });
        }
        Ok(index * self.grid.voxel_count()..(index + 1) * self.grid.voxel_count())
    }

    /// One volume of the file, counted from 0, with 0 for voxels that are not finite.
    pub fn volume(&self, index: usize) -> Result<Volume> {
        Ok(self.volume_in(self.span(index)?))
    }

    /// The same, given its [`Self::span`].
    pub fn volume_in(&self, span: Range<usize>) -> Volume {
        Volume::new(self.grid, self.samples.finite_values(span))
    }

    /// The values of its only volume, if it stores them just as [`Self::volume`] gives them.
    pub fn plain_values(&self) -> Option<&[f32]> {
        let Samples { kind, slope, intercept, .. } = self.samples;
        let is_unchanged = (kind, slope, intercept, self.statistics.non_finite) == (SampleType::F32, 1.0, 0.0, 0);
        bytemuck::try_cast_slice(&self.samples.bytes).ok().filter(|_| is_unchanged && self.volume_count() == 1)
    }

    /// The scan without its other volumes.
    pub fn only_volume(mut self, index: usize) -> Result<Self> {
        let (span, size) = (self.span(index)?, self.samples.kind.size());
        self.samples.bytes = self.samples.bytes[span.start * size..span.end * size].to_vec();
        self.shape.truncate(3);
        self.statistics = self.samples.statistics();
        Ok(self)
    }

    /// Takes the user's word for the direction of each voxel index, where the header gives none or two.
    /// A header that is clear is never overruled.
    pub fn oriented(mut self, order: AxisOrder) -> Self {
        let other = match self.orientation {
            Orientation::Known => {
                if AxisOrder::of(&self.grid) != order {
                    self.warnings
                        .push(format!("The orientation given, {order}, was not used: the header has its own."));
                }
                return self;
            }
            Orientation::Unknown => self.grid,
            Orientation::Conflicting(world_from_voxel) => Grid { world_from_voxel, ..self.grid },
        };
        let recorded = [self.grid, other].into_iter().find(|grid| AxisOrder::of(grid) == order);
        self.grid = recorded.unwrap_or_else(|| order.impose_on(&self.grid));
        self.orientation = Orientation::Known;
        self.warnings.retain(|warning| !warning.ends_with(SIDES_UNKNOWN));
        self.warnings.push(format!("The orientation was set by hand to {order}."));
        self
    }
}
