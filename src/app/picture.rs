//! How a volume is first shown.

use std::sync::Arc;

use super::{Levels, Texture};
use crate::volume::{AxisOrder, Point, Vector, Volume, quantiles};

/// A volume ready to be drawn.
pub struct Picture {
    pub texture: Arc<Texture>,
    pub levels: Levels,
    /// The box around what is not background, and a good first place for the crosshair.
    pub head: (Point, Point),
    pub middle: Point,
}

impl Picture {
    pub(super) fn new(volume: &Volume, longest_side: usize) -> Self {
        /// From the top of the scalp down to about the ventricles, and to below the brain.
        const CROWN_TO_MIDDLE_MM: f64 = 75.0;
        const CROWN_TO_BASE_MM: f64 = 200.0;
        let extent =
            (0..3).map(|axis| volume.grid().spacing()[axis] * volume.grid().shape[axis] as f64).fold(0.0, f64::max);
        let small = volume.shrunk(extent / 96.0).reordered(AxisOrder::RAS);
        let values = || small.data().iter().copied();
        let [black, top] = quantiles(values(), [0.01, 0.995]);
        let floor = black + 0.12 * (top - black);

        let places: Vec<Point> = (0..)
            .zip(values())
            .filter(|(_, value)| *value > floor)
            .map(|(at, _)| small.grid().position(small.grid().voxel(at)))
            .collect();
        let span = |axis: usize, above: f64| {
            quantiles(places.iter().filter(|place| place.z >= above).map(|place| place[axis] as f32), [0.0005, 0.9995])
                .map(f64::from)
        };
        let base = span(2, f64::MIN)[1] - CROWN_TO_BASE_MM;
        let spans = [0, 1, 2].map(|axis| span(axis, base));
        let [low, high] = [0, 1].map(|end| Point::from(spans.map(|span| span[end])));
        let margin = Vector::repeat(extent / 60.0);
        let head = if places.is_empty() { volume.grid().bounds() } else { (low - margin, high + margin) };
        let mut middle = nalgebra::center(&head.0, &head.1);
        middle.z = middle.z.max(high.z - CROWN_TO_MIDDLE_MM).min(head.1.z);
        // The brain sets the window, not the fat around it: the brighter tissue near the middle is white matter.
        let is_central = |at: usize| (small.grid().position(small.grid().voxel(at)) - middle).norm() < 55.0;
        let tissue = (0..).zip(values()).filter(|&(at, value)| value > floor && is_central(at));
        let [bright] = quantiles(tissue.map(|(_, value)| value - black), [0.9]);
        let widths = [1.35 * bright, values().fold(black, f32::max) - black, black.abs().max(1.0)];
        let width = widths.into_iter().find(|width| black + width > black).unwrap_or(1.0);
        let levels = Levels { black, white: black + width };
        // The nudge settles ties between two voxels the same way in every storage order.
        let middle = volume
            .grid()
            .voxel_at(&(middle + Vector::repeat(extent * 1e-4)))
            .map_or(middle, |voxel| volume.grid().position(voxel));
        Self {
            texture: Texture::fitted(volume, levels.black, levels.white - levels.black, longest_side),
            levels,
            head,
            middle,
        }
    }
}
