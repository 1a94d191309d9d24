//! How the scan is looked at. None of this touches a texture or a result.

use super::{Camera, Command, Convention, Pane, Plane, Scene, Session};
use crate::report::Ramp;
use crate::volume::{AxisOrder, Point, linear_part};

/// The space that the panes cut through.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Frame {
    /// The scanner's axes.
    #[default]
    Acquired,
    /// Turned upright, at its own size and resolution.
    Straightened,
    /// The network's input.
    Input,
}

/// The values shown as black and as white.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Levels {
    pub black: f32,
    pub white: f32,
}

impl Levels {
    /// Dragging right lowers the contrast, and dragging up brightens.
    pub fn dragged(self, [right, down]: [f32; 2]) -> Self {
        let width = self.white - self.black;
        let middle = self.black + width / 2.0 + down * width / 300.0;
        let half = (width / 2.0 * (right / 250.0).exp()).max(1e-4 * middle.abs()).clamp(1e-30, 1e30);
        Self { black: middle - half, white: middle + half }
    }
}

#[derive(Clone, Debug)]
pub struct View {
    pub frame: Frame,
    pub convention: Convention,
    /// In the frame's space.
    pub crosshair: Point,
    pub enlarged: Option<Plane>,
    /// A share of the map's scale.
    pub threshold: f32,
    pub opacity: f32,
    pub ramp: Ramp,
    pub shows_heat: bool,
    pub shows_outline: bool,
    pub shows_field_of_view: bool,
    cameras: [Camera; 3],
    /// The user's own, for the scan and for the network's input. They are shares of the usual ones, so they hold on any scan.
    levels: [Option<Levels>; 2],
}

impl Default for View {
    fn default() -> Self {
        Self {
            frame: Frame::Acquired,
            convention: Convention::Radiological,
            crosshair: Point::origin(),
            enlarged: None,
            threshold: 0.2,
            opacity: 0.6,
            ramp: Ramp::default(),
            shows_heat: true,
            shows_outline: false,
            shows_field_of_view: false,
            cameras: Default::default(),
            levels: [None; 2],
        }
    }
}

impl View {
    pub(super) fn start_on(&mut self, session: &Session) {
        (self.frame, self.cameras, self.levels) = Default::default();
        self.crosshair = session.picture.middle;
    }

    pub fn levels(&self, scene: &Scene) -> Levels {
        let (own, Levels { black, white }) = (self.levels[usize::from(self.frame == Frame::Input)], scene.usual_levels);
        own.map_or(scene.usual_levels, |own| Levels {
            black: black + own.black * (white - black),
            white: black + own.white * (white - black),
        })
    }

    pub fn pane(&self, plane: Plane, scene: &Scene, size: [f32; 2]) -> Pane {
        Pane::new(plane, self.convention, self.cameras[plane as usize], scene.head, self.crosshair, size)
    }

    pub(super) fn apply(&mut self, command: Command, session: Option<&Session>) {
        let scene = session.and_then(|session| Scene::new(session, self.frame));
        match (command, scene) {
            (Command::SetConvention(convention), _) => self.convention = convention,
            (Command::SetThreshold(share), _) => self.threshold = share.clamp(0.0, 1.0),
            (Command::SetOpacity(share), _) => self.opacity = share.clamp(0.0, 1.0),
            (Command::ShowHeat(shown), _) => self.shows_heat = shown,
            (Command::ShowOutline(shown), _) => self.shows_outline = shown,
            (Command::ShowFieldOfView(shown), _) => self.shows_field_of_view = shown,
            (Command::SetCamera(plane, camera), _) => self.cameras[plane as usize] = camera,
            (Command::SetLevels(levels), Some(Scene { usual_levels: usual, .. })) => {
                let [black, white] =
                    [levels.black, levels.white].map(|level| (level - usual.black) / (usual.white - usual.black));
                self.levels[usize::from(self.frame == Frame::Input)] = Some(Levels { black, white });
            }
            (Command::ToggleEnlarged(plane), _) => self.enlarged = self.enlarged.xor(Some(plane)),
            (Command::ResetView, _) => (self.cameras, self.levels, self.enlarged) = Default::default(),
            (Command::MoveCrosshair(point), Some(scene)) => self.move_crosshair(point, &scene),
            (Command::Page(plane, slices), Some(scene)) => {
                let (grid, mut point) = (scene.image.grid(), self.crosshair);
                let index = AxisOrder::of(&grid).index_along(plane.normal_axis());
                point[plane.normal_axis()] += f64::from(slices) * grid.spacing()[index];
                self.move_crosshair(point, &scene);
            }
            (Command::SetFrame(frame), Some(old)) => {
                if let Some(new) = session.and_then(|session| Scene::new(session, frame)) {
                    let point = new.frame_from_world.apply(&old.world_from_frame.apply(&self.crosshair));
                    (self.frame, self.cameras, self.levels[1]) = (frame, Default::default(), None);
                    self.move_crosshair(point, &new);
                }
            }
            _ => {}
        }
    }

    pub(super) fn move_crosshair(&mut self, point: Point, scene: &Scene) {
        let grid = scene.image.grid();
        let ((low, high), linear) = (grid.bounds(), linear_part(&grid.world_from_voxel));
        self.crosshair = point.sup(&low).inf(&high);
        // Where the voxels line up with the panes, a slice through their centres needs no blending.
        if linear.column_iter().all(|step| step.amax() > 0.999_999 * step.norm()) {
            self.crosshair = grid.voxel_at(&self.crosshair).map_or(self.crosshair, |voxel| grid.position(voxel));
        }
    }
}
