//! The optimisers' updates, in place and as PyTorch makes them.

use candle_core::{CpuStorage, InplaceOp2, Layout, Result, Tensor};

use super::cpu::update as cpu;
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

/// Lends a tensor's values to be changed, beside another's.
struct Change<F>(F);

impl<F: Fn(&mut [f32], &[f32]) -> Result<()>> InplaceOp2 for Change<F> {
    fn name(&self) -> &'static str {
        "update"
    }

    fn cpu_fwd(&self, own: &mut CpuStorage, place: &Layout, other: &CpuStorage, other_place: &Layout) -> Result<()> {
        match (own, place.contiguous_offsets(), other_place.contiguous_offsets()) {
            (CpuStorage::F32(own), Some((start, end)), Some((other_start, other_end))) => {
                self.0(&mut own[start..end], &other.as_slice()?[other_start..other_end])
            }
            _ => candle_core::bail!("an update needs contiguous f32 tensors"),
        }
    }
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
        let with_weights = |weights: &mut [f32], _: &[f32]| {
            let weights = std::cell::RefCell::new(weights);
            let with_both = |memory: &mut [f32], gradient: &[f32]| {
                cpu::apply(*self, &mut weights.borrow_mut(), gradient, memory);
                Ok(())
            };
            memory.inplace_op2(&gradient, &Change(with_both))
        };
        weight.inplace_op2(&gradient, &Change(with_weights))
    }
}
