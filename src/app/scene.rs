//! What the panes draw for one frame of one session, and what lies at a point of it.

use std::sync::Arc;

use super::{Frame, Levels, Session, Texture};
use crate::anatomy::template;
use crate::formats::Orientation;
use crate::volume::{Affine, Grid, Mapping, Point, Vector};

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

pub struct Scene<'a> {
    pub image: Placed,
    pub heat: Option<Placed>,
    pub outlines: Option<Placed>,
    pub field_of_view: Option<Placed>,
    pub usual_levels: Levels,
    /// The box that a pane fits at first.
    pub head: (Point, Point),
    pub sides_known: bool,
    pub frame_from_world: Mapping<'a>,
    pub world_from_frame: Mapping<'a>,
    pub frame: Frame,
    /// The map can be negative.
    pub is_signed: bool,
    session: &'a Session,
}

/// What is at one point.
#[derive(Debug, PartialEq)]
pub struct Readout {
    /// In the file's own index order, or the network input's; and the value there.
    pub voxel: Option<([usize; 3], f64)>,
    pub position: Point,
    pub is_in_mni: bool,
    pub heat: Option<f32>,
    pub region: Option<&'static str>,
}

impl<'a> Scene<'a> {
    /// `None` until the session has what the frame needs.
    pub fn new(session: &'a Session, frame: Frame) -> Option<Self> {
        let (located, scored, heat) = (session.located.ready(), session.scored.ready(), session.heat.ready());
        let rigid =
            if frame == Frame::Straightened { located?.alignment.upright_from_world() } else { Affine::identity() };
        let placed = |texture: &Arc<Texture>| Placed { texture: Arc::clone(texture), frame_from_world: rigid };
        let given_outlines = scored.map(|scored| Placed {
            frame_from_world: scored.reading.prepared.world_from_grid().affine_part(),
            ..placed(&scored.outlines)
        });
        let scan = Self {
            image: placed(&session.picture.texture),
            heat: heat.map(|heat| placed(&heat.on_scan)),
            outlines: located.map(|located| placed(&located.outlines)).or(given_outlines),
            field_of_view: scored.map(|scored| placed(&scored.field_of_view)),
            usual_levels: session.picture.levels,
            head: session.picture.head,
            sides_known: session.case.scan.orientation == Orientation::Known,
            frame_from_world: Mapping::affine(rigid),
            world_from_frame: Mapping::affine(rigid.inverse()),
            is_signed: heat.is_some_and(|heat| heat.is_signed),
            session,
            frame,
        };
        Some(match frame {
            Frame::Acquired => scan,
            Frame::Straightened => Self {
                head: (template::BOX.0 - Vector::new(4.0, 4.0, 0.0), template::BOX.1 + Vector::new(4.0, 12.0, 4.0)),
                ..scan
            },
            Frame::Input => {
                let scored = scored?;
                Self {
                    image: placed(&scored.input.texture),
                    heat: heat.map(|heat| placed(&heat.on_input)),
                    outlines: Some(placed(&scored.outlines)),
                    field_of_view: None,
                    usual_levels: scored.input.levels,
                    head: scored.reading.prepared.recipe.grid().bounds(),
                    frame_from_world: scored.reading.prepared.grid_from_world(),
                    world_from_frame: scored.reading.prepared.world_from_grid(),
                    ..scan
                }
            }
        })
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
        let reading = session.scored.ready().map(|scored| &scored.reading);
        let on_input = reading.filter(|_| self.frame == Frame::Input);
        let voxel = match on_input {
            Some(reading) => {
                reading.input.grid().voxel_at(&position).map(|voxel| (voxel, reading.input.at(voxel).into()))
            }
            None => session.case.scan.grid.voxel_at(&world).map(|voxel| (voxel, session.case.stored_value(voxel))),
        };
        let heat = session.heat.ready().map(|heat| {
            let place =
                if on_input.is_some() { position } else { heat.heatmap.prepared.grid_from_world().apply(&world) };
            heat.heatmap.map.sample_world(&place)
        });
        let label = session.case.scan.grid.voxel_at(&world).and_then(|voxel| {
            let part = session.case.volume.window(voxel.map(|index| index as isize), [1; 3]);
            let registered = session.located.ready().map(|located| located.alignment.segment(&part).1);
            registered.or_else(|| Some(session.prepared()?.labels_of(&part))).map(|labels| labels.data()[0])
        });
        let region = label.and_then(template::region_name);
        Readout { voxel, position, is_in_mni: self.frame == Frame::Input, heat, region }
    }
}
