//! Winograd's convolution at stride 1: transform tiles, multiply point by point, transform back.

mod kernels;
mod products;
mod tiles;
mod transforms;

use super::conv::{Kernel, WEIGHT_COST};
use super::matmul::TILE_ROWS;
use crate::ops::Geometry;
use kernels::transformed;
use products::{adjoint, convolve, correlate};
use tiles::Tiles;
pub use transforms::apply;

/// F(m, r): tiles of m³ outputs for a kernel of r³.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scheme {
    F2x3,
    F4x3,
    F3x4,
    F4x4,
    F3x5,
}

macro_rules! for_scheme {
    ($scheme:expr, $function:ident($($argument:expr),*)) => {
        match $scheme {
            Scheme::F2x3 => $function::<2, 3, 4>($($argument),*),
            Scheme::F4x3 => $function::<4, 3, 6>($($argument),*),
            Scheme::F3x4 => $function::<3, 4, 6>($($argument),*),
            Scheme::F4x4 => $function::<4, 4, 7>($($argument),*),
            Scheme::F3x5 => $function::<3, 5, 7>($($argument),*),
        }
    };
}

/// A stride just past `length`. Strides that are powers of two would share one cache set.
fn staggered(length: usize) -> usize {
    length.next_multiple_of(32) + 16
}

impl Scheme {
    pub const ALL: [Self; 5] = [Self::F2x3, Self::F4x3, Self::F3x4, Self::F4x4, Self::F3x5];

    /// The sides of a tile and of the kernel.
    fn sides(self) -> (usize, usize) {
        const fn sides<const M: usize, const R: usize, const T: usize>() -> (usize, usize) {
            (M, R)
        }
        for_scheme!(self, sides())
    }

    pub fn points(self) -> usize {
        (self.sides().0 + self.sides().1 - 1).pow(3)
    }

    /// Those that can compute this convolution.
    pub fn fitting(geometry: &Geometry) -> impl Iterator<Item = Self> {
        let window = geometry.window;
        Self::ALL.into_iter().filter(move |scheme| window.stride == 1 && scheme.sides().1 == window.size)
    }

    /// In multiply-adds.
    pub fn cost(self, geometry: &Geometry) -> usize {
        /// The cost of moving a value through a transform.
        const TRANSFORM: usize = 12;
        let [inputs, outputs] = [geometry.inputs, geometry.outputs].map(|channels| channels.next_multiple_of(8));
        let per_tile = geometry.inputs * outputs + TRANSFORM * (inputs + outputs);
        self.points()
            * (Tiles::new(geometry, self.sides().0).count().next_multiple_of(TILE_ROWS) * per_tile
                + WEIGHT_COST * inputs * outputs)
    }

    /// `channels` are those that a product takes and gives.
    pub fn weights(self, kernel: Kernel, channels: [usize; 2]) -> Vec<f32> {
        for_scheme!(self, transformed(kernel, channels))
    }

    pub fn forward(self, geometry: &Geometry, x: &[f32], weights: &[f32], bias: Option<&[f32]>) -> Vec<f32> {
        for_scheme!(self, convolve(geometry, x, weights, bias))
    }

    /// The input's gradient. The weights are those of the transposed kernel.
    pub fn adjoint(self, geometry: &Geometry, gradient: &[f32], weights: &[f32]) -> Vec<f32> {
        for_scheme!(self, adjoint(geometry, gradient, weights))
    }

    pub fn backward_weight(self, geometry: &Geometry, x: &[f32], gradient: &[f32]) -> Vec<f32> {
        for_scheme!(self, correlate(geometry, x, gradient))
    }
}
