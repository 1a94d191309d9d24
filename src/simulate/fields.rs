//! Smooth fields: random ones, and flows that swell or shrink a region by a given amount.

use rand::Rng;
use rand_distr::StandardNormal;

use crate::volume::{Field, Grid, Lanes, Mapping, Vector, Volume};

/// Four independent smooth fields with a spread of about 1, whose bumps are about `size` millimetres apart.
pub fn bumps(grid: &Grid, size: f64, random: &mut impl Rng) -> Volume<Lanes> {
    /// The blur and the interpolation leave about this much of the spread.
    const LEFT: f32 = 0.24;
    let (low, high) = grid.bounds();
    let coarse = Grid::covering((low - Vector::repeat(size), high + Vector::repeat(size)), size);
    let draw = |_| Lanes(std::array::from_fn(|_| random.sample::<f32, _>(StandardNormal) / LEFT));
    Volume::new(coarse, (0..coarse.voxel_count()).map(draw).collect())
        .blurred([0.7; 3])
        .resampled(grid, &Mapping::identity())
}

/// The velocity whose divergence is `source`, less that same total spread over about `reach` millimetres around it.
///
/// Heat's kernel, summed over time, inverts the Laplacian. Stopping at `reach` keeps the flow away from the skull.
pub fn flow(source: &Volume, reach: f32) -> Volume<Lanes> {
    let (mut potential, mut spread, mut time) = (Volume::filled(*source.grid(), 0.0), source.clone(), 0f32);
    while time < reach * reach / 2.0 {
        let step = time.max(1.0);
        let later = spread.smoothed((2.0 * step).sqrt());
        potential = potential.zip(&spread.zip(&later, |a, b| a + b), |sum, ends| sum + ends * step / 2.0);
        (spread, time) = (later, time + step);
    }
    let (shape, spacing) = (source.grid().shape, source.grid().spacing()[0] as f32);
    Volume::from_fn(*source.grid(), |at| {
        Lanes::vector([0, 1, 2].map(|axis| {
            let (mut before, mut after) = (at, at);
            (before[axis], after[axis]) = (at[axis].saturating_sub(1), (at[axis] + 1).min(shape[axis] - 1));
            (potential.at(before) - potential.at(after)) / (2.0 * spacing)
        }))
    })
}

/// Where a velocity carries each point in unit time. Unlike the velocity itself, that never folds.
pub fn followed(velocity: &Volume<Lanes>) -> Field {
    const HALVINGS: i32 = 4;
    let first = Field::new(velocity.map(|shift| shift * 0.5f32.powi(HALVINGS)));
    (0..HALVINGS).fold(first, |field, _| field.after(field.vectors().clone()))
}
