//! Convolution with too few channels to fill a vector. Here a vector holds neighbouring voxels of one channel.

use pulp::Simd;
use rayon::prelude::*;

use super::conv::Kernel;
use super::lanes::{store, with_simd};
use super::matmul::Panels;
use super::unwritten;
use crate::ops::Geometry;

/// Outputs and vectors computed at a time. A third vector would push a sum out of AVX2's registers.
const OUTPUTS: usize = 4;
const VECTORS: usize = 2;
const MOST_OUTPUTS: usize = 2 * OUTPUTS;
/// The most voxels that those vectors hold in any instruction set.
const SPAN: usize = VECTORS * 16;
/// Output planes in a task.
const PLANES: usize = 8;

impl Geometry {
    /// With more terms than these Winograd's method wins, and a short line would leave the vectors half empty.
    pub(super) fn is_narrow(&self) -> bool {
        // So few channels fill no more of a wider vector, so that method gains nothing from one and this form does.
        let lanes = Panels::new(1, 1).padded_width.max(8);
        self.outputs <= MOST_OUTPUTS && self.terms() <= 108 * lanes / 8 && self.output[2] >= 20
    }
}

/// For each group of outputs, for each tap and input, that group's weights.
pub fn weights(geometry: &Geometry, kernel: Kernel) -> Vec<[f32; OUTPUTS]> {
    let Geometry { inputs, outputs, window, .. } = *geometry;
    let of_group = |first: usize| {
        (0..window.taps() * inputs).map(move |term| {
            std::array::from_fn(|lane| kernel.at(term / inputs, term % inputs, (first + lane).min(outputs - 1)))
        })
    };
    (0..outputs).step_by(OUTPUTS).flat_map(of_group).collect()
}

/// The padded input under some output planes, as `(x, y, channel, phase, z)`. A phase is every `stride`th voxel.
struct Slab {
    geometry: Geometry,
    values: Vec<f32>,
    /// From one plane, line, channel and phase to the next.
    strides: [usize; 4],
}

impl Slab {
    fn new(geometry: &Geometry) -> Self {
        let Geometry { input, inputs, window, .. } = *geometry;
        let phase = (input[2] + 2 * window.padding).div_ceil(window.stride);
        let line = inputs * window.stride * phase;
        let strides = [(input[1] + 2 * window.padding) * line, line, window.stride * phase, phase];
        let planes = (PLANES - 1) * window.stride + window.reach() + 1;
        Self { geometry: *geometry, values: vec![0.0; planes * strides[0] + SPAN], strides }
    }

    /// The offset of each tap and input from its window's corner.
    fn terms(&self) -> Vec<usize> {
        let (Geometry { inputs, window, .. }, [plane, line, channel, phase]) = (self.geometry, self.strides);
        let of_tap = |tap: usize| {
            let [a, b, c] = window.place(tap).map(|index| index * window.dilation);
            let start = a * plane + b * line + c % window.stride * phase + c / window.stride;
            (0..inputs).map(move |input| start + input * channel)
        };
        (0..window.taps()).flat_map(of_tap).collect()
    }

    /// Takes in what lies under `count` output planes from the `first`. The padding along the lines stays zero.
    #[inline(always)]
    fn fill(&mut self, sample: &[f32], first: usize, count: usize) {
        let (Geometry { input, inputs, window, .. }, [plane, line, channel, phase]) = (self.geometry, self.strides);
        let (stride, padding, length) = (window.stride, window.padding, input[2] * inputs);
        let planes = self.values.chunks_mut(plane).take((count - 1) * stride + window.reach() + 1);
        for (depth, out) in (first * stride..).zip(planes) {
            let Some(index) = depth.checked_sub(padding).filter(|&index| index < input[0]) else {
                out.fill(0.0);
                continue;
            };
            let lines = sample[index * input[1] * length..].chunks(length).take(input[1]);
            for (out, values) in out.chunks_mut(line).skip(padding).zip(lines) {
                for (start, value) in (0..stride.min(input[2])).flat_map(|z| (0..inputs).map(move |input| (z, input))) {
                    let place = value * channel + (start + padding) % stride * phase + (start + padding) / stride;
                    let (out, values) = (&mut out[place..], &values[start * inputs + value..]);
                    // With a constant step, the compiler shuffles whole vectors.
                    match stride * inputs {
                        1 => every(1, values, out),
                        2 => every(2, values, out),
                        4 => every(4, values, out),
                        8 => every(8, values, out),
                        step => every(step, values, out),
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn every(step: usize, values: &[f32], out: &mut [f32]) {
    let whole = values.chunks_exact(step);
    if let Some(&last) = whole.remainder().first() {
        out[whole.len()] = last;
    }
    out.iter_mut().zip(whole).for_each(|(out, values)| *out = values[0]);
}

pub fn forward(geometry: &Geometry, x: &[f32], weights: &[[f32; OUTPUTS]], bias: Option<&[f32]>) -> Vec<f32> {
    let Geometry { batch, output, outputs, .. } = *geometry;
    let (plane, terms) = (output[1] * output[2] * outputs, Slab::new(geometry).terms());
    let bias: Vec<f32> =
        (0..outputs + OUTPUTS).map(|output| *bias.and_then(|all| all.get(output)).unwrap_or(&0.0)).collect();
    let (mut y, terms, bias) = (unwritten(batch * output[0] * plane), terms.as_slice(), bias.as_slice());
    y.par_chunks_mut(output[0] * plane).zip(x.par_chunks(x.len() / batch)).for_each(|(y, sample)| {
        let tasks = y.par_chunks_mut(PLANES * plane).enumerate().with_min_len(2);
        tasks.for_each_init(|| Slab::new(geometry), |slab, (task, y)| {
            with_simd!([] []
            |simd, slab: &'a mut Slab, sample: &'a [f32], task: usize, terms: &'a [usize], weights: &'a [[f32; OUTPUTS]], bias: &'a [f32], y: &'a mut [f32]| -> () {
                let Geometry { output, outputs, window, .. } = slab.geometry;
                slab.fill(sample, task * PLANES, y.len() / (output[1] * output[2] * outputs));
                for (index, y) in y.chunks_mut(output[2] * outputs).enumerate() {
                    let corner = (index / output[1] * slab.strides[0] + index % output[1] * slab.strides[1]) * window.stride;
                    line(simd, &slab.values[corner..], terms, weights, bias, (y, outputs));
                }
            });
        });
    });
    y
}

#[inline(always)]
fn line<S: Simd>(
    simd: S,
    values: &[f32],
    terms: &[usize],
    weights: &[[f32; OUTPUTS]],
    bias: &[f32],
    (y, outputs): (&mut [f32], usize),
) {
    let (span, furthest) = (VECTORS * S::F32_LANES, terms.iter().copied().fold(0, usize::max));
    let mut rows = [[0.0; SPAN]; MOST_OUTPUTS];
    for (block, y) in y.chunks_mut(span * outputs).enumerate() {
        let values = values[block * span..][..furthest + span].as_ptr();
        for (first, weights) in (0..outputs).step_by(OUTPUTS).zip(weights.chunks(terms.len())) {
            let mut sums = [[simd.splat_f32s(0.0); VECTORS]; OUTPUTS];
            for (&offset, weights) in terms.iter().zip(weights) {
                // SAFETY: the slice above reaches a whole span past the furthest term.
                let under = unsafe { values.add(offset).cast::<[S::f32s; VECTORS]>().read_unaligned() };
                for output in 0..OUTPUTS {
                    let weight = simd.splat_f32s(weights[output]);
                    for vector in 0..VECTORS {
                        sums[output][vector] = simd.mul_add_e_f32s(weight, under[vector], sums[output][vector]);
                    }
                }
            }
            for output in 0..OUTPUTS {
                for vector in 0..VECTORS {
                    let sum = simd.add_f32s(sums[output][vector], simd.splat_f32s(bias[first + output]));
                    store::<S>(&mut rows[first + output][vector * S::F32_LANES..], sum);
                }
            }
        }
        match outputs {
            4 => interleave(4, &rows, y),
            8 => interleave(8, &rows, y),
            _ => interleave(outputs, &rows, y),
        }
    }
}

/// With a constant number of channels, the compiler shuffles whole vectors.
#[inline(always)]
fn interleave(channels: usize, rows: &[[f32; SPAN]; MOST_OUTPUTS], y: &mut [f32]) {
    for (voxel, y) in (0..SPAN).zip(y.chunks_exact_mut(channels)) {
        for channel in 0..channels {
            y[channel] = rows[channel][voxel];
        }
    }
}
