//! A smooth, invertible warp, composed of many small steps.

use nalgebra::{Matrix3x4, Matrix4};

use super::likeness::Target;
use super::template::{self, BOX};
use crate::base::{Progress, Result};
use crate::volume::{Affine, Field, Grid, Lanes, Mapping, Volume};

/// Sigmas in voxels: each step is smoothed as in a fluid, and then the whole warp a little, as in a solid.
const STEP_SMOOTHING: f32 = 2.0;
const WARP_SMOOTHING: f32 = 0.7;
/// A step is `GAIN · force / (curvature + DAMPING)` voxels, and never more than `LONGEST_STEP`.
const GAIN: f32 = 2.5;
const DAMPING: f32 = 0.15;
const LONGEST_STEP: f32 = 0.6;

/// Improves `field` at one resolution. It moves template points before `world_from_template` does.
pub fn refine(
    scan: &Volume,
    target: &Target,
    world_from_template: Affine,
    field: &Field,
    steps: usize,
    progress: &Progress,
) -> Result<Field> {
    let spacing = target.grid().spacing()[0] as f32;
    let mut field = field.on_grid(target.grid());
    for _ in 0..steps {
        progress.check()?;
        let mut step =
            target.overlay(scan, &field.then(world_from_template)).forces().blurred_within([STEP_SMOOTHING; 3], 2.5);
        step.update_rows(|_, _, row| {
            for pull in row {
                let voxels = Lanes::vector(pull.xyz()) * (GAIN / (pull.0[3] + DAMPING));
                // A smooth step of under a voxel cannot fold, and neither can a chain of them.
                *pull = voxels * (spacing / (1.0 + voxels.length_squared() / LONGEST_STEP.powi(2)).sqrt());
            }
        });
        field = Field::new(field.after(step).vectors().blurred_within([WARP_SMOOTHING; 3], 2.0));
    }
    Ok(field)
}

/// Smooths a warp until no voxel is nearly crushed, which is seldom needed even once.
/// Also gives the smallest factor by which it then swells a voxel.
pub fn unfolded(mut field: Field) -> (Field, f32) {
    let least = |field: &Field| field.volume_change().into_data().into_iter().fold(f32::MAX, f32::min);
    let mut smallest = least(&field);
    for _ in 0..20 {
        if smallest > 0.02 {
            break;
        }
        field = Field::new(field.vectors().blurred([WARP_SMOOTHING; 3]));
        smallest = least(&field);
    }
    (field, smallest)
}

/// The farthest that the affine nearest to a warp moves any of the brain, in millimetres.
/// It is small unless the warp has had to make up for a wrong affine.
pub fn drift(field: &Field) -> f32 {
    let grid = Grid::covering(BOX, 10.0);
    let depth = template::coarse().depth.resampled(&grid, &Mapping::identity());
    let inside = (0..grid.voxel_count()).filter(|&index| depth.data()[index] > 0.5);
    let points: Vec<_> = inside.map(|index| grid.position(grid.voxel(index))).collect();
    let (mut squares, mut products) = (Matrix4::zeros(), Matrix3x4::zeros());
    for point in &points {
        squares += point.to_homogeneous() * point.to_homogeneous().transpose();
        products += field.displace(point).coords * point.to_homogeneous().transpose();
    }
    let nearest = products * squares.try_inverse().unwrap_or_default();
    points.iter().map(|point| (nearest * point.to_homogeneous() - point.coords).norm() as f32).fold(0.0, f32::max)
}
