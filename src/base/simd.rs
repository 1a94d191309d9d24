/// Compiles `work` once for each instruction set and runs the best that this processor has.
///
/// Only inlined code benefits: mark the closure, and what it calls, `#[inline(always)]`.
#[inline(always)]
pub fn vectorized<R>(work: impl FnOnce() -> R) -> R {
    pulp::Arch::new().dispatch(work)
}
