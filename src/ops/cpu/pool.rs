//! Max-pool over normalised values. A leaky ReLU keeps their order, so it is applied to the winners alone.

use pulp::Simd;
use rayon::prelude::*;

use super::lanes::{load, store, with_simd};
use super::norm::{Coefficients, Gate};
use super::zeros;
use crate::ops::Window;

/// The pooled values and, if `traced`, the voxel of its sample that each came from.
pub fn forward(
    x: &[f32],
    input: [usize; 3],
    output: [usize; 3],
    window: Window,
    gate: &Gate,
    traced: bool,
) -> (Vec<f32>, Vec<u32>) {
    let (channels, slope) = (gate.channels, gate.slope);
    let (sample_length, line_length) = (input.iter().product::<usize>() * channels, output[2] * channels);
    let lines = x.len() / sample_length * output[0] * output[1];
    let (mut y, mut winners) = (zeros(lines * line_length), zeros(if traced { lines * line_length } else { lines }));
    let winner_lines = winners.par_chunks_mut(if traced { line_length } else { 1 });
    y.par_chunks_mut(line_length).zip(winner_lines).enumerate().for_each(|(line, (y, winners))| {
        let (sample, a, b) = (line / output[1] / output[0], line / output[1] % output[0], line % output[1]);
        let under = |at, side| (0..window.size).filter_map(move |tap| window.source(at, tap, side));
        let starts: Vec<usize> =
            under(a, input[0]).flat_map(|a| under(b, input[1]).map(move |b| (a * input[1] + b) * input[2])).collect();
        let coefficients = &gate.groups[sample % gate.groups.len()];
        let line = Line {
            x: &x[sample * sample_length..],
            starts: &starts,
            side: input[2],
            window,
            channels,
            coefficients,
            slope,
        };
        with_simd!(|simd, line: Line<'a>, y: &'a mut [f32], winners: &'a mut [f32], traced: bool| -> () {
            if traced { line.pool::<S, true>(simd, y, winners) } else { line.pool::<S, false>(simd, y, winners) }
        });
    });
    (y, if traced { bytemuck::cast_vec(winners) } else { Vec::new() })
}

/// The input lines under one line of outputs.
struct Line<'a> {
    x: &'a [f32],
    /// The first voxel of each, in scan order.
    starts: &'a [usize],
    side: usize,
    window: Window,
    channels: usize,
    coefficients: &'a Coefficients,
    slope: f32,
}

impl Line<'_> {
    #[inline(always)]
    fn pool<S: Simd, const TRACED: bool>(&self, simd: S, y: &mut [f32], winners: &mut [f32]) {
        for (at, y) in y.chunks_mut(self.channels).enumerate() {
            let first = at * self.window.stride;
            let along = first.saturating_sub(self.window.padding)
                ..self.side.min(first + self.window.size - self.window.padding);
            let winners = if TRACED { &mut winners[at * self.channels..][..self.channels] } else { &mut [] };
            let mut channel = 0;
            // Several vectors at once hide the latency of each one's running maximum.
            while channel < self.channels {
                channel += match (self.channels - channel).div_ceil(S::F32_LANES) {
                    1 => self.window::<S, 1, TRACED>(simd, along.clone(), channel, y, winners),
                    3 => self.window::<S, 3, TRACED>(simd, along.clone(), channel, y, winners),
                    _ => self.window::<S, 2, TRACED>(simd, along.clone(), channel, y, winners),
                };
            }
        }
    }

    /// Pools `VECTORS` vectors of channels, and returns how many channels that is.
    #[inline(always)]
    fn window<S: Simd, const VECTORS: usize, const TRACED: bool>(
        &self,
        simd: S,
        along: std::ops::Range<usize>,
        channel: usize,
        y: &mut [f32],
        winners: &mut [f32],
    ) -> usize {
        let Coefficients { mean, scale, bias } = self.coefficients;
        let voxel_bits = |voxel: usize| f32::from_bits(voxel as u32);
        let mut best = [simd.splat_f32s(f32::NEG_INFINITY); VECTORS];
        let mut winner = [simd.splat_f32s(voxel_bits(self.starts[0] + along.start)); VECTORS];
        let mut factor = best;
        for vector in 0..VECTORS {
            factor[vector] = load(simd, &scale[channel + vector * S::F32_LANES..]);
        }
        // Only the sign of the scale decides the order. Rounding could merge two values, so it is applied later.
        let mut flip = factor;
        for flip in &mut flip {
            *flip = simd.and_f32s(*flip, simd.splat_f32s(-0.0));
        }
        for start in self.starts {
            for voxel in start + along.start..start + along.end {
                let values = &self.x[voxel * self.channels + channel..];
                for vector in 0..VECTORS {
                    let value = simd.xor_f32s(load(simd, &values[vector * S::F32_LANES..]), flip[vector]);
                    if TRACED {
                        let better = simd.greater_than_f32s(value, best[vector]);
                        winner[vector] = simd.select_f32s(better, simd.splat_f32s(voxel_bits(voxel)), winner[vector]);
                    }
                    best[vector] = simd.max_f32s(best[vector], value);
                }
            }
        }
        for vector in 0..VECTORS {
            let at = channel + vector * S::F32_LANES;
            let centred = simd.sub_f32s(simd.xor_f32s(best[vector], flip[vector]), load(simd, &mean[at..]));
            let z = simd.add_f32s(simd.mul_f32s(centred, factor[vector]), load(simd, &bias[at..]));
            let above = simd.greater_than_f32s(z, simd.splat_f32s(0.0));
            store::<S>(&mut y[at..], simd.select_f32s(above, z, simd.mul_f32s(z, simd.splat_f32s(self.slope))));
            if TRACED {
                store::<S>(&mut winners[at..], winner[vector]);
            }
        }
        VECTORS * S::F32_LANES
    }
}

/// Gives each pooled value's gradient to the voxel that won.
pub fn backward(
    gradient: &[f32],
    winners: &[u32],
    input: [usize; 3],
    output: [usize; 3],
    channels: usize,
    window: Window,
) -> Vec<f32> {
    let (plane_voxels, pooled_plane) = (input[1] * input[2], output[1] * output[2] * channels);
    let mut dx = zeros(gradient.len() / pooled_plane / output[0] * input[0] * plane_voxels * channels);
    // Windows overlap, so a task owns some input planes and looks through every output plane that reaches them.
    let planes = input[0].div_ceil(8);
    dx.par_chunks_mut(input[0] * plane_voxels * channels).enumerate().for_each(|(sample, dx)| {
        dx.par_chunks_mut(planes * plane_voxels * channels).enumerate().for_each(|(slab, dx)| {
            let owned = slab * planes..(slab + 1) * planes;
            let reaches = |&at: &usize| {
                (0..window.size).any(|tap| window.source(at, tap, input[0]).is_some_and(|plane| owned.contains(&plane)))
            };
            for at in (0..output[0]).filter(reaches) {
                let pooled = (sample * output[0] + at) * pooled_plane..(sample * output[0] + at + 1) * pooled_plane;
                for (gradient, winners) in
                    gradient[pooled.clone()].chunks(channels).zip(winners[pooled].chunks(channels))
                {
                    for (channel, (share, &voxel)) in gradient.iter().zip(winners).enumerate() {
                        let offset =
                            (voxel as usize * channels + channel).wrapping_sub(owned.start * plane_voxels * channels);
                        if let Some(out) = dx.get_mut(offset) {
                            *out += share;
                        }
                    }
                }
            }
        });
    });
    dx
}
