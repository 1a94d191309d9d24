//! SIMD chosen at run time, on slices whose length need not be a whole number of vectors.

use pulp::Simd;

/// Compiles `work` once for each instruction set and runs the best that this processor has.
///
/// Only inlined code benefits: mark the closure, and what it calls, `#[inline(always)]`.
#[inline(always)]
pub fn vectorized<R>(work: impl FnOnce() -> R) -> R {
    pulp::Arch::new().dispatch(work)
}

/// Runs `$body` with `$simd` bound to the best instruction set, whose type is `S`.
/// The variables that it uses are listed, since a closure cannot be generic.
macro_rules! with_simd {
    ([$($generics:tt)*] [$($arguments:tt)*] |$simd:ident $(, $name:ident: $type:ty)*| -> $output:ty $body:block) => {{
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
pub(crate) use with_simd;

/// The values in a vector of the best instruction set.
pub fn lanes() -> usize {
    with_simd!(|_simd| -> usize { S::F32_LANES })
}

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

/// The same for `length` values from there.
#[inline(always)]
pub fn prefetch_all(address: *const f32, length: usize) {
    for line in 0..length.div_ceil(16) {
        prefetch(address.wrapping_add(16 * line));
    }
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
