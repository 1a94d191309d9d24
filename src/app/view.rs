//! How the scan is looked at. None of this touches a texture or a result.

use clap::ValueEnum;

use super::{Camera, Command, Convention, Layers, Layout, Pane, Plane, Scene, Session};
use crate::anatomy::template;
use crate::report::{Ramp, Tint, Turn};
use crate::volume::{Point, linear_part};

/// The space that the panes cut through.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Frame {
    /// The scanner's axes
    #[default]
    Acquired,
    /// Turned upright, at its own size and resolution
    Straightened,
    /// The network's input
    Input,
}

/// Whatever is either on or off.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Switch {
    Heatmap,
    Crosshair,
    /// Blending between voxels
    Smooth,
    /// The cut in the brain
    Cut,
    /// The template's outline
    Template,
    /// The outlines of the atlas's regions
    Regions,
    FieldOfView,
    /// Dragging measures, and leaves the crosshair
    #[value(skip)]
    Ruler,
    /// Only the brain is shown
    #[value(skip)]
    HideFace,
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

/// A line in one slice of one frame.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ruler {
    pub frame: Frame,
    pub plane: Plane,
    pub ends: [Point; 2],
    /// In the person's own millimetres, even where the frame has scaled or warped them.
    pub mm: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct View {
    pub frame: Frame,
    pub convention: Convention,
    /// In the frame's space.
    pub crosshair: Point,
    pub layout: Layout,
    /// Of the heatmap, and of the user's overlay.
    pub tint: Tint,
    pub overlay_tint: Tint,
    pub least_cluster_ml: f32,
    /// The region that is outlined.
    pub region: Option<u8>,
    pub rulers: Vec<Ruler>,
    pub turn: Turn,
    /// Millimetres between a lightbox's slices, unless they span the brain.
    pub lightbox_step: Option<f64>,
    pub cameras: [Camera; 3],
    switches: u16,
    /// The user's own, for the scan and for the network's input. They are shares of the usual ones, so they hold on any scan.
    levels: [Option<Levels>; 2],
}

impl Default for View {
    fn default() -> Self {
        Self {
            frame: Frame::Acquired,
            convention: Convention::Radiological,
            crosshair: Point::origin(),
            layout: Layout::All,
            tint: Tint::default(),
            overlay_tint: Tint { threshold: 0.0, ramp: Ramp::Viridis, ..Tint::default() },
            least_cluster_ml: 0.2,
            region: None,
            rulers: Vec::new(),
            turn: Turn::default(),
            lightbox_step: None,
            cameras: Default::default(),
            switches: [Switch::Heatmap, Switch::Crosshair, Switch::Smooth, Switch::Cut]
                .map(|on| 1 << on as u16)
                .iter()
                .sum(),
            levels: [None; 2],
        }
    }
}

impl View {
    pub fn is_on(&self, switch: Switch) -> bool {
        self.switches >> switch as u16 & 1 == 1
    }

    pub(super) fn set(&mut self, switch: Switch, is_on: bool) {
        self.switches = self.switches & !(1 << switch as u16) | u16::from(is_on) << switch as u16;
    }

    pub fn toggle(&self, switch: Switch) -> Command {
        Command::Switch(switch, !self.is_on(switch))
    }

    pub(super) fn start_on(&mut self, session: &Session) {
        (self.frame, self.cameras, self.levels, self.region, self.rulers) = Default::default();
        self.crosshair = session.picture.middle;
    }

    /// Takes what holds throughout the window.
    pub(super) fn follow(&mut self, main: &Self) {
        self.convention = main.convention;
        self.set_ramp(main.tint.ramp);
        [Switch::Smooth, Switch::HideFace].into_iter().for_each(|switch| self.set(switch, main.is_on(switch)));
    }

    /// An overlay never has the heatmap's colours.
    fn set_ramp(&mut self, ramp: Ramp) {
        (self.tint.ramp, self.overlay_tint.ramp) =
            (ramp, if ramp == Ramp::Viridis { Ramp::Ice } else { Ramp::Viridis });
    }

    pub fn has_own_levels(&self) -> bool {
        self.levels[usize::from(self.frame == Frame::Input)].is_some()
    }

    pub fn levels(&self, layers: &Layers) -> Levels {
        let (own, Levels { black, white }) =
            (self.levels[usize::from(self.frame == Frame::Input)], layers.usual_levels);
        own.map_or(layers.usual_levels, |own| Levels {
            black: black + own.black * (white - black),
            white: black + own.white * (white - black),
        })
    }

    pub fn heat_tint(&self, is_signed: bool) -> Tint {
        Tint { ramp: self.tint.ramp.or_signed(is_signed), ..self.tint }
    }

    pub fn pane(&self, plane: Plane, layers: &Layers, size: [f32; 2]) -> Pane {
        Pane::new(plane, self.convention, self.cameras[plane as usize], layers.head, self.crosshair, size)
    }

    pub(super) fn apply(&mut self, command: Command, session: Option<&Session>) {
        match command {
            Command::SetConvention(convention) => self.convention = convention,
            Command::SetThreshold(share) => self.tint.threshold = share.clamp(0.0, 1.0),
            Command::SetOpacity(share) => self.tint.opacity = share.clamp(0.0, 1.0),
            Command::SetRamp(ramp) => self.set_ramp(ramp),
            Command::SetOverlayLevels([threshold, opacity]) => {
                (self.overlay_tint.threshold, self.overlay_tint.opacity) =
                    (threshold.clamp(0.0, 1.0), opacity.clamp(0.0, 1.0));
            }
            Command::SetLeastCluster(ml) => self.least_cluster_ml = ml.clamp(0.0, 1000.0),
            Command::Switch(switch, is_on) => self.set(switch, is_on),
            Command::SetCamera(plane, camera) => self.cameras[plane as usize] = camera.within_limits(),
            Command::SetTurn(turn) => self.turn = turn.within_limits(),
            Command::SetLayout(layout) => self.layout = layout,
            Command::SetLightboxStep(mm) => self.lightbox_step = mm.map(|mm| mm.clamp(0.1, 50.0)),
            Command::OutlineRegion(label) => self.region = label,
            Command::ClearRulers => self.rulers.clear(),
            Command::ResetView => (self.cameras, self.levels, self.layout, self.turn) = Default::default(),
            other => {
                if let Some((session, scene)) = session.zip(session.and_then(|own| Scene::new(own, self.frame))) {
                    self.apply_on(other, session, &scene);
                }
            }
        }
    }

    fn apply_on(&mut self, command: Command, session: &Session, scene: &Scene) {
        match command {
            Command::SetLevels(levels) => {
                let usual = scene.usual_levels;
                let [black, white] =
                    [levels.black, levels.white].map(|level| (level - usual.black) / (usual.white - usual.black));
                self.levels[usize::from(self.frame == Frame::Input)] = Some(Levels { black, white });
            }
            Command::MoveCrosshair(point) => self.move_crosshair(point, scene),
            Command::GoTo(point) => self.move_crosshair(scene.frame_from_world.apply(&point), scene),
            Command::Page(plane, slices) => {
                let mut point = self.crosshair;
                point[plane.normal_axis()] += f64::from(slices) * scene.slice_step(plane);
                self.move_crosshair(point, scene);
            }
            Command::SetFrame(frame) => {
                if let Some(new) = Scene::new(session, frame) {
                    let point = new.frame_from_world.apply(&scene.world_from_frame.apply(&self.crosshair));
                    (self.frame, self.cameras, self.levels[1]) = (frame, Default::default(), None);
                    self.move_crosshair(point, &new);
                }
            }
            Command::Measure(plane, mut ends) => {
                ends[1][plane.normal_axis()] = ends[0][plane.normal_axis()];
                let [from, to] = ends.map(|end| scene.world_from_frame.apply(&end));
                // A drag that goes on replaces its own line.
                self.rulers.retain(|ruler| ruler.ends[0] != ends[0]);
                self.rulers.push(Ruler { frame: self.frame, plane, ends, mm: (to - from).norm() });
            }
            Command::ShowHippocampi => {
                // A scan that came prepared is upright already.
                let upright = Scene::new(session, Frame::Straightened).or(Scene::new(session, Frame::Acquired));
                let Some(upright) = upright else { return };
                if let [Some(mut left), Some(right)] = template::HIPPOCAMPAL_BODIES.map(|body| upright.at_mni(&body)) {
                    left.y = (left.y + right.y) / 2.0;
                    (self.frame, self.cameras, self.layout) =
                        (upright.frame, Default::default(), Layout::One(Plane::Coronal));
                    self.move_crosshair(left, &upright);
                }
            }
            _ => {}
        }
    }

    pub(super) fn move_crosshair(&mut self, point: Point, layers: &Layers) {
        let grid = layers.image.grid();
        let ((low, high), linear) = (grid.bounds(), linear_part(&grid.world_from_voxel));
        self.crosshair = point.sup(&low).inf(&high);
        // Where the voxels line up with the panes, a slice through their centres needs no blending.
        if linear.column_iter().all(|step| step.amax() > 0.999_999 * step.norm()) {
            self.crosshair = grid.voxel_at(&self.crosshair).map_or(self.crosshair, |voxel| grid.position(voxel));
        }
    }
}
