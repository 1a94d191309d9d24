//! The matrices of Winograd's F(m, r), built by the Toom-Cook construction, and their use along three axes.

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

/// Unrolled by hand, so that the matrix's zeros and ones cost nothing.
#[inline(always)]
fn apply<S: Simd, const IN: usize, const OUT: usize>(
    simd: S,
    matrix: &[[f32; IN]; OUT],
    x: &[S::f32s; IN],
) -> [S::f32s; OUT] {
    macro_rules! unrolled {
        ($index:ident < $count:ident, $body:block) => {
            unrolled!($index, $count, $body, 0 1 2 3 4 5 6)
        };
        ($index:ident, $count:ident, $body:block, $($value:literal)*) => {
            $(let $index: usize = $value; if $index < $count $body)*
        };
    }
    let mut y = [simd.splat_f32s(0.0); OUT];
    unrolled!(row < OUT, {
        let mut sum = None;
        unrolled!(column < IN, {
            let (factor, value) = (matrix[row][column], x[column]);
            if factor != 0.0 {
                sum = Some(match sum {
                    None if factor == 1.0 => value,
                    None => simd.mul_f32s(simd.splat_f32s(factor), value),
                    Some(sum) if factor == 1.0 => simd.add_f32s(sum, value),
                    Some(sum) if factor == -1.0 => simd.sub_f32s(sum, value),
                    Some(sum) => simd.mul_add_e_f32s(simd.splat_f32s(factor), value, sum),
                });
            }
        });
        y[row] = sum.unwrap_or(y[row]);
    });
    y
}

/// Working space for [`transform`], large enough for any scheme.
pub fn scratch<S: Simd>(simd: S) -> [S::f32s; 343] {
    [simd.splat_f32s(0.0); 343]
}

/// Applies `matrix` along each axis of a cube of vectors.
#[inline(always)]
pub fn transform<S: Simd, const IN: usize, const OUT: usize>(
    simd: S,
    matrix: &[[f32; IN]; OUT],
    scratch: &mut [S::f32s; 343],
    read: impl Fn([usize; 3]) -> S::f32s,
    mut write: impl FnMut([usize; 3], S::f32s),
) {
    let mut line = [simd.splat_f32s(0.0); IN];
    let at = |a: usize, b: usize, c: usize| (a * 7 + b) * 7 + c;
    for a in 0..IN {
        for b in 0..IN {
            for (c, value) in line.iter_mut().enumerate() {
                *value = read([a, b, c]);
            }
            scratch[at(a, b, 0)..][..OUT].copy_from_slice(&apply(simd, matrix, &line));
        }
        for c in 0..OUT {
            for b in 0..IN {
                line[b] = scratch[at(a, b, c)];
            }
            for (b, &value) in apply(simd, matrix, &line).iter().enumerate() {
                scratch[at(a, b, c)] = value;
            }
        }
    }
    for b in 0..OUT {
        for c in 0..OUT {
            for a in 0..IN {
                line[a] = scratch[at(a, b, c)];
            }
            for (a, &value) in apply(simd, matrix, &line).iter().enumerate() {
                write([a, b, c], value);
            }
        }
    }
}
