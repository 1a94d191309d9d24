//! Per-channel statistics, and the scale, shift and leaky ReLU that follow from them.

use rayon::prelude::*;

use super::{TASK, zeros};
use crate::base::vectorized;

/// Values in one pass of an inner loop: whole voxels, and enough of them to fill vectors when channels are few.
fn span(channels: usize) -> usize {
    channels * (256 / channels).max(1).next_power_of_two()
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

    /// Calls `row` for each span of `x` and `out`, with its group's number, on all cores.
    #[inline(always)]
    fn each_row(&self, x: &[f32], out: &mut [f32], row: impl Fn(usize, &[f32], &mut [f32]) + Sync) {
        let (length, task, span) = (x.len() / self.groups.len(), task_length(self.channels), span(self.channels));
        for (group, (x, out)) in x.chunks(length).zip(out.chunks_mut(length)).enumerate() {
            x.par_chunks(task).zip(out.par_chunks_mut(task)).for_each(|(x, out)| {
                vectorized(
                    #[inline(always)]
                    || {
                        for (x, out) in x.chunks(span).zip(out.chunks_mut(span)) {
                            row(group, x, out);
                        }
                    },
                );
            });
        }
    }

    pub fn forward(&self, x: &[f32]) -> Vec<f32> {
        let (mut y, slope) = (zeros(x.len()), self.slope);
        self.each_row(
            x,
            &mut y,
            #[inline(always)]
            |group, x, y| {
                let ([mean, scale, bias], y) = (self.groups[group].first(x.len()), &mut y[..x.len()]);
                for i in 0..x.len() {
                    let z = (x[i] - mean[i]) * scale[i] + bias[i];
                    y[i] = z * if z > 0.0 { 1.0 } else { slope };
                }
            },
        );
        y
    }

    /// `gradient` is for this gate's output.
    pub fn gradient_sums(&self, x: &[f32], gradient: &[f32]) -> GradientSums {
        let (length, task, span) = (x.len() / self.groups.len(), task_length(self.channels), span(self.channels));
        let (mut plain, mut by_centred, slope) = (Vec::new(), Vec::new(), self.slope);
        for (coefficients, (x, gradient)) in self.groups.iter().zip(x.chunks(length).zip(gradient.chunks(length))) {
            let of_block = |(x, gradient): (&[f32], &[f32])| {
                let (mut plain, mut by_centred) = (vec![0.0; span], vec![0.0; span]);
                vectorized(
                    #[inline(always)]
                    || {
                        for (x, gradient) in x.chunks(span).zip(gradient.chunks(span)) {
                            let ([mean, scale, bias], gradient) = (coefficients.first(x.len()), &gradient[..x.len()]);
                            let (plain, by_centred) = (&mut plain[..x.len()], &mut by_centred[..x.len()]);
                            for i in 0..x.len() {
                                let centred = x[i] - mean[i];
                                let passed = gradient[i] * if centred * scale[i] + bias[i] > 0.0 { 1.0 } else { slope };
                                plain[i] += passed;
                                by_centred[i] += passed * centred;
                            }
                        }
                    },
                );
                [plain, by_centred].map(|sums| per_channel(&sums, self.channels).collect::<Vec<_>>())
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

    /// Turns the output's gradient into the input's. `sums` are given where the statistics came from `x` itself.
    pub fn backward(&self, x: &[f32], gradient: &mut [f32], sums: Option<&GradientSums>) {
        let (channels, slope) = (self.channels, self.slope);
        let count = (x.len() / self.groups.len() / channels) as f32;
        let of_group = |group: usize| -> (Vec<f32>, Vec<f32>) {
            let means = |sums: &GradientSums, at: usize| {
                (sums.plain[at] / count, sums.by_standard[at] * self.inverse_spread[at] / count)
            };
            (0..span(channels))
                .map(|i| sums.map_or((0.0, 0.0), |sums| means(sums, group * channels + i % channels)))
                .unzip()
        };
        let corrections: Vec<_> = (0..self.groups.len()).map(of_group).collect();
        self.each_row(
            x,
            gradient,
            #[inline(always)]
            |group, x, gradient| {
                let ([mean, scale, bias], gradient) = (self.groups[group].first(x.len()), &mut gradient[..x.len()]);
                let (offset, tilt) = (&corrections[group].0[..x.len()], &corrections[group].1[..x.len()]);
                for i in 0..x.len() {
                    let centred = x[i] - mean[i];
                    let passed = gradient[i] * if centred * scale[i] + bias[i] > 0.0 { 1.0 } else { slope };
                    gradient[i] = scale[i] * (passed - offset[i] - centred * tilt[i]);
                }
            },
        );
    }
}

impl Coefficients {
    #[inline(always)]
    fn first(&self, count: usize) -> [&[f32]; 3] {
        [&self.mean[..count], &self.scale[..count], &self.bias[..count]]
    }
}
