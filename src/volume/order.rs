//! The 48 ways to store a volume.

use std::fmt;
use std::str::FromStr;

use nalgebra::Matrix3;
use rayon::prelude::*;

use super::{Grid, Vector, Volume, affine_from_parts, linear_part};

const PERMUTATIONS: [[usize; 3]; 6] = [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]];
const LETTERS: [[char; 2]; 3] = [['R', 'L'], ['A', 'P'], ['S', 'I']];

/// The direction in which each voxel index grows, written as in `RAS` or `LIA`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AxisOrder {
    world_axis: [usize; 3],
    reversed: [bool; 3],
}

impl AxisOrder {
    pub const RAS: Self = Self { world_axis: [0, 1, 2], reversed: [false; 3] };

    pub fn all() -> impl Iterator<Item = Self> {
        PERMUTATIONS.into_iter().flat_map(|world_axis| {
            (0..8).map(move |bits| Self { world_axis, reversed: [0, 1, 2].map(|axis| bits >> axis & 1 == 1) })
        })
    }

    /// The order nearest to a grid's, which may be oblique.
    pub fn of(grid: &Grid) -> Self {
        let (linear, spacing) = (linear_part(&grid.world_from_voxel), grid.spacing());
        let fit =
            |world: &[usize; 3]| (0..3).map(|axis| linear[(world[axis], axis)].abs() / spacing[axis]).sum::<f64>();
        let world_axis = PERMUTATIONS.into_iter().max_by(|a, b| fit(a).total_cmp(&fit(b))).unwrap_or([0, 1, 2]);
        Self { world_axis, reversed: [0, 1, 2].map(|axis| linear[(world_axis[axis], axis)] < 0.0) }
    }

    /// The same order with left and right swapped.
    pub fn mirrored(mut self) -> Self {
        self.reversed[self.index_along(0)] ^= true;
        self
    }

    /// The voxel index that runs along a world axis.
    pub fn index_along(&self, world_axis: usize) -> usize {
        self.world_axis.iter().position(|&axis| axis == world_axis).unwrap_or(world_axis)
    }

    /// A grid with the shape and voxel size of `grid`, in this order, centred on the origin.
    pub fn impose_on(&self, grid: &Grid) -> Grid {
        let mut linear = Matrix3::zeros();
        for (axis, size) in grid.spacing().into_iter().enumerate() {
            linear[(self.world_axis[axis], axis)] = if self.reversed[axis] { -size } else { size };
        }
        let middle = Vector::from(grid.shape.map(|n| (n - 1) as f64 / 2.0));
        Grid { shape: grid.shape, world_from_voxel: affine_from_parts(linear, -(linear * middle)) }
    }
}

impl fmt::Display for AxisOrder {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        (0..3).try_for_each(|axis| write!(out, "{}", LETTERS[self.world_axis[axis]][usize::from(self.reversed[axis])]))
    }
}

impl FromStr for AxisOrder {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::all()
            .find(|order| order.to_string().eq_ignore_ascii_case(text.trim()))
            .ok_or("an orientation is three letters, one each of R or L, A or P, and S or I, such as LAS")
    }
}

impl Grid {
    /// For each index in another order, the one that it is now, and whether that runs backwards.
    fn sources(&self, order: AxisOrder) -> ([usize; 3], [bool; 3]) {
        let current = AxisOrder::of(self);
        let sources = order.world_axis.map(|world| current.index_along(world));
        (sources, [0, 1, 2].map(|axis| order.reversed[axis] != current.reversed[sources[axis]]))
    }

    /// The same places in another order.
    pub fn reordered(&self, order: AxisOrder) -> Self {
        let ((sources, flipped), mut linear, mut first) = (self.sources(order), Matrix3::zeros(), Vector::zeros());
        for (axis, source) in sources.into_iter().enumerate() {
            (linear[(source, axis)], first[source]) =
                if flipped[axis] { (-1.0, (self.shape[source] - 1) as f64) } else { (1.0, 0.0) };
        }
        let world_from_voxel = self.world_from_voxel * affine_from_parts(linear, first);
        Self { shape: sources.map(|source| self.shape[source]), world_from_voxel }
    }
}

impl<T: Copy + Default + Send + Sync> Volume<T> {
    /// The same voxels at the same places, stored in another order.
    pub fn reordered(&self, order: AxisOrder) -> Self {
        const BLOCK: usize = 16;
        let ((sources, flipped), mut result) =
            (self.grid.sources(order), Self::filled(self.grid.reordered(order), T::default()));
        let (shape, mut origin, mut steps) = (result.grid.shape, 0, [0; 3]);
        for (axis, source) in sources.into_iter().enumerate() {
            let step = self.grid.shape[..source].iter().product::<usize>() as isize;
            origin += if flipped[axis] { (shape[axis] as isize - 1) * step } else { 0 };
            steps[axis] = if flipped[axis] { -step } else { step };
        }
        // The old rows run along this new index. A task takes the sheet that it spans with the first one, so that
        // both the reading and the writing use all of each cache line.
        let along = sources.iter().position(|&source| source == 0).unwrap_or(0);
        let (within, across) = if along == 2 { (2, 1) } else { (1, 2) };
        let mut sheets: Vec<Vec<&mut [T]>> = (0..shape[across]).map(|_| Vec::with_capacity(shape[within])).collect();
        for (index, row) in result.data.chunks_mut(shape[0]).enumerate() {
            sheets[[index % shape[1], index / shape[1]][across - 1]].push(row);
        }
        sheets.into_par_iter().enumerate().for_each(|(sheet, mut rows)| {
            let read = |start: isize, out: &mut [T]| {
                let start = (origin + sheet as isize * steps[across] + start) as usize;
                out.copy_from_slice(
                    &self.data[if flipped[along] { start + 1 - out.len() } else { start }..][..out.len()],
                );
                if flipped[along] {
                    out.reverse();
                }
            };
            if along == 0 {
                return (0..).zip(rows).for_each(|(index, row)| read(index * steps[within], row));
            }
            // A few old rows at a time become the columns of every new one.
            let mut band = vec![T::default(); BLOCK * rows.len()];
            for first in (0..shape[0]).step_by(BLOCK) {
                let (width, length) = (BLOCK.min(shape[0] - first), rows.len());
                (first as isize..)
                    .zip(band.chunks_mut(length).take(width))
                    .for_each(|(i, out)| read(i * steps[0], out));
                for (index, row) in rows.iter_mut().enumerate() {
                    row[first..][..width]
                        .iter_mut()
                        .zip(band.chunks_exact(length))
                        .for_each(|(out, old)| *out = old[index]);
                }
            }
        });
        result
    }
}
