//! Paints a [`Drawing`].

use std::sync::{Arc, Weak};

use eframe::egui::epaint::TextShape;
use eframe::egui::{self, Color32, ColorImage, Rect, TextureHandle, Ui, Vec2, pos2, vec2};
use image::RgbImage;

use super::theme::{self, rgb};
use crate::report::{Drawing, Shape};

/// An upload lasts as long as its image does.
#[derive(Default)]
pub struct Uploads(Vec<(Weak<RgbImage>, TextureHandle)>);

impl Uploads {
    fn of(&mut self, context: &egui::Context, pixels: &Arc<RgbImage>) -> egui::TextureId {
        self.0.retain(|(source, _)| source.strong_count() > 0);
        if let Some((_, texture)) = self.0.iter().find(|(source, _)| source.as_ptr() == Arc::as_ptr(pixels)) {
            return texture.id();
        }
        let image = ColorImage::from_rgb([pixels.width(), pixels.height()].map(|side| side as usize), pixels);
        let texture = context.load_texture("drawing", image, Default::default());
        self.0.push((Arc::downgrade(pixels), texture.clone()));
        texture.id()
    }

    /// Scaled to the width of `rect`.
    pub fn paint(&mut self, ui: &Ui, rect: Rect, drawing: &Drawing) {
        ui.painter().rect_filled(rect, theme::RADIUS, rgb(drawing.ground));
        self.paint_shapes(ui, rect, drawing);
    }

    /// The same without its ground.
    pub fn paint_shapes(&mut self, ui: &Ui, rect: Rect, drawing: &Drawing) {
        let (painter, scale) = (ui.painter_at(rect), rect.width() / drawing.size[0]);
        let place = |at: &[f32; 2]| rect.min + scale * Vec2::from(*at);
        let area = |at, size: &[f32; 2]| Rect::from_min_size(place(at), scale * Vec2::from(*size));
        let mut shapes = Vec::new();
        for shape in &drawing.shapes {
            match shape {
                Shape::Line { points, width, colour, is_dashed } => {
                    let (points, stroke) =
                        (points.iter().map(place).collect::<Vec<_>>(), ((scale * width).max(1.0), rgb(*colour)));
                    shapes.extend(if *is_dashed {
                        egui::Shape::dashed_line(&points, stroke, 4.0, 4.0)
                    } else if let [from, to] = points[..] {
                        // egui puts these on whole pixels.
                        vec![egui::Shape::line_segment([from, to], stroke)]
                    } else {
                        vec![egui::Shape::line(points, stroke)]
                    });
                }
                Shape::Box { at, size, colour } => {
                    shapes.push(egui::Shape::rect_filled(area(at, size), 0, rgb(*colour)))
                }
                Shape::Dot { at, radius, colour } => {
                    shapes.push(egui::Shape::circle_filled(place(at), scale * radius, rgb(*colour)))
                }
                Shape::Text { at, text, style } => {
                    let font = if style.is_strong { theme::strong } else { theme::regular };
                    let galley = painter.layout_no_wrap(text.clone(), font(scale * style.size), rgb(style.colour));
                    let [along, across] = [style.anchor * galley.size().x, galley.size().y / 2.0];
                    let (offset, angle) = if style.is_turned {
                        (vec2(-across, along), -std::f32::consts::FRAC_PI_2)
                    } else {
                        (vec2(-along, -across), 0.0)
                    };
                    shapes.push(TextShape::new(place(at) + offset, galley, theme::TEXT).with_angle(angle).into());
                }
                Shape::Image { at, size, pixels } => {
                    let whole = Rect::from_min_max(pos2(0.0, 0.0), pos2(1.0, 1.0));
                    shapes.push(egui::Shape::image(self.of(ui.ctx(), pixels), area(at, size), whole, Color32::WHITE));
                }
            }
        }
        painter.extend(shapes);
    }
}
