//! Figures, sliced and laid out on the CPU. The window paints the same [`Drawing`]s that are saved as files.

mod animation;
mod chart;
mod colours;
mod drawing;
pub mod evaluation;
mod marks;
mod montage;
mod orbit;
mod output;
mod pane;
mod scan_report;
mod slicer;

pub use animation::save_gif;
pub use chart::{Axis, Chart, Series, Stroke};
pub use colours::{COLD_STOPS, Colour, OUTLINE_COLOURS, Palette, Ramp, STOPS};
pub use drawing::{Drawing, Shape, Type, number};
pub use marks::{Marks, QUIET_MARK};
pub use montage::{feature_sheet, save_group_map};
pub use orbit::{Orbit, Turn};
pub use output::{check_ending, rendered, save_png};
pub use pane::{Camera, Convention, Pane, Plane};
pub use scan_report::ScanReport;
pub use slicer::{Slicer, Tint};
