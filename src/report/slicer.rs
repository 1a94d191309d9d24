//! A pane's pixels, as the shader would draw them.

use std::sync::Arc;

use image::RgbImage;
use rayon::prelude::*;

use super::colours::mixed;
use super::{Drawing, Marks, Pane, Ramp, Shape, Type, number};
use crate::volume::Point;

/// How a map lies over a scan.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tint {
    /// A share of the map's scale.
    pub threshold: f32,
    pub opacity: f32,
    pub ramp: Ramp,
}

impl Default for Tint {
    fn default() -> Self {
        Self { threshold: 0.2, opacity: 0.6, ramp: Ramp::default() }
    }
}

pub struct Slicer<'a> {
    /// At a point: the scan from 0 to 1, and the map as a share of its scale.
    pub sample: &'a (dyn Fn(&Point) -> [f32; 2] + Sync),
    pub tint: Tint,
    pub sides_known: bool,
}

impl Slicer<'_> {
    /// At so many pixels a point.
    pub fn pixels(&self, pane: &Pane, scale: f32) -> RgbImage {
        let ([width, height], Tint { threshold, opacity, ramp }) =
            (pane.size.map(|side| (side * scale).round().max(1.0) as u32), self.tint);
        let mut image = RgbImage::new(width, height);
        image.par_chunks_mut(3 * width as usize).enumerate().for_each(|(y, row)| {
            for (x, pixel) in row.chunks_mut(3).enumerate() {
                let position =
                    [(x as f32 + 0.5) * pane.size[0] / width as f32, (y as f32 + 0.5) * pane.size[1] / height as f32];
                let [grey, share] = (self.sample)(&pane.point_at(position));
                let cover = opacity * ((share.abs() - threshold) / 0.01).clamp(0.0, 1.0);
                pixel.copy_from_slice(&mixed([(255.0 * grey).round() as u8; 3], ramp.colour(share), cover));
            }
        });
        image
    }

    /// With its side letters and a title, in type of size `unit`.
    pub fn draw(
        &self,
        drawing: &mut Drawing,
        [left, top]: [f32; 2],
        pane: &Pane,
        title: &str,
        [scale, unit]: [f32; 2],
    ) {
        drawing.shapes.push(Shape::Image {
            at: [left, top],
            size: pane.size,
            pixels: Arc::new(self.pixels(pane, scale)),
        });
        let mut marks = Marks { drawing, origin: [left, top], size: pane.size, unit: 0.9 * unit };
        marks.side_letters(pane, self.sides_known, 4);
        if !title.is_empty() {
            marks.corner([false, true], title);
        }
    }
}

impl Tint {
    /// With its ends' values under it. What lies below the threshold is left as ground.
    pub fn draw_bar(&self, drawing: &mut Drawing, [left, top]: [f32; 2], width: f32, scale: f32, style: Type) {
        let bottom = if self.ramp == Ramp::Signed { -1.0 } else { 0.0 };
        let pixels = RgbImage::from_fn(512, 1, |x, _| {
            let share = bottom + (1.0 - bottom) * x as f32 / 511.0;
            image::Rgb(if share.abs() < self.threshold {
                mixed(drawing.ground, style.colour, 0.2)
            } else {
                self.ramp.colour(share)
            })
        });
        drawing.shapes.push(Shape::Image { at: [left, top], size: [width, style.size], pixels: Arc::new(pixels) });
        drawing.text([left, top + 1.9 * style.size], number(f64::from(bottom * scale)), style);
        drawing.text([left + width, top + 1.9 * style.size], number(scale.into()), style.ending());
    }
}
