//! Heads with atrophy whose place and amount are known. `docs/simulation.md` is the manual.
//!
//! An [`Anatomy`] is a healthy head, registered once. A [`Subject`] says how one person differs from it, and a scanner
//! how they are imaged. Whatever the class, the voxels are changed in one pass and then resampled once.

mod anatomy;
mod dataset;
mod demonstration;
mod fields;
mod head;
mod regions;
mod samples;
mod scanner;
mod subject;

pub use anatomy::{Anatomy, Origin};
pub use dataset::{Simulation, is_simulated};
pub use demonstration::{cohort_to_review, demonstration};
pub use head::Head;
pub use samples::Sample;
pub use subject::{Grade, Subject};

/// From 0 at `from` to 1 at `to`, with no corner at either.
#[inline(always)]
fn ramp(from: f32, to: f32, value: f32) -> f32 {
    let along = ((value - from) * (to - from).recip()).clamp(0.0, 1.0);
    along * along * (3.0 - 2.0 * along)
}
