//! A pane's pixels, as the shader would draw them.

use std::sync::Arc;

use image::RgbImage;
use rayon::prelude::*;

use super::colours::mixed;
use super::{Drawing, Pane, Ramp, Shape, Type, number};
use crate::volume::Point;

/// How a map lies over a scan.
#[derive(Clone, Copy, Debug)]
pub struct Overlay {
    /// A share of the map's scale.
    pub threshold: f32,
    pub opacity: f32,
    pub ramp: Ramp,
}

impl Default for Overlay {
    fn default() -> Self {
        Self { threshold: 0.2, opacity: 0.6, ramp: Ramp::default() }
    }
}

pub struct Slicer<'a> {
    /// At a point: the scan from 0 to 1, and the map as a share of its scale.
    pub sample: &'a (dyn Fn(&Point) -> [f32; 2] + Sync),
    pub overlay: Overlay,
    pub sides_known: bool,
}

impl Slicer<'_> {
    /// At so many pixels a point.
    pub fn pixels(&self, pane: &Pane, scale: f32) -> RgbImage {
        let ([width, height], Overlay { threshold, opacity, ramp }) =
            (pane.size.map(|side| (side * scale).round().max(1.0) as u32), self.overlay);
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
        let ([width, height], style) = (pane.size, Type::new(unit, [235; 3]));
        let places = [
            [0.9 * unit, height / 2.0],
            [width - 0.9 * unit, height / 2.0],
            [width / 2.0, unit],
            [width / 2.0, height - unit],
        ];
        for (letter, [x, y]) in pane.letters().into_iter().zip(places) {
            drawing.text(
                [left + x, top + y],
                String::from(if self.sides_known { letter } else { '?' }),
                style.strong().centred(),
            );
        }
        drawing.text([left + 0.6 * unit, top + height - unit], title, Type::new(0.9 * unit, [190; 3]));
    }
}

impl Overlay {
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
