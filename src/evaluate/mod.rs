//! How well predictions agree with the truth.

mod metrics;

pub use metrics::{Estimate, Metrics, Prediction};
