//! Convolution with too few channels to fill a vector. Here a vector holds neighbouring voxels of one channel.

mod direct;
mod rows;
mod winograd;

use super::conv::Kernel;
use crate::base::simd::lanes;
use crate::ops::{Geometry, Window};
pub use rows::Weights;

#[derive(Clone, Copy)]
pub enum Narrow {
    Direct,
    Winograd,
}

impl Narrow {
    pub const COUNT: usize = 2;

    /// The form that beats those whose vectors hold channels, if either does.
    pub fn suiting(geometry: &Geometry) -> Option<Self> {
        let Geometry { output, inputs, outputs, window, .. } = *geometry;
        // A short line would leave the vectors half empty.
        if output[2] < 20 {
            return None;
        }
        // By measurement: past these limits, vectors of channels are full enough to win.
        let is_sparse = 2 * inputs.min(outputs) <= lanes() && inputs * outputs <= 128 && outputs <= 8 * inputs;
        if is_sparse && matches!(window, Window { size: 3, stride: 1, .. }) {
            return Some(Self::Winograd);
        }
        (outputs <= 8 && geometry.terms() <= 108 * lanes().max(8) / 8).then_some(Self::Direct)
    }

    pub fn weights(self, geometry: &Geometry, kernel: Kernel) -> Weights {
        match self {
            Self::Direct => direct::weights(geometry, kernel),
            Self::Winograd => winograd::weights(geometry, kernel),
        }
    }

    pub fn forward(self, geometry: &Geometry, x: &[f32], weights: &Weights, bias: Option<&[f32]>) -> Vec<f32> {
        let bias = &bias.map_or_else(|| vec![0.0; geometry.outputs], <[f32]>::to_vec);
        match self {
            Self::Direct => direct::forward(geometry, x, weights, bias),
            Self::Winograd => winograd::forward(geometry, x, weights, bias),
        }
    }
}
