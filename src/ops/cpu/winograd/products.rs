//! A convolution and its two gradients, a group of tiles at a time.

use std::ops::Range;

use rayon::prelude::*;

use super::tiles::{Side, Tiles};
use super::{kernels, staggered};
use crate::base::simd::with_simd;
use crate::base::{Interleaved, unwritten};
use crate::ops::Geometry;
use crate::ops::cpu::matmul::{Gathered, Onto, Panels, Steps, TILE_ROWS, multiply_with};
use crate::ops::cpu::{sum_over, zeros};
use crate::ops::matrices::Matrices;

/// How the tiles are taken.
#[derive(Clone, Copy)]
struct Groups {
    tiles: usize,
    size: usize,
    /// Small groups run side by side, each on one core. Large ones take turns, and their steps are shared out.
    are_small: bool,
}

impl Groups {
    /// Few enough tiles to stay in cache, unless the weights are too large for it anyway, and then as many as
    /// memory comfortably allows, so that the weights are streamed less often.
    fn new(tiles: usize, weights: usize, least: usize) -> Self {
        let (most, are_small) = match weights {
            ..100_000 => (2 * TILE_ROWS, true),
            100_000..2_000_000 => (4 * TILE_ROWS, true),
            2_000_000..6_000_000 => (12 * TILE_ROWS, false),
            _ => (40 * TILE_ROWS, false),
        };
        Self { tiles, size: tiles.div_ceil(tiles.div_ceil(most.max(least))).next_multiple_of(TILE_ROWS), are_small }
    }

    fn count(&self) -> usize {
        self.tiles.div_ceil(self.size)
    }

    fn get(&self, group: usize) -> Range<usize> {
        group * self.size..self.tiles.min((group + 1) * self.size)
    }

    /// Calls `work` with parts of `0..count`: one for a small group, and otherwise many, on all cores.
    fn share(&self, count: usize, work: impl Fn(Range<usize>) + Sync) {
        if self.are_small {
            return work(0..count);
        }
        let part = count.div_ceil(8 * rayon::current_num_threads());
        (0..count).into_par_iter().step_by(part).for_each(|first| work(first..count.min(first + part)));
    }
}

/// Where a group's transformed tiles lie.
#[derive(Clone, Copy)]
enum Arrangement {
    /// `(tile, point, channel)`, for a left operand.
    ByTile { tile_stride: usize, point_stride: usize },
    /// A packed `(tile, channel)` matrix for each point, for a right operand.
    Packed(Panels),
}

struct Points {
    values: Vec<f32>,
    arrangement: Arrangement,
}

impl Points {
    fn by_tile(tiles: usize, points: usize, channels: usize) -> Self {
        let point_stride = Panels::new(1, channels).padded_width;
        let tile_stride = staggered(points * point_stride);
        Self { values: unwritten(tiles * tile_stride), arrangement: Arrangement::ByTile { tile_stride, point_stride } }
    }

    fn packed(layout: Panels, points: usize) -> Self {
        Self { values: unwritten(points * staggered(layout.len())), arrangement: Arrangement::Packed(layout) }
    }

    /// From one tile to the next, and from one point to the next.
    fn strides(&self) -> (usize, usize) {
        match self.arrangement {
            Arrangement::ByTile { tile_stride, point_stride } => (tile_stride, point_stride),
            Arrangement::Packed(layout) => (layout.panel_width, staggered(layout.len())),
        }
    }

    fn fill<const M: usize, const R: usize, const T: usize>(
        &mut self,
        tiles: &Tiles,
        groups: &Groups,
        group: usize,
        side: Side,
        volume: &[f32],
    ) {
        let (arrangement, stride, first) = (self.arrangement, self.strides().1, groups.get(group).start);
        let out = &Interleaved::new(&mut self.values);
        groups.share(groups.get(group).len(), |part| {
            with_simd!([const M: usize, const R: usize, const T: usize] [M, R, T]
            |simd, tiles: &'a Tiles<'a>, part: Range<usize>, first: usize, side: Side, volume: &'a [f32], arrangement: Arrangement, stride: usize, out: &'a Interleaved<'a>| -> () {
                for tile in part {
                    let place = |channel| match arrangement {
                        Arrangement::ByTile { tile_stride, .. } => tile * tile_stride + channel,
                        Arrangement::Packed(layout) => layout.offset(tile, channel),
                    };
                    // SAFETY: each tile has places of its own, and belongs to one part.
                    unsafe {
                        match side {
                            Side::Input => tiles.get::<T>(first + tile, side).gather(simd, &Matrices::<M, R, T>::INPUT, volume, (out, stride), place),
                            Side::Output => tiles.get::<M>(first + tile, side).gather(simd, &Matrices::<M, R, T>::OUTPUT_GRADIENT, volume, (out, stride), place),
                        }
                    }
                }
            });
        });
    }

    /// For each point, `out = onto + self · right`, with `self` read as `rows` by `columns`. The matrices in `right`
    /// and in `out` are staggered.
    fn multiply(
        &self,
        groups: &Groups,
        [rows, columns]: [Steps; 2],
        (layout, right): (Panels, &[f32]),
        onto: Onto,
        out: &mut [f32],
    ) {
        let (values, point_stride, points) =
            (self.values.as_slice(), self.strides().1, right.len() / staggered(layout.len()));
        let out = &Interleaved::new(out);
        groups.share(points, |part| {
            with_simd!(|simd,
                        values: &'a [f32],
                        point_stride: usize,
                        rows: Steps,
                        columns: Steps,
                        layout: Panels,
                        right: &'a [f32],
                        onto: Onto<'a>,
                        part: Range<usize>,
                        out: &'a Interleaved<'a>|
             -> () {
                let length = rows.0 * layout.width;
                for point in part {
                    let left = Gathered { values: &values[point * point_stride..], rows, columns };
                    // SAFETY: each point has a matrix of its own, and belongs to one part.
                    let out = unsafe { out.part(point * staggered(length), length) };
                    multiply_with(simd, left, layout, &right[point * staggered(layout.len())..], onto, out);
                }
            });
        });
    }
}

/// A group's tiles on their way through the weights, in either direction.
struct Passage {
    points: Points,
    layout: Panels,
    products: Vec<f32>,
}

impl Passage {
    fn new(groups: &Groups, points: usize, [from, to]: [usize; 2]) -> Self {
        // Whole vectors are quicker to store, and what the spare lanes hold is dropped.
        let to = Panels::new(from, to).padded_width;
        let products = unwritten(points * staggered(groups.size * to));
        Self { points: Points::by_tile(groups.size, points, from), layout: Panels::new(from, to), products }
    }

    /// Gives each point's `(tile, channel)` matrix, and the strides from tile to tile and from point to point.
    fn multiplied(&mut self, groups: &Groups, tiles: usize, weights: &[f32]) -> (&[f32], [usize; 2]) {
        let shape = [Steps(tiles, self.points.strides().0), Steps(self.layout.depth, 1)];
        self.points.multiply(groups, shape, (self.layout, weights), Onto::Zero, &mut self.products);
        (&self.products, [self.layout.width, staggered(tiles * self.layout.width)])
    }
}

pub fn convolve<const M: usize, const R: usize, const T: usize>(
    geometry: &Geometry,
    x: &[f32],
    weights: &[f32],
    bias: Option<&[f32]>,
) -> Vec<f32> {
    let (tiles, Geometry { inputs, outputs, .. }) = (&Tiles::new(geometry, M), *geometry);
    let (groups, bias) =
        (Groups::new(tiles.count(), weights.len(), 0), bias.map_or_else(|| vec![0.0; outputs], <[f32]>::to_vec));
    let mut result = unwritten(geometry.batch * geometry.output.iter().product::<usize>() * outputs);
    let (y, bias) = (&Interleaved::new(&mut result), bias.as_slice());
    let per_task = groups.count().div_ceil(if groups.are_small { 8 * rayon::current_num_threads() } else { 1 });
    let buffers = || Passage::new(&groups, T.pow(3), [inputs, outputs]);
    (0..groups.count()).into_par_iter().with_min_len(per_task).for_each_init(buffers, |passage, group| {
        let (first, count) = (groups.get(group).start, groups.get(group).len());
        passage.points.fill::<M, R, T>(tiles, &groups, group, Side::Input, x);
        let (products, strides) = passage.multiplied(&groups, count, weights);
        groups.share(count, |part| {
            with_simd!([const M: usize, const R: usize, const T: usize] [M, R, T]
            |simd, tiles: &'a Tiles<'a>, part: Range<usize>, first: usize, products: &'a [f32], strides: [usize; 2], bias: &'a [f32], y: &'a Interleaved<'a>| -> () {
                for tile in part {
                    let (points, place) = ((&products[tile * strides[0]..], strides[1]), tiles.get::<M>(first + tile, Side::Output));
                    // SAFETY: each output voxel belongs to one tile, and each tile to one part of one group.
                    unsafe { place.scatter(simd, &Matrices::<M, R, T>::OUTPUT, points, (y, 0..bias.len()), Some(bias)) };
                }
            });
        });
    });
    result
}

/// The forward pass, transposed. Tiles of the input overlap, so its channels are shared out and its tiles are not.
pub fn adjoint<const M: usize, const R: usize, const T: usize>(
    geometry: &Geometry,
    gradient: &[f32],
    weights: &[f32],
) -> Vec<f32> {
    /// A cache line.
    const CHANNELS: usize = 16;
    let (tiles, Geometry { inputs, outputs, .. }) = (&Tiles::new(geometry, M), *geometry);
    let groups = Groups { are_small: false, ..Groups::new(tiles.count(), weights.len(), 12 * TILE_ROWS) };
    let mut result = zeros(geometry.batch * geometry.input.iter().product::<usize>() * inputs);
    let (dx, mut passage) = (&Interleaved::new(&mut result), Passage::new(&groups, T.pow(3), [outputs, inputs]));
    for group in 0..groups.count() {
        passage.points.fill::<M, R, T>(tiles, &groups, group, Side::Output, gradient);
        let (products, strides) = passage.multiplied(&groups, groups.get(group).len(), weights);
        let per_task = inputs.div_ceil(rayon::current_num_threads()).next_multiple_of(CHANNELS);
        (0..inputs).into_par_iter().step_by(per_task).for_each(|first| {
            let (channels, own) = (first..inputs.min(first + per_task), groups.get(group));
            with_simd!([const M: usize, const R: usize, const T: usize] [M, R, T]
            |simd, tiles: &'a Tiles<'a>, own: Range<usize>, channels: Range<usize>, products: &'a [f32], strides: [usize; 2], dx: &'a Interleaved<'a>| -> () {
                for (index, tile) in own.enumerate() {
                    let (points, place) = ((&products[index * strides[0]..], strides[1]), tiles.get::<T>(tile, Side::Input));
                    // SAFETY: each task has channels of its own.
                    unsafe { place.scatter(simd, &Matrices::<M, R, T>::INPUT_GRADIENT, points, (dx, channels.clone()), None) };
                }
            });
        });
    }
    result
}

/// The weight's gradient: the same products, summed over tiles instead of channels.
pub fn correlate<const M: usize, const R: usize, const T: usize>(
    geometry: &Geometry,
    x: &[f32],
    gradient: &[f32],
) -> Vec<f32> {
    let (tiles, points, Geometry { inputs, outputs, .. }) = (Tiles::new(geometry, M), T.pow(3), *geometry);
    let groups = Groups::new(tiles.count(), points * inputs * outputs, 8 * TILE_ROWS);
    let width = Panels::new(1, outputs).padded_width;
    let sums = sum_over(groups.count(), points * staggered(inputs * width), |group, onto, sums| {
        let layout = Panels::new(groups.get(group).len(), width);
        let (mut left, mut right) = (Points::by_tile(layout.depth, points, inputs), Points::packed(layout, points));
        left.fill::<M, R, T>(&tiles, &groups, group, Side::Input, x);
        right.fill::<M, R, T>(&tiles, &groups, group, Side::Output, gradient);
        left.multiply(
            &groups,
            [Steps(inputs, 1), Steps(layout.depth, left.strides().0)],
            (layout, &right.values),
            onto,
            sums,
        );
        // The gaps between the matrices are added up with them.
        sums.chunks_mut(staggered(inputs * width)).for_each(|matrix| matrix[inputs * width..].fill(0.0));
    });
    kernels::gradient::<M, R, T>(&sums, [inputs, outputs], width)
}
