//! The matrices of Winograd's F(m, r), built by the Toom-Cook construction, and their use along three axes.

use std::mem::MaybeUninit;

use pulp::Simd;

/// The finite points of a scheme of `count` points; the last is infinity.
///
/// They were searched for the least growth of rounding error, which in 3D is a third of that with the customary
/// 0, ±1, ±½ and 2. Rounding flips ReLUs and pools near a tie, and Grad-CAM is sensitive to that.
const fn points(count: usize) -> &'static [f64] {
    match count {
        4 => &[0.0, 1.0, -1.0],
        6 => &[0.0, 0.625, -0.625, 1.5, -1.5],
        _ => &[0.25, -0.25, 0.875, -0.875, 1.75, -1.75],
    }
}

/// `M` outputs of an `R`-tap filter from `T = M + R - 1` products.
pub struct Matrices<const M: usize, const R: usize, const T: usize>;

impl<const M: usize, const R: usize, const T: usize> Matrices<M, R, T> {
    /// Row `j` holds the coefficients of the polynomial that vanishes at every finite point but the `j`th.
    pub const INPUT: [[f32; T]; T] = {
        let (mut matrix, mut j) = ([[0.0; T]; T], 0);
        while j < T {
            matrix[j][0] = 1.0;
            let mut root = 0;
            while root < T - 1 {
                let mut power = T;
                while power > 0 && root != j {
                    power -= 1;
                    let lower = if power > 0 { matrix[j][power - 1] } else { 0.0 };
                    matrix[j][power] = lower - points(T)[root] as f32 * matrix[j][power];
                }
                root += 1;
            }
            j += 1;
        }
        matrix
    };
    pub const INPUT_GRADIENT: [[f32; T]; T] = transposed(Self::INPUT);
    pub const WEIGHT: [[f32; R]; T] = powers(true);
    pub const OUTPUT: [[f32; T]; M] = transposed(Self::OUTPUT_GRADIENT);
    pub const OUTPUT_GRADIENT: [[f32; M]; T] = powers(false);
    pub const WEIGHT_GRADIENT: [[f32; T]; R] = transposed(Self::WEIGHT);
}

/// Evaluates a polynomial at each point, optionally divided by that point's distances to the others.
const fn powers<const N: usize, const T: usize>(divided: bool) -> [[f32; N]; T] {
    let (mut matrix, mut j) = ([[0.0; N]; T], 0);
    matrix[T - 1][N - 1] = 1.0;
    while j < T - 1 {
        let (mut value, mut other) = (1.0, 0);
        while divided && other < T - 1 {
            value /= if other == j { 1.0 } else { points(T)[j] - points(T)[other] };
            other += 1;
        }
        let mut power = 0;
        while power < N {
            matrix[j][power] = value as f32;
            value *= points(T)[j];
            power += 1;
        }
        j += 1;
    }
    matrix
}

const fn transposed<const A: usize, const B: usize>(matrix: [[f32; A]; B]) -> [[f32; B]; A] {
    let (mut result, mut index) = ([[0.0; B]; A], 0);
    while index < A * B {
        result[index % A][index / A] = matrix[index / A][index % A];
        index += 1;
    }
    result
}

macro_rules! unrolled {
    ($index:ident < $count:ident, $body:block) => {
        unrolled!($index, $count, $body, 0 1 2 3 4 5 6)
    };
    ($index:ident, $count:ident, $body:block, $($value:literal)*) => {
        $(let $index: usize = $value; if $index < $count $body)*
    };
}

/// The terms of a row whose column `is_taken`, with any factor of 1 first, since that needs no product.
#[inline(always)]
fn dot<S: Simd, const IN: usize>(
    simd: S,
    row: &[f32; IN],
    x: &[S::f32s; IN],
    is_taken: impl Fn(usize) -> bool,
) -> S::f32s {
    let mut sum = None;
    unrolled!(column < IN, {
        if row[column] == 1.0 && is_taken(column) {
            sum = Some(if let Some(sum) = sum { simd.add_f32s(sum, x[column]) } else { x[column] });
        }
    });
    unrolled!(column < IN, {
        let (factor, value) = (row[column], x[column]);
        if factor != 0.0 && factor != 1.0 && is_taken(column) {
            sum = Some(match sum {
                None => simd.mul_f32s(simd.splat_f32s(factor), value),
                Some(sum) if factor == -1.0 => simd.sub_f32s(sum, value),
                Some(sum) => simd.mul_add_e_f32s(simd.splat_f32s(factor), value, sum),
            });
        }
    });
    if let Some(sum) = sum { sum } else { simd.splat_f32s(0.0) }
}

/// Whether `b` is `a` with the sign of every second entry changed, starting at entry `parity`.
#[inline(always)]
fn alternates<const N: usize>(parity: usize, entries: impl Fn(usize) -> (f32, f32)) -> bool {
    let mut all = true;
    unrolled!(at < N, {
        let (a, b) = entries(at);
        all &= b == if at % 2 == parity { -a } else { a };
    });
    all
}

/// Unrolled by hand, so that everything that depends on the matrix alone is settled by the compiler.
///
/// The points come in pairs, p and -p. Their two rows share their even and their odd terms; in a transposed
/// matrix, their two columns need only the sum or the difference of their inputs.
#[inline(always)]
fn apply<S: Simd, const IN: usize, const OUT: usize>(
    simd: S,
    matrix: &[[f32; IN]; OUT],
    x: &[S::f32s; IN],
) -> [S::f32s; OUT] {
    let (mut inputs, mut is_merged) = ([*x; 2], [false; IN]);
    unrolled!(column < IN, {
        unrolled!(parity, OUT, {
            let is_free = column + 1 < IN && !is_merged[column] && IN >= OUT;
            if is_free && alternates::<OUT>(parity, #[inline(always)] |row| (matrix[row][column], matrix[row][column + 1])) {
                inputs[1 - parity][column] = simd.add_f32s(x[column], x[column + 1]);
                inputs[parity][column] = simd.sub_f32s(x[column], x[column + 1]);
                is_merged[column + 1] = true;
            }
        }, 0 1);
    });
    let (mut y, mut is_done) = ([simd.splat_f32s(0.0); OUT], [false; OUT]);
    unrolled!(row < OUT, {
        unrolled!(parity, IN, {
            let is_free = row + 1 < OUT && !is_done[row];
            if is_free && alternates::<IN>(parity, #[inline(always)] |column| (matrix[row][column], matrix[row + 1][column])) {
                let shared = dot(simd, &matrix[row], x, #[inline(always)] |column| column % 2 != parity);
                let opposed = dot(simd, &matrix[row], x, #[inline(always)] |column| column % 2 == parity);
                (y[row], y[row + 1]) = (simd.add_f32s(shared, opposed), simd.sub_f32s(shared, opposed));
                (is_done[row], is_done[row + 1]) = (true, true);
            }
        }, 0 1);
        if !is_done[row] {
            y[row] = dot(
                simd,
                &matrix[row],
                &inputs[row % 2],
                #[inline(always)]
                |column| !is_merged[column],
            );
        }
    });
    y
}

/// Applies `matrix` along each axis of a cube of vectors.
#[inline(always)]
pub fn transform<S: Simd, const IN: usize, const OUT: usize>(
    simd: S,
    matrix: &[[f32; IN]; OUT],
    read: impl Fn([usize; 3]) -> S::f32s,
    mut write: impl FnMut([usize; 3], S::f32s),
) {
    // Clearing these would take a good part of the time.
    let mut planes = [const { MaybeUninit::<[[S::f32s; OUT]; OUT]>::uninit() }; IN];
    let mut lines = [const { MaybeUninit::<[S::f32s; OUT]>::uninit() }; IN];
    let mut line = [simd.splat_f32s(0.0); IN];
    for (a, plane) in planes.iter_mut().enumerate() {
        for (b, transformed) in lines.iter_mut().enumerate() {
            unrolled!(c < IN, { line[c] = read([a, b, c]) });
            transformed.write(apply(simd, matrix, &line));
        }
        for c in 0..OUT {
            // SAFETY: every line has just been written.
            unrolled!(b < IN, { line[b] = unsafe { lines[b].assume_init_ref() }[c] });
            // SAFETY: a plane is `OUT` rows like this one.
            unsafe { plane.as_mut_ptr().cast::<[S::f32s; OUT]>().add(c).write(apply(simd, matrix, &line)) };
        }
    }
    for b in 0..OUT {
        for c in 0..OUT {
            // SAFETY: every row of every plane has been written.
            unrolled!(a < IN, { line[a] = unsafe { planes[a].assume_init_ref() }[c][b] });
            let transformed = apply(simd, matrix, &line);
            unrolled!(a < OUT, { write([a, b, c], transformed[a]) });
        }
    }
}
