//! SIMD vectors in slices whose length need not be a whole number of them.

use std::marker::PhantomData;

use pulp::Simd;

/// Runs `$body` with `$simd` bound to the best instruction set, whose type is `S`.
/// The variables that it uses are listed, since a closure cannot be generic.
macro_rules! with_simd {
    ([$($generics:tt)*] [$($arguments:tt)*] |$simd:ident, $($name:ident: $type:ty),*| -> $output:ty $body:block) => {{
        struct Work<'a, $($generics)*> { $($name: $type,)* life: std::marker::PhantomData<&'a ()> }
        impl<'a, $($generics)*> pulp::WithSimd for Work<'a, $($arguments)*> {
            type Output = $output;
            #[inline(always)]
            fn with_simd<S: pulp::Simd>(self, $simd: S) -> $output {
                let Self { $($name,)* .. } = self;
                $body
            }
        }
        pulp::Arch::new().dispatch(Work::<$($arguments)*> { $($name,)* life: std::marker::PhantomData })
    }};
    (|$($rest:tt)*) => { with_simd!([] [] |$($rest)*) };
}
pub(super) use with_simd;

/// The first vector of `values`, with zeros past their end.
#[inline(always)]
pub fn load<S: Simd>(simd: S, values: &[f32]) -> S::f32s {
    match values.get(..S::F32_LANES) {
        Some(full) => bytemuck::pod_read_unaligned(bytemuck::cast_slice(full)),
        None => simd.partial_load_f32s(values),
    }
}

/// Writes as much of `vector` as fits.
#[inline(always)]
pub fn store<S: Simd>(out: &mut [f32], vector: S::f32s) {
    let lanes: &[f32] = bytemuck::cast_slice(std::slice::from_ref(&vector));
    match out.get_mut(..S::F32_LANES) {
        Some(full) => full.copy_from_slice(lanes),
        None => store_part(out, lanes),
    }
}

/// Masked stores are slow on AMD processors, and a call to `memcpy` would spill every register.
#[inline(always)]
fn store_part(out: &mut [f32], lanes: &[f32]) {
    let mut done = 0;
    for width in [8, 4, 2, 1] {
        if width < lanes.len() && out.len() & width != 0 {
            out[done..][..width].copy_from_slice(&lanes[done..][..width]);
            done += width;
        }
    }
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

/// Asks for the cache line at `address`, which need not be valid.
#[inline(always)]
pub fn prefetch(address: *const f32) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch is only a hint, and never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: as above.
    unsafe {
        std::arch::asm!("prfm pldl2keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    let _ = address;
}

/// # Safety
/// A whole vector must be readable at `address`.
#[inline(always)]
pub unsafe fn read<S: Simd>(address: *const f32) -> S::f32s {
    // SAFETY: the caller's, and any bits are a valid vector.
    unsafe { address.cast::<S::f32s>().read_unaligned() }
}

/// # Safety
/// A whole vector must be writable at `address`, by this thread alone.
#[inline(always)]
pub unsafe fn write<S: Simd>(address: *mut f32, vector: S::f32s) {
    // SAFETY: the caller's.
    unsafe { address.cast::<S::f32s>().write_unaligned(vector) }
}
