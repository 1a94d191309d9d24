//! Pictures and animations of what is on show, each with its caption.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use image::{RgbImage, imageops};

use super::{Area, Content, Layers, Layout, Lens, Plane, Switch, View};
use crate::base::{Progress, Result};
use crate::fail;
use crate::pipeline::NOTICE;
use crate::report::{self, Drawing, Palette, Tint, Turn, Type};

/// What goes under a picture.
#[derive(Clone, Default)]
pub struct Caption {
    pub headline: String,
    /// The model, and what it was trained on.
    pub source: String,
    /// The map's colours, the top of its scale, and what it shows.
    pub legend: Option<(Tint, f32, String)>,
}

impl Caption {
    /// `scale` is in pixels a point.
    pub fn under(&self, picture: &RgbImage, scale: f32) -> Result<RgbImage> {
        const MARGIN: f32 = 12.0;
        let (palette, width) = (Palette::SCREEN, picture.width() as f32 / scale);
        let (mut drawing, body) = (Drawing::new([width, 0.0], palette.ground), Type::new(12.0, palette.muted));
        let room = width - 2.0 * MARGIN - self.legend.as_ref().map_or(0.0, |_| 126.0);
        let mut top = drawing.paragraph([MARGIN, 9.0], room, &self.headline, Type::new(15.0, palette.text).strong());
        if let Some((tint, scale, legend)) = &self.legend {
            tint.draw_bar(&mut drawing, [width - MARGIN - 110.0, 14.0], 110.0, *scale, Type::new(10.0, palette.muted));
            top = drawing.paragraph([MARGIN, top], room, &format!("{legend}."), body).max(42.0);
        }
        top = drawing.paragraph([MARGIN, top], width - 2.0 * MARGIN, &self.source, body);
        top = drawing.paragraph([MARGIN, top], width - 2.0 * MARGIN, NOTICE, Type::new(12.0, [240, 190, 96]).strong());
        drawing.size[1] = top + 9.0;
        let strip = drawing.pixels(scale)?;
        let mut whole = RgbImage::new(picture.width(), picture.height() + strip.height());
        imageops::replace(&mut whole, picture, 0, 0);
        imageops::replace(&mut whole, &strip, 0, picture.height().into());
        Ok(whole)
    }
}

/// A view as it was when the user asked, whatever happens in the window after that.
pub struct Studio {
    pub layers: Layers,
    pub view: View,
    pub caption: Caption,
    pub lens: Arc<dyn Lens>,
}

impl Studio {
    /// Without its caption.
    fn panes(&self, view: &View, size: [f32; 2], scale: f32) -> Result<RgbImage> {
        let layers = &self.layers;
        if view.layout == Layout::Brain && layers.solid.is_none() {
            fail!("this scan's brain has not been outlined, so it cannot be drawn");
        }
        let has_brain = view.layout == Layout::Brain || (layers.solid.is_some() && self.lens.draws_brain());
        let area = Area { size, pixels_per_point: scale, has_brain, strip_width: 0.0 };
        let [width, height] = size.map(|side| (side * scale).round() as u32);
        let mut whole = RgbImage::from_pixel(width, height, Palette::SCREEN.grid.into());
        for tile in area.tiles(view, layers) {
            let pixels = match &tile.content {
                Content::Slice(_, pane) | Content::Thumbnail(_, pane, _) => {
                    self.lens.slice(pane, layers, view, scale)?
                }
                Content::Brain(orbit) => self.lens.brain(orbit, layers, view, scale)?,
                Content::Strip(_) => continue,
            };
            let [x, y] = tile.at.map(|at| (at * scale).round() as i64);
            imageops::replace(&mut whole, &tile.marks(view, layers).over(pixels, scale)?, x, y);
        }
        Ok(whole)
    }

    pub fn save_still(&self, layout: Layout, path: &Path) -> Result<()> {
        const SCALE: f32 = 2.0;
        let size = if matches!(layout, Layout::One(_) | Layout::Brain) { [640.0, 600.0] } else { [960.0, 800.0] };
        let mut view = self.view.clone();
        view.layout = layout;
        report::save_png(path, &self.caption.under(&self.panes(&view, size, SCALE)?, SCALE)?)
    }

    /// A sweep through the brain's slices in a plane, or with none, a turn of the brain.
    pub fn save_animation(&self, plane: Option<Plane>, path: &Path, progress: &Progress) -> Result<()> {
        const FRAMES: usize = 72;
        const SIZE: [f32; 2] = [600.0, 540.0];
        let captioned = self.caption.under(&RgbImage::new(SIZE[0] as u32, SIZE[1] as u32), 1.0)?;
        let begun = AtomicUsize::new(0);
        report::save_gif(path, FRAMES, 80, |at| {
            let (mut view, share, (low, high)) = (self.view.clone(), at as f64 / FRAMES as f64, self.layers.brain);
            progress.advance(begun.fetch_add(1, Ordering::Relaxed) as f32 / FRAMES as f32)?;
            view.layout = plane.map_or(Layout::Brain, Layout::One);
            view.set(Switch::Crosshair, false);
            // A cut that followed the eye would jump from one corner to the next.
            view.set(Switch::Cut, false);
            view.turn = Turn { round: view.turn.round + 360.0 * share, ..view.turn };
            if let Some(axis) = plane.map(Plane::normal_axis) {
                view.crosshair[axis] = low[axis] + (share + 0.5 / FRAMES as f64) * (high[axis] - low[axis]);
            }
            let mut frame = captioned.clone();
            imageops::replace(&mut frame, &self.panes(&view, SIZE, 1.0)?, 0, 0);
            Ok(frame)
        })
    }
}
