//! One series: how it is described and ranked, and its voxels.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

use super::frame::Frame;
use super::pixels::Pixels;
use super::stack::Stack;
use super::store::Store;
use crate::base::{InFile, Progress, Result, contain_panics};
use crate::fail;
use crate::formats::{Defect, SampleType, Samples, Scan, Study, checked_shape};
use crate::volume::{AxisOrder, Grid, Volume, quantiles};

/// Splits frames into parallel stacks: a localiser holds three planes under one series number.
pub fn by_orientation(frames: Vec<Frame>) -> Vec<Vec<Frame>> {
    let mut stacks: Vec<Vec<Frame>> = Vec::new();
    for frame in frames {
        let parallel =
            |stack: &&mut Vec<Frame>| (0..2).all(|axis| (stack[0].steps[axis] - frame.steps[axis]).norm() < 1e-3);
        match stacks.iter_mut().rev().take(64).find(parallel) {
            Some(stack) => stack.push(frame),
            None => stacks.push(vec![frame]),
        }
    }
    stacks
}

/// The middle slice in 8-bit grey, row by row, as stored.
pub struct Thumbnail {
    pub size: [usize; 2],
    pub width_over_height: f32,
    pub grey: Vec<u8>,
}

pub struct Series {
    path: PathBuf,
    store: Arc<Store>,
    stack: Stack,
}

impl Series {
    pub(super) fn new(path: &Path, store: &Arc<Store>, frames: Vec<Frame>, warning: Option<String>) -> Self {
        let mut stack = Stack::new(frames);
        stack.warnings.extend(warning);
        Self { path: path.to_owned(), store: Arc::clone(store), stack }
    }

    fn first(&self) -> &Frame {
        &self.stack.slices[0].1
    }

    pub fn study(&self) -> &Study {
        &self.first().file.study
    }

    pub fn grid(&self) -> &Grid {
        &self.stack.grid
    }

    pub fn contrast(&self) -> Option<&str> {
        self.stack.slices.iter().find_map(|(_, frame)| frame.file.kind.contrast.as_deref())
    }

    pub(super) fn same_study_as(&self, other: &Self) -> bool {
        self.first().key.study == other.first().key.study
    }

    /// Slices may overlap, and so be thicker than the step between them.
    fn thickness(&self) -> f64 {
        self.grid().spacing()[2].max(self.first().thickness)
    }

    fn is_thin_t1(&self) -> bool {
        let (slices, spacing) = (self.grid().shape[2] as f64, self.grid().spacing()[2]);
        self.first().file.kind.t1_weighted && self.thickness() <= 2.5 && slices * spacing >= 100.0
    }

    /// Whether the header describes what the networks want: an original 3D T1 without contrast.
    pub fn is_suitable(&self) -> bool {
        self.is_thin_t1() && self.first().file.kind.original && self.contrast().is_none()
    }

    /// Sorts the best series first. Among equals the later one wins, since a repeat follows a spoiled scan.
    pub(super) fn rank(&self) -> impl Ord + use<> {
        let (file, flawed) = (&self.first().file, !self.stack.faults.is_empty() || self.stack.volumes > 1);
        let fitness =
            (!self.is_thin_t1(), self.contrast().is_some(), !file.kind.original, flawed, !file.kind.t1_weighted);
        (fitness, Reverse(self.grid().voxel_count()), Reverse(file.series_number))
    }

    /// The series' number and name.
    pub fn title(&self) -> String {
        let name = Some(self.study().series.as_str()).filter(|name| !name.is_empty()).unwrap_or("Unnamed series");
        self.first().file.series_number.map_or_else(|| name.to_owned(), |number| format!("{number}: {name}"))
    }

    /// Its size, and what speaks against scoring it.
    pub fn summary(&self) -> String {
        let ([columns, rows, slices], kind) = (self.grid().shape, &self.first().file.kind);
        let size = format!("{columns} × {rows}, {slices} slices of {:.1} mm", self.thickness());
        let notes = [
            (!kind.t1_weighted, "not T1"),
            (self.contrast().is_some(), "with contrast"),
            (!kind.original, "derived"),
            (!self.stack.faults.is_empty(), "slices missing or repeated"),
        ];
        notes.iter().filter(|(applies, _)| *applies).fold(size, |text, (_, note)| format!("{text}, {note}"))
    }

    /// Decodes frames of one file into their slices, and says whether the values are signed.
    fn decode(&self, file: usize, slices: Vec<(&Frame, &mut [u16])>) -> Result<bool> {
        let attempt = || {
            let Some(object) = self.store.pixels(file)? else { fail!("it changed while it was being read") };
            let pixels = Pixels::of(&object, self.first().key.size)?;
            slices.into_par_iter().try_for_each(|(frame, out)| pixels.read(frame.index_in_file, out))?;
            Ok(pixels.signed)
        };
        contain_panics(attempt).in_file(self.store.name(file))
    }

    pub fn thumbnail(&self) -> Result<Thumbnail> {
        const SIDE: usize = 160;
        let frame = &self.stack.slices[self.stack.slices.len() / 2].1;
        let [columns, rows] = frame.key.size;
        checked_shape(&[columns as i64, rows as i64]).in_file(&self.path)?;
        let mut stored = vec![0; columns * rows];
        let signed = self.decode(frame.file.index, vec![(frame, &mut stored)])?;
        let grid = Grid::axis_aligned([columns, rows, 1], [1.0; 3], [0.0; 3]);
        let slice = Volume::new(grid, stored).map(|value| number(value, signed));
        let small = slice.shrunk(columns.max(rows) as f64 / SIDE as f64);
        let [low, high] = quantiles(small.data().iter().copied(), [0.01, 0.995]);
        Ok(Thumbnail {
            size: [small.grid().shape[0], small.grid().shape[1]],
            width_over_height: (columns as f64 * frame.steps[0].norm() / (rows as f64 * frame.steps[1].norm())) as f32,
            grey: small.data().iter().map(|value| (255.0 * (value - low) / (high - low)) as u8).collect(),
        })
    }

    /// Reads the voxels, in RAS order as dcm2niix stores a 3D scan.
    pub fn read(&self, progress: &Progress) -> Result<Scan> {
        self.read_scan(progress).in_file(&self.path)
    }

    fn read_scan(&self, progress: &Progress) -> Result<Scan> {
        let Stack { grid, volumes, slices, faults, warnings } = &self.stack;
        let [columns, rows, count] = grid.shape;
        checked_shape(&[columns, rows, count, *volumes].map(|n| n as i64))?;
        if !Grid::is_regular(&grid.world_from_voxel) {
            fail!("the series' pixel spacing or orientation is not valid");
        }
        let mut stored = vec![0u16; grid.voxel_count() * volumes];
        let mut planes: Vec<Option<&mut [u16]>> = stored.chunks_mut(columns * rows).map(Some).collect();
        let mut by_file = BTreeMap::<usize, Vec<_>>::new();
        for (number, frame) in slices {
            by_file.entry(frame.file.index).or_default().extend(planes[*number].take().map(|plane| (frame, plane)));
        }
        let (done, files) = (AtomicUsize::new(0), by_file.len() as f32);
        let decode = |(file, slices)| {
            progress.advance(0.6 + 0.4 * done.fetch_add(1, Ordering::Relaxed) as f32 / files)?;
            self.decode(file, slices)
        };
        let signed = by_file.into_par_iter().map(decode).collect::<Result<Vec<bool>>>()?.contains(&true);

        let (slope, intercept) = self.first().scale;
        let (placed, samples) = if slices.iter().all(|(_, frame)| frame.scale == (slope, intercept)) {
            let (placed, bytes) = in_ras_order(grid, stored);
            (placed, Samples { kind: if signed { SampleType::I16 } else { SampleType::U16 }, bytes, slope, intercept })
        } else {
            let mut values = vec![0.0f32; stored.len()];
            for (number_in_stack, Frame { scale: (slope, intercept), .. }) in slices {
                let plane = number_in_stack * columns * rows..(number_in_stack + 1) * columns * rows;
                plane.for_each(|at| values[at] = (f64::from(number(stored[at], signed)) * slope + intercept) as f32);
            }
            let (placed, bytes) = in_ras_order(grid, values);
            (placed, Samples { kind: SampleType::F32, bytes, slope: 1.0, intercept: 0.0 })
        };
        let shape = placed.shape.into_iter().chain((*volumes > 1).then_some(*volumes)).collect();
        let mut scan = Scan::new(&self.path, shape, placed.world_from_voxel, samples);
        scan.study = Some(Study { series: self.title(), ..self.study().clone() });
        scan.slice_thickness = Some(self.thickness());
        scan.warnings.extend(warnings.iter().cloned());
        if !faults.is_empty() {
            let more =
                if faults.len() > 3 { format!("; and {} more such faults", faults.len() - 3) } else { String::new() };
            let text = faults[..faults.len().min(3)].join("; ") + &more;
            scan.warnings.push(format!("In this series {text}."));
            scan.defects.push(Defect::Slices(text));
        }
        scan.defects.extend(self.contrast().map(|agent| Defect::Contrast(agent.to_owned())));
        Ok(scan)
    }
}

fn number(stored: u16, signed: bool) -> f32 {
    if signed { (stored as i16).into() } else { stored.into() }
}

fn in_ras_order<T: crate::formats::Sample>(grid: &Grid, mut values: Vec<T>) -> (Grid, Vec<u8>) {
    let (mut placed, mut bytes) = (*grid, vec![0; size_of_val(values.as_slice())]);
    for out in bytes.chunks_mut(grid.voxel_count() * size_of::<T>()).rev() {
        let rest = values.len() - grid.voxel_count();
        let last = if rest == 0 { std::mem::take(&mut values) } else { values.split_off(rest) };
        let volume = Volume::new(*grid, last).reordered(AxisOrder::RAS);
        out.copy_from_slice(bytemuck::cast_slice(volume.data()));
        placed = *volume.grid();
    }
    (placed, bytes)
}
