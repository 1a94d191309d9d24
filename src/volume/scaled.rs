//! A box of a volume with its values rescaled. It is made in one pass, in the order that its user needs.

use pulp::Simd;
use rayon::prelude::*;

use super::{Grid, Volume};
use crate::base::shuffle::transpose;
use crate::base::simd::{load, prefetch, store, with_simd};
use crate::base::{Interleaved, unwritten};

/// `(value - offset) / divisor`, clipped to `range`.
#[derive(Clone, Copy)]
pub struct Scale {
    pub offset: f32,
    pub divisor: f32,
    pub range: [f32; 2],
    pub keeps_zero: bool,
}

impl Scale {
    #[inline(always)]
    fn apply<S: Simd>(&self, simd: S, values: S::f32s) -> S::f32s {
        let scaled = simd.div_f32s(simd.sub_f32s(values, simd.splat_f32s(self.offset)), simd.splat_f32s(self.divisor));
        let clipped =
            simd.min_f32s(simd.max_f32s(scaled, simd.splat_f32s(self.range[0])), simd.splat_f32s(self.range[1]));
        let zero = simd.splat_f32s(0.0);
        if self.keeps_zero { simd.select_f32s(simd.equal_f32s(values, zero), zero, clipped) } else { clipped }
    }
}

#[derive(Clone, Copy)]
pub struct Scaled<'a> {
    /// From the box's first voxel on.
    values: &'a [f32],
    /// From one row of them to the next, and from one plane.
    strides: [usize; 2],
    pub grid: Grid,
    scale: Option<Scale>,
}

impl<'a> From<&'a Volume> for Scaled<'a> {
    fn from(source: &'a Volume) -> Self {
        let [nx, ny, _] = source.grid.shape;
        Self { values: &source.data, strides: [nx, nx * ny], grid: source.grid, scale: None }
    }
}

impl<'a> Scaled<'a> {
    /// Of the `values` of a volume of that `shape`, those from `start` become the voxels of `grid`.
    pub fn new((values, shape): (&'a [f32], [usize; 3]), start: [usize; 3], grid: Grid, scale: Scale) -> Self {
        let (values, strides) = (&values[Grid { shape, ..grid }.index(start)..], [shape[0], shape[0] * shape[1]]);
        Self { values, strides, grid, scale: Some(scale) }
    }

    /// A vector of values along the first index. Lanes past the box hold whatever lies there.
    #[inline(always)]
    fn vector<S: Simd>(&self, simd: S, [i, j, k]: [usize; 3]) -> S::f32s {
        let values = &self.values[i + j * self.strides[0] + k * self.strides[1]..];
        prefetch(values.as_ptr().wrapping_add(self.strides[0]));
        match &self.scale {
            Some(scale) => scale.apply(simd, load(simd, values)),
            None => load(simd, values),
        }
    }

    pub fn volume(&self) -> Volume {
        let scaled = *self;
        Volume::from_rows(self.grid, |j, k, row| {
            with_simd!(|simd, scaled: Scaled<'a>, j: usize, k: usize, row: &'a mut [f32]| -> () {
                for i in (0..row.len()).step_by(S::F32_LANES) {
                    store::<S>(&mut row[i..], scaled.vector(simd, [i, j, k]));
                }
            });
        })
    }

    /// With the last index fastest, as a tensor of `(x, y, z)` is stored.
    pub fn transposed(&self) -> Vec<f32> {
        let (scaled, mut values) = (*self, unwritten(self.grid.voxel_count()));
        let out = &Interleaved::new(&mut values);
        (0..self.grid.shape[1]).into_par_iter().with_min_len(8).for_each(|j| {
            with_simd!(|simd, scaled: Scaled<'a>, j: usize, out: &'a Interleaved<'a>| -> () {
                let [nx, ny, nz] = scaled.grid.shape;
                for k in (0..nz).step_by(S::F32_LANES) {
                    for i in (0..nx).step_by(S::F32_LANES) {
                        transpose(
                            simd,
                            #[inline(always)]
                            |row| scaled.vector(simd, [i, j, (k + row).min(nz - 1)]),
                            #[inline(always)]
                            |column, vector| {
                                if i + column < nx {
                                    // SAFETY: each task has its own value of the second index.
                                    let out = unsafe { out.part(((i + column) * ny + j) * nz + k, nz - k) };
                                    prefetch(out.as_ptr().wrapping_add(nz));
                                    store::<S>(out, vector);
                                }
                            },
                        );
                    }
                }
            });
        });
        values
    }
}
