//! The tuned forms: SIMD chosen at run time, on all cores.
//!
//! Work is split by shape and never by the number of threads, so results do not depend on it.

pub mod attention;
pub mod conv;
mod direct;
mod lanes;
mod matmul;
pub mod norm;
pub mod pool;
mod transforms;
pub mod update;
mod winograd;

use std::marker::PhantomData;
use std::ops::{Deref, Range};

use candle_core::{Result, Storage, Tensor, WithDType};
use rayon::prelude::*;

struct Elements<G, T> {
    guard: G,
    range: Range<usize>,
    kind: PhantomData<T>,
}

impl<G: Deref<Target = Storage>, T: WithDType> Elements<G, T> {
    fn get(&self) -> Option<&[T]> {
        match &*self.guard {
            Storage::Cpu(storage) => storage.as_slice().ok()?.get(self.range.clone()),
            _ => None,
        }
    }
}

impl<G: Deref<Target = Storage>, T: WithDType> Deref for Elements<G, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        self.get().unwrap_or_default()
    }
}

/// Borrows the values of a contiguous CPU tensor.
pub fn elements<T: WithDType>(tensor: &Tensor) -> Result<impl Deref<Target = [T]>> {
    let (guard, layout) = tensor.storage_and_layout();
    let elements =
        layout.contiguous_offsets().map(|(start, end)| Elements { guard, range: start..end, kind: PhantomData });
    match elements {
        Some(elements) if elements.get().is_some() => Ok(elements),
        _ => candle_core::bail!("expected a contiguous {:?} tensor on the CPU, not {tensor:?}", T::DTYPE),
    }
}

pub fn floats(tensor: &Tensor) -> Result<impl Deref<Target = [f32]>> {
    elements::<f32>(tensor)
}

/// Values in a task of element-wise work: enough to hide the cost of handing it to a thread.
const TASK: usize = 1 << 15;

/// Zeros written on all cores. For a large buffer that is quicker than the allocator's own clearing.
fn zeros(length: usize) -> Vec<f32> {
    rayon::iter::repeat_n(0.0, length).with_min_len(8 * TASK).collect()
}

pub fn copied(values: &[f32]) -> Vec<f32> {
    values.par_iter().with_min_len(8 * TASK).copied().collect()
}

/// Sums what `accumulate` adds for each of `items`, into `length` values.
///
/// Groups of items go to buffers of their own, as many as fit in a few megabytes, and those are added in order.
fn sum_over(items: usize, length: usize, accumulate: impl Fn(usize, &mut [f32]) + Sync) -> Vec<f32> {
    let groups = ((1 << 22) / length).clamp(1, 16).min(items);
    let of_group = |group: usize| {
        let mut sum = zeros(length);
        (items * group / groups..items * (group + 1) / groups).for_each(|item| accumulate(item, &mut sum));
        sum
    };
    let sums: Vec<Vec<f32>> = (0..groups).into_par_iter().map(of_group).collect();
    let add = |mut total: Vec<f32>, part: Vec<f32>| {
        add_into(&mut total, &part);
        total
    };
    sums.into_iter().reduce(add).unwrap_or_else(|| zeros(length))
}

#[inline(always)]
fn add_into(total: &mut [f32], part: &[f32]) {
    total.iter_mut().zip(part).for_each(|(total, part)| *total += part);
}

pub fn sum(a: &[f32], b: &[f32]) -> Vec<f32> {
    a.par_iter().zip(b).with_min_len(4 * TASK).map(|(a, b)| a + b).collect()
}
