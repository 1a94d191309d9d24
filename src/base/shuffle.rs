//! Transposing in registers. The compiler does this poorly, and `pulp`'s own shuffles do not keep the order of lanes.

use pulp::Simd;

use super::simd::{load, store};

/// With `ZIPS`, the lanes of `a` and `b` in turn. Without, the reverse: their even lanes, and their odd ones.
#[inline(always)]
fn shuffled<S: Simd, const ZIPS: bool>(a: S::f32s, b: S::f32s) -> [S::f32s; 2] {
    use std::any::TypeId;

    use bytemuck::cast;
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::*;
        if TypeId::of::<S>() == TypeId::of::<pulp::x86::V4>() {
            let (mut first, mut second) = ([0; 16], [0; 16]);
            for lane in 0..16 {
                first[lane] = if ZIPS { lane / 2 + lane % 2 * 16 } else { 2 * lane } as u32;
                second[lane] = first[lane] + if ZIPS { 8 } else { 1 };
            }
            let (a, b) = (cast(a), cast(b));
            // SAFETY: the caller holds vectors of that instruction set.
            return cast(unsafe {
                [_mm512_permutex2var_ps(a, cast(first), b), _mm512_permutex2var_ps(a, cast(second), b)]
            });
        }
        if TypeId::of::<S>() == TypeId::of::<pulp::x86::V3>() {
            let (a, b) = (cast(a), cast(b));
            // SAFETY: as above.
            return cast(unsafe {
                if ZIPS {
                    let (low, high) = (_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b));
                    [_mm256_permute2f128_ps::<0x20>(low, high), _mm256_permute2f128_ps::<0x31>(low, high)]
                } else {
                    let (low, high) = (_mm256_permute2f128_ps::<0x20>(a, b), _mm256_permute2f128_ps::<0x31>(a, b));
                    [_mm256_shuffle_ps::<0x88>(low, high), _mm256_shuffle_ps::<0xdd>(low, high)]
                }
            });
        }
    }
    #[cfg(target_arch = "aarch64")]
    if TypeId::of::<S>() == TypeId::of::<pulp::aarch64::Neon>() {
        use std::arch::aarch64::*;
        let (a, b) = (cast(a), cast(b));
        // SAFETY: the caller holds vectors of that instruction set.
        return cast(unsafe {
            if ZIPS { [vzip1q_f32(a, b), vzip2q_f32(a, b)] } else { [vuzp1q_f32(a, b), vuzp2q_f32(a, b)] }
        });
    }
    assert!(S::F32_LANES == 1, "each instruction set with vectors has its shuffles");
    [a, b]
}

/// With `ZIPS`, `N` rows become their columns, one after another. Without, the reverse. `N` is a power of two.
#[inline(always)]
fn interleaved<S: Simd, const N: usize, const ZIPS: bool>(
    simd: S,
    read: impl Fn(usize) -> S::f32s,
    mut write: impl FnMut(usize, S::f32s),
) {
    let mut vectors = [simd.splat_f32s(0.0); N];
    for (index, vector) in vectors.iter_mut().enumerate() {
        *vector = read(index);
    }
    for _ in 0..N.ilog2() {
        let before = vectors;
        for at in 0..N / 2 {
            let (apart, together) = ([at, at + N / 2], [2 * at, 2 * at + 1]);
            let (from, to) = if ZIPS { (apart, together) } else { (together, apart) };
            [vectors[to[0]], vectors[to[1]]] = shuffled::<S, ZIPS>(before[from[0]], before[from[1]]);
        }
    }
    for (index, &vector) in vectors.iter().enumerate() {
        write(index, vector);
    }
}

/// Reads as many vectors as each has lanes, and writes their columns.
#[inline(always)]
pub fn transpose<S: Simd>(simd: S, read: impl Fn(usize) -> S::f32s, write: impl FnMut(usize, S::f32s)) {
    match S::F32_LANES {
        16 => interleaved::<S, 16, true>(simd, read, write),
        8 => interleaved::<S, 8, true>(simd, read, write),
        4 => interleaved::<S, 4, true>(simd, read, write),
        _ => interleaved::<S, 1, true>(simd, read, write),
    }
}

/// Puts each of a line's `channels` in a row of its own, filled up with zeros to a whole vector.
#[inline(always)]
pub fn split<S: Simd>(simd: S, line: &[f32], channels: usize, (rows, stride): (&mut [f32], usize)) {
    #[inline(always)]
    fn few<S: Simd, const N: usize>(simd: S, line: &[f32], rows: &mut [f32], stride: usize) {
        for (block, line) in line.chunks(N * S::F32_LANES).enumerate() {
            let rows = &mut rows[block * S::F32_LANES..];
            interleaved::<S, N, false>(
                simd,
                #[inline(always)]
                |index| load(simd, line.get(index * S::F32_LANES..).unwrap_or_default()),
                #[inline(always)]
                |row, vector| store::<S>(&mut rows[row * stride..][..S::F32_LANES], vector),
            );
        }
    }
    match channels {
        1 => few::<S, 1>(simd, line, rows, stride),
        2 => few::<S, 2>(simd, line, rows, stride),
        4 => few::<S, 4>(simd, line, rows, stride),
        8 => few::<S, 8>(simd, line, rows, stride),
        _ => {
            for (block, line) in line.chunks(channels * S::F32_LANES).enumerate() {
                for first in (0..channels).step_by(S::F32_LANES) {
                    let rows = &mut rows[first * stride + block * S::F32_LANES..];
                    transpose(
                        simd,
                        #[inline(always)]
                        |voxel| load(simd, line.get(voxel * channels + first..).unwrap_or_default()),
                        #[inline(always)]
                        |row, vector| {
                            if first + row < channels {
                                store::<S>(&mut rows[row * stride..][..S::F32_LANES], vector);
                            }
                        },
                    );
                }
            }
        }
    }
}

/// The reverse of [`split`], with each channel's `bias` added.
#[inline(always)]
pub fn join<S: Simd>(simd: S, (rows, stride): (&[f32], usize), bias: &[f32], line: &mut [f32]) {
    let channels = bias.len();
    for (block, line) in line.chunks_mut(channels * S::F32_LANES).enumerate() {
        let (rows, length) = (&rows[block * S::F32_LANES..], line.len());
        let read = {
            #[inline(always)]
            |row: usize| simd.add_f32s(load(simd, &rows[row * stride..][..S::F32_LANES]), simd.splat_f32s(bias[row]))
        };
        let mut write = {
            #[inline(always)]
            |at: usize, vector| store::<S>(&mut line[at.min(length)..], vector)
        };
        let in_order = {
            #[inline(always)]
            |index: usize, vector| write(index * S::F32_LANES, vector)
        };
        match channels {
            2 => interleaved::<S, 2, true>(simd, read, in_order),
            4 => interleaved::<S, 4, true>(simd, read, in_order),
            8 => interleaved::<S, 8, true>(simd, read, in_order),
            // A vector that reaches past a voxel's channels is stored whole, and the next voxel's are stored later.
            _ => {
                for first in (0..channels).step_by(S::F32_LANES).rev() {
                    transpose(
                        simd,
                        #[inline(always)]
                        |row| read((first + row).min(channels - 1)),
                        #[inline(always)]
                        |voxel, vector| write(voxel * channels + first, vector),
                    );
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check<S: Simd>(simd: S) {
        for (channels, voxels) in (1..36usize).flat_map(|channels| [1, 16, 37].map(|voxels| (channels, voxels))) {
            let line: Vec<f32> = (0..channels * voxels).map(|at| at as f32 + 1.0).collect();
            let stride = voxels.next_multiple_of(S::F32_LANES);
            let (mut rows, mut back) = (vec![f32::NAN; channels * stride], vec![f32::NAN; line.len()]);
            split(simd, &line, channels, (&mut rows, stride));
            let expected = |at: usize| line.get(at % stride * channels + at / stride).copied().unwrap_or(0.0);
            assert_eq!(rows, Vec::from_iter((0..rows.len()).map(expected)), "{simd:?}, {channels} channels");
            join(simd, (&rows, stride), &vec![0.5; channels], &mut back);
            assert!(back.iter().zip(&line).all(|(back, value)| *back == value + 0.5), "{simd:?}, {channels} channels");
        }
    }

    /// Other tests see only the best one.
    #[test]
    fn each_instruction_set_of_this_processor_splits_and_joins() {
        check(pulp::Scalar);
        #[cfg(target_arch = "x86_64")]
        pulp::x86::V3::try_new().into_iter().for_each(check);
        #[cfg(target_arch = "x86_64")]
        pulp::x86::V4::try_new().into_iter().for_each(check);
        #[cfg(target_arch = "aarch64")]
        pulp::aarch64::Neon::try_new().into_iter().for_each(check);
    }
}
