//! Convolution a tap at a time, over only the voxels where that tap misses the padding.
//!
//! On the few voxels at the end of a network, that is a small part of the products and may be few of the weights.

use rayon::prelude::*;

use super::add_into;
use super::conv::WEIGHT_COST;
use super::matmul::{Gathered, Onto, Panels, TILE_ROWS, multiply};
use crate::base::{Interleaved, unwritten};
use crate::ops::Geometry;

impl Geometry {
    /// For each side and each tap along it, the outputs that it serves and the input that each one reads.
    fn inside(&self) -> [Vec<Vec<[usize; 2]>>; 3] {
        let of_tap = |axis: usize, tap| {
            (0..self.output[axis]).filter_map(|at| Some([at, self.window.source(at, tap, self.input[axis])?])).collect()
        };
        [0, 1, 2].map(|axis| (0..self.window.size).map(|tap| of_tap(axis, tap)).collect())
    }

    /// In multiply-adds. A large volume has too little padding to gain, and its sums would not stay in cache.
    pub(super) fn cost_by_tap(&self) -> Option<usize> {
        if self.window.padding == 0 || self.output.iter().product::<usize>() > 512 {
            return None;
        }
        let inside = self.inside();
        let rows = (0..self.window.taps())
            .map(|tap| (0..3).map(|axis| inside[axis][self.window.place(tap)[axis]].len()).product::<usize>())
            .filter(|&voxels| voxels > 0)
            .map(|voxels| (self.batch * voxels).next_multiple_of(TILE_ROWS) + WEIGHT_COST);
        // Adding a tap's products into place costs as much as this many more inputs.
        Some(rows.sum::<usize>() * (self.inputs + 16) * self.outputs.next_multiple_of(8))
    }
}

/// `weights` are laid out as for the direct product.
pub fn forward(geometry: &Geometry, x: &[f32], weights: &[f32], bias: Option<&[f32]>) -> Vec<f32> {
    let (Geometry { batch, input, output, inputs, outputs, window }, inside) = (*geometry, geometry.inside());
    let of_tap = |tap: usize| -> (Vec<usize>, Vec<usize>) {
        let samples: Vec<[usize; 2]> = (0..batch).map(|sample| [sample; 2]).collect();
        let voxels = (0..3).fold(samples, |outer, axis| {
            let along = &inside[axis][window.place(tap)[axis]];
            let extend = |[to, from]: [usize; 2]| {
                along.iter().map(move |[a, b]| [to * output[axis] + a, from * input[axis] + b])
            };
            outer.into_iter().flat_map(extend).collect()
        });
        voxels.into_iter().map(|[to, from]| (to, from * inputs)).unzip()
    };
    let (taps, channels): (Vec<_>, Vec<_>) = ((0..window.taps()).map(of_tap).collect(), (0..inputs).collect());
    let (voxels, layout) = (batch * output.iter().product::<usize>(), Panels::new(window.taps() * inputs, outputs));
    let mut y = unwritten(voxels * outputs);
    let out = Interleaved::new(&mut y);
    (0..outputs).into_par_iter().step_by(layout.panel_width).for_each(|first| {
        let panel = Panels::new(inputs, layout.panel_width.min(outputs - first));
        let start = bias.map_or_else(|| vec![0.0; panel.width], |bias| bias[first..][..panel.width].to_vec());
        let (mut sums, mut products) = (start.repeat(voxels), unwritten(voxels * panel.width));
        for (tap, (targets, sources)) in taps.iter().enumerate().filter(|(_, (targets, _))| !targets.is_empty()) {
            let (left, products) = (
                Gathered { values: x, rows: &sources[..], columns: &channels[..] },
                &mut products[..targets.len() * panel.width],
            );
            multiply(left, panel, &weights[layout.offset(tap * inputs, first)..], Onto::Zero, products);
            for (target, row) in targets.iter().zip(products.chunks(panel.width)) {
                add_into(&mut sums[target * panel.width..], row);
            }
        }
        for (voxel, row) in sums.chunks(panel.width).enumerate() {
            // SAFETY: each task has columns of its own.
            unsafe { out.part(voxel * outputs + first, panel.width) }.copy_from_slice(row);
        }
    });
    y
}
