//! The one matrix product behind convolution and attention.
//!
//! Its left operand is read in place through the offsets of its rows and columns. That covers a plain matrix, a transposed one
//! and a convolution's patches, so no patch is ever copied.

use std::ops::Range;

use pulp::Simd;
use rayon::prelude::*;

use crate::base::simd::{load, prefetch, prefetch_all, read, store, with_simd, write};
use crate::base::unwritten;

/// Rows computed at a time.
pub const TILE_ROWS: usize = 6;
/// Terms summed at a time; this much of a panel stays in cache.
const DEPTH_BLOCK: usize = 512;
/// Terms in one running sum. Rounding error grows with the root of this.
const RUN: usize = 64;

/// Values of a panel between those in use and those that are asked for.
const STREAM_AHEAD: usize = 2048;

/// Vectors across a panel: as many as leave room for the operands beside six rows of sums.
const fn panel_vectors<S: Simd>() -> usize {
    if S::REGISTER_COUNT >= 32 { 4 } else { 2 }
}

/// Where each row, or each column, of a matrix starts.
pub trait Offsets: Copy {
    fn count(self) -> usize;
    fn largest(self) -> usize;
    /// # Safety
    /// `index` is less than the count.
    unsafe fn at(self, index: usize) -> usize;
}

impl Offsets for &[usize] {
    #[inline(always)]
    fn count(self) -> usize {
        self.len()
    }

    #[inline(always)]
    fn largest(self) -> usize {
        self.iter().copied().fold(0, usize::max)
    }

    #[inline(always)]
    unsafe fn at(self, index: usize) -> usize {
        // SAFETY: the caller's.
        unsafe { *self.get_unchecked(index) }
    }
}

/// So many offsets, so far apart.
#[derive(Clone, Copy)]
pub struct Steps(pub usize, pub usize);

impl Offsets for Steps {
    #[inline(always)]
    fn count(self) -> usize {
        self.0
    }

    #[inline(always)]
    fn largest(self) -> usize {
        self.0.saturating_sub(1) * self.1
    }

    #[inline(always)]
    unsafe fn at(self, index: usize) -> usize {
        index * self.1
    }
}

/// The matrix whose element `(i, k)` is `values[rows[i] + columns[k]]`.
#[derive(Clone, Copy)]
pub struct Gathered<'a, O> {
    pub values: &'a [f32],
    pub rows: O,
    pub columns: O,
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
        let mut packed = unwritten(self.len());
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
pub fn multiply<O: Offsets>(left: Gathered<O>, layout: Panels, right: &[f32], onto: Onto, out: &mut [f32]) {
    with_simd!([O: Offsets] [O] |simd, left: Gathered<'a, O>, layout: Panels, right: &'a [f32], onto: Onto<'a>, out: &'a mut [f32]| -> () {
        multiply_with(simd, left, layout, right, onto, out);
    });
}

/// The same, for a caller that has many small products and chooses the instruction set once.
#[inline(always)]
pub fn multiply_with<S: Simd, O: Offsets>(
    simd: S,
    left: Gathered<O>,
    layout: Panels,
    right: &[f32],
    onto: Onto,
    out: &mut [f32],
) {
    assert!(
        left.rows.largest() + left.columns.largest() < left.values.len(),
        "the left operand lies inside its buffer"
    );
    assert!(left.columns.count() == layout.depth && right.len() >= layout.len(), "the operands' depths agree");
    assert!(out.len() == left.rows.count() * layout.width && layout.depth > 0, "the result has the operands' shape");
    if layout.depth <= 32 && matches!(onto, Onto::Zero) && left.rows.count().is_multiple_of(TILE_ROWS) {
        if layout.width == S::F32_LANES {
            return small::<S, O, 1>(simd, left, right, out);
        } else if layout.width == 2 * S::F32_LANES {
            return small::<S, O, 2>(simd, left, right, out);
        }
    }
    let mut start = 0;
    while start < layout.depth {
        let terms = start..layout.depth.min(start + DEPTH_BLOCK);
        let mut first = 0;
        while first < layout.width {
            let (right, terms, place) = (&right[layout.offset(start, first)..], terms.clone(), (first, layout.width));
            match layout.panel_width.min(layout.padded_width - first) / S::F32_LANES {
                1 => panel::<S, O, 1>(simd, left, terms, right, onto, out, place),
                3 if const { panel_vectors::<S>() > 2 } => panel::<S, O, 3>(simd, left, terms, right, onto, out, place),
                4 if const { panel_vectors::<S>() > 2 } => panel::<S, O, 4>(simd, left, terms, right, onto, out, place),
                _ => panel::<S, O, 2>(simd, left, terms, right, onto, out, place),
            }
            first += layout.panel_width;
        }
        start = terms.end;
    }
}

/// Whole tiles against a few terms of one panel, where setting out as [`panel`] does would take as long as the sums.
#[inline(always)]
fn small<S: Simd, O: Offsets, const VECTORS: usize>(simd: S, left: Gathered<O>, right: &[f32], out: &mut [f32]) {
    let (depth, tile_length) = (left.columns.count(), TILE_ROWS * VECTORS * S::F32_LANES);
    let right = &right[..depth * VECTORS * S::F32_LANES];
    for (index, out) in out.chunks_exact_mut(tile_length).enumerate() {
        let mut starts = [left.values.as_ptr(); TILE_ROWS];
        for (row, start) in starts.iter_mut().enumerate() {
            // SAFETY: `out` has as many rows as the matrix.
            *start = start.wrapping_add(unsafe { left.rows.at(index * TILE_ROWS + row) });
        }
        let sums = tile::<S, O, VECTORS, false>(simd, starts, left.columns, 0..depth, right);
        // SAFETY: the chunk is as long as the sums, which are stored row by row.
        unsafe { out.as_mut_ptr().cast::<[[S::f32s; VECTORS]; TILE_ROWS]>().write_unaligned(sums) };
    }
}

/// All rows against some `terms` of the panel whose first column is `first` of `width`.
#[inline(always)]
fn panel<S: Simd, O: Offsets, const VECTORS: usize>(
    simd: S,
    left: Gathered<O>,
    terms: Range<usize>,
    right: &[f32],
    onto: Onto,
    out: &mut [f32],
    (first, width): (usize, usize),
) {
    let (right, rows, lanes) =
        (&right[..terms.len() * VECTORS * S::F32_LANES], left.rows.count(), VECTORS * S::F32_LANES);
    let mut bias = [simd.splat_f32s(0.0); VECTORS];
    if let Onto::Bias(values) = onto {
        (0..VECTORS).for_each(
            #[inline(always)]
            |vector| bias[vector] = load(simd, &values[first + vector * S::F32_LANES..]),
        );
    }
    // Weights come from memory, panel after panel, so the next one is fetched a little with each tile of rows.
    let (mut ahead, last) = (right.as_ptr_range().end, right.as_ptr_range().end.wrapping_add(right.len()));
    let lines = (right.len() * TILE_ROWS / 16).next_power_of_two() >> rows.ilog2();
    for top in (0..rows).step_by(TILE_ROWS) {
        let mut starts = [left.values.as_ptr(); TILE_ROWS];
        for (row, start) in starts.iter_mut().enumerate() {
            // SAFETY: the row is one of the matrix's. A short last tile repeats its last, whose results are dropped.
            *start = start.wrapping_add(unsafe { left.rows.at((top + row).min(rows - 1)) });
        }
        for _ in 0..if ahead < last { lines.min(32) } else { 0 } {
            prefetch(ahead);
            ahead = ahead.wrapping_add(16);
        }
        let (out, mut start) = (&mut out[top * width + first..], terms.start);
        while start < terms.end {
            let run = start..terms.end.min(start + RUN);
            let right = &right[(start - terms.start) * lanes..];
            // The first rows to use some weights wait on memory for them, and the others find them in cache.
            let sums = match top {
                0 => tile::<S, O, VECTORS, true>(simd, starts, left.columns, run.clone(), right),
                _ => tile::<S, O, VECTORS, false>(simd, starts, left.columns, run.clone(), right),
            };
            let adds = start > 0 || matches!(onto, Onto::Existing);
            if top + TILE_ROWS <= rows && first + lanes <= width {
                for (row, sums) in sums.into_iter().enumerate() {
                    for (vector, sum) in sums.into_iter().enumerate() {
                        let place = out.as_mut_ptr().wrapping_add(row * width + vector * S::F32_LANES);
                        // SAFETY: the whole tile lies inside `out`, which has `rows` rows of `width`.
                        unsafe {
                            write::<S>(place, simd.add_f32s(sum, if adds { read::<S>(place) } else { bias[vector] }))
                        };
                    }
                }
            } else {
                // By way of memory, since an index that varies would keep the sums out of registers everywhere.
                let sums = std::hint::black_box(sums);
                for (row, sums) in sums.iter().enumerate().take(rows - top) {
                    let out = &mut out[row * width..][..width - first];
                    for (vector, &sum) in sums.iter().enumerate() {
                        let out = &mut out[vector * S::F32_LANES..];
                        store::<S>(out, simd.add_f32s(sum, if adds { load(simd, out) } else { bias[vector] }));
                    }
                }
            }
            start = run.end;
        }
    }
}

#[inline(always)]
fn tile<S: Simd, O: Offsets, const VECTORS: usize, const STREAMS: bool>(
    simd: S,
    starts: [*const f32; TILE_ROWS],
    columns: O,
    terms: Range<usize>,
    right: &[f32],
) -> [[S::f32s; VECTORS]; TILE_ROWS] {
    let (mut sums, mut right) = ([[simd.splat_f32s(0.0); VECTORS]; TILE_ROWS], right.as_ptr());
    for term in terms {
        // SAFETY: `panel` took `right` to hold a row of `VECTORS` vectors for each term, and the term is a column.
        let (factors, column) = unsafe { (right.cast::<[S::f32s; VECTORS]>().read_unaligned(), columns.at(term)) };
        if STREAMS {
            prefetch_all(right.wrapping_add(STREAM_AHEAD), VECTORS * S::F32_LANES);
        }
        for row in 0..TILE_ROWS {
            // SAFETY: `multiply_with` checked that the largest row and column offsets together stay in the buffer.
            let value = simd.splat_f32s(unsafe { *starts[row].add(column) });
            for vector in 0..VECTORS {
                sums[row][vector] = simd.mul_add_e_f32s(value, factors[vector], sums[row][vector]);
            }
        }
        right = right.wrapping_add(VECTORS * S::F32_LANES);
    }
    sums
}
