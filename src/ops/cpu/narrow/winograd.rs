//! Winograd's F(4, 3) across the lines, and every tap in turn along them: a quarter of the products.
//!
//! A tile is four planes by four lines of outputs. Its transforms combine whole lines, so they fill their vectors.

use std::array::from_fn;

use pulp::Simd;
use rayon::prelude::*;

use super::rows::{OUTPUTS, Rows, Terms, Weights, grouped};
use crate::base::simd::{load, prefetch, prefetch_all, read, store, with_simd, write};
use crate::base::{Interleaved, unwritten};
use crate::ops::Geometry;
use crate::ops::cpu::conv::Kernel;
use crate::ops::cpu::winograd::apply;

const TILE: usize = 4;
const TAPS: usize = 3;
const POINTS: usize = TILE + TAPS - 1;
type Matrices = crate::ops::matrices::Matrices<TILE, TAPS, POINTS>;

/// The terms are those along a line, for each point in turn.
pub fn weights(geometry: &Geometry, kernel: Kernel) -> Weights {
    let (inputs, along) = (geometry.inputs, TAPS * geometry.inputs);
    grouped(POINTS * POINTS * along, geometry.outputs, |term, output| {
        let (point, tap, input) = (term / along, term % along / inputs, term % inputs);
        let [first, second] = [point / POINTS, point % POINTS].map(|row| Matrices::WEIGHT[row].map(f64::from));
        let share = |line: usize| {
            first[line / TAPS] * second[line % TAPS] * f64::from(kernel.at(line * TAPS + tap, input, output))
        };
        (0..TAPS * TAPS).map(share).sum::<f64>() as f32
    })
}

/// Applies `matrix` at each place along some lines that start in `values`. The results are `stride` apart in `out`.
#[inline(always)]
fn combine<S: Simd, const IN: usize, const OUT: usize>(
    simd: S,
    matrix: &[[f32; IN]; OUT],
    (values, starts): (&[f32], [usize; IN]),
    length: usize,
    (out, stride): (&mut [f32], usize),
) {
    let (values, out) =
        (starts.map(|start| values[start..][..length].as_ptr()), out[..(OUT - 1) * stride + length].as_mut_ptr());
    for at in (0..length / S::F32_LANES).map(|vector| vector * S::F32_LANES) {
        let mut vectors = [simd.splat_f32s(0.0); IN];
        for (vector, line) in vectors.iter_mut().zip(values) {
            // SAFETY: each line was taken to be `length` long.
            *vector = unsafe { read::<S>(line.add(at)) };
        }
        for (line, vector) in apply(simd, matrix, &vectors).into_iter().enumerate() {
            // SAFETY: so was the last of the results.
            unsafe { write::<S>(out.add(line * stride + at), vector) };
        }
    }
}

/// A tile on its way. Each buffer has lines as rows, unless it says otherwise.
struct Tile {
    rows: Rows,
    terms: Terms,
    /// One line's points across the planes, with channels last.
    fetched: Vec<f32>,
    /// Those of the last six lines, of which the next tile reuses two.
    recent: Vec<f32>,
    points: Vec<f32>,
    /// For one group of outputs.
    products: Vec<f32>,
    /// For each line of outputs, its points across the planes.
    halfway: Vec<f32>,
    done: Vec<f32>,
}

impl Tile {
    fn new(geometry: &Geometry) -> Self {
        let rows = Rows::new(geometry);
        Self {
            rows,
            terms: rows.terms().collect(),
            fetched: unwritten(POINTS * rows.input_line()),
            recent: rows.inputs(POINTS * POINTS),
            points: rows.inputs(POINTS),
            products: unwritten(POINTS * OUTPUTS * rows.output_row),
            halfway: unwritten(TILE * POINTS * rows.output_line()),
            done: unwritten(TILE * rows.output_line()),
        }
    }

    /// Takes in one line of each of the six planes from `place`, as the `number`th.
    #[inline(always)]
    fn fetch<S: Simd>(&mut self, simd: S, sample: &[f32], place: [usize; 2], number: usize) {
        let (Geometry { input, inputs, window, .. }, stride) = (self.rows.geometry, self.rows.input_line());
        let lines: [_; POINTS] = from_fn(|a| self.rows.line(sample, [place[0] + a * window.dilation, place[1]]));
        let length = input[2] * inputs;
        for at in (0..length).step_by(S::F32_LANES) {
            let mut vectors = [simd.splat_f32s(0.0); POINTS];
            for (vector, line) in vectors.iter_mut().zip(lines).filter(|(_, line)| at < line.len()) {
                prefetch(line.as_ptr().wrapping_add(at + TILE * window.dilation * length));
                *vector = load(simd, &line[at..]);
            }
            for (point, vector) in apply(simd, &Matrices::INPUT, &vectors).into_iter().enumerate() {
                store::<S>(&mut self.fetched[point * stride + at..][..S::F32_LANES], vector);
            }
        }
        for (point, line) in self.fetched.chunks(stride).enumerate() {
            self.rows.split(simd, &line[..length], &mut self.recent[(number % POINTS * POINTS + point) * stride..]);
        }
    }

    /// For the tile whose first line was the `first` that was taken in. Meanwhile the place for its outputs, which
    /// starts at `corner`, is fetched little by little.
    #[inline(always)]
    fn multiply<S: Simd>(&mut self, simd: S, first: usize, weights: &Weights, corner: *const f32) {
        let Geometry { output: [_, lines, voxels], outputs, window, .. } = self.rows.geometry;
        let (line, share) = (voxels * outputs * window.dilation, (voxels * OUTPUTS).div_ceil(POINTS * POINTS));
        let mut ahead = corner;
        let (input, output, group) = (self.rows.input_line(), self.rows.output_line(), OUTPUTS * self.rows.output_row);
        for a in 0..POINTS {
            let starts = from_fn(|b| ((first + b) % POINTS * POINTS + a) * input);
            combine(simd, &Matrices::INPUT, (&self.recent, starts), input, (&mut self.points, input));
            for (index, weights) in weights.chunks(POINTS * POINTS * self.terms.count()).enumerate() {
                for b in 0..POINTS {
                    for at in 0..TILE * TILE {
                        prefetch_all(ahead.wrapping_add((at / TILE * lines + at % TILE) * line), share);
                    }
                    ahead = ahead.wrapping_add(share);
                    let weights = &weights[(a * POINTS + b) * self.terms.count()..];
                    self.rows.sum(
                        simd,
                        &self.points[b * input..],
                        &self.terms,
                        weights,
                        &mut self.products[b * group..],
                    );
                }
                let out = (&mut self.halfway[a * output + index * group..], POINTS * output);
                combine(simd, &Matrices::OUTPUT, (&self.products, from_fn(|b| b * group)), group, out);
            }
        }
    }

    /// One line of the outputs in each of the four planes.
    #[inline(always)]
    fn outputs<S: Simd>(&mut self, simd: S, line: usize) -> std::slice::Chunks<'_, f32> {
        let length = self.rows.output_line();
        let points = from_fn(|a| (line * POINTS + a) * length);
        combine(simd, &Matrices::OUTPUT, (&self.halfway, points), length, (&mut self.done, length));
        self.done.chunks(length)
    }
}

pub fn forward(geometry: &Geometry, x: &[f32], weights: &Weights, bias: &[f32]) -> Vec<f32> {
    let Geometry { batch, output, outputs, window, .. } = *geometry;
    let mut result = unwritten(geometry.output_voxels() * outputs);
    let (y, starts) = (&Interleaved::new(&mut result), window.tile_starts(TILE, output[0]));
    let tasks =
        (0..batch * starts.len()).into_par_iter().with_min_len(starts.len().div_ceil(2 * rayon::current_num_threads()));
    tasks.for_each_init(|| Tile::new(geometry), |tile, task| {
        let (number, plane) = (task / starts.len(), starts[task % starts.len()]);
        let sample = &x[number * (x.len() / batch)..];
        with_simd!([] []
        |simd, tile: &'a mut Tile, sample: &'a [f32], number: usize, plane: usize, weights: &'a Weights, bias: &'a [f32], y: &'a Interleaved<'a>| -> () {
            let (rows, Geometry { output, outputs, window, .. }) = (tile.rows, tile.rows.geometry);
            let (step, length) = (window.dilation, output[2] * outputs);
            for lattice in 0..step.min(output[1]) {
                let lines = (output[1] - lattice).div_ceil(step);
                for first in (0..lines).step_by(TILE) {
                    for line in if first == 0 { 0 } else { first + TAPS - 1 }..first + POINTS {
                        tile.fetch(simd, sample, [plane, lattice + line * step], line);
                    }
                    let start = |a: usize, line: usize| ((number * output[0] + a) * output[1] + lattice + line * step) * length;
                    tile.multiply(simd, first, weights, y.address(start(plane, first), 0));
                    for line in first..lines.min(first + TILE) {
                        for (a, sums) in (plane..output[0]).step_by(step).zip(tile.outputs(simd, line - first)) {
                            // SAFETY: each task has planes of its own.
                            rows.join(simd, sums, bias, unsafe { y.part(start(a, line), length) });
                        }
                    }
                }
            }
        });
    });
    result
}
