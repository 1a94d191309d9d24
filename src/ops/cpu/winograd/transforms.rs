//! Applying one of Winograd's matrices along three axes.

use std::mem::MaybeUninit;

use pulp::Simd;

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
pub fn apply<S: Simd, const IN: usize, const OUT: usize>(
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
