//! Voxels with an affine, and how to resample and filter them.
//!
//! World space is RAS millimetres. The first voxel index varies fastest in memory, as in NIfTI.

mod field;
mod filter;
mod grid;
mod lanes;
mod order;
mod sample;
mod scaled;
mod stats;

pub use field::Field;
pub use grid::{Affine, Grid, Point, Vector, affine_from_parts, affine_from_rows, linear_part, rigid_part, rows_of};
pub use lanes::{Blend, Lanes};
pub use order::AxisOrder;
pub use sample::Mapping;
pub use scaled::{Scale, Scaled};
pub use stats::{Statistics, quantiles};

use rayon::prelude::*;

use crate::base::filled_in_parts;

#[derive(Clone, Debug, PartialEq)]
pub struct Volume<T = f32> {
    grid: Grid,
    data: Vec<T>,
}

impl<T: Copy + Default + Send + Sync> Volume<T> {
    /// # Panics
    /// If `data` does not hold one value for each voxel.
    pub fn new(grid: Grid, data: Vec<T>) -> Self {
        assert_eq!(grid.voxel_count(), data.len(), "a volume holds one value a voxel");
        Self { grid, data }
    }

    pub fn filled(grid: Grid, value: T) -> Self {
        // On all cores, since the first touch of each page is much of the cost of any volume.
        Self::new(grid, rayon::iter::repeat_n(value, grid.voxel_count()).with_min_len(1 << 19).collect())
    }

    /// Fills each row, given its second and third index, on all cores.
    pub fn from_rows(grid: Grid, fill: impl Fn(usize, usize, &mut [T]) + Sync) -> Self {
        let [nx, ny, _] = grid.shape;
        let of_plane = |k, plane: &mut [T]| plane.chunks_mut(nx).enumerate().for_each(|(j, row)| fill(j, k, row));
        Self::new(grid, filled_in_parts(grid.voxel_count(), nx * ny, of_plane))
    }

    pub fn from_fn(grid: Grid, value: impl Fn([usize; 3]) -> T + Sync) -> Self {
        Self::from_rows(grid, |j, k, row| row.iter_mut().enumerate().for_each(|(i, out)| *out = value([i, j, k])))
    }

    /// Changes each row, given its second and third index, on all cores.
    pub fn update_rows(&mut self, update: impl Fn(usize, usize, &mut [T]) + Sync) {
        let [nx, ny, _] = self.grid.shape;
        self.data.par_chunks_mut(nx * ny).enumerate().for_each(|(k, plane)| {
            plane.chunks_mut(nx).enumerate().for_each(|(j, row)| update(j, k, row));
        });
    }

    pub fn grid(&self) -> &Grid {
        &self.grid
    }

    pub fn data(&self) -> &[T] {
        &self.data
    }

    pub fn data_mut(&mut self) -> &mut [T] {
        &mut self.data
    }

    pub fn into_data(self) -> Vec<T> {
        self.data
    }

    #[inline]
    pub fn at(&self, voxel: [usize; 3]) -> T {
        self.data[self.grid.index(voxel)]
    }

    #[inline]
    pub fn row(&self, j: usize, k: usize) -> &[T] {
        &self.data[self.grid.index([0, j, k])..][..self.grid.shape[0]]
    }

    /// The same voxels, moved in the world.
    pub fn moved(mut self, new_from_old: &Affine) -> Self {
        self.grid.world_from_voxel = new_from_old * self.grid.world_from_voxel;
        self
    }

    pub fn map<U: Copy + Default + Send + Sync>(&self, change: impl Fn(T) -> U + Sync) -> Volume<U> {
        Volume::from_rows(self.grid, |j, k, row| {
            row.iter_mut().zip(self.row(j, k)).for_each(|(out, &value)| *out = change(value));
        })
    }

    /// Combines two volumes of one shape, voxel by voxel.
    pub fn zip<U, V>(&self, other: &Volume<U>, combine: impl Fn(T, U) -> V + Sync) -> Volume<V>
    where
        U: Copy + Default + Send + Sync,
        V: Copy + Default + Send + Sync,
    {
        assert_eq!(self.grid.shape, other.grid.shape, "volumes that are combined share a shape");
        Volume::from_rows(self.grid, |j, k, row| {
            for ((out, &a), &b) in row.iter_mut().zip(self.row(j, k)).zip(other.row(j, k)) {
                *out = combine(a, b);
            }
        })
    }

    /// The box of `shape` voxels from `start`, each keeping its place in the world.
    /// What lies outside this volume is zero.
    pub fn window(&self, start: [isize; 3], shape: [usize; 3]) -> Self {
        let source = self.grid.shape.map(|n| n as isize);
        let (first, end) = (start[0].max(0), (start[0] + shape[0] as isize).min(source[0]));
        Self::from_rows(self.grid.window(start, shape), |j, k, row| {
            let (j, k) = (j as isize + start[1], k as isize + start[2]);
            if first < end && (0..source[1]).contains(&j) && (0..source[2]).contains(&k) {
                let kept = &self.row(j as usize, k as usize)[first as usize..end as usize];
                row[(first - start[0]) as usize..][..kept.len()].copy_from_slice(kept);
            }
        })
    }
}
