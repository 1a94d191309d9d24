//! A line of voxels as a row for each channel, and the sums along those rows.

use pulp::Simd;

use crate::base::shuffle::{join, split};
use crate::base::simd::{lanes, read, store};
use crate::ops::Geometry;

/// Outputs computed at a time.
pub const OUTPUTS: usize = 4;

/// For each group of outputs and each term, that group's weights.
pub type Weights = Vec<[f32; OUTPUTS]>;

/// `weight` is given a term and an output.
pub fn grouped(terms: usize, outputs: usize, weight: impl Fn(usize, usize) -> f32) -> Weights {
    let of_term = |first: usize, term| std::array::from_fn(|lane| weight(term, (first + lane).min(outputs - 1)));
    (0..outputs).step_by(OUTPUTS).flat_map(|first| (0..terms).map(move |term| of_term(first, term))).collect()
}

/// How lines are laid out. At a stride, an input has a row for each channel of each of that many voxels.
#[derive(Clone, Copy)]
pub struct Rows {
    pub geometry: Geometry,
    /// The zeros before each input row, which are also the padding after the row before.
    lead: usize,
    input_row: usize,
    pub output_row: usize,
}

impl Rows {
    pub fn new(geometry: &Geometry) -> Self {
        let Geometry { input, output, window, .. } = *geometry;
        let [lead, length, output_row] =
            [window.padding.div_ceil(window.stride), input[2].div_ceil(window.stride), output[2]]
                .map(|length| length.next_multiple_of(lanes()));
        Self { geometry: *geometry, lead, input_row: lead + length, output_row }
    }

    pub fn input_line(&self) -> usize {
        self.geometry.window.stride * self.geometry.inputs * self.input_row
    }

    /// With rows for a whole last group of outputs.
    pub fn output_line(&self) -> usize {
        self.geometry.outputs.next_multiple_of(OUTPUTS) * self.output_row
    }

    /// Room for so many input lines, and for what the last one's sums read past its end.
    pub fn inputs(&self, lines: usize) -> Vec<f32> {
        vec![0.0; lines * self.input_line() + self.lead + self.output_row + self.geometry.window.reach()]
    }

    /// For each tap along a line and each input, where the first output finds it.
    pub fn terms(&self) -> impl Iterator<Item = usize> {
        let (Geometry { inputs, window, .. }, Self { lead, input_row, .. }) = (self.geometry, *self);
        (0..window.size * inputs).map(move |term| {
            let place = lead * window.stride + term / inputs * window.dilation - window.padding;
            (place % window.stride * inputs + term % inputs) * input_row + place / window.stride
        })
    }

    /// A line of one sample, by its place in the padded volume. It is empty in the padding.
    #[inline(always)]
    pub fn line<'a>(&self, sample: &'a [f32], place: [usize; 2]) -> &'a [f32] {
        let Geometry { input, inputs, window, .. } = self.geometry;
        let (a, b, length) =
            (place[0].wrapping_sub(window.padding), place[1].wrapping_sub(window.padding), input[2] * inputs);
        if a < input[0] && b < input[1] { &sample[(a * input[1] + b) * length..][..length] } else { &[] }
    }

    #[inline(always)]
    pub fn split<S: Simd>(&self, simd: S, line: &[f32], out: &mut [f32]) {
        if line.is_empty() {
            return out[..self.input_line()].fill(0.0);
        }
        split(simd, line, self.geometry.window.stride * self.geometry.inputs, (&mut out[self.lead..], self.input_row));
    }

    #[inline(always)]
    pub fn join<S: Simd>(&self, simd: S, rows: &[f32], bias: &[f32], line: &mut [f32]) {
        join(simd, (rows, self.output_row), bias, line);
    }

    /// The rows of one group of outputs.
    #[inline(always)]
    pub fn sum<S: Simd>(&self, simd: S, values: &[f32], terms: &Terms, weights: &[[f32; OUTPUTS]], out: &mut [f32]) {
        let (length, mut at) = (self.output_row, 0);
        while at < length {
            let (values, out) = (&values[at..], (&mut out[at..], length));
            at += match (length - at) / S::F32_LANES {
                1 => terms.sum::<S, 1>(simd, values, weights, out),
                // A third vector would push a sum out of AVX2's registers.
                3 | 5.. if const { S::REGISTER_COUNT >= 32 } => terms.sum::<S, 3>(simd, values, weights, out),
                _ => terms.sum::<S, 2>(simd, values, weights, out),
            };
        }
    }
}

/// Where each term of a sum lies.
pub struct Terms {
    offsets: Vec<usize>,
    furthest: usize,
}

impl FromIterator<usize> for Terms {
    fn from_iter<I: IntoIterator<Item = usize>>(offsets: I) -> Self {
        let offsets = Vec::from_iter(offsets);
        Self { furthest: offsets.iter().copied().fold(0, usize::max), offsets }
    }
}

impl Terms {
    pub fn count(&self) -> usize {
        self.offsets.len()
    }

    /// Gives how many voxels that was.
    #[inline(always)]
    fn sum<S: Simd, const VECTORS: usize>(
        &self,
        simd: S,
        values: &[f32],
        weights: &[[f32; OUTPUTS]],
        (out, stride): (&mut [f32], usize),
    ) -> usize {
        let span = VECTORS * S::F32_LANES;
        let (values, mut sums) = (values[..self.furthest + span].as_ptr(), [[simd.splat_f32s(0.0); VECTORS]; OUTPUTS]);
        for (&offset, weights) in self.offsets.iter().zip(weights) {
            let mut under = [simd.splat_f32s(0.0); VECTORS];
            for (vector, under) in under.iter_mut().enumerate() {
                // SAFETY: the slice above reaches a whole span past the furthest term.
                *under = unsafe { read::<S>(values.add(offset + vector * S::F32_LANES)) };
            }
            for (sums, &weight) in sums.iter_mut().zip(weights) {
                for (sum, &under) in sums.iter_mut().zip(&under) {
                    *sum = simd.mul_add_e_f32s(simd.splat_f32s(weight), under, *sum);
                }
            }
        }
        for (output, sums) in sums.iter().enumerate() {
            let out = &mut out[output * stride..][..span];
            for (vector, &sum) in sums.iter().enumerate() {
                store::<S>(&mut out[vector * S::F32_LANES..], sum);
            }
        }
        span
    }
}
