//! Convolution as one product: a row for each output voxel, a term for each tap and input channel.

use std::borrow::Cow;
use std::ops::Range;

use rayon::prelude::*;

use super::conv::Kernel;
use super::matmul::{Gathered, Onto, Panels, Steps, TILE_ROWS, multiply};
use super::{add_into, sum_over, zeros};
use crate::base::{Interleaved, unwritten, vectorized};
use crate::ops::Geometry;

/// Output voxels in a task.
const ROWS: usize = 16 * TILE_ROWS;
/// Output channels in a task, where it is those that are shared out. It is whole panels in any instruction set.
const COLUMNS: usize = 64;

impl Geometry {
    fn padded_sides(&self) -> [usize; 3] {
        self.input.map(|side| side + 2 * self.window.padding)
    }

    /// Offsets in the padded input of one step along the batch and each side.
    fn strides(&self) -> [usize; 4] {
        let ([a, b, c], channels) = (self.padded_sides(), self.inputs);
        [a * b * c * channels, b * c * channels, c * channels, channels]
    }

    /// The offset of each tap from its window's corner.
    fn tap_offsets(&self) -> impl Iterator<Item = usize> {
        let (size, [_, a, b, c]) = (self.window.size, self.strides().map(|stride| stride * self.window.dilation));
        (0..self.window.taps()).map(move |tap| tap / size / size * a + tap / size % size * b + tap % size * c)
    }

    fn term_offsets(&self) -> Vec<usize> {
        self.tap_offsets().flat_map(|tap| tap..tap + self.inputs).collect()
    }

    /// The corner of each output voxel's window in the padded input.
    fn corners(&self, voxels: Range<usize>) -> Vec<usize> {
        let ([a, b, c], strides, step) = (self.output, self.strides(), self.window.stride);
        let mut corners = Vec::with_capacity(voxels.len());
        for line in voxels.start / c..voxels.end.div_ceil(c) {
            let start = line / b / a * strides[0] + (line / b % a * strides[1] + line % b * strides[2]) * step;
            let along = voxels.start.saturating_sub(line * c)..c.min(voxels.end - line * c);
            corners.extend(along.map(|index| start + index * step * strides[3]));
        }
        corners
    }

    fn padded<'a>(&self, x: &'a [f32]) -> Cow<'a, [f32]> {
        let ([a, b, c], padding, strides) = (self.input, self.window.padding, self.strides());
        if padding == 0 {
            return Cow::Borrowed(x);
        }
        let mut padded = zeros(self.batch * strides[0]);
        padded.par_chunks_mut(strides[0]).zip(x.par_chunks(a * b * c * self.inputs)).for_each(|(padded, x)| {
            let planes = padded.par_chunks_mut(strides[1]).skip(padding).zip(x.par_chunks(b * c * self.inputs));
            planes.for_each(|(padded, plane)| {
                for (padded, line) in padded.chunks_mut(strides[2]).skip(padding).zip(plane.chunks(c * self.inputs)) {
                    padded[padding * self.inputs..][..line.len()].copy_from_slice(line);
                }
            });
        });
        Cow::Owned(padded)
    }
}

pub fn weights(geometry: &Geometry, kernel: Kernel) -> Vec<f32> {
    let inputs = geometry.inputs;
    Panels::new(geometry.terms(), geometry.outputs).pack(|term, output| kernel.at(term / inputs, term % inputs, output))
}

pub fn forward(geometry: &Geometry, x: &[f32], weights: &[f32], bias: Option<&[f32]>) -> Vec<f32> {
    let (x, terms, layout) =
        (geometry.padded(x), geometry.term_offsets(), Panels::new(geometry.terms(), geometry.outputs));
    let (voxels, outputs) = (geometry.output_voxels(), geometry.outputs);
    let mut y = unwritten(voxels * outputs);
    if voxels < 4 * ROWS && outputs > COLUMNS {
        // With few voxels the time goes on reading the weights, so each task has its own part of those.
        let (corners, out) = (geometry.corners(0..voxels), Interleaved::new(&mut y));
        (0..outputs).into_par_iter().step_by(COLUMNS).for_each(|first| {
            let (part, patches) = (
                Panels::new(terms.len(), COLUMNS.min(outputs - first)),
                Gathered { values: &x, rows: &corners[..], columns: &terms[..] },
            );
            let (mut block, onto) =
                (unwritten(voxels * part.width), bias.map_or(Onto::Zero, |bias| Onto::Bias(&bias[first..])));
            multiply(patches, part, &weights[layout.offset(0, first)..], onto, &mut block);
            for (voxel, row) in block.chunks(part.width).enumerate() {
                // SAFETY: each task has columns of its own.
                unsafe { out.part(voxel * outputs + first, part.width) }.copy_from_slice(row);
            }
        });
        return y;
    }
    // A short sum takes more rows to outweigh the task's set-up.
    let rows = (ROWS * (256 / terms.len()).max(1)).min(voxels.div_ceil(4).next_multiple_of(TILE_ROWS));
    y.par_chunks_mut(rows * outputs).enumerate().for_each(|(task, y)| {
        let corners = geometry.corners(task * rows..task * rows + y.len() / outputs);
        let patches = Gathered { values: &x, rows: &corners[..], columns: &terms[..] };
        multiply(patches, layout, weights, bias.map_or(Onto::Zero, Onto::Bias), y);
    });
    y
}

pub fn spread_weights(geometry: &Geometry, kernel: Kernel) -> Vec<f32> {
    let inputs = geometry.inputs;
    Panels::new(geometry.outputs, geometry.terms()).pack(|output, term| kernel.at(term / inputs, term % inputs, output))
}

/// The input's gradient at any stride: each output voxel's share for its whole window, added into place.
pub fn spread(geometry: &Geometry, gradient: &[f32], weights: &[f32]) -> Vec<f32> {
    let Geometry { input, output, inputs, outputs, window, .. } = *geometry;
    let (strides, layout) = (geometry.strides(), Panels::new(outputs, geometry.terms()));
    // Undilated, the taps along the last side are one run of memory.
    let run = if window.dilation == 1 { window.size } else { 1 };
    let runs: Vec<usize> = geometry.tap_offsets().step_by(run).collect();
    // Windows overlap, so each task adds into a slab of its own: the padded planes under some output planes.
    let (per_slab, plane_voxels) = (output[0].div_ceil(8), output[1] * output[2]);
    let slabs_each = output[0].div_ceil(per_slab);
    let slab = |task: usize| {
        let (sample, first) = (task / slabs_each, task % slabs_each * per_slab);
        let count = per_slab.min(output[0] - first);
        let mut slab = vec![0.0; window.covered(count) * strides[1]];
        let mut shares = unwritten(ROWS * layout.width);
        let gradient =
            &gradient[(sample * output[0] + first) * plane_voxels * outputs..][..count * plane_voxels * outputs];
        for (values, corners) in
            gradient.chunks(ROWS * outputs).zip(geometry.corners(0..count * plane_voxels).chunks(ROWS))
        {
            let shares = &mut shares[..corners.len() * layout.width];
            multiply(
                Gathered { values, rows: Steps(corners.len(), outputs), columns: Steps(outputs, 1) },
                layout,
                weights,
                Onto::Zero,
                shares,
            );
            vectorized(
                #[inline(always)]
                || {
                    for (corner, shares) in corners.iter().zip(shares.chunks_exact(layout.width)) {
                        for (offset, share) in runs.iter().zip(shares.chunks_exact(run * inputs)) {
                            add_into(&mut slab[corner + offset..], share);
                        }
                    }
                },
            );
        }
        slab
    };
    let slabs: Vec<Vec<f32>> = (0..geometry.batch * slabs_each).into_par_iter().map(slab).collect();

    let mut dx = zeros(geometry.batch * input.iter().product::<usize>() * inputs);
    dx.par_chunks_mut(input[1] * input[2] * inputs).enumerate().for_each(|(plane, dx)| {
        let (sample, depth) = (plane / input[0], plane % input[0] + window.padding);
        for (index, slab) in slabs[sample * slabs_each..][..slabs_each].iter().enumerate() {
            let Some(within) = depth.checked_sub(index * per_slab * window.stride) else { break };
            let Some(padded) = slab.chunks(strides[1]).nth(within) else { continue };
            for (line, padded) in dx.chunks_mut(input[2] * inputs).zip(padded.chunks(strides[2]).skip(window.padding)) {
                add_into(line, &padded[window.padding * inputs..]);
            }
        }
    });
    dx
}

pub fn backward_weight(geometry: &Geometry, x: &[f32], gradient: &[f32]) -> Vec<f32> {
    const VOXELS: usize = 256;
    let (x, terms, outputs) = (geometry.padded(x), geometry.term_offsets(), geometry.outputs);
    let voxels = geometry.output_voxels();
    let by_term = sum_over(voxels.div_ceil(VOXELS), terms.len() * outputs, |block, onto, sum| {
        let corners = geometry.corners(block * VOXELS..voxels.min((block + 1) * VOXELS));
        let layout = Panels::new(corners.len(), outputs);
        let right = layout.pack_rows(&gradient[block * VOXELS * outputs..][..corners.len() * outputs]);
        sum.par_chunks_mut(ROWS * outputs).zip(terms.par_chunks(ROWS)).for_each(|(sum, rows)| {
            multiply(Gathered { values: &x, rows, columns: &corners[..] }, layout, &right, onto, sum);
        });
    });
    let (taps, mut by_output) = (geometry.window.taps(), unwritten(by_term.len()));
    // Sixteen outputs at a time read whole cache lines.
    by_output.par_chunks_mut(16 * terms.len()).enumerate().for_each(|(group, out)| {
        for (input, tap) in (0..geometry.inputs).flat_map(|input| (0..taps).map(move |tap| (input, tap))) {
            let values = &by_term[(tap * geometry.inputs + input) * outputs + 16 * group..];
            out.chunks_exact_mut(terms.len()).zip(values).for_each(|(out, &value)| out[input * taps + tap] = value);
        }
    });
    by_output
}
