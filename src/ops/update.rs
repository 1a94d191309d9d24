//! The optimisers' updates, in place and as PyTorch makes them.

use candle_core::{Result, Tensor};

use super::cpu::{change, update};
use super::expect_shape;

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
        // An op in place may change one tensor, so the second is borrowed from inside the first.
        change(weight, &gradient, |weights, _| {
            change(memory, &gradient, |memory, gradient| {
                update::apply(*self, weights, gradient, memory);
                Ok(())
            })
        })
    }
}
