//! A figure as a list of shapes, in points from its top left corner.

use std::sync::Arc;

use image::RgbImage;
use skrifa::MetadataProvider;
use skrifa::instance::Size;

use super::Colour;

pub(super) const FONT: &[u8] = damascene_fonts_inter::INTER_VARIABLE;

#[derive(Clone, Copy, Debug)]
pub struct Type {
    pub size: f32,
    pub colour: Colour,
    pub is_strong: bool,
    /// How much of the text lies before its place: 0, ½ or 1.
    pub anchor: f32,
    /// It reads from the bottom up.
    pub is_turned: bool,
}

impl Type {
    pub fn new(size: f32, colour: Colour) -> Self {
        Self { size, colour, is_strong: false, anchor: 0.0, is_turned: false }
    }

    pub fn strong(self) -> Self {
        Self { is_strong: true, ..self }
    }

    pub fn centred(self) -> Self {
        Self { anchor: 0.5, ..self }
    }

    pub fn ending(self) -> Self {
        Self { anchor: 1.0, ..self }
    }

    pub fn weight(self) -> f32 {
        if self.is_strong { 600.0 } else { 400.0 }
    }

    /// Without kerning, which makes a line a little shorter.
    pub fn width(self, text: &str) -> f32 {
        let Ok(font) = skrifa::FontRef::new(FONT) else { return 0.0 };
        let (place, letters) = (font.axes().location([("wght", self.weight())]), font.charmap());
        let metrics = font.glyph_metrics(Size::new(self.size), &place);
        text.chars()
            .map(|letter| letters.map(letter).and_then(|glyph| metrics.advance_width(glyph)).unwrap_or(self.size))
            .sum()
    }

    /// Cut short with an ellipsis if it is wider than `room`.
    pub fn fitted(self, text: &str, room: f32) -> String {
        if self.width(text) <= room {
            return text.into();
        }
        let ends: Vec<usize> = text.char_indices().map(|(at, _)| at).take(400).collect();
        let fitting = ends.partition_point(|&end| self.width(&text[..end]) + self.size <= room);
        format!("{}…", &text[..ends[fitting.saturating_sub(1)]])
    }

    pub fn lines(self, text: &str, room: f32) -> Vec<String> {
        let mut lines = Vec::<String>::new();
        for word in text.split_whitespace() {
            match lines.last_mut().filter(|line| self.width(&format!("{line} {word}")) <= room) {
                Some(line) => *line += &format!(" {word}"),
                None => lines.push(self.fitted(word, room)),
            }
        }
        lines
    }
}

#[derive(Clone, Debug)]
pub enum Shape {
    Line {
        points: Vec<[f32; 2]>,
        width: f32,
        colour: Colour,
        is_dashed: bool,
    },
    Box {
        at: [f32; 2],
        size: [f32; 2],
        colour: Colour,
    },
    Dot {
        at: [f32; 2],
        radius: f32,
        colour: Colour,
    },
    /// `at` is halfway up the line.
    Text {
        at: [f32; 2],
        text: String,
        style: Type,
    },
    Image {
        at: [f32; 2],
        size: [f32; 2],
        pixels: Arc<RgbImage>,
    },
}

#[derive(Clone, Debug)]
pub struct Drawing {
    pub size: [f32; 2],
    pub ground: Colour,
    pub shapes: Vec<Shape>,
    /// Places that stand for a row of a review.
    pub spots: Vec<([f32; 2], usize)>,
}

impl Drawing {
    pub fn new(size: [f32; 2], ground: Colour) -> Self {
        Self { size, ground, shapes: Vec::new(), spots: Vec::new() }
    }

    pub fn line(&mut self, points: impl Into<Vec<[f32; 2]>>, width: f32, colour: Colour) {
        self.shapes.push(Shape::Line { points: points.into(), width, colour, is_dashed: false });
    }

    pub fn fill(&mut self, at: [f32; 2], size: [f32; 2], colour: Colour) {
        self.shapes.push(Shape::Box { at, size, colour });
    }

    pub fn text(&mut self, at: [f32; 2], text: impl AsRef<str>, style: Type) {
        let text =
            text.as_ref().replace(|letter: char| letter.is_control() || matches!(letter, '\u{fffe}' | '\u{ffff}'), " ");
        self.shapes.push(Shape::Text { at, text, style });
    }

    /// From its top left corner. Gives the height that it ends at.
    pub fn paragraph(&mut self, [left, mut top]: [f32; 2], room: f32, text: &str, style: Type) -> f32 {
        for line in style.lines(text, room) {
            self.text([left, top + 0.7 * style.size], line, style);
            top += 1.4 * style.size;
        }
        top
    }

    /// Grows downward by a paragraph.
    pub fn with_caption(mut self, text: &str, style: Type) -> Self {
        const MARGIN: f32 = 10.0;
        self.size[1] = self.paragraph([MARGIN, self.size[1] + 4.0], self.size[0] - 2.0 * MARGIN, text, style) + MARGIN;
        self
    }
}

/// About three significant digits, without an exponent unless the number is extreme.
pub fn number(value: f64) -> String {
    match value.abs() {
        size if !size.is_finite() || (value.fract() == 0.0 && size < 1e7) => format!("{value}"),
        size if !(1e-3..1e7).contains(&size) => format!("{value:.1e}"),
        size => format!("{value:.*}", (2.0 - size.log10().floor()).max(0.0) as usize),
    }
}
