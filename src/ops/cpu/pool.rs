//! Max-pool over normalised values. A leaky ReLU keeps their order, so it is applied to the winners alone.

use std::ops::Range;

use pulp::Simd;
use rayon::prelude::*;

use super::norm::{Coefficients, Gate, gated};
use crate::base::simd::{load, prefetch, read, store, with_simd};
use crate::base::unwritten;
use crate::ops::{Geometry, Window};

/// For each pooled value, the voxel of its sample that it came from, and the input there.
type Traced = (Vec<u32>, Vec<f32>);

/// The inputs under one output, along a side of that length.
#[inline(always)]
fn under(Window { size, stride, padding, .. }: Window, output: usize, side: usize) -> Range<usize> {
    (output * stride).saturating_sub(padding)..side.min(output * stride + size - padding)
}

pub fn forward(
    x: &[f32],
    &Geometry { input, output, window, .. }: &Geometry,
    gate: &Gate,
    traced: bool,
) -> (Vec<f32>, Option<Traced>) {
    let (channels, slope) = (gate.channels, gate.slope);
    let (sample_length, line_length) = (input.iter().product::<usize>() * channels, output[2] * channels);
    let (lines, trace_length) = (x.len() / sample_length * output[0] * output[1], if traced { line_length } else { 1 });
    let [mut y, mut voxels, mut inputs] =
        [line_length, trace_length, trace_length].map(|length| unwritten(lines * length));
    let traces = voxels.par_chunks_mut(trace_length).zip(inputs.par_chunks_mut(trace_length));
    // With room for whole vectors to be read and written at the last voxel.
    let buffers = || ([0, 1].map(|_| vec![0.0; input[2] * channels + 16]), Vec::new());
    let tasks = y.par_chunks_mut(line_length).zip(traces).enumerate().with_min_len(output[1].div_ceil(2));
    tasks.for_each_init(buffers, |(columns, starts), (line, (y, (voxels, inputs)))| {
        let (sample, a, b) = (line / output[1] / output[0], line / output[1] % output[0], line % output[1]);
        starts.clear();
        for a in under(window, a, input[0]) {
            starts.extend(under(window, b, input[1]).map(|b| (a * input[1] + b) * input[2]));
        }
        let coefficients = &gate.groups[sample % gate.groups.len()];
        let line =
            Line { x: &x[sample * sample_length..], starts, side: input[2], window, channels, coefficients, slope };
        let out = [y, voxels, inputs];
        with_simd!(|simd,
                    line: Line<'a>,
                    columns: &'a mut [Vec<f32>; 2],
                    out: [&'a mut [f32]; 3],
                    traced: bool|
         -> () {
            if traced { line.pool::<S, true>(simd, columns, out) } else { line.pool::<S, false>(simd, columns, out) }
        });
    });
    (y, traced.then(|| (bytemuck::cast_vec(voxels), inputs)))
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

/// Only the sign of a norm's scale decides the order. Rounding could merge two values, so the rest is applied later.
#[inline(always)]
fn sign<S: Simd>(simd: S, scale: &[f32]) -> S::f32s {
    simd.and_f32s(load(simd, scale), simd.splat_f32s(-0.0))
}

impl Line<'_> {
    /// Across the lines first, which fills vectors however few the channels are. Gives the greatest value at each
    /// place along them, and the first voxel of the first line that has it.
    #[inline(always)]
    fn across<S: Simd, const TRACED: bool>(&self, simd: S, [greatest, lines]: &mut [Vec<f32>; 2]) {
        let (length, scale) = (self.side * self.channels, &self.coefficients.scale);
        let (ahead, furthest) = (self.window.stride * length, self.starts[self.starts.len() - 1] * self.channels);
        for row in (0..length).step_by(scale.len()) {
            for at in (0..scale.len().min(length - row)).step_by(S::F32_LANES) {
                let (flip, x) = (sign(simd, &scale[at..]), &self.x[row + at..]);
                let (mut best, mut line) = (simd.splat_f32s(f32::NEG_INFINITY), simd.splat_u32s(self.starts[0] as u32));
                let is_whole = furthest + S::F32_LANES <= x.len();
                for &start in self.starts {
                    let address = x.as_ptr().wrapping_add(start * self.channels);
                    prefetch(address.wrapping_add(ahead));
                    let value = match is_whole {
                        // SAFETY: the lines are in order, and the last has a whole vector here.
                        true => unsafe { read::<S>(address) },
                        false => load(simd, &x[start * self.channels..]),
                    };
                    let value = simd.xor_f32s(value, flip);
                    if TRACED {
                        line =
                            simd.select_u32s(simd.greater_than_f32s(value, best), simd.splat_u32s(start as u32), line);
                    }
                    best = simd.max_f32s(best, value);
                }
                store::<S>(&mut greatest[row + at..], best);
                if TRACED {
                    store::<S>(&mut lines[row + at..], simd.transmute_f32s_u32s(line));
                }
            }
        }
    }

    /// A vector that reaches past a voxel's channels is stored whole, and the next voxel then writes over the rest.
    #[inline(always)]
    fn pool<S: Simd, const TRACED: bool>(
        &self,
        simd: S,
        columns: &mut [Vec<f32>; 2],
        [y, voxels, inputs]: [&mut [f32]; 3],
    ) {
        self.across::<S, TRACED>(simd, columns);
        let [greatest, lines] = &*columns;
        for (index, place) in (0..y.len()).step_by(self.channels).enumerate() {
            let along = under(self.window, index, self.side);
            for channel in (0..self.channels).step_by(S::F32_LANES) {
                let (mut best, mut winner) = (simd.splat_f32s(f32::NEG_INFINITY), simd.splat_u32s(u32::MAX));
                for column in along.clone() {
                    let value = load(simd, &greatest[column * self.channels + channel..]);
                    if TRACED {
                        let line = simd.transmute_u32s_f32s(load(simd, &lines[column * self.channels + channel..]));
                        let voxel = simd.add_u32s(line, simd.splat_u32s(column as u32));
                        // Of equal values, the first in scan order.
                        let kept = simd.select_u32s(simd.equal_f32s(value, best), simd.min_u32s(winner, voxel), winner);
                        winner = simd.select_u32s(simd.greater_than_f32s(value, best), voxel, kept);
                    }
                    best = simd.max_f32s(best, value);
                }
                store::<S>(&mut y[place + channel..], best);
                if TRACED {
                    store::<S>(&mut voxels[place + channel..], simd.transmute_f32s_u32s(winner));
                }
            }
        }
        let scale = &self.coefficients.scale;
        for row in (0..y.len()).step_by(scale.len()) {
            for at in (0..scale.len().min(y.len() - row)).step_by(S::F32_LANES) {
                let input = simd.xor_f32s(load(simd, &y[row + at..]), sign(simd, &scale[at..]));
                let (_, z, _) = self.coefficients.applied(simd, at, input);
                store::<S>(&mut y[row + at..], gated(simd, z, z, self.slope));
                if TRACED {
                    store::<S>(&mut inputs[row + at..], input);
                }
            }
        }
    }
}

/// Adds each pooled value's gradient to `dx`, at the voxel that won.
pub fn backward(
    gradient: &[f32],
    winners: &[u32],
    &Geometry { input, output, inputs: channels, window, .. }: &Geometry,
    dx: &mut [f32],
) {
    let (plane_voxels, pooled_plane) = (input[1] * input[2], output[1] * output[2] * channels);
    // Windows overlap, so a task owns some input planes and looks through every output plane that reaches them.
    let planes = input[0].div_ceil(2 * rayon::current_num_threads());
    dx.par_chunks_mut(input[0] * plane_voxels * channels).enumerate().for_each(|(sample, dx)| {
        dx.par_chunks_mut(planes * plane_voxels * channels).enumerate().for_each(|(slab, dx)| {
            let owned = slab * planes..(slab + 1) * planes;
            let reaches = |&at: &usize| under(window, at, input[0]).any(|plane| owned.contains(&plane));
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
}
