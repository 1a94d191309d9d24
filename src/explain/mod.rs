//! Maps of what a model's answer rests on, and the regions that they fall in.

mod maps;
mod regions;
mod request;

pub use maps::{Reference, explain, reference_scales, with_scales};
pub use regions::{Region, regions};
pub use request::{Method, Request};
