//! The forms for a GPU: candle's matrix product, and between its calls the kernels in `shaders/ops`.
//!
//! All of this is the same for every GPU. A [`Backend`] only allocates and launches.

pub mod activation;
pub mod attention;
mod buffers;
pub mod conv;
#[cfg(feature = "cuda")]
pub mod cuda;
mod kernel;
#[cfg(feature = "metal")]
pub mod metal;
mod patches;
mod sums;
pub mod update;
mod winograd;

use std::ops::Range;
use std::sync::Arc;

use candle_core::{Result, Shape, Tensor};

pub use buffers::Pool;
pub use kernel::{GROUP, Kernel, Words};

use super::Geometry;

pub struct Launch<'a> {
    pub kernel: Kernel,
    pub threads: usize,
    pub parameters: Words,
    /// All are contiguous `f32`. No output shares memory with another of them.
    pub inputs: &'a [&'a Tensor],
    pub outputs: &'a [&'a Tensor],
}

/// Which of a convolution's three tensors is made from the other two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Product {
    /// From the input and the weights.
    Output,
    /// From the output's gradient and the weights.
    InputGradient,
    /// From the input and the output's gradient.
    WeightGradient,
}

/// What differs between GPUs.
pub trait Backend: Send + Sync {
    /// Where its tensors are.
    fn tensors(&self) -> &candle_core::Device;

    /// An `f32` tensor that a kernel is about to fill.
    fn unwritten(&self, shape: Shape) -> Result<Tensor>;

    fn launch(&self, launch: &Launch) -> Result<()>;

    /// Work is cut into pieces whose scratch tensors hold about this many values.
    fn scratch(&self) -> usize;

    /// Gives back the memory that it keeps for reuse, and says how many bytes it could then have.
    fn release(&self) -> Result<f64>;

    /// A product in bfloat16, summed in `f32`, if it has that for these shapes. Weights are `(out, taps, in)`.
    fn mixed_product(&self, _: Product, _: &Geometry, _: [&Tensor; 2]) -> Option<Result<Tensor>> {
        None
    }
}

#[derive(Clone)]
pub struct Gpu {
    pub backend: Arc<dyn Backend>,
    pub mixes_precision: bool,
}

/// Ranges of at most `most`, all of about one length, that cover `0..count`.
fn pieces(count: usize, most: usize) -> impl Iterator<Item = Range<usize>> {
    let length = count.div_ceil(count.div_ceil(most.max(1)));
    (0..count).step_by(length).map(move |first| first..count.min(first + length))
}

fn part(tensor: &Tensor, axis: usize, range: &Range<usize>) -> Result<Tensor> {
    tensor.narrow(axis, range.start, range.len())
}

impl Gpu {
    fn unwritten(&self, shape: impl Into<Shape>) -> Result<Tensor> {
        self.backend.unwritten(shape.into())
    }

    /// An input that a kernel will not read is given as any other input, and an output as a tensor of one value.
    fn launch(
        &self,
        kernel: Kernel,
        threads: usize,
        words: &[&[u32]],
        inputs: &[&Tensor],
        outputs: &[&Tensor],
    ) -> Result<()> {
        for tensor in inputs.iter().chain(outputs) {
            // Kernels index in 32 bits, and an index just below zero must not wrap to one inside a tensor.
            if !tensor.is_contiguous() || tensor.elem_count() >= 1 << 31 {
                candle_core::bail!(
                    "{kernel:?} needs contiguous tensors of under 2³¹ values, not {:?}",
                    tensor.layout()
                );
            }
        }
        let parameters = Words::new(words, threads);
        self.backend.launch(&Launch { kernel, threads, parameters, inputs, outputs })
    }

    /// `out = first + second`, with `second` repeated as often as it takes.
    fn write(&self, first: &Tensor, second: Option<&Tensor>, out: &Tensor) -> Result<()> {
        let period = second.map_or(0, Tensor::elem_count) as u32;
        self.launch(Kernel::Add, out.elem_count(), &[&[period]], &[first, second.unwrap_or(first)], &[out])
    }

    pub fn add(&self, first: &Tensor, second: &Tensor) -> Result<Tensor> {
        let total = self.unwritten(first.shape())?;
        self.write(first, Some(second), &total).map(|()| total)
    }

    fn accumulate(&self, total: &mut Option<Tensor>, part: Tensor) -> Result<()> {
        *total = Some(total.as_ref().map_or(Ok(part.clone()), |total| self.add(total, &part))?);
        Ok(())
    }

    /// Swaps the last two axes of values that are taken as `(_, rows, columns)`.
    fn transposed(&self, values: &Tensor, [rows, columns]: [usize; 2], shape: impl Into<Shape>) -> Result<Tensor> {
        let out = self.unwritten(shape)?;
        self.launch(Kernel::Transpose, out.elem_count(), &[&[rows as u32, columns as u32]], &[values], &[&out])?;
        Ok(out)
    }
}

impl Geometry {
    /// `Sliding` in the kernels.
    fn words(&self) -> [u32; 12] {
        let Self { batch, input: [x, y, z], output: [a, b, c], inputs, window, .. } = *self;
        [batch, x, y, z, a, b, c, inputs, window.size, window.stride, window.padding, window.dilation]
            .map(|word| word as u32)
    }
}
