//! Choosing how to convolve, from the shapes, and keeping the weights in the form that the choice needs.

use std::sync::OnceLock;

use super::direct;
use super::winograd::{self, Scheme};
use crate::ops::Window;

/// In multiply-adds, the cost of making and streaming a weight.
pub(super) const WEIGHT_COST: usize = 48;

#[derive(Clone, Copy, Debug)]
pub struct Geometry {
    pub batch: usize,
    pub input: [usize; 3],
    pub output: [usize; 3],
    pub inputs: usize,
    pub outputs: usize,
    pub window: Window,
}

impl Geometry {
    /// Multiply-adds and weights, by the method that would be used.
    pub fn cost(&self) -> (usize, usize) {
        let (cost, points) = Scheme::cheapest(self)
            .map_or((self.direct_cost(), self.window.taps()), |scheme| (scheme.cost(self), scheme.points()));
        (cost, points * self.inputs * self.outputs)
    }

    pub(super) fn direct_cost(&self) -> usize {
        let voxels = self.batch * self.output.iter().product::<usize>();
        self.window.taps() * self.inputs * self.outputs.next_multiple_of(8) * (voxels + WEIGHT_COST)
    }
}

/// Weights stored as `(out, in, taps)`, seen as they are or as the backward pass needs them.
#[derive(Clone, Copy)]
pub struct Kernel<'a> {
    values: &'a [f32],
    input_stride: usize,
    output_stride: usize,
    taps: usize,
    mirrored: bool,
}

impl<'a> Kernel<'a> {
    fn new(values: &'a [f32], geometry: &Geometry) -> Self {
        let taps = geometry.window.taps();
        Self { values, input_stride: taps, output_stride: geometry.inputs * taps, taps, mirrored: false }
    }

    /// Inputs and outputs swapped, and the taps reversed.
    fn transposed(self) -> Self {
        Self { input_stride: self.output_stride, output_stride: self.input_stride, mirrored: true, ..self }
    }

    #[inline(always)]
    pub fn at(&self, tap: usize, input: usize, output: usize) -> f32 {
        let tap = if self.mirrored { self.taps - 1 - tap } else { tap };
        self.values[output * self.output_stride + input * self.input_stride + tap]
    }
}

/// One direction's weights: packed for the direct product, and for each of Winograd's schemes.
#[derive(Default)]
struct Forms {
    direct: OnceLock<Vec<f32>>,
    winograd: [OnceLock<Vec<f32>>; Scheme::ALL.len()],
}

/// `OnceLock::get_or_init` would deadlock if its thread, waiting on rayon, took up a task that needs the same cell.
fn cached(cell: &OnceLock<Vec<f32>>, make: impl FnOnce() -> Vec<f32>) -> &[f32] {
    cell.get().unwrap_or_else(|| {
        let made = make();
        cell.get_or_init(|| made)
    })
}

impl Forms {
    fn convolve(&self, geometry: &Geometry, x: &[f32], kernel: Kernel, bias: Option<&[f32]>) -> Vec<f32> {
        match Scheme::cheapest(geometry) {
            Some(scheme) => {
                let weights = cached(&self.winograd[scheme as usize], || winograd::weights(scheme, geometry, kernel));
                winograd::forward(scheme, geometry, x, weights, bias)
            }
            None => direct::forward(geometry, x, cached(&self.direct, || direct::weights(geometry, kernel)), bias),
        }
    }
}

/// The forms of one convolution's weights, each made when first needed.
#[derive(Default)]
pub struct Prepared {
    forward: Forms,
    transposed: Forms,
    spread: OnceLock<Vec<f32>>,
}

impl Prepared {
    pub fn forward(&self, geometry: &Geometry, x: &[f32], weight: &[f32], bias: Option<&[f32]>) -> Vec<f32> {
        self.forward.convolve(geometry, x, Kernel::new(weight, geometry), bias)
    }

    pub fn backward_input(&self, geometry: &Geometry, gradient: &[f32], weight: &[f32]) -> Vec<f32> {
        let Geometry { batch, input, output, inputs, outputs, window } = *geometry;
        let kernel = Kernel::new(weight, geometry);
        // At stride 1 this is a convolution too, but with few inputs its results would not fill a vector.
        match window.reach().checked_sub(window.padding).filter(|_| window.stride == 1 && inputs >= 8) {
            Some(padding) => {
                let window = window.padding(padding);
                let reverse =
                    Geometry { batch, input: output, output: input, inputs: outputs, outputs: inputs, window };
                self.transposed.convolve(&reverse, gradient, kernel.transposed(), None)
            }
            None => {
                direct::spread(geometry, gradient, cached(&self.spread, || direct::spread_weights(geometry, kernel)))
            }
        }
    }
}

/// The weight's gradient, as `(out, in, taps)`.
pub fn backward_weight(geometry: &Geometry, x: &[f32], gradient: &[f32]) -> Vec<f32> {
    match Scheme::cheapest(geometry) {
        Some(scheme) => winograd::backward_weight(scheme, geometry, x, gradient),
        None => direct::backward_weight(geometry, x, gradient),
    }
}
