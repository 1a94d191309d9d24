//! Small slices of a training's preview, drawn on the CPU.

use super::{Camera, Convention, Pane, Plane};
use crate::anatomy::template;
use crate::report::{Slicer, Tint};
use crate::train::Preview;
use crate::volume::quantiles;

pub struct Glimpse {
    pub caption: String,
    pub hides_face: bool,
    /// Each plane's pixels in RGB, and the side of the patient at its left, right, top and bottom edge.
    pub planes: [(Vec<u8>, [char; 4]); 3],
}

impl Glimpse {
    /// In pixels.
    pub const SIDE: usize = 240;

    /// The three planes through the map's peak. A model that is still changing has no scale, so the peak sets it.
    pub fn new(preview: &Preview, (convention, hides_face): (Convention, bool)) -> Self {
        let (grid, values) = (preview.input.grid(), preview.map.data());
        let strongest = crate::base::first_largest(values);
        let peak = values[strongest].max(f32::MIN_POSITIVE);
        let crosshair = if values[strongest] > 0.0 { grid.position(grid.voxel(strongest)) } else { grid.centre() };
        let [black, white] = quantiles(preview.input.data().iter().step_by(61).copied(), [0.001, 0.995]);
        let brain = hides_face.then(template::outlines);
        let sample = &|point: &_| {
            if brain.is_some_and(|brain| brain.sample_world(point).0[0] < template::BRAIN_MARGIN) {
                return [0.0; 2];
            }
            // Where the skull was removed the background is exactly zero, which is mid-grey as a z-score.
            let is_tissue = grid.voxel_at(point).is_some_and(|voxel| preview.input.at(voxel) != 0.0);
            let grey = if is_tissue { (preview.input.sample_world(point) - black) / (white - black) } else { 0.0 };
            [grey, preview.map.sample_world(point) / peak]
        };
        let planes = Plane::ALL.map(|plane| {
            let pane =
                Pane::new(plane, convention, Camera::default(), grid.bounds(), crosshair, [Self::SIDE as f32; 2]);
            (Slicer { sample, tint: Tint::default(), sides_known: true }.pixels(&pane, 1.0).into_raw(), pane.letters())
        });
        Self { caption: format!("{}, at step {}.", preview.caption, preview.step), planes, hides_face }
    }
}
