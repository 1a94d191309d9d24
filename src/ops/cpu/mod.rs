//! The tuned forms: SIMD chosen at run time, on all cores.
//!
//! Work is split by shape and never by the number of threads, so results do not depend on it.

pub mod activation;
pub mod attention;
mod by_tap;
pub mod conv;
mod direct;
mod matmul;
mod narrow;
pub mod norm;
mod phases;
mod pool;
pub mod update;
mod winograd;

use std::cell::RefCell;
use std::marker::PhantomData;
use std::ops::{Deref, Range};

use candle_core::{CpuStorage, InplaceOp2, Layout, Result, Storage, Tensor, WithDType};
use rayon::prelude::*;

use crate::base::unwritten;
use matmul::Onto;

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
pub fn zeros(length: usize) -> Vec<f32> {
    rayon::iter::repeat_n(0.0, length).with_min_len(8 * TASK).collect()
}

/// Lends a tensor's values to be changed, beside another's.
struct Change<F>(RefCell<F>);

impl<F: FnMut(&mut [f32], &[f32]) -> Result<()>> InplaceOp2 for Change<F> {
    fn name(&self) -> &'static str {
        "change"
    }

    fn cpu_fwd(&self, own: &mut CpuStorage, place: &Layout, other: &CpuStorage, other_place: &Layout) -> Result<()> {
        match (own, place.contiguous_offsets(), other_place.contiguous_offsets()) {
            (CpuStorage::F32(own), Some((start, end)), Some((other_start, other_end))) => {
                self.0.borrow_mut()(&mut own[start..end], &other.as_slice()?[other_start..other_end])
            }
            _ => candle_core::bail!("a change in place needs contiguous f32 tensors"),
        }
    }
}

/// Changes `tensor` for everyone who holds it. `other` must not share its memory.
pub fn change(tensor: &Tensor, other: &Tensor, work: impl FnMut(&mut [f32], &[f32]) -> Result<()>) -> Result<()> {
    tensor.inplace_op2(other, &Change(RefCell::new(work)))
}

/// Sums what `accumulate` adds for each of `items`, into `length` values.
///
/// Groups of items go to buffers of their own, as many as fit in a few megabytes, and those are added in order.
/// `accumulate` is told whether to add to the buffer or, for a group's first item, to fill it.
fn sum_over(items: usize, length: usize, accumulate: impl Fn(usize, Onto, &mut [f32]) + Sync) -> Vec<f32> {
    let groups = ((1 << 22) / length).clamp(1, 16).min(items);
    let of_group = |group: usize| {
        let (mut sum, first) = (unwritten(length), items * group / groups);
        for item in first..items * (group + 1) / groups {
            accumulate(item, if item == first { Onto::Zero } else { Onto::Existing }, &mut sum);
        }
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

pub fn both_signs(x: &[f32]) -> Vec<f32> {
    x.par_iter().with_min_len(4 * TASK).map(|&value| [value, -value]).collect::<Vec<_>>().into_flattened()
}

pub fn difference(x: &[f32]) -> Vec<f32> {
    x.as_chunks().0.par_iter().with_min_len(4 * TASK).map(|[first, second]| first - second).collect()
}
