use candle_core::{Result, Tensor};

use super::cpu::{self, floats};
use super::device::gpu_of;
use super::{expect_shape, gpu};

/// Tensors that are all `(batch, positions, features)`, made contiguous.
fn checked<const N: usize>(inputs: [&Tensor; N]) -> Result<[Tensor; N]> {
    let (batch, positions, features) = inputs[0].dims3()?;
    inputs.iter().try_for_each(|input| expect_shape("attention", input, &[batch, positions, features]))?;
    let dense = inputs.iter().map(|input| input.contiguous()).collect::<Result<Vec<_>>>()?;
    Ok(std::array::from_fn(|index| dense[index].clone()))
}

/// Runs `work` on each sample, and gathers its results.
fn each_sample<const IN: usize, const OUT: usize>(
    inputs: [&Tensor; IN],
    work: impl Fn([&[f32]; IN], usize) -> [Vec<f32>; OUT],
) -> Result<[Tensor; OUT]> {
    let (batch, positions, features) = inputs[0].dims3()?;
    let values = inputs.into_iter().map(floats).collect::<Result<Vec<_>>>()?;
    let mut outputs = vec![Vec::new(); OUT];
    for sample in 0..batch {
        let slices =
            std::array::from_fn(|input| &values[input][sample * positions * features..][..positions * features]);
        outputs.iter_mut().zip(work(slices, features)).for_each(|(all, one)| all.extend(one));
    }
    let tensor = |values| Tensor::from_vec(values, inputs[0].shape(), inputs[0].device());
    let tensors = outputs.into_iter().map(tensor).collect::<Result<Vec<_>>>()?;
    Ok(std::array::from_fn(|index| tensors[index].clone()))
}

/// Mixes values by an unscaled softmax over keys. Memory grows with the positions, not their square.
pub fn attend(query: &Tensor, key: &Tensor, value: &Tensor) -> Result<Tensor> {
    let inputs = checked([query, key, value])?;
    if let Some(gpu) = gpu_of(query) {
        return gpu::attention::forward(&gpu, inputs.each_ref());
    }
    each_sample(inputs.each_ref(), |inputs, features| [cpu::attention::forward(inputs, features)]).map(|[mixed]| mixed)
}

/// The gradients for the query, the key and the value.
pub fn attend_backward(query: &Tensor, key: &Tensor, value: &Tensor, gradient: &Tensor) -> Result<[Tensor; 3]> {
    let inputs = checked([query, key, value, gradient])?;
    match gpu_of(query) {
        Some(gpu) => gpu::attention::backward(&gpu, inputs.each_ref()),
        None => each_sample(inputs.each_ref(), cpu::attention::backward),
    }
}
