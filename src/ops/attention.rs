use candle_core::{Result, Tensor};

use super::cpu::{self, floats};
use super::{differentiate, expect_shape, plain};

/// Runs `work` on each sample of tensors that are all `(batch, positions, features)`, and gathers its results.
fn each_sample<const IN: usize, const OUT: usize>(
    inputs: [&Tensor; IN],
    work: impl Fn([&[f32]; IN], usize) -> [Vec<f32>; OUT],
) -> Result<[Tensor; OUT]> {
    let (batch, positions, features) = inputs[0].dims3()?;
    inputs.iter().try_for_each(|input| expect_shape("attention", input, &[batch, positions, features]))?;
    let dense = inputs.iter().map(|input| input.contiguous()).collect::<Result<Vec<_>>>()?;
    let values = dense.iter().map(floats).collect::<Result<Vec<_>>>()?;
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

/// Mixes values by an unscaled softmax over keys. On the CPU, memory grows with the positions, not their square.
pub fn attend(query: &Tensor, key: &Tensor, value: &Tensor) -> Result<Tensor> {
    if !query.device().is_cpu() {
        return plain::attend(query, key, value);
    }
    each_sample([query, key, value], |inputs, features| [cpu::attention::forward(inputs, features)])
        .map(|[mixed]| mixed)
}

/// The gradients for the query, the key and the value.
pub fn attend_backward(query: &Tensor, key: &Tensor, value: &Tensor, gradient: &Tensor) -> Result<[Tensor; 3]> {
    if !query.device().is_cpu() {
        return differentiate([query, key, value], gradient, |[query, key, value]| plain::attend(query, key, value));
    }
    each_sample([query, key, value, gradient], cpu::attention::backward)
}
