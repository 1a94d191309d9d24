//! Attention a few queries at a time, so that the whole matrix of scores never exists.

use rayon::prelude::*;

use super::matmul::{Gathered, Onto, Panels, Steps, TILE_ROWS, multiply};
use super::sum_over;
use crate::base::{Interleaved, unwritten, vectorized};

const QUERIES: usize = 8 * TILE_ROWS;

/// A right operand of `(positions, features)`, or its transpose.
struct Operand {
    layout: Panels,
    packed: Vec<f32>,
}

impl Operand {
    fn new(values: &[f32], features: usize) -> Self {
        let layout = Panels::new(values.len() / features, features);
        Self { layout, packed: layout.pack_rows(values) }
    }

    fn transposed(values: &[f32], features: usize) -> Self {
        let layout = Panels::new(features, values.len() / features);
        Self { layout, packed: layout.pack(|feature, position| values[position * features + feature]) }
    }

    /// `out = left · self`.
    fn after(&self, left: &[f32], out: &mut [f32]) {
        let (rows, columns) = (Steps(left.len() / self.layout.depth, self.layout.depth), Steps(self.layout.depth, 1));
        multiply(Gathered { values: left, rows, columns }, self.layout, &self.packed, Onto::Zero, out);
    }

    /// `out = onto + leftᵀ · self`.
    fn after_transposed(&self, left: &[f32], onto: Onto, out: &mut [f32]) {
        let width = left.len() / self.layout.depth;
        let left = Gathered { values: left, rows: Steps(width, 1), columns: Steps(self.layout.depth, width) };
        multiply(left, self.layout, &self.packed, onto, out);
    }
}

/// `eˣ` for `x ≤ 0`, to within 2e-7, in a form that the compiler vectorises. Below e⁻⁶⁰ it stays there, since
/// smaller weights would make denormal products, which are slow.
#[inline(always)]
fn exp(x: f32) -> f32 {
    const ROUNDER: f32 = 12_582_912.0;
    let x = if x < -60.0 { -60.0 } else { x };
    let shifted = x * std::f32::consts::LOG2_E + ROUNDER;
    let whole = shifted - ROUNDER;
    // ln 2 in two parts, the first with few enough digits to multiply exactly.
    let r = x - whole * (355.0 / 512.0) + whole * 2.121_944_4e-4;
    let series =
        1.0 + r * (1.0 + r * (0.5 + r * (1.0 / 6.0 + r * (1.0 / 24.0 + r * (1.0 / 120.0 + r * (1.0 / 720.0))))));
    series * f32::from_bits(shifted.to_bits().wrapping_add(127) << 23)
}

/// Folds in independent lanes, which the compiler may not do by itself with floats.
#[inline(always)]
fn fold(a: &[f32], b: &[f32], start: f32, term: impl Fn(f32, f32) -> f32, merge: impl Fn(f32, f32) -> f32) -> f32 {
    let mut lanes = [start; 16];
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<16>(), b.as_chunks::<16>());
    for (a, b) in a.iter().zip(b) {
        for lane in 0..16 {
            lanes[lane] = merge(lanes[lane], term(a[lane], b[lane]));
        }
    }
    lanes.into_iter().chain(a_rest.iter().zip(b_rest).map(|(&a, &b)| term(a, b))).fold(start, merge)
}

/// The softmax of each query's scores.
fn weights(queries: &[f32], keys: &Operand) -> Vec<f32> {
    let mut scores = unwritten(queries.len() / keys.layout.depth * keys.layout.width);
    keys.after(queries, &mut scores);
    vectorized(
        #[inline(always)]
        || {
            for row in scores.chunks_mut(keys.layout.width) {
                let highest = fold(row, row, f32::MIN, |score, _| score, |a, b| if a > b { a } else { b });
                for score in row.iter_mut() {
                    *score = exp(*score - highest);
                }
                let share = fold(row, row, 0.0, |weight, _| weight, |a, b| a + b).recip();
                row.iter_mut().for_each(|weight| *weight *= share);
            }
        },
    );
    scores
}

pub fn forward([query, key, value]: [&[f32]; 3], features: usize) -> Vec<f32> {
    let (keys, values) = (Operand::transposed(key, features), Operand::new(value, features));
    let mut mixed = unwritten(query.len());
    let tasks = mixed.par_chunks_mut(QUERIES * features).zip(query.par_chunks(QUERIES * features));
    tasks.for_each(|(mixed, queries)| values.after(&weights(queries, &keys), mixed));
    mixed
}

pub fn backward([query, key, value, gradient]: [&[f32]; 4], features: usize) -> [Vec<f32>; 3] {
    let (keys, values) = (Operand::transposed(key, features), Operand::transposed(value, features));
    let (key_rows, length) = (Operand::new(key, features), query.len());
    let mut for_query = unwritten(length);
    let query_parts = Interleaved::new(&mut for_query);
    let mut for_key = sum_over(length.div_ceil(QUERIES * features), 2 * length, |task, onto, sums| {
        let (for_key, for_value) = sums.split_at_mut(length);
        let range = task * QUERIES * features..length.min((task + 1) * QUERIES * features);
        let (queries, gradient) = (&query[range.clone()], &gradient[range.clone()]);
        let weights = weights(queries, &keys);
        Operand::new(gradient, features).after_transposed(&weights, onto, for_value);

        let mut for_scores = unwritten(weights.len());
        values.after(gradient, &mut for_scores);
        vectorized(
            #[inline(always)]
            || {
                for (row, weights) in for_scores.chunks_mut(keys.layout.width).zip(weights.chunks(keys.layout.width)) {
                    let mean = fold(row, weights, 0.0, |a, b| a * b, |a, b| a + b);
                    row.iter_mut().zip(weights).for_each(|(value, weight)| *value = weight * (*value - mean));
                }
            },
        );
        Operand::new(queries, features).after_transposed(&for_scores, onto, for_key);
        // SAFETY: each task has its own range of queries.
        key_rows.after(&for_scores, unsafe { query_parts.part(range.start, range.len()) });
    });
    let for_value = for_key.split_off(length);
    [for_query, for_key, for_value]
}
