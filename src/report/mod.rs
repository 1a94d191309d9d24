//! Figures, sliced and laid out on the CPU. The window paints the same [`Drawing`]s that are saved as files.

mod chart;
mod colours;
mod drawing;
pub mod evaluation;
mod montage;
mod output;
mod pane;
mod slicer;

pub use chart::{Axis, Chart, Series, Stroke};
pub use colours::{COLD_STOPS, Colour, OUTLINE_COLOURS, Palette, Ramp, STOPS};
pub use drawing::{Drawing, Shape, Type, number};
pub use montage::{feature_sheet, save_group_map};
pub use pane::{Camera, Convention, Pane, Plane};
pub use slicer::{Overlay, Slicer};
