//! The numbers that the checks on a registered scan are decided by.

use super::likeness::Target;
use super::template::{self, Coarse};
use super::warp;
use crate::volume::{Affine, Field, Mapping, Volume, linear_part, quantiles};

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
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
    /// How far the affine part of the warp moves the brain. It is large where the affine went wrong.
    pub drift_mm: f32,
    /// The smallest factor by which the warp swells a voxel. It is invertible if this is positive.
    pub least_volume_change: f32,
    /// The smallest and largest factor from the template's size to the brain's.
    pub scale: [f32; 2],
}

impl Measures {
    /// `scan` is corrected; it and `target` are at 2 mm.
    pub(super) fn of(
        scan: &Volume,
        target: &Target,
        affine_fit: f32,
        world_from_template: Affine,
        field: &Field,
        least_volume_change: f32,
    ) -> Self {
        let (grid, warp) = (target.grid(), field.then(world_from_template));
        let Coarse { depth, nearness, .. } = template::coarse();
        let [depth, nearness] =
            [depth, nearness].map(|volume| volume.resampled(grid, &Mapping::identity()).into_data());
        let (seen, expected) = (scan.resampled(grid, &warp).into_data(), target.image.data());
        let labels = template::atlas().resampled_nearest(grid, &Mapping::identity()).into_data();
        let median = |chosen: &dyn Fn(f32, u8) -> bool| {
            let within = (0..seen.len()).step_by(3).filter(|&at| depth[at] > 0.9 && chosen(expected[at], labels[at]));
            quantiles(within.map(|at| seen[at]).filter(|&value| value > 0.0), [0.5])[0]
        };
        let white = median(&|value, _| value > 0.95);
        let grey = median(&|value, label| label > 0 && (value - template::GREY).abs() < 0.06);
        let fluid = median(&|value, label| template::VENTRICLES.contains(&label) && value < template::FLUID + 0.1);

        let edge = scan.grid().shape.map(|side| side as f32 - 0.5);
        let outside = warp
            .pull(scan.grid(), grid, |at| (0..3).any(|axis| at.0[axis] < -0.5 || at.0[axis] > edge[axis]))
            .into_data();
        // The warp would shrink the brain away from a blank, so blanks are looked for after the affine alone. Some
        // skull-strippers zero the fluid, so a blank must be wider than a sulcus and nearer the surface than a ventricle.
        let filled = scan
            .resampled(grid, &Mapping::affine(world_from_template))
            .map(|value| f32::from(value > 0.0))
            .smoothed(3.0);
        let is_blank = |at: usize| filled.data()[at] < 0.05 && depth[at] > 0.8 && nearness[at] < 0.97;
        let brain = || (0..seen.len()).filter(|&at| depth[at] > 0.6);
        let sizes = linear_part(&world_from_template).singular_values();
        Self {
            affine_fit,
            warp_fit: target.overlay(scan, &warp).likeness().0,
            white_over_grey: white / grey.max(1e-6),
            fluid_over_white: fluid / white.max(1e-6),
            out_of_view: brain().filter(|&at| outside[at] || is_blank(at)).count() as f32 / brain().count() as f32,
            drift_mm: warp::drift(field),
            least_volume_change,
            scale: [sizes.min() as f32, sizes.max() as f32],
        }
    }
}
