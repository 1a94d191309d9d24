//! Moving weights, and their gradients, between taps and transformed points.

use rayon::prelude::*;

use super::staggered;
use super::tiles::point;
use super::transforms::transform;
use crate::base::simd::{prefetch, read, with_simd, write};
use crate::base::{Interleaved, unwritten};
use crate::ops::cpu::conv::Kernel;
use crate::ops::cpu::matmul::Panels;
use crate::ops::matrices::Matrices;

/// The most taps of any scheme.
const TAPS: usize = 125;

/// One packed `(in, out)` matrix for each point, a staggered stride apart.
pub fn transformed<const M: usize, const R: usize, const T: usize>(
    kernel: Kernel,
    [inputs, outputs]: [usize; 2],
) -> Vec<f32> {
    let layout = Panels::new(inputs, outputs);
    let mut weights = unwritten(T.pow(3) * staggered(layout.len()));
    let out = &Interleaved::new(&mut weights);
    (0..layout.width).into_par_iter().step_by(layout.panel_width).for_each(|first| {
        with_simd!([const M: usize, const R: usize, const T: usize] [M, R, T]
        |simd, kernel: Kernel<'a>, layout: Panels, first: usize, out: &'a Interleaved<'a>| -> () {
            let (mut taps, stride) = ([simd.splat_f32s(0.0); TAPS], staggered(layout.len()));
            for input in 0..layout.depth {
                for column in (first..layout.width.min(first + layout.panel_width)).step_by(S::F32_LANES) {
                    let lanes: &mut [f32] = bytemuck::cast_slice_mut(&mut taps);
                    for lane in 0..S::F32_LANES {
                        let output = (column + lane).min(layout.width - 1);
                        let next = kernel.taps((input + 2).min(layout.depth - 1), output);
                        (0..R.pow(3)).step_by(16).for_each(|tap| prefetch(next.as_ptr().wrapping_add(tap + 15)));
                        for (tap, &value) in kernel.taps(input, output)[..R.pow(3)].iter().enumerate() {
                            lanes[tap * S::F32_LANES + lane] = value;
                        }
                    }
                    if kernel.is_mirrored() {
                        taps[..R.pow(3)].reverse();
                    }
                    let out = out.address(layout.offset(input, column), (T.pow(3) - 1) * stride + S::F32_LANES);
                    transform(
                        simd,
                        &Matrices::<M, R, T>::WEIGHT,
                        #[inline(always)] |at| taps[point::<R>(at)],
                        #[inline(always)] |at, value| {
                            let address = out.wrapping_add(point::<T>(at) * stride);
                            prefetch(address.wrapping_add(2 * layout.panel_width));
                            // SAFETY: `address` checked the last point, and each task has its own panel of each matrix.
                            unsafe { write::<S>(address, value) }
                        },
                    );
                }
            }
        });
    });
    weights
}

/// The weight's gradient as `(out, in, taps)`, from an `(in, width)` matrix for each point, a staggered stride apart.
pub fn gradient<const M: usize, const R: usize, const T: usize>(
    sums: &[f32],
    [inputs, outputs]: [usize; 2],
    width: usize,
) -> Vec<f32> {
    const OUTPUTS_A_TASK: usize = 32;
    let mut result = unwritten(outputs * inputs * R.pow(3));
    result.par_chunks_mut(OUTPUTS_A_TASK * inputs * R.pow(3)).enumerate().for_each(|(task, out)| {
        let sums = &sums[OUTPUTS_A_TASK * task..];
        with_simd!([const M: usize, const R: usize, const T: usize] [M, R, T]
        |simd, sums: &'a [f32], inputs: usize, width: usize, out: &'a mut [f32]| -> () {
            let (mut taps, stride, per_output) = ([simd.splat_f32s(0.0); TAPS], staggered(inputs * width), inputs * R.pow(3));
            for input in 0..inputs {
                for (vector, out) in out.chunks_mut(S::F32_LANES * per_output).enumerate() {
                    let sums = &sums[input * width + vector * S::F32_LANES..][..(T.pow(3) - 1) * stride + S::F32_LANES];
                    transform(
                        simd,
                        &Matrices::<M, R, T>::WEIGHT_GRADIENT,
                        #[inline(always)] |at| {
                            let address = sums.as_ptr().wrapping_add(point::<T>(at) * stride);
                            prefetch(address.wrapping_add(width));
                            // SAFETY: the slice reaches to the end of the last point's vector.
                            unsafe { read::<S>(address) }
                        },
                        #[inline(always)] |at, value| taps[point::<R>(at)] = value,
                    );
                    let lanes: &[f32] = bytemuck::cast_slice(&taps);
                    for (lane, out) in out.chunks_mut(per_output).enumerate().take(S::F32_LANES) {
                        for (tap, out) in out[input * R.pow(3)..][..R.pow(3)].iter_mut().enumerate() {
                            *out = lanes[tap * S::F32_LANES + lane];
                        }
                    }
                }
            }
        });
    });
    result
}
