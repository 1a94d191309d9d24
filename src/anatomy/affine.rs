//! Gauss-Newton refinement of an affine.

use std::ops::Add;

use nalgebra::{DMatrix, Matrix3, SMatrix, SVector, Vector4};

use super::likeness::{Pulls, Target};
use super::template::CENTRE;
use crate::volume::{Affine, Mapping, Vector, Volume, affine_from_parts};

#[derive(Clone, Copy, PartialEq)]
pub enum Freedom {
    /// Shift, turn and one scale.
    Similarity,
    Full,
}

/// The unknowns are a 3×4 matrix, row by row, that takes `(position / REACH, 1)` to a shift in voxels.
#[derive(Default)]
struct Equations {
    curvature: SMatrix<f64, 12, 12>,
    force: SVector<f64, 12>,
}

/// About the brain's radius, so that all twelve unknowns have one size.
const REACH_MM: f64 = 70.0;
/// Anatomy that the template lacks adds to the estimated curvature but not to the true one.
const OVERSHOOT: f64 = 1.4;

impl Add for Equations {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self { curvature: self.curvature + other.curvature, force: self.force + other.force }
    }
}

impl Equations {
    /// Adds a row of voxels at `start + i · along`. Only `i` varies, so sums by 1, `i` and `i²` suffice.
    fn add_row(&mut self, start: Vector4<f64>, along: Vector4<f64>, pulls: &Pulls) {
        const PAIRS: [(usize, usize); 6] = [(0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2)];
        let (mut by_slopes, mut by_force) = ([[0.0f32; 8]; 3], [[0.0f32; 2]; 3]);
        for (i, &weight) in pulls.weight.iter().enumerate().filter(|(_, weight)| **weight > 0.0) {
            let (x, slope) = (i as f32, [0, 1, 2].map(|axis| pulls.slope[axis][i]));
            for (lane, (a, b)) in PAIRS.into_iter().enumerate() {
                let product = weight * slope[a] * slope[b];
                (0..3).zip([1.0, x, x * x]).for_each(|(power, factor)| by_slopes[power][lane] += product * factor);
            }
            for ([plain, by_x], force) in by_force.iter_mut().zip(&pulls.force) {
                (*plain, *by_x) = (*plain + force[i], *by_x + force[i] * x);
            }
        }
        let cross = start * along.transpose();
        let outer = [start * start.transpose(), cross + cross.transpose(), along * along.transpose()];
        for (lane, (a, b)) in PAIRS.into_iter().enumerate() {
            let mut block = self.curvature.fixed_view_mut::<4, 4>(4 * a, 4 * b);
            (0..3).for_each(|power| block += outer[power] * f64::from(by_slopes[power][lane]));
        }
        for (axis, [plain, by_x]) in by_force.into_iter().enumerate() {
            let mut part = self.force.fixed_rows_mut::<4>(4 * axis);
            part += start * f64::from(plain) + along * f64::from(by_x);
        }
    }

    fn solve(mut self, freedom: Freedom) -> Option<SMatrix<f64, 3, 4>> {
        self.curvature.fill_lower_triangle_with_upper_triangle();
        let basis = match freedom {
            Freedom::Full => DMatrix::identity(12, 12),
            Freedom::Similarity => {
                let shifts_turns_scale: [&[(usize, f64)]; 7] = [
                    &[(3, 1.0)],
                    &[(7, 1.0)],
                    &[(11, 1.0)],
                    &[(1, 1.0), (4, -1.0)],
                    &[(2, 1.0), (8, -1.0)],
                    &[(6, 1.0), (9, -1.0)],
                    &[(0, 1.0), (5, 1.0), (10, 1.0)],
                ];
                let entry = |row, column: usize| {
                    shifts_turns_scale[column].iter().find(|(at, _)| *at == row).map_or(0.0, |entry| entry.1)
                };
                DMatrix::from_fn(12, 7, entry)
            }
        };
        let curvature = basis.transpose() * self.curvature * &basis;
        let damping = DMatrix::identity(basis.ncols(), basis.ncols()) * (1e-3 * curvature.diagonal().mean() + 1e-6);
        let step = &basis * (curvature + damping).cholesky()?.solve(&(basis.transpose() * self.force));
        step.iter().all(|value| value.is_finite()).then(|| SMatrix::from_row_slice(step.as_slice()))
    }
}

/// Improves `world_from_template` until a step moves the brain's edge by under a fiftieth of a voxel.
pub fn refine(
    scan: &Volume,
    target: &Target,
    mut world_from_template: Affine,
    freedom: Freedom,
    most_steps: usize,
) -> Affine {
    let spacing = target.grid().spacing()[0];
    let along = Vector4::new(spacing / REACH_MM, 0.0, 0.0, 0.0);
    for _ in 0..most_steps {
        let equations = target.overlay(scan, &Mapping::affine(world_from_template)).sum(
            |equations: &mut Equations, j, k, pulls| {
                equations.add_row(((target.grid().position([0, j, k]) - CENTRE) / REACH_MM).push(1.0), along, pulls);
            },
        );
        let Some(step) = equations.solve(freedom) else { break };
        let voxels = step.norm() * OVERSHOOT;
        let step = step * (OVERSHOOT * spacing / voxels.max(1.0));
        let linear = (step.fixed_columns::<3>(0) / REACH_MM).into_owned();
        // Second order in the exponential keeps a turn from growing the brain.
        let linear = linear + linear * linear / 2.0;
        let shift: Vector = step.column(3) - linear * CENTRE.coords;
        world_from_template *= affine_from_parts(Matrix3::identity() + linear, shift);
        if voxels < 0.02 {
            break;
        }
    }
    world_from_template
}
