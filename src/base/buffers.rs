//! Large buffers that are filled on all cores.

use std::marker::PhantomData;
use std::mem::MaybeUninit;

use rayon::prelude::*;

/// A buffer whose every value will be written before it is read. Clearing it would cost as much as many ops do.
#[expect(clippy::uninit_vec, reason = "the callers write before they read, which tests check by way of the NaNs")]
pub fn unwritten(length: usize) -> Vec<f32> {
    if cfg!(debug_assertions) {
        return vec![f32::NAN; length];
    }
    let mut values = Vec::with_capacity(length);
    // SAFETY: the capacity is there, an `f32` needs no dropping, and no value is read until it has been written.
    unsafe { values.set_len(length) };
    values
}

/// A buffer whose parts are filled on all cores, given their number. Each is cleared just before, while it is in cache.
pub fn filled_in_parts<T: Copy + Default + Send>(
    length: usize,
    part: usize,
    fill: impl Fn(usize, &mut [T]) + Sync,
) -> Vec<T> {
    let mut values = Vec::with_capacity(length);
    values.spare_capacity_mut()[..length].par_chunks_mut(part).enumerate().for_each(|(index, part)| {
        part.fill(MaybeUninit::new(T::default()));
        // SAFETY: each value has just been written.
        fill(index, unsafe { part.assume_init_mut() });
    });
    // SAFETY: so has each part.
    unsafe { values.set_len(length) };
    values
}

/// A buffer that tasks write interleaved parts of, which slices cannot express.
pub struct Interleaved<'a> {
    start: *mut f32,
    length: usize,
    buffer: PhantomData<&'a mut [f32]>,
}

// SAFETY: every access is unsafe, and its callers keep their parts apart.
unsafe impl Sync for Interleaved<'_> {}

impl<'a> Interleaved<'a> {
    pub fn new(buffer: &'a mut [f32]) -> Self {
        Self { start: buffer.as_mut_ptr(), length: buffer.len(), buffer: PhantomData }
    }

    /// The address of `offset`, once it is known that the `reach` values from there are in the buffer.
    #[inline(always)]
    pub fn address(&self, offset: usize, reach: usize) -> *mut f32 {
        assert!(offset + reach <= self.length);
        self.start.wrapping_add(offset)
    }

    /// # Safety
    /// No other part in use may overlap this one.
    #[inline(always)]
    #[expect(clippy::mut_from_ref, reason = "the caller keeps parts apart")]
    pub unsafe fn part(&self, offset: usize, length: usize) -> &mut [f32] {
        // SAFETY: the range is inside the borrowed buffer, and the caller keeps it exclusive.
        unsafe { std::slice::from_raw_parts_mut(self.address(offset, length), length) }
    }
}
