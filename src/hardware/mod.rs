//! Choosing a device, and testing it against the CPU. `docs/devices.md` is the manual.

mod choice;
mod survey;
mod trial;

pub use choice::{Choice, Selection};
pub use survey::{Finding, Survey};
pub use trial::self_test;

use candle_core::Tensor;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::base::Result;
use crate::ops::with_floats;

/// From -1 to 1, the same for one shape and seed.
fn noise(shape: &[usize], seed: u64) -> Result<Tensor> {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let values: Vec<f32> = (0..shape.iter().product()).map(|_| random.random_range(-1.0..1.0)).collect();
    Ok(Tensor::from_vec(values, shape, &candle_core::Device::Cpu)?)
}

/// The length of the difference, as a share of that of the `expected` values. NaN counts as infinitely far.
fn distance(found: &[Tensor], expected: &[Tensor]) -> Result<f64> {
    let (mut error, mut size) = (0.0, f64::MIN_POSITIVE);
    for (found, expected) in found.iter().zip(expected) {
        let mut add = |found: &[f32], expected: &[f32]| {
            for (&found, &expected) in found.iter().zip(expected) {
                error += (f64::from(found) - f64::from(expected)).powi(2);
                size += f64::from(expected).powi(2);
            }
        };
        with_floats(found, |found| with_floats(expected, |expected| add(found, expected)))??;
    }
    Ok(if error.is_nan() { f64::INFINITY } else { (error / size).sqrt() })
}
