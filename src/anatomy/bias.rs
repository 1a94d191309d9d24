//! The scanner's smooth bias field, fitted together with the intensities of three tissues.
//!
//! The logarithm of the field is a polynomial. It starts as the scan's ratio to the template, which is near
//! however strong the bias, and ends as whatever makes each tissue most uniform, which owes the template nothing.

use nalgebra::{DMatrix, DVector};

use super::levels::Levels;
use super::template::{self, BOX, CENTRE};
use crate::volume::{Affine, Field, Grid, Mapping, Point, Vector, Volume, quantiles};

const DEGREE: usize = 4;
const ROUNDS: usize = 12;
/// The half axes of an ellipsoid that just holds the brain.
const RADII: Vector = Vector::new(78.0, 98.0, 86.0);

/// Typical intensities after correction, with white matter at 1.
#[derive(Clone, Copy, Debug)]
pub struct Tissues {
    pub grey: f32,
}

pub struct Bias {
    /// What to multiply the scan by, in template space after the affine alone.
    gain: Volume,
    levels: Levels,
    pub tissues: Tissues,
}

fn exponents() -> impl Iterator<Item = [usize; 3]> {
    (0..=DEGREE).flat_map(|a| (0..=DEGREE - a).flat_map(move |b| (0..=DEGREE - a - b).map(move |c| [a, b, c])))
}

/// Products of Legendre polynomials. Outside the ellipsoid they keep their value on it, and do not run away.
fn basis(point: &Point) -> impl Iterator<Item = f32> + use<> {
    let unit = (point - CENTRE).component_div(&RADII);
    let legendre = <[f64; 3]>::from(unit / unit.norm().max(1.0)).map(|x| {
        let mut values = [x as f32; DEGREE + 1];
        values[0] = 1.0;
        for n in 2..=DEGREE {
            values[n] = ((2 * n - 1) as f32 * x as f32 * values[n - 1] - (n - 1) as f32 * values[n - 2]) / n as f32;
        }
        values
    });
    exponents().map(move |[a, b, c]| legendre[0][a] * legendre[1][b] * legendre[2][c])
}

/// Weighted least squares, with a penalty that grows with the degree.
fn fit(design: &DMatrix<f32>, values: &[f32], weights: &[f32]) -> DVector<f32> {
    let mut weighted = design.clone();
    weighted.column_iter_mut().zip(weights).for_each(|(mut sample, &weight)| sample *= weight);
    let mut normal = (&weighted * design.transpose()).cast::<f64>();
    let penalty = f64::from(2e-5 * weights.iter().sum::<f32>());
    for (index, powers) in exponents().enumerate() {
        normal[(index, index)] += penalty * powers.iter().sum::<usize>().pow(2) as f64 + 1e-9;
    }
    let moments = (weighted * DVector::from_column_slice(values)).cast::<f64>();
    normal.cholesky().map_or_else(|| DVector::zeros(design.nrows()), |normal| normal.solve(&moments).cast())
}

/// One tissue's log intensity.
#[derive(Clone, Copy)]
struct Class {
    mean: f32,
    variance: f32,
    share: f32,
}

/// How much each value belongs to each class. Vessels and fat belong to none.
fn memberships(values: &[f32], classes: &[Class; 3]) -> Vec<[f32; 3]> {
    let heights = classes.map(|class| class.share / class.variance.sqrt());
    let of_value = |&value: &f32| {
        let densities = [0, 1, 2]
            .map(|k| heights[k] * (-0.5 * (value - classes[k].mean).powi(2) / classes[k].variance).max(-30.0).exp());
        let total = densities.iter().sum::<f32>() + 0.02;
        densities.map(|density| density / total)
    };
    values.iter().map(of_value).collect()
}

fn classes(values: &[f32], memberships: &[[f32; 3]]) -> [Class; 3] {
    [0, 1, 2].map(|k| {
        let sum = |term: &dyn Fn(f32) -> f32| {
            values.iter().zip(memberships).map(|(&value, member)| member[k] * term(value)).sum::<f32>()
        };
        let count = sum(&|_| 1.0) + 1e-3;
        let mean = sum(&|value| value) / count;
        Class {
            mean,
            variance: (sum(&|value| (value - mean).powi(2)) / count).max(4e-4),
            share: count / values.len().max(1) as f32,
        }
    })
}

impl Bias {
    /// `field` and `world_from_template` together lay the template on the scan.
    ///
    /// The scan is at its own resolution and only points well inside the brain count: where tissues blur together,
    /// as they do at the surface, their mixture would be taken for bias.
    pub fn estimate(scan: &Volume, levels: Levels, world_from_template: &Affine, field: &Field) -> Self {
        let coarse = template::coarse();
        let grid = Grid::covering(BOX, 5.0);
        let [inside, expected] =
            [&coarse.depth, &coarse.head].map(|volume| volume.resampled(&grid, &Mapping::identity()));
        let (seen, shifts) = (
            scan.resampled(&grid, &field.then(*world_from_template)).map(|value| levels.apply(value)),
            field.on_grid(&grid),
        );
        let within = (0..grid.voxel_count()).filter(|&index| inside.data()[index] > 0.97);
        let [typical] = quantiles(within.clone().map(|index| seen.data()[index]), [0.7]);
        let chosen: Vec<usize> = within.filter(|&index| seen.data()[index] > 0.02 * typical).collect();
        let place = |index: usize| {
            grid.position(grid.voxel(index)) + Vector::from(shifts.vectors().data()[index].xyz().map(f64::from))
        };
        let design = DMatrix::from_iterator(
            exponents().count(),
            chosen.len(),
            chosen.iter().flat_map(|&index| basis(&place(index))),
        );
        let [logs, expected] = [&seen, &expected]
            .map(|volume| chosen.iter().map(|&index| volume.data()[index].ln()).collect::<Vec<f32>>());
        let without = |values: &[f32], terms: &DVector<f32>| -> Vec<f32> {
            values.iter().zip(design.tr_mul(terms).iter()).map(|(value, bias)| value - bias).collect()
        };

        let ratios: Vec<f32> = logs.iter().zip(&expected).map(|(seen, expected)| seen - expected).collect();
        let is_white = |&expected: &f32| (expected.exp() - template::FLUID).max(0.0).powi(4);
        let mut terms = fit(&design, &ratios, &expected.iter().map(is_white).collect::<Vec<_>>());
        for _ in 0..2 {
            let misses = without(&ratios, &terms);
            let weights: Vec<f32> = expected
                .iter()
                .zip(misses)
                .map(|(value, miss)| is_white(value) / (1.0 + (miss / 0.15).powi(2)))
                .collect();
            terms = fit(&design, &ratios, &weights);
        }

        let mut corrected = without(&logs, &terms);
        let starts = quantiles(corrected.iter().copied(), [0.05, 0.4, 0.85]);
        let mut tissues = [(0, 0.1, 0.15), (1, 0.02, 0.5), (2, 0.004, 0.35)].map(|(k, variance, share)| Class {
            mean: starts[k],
            variance,
            share,
        });
        for _ in 0..ROUNDS {
            let memberships = memberships(&corrected, &tissues);
            tissues = classes(&corrected, &memberships);
            let target = |(member, log): (&[f32; 3], &f32)| {
                let precisions = [0, 1, 2].map(|k| member[k] / tissues[k].variance);
                let weight = precisions.iter().sum::<f32>() + 1e-9;
                (log - (0..3).map(|k| precisions[k] * tissues[k].mean).sum::<f32>() / weight, weight)
            };
            let (targets, weights): (Vec<f32>, Vec<f32>) = memberships.iter().zip(&logs).map(target).unzip();
            terms = fit(&design, &targets, &weights);
            corrected = without(&logs, &terms);
        }

        let white = tissues[2].mean;
        let coarse = Grid::covering((BOX.0 - Vector::repeat(20.0), BOX.1 + Vector::repeat(20.0)), 8.0);
        let gain = Volume::from_fn(coarse, |at| {
            (-white - basis(&coarse.position(at)).zip(&terms).map(|(a, b)| a * b).sum::<f32>()).exp()
        });
        Self { gain, levels, tissues: Tissues { grey: (tissues[1].mean - white).exp() } }
    }

    /// Removes the bias from values of the scan and puts white matter at 1. `aligned_from_world` leads from their
    /// grid's world to template space after the affine. What is zero stays zero, at no cost.
    pub fn correct(&self, mut values: Volume, aligned_from_world: &Mapping) -> Volume {
        let corrected = |value, at| self.levels.apply(value) * self.gain.sample_clamped(at);
        aligned_from_world.update(self.gain.grid(), &mut values, |value| value != 0.0, corrected);
        values
    }
}
