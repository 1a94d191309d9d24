use rayon::prelude::*;

use crate::base::simd::prefetch;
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

/// Sums over values that are all finite.
#[derive(Clone, Copy, Debug)]
pub struct Moments {
    pub min: f64,
    pub max: f64,
    pub sum: f64,
    pub sum_of_squares: f64,
    pub non_zero: usize,
}

impl Moments {
    const EMPTY: Self = Self { min: f64::INFINITY, max: f64::NEG_INFINITY, sum: 0.0, sum_of_squares: 0.0, non_zero: 0 };

    pub fn of(values: &[f32]) -> Self {
        let parts: Vec<Self> = values
            .par_chunks(1 << 14)
            .map(|part| {
                vectorized(
                    #[inline(always)]
                    || Self::of_part(part),
                )
            })
            .collect();
        parts.into_iter().fold(Self::EMPTY, Self::merged)
    }

    /// Independent lanes and simple loops let the compiler use SIMD.
    #[inline(always)]
    fn of_part(values: &[f32]) -> Self {
        const LANES: usize = 16;
        let (blocks, rest) = values.as_chunks::<LANES>();
        let (mut min, mut max) = ([f32::INFINITY; LANES], [f32::NEG_INFINITY; LANES]);
        let (mut sum, mut squares) = ([0f64; LANES], [0f64; LANES]);
        for block in blocks {
            for lane in 0..LANES {
                min[lane] = if block[lane] < min[lane] { block[lane] } else { min[lane] };
                max[lane] = if block[lane] > max[lane] { block[lane] } else { max[lane] };
            }
        }
        // Counted lane by lane, these would be compiled to gathers for AVX-512.
        let mut non_zero = 0u32;
        for value in blocks.as_flattened() {
            non_zero += u32::from(*value != 0.0);
        }
        for block in blocks {
            // The next part arrives during the longest loop.
            prefetch(block.as_ptr().wrapping_add(values.len()));
            for lane in 0..LANES {
                sum[lane] += f64::from(block[lane]);
                squares[lane] += f64::from(block[lane]) * f64::from(block[lane]);
            }
        }
        let one = |value: f64| Self {
            min: value,
            max: value,
            sum: value,
            sum_of_squares: value * value,
            non_zero: usize::from(value != 0.0),
        };
        let of_lane = |lane: usize| Self {
            min: min[lane].into(),
            max: max[lane].into(),
            sum: sum[lane],
            sum_of_squares: squares[lane],
            non_zero: if lane == 0 { non_zero as usize } else { 0 },
        };
        (0..LANES).map(of_lane).chain(rest.iter().map(|&value| one(value.into()))).fold(Self::EMPTY, Self::merged)
    }

    fn merged(self, other: Self) -> Self {
        Self {
            min: if other.min < self.min { other.min } else { self.min },
            max: if other.max > self.max { other.max } else { self.max },
            sum: self.sum + other.sum,
            sum_of_squares: self.sum_of_squares + other.sum_of_squares,
            non_zero: self.non_zero + other.non_zero,
        }
    }
}
