//! The brain as a field that a ray can be marched through.

use std::sync::Arc;

use super::Texture;
use crate::anatomy::template;
use crate::pipeline::Segmented;
use crate::volume::{Grid, Mapping, Vector, Volume};

/// Steps from each voxel to the nearest one that is 0, along the axes, up to 255.
fn city_block(mut steps: Volume<u8>) -> Volume<u8> {
    let [nx, ny, _] = steps.grid().shape;
    let values = steps.data_mut();
    for (stride, block) in [(1, nx), (nx, nx * ny), (nx * ny, values.len())] {
        for part in values.chunks_mut(block) {
            (stride..block).for_each(|at| part[at] = part[at].min(part[at - stride].saturating_add(1)));
            (stride..block).rev().for_each(|at| part[at - stride] = part[at - stride].min(part[at].saturating_add(1)));
        }
    }
    steps
}

/// In the brain: the scan, with white matter at 1 and nothing under 0.1. Outside it: minus a hundredth of a distance in
/// millimetres that a ray can safely go. Nothing of the scan outside the brain's mask is in it, so it holds no face.
pub fn solid(segmented: &Segmented) -> Arc<Texture> {
    /// The city-block distance is at most √3 times the straight one, and a small head's voxels are 0.65 mm.
    const SAFE_MM_PER_STEP: f32 = 0.65 / 1.74;
    let grid = Grid::covering((template::BOX.0 - Vector::repeat(3.0), template::BOX.1 + Vector::repeat(3.0)), 1.0);
    let grid = Grid { world_from_voxel: segmented.world_from_aligned * grid.world_from_voxel, ..grid };
    let brain = segmented.tissue.zip(&segmented.mask, |value, inside| f32::from(inside) * value.clamp(0.1, 1.3));
    let brain = brain.resampled(&grid, &Mapping::identity()).blurred([0.6; 3]);
    let steps = city_block(brain.map(|value| if value > 0.0 { 0 } else { u8::MAX }));
    Texture::new(&brain.zip(&steps, |value, steps| value - 0.01 * SAFE_MM_PER_STEP * f32::from(steps)), 0.0, 1.0)
}
