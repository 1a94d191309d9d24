//! What the panes draw for one frame of one session, and what lies at a point of it.

use std::sync::Arc;

use super::{Frame, Levels, Plane, Session, Switch, Texture, View};
use crate::anatomy::template;
use crate::formats::Orientation;
use crate::volume::{Affine, AxisOrder, Grid, Mapping, Point, Vector, linear_part};

#[derive(Clone)]
pub struct Placed {
    pub texture: Arc<Texture>,
    frame_from_world: Affine,
}

impl Placed {
    /// The texture's grid in the frame's space.
    pub fn grid(&self) -> Grid {
        Grid { world_from_voxel: self.frame_from_world * self.texture.grid.world_from_voxel, ..self.texture.grid }
    }
}

/// All that is drawn. It can outlive its session.
#[derive(Clone)]
pub struct Layers {
    pub image: Placed,
    pub heat: Option<Placed>,
    pub outlines: Option<Placed>,
    pub field_of_view: Option<Placed>,
    pub labels: Option<Placed>,
    /// The user's own, and whether it may be blended.
    pub overlay: Option<(Placed, bool)>,
    /// The brain for its own pane, and the map in it.
    pub solid: Option<(Placed, Option<Placed>)>,
    pub usual_levels: Levels,
    /// The box that a pane fits at first, and a closer one where the brain's place is known.
    pub head: (Point, Point),
    pub brain: (Point, Point),
    pub sides_known: bool,
    /// The map can be negative.
    pub is_signed: bool,
    is_faceless: bool,
}

impl Layers {
    /// How far apart a plane's slices are.
    pub fn slice_step(&self, plane: Plane) -> f64 {
        let grid = self.image.grid();
        grid.spacing()[AxisOrder::of(&grid).index_along(plane.normal_axis())]
    }

    /// Whether all but the brain must be hidden. With no outlines, that is everything.
    pub fn hides_face(&self, view: &View) -> bool {
        view.is_on(Switch::HideFace) && !self.is_faceless
    }
}

pub struct Scene<'a> {
    pub layers: Layers,
    pub frame_from_world: Mapping<'a>,
    pub world_from_frame: Mapping<'a>,
    pub frame: Frame,
    pub session: &'a Session,
}

impl std::ops::Deref for Scene<'_> {
    type Target = Layers;

    fn deref(&self) -> &Layers {
        &self.layers
    }
}

/// What is at one point.
#[derive(Debug, PartialEq)]
pub struct Readout {
    /// In the file's own index order, or the network input's; and the value there.
    pub voxel: Option<([usize; 3], f64)>,
    pub position: Point,
    pub is_in_mni: bool,
    pub heat: Option<f32>,
    pub overlay: Option<f32>,
    pub region: Option<&'static str>,
}

/// Around the ellipsoid that fills the template's brain, which grows less with a tilt than its box would.
fn brain_box(frame_from_aligned: &Affine) -> (Point, Point) {
    const MIDDLE: Point = Point::new(0.0, -17.0, 5.0);
    const RADII: Vector = Vector::new(74.0, 91.0, 79.0);
    let (linear, middle) = (linear_part(frame_from_aligned), frame_from_aligned * MIDDLE);
    let reach = Vector::from_fn(|axis, _| linear.row(axis).transpose().component_mul(&RADII).norm());
    (middle - reach, middle + reach)
}

impl<'a> Scene<'a> {
    /// `None` until the session has what the frame needs.
    pub fn new(session: &'a Session, frame: Frame) -> Option<Self> {
        let (located, scored, heat) = (session.located.ready(), session.scored.ready(), session.heat.ready());
        let (terrain, laid) =
            (session.findings.terrain.ready(), session.overlay.as_ref().and_then(|overlay| overlay.laid.ready()));
        let [frame_from_world, world_from_frame] = match frame {
            Frame::Acquired => [Mapping::identity(); 2],
            Frame::Straightened => {
                let rigid = located?.alignment.upright_from_world();
                [rigid, rigid.inverse()].map(Mapping::affine)
            }
            Frame::Input => [scored?.reading.prepared.grid_from_world(), scored?.reading.prepared.world_from_grid()],
        };
        let by = |frame_from_world: Affine| {
            move |texture: &Arc<Texture>| Placed { texture: Arc::clone(texture), frame_from_world }
        };
        let (placed, own) = (by(frame_from_world.affine_part()), by(Affine::identity()));
        let given = scored.map(|scored| scored.reading.prepared.world_from_grid().affine_part());
        let world_from_aligned = located.map(|located| located.alignment.world_from_aligned).or(given);
        let overlay = |placed: Option<Placed>| placed.zip(laid).map(|(own, laid)| (own, !laid.is_whole_numbers));
        let scan = Layers {
            image: placed(&session.picture.texture),
            heat: heat.map(|heat| placed(&heat.on_scan)),
            outlines: located
                .map(|own| placed(&own.outlines))
                .or(scored.zip(given).map(|(own, way)| by(way)(&own.outlines))),
            field_of_view: scored.map(|scored| placed(&scored.field_of_view)),
            labels: terrain.map(|terrain| placed(&terrain.labels)),
            overlay: overlay(laid.map(|laid| placed(&laid.on_scan))),
            solid: terrain.map(|terrain| (placed(&terrain.solid), heat.map(|heat| placed(&heat.on_scan)))),
            usual_levels: session.picture.levels,
            head: session.picture.head,
            brain: world_from_aligned
                .map_or(session.picture.head, |way| brain_box(&(frame_from_world.affine_part() * way))),
            sides_known: session.case.scan.orientation == Orientation::Known,
            is_signed: heat.is_some_and(|heat| heat.is_signed),
            is_faceless: session.is_faceless,
        };
        let layers = match frame {
            Frame::Acquired => scan,
            Frame::Straightened => Layers {
                head: (template::BOX.0 - Vector::new(4.0, 4.0, 0.0), template::BOX.1 + Vector::new(4.0, 12.0, 4.0)),
                ..scan
            },
            Frame::Input => Layers {
                image: own(&scored?.input.texture),
                heat: heat.map(|heat| own(&heat.on_input)),
                outlines: Some(own(&scored?.outlines)),
                field_of_view: None,
                labels: session.findings.surveyed.ready().map(|surveyed| own(&surveyed.labels_on_input)),
                overlay: overlay(laid.and_then(|laid| laid.on_input.as_ref()).map(own)),
                usual_levels: scored?.input.levels,
                head: scored?.reading.prepared.recipe.grid().bounds(),
                ..scan
            },
        };
        Some(Self { layers, frame_from_world, world_from_frame, frame, session })
    }

    /// A point of this frame in MNI space, once the way is known.
    pub fn in_mni(&self, point: &Point) -> Option<Point> {
        Some(self.session.mni()?[0].apply(&self.world_from_frame.apply(point)))
    }

    pub fn at_mni(&self, point: &Point) -> Option<Point> {
        Some(self.frame_from_world.apply(&self.session.world_at_mni(point)?))
    }

    pub fn readout(&self, position: Point) -> Readout {
        let (session, world) = (self.session, self.world_from_frame.apply(&position));
        let on_input = session.scored.ready().filter(|_| self.frame == Frame::Input).map(|scored| &scored.voxels);
        let voxel = match on_input {
            Some(input) => input.grid().voxel_at(&position).map(|voxel| (voxel, input.at(voxel).into())),
            None => session.case.scan.grid.voxel_at(&world).map(|voxel| (voxel, session.case.stored_value(voxel))),
        };
        let heat = session.heat.ready().map(|heat| {
            let place =
                if on_input.is_some() { position } else { heat.heatmap.prepared.grid_from_world().apply(&world) };
            heat.heatmap.map.sample_world(&place)
        });
        let label = session.case.scan.grid.voxel_at(&world).and_then(|voxel| {
            let part = session.case.volume().window(voxel.map(|index| index as isize), [1; 3]);
            let registered = session.located.ready().map(|located| located.alignment.segment(&part).1);
            registered.or_else(|| Some(session.prepared()?.labels_of(&part))).map(|labels| labels.data()[0])
        });
        let region = label.and_then(template::region_name);
        let laid = session.overlay.as_ref().and_then(|overlay| overlay.laid.ready());
        let overlay = laid.map(|laid| laid.values.grid().voxel_at(&world).map_or(0.0, |voxel| laid.values.at(voxel)));
        Readout { voxel, position, is_in_mni: self.frame == Frame::Input, heat, overlay, region }
    }
}
