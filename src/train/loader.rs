//! Batches, read from the cache and augmented while the step before computes.

use std::ops::Range;
use std::sync::mpsc::sync_channel;

use candle_core::{Device, Tensor};
use rand::Rng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use super::dataset::{Dataset, Example};
use super::settings::Schedule;
use super::{Draw, random};
use crate::base::{Result, contain_panics, on_own_threads};
use crate::volume::{Scaled, Volume};

/// How a training set divides into steps. Scans that do not fill a last batch wait for the next epoch's order.
#[derive(Clone, Copy)]
pub struct Course {
    pub batch: usize,
    pub epoch_steps: usize,
    /// In all the epochs, and where the run ends.
    pub all_steps: usize,
    pub last_step: usize,
}

impl Course {
    pub fn new(schedule: &Schedule, scans: usize) -> Self {
        let batch = schedule.batch_size.min(scans);
        let all_steps = scans / batch * schedule.epochs;
        Self {
            batch,
            epoch_steps: scans / batch,
            all_steps,
            last_step: all_steps.min(schedule.max_steps.unwrap_or(all_steps)),
        }
    }
}

pub struct Batch {
    pub x: Tensor,
    pub classes: Vec<usize>,
    pub ages: Option<Vec<u32>>,
}

impl Dataset<'_> {
    /// The network's input: exactly that of `classify`, or with `random` blurred and moved as in Liu et al.
    pub fn input(&self, example: &Example, random: Option<ChaCha8Rng>) -> Result<Volume> {
        let (recipe, schedule) = (&self.plan.description.recipe, &self.plan.settings.training);
        let (mut whole, shape) = (self.cache.load(example.cached)?, recipe.input_grid().shape);
        let mut start = recipe.crop.map_or([0; 3], |crop| crop.start.map(|index| index as i64));
        if let Some(mut random) = random {
            if schedule.blur > 0.0 {
                whole = whole.blurred([random.random_range(0.0..schedule.blur) as f32; 3]);
            }
            for (axis, start) in start.iter_mut().enumerate() {
                // A crop stays inside the grid. Without one, zeros fill in behind the scan.
                let room = (recipe.shape[axis] - shape[axis]) as i64;
                let (low, high) = if recipe.crop.is_some() { (0, room) } else { (i64::MIN, i64::MAX) };
                *start = random.random_range(
                    (*start - schedule.shift as i64).max(low)..=(*start + schedule.shift as i64).min(high),
                );
            }
        }
        let is_whole = start == [0; 3] && shape == recipe.shape;
        Ok(if is_whole { whole } else { whole.window(start.map(|index| index as isize), shape) })
    }

    /// `first_draw` numbers the first scan's augmentation, if there is any.
    pub fn batch(&self, examples: &[Example], first_draw: Option<usize>) -> Result<Batch> {
        let (grid, seed) = (self.plan.description.recipe.input_grid(), self.plan.settings.seed);
        let mut values = vec![0.0; examples.len() * grid.voxel_count()];
        values.par_chunks_mut(grid.voxel_count()).zip(examples).enumerate().try_for_each(
            |(slot, (out, example))| {
                let input = self.input(example, first_draw.map(|first| random(seed, Draw::Augmentation, first + slot)));
                input.map(|input| out.copy_from_slice(&Scaled::from(&input).transposed()))
            },
        )?;
        let [a, b, c] = grid.shape;
        let ages = self
            .plan
            .description
            .architecture
            .uses_age()
            .then(|| examples.iter().filter_map(Example::age_row).collect());
        Ok(Batch {
            x: Tensor::from_vec(values, (examples.len(), a, b, c, 1), &Device::Cpu)?,
            classes: examples.iter().map(|example| example.member.class).collect(),
            ages,
        })
    }

    /// The order of an epoch, which counts from 0.
    pub fn in_order<'b>(&self, examples: &[Example<'b>], epoch: usize) -> Vec<Example<'b>> {
        let mut order = examples.to_vec();
        if self.plan.settings.training.shuffle {
            order.shuffle(&mut random(self.plan.settings.seed, Draw::Order, epoch));
        }
        order
    }

    /// Gives `consume` the batches of `steps`, which count from 0. One batch is made ahead.
    pub fn stream<T>(
        &self,
        examples: &[Example],
        course: Course,
        steps: Range<usize>,
        consume: impl FnOnce(&mut dyn Iterator<Item = Result<Batch>>) -> Result<T>,
    ) -> Result<T> {
        // Beside a GPU, the cores have nothing else to do.
        let threads = rayon::current_num_threads().div_ceil(if self.plan.device.is_gpu() { 1 } else { 4 });
        let (sender, receiver) = sync_channel(0);
        let produce = move || {
            let mut order = Vec::new();
            for step in steps {
                let place = step % course.epoch_steps;
                if place == 0 || order.is_empty() {
                    order = self.in_order(examples, step / course.epoch_steps);
                }
                let batch = || self.batch(&order[place * course.batch..][..course.batch], Some(step * course.batch));
                if sender.send(contain_panics(batch)).is_err() {
                    break;
                }
            }
        };
        std::thread::scope(|scope| {
            std::thread::Builder::new()
                .name("loader".into())
                .spawn_scoped(scope, move || on_own_threads(threads, produce))?;
            consume(&mut receiver.into_iter())
        })
    }
}
