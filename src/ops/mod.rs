//! 3D network operations on candle tensors, forward and backward.
//!
//! Activations are `f32` with channels last: `(batch, x, y, z, channels)`. Convolution weights keep PyTorch's
//! `(out, in, x, y, z)`. Each op has a tuned form in [`cpu`], another in [`gpu`] for when it runs inside a GPU's
//! [`Device::run`], and a [`plain`] form that is made of candle's own ops and is the oracle in tests.

mod activation;
mod attention;
mod conv;
mod cpu;
mod device;
mod geometry;
pub mod gpu;
mod matrices;
pub mod plain;
mod update;
mod window;

pub use activation::{Activation, ActivationGradients, Input, Norm, Trace};
pub use attention::{attend, attend_backward};
pub use conv::Conv;
pub use device::{Device, DeviceKind, on_host};
pub use geometry::Geometry;
pub use update::Update;
pub use window::Window;

use candle_core::{Result, Tensor, Var};

/// Added to a variance before its root is taken, as in PyTorch.
pub const EPSILON: f64 = 1e-5;

/// The gradient of `function` for each of its inputs, by candle's autograd.
pub fn differentiate<const N: usize>(
    inputs: [&Tensor; N],
    gradient: &Tensor,
    function: impl FnOnce([&Tensor; N]) -> Result<Tensor>,
) -> Result<[Tensor; N]> {
    let variables = inputs.iter().map(|input| Var::from_tensor(&input.detach())).collect::<Result<Vec<_>>>()?;
    let output = function(std::array::from_fn(|index| variables[index].as_tensor()))?;
    let store = (output * gradient)?.sum_all()?.backward()?;
    let found = |variable: &Var| store.get(variable).map_or_else(|| variable.zeros_like(), |found| Ok(found.detach()));
    let gradients = variables.iter().map(found).collect::<Result<Vec<_>>>()?;
    Ok(std::array::from_fn(|index| gradients[index].clone()))
}

/// The batch size, the three sides and the channels of an activation.
fn dimensions(op: &str, x: &Tensor) -> Result<(usize, [usize; 3], usize)> {
    match *x.dims() {
        [batch, a, b, c, channels] if x.elem_count() > 0 => Ok((batch, [a, b, c], channels)),
        _ => candle_core::bail!("{op} needs (batch, x, y, z, channels), not {:?}", x.dims()),
    }
}

fn shape_of(batch: usize, [a, b, c]: [usize; 3], channels: usize) -> [usize; 5] {
    [batch, a, b, c, channels]
}

fn expect_shape(op: &str, tensor: &Tensor, expected: &[usize]) -> Result<()> {
    if tensor.dims() != expected {
        candle_core::bail!("{op} needs a tensor of {expected:?}, not {:?}", tensor.dims());
    }
    Ok(())
}

/// Whether every value lies in `range`, which NaN does not.
pub fn all_within(tensor: &Tensor, range: std::ops::RangeInclusive<f32>) -> Result<bool> {
    use rayon::prelude::*;
    let (low, high) = range.into_inner();
    let within = |part: &[f32]| part.iter().fold(true, |all, &value| all & (value >= low) & (value <= high));
    with_floats(tensor, |values| values.par_chunks(1 << 16).all(within))
}

/// Lends the values of a tensor as they lie in memory, without a copy if they are on the CPU.
pub fn with_floats<T>(tensor: &Tensor, read: impl FnOnce(&[f32]) -> T) -> Result<T> {
    let tensor = on_host(tensor)?.contiguous()?;
    Ok(read(&cpu::floats(&tensor)?))
}

/// `a + b`. candle's own sum uses one core.
pub fn add(a: &Tensor, b: &Tensor) -> Result<Tensor> {
    expect_shape("add", b, a.dims())?;
    let (a, b) = (a.contiguous()?, b.contiguous()?);
    match device::gpu_of(&a) {
        Some(gpu) => gpu.add(&a, &b),
        None => Tensor::from_vec(cpu::sum(&cpu::floats(&a)?, &cpu::floats(&b)?), a.shape(), a.device()),
    }
}

/// A single channel, and beside it its negative.
pub fn both_signs(x: &Tensor) -> Result<Tensor> {
    if device::gpu_of(x).is_some() {
        return Tensor::cat(&[x, &x.neg()?], 4);
    }
    let (batch, sides, _) = dimensions("both signs", x)?;
    Tensor::from_vec(cpu::both_signs(&cpu::floats(&x.contiguous()?)?), &shape_of(batch, sides, 2), x.device())
}

/// The first of two channels less the second, which is the gradient of [`both_signs`].
pub fn difference(x: &Tensor) -> Result<Tensor> {
    if device::gpu_of(x).is_some() {
        return x.narrow(4, 0, 1)? - x.narrow(4, 1, 1)?;
    }
    let (batch, sides, _) = dimensions("a difference", x)?;
    Tensor::from_vec(cpu::difference(&cpu::floats(&x.contiguous()?)?), &shape_of(batch, sides, 1), x.device())
}

/// Each channel's mean over the voxels of each sample, `(batch, channels)`.
pub fn channel_means(x: &Tensor) -> Result<Tensor> {
    Ok(activation::moments(&x.contiguous()?, true)?.0)
}
