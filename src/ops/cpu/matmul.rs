//! The one matrix product behind convolution and attention.
//!
//! Its left operand is read in place through two offset tables. That covers a plain matrix, a transposed one
//! and a convolution's patches, so no patch is ever copied.

use pulp::Simd;
use rayon::prelude::*;

use super::lanes::{load, store, with_simd};

/// Rows computed at a time.
pub const TILE_ROWS: usize = 6;
/// Terms summed at a time; this much of a panel stays in cache.
const DEPTH_BLOCK: usize = 1024;
/// Terms in one running sum. Rounding error grows with the root of this.
const RUN: usize = 64;

/// Vectors across a panel: as many as leave room for the operands beside six rows of sums.
const fn panel_vectors<S: Simd>() -> usize {
    if S::REGISTER_COUNT >= 32 { 4 } else { 2 }
}

/// `count` offsets, `step` apart.
pub fn steps(count: usize, step: usize) -> Vec<usize> {
    (0..count).map(|index| index * step).collect()
}

/// The matrix whose element `(i, k)` is `values[rows[i] + columns[k]]`.
#[derive(Clone, Copy)]
pub struct Gathered<'a> {
    pub values: &'a [f32],
    pub rows: &'a [usize],
    pub columns: &'a [usize],
}

/// How a right operand is laid out: panels of a few vectors' width, each stored row by row.
#[derive(Clone, Copy, Debug)]
pub struct Panels {
    pub depth: usize,
    pub width: usize,
    pub panel_width: usize,
    /// `width`, rounded up to whole vectors.
    pub padded_width: usize,
}

impl Panels {
    pub fn new(depth: usize, width: usize) -> Self {
        with_simd!(|_simd, depth: usize, width: usize| -> Panels {
            let (panel_width, padded_width) =
                (panel_vectors::<S>() * S::F32_LANES, width.next_multiple_of(S::F32_LANES));
            Panels { depth, width, panel_width, padded_width }
        })
    }

    pub fn len(&self) -> usize {
        self.depth * self.padded_width
    }

    /// Where element `(k, column)` is.
    #[inline(always)]
    pub fn offset(&self, k: usize, column: usize) -> usize {
        let first = column & !(self.panel_width - 1);
        first * self.depth + k * self.panel_width.min(self.padded_width - first) + column - first
    }

    /// Lays out a matrix given element by element.
    pub fn pack(&self, element: impl Fn(usize, usize) -> f32 + Sync) -> Vec<f32> {
        let mut packed = vec![0.0; self.len()];
        let panels = packed.par_chunks_mut(self.depth * self.panel_width).enumerate();
        panels.with_min_len(super::TASK / (self.depth * self.panel_width) + 1).for_each(|(panel, values)| {
            let columns = panel * self.panel_width..self.width.min((panel + 1) * self.panel_width);
            for (k, row) in values.chunks_mut(values.len() / self.depth).enumerate() {
                row.iter_mut().zip(columns.clone()).for_each(|(out, column)| *out = element(k, column));
            }
        });
        packed
    }

    /// Lays out a matrix that is stored row by row.
    pub fn pack_rows(&self, rows: &[f32]) -> Vec<f32> {
        let mut packed = vec![0.0; self.len()];
        let (layout, out) = (*self, packed.as_mut_slice());
        with_simd!(|simd, layout: Panels, rows: &'a [f32], out: &'a mut [f32]| -> () {
            for (k, row) in rows.chunks(layout.width).enumerate() {
                for column in (0..layout.width).step_by(S::F32_LANES) {
                    store::<S>(&mut out[layout.offset(k, column)..], load(simd, &row[column..]));
                }
            }
        });
        packed
    }
}

/// What a product is added to.
#[derive(Clone, Copy)]
pub enum Onto<'a> {
    Zero,
    /// One value for each column.
    Bias(&'a [f32]),
    Existing,
}

/// `out = onto + left · right` on this thread. `out` is stored row by row.
pub fn multiply(left: Gathered, layout: Panels, right: &[f32], onto: Onto, out: &mut [f32]) {
    let last = |offsets: &[usize]| offsets.iter().copied().fold(0, usize::max);
    assert!(last(left.rows) + last(left.columns) < left.values.len(), "the left operand lies inside its buffer");
    assert!(left.columns.len() == layout.depth && right.len() >= layout.len(), "the operands' depths agree");
    assert_eq!(out.len(), left.rows.len() * layout.width, "the result has the operands' shape");
    with_simd!(|simd,
                left: Gathered<'a>,
                layout: Panels,
                right: &'a [f32],
                onto: Onto<'a>,
                out: &'a mut [f32]|
     -> () {
        let block = layout.depth.div_ceil(layout.depth.div_ceil(DEPTH_BLOCK));
        for (index, columns) in left.columns.chunks(block).enumerate() {
            let onto = if index == 0 { onto } else { Onto::Existing };
            for first in (0..layout.width).step_by(layout.panel_width) {
                let (left, right) = (Gathered { columns, ..left }, &right[layout.offset(index * block, first)..]);
                let place = (first, layout.width);
                match layout.panel_width.min(layout.padded_width - first) / S::F32_LANES {
                    1 => panel::<S, 1>(simd, left, right, onto, out, place),
                    3 if const { panel_vectors::<S>() > 2 } => panel::<S, 3>(simd, left, right, onto, out, place),
                    4 if const { panel_vectors::<S>() > 2 } => panel::<S, 4>(simd, left, right, onto, out, place),
                    _ => panel::<S, 2>(simd, left, right, onto, out, place),
                }
            }
        }
    });
}

/// All rows against the panel whose first column is `first` of `width`.
#[inline(always)]
fn panel<S: Simd, const VECTORS: usize>(
    simd: S,
    left: Gathered,
    right: &[f32],
    onto: Onto,
    out: &mut [f32],
    (first, width): (usize, usize),
) {
    let right = &right[..left.columns.len() * VECTORS * S::F32_LANES];
    for (rows, out) in left.rows.chunks(TILE_ROWS).zip(out.chunks_mut(TILE_ROWS * width)) {
        let mut sums = [[simd.splat_f32s(0.0); VECTORS]; TILE_ROWS];
        for (columns, right) in left.columns.chunks(RUN).zip(right.chunks(RUN * VECTORS * S::F32_LANES)) {
            let run = tile::<S, VECTORS>(simd, Gathered { rows, columns, ..left }, right);
            for (sum, part) in sums.as_flattened_mut().iter_mut().zip(run.as_flattened()) {
                *sum = simd.add_f32s(*sum, *part);
            }
        }
        for (sums, out) in sums.iter().zip(out.chunks_mut(width)) {
            for (vector, &sum) in sums.iter().enumerate() {
                let column = first + vector * S::F32_LANES;
                let sum = match onto {
                    Onto::Zero => sum,
                    Onto::Bias(bias) => simd.add_f32s(sum, load(simd, &bias[column..])),
                    Onto::Existing => simd.add_f32s(sum, load(simd, &out[column..])),
                };
                store::<S>(&mut out[column..], sum);
            }
        }
    }
}

#[inline(always)]
fn tile<S: Simd, const VECTORS: usize>(simd: S, left: Gathered, right: &[f32]) -> [[S::f32s; VECTORS]; TILE_ROWS] {
    let mut starts = [left.values.as_ptr(); TILE_ROWS];
    for (row, start) in starts.iter_mut().enumerate() {
        // A short last tile repeats its last row, whose extra results are dropped.
        *start = start.wrapping_add(left.rows[row.min(left.rows.len() - 1)]);
    }
    let mut sums = [[simd.splat_f32s(0.0); VECTORS]; TILE_ROWS];
    for (&column, factors) in left.columns.iter().zip(right.chunks_exact(VECTORS * S::F32_LANES)) {
        // SAFETY: the chunk holds `VECTORS` vectors, and any bits are a valid vector.
        let factors = unsafe { factors.as_ptr().cast::<[S::f32s; VECTORS]>().read_unaligned() };
        for row in 0..TILE_ROWS {
            // SAFETY: `multiply` checked that the largest row and column offsets together stay in the buffer.
            let value = simd.splat_f32s(unsafe { *starts[row].add(column) });
            for vector in 0..VECTORS {
                sums[row][vector] = simd.mul_add_e_f32s(value, factors[vector], sums[row][vector]);
            }
        }
    }
    sums
}
