//! The geometry of a pane: between its pixels and the millimetres of the frame on show.

use crate::volume::{Point, Vector};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, clap::ValueEnum)]
pub enum Plane {
    Axial,
    Coronal,
    Sagittal,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Convention {
    /// The patient's right is on the left of the screen.
    #[default]
    Radiological,
    /// It is on the right.
    Neurological,
}

impl Plane {
    pub const ALL: [Self; 3] = [Self::Axial, Self::Coronal, Self::Sagittal];

    pub fn title(self) -> &'static str {
        ["Axial", "Coronal", "Sagittal"][self as usize]
    }

    /// The axis that paging moves along.
    pub fn normal_axis(self) -> usize {
        2 - self as usize
    }

    /// Which slice a point is in.
    pub fn depth_text(self, point: &Point) -> String {
        let depth = (10.0 * point[self.normal_axis()]).round() / 10.0 + 0.0;
        format!("{} = {depth:.1} mm", ['x', 'y', 'z'][self.normal_axis()])
    }

    /// The directions of the screen's right and down.
    fn directions(self, convention: Convention) -> [Vector; 2] {
        let across = if convention == Convention::Radiological { -Vector::x() } else { Vector::x() };
        match self {
            Self::Axial => [across, -Vector::y()],
            Self::Coronal => [across, -Vector::z()],
            Self::Sagittal => [-Vector::y(), -Vector::z()],
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Camera {
    /// 1 fits the head.
    pub zoom: f64,
    /// From the head's middle to the pane's, in millimetres.
    pub pan: Vector,
}

impl Default for Camera {
    fn default() -> Self {
        Self { zoom: 1.0, pan: Vector::zeros() }
    }
}

impl Camera {
    pub fn within_limits(self) -> Self {
        Self { zoom: self.zoom.clamp(0.3, 30.0), ..self }
    }
}

/// Positions in a pane are in points from its top left corner.
#[derive(Clone, Copy, Debug)]
pub struct Pane {
    pub size: [f32; 2],
    pub mm_per_point: f64,
    centre: Point,
    /// Of the head, across and down.
    extent: [f64; 2],
    directions: [Vector; 2],
    camera: Camera,
}

impl Pane {
    pub fn new(
        plane: Plane,
        convention: Convention,
        camera: Camera,
        (low, high): (Point, Point),
        crosshair: Point,
        size: [f32; 2],
    ) -> Self {
        let directions = plane.directions(convention);
        let mut centre = nalgebra::center(&low, &high) + camera.pan;
        centre[plane.normal_axis()] = crosshair[plane.normal_axis()];
        let extent = directions.map(|direction| direction.dot(&(high - low)).abs().max(1e-6));
        Self { size, mm_per_point: 1.0, centre, extent, directions, camera }
            .with_margin((0.14 * size[0].min(size[1])).min(56.0))
    }

    /// With so many points to spare around the head, for the side letters.
    pub fn with_margin(self, margin: f32) -> Self {
        let fit = |axis: usize| self.extent[axis] / f64::from((self.size[axis] - margin).max(1.0));
        Self { mm_per_point: fit(0).max(fit(1)) / self.camera.zoom, ..self }
    }

    fn offset(&self, points: [f32; 2]) -> Vector {
        (self.directions[0] * f64::from(points[0]) + self.directions[1] * f64::from(points[1])) * self.mm_per_point
    }

    pub fn point_at(&self, position: [f32; 2]) -> Point {
        self.centre + self.offset([0, 1].map(|axis| position[axis] - self.size[axis] / 2.0))
    }

    pub fn position_of(&self, point: &Point) -> [f32; 2] {
        [0, 1].map(|axis| {
            self.size[axis] / 2.0 + (self.directions[axis].dot(&(point - self.centre)) / self.mm_per_point) as f32
        })
    }

    /// The side of the patient at the left, right, top and bottom edge.
    pub fn letters(&self) -> [char; 4] {
        let [right, down] = self.directions;
        [-right, right, -down, down].map(|towards| {
            let axis = towards.iamax();
            [['L', 'R'], ['P', 'A'], ['I', 'S']][axis][usize::from(towards[axis] > 0.0)]
        })
    }

    /// The longest round number of millimetres that fits in so many points, and its length in points.
    pub fn round_length(&self, most: f32) -> (f64, f32) {
        let room = f64::from(most.max(1.0)) * self.mm_per_point;
        let power = room.log10().floor() as i32;
        // Dividing keeps 0.2 exact where multiplying by 0.1 would not.
        let lengths = [5.0, 2.0, 1.0].map(|digit| digit * 10f64.powi(power.max(0)) / 10f64.powi((-power).max(0)));
        let mm = lengths.into_iter().find(|mm| *mm <= room).unwrap_or(lengths[2]);
        (mm, (mm / self.mm_per_point) as f32)
    }

    pub fn dragged(&self, by: [f32; 2]) -> Camera {
        Camera { pan: self.camera.pan - self.offset(by), ..self.camera }
    }

    /// Zooms so that what is at `position` stays there.
    pub fn zoomed(&self, factor: f32, position: [f32; 2]) -> Camera {
        let zoom = Camera { zoom: self.camera.zoom * f64::from(factor), ..self.camera }.within_limits().zoom;
        Camera {
            zoom,
            pan: self.camera.pan + (self.point_at(position) - self.centre) * (1.0 - self.camera.zoom / zoom),
        }
    }
}
