use candle_core::{Result, Tensor};

use super::{Gpu, Kernel};
use crate::ops::Update;

pub fn apply(gpu: &Gpu, update: Update, weight: &Tensor, gradient: &Tensor, memory: &Tensor) -> Result<()> {
    let factors = match update {
        Update::Sgd { rate, momentum, decay } => [rate, decay, momentum, 0.0, 0.0],
        Update::Adam { rate, decay, step } => {
            let (rate, correction) = Update::unbiased(rate, step);
            [rate, decay, Update::BETAS[0], Update::BETAS[1], correction]
        }
    };
    let memory = if update.memories() == 0 { &gpu.unwritten(1)? } else { memory };
    let words = [&[update.memories() as u32][..], &factors.map(f32::to_bits)];
    gpu.launch(Kernel::Update, weight.elem_count(), &words, &[gradient], &[weight, memory])
}
