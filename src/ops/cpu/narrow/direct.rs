//! Every tap in turn, over a slab of input lines that stays in cache.

use rayon::prelude::*;

use super::rows::{OUTPUTS, Rows, Terms, Weights, grouped};
use crate::base::simd::{prefetch_all, with_simd};
use crate::base::unwritten;
use crate::ops::Geometry;
use crate::ops::cpu::conv::Kernel;

/// The output planes, and the lines of each, over one slab.
const PLANES: usize = 4;
const LINES: usize = 16;
/// Input lines between the one that is being split and the one that is asked for.
const AHEAD: usize = 4;

pub fn weights(geometry: &Geometry, kernel: Kernel) -> Weights {
    let inputs = geometry.inputs;
    grouped(geometry.terms(), geometry.outputs, |term, output| kernel.at(term / inputs, term % inputs, output))
}

pub fn forward(geometry: &Geometry, x: &[f32], weights: &Weights, bias: &[f32]) -> Vec<f32> {
    let (Geometry { batch, output, outputs, window, .. }, rows) = (*geometry, &Rows::new(geometry));
    let (plane, across) = (output[1] * output[2] * outputs, window.covered(LINES));
    let of_line = |tap: usize| {
        let start = (tap / window.size * across + tap % window.size) * window.dilation * rows.input_line();
        rows.terms().map(move |offset| start + offset)
    };
    let terms: &Terms = &(0..window.size * window.size).flat_map(of_line).collect();
    let buffers = || [rows.inputs(window.covered(PLANES) * across), unwritten(rows.output_line())];
    let mut y = unwritten(batch * output[0] * plane);
    y.par_chunks_mut(output[0] * plane).zip(x.par_chunks(x.len() / batch)).for_each(|(y, sample)| {
        y.par_chunks_mut(PLANES * plane).enumerate().with_min_len(2).for_each_init(buffers, |buffers, (task, y)| {
            with_simd!([] []
            |simd, rows: &'a Rows, buffers: &'a mut [Vec<f32>; 2], sample: &'a [f32], task: usize, terms: &'a Terms, weights: &'a Weights, bias: &'a [f32], y: &'a mut [f32]| -> () {
                let (Geometry { output, outputs, window, .. }, [slab, sums]) = (rows.geometry, buffers);
                let (length, stride) = (output[2] * outputs, window.stride);
                let (planes, place) = (y.len() / length / output[1], |a: usize, b: usize| (a * window.covered(LINES) + b) * rows.input_line());
                for first in (0..output[1]).step_by(LINES) {
                    let lines = LINES.min(output[1] - first);
                    for a in 0..window.covered(planes) {
                        for b in 0..window.covered(lines) {
                            let line = rows.line(sample, [task * PLANES * stride + a, first * stride + b]);
                            prefetch_all(line.as_ptr_range().end.wrapping_add(AHEAD * line.len()), line.len());
                            rows.split(simd, line, &mut slab[place(a, b)..]);
                        }
                    }
                    for a in 0..planes {
                        for b in 0..lines {
                            let y = &mut y[(a * output[1] + first + b) * length..][..length];
                            prefetch_all(y.as_ptr_range().end, length);
                            for (sums, weights) in sums.chunks_mut(OUTPUTS * rows.output_row).zip(weights.chunks(terms.count())) {
                                rows.sum(simd, &slab[place(a * stride, b * stride)..], terms, weights, sums);
                            }
                            rows.join(simd, sums, bias, y);
                        }
                    }
                }
            });
        });
    });
    y
}
