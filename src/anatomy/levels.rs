//! A first scale for a scan's intensities, whose units mean nothing.

use crate::volume::{Volume, quantiles};

#[derive(Clone, Copy)]
pub struct Levels {
    zero: f32,
    one: f32,
}

impl Levels {
    /// Bright tissue becomes about 1. The background stays where it is, unless the scan has an offset.
    pub fn of(image: &Volume) -> Self {
        let some = || image.data().iter().step_by(7).copied();
        let [dark, top] = quantiles(some(), [0.01, 0.999]);
        let zero = if dark.abs() > 0.1 * (top - dark) { dark } else { 0.0 };
        let mean = some().map(|value| f64::from(value.min(top))).sum::<f64>() / some().count() as f64;
        Self { zero, one: quantiles(some().filter(|&value| f64::from(value) >= mean), [0.8])[0] }
    }

    #[inline(always)]
    pub fn apply(self, value: f32) -> f32 {
        // The bound keeps one wild voxel from swamping the sums around it.
        ((value - self.zero) / (self.one - self.zero).max(f32::MIN_POSITIVE)).clamp(0.0, 20.0)
    }
}
