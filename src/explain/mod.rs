//! Maps of what a model's answer rests on, and the regions that they fall in.

mod clusters;
mod maps;
mod perturbed;
mod regions;
mod request;
mod scales;

pub use clusters::{Cluster, Clusters, clusters};
pub use maps::{Explained, Feature};
pub use regions::{Region, regions};
pub use request::{Baseline, Method, Request};
pub use scales::{Reference, reference_scales, with_scales};
