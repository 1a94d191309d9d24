//! The maps that come from passes over altered copies of the input.

use nalgebra::DMatrix;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;

use super::maps::volume_of;
use super::{Baseline, Explained, Request};
use crate::base::{Progress, Result};
use crate::models::{Evaluation, Mode};
use crate::volume::{Statistics, Volume};

/// Gauss and Legendre's places and weights from 0 to 1, as the eigensystem of their polynomials' recurrence.
fn quadrature(count: usize) -> Vec<(f32, f32)> {
    let entry = |row: usize, column: usize| {
        let order = row.max(column) as f64;
        if row.abs_diff(column) == 1 { order / (4.0 * order * order - 1.0).sqrt() } else { 0.0 }
    };
    let system = DMatrix::from_fn(count, count, entry).symmetric_eigen();
    (0..count)
        .map(|at| ((system.eigenvalues[at] + 1.0) as f32 / 2.0, system.eigenvectors[(0, at)].powi(2) as f32))
        .collect()
}

impl Baseline {
    fn of(self, input: &Volume) -> Volume {
        match self {
            Self::Zero => Volume::filled(*input.grid(), 0.0),
            Self::Blur => input.smoothed(6.0),
        }
    }
}

impl Explained<'_> {
    fn input(&self) -> Result<Volume> {
        Ok(volume_of(self.model.description.recipe.input_grid(), self.evaluation.input_values()?))
    }

    fn pass_over(&self, input: &Volume, mode: Mode, progress: &Progress) -> Result<Evaluation> {
        self.model.evaluate(input, self.evaluation.age(), mode, self.evaluation.device(), &progress.quiet())
    }

    fn gradient_at(&self, input: &Volume, class: &str, progress: &Progress) -> Result<Volume> {
        Explained { evaluation: &self.pass_over(input, Mode::Explain, progress)?, ..*self }
            .gradient(class, &progress.quiet())
    }

    pub(super) fn smooth_gradient(&self, request: &Request, progress: &Progress) -> Result<Volume> {
        let (input, count) = (self.input()?, request.sample_count());
        let (statistics, grid) = (Statistics::of(input.data()), *input.grid());
        let (spread, mut mean) = (request.noise * (statistics.max - statistics.min) as f32, Volume::filled(grid, 0.0));
        for sample in 0..count {
            progress.advance(sample as f32 / count as f32)?;
            let noisy = Volume::from_rows(grid, |j, k, row| {
                let mut random = ChaCha8Rng::seed_from_u64(request.seed);
                random.set_stream(((sample * grid.shape[2] + k) * grid.shape[1] + j) as u64);
                for (out, value) in row.iter_mut().zip(input.row(j, k)) {
                    *out = value + spread * random.sample::<f32, _>(StandardNormal);
                }
            });
            mean = mean
                .zip(&self.gradient_at(&noisy, &request.class, progress)?, |sum, new| sum + new.abs() / count as f32);
        }
        Ok(mean)
    }

    pub(super) fn integrated_gradient(&self, request: &Request, progress: &Progress) -> Result<Volume> {
        let (input, steps) = (self.input()?, quadrature(request.sample_count()));
        let (start, mut total) = (request.baseline.of(&input), Volume::filled(*input.grid(), 0.0));
        let change = input.zip(&start, |value, start| value - start);
        for (step, &(place, weight)) in steps.iter().enumerate() {
            progress.advance(step as f32 / steps.len() as f32)?;
            let between = start.zip(&change, |start, change| start + place * change);
            total = total.zip(&self.gradient_at(&between, &request.class, progress)?, |sum, new| sum + weight * new);
        }
        Ok(total.zip(&change, |gradient, change| gradient * change))
    }

    /// Every voxel of a region holds the fall in the output when that region is hidden.
    pub(super) fn occlusion(&self, request: &Request, progress: &Progress) -> Result<Volume> {
        let (input, labels, output) = (self.input()?, (self.labels)(), self.output(&request.class)?);
        let mean = |evaluation: &Evaluation| {
            evaluation.fold_outputs().iter().map(|fold| fold[output]).sum::<f32>() / self.model.description.folds as f32
        };
        let (cover, mut is_there, mut falls) = (request.baseline.of(&input), [false; 256], [0.0; 256]);
        labels.data().iter().for_each(|&label| is_there[usize::from(label)] = true);
        let regions: Vec<u8> = (1..=u8::MAX).filter(|&label| is_there[usize::from(label)]).collect();
        for (done, &label) in regions.iter().enumerate() {
            progress.advance(done as f32 / regions.len() as f32)?;
            let hidden =
                Volume::from_fn(*input.grid(), |at| if labels.at(at) == label { cover.at(at) } else { input.at(at) });
            falls[usize::from(label)] =
                mean(self.evaluation) - mean(&self.pass_over(&hidden, Mode::Score, progress)?);
        }
        Ok(labels.map(|label| falls[usize::from(label)]))
    }
}
