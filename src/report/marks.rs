//! What is written over a slice, in the window and in files alike.

use super::{Colour, Drawing, Orbit, Pane, Type};

const MARK: Colour = [228, 232, 238];
pub const QUIET_MARK: Colour = [160, 168, 181];
const DOUBT: Colour = [240, 190, 96];

/// Marks for a pane whose top left corner is at `origin`, in type of about the size `unit`.
pub struct Marks<'a> {
    pub drawing: &'a mut Drawing,
    pub origin: [f32; 2],
    pub size: [f32; 2],
    pub unit: f32,
}

impl Marks<'_> {
    fn place(&self, [x, y]: [f32; 2]) -> [f32; 2] {
        [self.origin[0] + x, self.origin[1] + y]
    }

    pub fn line(&mut self, ends: [[f32; 2]; 2], width: f32, colour: Colour) {
        self.drawing.line(ends.map(|end| self.place(end)), width, colour);
    }

    /// A dark plate keeps it readable over a bright slice.
    pub fn text(&mut self, at: [f32; 2], text: &str, style: Type) {
        let ([x, y], width) = (self.place(at), style.width(text));
        let corner = [x - style.anchor * width - 0.2 * style.size, y - 0.6 * style.size];
        self.drawing.fill(corner, [width + 0.4 * style.size, 1.2 * style.size], [0; 3]);
        self.drawing.text([x, y], text, style);
    }

    /// At the left or right end of the top or bottom edge.
    pub fn corner(&mut self, [is_right, is_bottom]: [bool; 2], text: &str) {
        let (inset, style) = ([0.8 * self.unit, 1.1 * self.unit], Type::new(self.unit, QUIET_MARK));
        let along = |axis: usize, is_far| if is_far { self.size[axis] - inset[axis] } else { inset[axis] };
        self.text([along(0, is_right), along(1, is_bottom)], text, if is_right { style.ending() } else { style });
    }

    /// The first `count` of the left, right, top and bottom one.
    pub fn side_letters(&mut self, pane: &Pane, are_known: bool, count: usize) {
        let ([width, height], inset) = (self.size, 1.1 * self.unit);
        let places =
            [[inset, height / 2.0], [width - inset, height / 2.0], [width / 2.0, inset], [width / 2.0, height - inset]];
        for (letter, at) in pane.letters().into_iter().zip(places).take(count) {
            let (letter, colour) = if are_known { (letter, MARK) } else { ('?', DOUBT) };
            self.text(at, &String::from(letter), Type::new(1.2 * self.unit, colour).strong().centred());
        }
    }

    /// At the bottom left. `remark` says whose millimetres they are, if not the person's.
    pub fn scale_bar(&mut self, pane: &Pane, remark: &str) {
        let (mm, points) = pane.round_length(0.22 * self.size[0]);
        let [left, bottom] = [0.8 * self.unit, self.size[1] - 0.7 * self.unit];
        self.text(
            [left, bottom - 1.1 * self.unit],
            &format!("{mm} mm{remark}"),
            Type::new(0.9 * self.unit, QUIET_MARK),
        );
        let (tick, right) = (bottom - 0.3 * self.unit, left + points);
        let corners = [[left, tick], [left, bottom], [right, bottom], [right, tick]].map(|at| self.place(at));
        self.drawing.line(corners, self.unit / 10.0, QUIET_MARK);
    }

    /// A small cross of the patient's axes, at the bottom left.
    pub fn compass(&mut self, orbit: &Orbit) {
        let (reach, unit) = (2.6 * self.unit, self.unit);
        let at = |[x, y]: [f32; 2], length: f32| [1.35 * reach + length * x, self.size[1] - 1.35 * reach + length * y];
        let arms: Vec<_> =
            orbit.letters().map(|(letter, way)| (letter, [0.0, 0.62, 1.0].map(|k| at(way, k * reach)))).collect();
        for (letter, [middle, end, label]) in arms {
            self.line([middle, end], 1.0, [88, 98, 114]);
            self.drawing.text(self.place(label), String::from(letter), Type::new(0.9 * unit, MARK).strong().centred());
        }
    }
}
