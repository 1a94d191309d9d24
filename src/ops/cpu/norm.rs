//! Per-channel statistics, and the scale, shift and leaky ReLU that follow from them.

use std::marker::PhantomData;

use pulp::Simd;
use rayon::prelude::*;

use super::TASK;
use crate::base::simd::{load, store, with_simd};
use crate::base::vectorized;

/// Values in one pass of an inner loop: whole voxels and whole vectors.
fn span(channels: usize) -> usize {
    let whole_vectors = channels * (16 >> channels.trailing_zeros().min(4));
    whole_vectors * (128 / whole_vectors).max(1)
}

fn task_length(channels: usize) -> usize {
    TASK.next_multiple_of(span(channels))
}

/// Adds up the entries of a span that belong to each channel.
fn per_channel(sums: &[f32], channels: usize) -> impl Iterator<Item = f64> {
    (0..channels).map(move |channel| sums[channel..].iter().step_by(channels).map(|&sum| f64::from(sum)).sum())
}

/// The mean and biased variance of each channel, in each of `groups` equal parts of `x`.
pub fn moments(x: &[f32], groups: usize, channels: usize) -> (Vec<f32>, Vec<f32>) {
    let span = span(channels);
    // Two passes over a block that is in cache, then f64 across blocks: a small spread about a large mean survives.
    let of_block = |block: &[f32]| {
        let count = (block.len() / channels) as f64;
        let (mut sums, mut squares) = (vec![0.0; span], vec![0.0; span]);
        vectorized(
            #[inline(always)]
            || {
                block.chunks(span).for_each(|row| super::add_into(&mut sums, row));
                let centres = per_channel(&sums, channels)
                    .map(|sum| (sum / count) as f32)
                    .collect::<Vec<_>>()
                    .repeat(span / channels);
                sums.fill(0.0);
                for row in block.chunks(span) {
                    for (((sum, square), value), centre) in sums.iter_mut().zip(&mut squares).zip(row).zip(&centres) {
                        *sum += value - centre;
                        *square += (value - centre) * (value - centre);
                    }
                }
                let about_centres = per_channel(&sums, channels).zip(per_channel(&squares, channels)).zip(&centres);
                let about_zero = |((sum, square), &centre): ((f64, f64), &f32)| {
                    let centre = f64::from(centre);
                    [sum + count * centre, square + centre * (2.0 * sum + count * centre)]
                };
                about_centres.map(about_zero).collect::<Vec<_>>()
            },
        )
    };
    let of_group = |x: &[f32]| {
        let blocks: Vec<Vec<[f64; 2]>> = x.par_chunks(task_length(channels)).map(of_block).collect();
        let count = (x.len() / channels) as f64;
        (0..channels).map(move |channel| {
            let [mean, square] =
                [0, 1].map(|power| blocks.iter().map(|block| block[channel][power]).sum::<f64>() / count);
            let variance = square - mean * mean;
            (mean as f32, if variance < 0.0 { 0.0 } else { variance as f32 })
        })
    };
    x.chunks(x.len() / groups).flat_map(of_group).unzip()
}

/// A norm's numbers. `mean` and `inverse_spread` have a row of channels for each group of samples.
pub struct Channels {
    pub count: usize,
    pub mean: Vec<f32>,
    pub inverse_spread: Vec<f32>,
    pub weight: Vec<f32>,
    pub bias: Vec<f32>,
}

/// One group's `z = (x - mean) · scale + bias`, repeated to a span.
pub struct Coefficients {
    pub mean: Vec<f32>,
    pub scale: Vec<f32>,
    pub bias: Vec<f32>,
}

/// `leaky_relu(norm(x))`.
pub struct Gate {
    pub channels: usize,
    pub slope: f32,
    pub groups: Vec<Coefficients>,
    inverse_spread: Vec<f32>,
}

/// For each group and channel, sums of the gradient at the norm's output.
pub struct GradientSums {
    pub plain: Vec<f32>,
    /// Weighted by the standardised input.
    pub by_standard: Vec<f32>,
}

impl Gate {
    pub fn new(Channels { count, mean, inverse_spread, weight, bias }: Channels, slope: f32) -> Self {
        let repeats = span(count) / count;
        let group = |(mean, inverse): (&[f32], &[f32])| Coefficients {
            mean: mean.repeat(repeats),
            scale: inverse
                .iter()
                .zip(&weight)
                .map(|(inverse, weight)| inverse * weight)
                .collect::<Vec<_>>()
                .repeat(repeats),
            bias: bias.repeat(repeats),
        };
        let groups = mean.chunks(count).zip(inverse_spread.chunks(count)).map(group).collect();
        Self { channels: count, slope, groups, inverse_spread }
    }

    /// Makes `out` from `x` and `other`, a vector at a time on all cores. Without `x`, that is what `out` holds.
    fn map<F: Formula>(&self, x: Option<&[f32]>, other: &[f32], out: &mut [f32], corrections: &[[Vec<f32>; 2]]) {
        let (length, task, slope) = (out.len() / self.groups.len(), task_length(self.channels), self.slope);
        out.par_chunks_mut(length).zip(&self.groups).enumerate().for_each(|(group, (out, coefficients))| {
            let [offset, tilt] = corrections.get(group).map_or([&coefficients.mean; 2], <[_; 2]>::each_ref).map(Vec::as_slice);
            out.par_chunks_mut(task).enumerate().for_each(|(index, out)| {
                let place = group * length + index * task..group * length + index * task + out.len();
                let (x, other, formula) = (x.map(|x| &x[place.clone()]), other.get(place).unwrap_or_default(), PhantomData);
                with_simd!([F: Formula] [F]
                |simd, x: Option<&'a [f32]>, other: &'a [f32], out: &'a mut [f32], coefficients: &'a Coefficients, offset: &'a [f32], tilt: &'a [f32], slope: f32, formula: PhantomData<F>| -> () {
                    let (span, _) = (coefficients.mean.len(), formula);
                    for row in (0..out.len()).step_by(span) {
                        for at in (0..span.min(out.len() - row)).step_by(S::F32_LANES) {
                            let value = load(simd, &x.unwrap_or(out)[row + at..]);
                            let (centred, z, scale) = coefficients.applied(simd, at, value);
                            let passed = gated(simd, z, if F::PASSES_GRADIENT { load(simd, &other[row + at..]) } else { z }, slope);
                            let correction = simd.mul_add_e_f32s(centred, load(simd, &tilt[at..]), load(simd, &offset[at..]));
                            store::<S>(&mut out[row + at..], F::result(simd, passed, scale, correction));
                        }
                    }
                });
            });
        });
    }

    pub fn forward(&self, x: Option<&[f32]>, out: &mut [f32]) {
        self.map::<Forward>(x, &[], out, &[]);
    }

    /// `gradient` is for this gate's output.
    pub fn gradient_sums(&self, x: &[f32], gradient: &[f32]) -> GradientSums {
        let (length, task, slope) = (x.len() / self.groups.len(), task_length(self.channels), self.slope);
        let (mut plain, mut by_centred) = (Vec::new(), Vec::new());
        for (coefficients, (x, gradient)) in self.groups.iter().zip(x.chunks(length).zip(gradient.chunks(length))) {
            let of_block = |(x, gradient): (&[f32], &[f32])| {
                let sums = with_simd!(|simd,
                                       x: &'a [f32],
                                       gradient: &'a [f32],
                                       coefficients: &'a Coefficients,
                                       slope: f32|
                 -> [Vec<f32>; 2] {
                    let span = coefficients.mean.len();
                    let (mut plain, mut by_centred) = (vec![0.0; span], vec![0.0; span]);
                    for (x, gradient) in x.chunks(span).zip(gradient.chunks(span)) {
                        for at in (0..x.len()).step_by(S::F32_LANES) {
                            let (centred, z, _) = coefficients.applied(simd, at, load(simd, &x[at..]));
                            let passed = gated(simd, z, load(simd, &gradient[at..]), slope);
                            let (plain, by_centred) = (&mut plain[at..], &mut by_centred[at..]);
                            store::<S>(plain, simd.add_f32s(passed, load(simd, plain)));
                            store::<S>(by_centred, simd.mul_add_e_f32s(passed, centred, load(simd, by_centred)));
                        }
                    }
                    [plain, by_centred]
                });
                sums.map(|sums| per_channel(&sums, self.channels).collect::<Vec<_>>())
            };
            let blocks: Vec<_> = x.par_chunks(task).zip(gradient.par_chunks(task)).map(of_block).collect();
            for (kind, totals) in [&mut plain, &mut by_centred].into_iter().enumerate() {
                totals
                    .extend((0..self.channels).map(|c| blocks.iter().map(|block| block[kind][c]).sum::<f64>() as f32));
            }
        }
        GradientSums {
            plain,
            by_standard: by_centred.iter().zip(&self.inverse_spread).map(|(sum, inverse)| sum * inverse).collect(),
        }
    }

    /// The input's gradient. `sums` are given where the statistics came from `x` itself. Without `gradient`, it
    /// is only the part that comes through those statistics.
    pub fn backward(&self, x: Option<&[f32]>, gradient: Option<&[f32]>, sums: Option<&GradientSums>, out: &mut [f32]) {
        let (channels, count) = (self.channels, (out.len() / self.groups.len() / self.channels) as f32);
        let of_group = |group: usize| -> [Vec<f32>; 2] {
            let means = |sums: &GradientSums, at: usize| {
                (sums.plain[at] / count, sums.by_standard[at] * self.inverse_spread[at] / count)
            };
            let each = (0..span(channels))
                .map(|i| sums.map_or((0.0, 0.0), |sums| means(sums, group * channels + i % channels)));
            each.unzip::<_, _, Vec<_>, Vec<_>>().into()
        };
        let corrections: Vec<_> = (0..self.groups.len()).map(of_group).collect();
        match gradient {
            Some(gradient) => self.map::<Backward>(x, gradient, out, &corrections),
            None => self.map::<ThroughStatistics>(x, &[], out, &corrections),
        }
    }
}

/// What [`Gate::map`] makes of a value. Whatever a formula does not use is never computed.
trait Formula {
    /// Whether the ReLU lets the gradient through, or the value itself.
    const PASSES_GRADIENT: bool = false;
    fn result<S: Simd>(simd: S, passed: S::f32s, scale: S::f32s, correction: S::f32s) -> S::f32s;
}

struct Forward;
struct Backward;
struct ThroughStatistics;

impl Formula for Forward {
    #[inline(always)]
    fn result<S: Simd>(_: S, passed: S::f32s, _: S::f32s, _: S::f32s) -> S::f32s {
        passed
    }
}

impl Formula for Backward {
    const PASSES_GRADIENT: bool = true;

    #[inline(always)]
    fn result<S: Simd>(simd: S, passed: S::f32s, scale: S::f32s, correction: S::f32s) -> S::f32s {
        simd.mul_f32s(scale, simd.sub_f32s(passed, correction))
    }
}

impl Formula for ThroughStatistics {
    #[inline(always)]
    fn result<S: Simd>(simd: S, _: S::f32s, scale: S::f32s, correction: S::f32s) -> S::f32s {
        simd.mul_f32s(scale, simd.neg_f32s(correction))
    }
}

/// `value` where `z` is above zero, and elsewhere that times `slope`.
#[inline(always)]
pub fn gated<S: Simd>(simd: S, z: S::f32s, value: S::f32s, slope: f32) -> S::f32s {
    simd.select_f32s(
        simd.greater_than_f32s(z, simd.splat_f32s(0.0)),
        value,
        simd.mul_f32s(value, simd.splat_f32s(slope)),
    )
}

impl Coefficients {
    /// For the vector at `at` in a span: less its mean, through the norm, and the norm's scale.
    #[inline(always)]
    pub fn applied<S: Simd>(&self, simd: S, at: usize, x: S::f32s) -> (S::f32s, S::f32s, S::f32s) {
        let (centred, scale) = (simd.sub_f32s(x, load(simd, &self.mean[at..])), load(simd, &self.scale[at..]));
        (centred, simd.add_f32s(simd.mul_f32s(centred, scale), load(simd, &self.bias[at..])), scale)
    }
}
