//! Separable filters. Past its edge a volume is mirrored, as in SciPy's `reflect`.

use nalgebra::Matrix3;
use rayon::prelude::*;

use super::{Blend, Grid, Vector, Volume, affine_from_parts};
use crate::base::vectorized;

/// For each output along an axis, the inputs that it sums and their weights.
type Taps = Vec<Vec<(usize, f32)>>;

fn mirrored(index: isize, length: usize) -> usize {
    let folded = index.rem_euclid(2 * length as isize) as usize;
    folded.min(2 * length - 1 - folded)
}

fn gaussian(sigma: f32, reach: f32) -> Vec<f32> {
    let radius = (sigma * reach + 0.5) as i32;
    if radius == 0 {
        return vec![1.0];
    }
    let weights: Vec<f32> = (-radius..=radius).map(|x| (-0.5 * (x as f32 / sigma).powi(2)).exp()).collect();
    let total: f32 = weights.iter().sum();
    weights.iter().map(|weight| weight / total).collect()
}

fn sliding(kernel: &[f32], length: usize) -> Taps {
    let radius = (kernel.len() / 2) as isize;
    (0..length as isize)
        .map(|centre| kernel.iter().zip(-radius..).map(|(&weight, x)| (mirrored(centre + x, length), weight)).collect())
        .collect()
}

/// Averages `length` samples down to `count`, `step` apart about the same centre, with a tent as wide as two steps.
fn tent(length: usize, count: usize, step: f64) -> Taps {
    let taps = |index: usize| {
        let centre = (length - 1) as f64 / 2.0 + (index as f64 - (count - 1) as f64 / 2.0) * step;
        let reach = (centre - step).floor() as isize + 1..(centre + step).ceil() as isize;
        let weight = |x: isize| 1.0 - (x as f64 - centre).abs() / step;
        let total: f64 = reach.clone().map(weight).sum();
        reach.map(|x| (mirrored(x, length), (weight(x) / total) as f32)).collect()
    };
    (0..count).map(taps).collect()
}

/// `out[i] = Σ weight · source[index · stride + i]`, summed in registers.
#[inline(always)]
fn weighted_sum(out: &mut [f32], source: &[f32], stride: usize, taps: &[(usize, f32)]) {
    #[inline(always)]
    fn block<const N: usize>(out: &mut [f32], at: usize, source: &[f32], stride: usize, taps: &[(usize, f32)]) {
        let mut sums = [0.0; N];
        for &(index, weight) in taps {
            let values = &source[index * stride + at..][..N];
            for lane in 0..N {
                sums[lane] += weight * values[lane];
            }
        }
        out[at..][..N].copy_from_slice(&sums);
    }
    const BLOCK: usize = 32;
    let length = out.len();
    if length < BLOCK {
        for at in 0..length {
            block::<1>(out, at, source, stride, taps);
        }
    } else {
        // The last block overlaps the one before it.
        for at in (0..length).step_by(BLOCK) {
            block::<BLOCK>(out, at.min(length - BLOCK), source, stride, taps);
        }
    }
}

impl<T: Blend> Volume<T> {
    /// Filters one output plane at a time, along the third, second and first index, so that it stays in cache.
    fn filtered<F>(&self, grid: Grid, along_z: &Taps, along_y: &Taps, margin: usize, along_x: F) -> Self
    where
        F: Fn(&mut [T], &[T]) + Sync,
    {
        let [nx, ny, _] = self.grid.shape;
        let width = nx * size_of::<T>() / size_of::<f32>();
        let source: &[f32] = bytemuck::cast_slice(&self.data);
        let mut data = bytemuck::zeroed_vec(grid.voxel_count());
        let scratch = || (vec![0.0; width * ny], vec![T::default(); nx + 2 * margin]);
        let planes = data.par_chunks_mut(grid.shape[0] * grid.shape[1]).zip(along_z).with_min_len(4);
        planes.for_each_init(scratch, |(plane, row), (out, taps)| {
            vectorized(
                #[inline(always)]
                || {
                    weighted_sum(plane, source, width * ny, taps);
                    for (out, taps) in out.chunks_mut(grid.shape[0]).zip(along_y) {
                        weighted_sum(bytemuck::cast_slice_mut(&mut row[margin..][..nx]), plane, width, taps);
                        for x in 0..margin {
                            let inward = if x < nx { x } else { mirrored(x as isize, nx) };
                            row[margin - 1 - x] = row[margin + inward];
                            row[margin + nx + x] = row[margin + nx - 1 - inward];
                        }
                        along_x(out, row);
                    }
                },
            );
        });
        Self::new(grid, data)
    }

    /// Convolves with one odd-length kernel along each index.
    pub fn convolved(&self, kernels: [&[f32]; 3]) -> Self {
        let [_, ny, nz] = self.grid.shape;
        let along_x: Vec<(usize, f32)> = kernels[0].iter().copied().enumerate().collect();
        self.filtered(
            self.grid,
            &sliding(kernels[2], nz),
            &sliding(kernels[1], ny),
            along_x.len() / 2,
            #[inline(always)]
            |out, row| {
                let lanes = size_of::<T>() / size_of::<f32>();
                weighted_sum(bytemuck::cast_slice_mut(out), bytemuck::cast_slice(row), lanes, &along_x);
            },
        )
    }

    /// A Gaussian blur, `sigma` in voxels, cut off at `reach` sigmas.
    pub fn blurred_within(&self, sigma: [f32; 3], reach: f32) -> Self {
        let kernels = sigma.map(|sigma| gaussian(sigma, reach));
        self.convolved([&kernels[0], &kernels[1], &kernels[2]])
    }

    /// A Gaussian blur, `sigma` in voxels, equal to SciPy's.
    pub fn blurred(&self, sigma: [f32; 3]) -> Self {
        self.blurred_within(sigma, 4.0)
    }

    /// A quick, nearly Gaussian blur, `sigma` in millimetres.
    pub fn smoothed(&self, sigma_mm: f32) -> Self {
        self.blurred_within(self.grid.spacing().map(|size| sigma_mm / size as f32), 2.5)
    }

    /// The mean over a cube that reaches `radius` voxels each way.
    pub fn box_mean(&self, radius: usize) -> Self {
        let kernel = vec![1.0 / (2 * radius + 1) as f32; 2 * radius + 1];
        self.convolved([&kernel; 3])
    }

    /// Averages down to voxels of `spacing` millimetres, along each index that is finer.
    pub fn shrunk(&self, spacing: f64) -> Self {
        let (old, steps) = (self.grid.shape, self.grid.spacing().map(|size| (spacing / size).max(1.0)));
        let steps = [0, 1, 2].map(|axis| steps[axis].min(old[axis] as f64));
        // Rounded with a bias, so that an exact half does not hang on the last digit of a header.
        let shape = [0, 1, 2].map(|axis| ((old[axis] as f64 / steps[axis] + 0.57) as usize).max(1));
        let start = [0, 1, 2].map(|axis| ((old[axis] - 1) as f64 - (shape[axis] - 1) as f64 * steps[axis]) / 2.0);
        let old_from_new = affine_from_parts(Matrix3::from_diagonal(&steps.into()), Vector::from(start));
        let [along_x, along_y, along_z] = [0, 1, 2].map(|axis| tent(old[axis], shape[axis], steps[axis]));
        let grid = Grid { shape, world_from_voxel: self.grid.world_from_voxel * old_from_new };
        self.filtered(grid, &along_z, &along_y, 0, |out, row| {
            for (out, taps) in out.iter_mut().zip(&along_x) {
                *out = taps.iter().fold(T::default(), |sum, &(index, weight)| sum + row[index] * weight);
            }
        })
    }
}
