//! How well a model agrees with a cohort, and where it does not. `docs/evaluation.md` is the manual.
//!
//! [`Terms`] open a [`Study`], which scores its scans into a [`Store`]. A [`Review`] is made of what that holds.

mod calibration;
mod classes;
mod demographics;
mod figures;
mod groups;
mod judge;
mod metrics;
mod notes;
mod paired;
mod predictions;
mod review;
mod scorer;
mod sheet;
mod store;
mod study;
mod tables;

pub use calibration::Bin;
pub use classes::Classes;
pub use demographics::{Demographics, Spread};
pub use figures::{Figures, OVERLAP_UNKNOWN};
pub use groups::{Aim, GroupMap};
pub use judge::Judge;
pub use metrics::{Estimate, Metrics, Prediction};
pub use notes::{Note, Notes};
pub use paired::Paired;
pub use predictions::Predictions;
pub use review::{Review, State, Verdict};
pub use scorer::{mean_roc_curve, roc_curve};
pub use sheet::{Column, Filter, Sheet};
pub use store::{METRICS, PREDICTIONS, Store, is_evaluation};
pub use study::{Study, Terms};
