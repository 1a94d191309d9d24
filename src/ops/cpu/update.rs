//! Each optimiser's update in one pass over the weights.

use rayon::prelude::*;

use super::TASK;
use crate::base::vectorized;
use crate::ops::Update;

/// A memory that fades for thousands of steps would turn denormal, and arithmetic on those is slow.
#[inline(always)]
fn flushed(value: f32) -> f32 {
    if value.abs() < 1e-32 { 0.0 } else { value }
}

pub fn apply(update: Update, weights: &mut [f32], gradient: &[f32], memory: &mut [f32]) {
    const BETAS: [f32; 2] = Update::BETAS;
    let (first, second) = memory.split_at_mut(weights.len().min(memory.len()));
    let tasks = weights.par_chunks_mut(TASK).zip(gradient.par_chunks(TASK));
    match update {
        Update::Sgd { rate, momentum: 0.0, decay } => tasks.for_each(|(weights, gradient)| {
            weights.iter_mut().zip(gradient).for_each(|(weight, slope)| *weight -= rate * (slope + decay * *weight));
        }),
        Update::Sgd { rate, momentum, decay } => {
            tasks.zip(first.par_chunks_mut(TASK)).for_each(|((weights, gradient), velocity)| {
                for ((weight, slope), velocity) in weights.iter_mut().zip(gradient).zip(velocity) {
                    *velocity = flushed(momentum * *velocity + (slope + decay * *weight));
                    *weight -= rate * *velocity;
                }
            });
        }
        Update::Adam { rate, decay, step } => {
            let (rate, correction) = Update::unbiased(rate, step);
            let memories = first.par_chunks_mut(TASK).zip(second.par_chunks_mut(TASK));
            tasks.zip(memories).for_each(|((weights, gradient), (means, squares))| {
                vectorized(
                    #[inline(always)]
                    || {
                        for (((weight, slope), mean), square) in
                            weights.iter_mut().zip(gradient).zip(means).zip(squares)
                        {
                            let slope = slope + decay * *weight;
                            *mean = flushed(BETAS[0] * *mean + (1.0 - BETAS[0]) * slope);
                            *square = flushed(BETAS[1] * *square + (1.0 - BETAS[1]) * slope * slope);
                            *weight -= rate * *mean / (square.sqrt() * correction + 1e-8);
                        }
                    },
                );
            });
        }
    }
}
