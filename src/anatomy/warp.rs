//! A smooth, invertible warp, composed of many small steps.

use super::likeness::Target;
use crate::base::{Progress, Result};
use crate::volume::{Affine, Field, Lanes, Volume};

pub fn tune(name: &str, default: f32) -> f32 {
    std::env::var(name).ok().and_then(|v| v.parse().ok()).unwrap_or(default)
}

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
    let (fluid, elastic, gain, damping, longest) =
        (tune("FLUID", 1.5), tune("ELASTIC", 0.5), tune("GAIN", 3.0), tune("DAMP", 0.05), tune("LONG", 0.6));
    for _ in 0..steps {
        progress.check()?;
        let mut step = target.overlay(scan, &field.then(world_from_template)).forces().blurred_within([fluid; 3], 2.5);
        step.update_rows(|_, _, row| {
            for pull in row {
                let voxels = Lanes::vector(pull.xyz()) * (gain / (pull.0[3] + damping));
                // A smooth step of under a voxel cannot fold, and neither can a chain of them.
                *pull = voxels * (spacing / (1.0 + voxels.length_squared() / (longest * longest)).sqrt());
            }
        });
        field = Field::new(field.after(step).vectors().blurred_within([elastic; 3], 2.0));
    }
    Ok(field)
}
