//! Winograd's convolution at stride 1: transform tiles, multiply point by point, transform back.
//!
//! A dilated convolution is a dense one on each sub-lattice, so its tiles simply take every second voxel.

use pulp::Simd;
use rayon::prelude::*;

use super::conv::{Geometry, Kernel, WEIGHT_COST};
use super::lanes::{Interleaved, load, store, with_simd};
use super::matmul::{Gathered, Onto, Panels, TILE_ROWS, multiply, steps};
use super::transforms::{Matrices, scratch, transform};
use super::{sum_over, zeros};

/// F(m, r): tiles of m³ outputs for a kernel of r³.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scheme {
    F2x3,
    F4x3,
    F3x4,
    F3x5,
}

macro_rules! for_scheme {
    ($scheme:expr, $function:ident($($argument:expr),*)) => {
        match $scheme {
            Scheme::F2x3 => $function::<2, 3, 4>($($argument),*),
            Scheme::F4x3 => $function::<4, 3, 6>($($argument),*),
            Scheme::F3x4 => $function::<3, 4, 6>($($argument),*),
            Scheme::F3x5 => $function::<3, 5, 7>($($argument),*),
        }
    };
}

impl Scheme {
    pub const ALL: [Self; 4] = [Self::F2x3, Self::F4x3, Self::F3x4, Self::F3x5];

    /// The sides of a tile and of the kernel.
    fn sides(self) -> (usize, usize) {
        const fn sides<const M: usize, const R: usize, const T: usize>() -> (usize, usize) {
            (M, R)
        }
        for_scheme!(self, sides())
    }

    pub fn points(self) -> usize {
        (self.sides().0 + self.sides().1 - 1).pow(3)
    }

    /// In multiply-adds.
    pub fn cost(self, geometry: &Geometry) -> usize {
        /// The cost of moving a value through a transform.
        const TRANSFORM: usize = 24;
        let Geometry { inputs, outputs, .. } = *geometry;
        let per_tile = inputs * outputs + TRANSFORM * (inputs + outputs);
        self.points() * (Tiles::new(geometry, self.sides().0).count() * per_tile + WEIGHT_COST * inputs * outputs)
    }

    /// The scheme that should beat the direct product by the most, if any does.
    pub fn cheapest(geometry: &Geometry) -> Option<Self> {
        if geometry.window.stride != 1 || geometry.inputs.min(geometry.outputs) < 8 {
            return None;
        }
        let fitting = Self::ALL.into_iter().filter(|scheme| scheme.sides().1 == geometry.window.size);
        fitting.min_by_key(|scheme| scheme.cost(geometry)).filter(|best| best.cost(geometry) < geometry.direct_cost())
    }
}

pub fn weights(scheme: Scheme, geometry: &Geometry, kernel: Kernel) -> Vec<f32> {
    for_scheme!(scheme, transform_weights(geometry, kernel))
}

pub fn forward(scheme: Scheme, geometry: &Geometry, x: &[f32], weights: &[f32], bias: Option<&[f32]>) -> Vec<f32> {
    for_scheme!(scheme, convolve(geometry, x, weights, bias))
}

pub fn backward_weight(scheme: Scheme, geometry: &Geometry, x: &[f32], gradient: &[f32]) -> Vec<f32> {
    for_scheme!(scheme, correlate(geometry, x, gradient))
}

/// A stride just past `length`. Strides that are powers of two would land every access in one cache set.
fn staggered(length: usize) -> usize {
    length.next_multiple_of(32) + 16
}

/// Marks a tile's voxel that lies outside the volume. Three of them add up without overflow.
const OUTSIDE: usize = usize::MAX / 4;

struct Tiles<'a> {
    geometry: &'a Geometry,
    /// The first output of each tile, along each side.
    starts: [Vec<usize>; 3],
}

impl<'a> Tiles<'a> {
    fn new(geometry: &'a Geometry, side: usize) -> Self {
        let dilation = geometry.window.dilation;
        let starts = geometry.output.map(|length| (0..length).filter(|at| at % (side * dilation) < dilation).collect());
        Self { geometry, starts }
    }

    fn count(&self) -> usize {
        self.geometry.batch * self.starts.iter().map(Vec::len).product::<usize>()
    }

    /// Offsets along each side that add up to those of a tile's voxels.
    #[inline(always)]
    fn offsets<const N: usize>(
        &self,
        tile: usize,
        sides: [usize; 3],
        channels: usize,
        padding: usize,
    ) -> [[usize; N]; 3] {
        let (mut offsets, mut rest, mut stride) = ([[0; N]; 3], tile, channels);
        for axis in (0..3).rev() {
            let start = self.starts[axis][rest % self.starts[axis].len()];
            for (step, offset) in offsets[axis].iter_mut().enumerate() {
                let index = (start + step * self.geometry.window.dilation).wrapping_sub(padding);
                *offset = if index < sides[axis] { index * stride } else { OUTSIDE };
            }
            (rest, stride) = (rest / self.starts[axis].len(), stride * sides[axis]);
        }
        offsets[0].iter_mut().for_each(|offset| *offset += rest * stride);
        offsets
    }

    #[inline(always)]
    fn of_input<const T: usize>(&self, tile: usize) -> [[usize; T]; 3] {
        self.offsets(tile, self.geometry.input, self.geometry.inputs, self.geometry.window.padding)
    }

    #[inline(always)]
    fn of_output<const M: usize>(&self, tile: usize) -> [[usize; M]; 3] {
        self.offsets(tile, self.geometry.output, self.geometry.outputs, 0)
    }

    /// Tiles in a batch of products: few enough to stay in cache, unless the weights are too large for it anyway,
    /// and then as many as memory comfortably allows, so that they are streamed less often.
    fn per_group(&self, points: usize) -> usize {
        let Geometry { inputs, outputs, .. } = *self.geometry;
        let most = match points * inputs * outputs {
            ..1_500_000 => 2 * TILE_ROWS,
            1_500_000..6_000_000 => 8 * TILE_ROWS,
            _ => 48 * TILE_ROWS,
        };
        self.count().div_ceil(self.count().div_ceil(most)).next_multiple_of(TILE_ROWS)
    }
}

#[inline(always)]
fn point<const T: usize>([a, b, c]: [usize; 3]) -> usize {
    (a * T + b) * T + c
}

/// One vector of a tile's voxel, or zeros outside. Lanes past the last channel hold a neighbour's, and are dropped.
#[inline(always)]
fn read_voxel<S: Simd, const N: usize>(
    simd: S,
    values: &[f32],
    offsets: &[[usize; N]; 3],
    [a, b, c]: [usize; 3],
) -> S::f32s {
    match values.get(offsets[0][a] + offsets[1][b] + offsets[2][c]..) {
        Some(values) => load(simd, values),
        None => simd.splat_f32s(0.0),
    }
}

/// Transformed input tiles, as `(tile, point, channel)`.
struct Inputs {
    values: Vec<f32>,
    tile_stride: usize,
    point_stride: usize,
}

impl Inputs {
    fn new(tiles: usize, points: usize, channels: usize) -> Self {
        let point_stride = Panels::new(1, channels).padded_width;
        let tile_stride = staggered(points * point_stride);
        Self { values: zeros(tiles * tile_stride), tile_stride, point_stride }
    }

    fn fill<const M: usize, const R: usize, const T: usize>(
        &mut self,
        tiles: &Tiles,
        first: usize,
        count: usize,
        x: &[f32],
    ) {
        let stride = self.point_stride;
        self.values.par_chunks_mut(self.tile_stride).take(count).enumerate().with_min_len(2 * TILE_ROWS).for_each(|(tile, out)| {
            let offsets = tiles.of_input::<T>(first + tile);
            with_simd!([const M: usize, const R: usize, const T: usize] [M, R, T]
            |simd, x: &'a [f32], offsets: [[usize; T]; 3], stride: usize, out: &'a mut [f32]| -> () {
                let scratch = &mut scratch(simd);
                for channel in (0..stride).step_by(S::F32_LANES) {
                    let (x, out) = (&x[channel..], &mut out[channel..]);
                    transform(
                        simd,
                        &Matrices::<M, R, T>::INPUT,
                        scratch,
                        #[inline(always)] |at| read_voxel(simd, x, &offsets, at),
                        #[inline(always)] |at, value| store::<S>(&mut out[point::<T>(at) * stride..][..S::F32_LANES], value),
                    );
                }
            });
        });
    }
}

/// One packed `(in, out)` matrix for each point, a staggered stride apart.
fn transform_weights<const M: usize, const R: usize, const T: usize>(geometry: &Geometry, kernel: Kernel) -> Vec<f32> {
    let layout = Panels::new(geometry.inputs, geometry.outputs);
    let mut weights = zeros(T.pow(3) * staggered(layout.len()));
    let out = &Interleaved::new(&mut weights);
    (0..layout.width).into_par_iter().step_by(layout.panel_width).for_each(|first| {
        with_simd!([const M: usize, const R: usize, const T: usize] [M, R, T]
        |simd, kernel: Kernel<'a>, layout: Panels, first: usize, out: &'a Interleaved<'a>| -> () {
            let (scratch, mut taps, stride) = (&mut scratch(simd), scratch(simd), staggered(layout.len()));
            for input in 0..layout.depth {
                for column in (first..layout.width.min(first + layout.panel_width)).step_by(S::F32_LANES) {
                    let lanes: &mut [f32] = bytemuck::cast_slice_mut(&mut taps);
                    for lane in 0..S::F32_LANES {
                        let output = (column + lane).min(layout.width - 1);
                        (0..R.pow(3)).for_each(|tap| lanes[tap * S::F32_LANES + lane] = kernel.at(tap, input, output));
                    }
                    let offset = layout.offset(input, column);
                    transform(
                        simd,
                        &Matrices::<M, R, T>::WEIGHT,
                        scratch,
                        #[inline(always)] |at| taps[point::<R>(at)],
                        // SAFETY: each task writes only its own panel of each matrix.
                        #[inline(always)] |at, value| store::<S>(unsafe { out.part(point::<T>(at) * stride + offset, S::F32_LANES) }, value),
                    );
                }
            }
        });
    });
    weights
}

fn convolve<const M: usize, const R: usize, const T: usize>(
    geometry: &Geometry,
    x: &[f32],
    weights: &[f32],
    bias: Option<&[f32]>,
) -> Vec<f32> {
    let (tiles, points, outputs) = (Tiles::new(geometry, M), T.pow(3), geometry.outputs);
    let (per_group, layout) = (tiles.per_group(points), Panels::new(geometry.inputs, outputs));
    let bias = bias.map_or_else(|| vec![0.0; outputs], <[f32]>::to_vec);
    let mut result = zeros(geometry.batch * geometry.output.iter().product::<usize>() * outputs);
    let y = &Interleaved::new(&mut result);
    let product_stride = staggered(per_group * outputs);
    let buffers = || (Inputs::new(per_group, points, geometry.inputs), zeros(points * product_stride));
    // Small groups run side by side. Large ones take turns, and their steps are shared out instead.
    let (groups, small) = (tiles.count().div_ceil(per_group), per_group <= 8 * TILE_ROWS);
    let per_task = if small { groups.div_ceil(4 * rayon::current_num_threads()) } else { groups };
    (0..groups).into_par_iter().with_min_len(per_task).for_each_init(buffers, |(inputs, products), group| {
        let first = group * per_group;
        let count = per_group.min(tiles.count() - first);
        inputs.fill::<M, R, T>(&tiles, first, count, x);

        let (rows, columns) = (steps(count, inputs.tile_stride), steps(geometry.inputs, 1));
        let matrices = products.par_chunks_mut(product_stride).zip(weights.par_chunks(staggered(layout.len())));
        matrices.enumerate().with_min_len(if small { points / 2 } else { 1 }).for_each(|(point, (out, weights))| {
            let left = Gathered { values: &inputs.values[point * inputs.point_stride..], rows: &rows, columns: &columns };
            multiply(left, layout, weights, Onto::Zero, &mut out[..count * outputs]);
        });

        (0..count).into_par_iter().with_min_len(2 * TILE_ROWS).for_each(|tile| {
            let (offsets, products, bias) = (tiles.of_output::<M>(first + tile), &products[tile * outputs..], bias.as_slice());
            with_simd!([const M: usize, const R: usize, const T: usize] [M, R, T]
            |simd, products: &'a [f32], product_stride: usize, offsets: [[usize; M]; 3], bias: &'a [f32], y: &'a Interleaved<'a>| -> () {
                let scratch = &mut scratch(simd);
                for channel in (0..bias.len()).step_by(S::F32_LANES) {
                    let (lanes, bias) = (S::F32_LANES.min(bias.len() - channel), load(simd, &bias[channel..]));
                    transform(
                        simd,
                        &Matrices::<M, R, T>::OUTPUT,
                        scratch,
                        #[inline(always)] |at| load(simd, &products[point::<T>(at) * product_stride + channel..][..S::F32_LANES]),
                        #[inline(always)] |[a, b, c], value| {
                            let offset = offsets[0][a] + offsets[1][b] + offsets[2][c];
                            if offset < OUTSIDE {
                                // SAFETY: each output voxel belongs to one tile, and each tile to one task.
                                store::<S>(unsafe { y.part(offset + channel, lanes) }, simd.add_f32s(value, bias));
                            }
                        },
                    );
                }
            });
        });
    });
    result
}

/// The weight's gradient: the same products, summed over tiles instead of channels.
fn correlate<const M: usize, const R: usize, const T: usize>(
    geometry: &Geometry,
    x: &[f32],
    gradient: &[f32],
) -> Vec<f32> {
    let (tiles, points) = (Tiles::new(geometry, M), T.pow(3));
    let Geometry { inputs: channels, outputs, .. } = *geometry;
    let per_group = tiles.per_group(points).max(8 * TILE_ROWS).min(tiles.count());
    let sum_stride = staggered(channels * outputs);
    let sums = sum_over(tiles.count().div_ceil(per_group), points * sum_stride, |group, sums| {
        let first = group * per_group;
        let count = per_group.min(tiles.count() - first);
        let mut inputs = Inputs::new(count, points, channels);
        inputs.fill::<M, R, T>(&tiles, first, count, x);

        let layout = Panels::new(count, outputs);
        let mut gradients = zeros(points * staggered(layout.len()));
        let out = &Interleaved::new(&mut gradients);
        (0..count).into_par_iter().with_min_len(2 * TILE_ROWS).for_each(|tile| {
            let offsets = tiles.of_output::<M>(first + tile);
            with_simd!([const M: usize, const R: usize, const T: usize] [M, R, T]
            |simd, gradient: &'a [f32], offsets: [[usize; M]; 3], tile: usize, layout: Panels, out: &'a Interleaved<'a>| -> () {
                let (scratch, stride) = (&mut scratch(simd), staggered(layout.len()));
                for channel in (0..layout.width).step_by(S::F32_LANES) {
                    let offset = layout.offset(tile, channel);
                    transform(
                        simd,
                        &Matrices::<M, R, T>::OUTPUT_GRADIENT,
                        scratch,
                        #[inline(always)] |at| read_voxel(simd, &gradient[channel..], &offsets, at),
                        // SAFETY: each task writes only its own tile's row of each matrix.
                        #[inline(always)] |at, value| store::<S>(unsafe { out.part(point::<T>(at) * stride + offset, S::F32_LANES) }, value),
                    );
                }
            });
        });

        let (rows, columns) = (steps(channels, 1), steps(count, inputs.tile_stride));
        sums.par_chunks_mut(sum_stride).zip(gradients.par_chunks(staggered(layout.len()))).enumerate().for_each(
            |(point, (sum, right))| {
                let left =
                    Gathered { values: &inputs.values[point * inputs.point_stride..], rows: &rows, columns: &columns };
                multiply(left, layout, right, Onto::Existing, &mut sum[..channels * outputs]);
            },
        );
    });

    let mut result = zeros(outputs * channels * R.pow(3));
    result.par_chunks_mut(16 * channels * R.pow(3)).enumerate().for_each(|(group, out)| {
        let sums = &sums[16 * group..];
        with_simd!([const M: usize, const R: usize, const T: usize] [M, R, T]
        |simd, sums: &'a [f32], channels: usize, outputs: usize, out: &'a mut [f32]| -> () {
            let (scratch, mut taps, stride) = (&mut scratch(simd), scratch(simd), staggered(channels * outputs));
            let per_output = channels * R.pow(3);
            for input in 0..channels {
                for (vector, out) in out.chunks_mut(S::F32_LANES * per_output).enumerate() {
                    let sums = &sums[input * outputs + vector * S::F32_LANES..];
                    transform(
                        simd,
                        &Matrices::<M, R, T>::WEIGHT_GRADIENT,
                        scratch,
                        #[inline(always)] |at| load(simd, &sums[point::<T>(at) * stride..]),
                        #[inline(always)] |at, value| taps[point::<R>(at)] = value,
                    );
                    let lanes: &[f32] = bytemuck::cast_slice(&taps);
                    for (lane, out) in out.chunks_mut(per_output).enumerate() {
                        (0..R.pow(3)).for_each(|tap| out[input * R.pow(3) + tap] = lanes[tap * S::F32_LANES + lane]);
                    }
                }
            }
        });
    });
    result
}
