//! Lines and points between two axes.

use std::collections::HashSet;

use super::{Colour, Drawing, Palette, Shape, Type};

#[derive(Clone, Debug, Default)]
pub struct Axis {
    pub title: String,
    pub range: [f64; 2],
    /// If there are any, they stand at 0, 1, 2 and so on.
    pub categories: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stroke {
    Line,
    Dashes,
    Dots,
    LineAndDots,
}

#[derive(Clone, Debug)]
pub struct Series {
    pub name: String,
    /// An index into a palette's series. With none, it is grey.
    pub colour: Option<usize>,
    pub stroke: Stroke,
    pub points: Vec<[f64; 2]>,
    /// The row of a review that each point is, if they are rows.
    pub rows: Vec<usize>,
}

#[derive(Clone, Debug)]
pub struct Chart {
    pub title: String,
    pub axes: [Axis; 2],
    pub series: Vec<Series>,
    /// What it says if it has no points.
    pub emptiness: &'static str,
}

impl Axis {
    pub fn share(title: &str) -> Self {
        Self { title: title.into(), range: [0.0, 1.0], categories: Vec::new() }
    }

    pub fn around(title: &str, values: impl Iterator<Item = f64>) -> Self {
        let [low, high] = values.fold([f64::MAX, f64::MIN], |[low, high], value| [low.min(value), high.max(value)]);
        let margin = if high > low { 0.05 * (high - low) } else { 0.5f64.max(1e-3 * low.abs()) };
        Self { range: if low > high { [0.0, 1.0] } else { [low - margin, high + margin] }, ..Self::share(title) }
    }

    /// At most about `most` round numbers, or the categories.
    fn ticks(&self, most: f32) -> Vec<(f64, String)> {
        let [low, high] = self.range;
        if !self.categories.is_empty() {
            let every = self.categories.len().div_ceil(most.max(3.0) as usize * 2);
            return (0..).map(f64::from).zip(self.categories.iter().cloned()).step_by(every).collect();
        }
        let rough = (high - low) / f64::from(most.clamp(2.0, 6.0));
        let power = 10f64.powf(rough.log10().floor());
        let step = power * [1.0, 2.0, 5.0].into_iter().find(|factor| power * factor >= rough).unwrap_or(10.0);
        let (first, decimals) = ((low / step).ceil(), (-step.log10().floor()).clamp(0.0, 12.0) as usize);
        let values =
            (0..8).map(|count| (first + f64::from(count)) * step + 0.0).filter(|value| *value <= high + 1e-9 * step);
        values.map(|value| (value, format!("{value:.decimals$}"))).collect()
    }
}

impl Series {
    pub fn new(name: String, colour: Option<usize>, stroke: Stroke, mut points: Vec<[f64; 2]>) -> Self {
        // A curve through ten thousand scans needs far fewer points.
        let last = points.last().copied();
        if stroke != Stroke::Dots {
            points.dedup_by(|next, kept| {
                (next[0] - kept[0]).abs() + (next[1] - kept[1]).abs() < 0.002 && Some(*next) != last
            });
        }
        Self { name, colour, stroke, points, rows: Vec::new() }
    }

    pub fn diagonal() -> Self {
        Self::new(String::new(), None, Stroke::Dashes, vec![[0.0; 2], [1.0; 2]])
    }

    fn ink(&self, palette: &Palette) -> Colour {
        self.colour.map_or(palette.muted, |index| palette.series[index % palette.series.len()])
    }

    fn draw_dots(&self, drawing: &mut Drawing, places: &[[f32; 2]], palette: &Palette, unit: f32) {
        if matches!(self.stroke, Stroke::Dots | Stroke::LineAndDots) {
            // One that another would hide is not drawn.
            let (radius, mut taken) = (unit * if places.len() > 300 { 0.16 } else { 0.28 }, HashSet::new());
            let seen = places.iter().filter(|at| taken.insert(at.map(|place| (place / radius) as i32)));
            drawing.shapes.extend(seen.map(|&at| Shape::Dot { at, radius, colour: self.ink(palette) }));
        }
    }

    fn draw_line(&self, drawing: &mut Drawing, places: Vec<[f32; 2]>, palette: &Palette, unit: f32) {
        if self.stroke != Stroke::Dots {
            let width = unit * if self.name.is_empty() { 0.06 } else { 0.14 };
            drawing.shapes.push(Shape::Line {
                points: places,
                width,
                colour: self.ink(palette),
                is_dashed: self.stroke == Stroke::Dashes,
            });
        }
    }
}

impl Chart {
    pub fn is_empty(&self) -> bool {
        self.series.iter().all(|series| series.points.is_empty() || series.name.is_empty())
    }

    /// Under the axes, in as many rows as it takes. Gives the height that it starts at.
    fn legend(&self, drawing: &mut Drawing, palette: &Palette, unit: f32) -> f32 {
        let ([width, height], style) = (drawing.size, Type::new(unit, palette.text));
        let (mut entries, mut left, mut row) = (Vec::new(), unit, 0.0);
        for series in self.series.iter().filter(|series| !series.name.is_empty() && !series.points.is_empty()).take(12)
        {
            let name = style.fitted(&series.name, width - 4.0 * unit);
            let room = style.width(&name) + 3.2 * unit;
            if left > unit && left + room > width + unit {
                (left, row) = (unit, row + 1.0);
            }
            entries.push((series, name, left, row));
            left += room;
        }
        let top = height - (row + 1.3) * 1.5 * unit;
        for (series, name, left, row) in entries {
            let y = top + (row + 0.6) * 1.5 * unit;
            series.draw_line(drawing, vec![[left, y], [left + 1.5 * unit, y]], palette, unit);
            series.draw_dots(drawing, &[[left + 0.75 * unit, y]], palette, unit);
            drawing.text([left + 1.9 * unit, y], name, style);
        }
        top
    }

    /// `unit` is the size of its type.
    pub fn draw(&self, size: [f32; 2], palette: &Palette, unit: f32) -> Drawing {
        let (mut drawing, small, plain) =
            (Drawing::new(size, palette.ground), Type::new(unit, palette.muted), Type::new(unit, palette.text));
        let heading = Type::new(1.1 * unit, palette.text).strong();
        drawing.text([unit, 1.5 * unit], heading.fitted(&self.title, size[0] - 2.0 * unit), heading);
        if self.is_empty() {
            drawing.paragraph([unit, 3.0 * unit], size[0] - 2.0 * unit, self.emptiness, small);
            return drawing;
        }
        let (top, bottom) = (3.2 * unit, self.legend(&mut drawing, palette, unit) - 3.4 * unit);
        let rising = self.axes[1].ticks((bottom - top) / (2.4 * unit));
        let widest = rising.iter().map(|(_, label)| small.width(label)).fold(0.0, f32::max).min(7.0 * unit);
        let (left, right) = (3.2 * unit + widest, size[0] - 1.6 * unit);
        let along = |axis: usize, value: f64| {
            let ([low, high], [from, to]) = (self.axes[axis].range, [[left, right], [bottom, top]][axis]);
            from + (to - from) * ((value - low) / (high - low)) as f32
        };
        let across = self.axes[0].ticks((right - left) / (3.6 * unit));
        for (value, label) in &across {
            drawing.line([[along(0, *value), top], [along(0, *value), bottom]], 0.07 * unit, palette.grid);
            drawing.text(
                [along(0, *value), bottom + unit],
                small.fitted(label, (right - left) / across.len() as f32),
                small.centred(),
            );
        }
        for (value, label) in &rising {
            drawing.line([[left, along(1, *value)], [right, along(1, *value)]], 0.07 * unit, palette.grid);
            drawing.text([left - 0.5 * unit, along(1, *value)], small.fitted(label, widest), small.ending());
        }
        drawing.line([[left, top], [left, bottom], [right, bottom]], 0.07 * unit, palette.muted);
        drawing.text(
            [(left + right) / 2.0, bottom + 2.5 * unit],
            plain.fitted(&self.axes[0].title, right - left),
            plain.centred(),
        );
        drawing.text(
            [1.5 * unit, (top + bottom) / 2.0],
            plain.fitted(&self.axes[1].title, bottom - top + 3.0 * unit),
            Type { is_turned: true, ..plain.centred() },
        );
        for series in &self.series {
            let places: Vec<[f32; 2]> = series.points.iter().map(|&[x, y]| [along(0, x), along(1, y)]).collect();
            drawing.spots.extend(places.iter().copied().zip(series.rows.iter().copied()));
            series.draw_dots(&mut drawing, &places, palette, unit);
            series.draw_line(&mut drawing, places, palette, unit);
        }
        drawing
    }
}
