//! The matrices of Winograd's F(m, r), built by the Toom-Cook construction.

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
