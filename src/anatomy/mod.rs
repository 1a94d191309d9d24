//! From a raw head to MNI space: registration, bias correction, brain mask, atlas and fitness checks.

mod affine;
mod alignment;
mod bias;
mod brain;
mod fitness;
mod labels;
mod levels;
mod likeness;
mod measures;
mod recipe;
mod search;
pub mod template;
mod warp;

pub use alignment::{Alignment, align};
pub use fitness::{Unfit, check_header};
pub use measures::Measures;
pub use recipe::{Crop, Recipe, Registration, Scaling, Skull};
