//! Attention, as many samples or queries at a time as there is scratch for. Scores are `(samples, keys, queries)`.

use candle_core::{Result, Tensor};

use super::sums::Rows;
use super::{Gpu, Kernel, part, pieces};

/// The softmax over keys or, given its weights and their gradient, the gradient for its scores.
fn softmax(gpu: &Gpu, values: &Tensor, gradient: Option<&Tensor>) -> Result<Tensor> {
    let (groups, rows, channels) = values.dims3()?;
    let shape = Rows { groups, rows, channels, parts: rows.isqrt() };
    let (partial, result) = (shape.partial(gpu, 2)?, gpu.unwritten(values.shape())?);
    let (words, other) = ([&shape.words()[..], &[gradient.is_some().into()]], gradient.unwrap_or(values));
    gpu.launch(Kernel::SoftmaxParts, shape.threads(), &words, &[values, other], &[&partial])?;
    gpu.launch(Kernel::Softmax, shape.threads(), &words, &[values, other, &partial], &[&result])?;
    Ok(result)
}

/// Calls `work` with some samples of each tensor, and the ranges of queries to take them in. There are several
/// ranges only where there is one sample, so each is one run of memory.
fn by_samples<const N: usize>(
    gpu: &Gpu,
    tensors: [&Tensor; N],
    work: impl Fn(&[Tensor; N], Vec<std::ops::Range<usize>>) -> Result<()>,
) -> Result<()> {
    let ((batch, positions, _), scratch) = (tensors[0].dims3()?, gpu.backend.scratch());
    pieces(batch, scratch / positions / positions).try_for_each(|samples| {
        let parts = tensors.iter().map(|tensor| part(tensor, 0, &samples)).collect::<Result<Vec<_>>>()?;
        work(&std::array::from_fn(|index| parts[index].clone()), pieces(positions, scratch / positions).collect())
    })
}

pub fn forward(gpu: &Gpu, [query, key, value]: [&Tensor; 3]) -> Result<Tensor> {
    let mixed = gpu.unwritten(query.shape())?;
    by_samples(gpu, [query, key, value, &mixed], |[query, key, value, mixed], ranges| {
        ranges.iter().try_for_each(|queries| {
            let weights = softmax(gpu, &key.matmul(&part(query, 1, queries)?.t()?)?, None)?;
            gpu.write(&weights.t()?.matmul(value)?, None, &part(mixed, 1, queries)?)
        })
    })?;
    Ok(mixed)
}

pub fn backward(gpu: &Gpu, [query, key, value, gradient]: [&Tensor; 4]) -> Result<[Tensor; 3]> {
    let results = [gpu.unwritten(query.shape())?, gpu.unwritten(query.shape())?, gpu.unwritten(query.shape())?];
    let tensors = [query, key, value, gradient, &results[0], &results[1], &results[2]];
    by_samples(gpu, tensors, |[query, key, value, gradient, for_query, for_key, for_value], ranges| {
        let (mut key_total, mut value_total) = (None, None);
        for queries in &ranges {
            let (query, gradient) = (part(query, 1, queries)?, part(gradient, 1, queries)?);
            let weights = softmax(gpu, &key.matmul(&query.t()?)?, None)?;
            gpu.accumulate(&mut value_total, weights.matmul(&gradient)?)?;
            let for_scores = softmax(gpu, &weights, Some(&value.matmul(&gradient.t()?)?))?;
            gpu.accumulate(&mut key_total, for_scores.matmul(&query)?)?;
            gpu.write(&for_scores.t()?.matmul(key)?, None, &part(for_query, 1, queries)?)?;
        }
        let totals = key_total.iter().zip([for_key]).chain(value_total.iter().zip([for_value]));
        totals.into_iter().try_for_each(|(total, out)| gpu.write(total, None, out))
    })?;
    Ok(results)
}
