//! A drawing as SVG, PNG or PDF, and pixels as PNG.

use std::path::Path;

use base64::Engine;
use image::{ImageFormat, RgbImage};
use krilla::geom::{PathBuilder, Point, Rect, Size, Transform};
use krilla::paint::{Fill, LineCap, LineJoin, Stroke, StrokeDash};
use krilla::surface::Surface;
use krilla::text::{Font, Tag, TextDirection};
use resvg::{tiny_skia, usvg};

use super::drawing::FONT;
use super::{Colour, Drawing, Shape};
use crate::base::{Error, InFile, Result, hex, write_atomically};

/// From the middle of a line down to its baseline, as a share of its size.
const BASELINE: f32 = 0.36;
const DASH: f32 = 4.0;

fn failed(error: impl std::fmt::Debug) -> Error {
    Error::Failed(format!("the figure could not be drawn ({error:?})"))
}

pub(super) fn png(pixels: &RgbImage) -> Result<Vec<u8>> {
    let mut bytes = std::io::Cursor::new(Vec::new());
    pixels.write_to(&mut bytes, ImageFormat::Png).map_err(failed)?;
    Ok(bytes.into_inner())
}

/// The embedded typeface, whichever is asked for, so that a figure is the same on every computer.
struct OwnFont;

impl usvg::FontResolver for OwnFont {
    fn select_font(&self, _: &usvg::Font) -> Option<usvg::FontKey> {
        Some(usvg::FontKey(0))
    }

    fn select_fallback(&self, _: char, _: &usvg::Font, _: &[usvg::FontKey]) -> Option<usvg::FontKey> {
        None
    }

    fn load(&self, _: usvg::FontKey) -> Option<usvg::FontData> {
        Some(usvg::FontData::new(FONT, 0))
    }
}

/// An SVG as RGBA, with its colours multiplied by their alpha.
pub fn rendered(svg: &str, [width, height]: [u32; 2], scale: f32) -> Result<Vec<u8>> {
    let resolvers = usvg::Resolvers { font: &OwnFont, ..Default::default() };
    let tree = usvg::Tree::from_str(svg, &Default::default(), &resolvers).map_err(failed)?;
    let mut canvas = tiny_skia::Pixmap::new(width, height).ok_or_else(|| failed([width, height]))?;
    resvg::render(&tree, tiny_skia::Transform::from_scale(scale, scale), &mut canvas.as_mut());
    Ok(canvas.take())
}

/// Also keeps a picture from being saved over a scan or a table.
pub fn check_ending(path: &Path, ending: &str) -> Result<()> {
    let is_right = path.extension().is_some_and(|own| own.eq_ignore_ascii_case(ending));
    is_right.then_some(()).ok_or_else(|| Error::Usage(format!("{} must end in .{ending}", path.display())))
}

pub fn save_png(path: &Path, pixels: &RgbImage) -> Result<()> {
    check_ending(path, "png")?;
    write_atomically(path, |out| Ok(out.write_all(&png(pixels)?)?))
}

impl Shape {
    fn svg(&self) -> Result<String> {
        Ok(match self {
            Self::Line { points, width, colour, is_dashed } => {
                let points: Vec<String> = points.iter().map(|[x, y]| format!("{x:.2},{y:.2}")).collect();
                let (points, colour, dash) =
                    (points.join(" "), hex(colour), if *is_dashed { DASH.to_string() } else { "none".into() });
                format!(
                    r##"<polyline points="{points}" fill="none" stroke="#{colour}" stroke-width="{width}" stroke-dasharray="{dash}" stroke-linejoin="round"/>"##
                )
            }
            Self::Box { at: [x, y], size: [width, height], colour } => {
                format!(r##"<rect x="{x}" y="{y}" width="{width}" height="{height}" fill="#{}"/>"##, hex(colour))
            }
            Self::Dot { at: [x, y], radius, colour } => {
                format!(r##"<circle cx="{x:.2}" cy="{y:.2}" r="{radius}" fill="#{}"/>"##, hex(colour))
            }
            Self::Text { at: [x, y], text, style } => format!(
                r##"<text transform="translate({x} {y}) rotate({})" y="{}" font-size="{}" font-weight="{}" text-anchor="{}" fill="#{}">{}</text>"##,
                if style.is_turned { -90 } else { 0 },
                BASELINE * style.size,
                style.size,
                style.weight(),
                ["start", "middle", "end"][(2.0 * style.anchor) as usize],
                hex(&style.colour),
                text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
            ),
            Self::Image { at: [x, y], size: [width, height], pixels } => format!(
                r#"<image x="{x}" y="{y}" width="{width}" height="{height}" preserveAspectRatio="none" xlink:href="data:image/png;base64,{}"/>"#,
                base64::engine::general_purpose::STANDARD.encode(png(pixels)?)
            ),
        })
    }

    /// `None` for a shape with no extent.
    fn put_on(&self, page: &mut Surface, fonts: &[Font; 2]) -> Option<()> {
        let paint = |&[red, green, blue]: &Colour| krilla::color::rgb::Color::new(red, green, blue).into();
        let mut path = PathBuilder::new();
        page.set_stroke(None);
        page.set_fill(None);
        match self {
            Self::Line { points, width, colour, is_dashed } => {
                path.move_to(points.first()?[0], points[0][1]);
                points[1..].iter().for_each(|&[x, y]| path.line_to(x, y));
                let dash = is_dashed.then(|| StrokeDash { array: vec![DASH; 2], offset: 0.0 });
                page.set_stroke(Some(Stroke {
                    paint: paint(colour),
                    width: *width,
                    line_join: LineJoin::Round,
                    dash,
                    ..Stroke::default()
                }));
            }
            Self::Box { at: [x, y], size: [width, height], colour } => {
                path.push_rect(Rect::from_xywh(*x, *y, *width, *height)?);
                page.set_fill(Some(Fill { paint: paint(colour), ..Fill::default() }));
            }
            Self::Dot { at: [x, y], radius, colour } => {
                path.move_to(*x, *y);
                path.line_to(x + 0.01, *y);
                page.set_stroke(Some(Stroke {
                    paint: paint(colour),
                    width: 2.0 * radius,
                    line_cap: LineCap::Round,
                    ..Stroke::default()
                }));
            }
            Self::Text { at: [x, y], text, style } => {
                let (cosine, sine) = if style.is_turned { (0.0, -1.0) } else { (1.0, 0.0) };
                let start = Point::from_xy(-style.anchor * style.width(text), BASELINE * style.size);
                page.set_fill(Some(Fill { paint: paint(&style.colour), ..Fill::default() }));
                page.push_transform(&Transform::from_row(cosine, sine, -sine, cosine, *x, *y));
                page.draw_text(
                    start,
                    fonts[usize::from(style.is_strong)].clone(),
                    style.size,
                    text,
                    false,
                    TextDirection::Auto,
                );
                page.pop();
            }
            Self::Image { at: [x, y], size: [width, height], pixels } => {
                let (image, size) = (
                    krilla::image::Image::from_png(png(pixels).ok()?.into(), true).ok()?,
                    Size::from_wh(*width, *height)?,
                );
                page.push_transform(&Transform::from_translate(*x, *y));
                page.draw_image(image, size);
                page.pop();
            }
        }
        path.finish().map(|path| page.draw_path(&path))
    }
}

impl Drawing {
    pub const EXTENSIONS: [&str; 3] = ["svg", "pdf", "png"];

    fn on_ground(&self) -> impl Iterator<Item = Shape> {
        std::iter::once(Shape::Box { at: [0.0; 2], size: self.size, colour: self.ground })
            .chain(self.shapes.iter().cloned())
    }

    fn svg(&self, shapes: impl Iterator<Item = Shape>) -> Result<String> {
        let ([width, height], shapes) = (self.size, shapes.map(|shape| shape.svg()).collect::<Result<Vec<_>>>()?);
        let spaces = r#"xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink""#;
        Ok(format!(
            "<svg {spaces} width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {width} {height}\" font-family=\"'Inter Variable', Inter, Helvetica, Arial, sans-serif\">\n{}\n</svg>\n",
            shapes.join("\n")
        ))
    }

    /// Draws its shapes, and not its ground, at so many pixels a point.
    pub fn over(&self, mut image: RgbImage, scale: f32) -> Result<RgbImage> {
        let layer = rendered(&self.svg(self.shapes.iter().cloned())?, image.dimensions().into(), scale)?;
        for (pixel, top) in image.pixels_mut().zip(layer.chunks(4)).filter(|(_, top)| top[3] > 0) {
            let through = |channel: usize| (u16::from(pixel[channel]) * u16::from(255 - top[3]) / 255) as u8;
            pixel.0 = [0, 1, 2].map(|channel| top[channel].saturating_add(through(channel)));
        }
        Ok(image)
    }

    pub fn pixels(&self, scale: f32) -> Result<RgbImage> {
        let [width, height] = self.size.map(|side| (side * scale).round() as u32);
        self.over(RgbImage::from_pixel(width, height, self.ground.into()), scale)
    }

    fn pdf(&self) -> Result<Vec<u8>> {
        let font = |weight| {
            Font::new_variable(FONT.into(), 0, &[(Tag::new(b"wght"), weight)]).ok_or_else(|| failed("no font"))
        };
        let (fonts, mut document) = ([font(400.0)?, font(600.0)?], krilla::Document::new());
        let size = Size::from_wh(self.size[0], self.size[1]).ok_or_else(|| failed(self.size))?;
        let mut page = document.start_page_with(krilla::page::PageSettings::new(size));
        let mut surface = page.surface();
        self.on_ground().for_each(|shape| _ = shape.put_on(&mut surface, &fonts));
        surface.finish();
        page.finish();
        document.finish().map_err(failed)
    }

    /// In the format that the name ends in. A PNG has 300 dots an inch.
    pub fn save(&self, path: &Path) -> Result<()> {
        let bytes = match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
            "svg" => self.svg(self.on_ground()).map(String::into_bytes),
            "pdf" => self.pdf(),
            "png" => self.pixels(300.0 / 72.0).and_then(|pixels| png(&pixels)),
            _ => return Err(Error::Usage(format!("{} must end in .svg, .pdf or .png", path.display()))),
        };
        write_atomically(path, |out| Ok(out.write_all(&bytes?)?)).in_file(path)
    }
}
