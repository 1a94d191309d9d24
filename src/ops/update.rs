//! The optimisers' updates, in place and as PyTorch makes them.

use candle_core::{Result, Tensor};

use super::cpu::{change, update};
use super::device::gpu_of;
use super::{expect_shape, gpu};

#[derive(Clone, Copy, Debug)]
pub enum Update {
    Sgd {
        rate: f32,
        momentum: f32,
        decay: f32,
    },
    /// `step` counts from 1.
    Adam {
        rate: f32,
        decay: f32,
        step: usize,
    },
}

impl Update {
    /// How much of Adam's mean, and of its mean square, is kept at each step.
    pub(super) const BETAS: [f32; 2] = [0.9, 0.999];

    /// Adam's memories start at zero. To make up for that: the rate, and a factor for the root of the mean square.
    pub(super) fn unbiased(rate: f32, step: usize) -> (f32, f32) {
        let [mean_bias, square_bias] = Self::BETAS.map(|beta| 1.0 - f64::from(beta).powf(step as f64));
        (rate / mean_bias as f32, square_bias.sqrt().recip() as f32)
    }

    /// How many values it remembers for each weight.
    pub fn memories(&self) -> usize {
        match *self {
            Self::Sgd { momentum, .. } => usize::from(momentum != 0.0),
            Self::Adam { .. } => 2,
        }
    }

    /// Changes `weight`, and `memory`, which is `(memories, weights)` and starts as zeros.
    pub fn apply(&self, weight: &Tensor, gradient: &Tensor, memory: &Tensor) -> Result<()> {
        expect_shape("an update", gradient, weight.dims())?;
        expect_shape("an update's memory", memory, &[self.memories(), weight.elem_count()])?;
        let gradient = gradient.contiguous()?;
        if let Some(gpu) = gpu_of(weight) {
            return gpu::update::apply(&gpu, *self, weight, &gradient, memory);
        }
        // An op in place may change one tensor, so the second is borrowed from inside the first.
        change(weight, &gradient, |weights, _| {
            change(memory, &gradient, |memory, gradient| {
                update::apply(*self, weights, gradient, memory);
                Ok(())
            })
        })
    }
}
