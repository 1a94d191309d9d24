//! How an area is shared among panes, and what is written over each.

use super::{Camera, Frame, Layers, Pane, Plane, Switch, View};
use crate::anatomy::template;
use crate::report::{Colour, Drawing, Marks, OUTLINE_COLOURS, Orbit, QUIET_MARK, Type};

const GAP: f32 = 2.0;
const CROSSHAIR: Colour = [72, 126, 180];
const RULER: Colour = [120, 235, 190];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Layout {
    #[default]
    All,
    One(Plane),
    Brain,
    Lightbox(Plane),
}

impl Layout {
    pub const NAMED: [(&str, Self); 8] = [
        ("all", Self::All),
        ("axial", Self::One(Plane::Axial)),
        ("coronal", Self::One(Plane::Coronal)),
        ("sagittal", Self::One(Plane::Sagittal)),
        ("brain", Self::Brain),
        ("axial-lightbox", Self::Lightbox(Plane::Axial)),
        ("coronal-lightbox", Self::Lightbox(Plane::Coronal)),
        ("sagittal-lightbox", Self::Lightbox(Plane::Sagittal)),
    ];

    pub fn name(self) -> &'static str {
        Self::NAMED.into_iter().find(|(_, own)| *own == self).map_or("all", |(name, _)| name)
    }

    /// `other`, or back to all panes from it.
    pub fn toggled(self, other: Self) -> Self {
        if self == other { Self::All } else { other }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Content {
    Slice(Plane, Pane),
    /// One of a lightbox's slices, which are so many millimetres apart.
    Thumbnail(Plane, Pane, f64),
    /// Which of a plane's slices hold the heat.
    Strip(Plane),
    Brain(Orbit),
}

#[derive(Clone, Copy, Debug)]
pub struct Tile {
    pub at: [f32; 2],
    pub size: [f32; 2],
    pub content: Content,
}

/// The room for the panes, and what is wanted beside the slices.
#[derive(Clone, Copy)]
pub struct Area {
    pub size: [f32; 2],
    /// Every edge falls between two pixels.
    pub pixels_per_point: f32,
    pub has_brain: bool,
    pub strip_width: f32,
}

impl Area {
    fn whole(&self, points: f32) -> f32 {
        (points * self.pixels_per_point).round() / self.pixels_per_point
    }

    /// The corner and the size of a part, which is given as shares of the width and the height.
    fn part(&self, from: [f32; 2], to: [f32; 2]) -> [[f32; 2]; 2] {
        let at = [0, 1].map(|axis| self.whole(from[axis] * self.size[axis] + if from[axis] > 0.0 { GAP } else { 0.0 }));
        [at, [0, 1].map(|axis| (self.whole(to[axis] * self.size[axis]) - at[axis]).max(1.0))]
    }

    fn cell(&self, index: usize, counts: [usize; 2]) -> [[f32; 2]; 2] {
        let place = [index % counts[0], index / counts[0]];
        let edge = |past: usize| [0, 1].map(|axis| (place[axis] + past) as f32 / counts[axis] as f32);
        self.part(edge(0), edge(1))
    }

    fn lightbox(&self, plane: Plane, view: &View, layers: &Layers) -> Vec<Tile> {
        let columns = (24.0 * self.size[0] / self.size[1].max(1.0)).sqrt().round().clamp(2.0, 12.0) as usize;
        let (counts, axis) = ([columns, (24.0 / columns as f32).round() as usize], plane.normal_axis());
        let (count, (low, high)) = ((counts[0] * counts[1]) as f64, layers.brain);
        let step = view.lightbox_step.unwrap_or((high[axis] - low[axis]) / (count + 1.0));
        // With a step of the user's there are pages, and the one with the crosshair's slice is shown.
        let page = ((view.crosshair[axis] - low[axis]) / step - 0.5) / count;
        let first = low[axis] + step * (1.0 + view.lightbox_step.map_or(0.0, |_| count * page.floor()));
        let tile = |index: usize| {
            let ([at, size], mut point) = (self.cell(index, counts), view.crosshair);
            point[axis] = first + step * index as f64;
            let pane = Pane::new(plane, view.convention, Camera::default(), layers.brain, point, size);
            Tile { at, size, content: Content::Thumbnail(plane, pane.with_margin(0.16 * size[0].min(size[1])), step) }
        };
        (0..count as usize).map(tile).collect()
    }

    pub fn tiles(&self, view: &View, layers: &Layers) -> Vec<Tile> {
        let (is_wide, everything) = (self.size[0] > 2.1 * self.size[1], self.cell(0, [1, 1]));
        let slice = |plane: Plane, [at, [width, height]]: [[f32; 2]; 2]| {
            let (strip, size) = (self.whole(self.strip_width), [width - self.whole(self.strip_width), height]);
            let beside = Tile { at: [at[0] + size[0], at[1]], size: [strip, height], content: Content::Strip(plane) };
            let own = Tile { at, size, content: Content::Slice(plane, view.pane(plane, layers, size)) };
            std::iter::once(own).chain((strip > 0.0).then_some(beside))
        };
        let brain = |[at, size]: [[f32; 2]; 2]| {
            let centre = nalgebra::center(&layers.brain.0, &layers.brain.1);
            Tile { at, size, content: Content::Brain(Orbit::new(view.turn, centre, size)) }
        };
        let parts = match view.layout {
            Layout::One(plane) => return slice(plane, everything).collect(),
            Layout::Brain if self.has_brain => return vec![brain(everything)],
            Layout::Lightbox(plane) => return self.lightbox(plane, view, layers),
            _ if self.has_brain => {
                Vec::from_iter((0..4).map(|at| self.cell(at, if is_wide { [4, 1] } else { [2, 2] })))
            }
            _ if is_wide => Vec::from_iter((0..3).map(|at| self.cell(at, [3, 1]))),
            _ => vec![
                self.part([0.0; 2], [0.56, 1.0]),
                self.part([0.56, 0.0], [1.0, 0.5]),
                self.part([0.56, 0.5], [1.0; 2]),
            ],
        };
        let slices = Plane::ALL.into_iter().zip(&parts).flat_map(|(plane, part)| slice(plane, *part));
        slices.chain(parts.get(3).copied().map(brain)).collect()
    }
}

fn crosshair(marks: &mut Marks, [x, y]: [f32; 2]) {
    let (clear, inset, [width, height]) = (0.7 * marks.unit, 2.2 * marks.unit, marks.size);
    for (axis, along, across, length, breadth) in [(0, x, y, width, height), (1, y, x, height, width)] {
        let arms = [[inset, (along - clear).min(length - inset)], [(along + clear).max(inset), length - inset]];
        for arm in arms.into_iter().filter(|[from, to]| from < to && (inset..breadth - inset).contains(&across)) {
            marks.line(arm.map(|end| if axis == 0 { [end, across] } else { [across, end] }), 1.0, CROSSHAIR);
        }
    }
}

fn ruler(marks: &mut Marks, [from, to]: [[f32; 2]; 2], mm: f64) {
    let way = [0, 1].map(|axis| to[axis] - from[axis]);
    let across = [way[1], -way[0]].map(|part| part * marks.unit / way[0].hypot(way[1]).max(1e-3));
    let aside = |at: [f32; 2], by: f32| [0, 1].map(|axis| at[axis] + by * across[axis]);
    for ends in [[from, to], [aside(from, -0.35), aside(from, 0.35)], [aside(to, -0.35), aside(to, 0.35)]] {
        marks.line(ends, 3.5, [0; 3]);
        marks.line(ends, 1.5, RULER);
    }
    let style = Type { anchor: if way[0] < 0.0 { 1.0 } else { 0.0 }, ..Type::new(marks.unit, RULER).strong() };
    marks.text([to[0] + 0.8 * marks.unit.copysign(way[0]), to[1]], &format!("{mm:.1} mm"), style);
}

/// What the lines that are not anatomy stand for, at the bottom right.
fn legend(marks: &mut Marks, view: &View, layers: &Layers) {
    let region = view.region.filter(|_| layers.labels.is_some()).and_then(template::region_name);
    let is_framed = layers.field_of_view.is_some() && view.is_on(Switch::FieldOfView);
    let lines = [
        is_framed.then_some(("Dim: unseen by the network", QUIET_MARK)),
        region.map(|name| (name, OUTLINE_COLOURS[0])),
    ];
    let ([width, height], unit) = (marks.size, marks.unit);
    for (row, (text, colour)) in lines.into_iter().flatten().enumerate().filter(|_| width > 230.0) {
        let style = Type::new(0.85 * unit, colour).ending();
        // The lowest line shares its row with the side letter, unless it is too long to.
        let raised = f32::from(region.is_some() || style.width(text) > width / 2.0 - 2.0 * unit);
        let at = [width - 0.8 * unit, height - (1.1 + 1.3 * (row as f32 + raised)) * unit];
        marks.text(at, &style.fitted(text, width - 7.0 * unit), style);
    }
}

impl Tile {
    /// From the tile's own corner.
    pub fn marks(&self, view: &View, layers: &Layers) -> Drawing {
        let mut drawing = Drawing::new(self.size, [0; 3]);
        let mut marks = Marks {
            drawing: &mut drawing,
            origin: [0.0; 2],
            size: self.size,
            unit: (self.size[0] / 19.0).clamp(10.0, 13.0),
        };
        match &self.content {
            Content::Slice(plane, pane) => {
                if view.is_on(Switch::Crosshair) {
                    crosshair(&mut marks, pane.position_of(&view.crosshair));
                }
                for own in view.rulers.iter().filter(|own| (own.frame, own.plane) == (view.frame, *plane)) {
                    if (own.ends[0] - view.crosshair)[plane.normal_axis()].abs() <= 0.501 * layers.slice_step(*plane) {
                        ruler(&mut marks, own.ends.map(|end| pane.position_of(&end)), own.mm);
                    }
                }
                marks.side_letters(pane, layers.sides_known, 4);
                marks.corner([false, false], plane.title());
                (self.size[0] > 170.0).then(|| marks.corner([true, false], &plane.depth_text(&view.crosshair)));
                marks.scale_bar(pane, if view.frame == Frame::Input { " in MNI" } else { "" });
                if *plane == Plane::Axial || view.layout != Layout::All {
                    legend(&mut marks, view, layers);
                }
            }
            Content::Thumbnail(plane, pane, step) => {
                let (point, [width, height]) = (pane.point_at([0.0; 2]), self.size);
                marks.unit = 10.5;
                marks.side_letters(pane, layers.sides_known, 2);
                marks.corner([false, true], &plane.depth_text(&point));
                if (-0.5..0.5).contains(&((view.crosshair - point)[plane.normal_axis()] / step)) {
                    let corners = [[1.0, 1.0], [width - 1.0, 1.0], [width - 1.0, height - 1.0], [1.0, height - 1.0]];
                    (0..4).for_each(|side| marks.line([corners[side], corners[(side + 1) % 4]], 2.0, CROSSHAIR));
                }
            }
            Content::Brain(orbit) => {
                marks.corner([false, false], "Brain");
                if layers.solid.is_some() {
                    marks.corner([true, false], &orbit.title());
                    marks.compass(orbit);
                }
            }
            Content::Strip(_) => {}
        }
        drawing
    }
}
