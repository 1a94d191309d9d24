//! A volume of the user's own, laid over the scan.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::job::{Jobs, Slot};
use super::session::carrier;
use super::{Session, Texture};
use crate::base::{InFile, Progress, Result};
use crate::fail;
use crate::formats::Orientation;
use crate::pipeline::{Case, Choices};
use crate::volume::{Volume, quantiles};

pub struct Overlay {
    pub path: PathBuf,
    /// Otherwise it is in the scan's own space.
    pub is_in_mni: bool,
    pub laid: Slot<Laid>,
    /// Whether there was a network's input to carry it to.
    had_input: bool,
}

pub struct Laid {
    /// In the scan's world.
    pub values: Volume,
    /// The top of its colour bar.
    pub scale: f32,
    pub is_signed: bool,
    /// They are labels or a mask, then, and are never blended.
    pub is_whole_numbers: bool,
    pub warnings: Vec<String>,
    pub(super) on_scan: Arc<Texture>,
    pub(super) on_input: Option<Arc<Texture>>,
}

impl Overlay {
    pub(super) fn new(path: PathBuf, is_in_mni: bool) -> Self {
        Self { path, is_in_mni, laid: Slot::Empty, had_input: false }
    }

    /// The network's input is about to change.
    pub(super) fn lift(&mut self) {
        self.laid = Slot::Empty;
    }
}

fn read(path: &Path, progress: &Progress) -> Result<(Volume, Vec<String>)> {
    let scan = Choices::default().read_scan(path, progress)?;
    if scan.orientation != Orientation::Known {
        fail!("it does not settle which side is left, so it cannot be laid over a scan");
    }
    let first = (scan.volume_count() > 1).then(|| "The first is shown.".into());
    Ok((scan.volume(0)?, scan.shown_warnings(false).chain(first).collect()))
}

impl Laid {
    fn new(values: Volume, warnings: Vec<String>, case: &Case, longest_side: usize) -> Result<Self> {
        let (grid, own) = (values.grid(), || values.data().iter().copied().filter(|value| *value != 0.0));
        let ((low, high), (scan_low, scan_high)) = (grid.bounds(), case.scan.grid.bounds());
        if (0..3).any(|axis| low[axis] > scan_high[axis] || high[axis] < scan_low[axis]) {
            fail!("it lies wholly outside the scan; if it is in MNI space, say so");
        }
        let is_whole_numbers = own().all(|value| value.fract() == 0.0);
        let [scale] = quantiles(own().map(f32::abs), [if is_whole_numbers { 1.0 } else { 0.999 }]);
        if scale == 0.0 {
            fail!("it is zero throughout");
        }
        let (on_scan, is_signed) = (Texture::fitted(&values, 0.0, scale, longest_side), own().any(|value| value < 0.0));
        Ok(Self { values, scale, is_signed, is_whole_numbers, warnings, on_scan, on_input: None })
    }
}

impl Session {
    pub(super) fn lay_overlay(&mut self, jobs: &Jobs) {
        let (prepared, longest_side) = (self.prepared().cloned(), self.longest_side);
        let alignment = self.located.ready().map(|located| Arc::clone(&located.alignment));
        let Some(overlay) = &mut self.overlay else { return };
        overlay.laid.poll();
        let can_be_placed = !overlay.is_in_mni || alignment.is_some() || prepared.is_some();
        if !can_be_placed || (!overlay.laid.is_empty() && overlay.had_input == prepared.is_some()) {
            return;
        }
        let (path, is_in_mni, case) = (overlay.path.clone(), overlay.is_in_mni, Arc::clone(&self.case));
        overlay.had_input = prepared.is_some();
        overlay.laid = Slot::Running(jobs.start("Reading the overlay", move |progress| {
            let (mut values, warnings) = read(&path, progress).in_file(&path)?;
            let registered = alignment.as_ref().map(|alignment| alignment.mni_from_world());
            if let Some(way) = registered.or(prepared.as_ref().map(|own| own.mni_from_world())).filter(|_| is_in_mni) {
                values = values.resampled_nearest(&carrier(way.affine_part().inverse(), 1.0), &way);
            }
            let laid = Laid::new(values, warnings, &case, longest_side).in_file(&path)?;
            let on_input = prepared.map(|prepared| {
                let values = laid.values.resampled_nearest(&prepared.recipe.input_grid(), &prepared.world_from_grid());
                Texture::new(&values, 0.0, laid.scale)
            });
            Ok(Laid { on_input, ..laid })
        }));
    }
}
