//! The geometry of the pane that shows the brain from outside. It is never mirrored.

use crate::volume::{Point, Vector};

/// Where the eye is, in degrees: round from the front towards the patient's left, and up.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Turn {
    pub round: f64,
    pub up: f64,
    /// 1 fits the brain.
    pub zoom: f64,
}

impl Default for Turn {
    fn default() -> Self {
        Self { round: 58.0, up: 20.0, zoom: 1.0 }
    }
}

impl Turn {
    /// The brain follows the pointer.
    pub fn dragged(self, [right, down]: [f32; 2]) -> Self {
        Self { round: self.round - 0.5 * f64::from(right), up: self.up + 0.5 * f64::from(down), ..self }
    }

    pub fn within_limits(self) -> Self {
        Self { round: self.round.rem_euclid(360.0), up: self.up.clamp(-90.0, 90.0), zoom: self.zoom.clamp(0.5, 5.0) }
    }
}

/// A parallel projection.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Orbit {
    pub size: [f32; 2],
    pub centre: Point,
    pub mm_per_point: f64,
    /// The screen's right and down, and the way to the eye.
    pub directions: [Vector; 3],
}

impl Orbit {
    pub fn new(turn: Turn, centre: Point, size: [f32; 2]) -> Self {
        /// A long brain, and a tall one seen at a slant.
        const ROOM_MM: [f64; 2] = [215.0, 215.0];
        let ((round_sine, round_cosine), (up_sine, up_cosine)) =
            (turn.round.to_radians().sin_cos(), turn.up.to_radians().sin_cos());
        let eye = Vector::new(-round_sine * up_cosine, round_cosine * up_cosine, up_sine);
        let right = Vector::new(-round_cosine, -round_sine, 0.0);
        let fit = |axis: usize| ROOM_MM[axis] / f64::from(size[axis].max(1.0));
        Self { size, centre, mm_per_point: fit(0).max(fit(1)) / turn.zoom, directions: [right, right.cross(&eye), eye] }
    }

    /// Each side of the patient that is not straight ahead or behind, and its direction on the screen.
    pub fn letters(&self) -> impl Iterator<Item = (char, [f32; 2])> {
        let sides = ['L', 'R', 'P', 'A', 'I', 'S'].into_iter().enumerate().map(|(side, letter)| {
            (letter, [0, 1].map(|axis| self.directions[axis][side / 2] as f32 * [-1.0, 1.0][side % 2]))
        });
        sides.filter(|(_, [x, y])| x.hypot(*y) > 0.45)
    }

    pub fn title(&self) -> String {
        let (eye, sides) =
            (self.directions[2], [["the left", "the right"], ["behind", "the front"], ["below", "above"]]);
        format!("From {}", sides[eye.iamax()][usize::from(eye[eye.iamax()] > 0.0)])
    }
}
