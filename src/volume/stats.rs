use rayon::prelude::*;

use crate::base::simd::{prefetch, with_simd};
use crate::base::vectorized;

/// The values below which each of `fractions` of the finite `values` lie; zeros if there are none.
pub fn quantiles<const N: usize>(values: impl IntoIterator<Item = f32>, fractions: [f32; N]) -> [f32; N] {
    let mut values: Vec<f32> = values.into_iter().filter(|value| value.is_finite()).collect();
    let Some(last) = values.len().checked_sub(1) else { return [0.0; N] };
    fractions.map(|fraction| {
        let rank = (f64::from(fraction) * last as f64).round() as usize;
        *values.select_nth_unstable_by(rank.min(last), f32::total_cmp).1
    })
}

/// Over the finite values. With none, `min` and `max` are infinite.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Statistics {
    pub min: f64,
    pub max: f64,
    pub sum: f64,
    pub sum_of_squares: f64,
    pub non_zero: usize,
    pub non_finite: usize,
}

impl Statistics {
    const EMPTY: Self =
        Self { min: f64::INFINITY, max: f64::NEG_INFINITY, sum: 0.0, sum_of_squares: 0.0, non_zero: 0, non_finite: 0 };

    pub fn of(values: &[f32]) -> Self {
        Self::of_parts(values, 1, |values, out| {
            vectorized(
                #[inline(always)]
                || out.iter_mut().zip(values).for_each(|(out, &value)| *out = value.into()),
            );
        })
    }

    /// For values that `decode` makes of `size` items each.
    pub fn of_parts<T: Sync>(items: &[T], size: usize, decode: impl Fn(&[T], &mut [f64]) + Sync) -> Self {
        /// Values in a task, and those decoded at a time, which stay in the nearest cache.
        const TASK: usize = 1 << 16;
        const PART: usize = 1 << 10;
        let of_task = |items: &[T]| {
            // On the heap, since a waiting thread piles other tasks on its stack.
            let mut buffer = vec![0.0; PART];
            items.chunks(PART * size).fold(Self::EMPTY, |total, part| {
                let values = &mut buffer[..part.len() / size];
                decode(part, values);
                total.merged(Self::of_part(values, part.as_ptr_range().end.cast()))
            })
        };
        // Merged in order, so that the sums do not depend on the threads.
        items.par_chunks(TASK * size).map(of_task).collect::<Vec<_>>().into_iter().fold(Self::EMPTY, Self::merged)
    }

    fn of_one(value: f64) -> Self {
        let (sum_of_squares, non_zero) = (value * value, usize::from(value != 0.0));
        match value.is_finite() {
            true => Self { min: value, max: value, sum: value, sum_of_squares, non_zero, non_finite: 0 },
            false => Self { non_finite: 1, ..Self::EMPTY },
        }
    }

    /// Meanwhile the `next` part is fetched.
    fn of_part(values: &[f64], next: *const f32) -> Self {
        let (quick, rest) = with_simd!(|simd, values: &'a [f64], next: *const f32| -> (Statistics, &'a [f64]) {
            let (vectors, rest) = S::as_simd_f64s(values);
            let (zero, one) = (simd.splat_f64s(0.0), simd.splat_f64s(1.0));
            let (mut min, mut max) = (simd.splat_f64s(f64::INFINITY), simd.splat_f64s(f64::NEG_INFINITY));
            let (mut sum, mut squares, mut count) = (zero, zero, zero);
            for (index, &vector) in vectors.iter().enumerate() {
                prefetch(next.wrapping_add(index * S::F64_LANES));
                (min, max) = (simd.min_f64s(min, vector), simd.max_f64s(max, vector));
                (sum, squares) = (simd.add_f64s(sum, vector), simd.add_f64s(squares, simd.mul_f64s(vector, vector)));
                count = simd.add_f64s(count, simd.select_f64s(simd.equal_f64s(vector, zero), zero, one));
            }
            let quick = Statistics {
                min: simd.reduce_min_f64s(min),
                max: simd.reduce_max_f64s(max),
                sum: simd.reduce_sum_f64s(sum),
                sum_of_squares: simd.reduce_sum_f64s(squares),
                non_zero: simd.reduce_sum_f64s(count) as usize,
                non_finite: 0,
            };
            (quick, rest)
        });
        // Anything that is not finite shows in the sum.
        let (start, rest) = if quick.sum.is_finite() { (quick, rest) } else { (Self::EMPTY, values) };
        rest.iter().copied().map(Self::of_one).fold(start, Self::merged)
    }

    fn merged(self, other: Self) -> Self {
        Self {
            min: if other.min < self.min { other.min } else { self.min },
            max: if other.max > self.max { other.max } else { self.max },
            sum: self.sum + other.sum,
            sum_of_squares: self.sum_of_squares + other.sum_of_squares,
            non_zero: self.non_zero + other.non_zero,
            non_finite: self.non_finite + other.non_finite,
        }
    }
}
