//! The one way from a path to a result, for the window and the command line alike:
//! [`Case::read`], [`Case::prepare`], [`Prepared::score`], [`Reading::explain`].
//!
//! Each stage holds the one before it, so a result cannot be parted from its scan.

mod batch;
mod cache;
mod case;
mod prepared;
mod reading;
mod survey;

pub use batch::{for_each_in_order, scans_at_once};
pub use cache::{Cache, Cached, Fingerprint};
pub use case::{Case, Choices};
pub use prepared::Prepared;
pub use reading::{Heatmap, Reading};
pub use survey::{Segmented, Survey};

/// The line that goes with every result.
pub const NOTICE: &str = "Research use only. This is not a diagnosis.";
pub const CAVEAT: &str = "Other diseases can raise a score, and a low one excludes nothing.";
