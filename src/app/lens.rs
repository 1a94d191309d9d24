//! Whatever turns a pane into pixels for a file.

use image::RgbImage;

use super::{Layers, Pane, Placed, Switch, View};
use crate::base::Result;
use crate::fail;
use crate::report::{Orbit, Slicer};
use crate::volume::{Affine, Lanes, Point, Volume};

pub const NEEDS_ADAPTER: &str =
    "It needs a Vulkan, Metal, DirectX 12 or OpenGL driver; on Debian, mesa-vulkan-drivers works without a GPU.";

/// `scale` is in pixels a point.
pub trait Lens: Send + Sync {
    fn slice(&self, pane: &Pane, layers: &Layers, view: &View, scale: f32) -> Result<RgbImage>;
    fn brain(&self, orbit: &Orbit, layers: &Layers, view: &View, scale: f32) -> Result<RgbImage>;
    fn draws_brain(&self) -> bool;
    /// The most voxels that a texture may have along a side.
    fn longest_side(&self) -> usize;
}

/// For a computer with no graphics adapter. It draws the scan and the heatmap.
pub struct CpuLens;

/// The part of a layer's first channel that a pane cuts through, in the frame's space.
fn slab(placed: &Placed, pane: &Pane) -> Volume {
    let (grid, texture) = (placed.grid(), &placed.texture);
    let corners = [[0.0; 2], [pane.size[0], 0.0], [0.0, pane.size[1]], pane.size].map(|at| pane.point_at(at));
    let around = corners.into_iter().fold((corners[0], corners[0]), |(low, high), at| (low.inf(&at), high.sup(&at)));
    let (start, shape) = grid.overlap(&crate::volume::Grid::covering(around, 1.0), &Affine::identity(), 1.0);
    let index = |at: [usize; 3]| grid.index([0, 1, 2].map(|axis| at[axis] + start[axis] as usize));
    Volume::from_fn(grid.window(start, shape), |at| texture.texels[texture.channels * index(at)].to_f32())
}

impl Lens for CpuLens {
    fn slice(&self, pane: &Pane, layers: &Layers, view: &View, scale: f32) -> Result<RgbImage> {
        if view.is_on(Switch::Template)
            || view.is_on(Switch::Regions)
            || view.region.is_some()
            || layers.overlay.is_some()
        {
            fail!("outlines and overlays cannot be drawn with no graphics adapter. {NEEDS_ADAPTER}");
        }
        let (levels, texture) = (view.levels(layers), &layers.image.texture);
        let [black, white] = [levels.black, levels.white].map(|level| texture.texel_value(level));
        let wanted =
            |layer: &Option<Placed>, switch| layer.as_ref().filter(|_| view.is_on(switch)).map(|own| slab(own, pane));
        let read = |layer: Option<Volume>, is_smooth: bool, absent: f32| {
            let layer = layer.map(|own| (own.grid().voxel_from_world(), own));
            move |point: &Point| {
                layer.as_ref().map_or(absent, |(voxel_from_frame, own)| {
                    let at = Lanes::vector((voxel_from_frame * point).cast().into());
                    if is_smooth { own.sample(at) } else { own.nearest(at) }
                })
            }
        };
        let is_smooth = view.is_on(Switch::Smooth);
        let (image, heat) = (
            read(Some(slab(&layers.image, pane)), is_smooth, 0.0),
            read(wanted(&layers.heat, Switch::Heatmap), is_smooth, 0.0),
        );
        let depth = read(wanted(&layers.field_of_view, Switch::FieldOfView), true, 1.0);
        let brain = read(wanted(&layers.outlines, Switch::HideFace), true, f32::from(!layers.hides_face(view)));
        let sample = &|point: &Point| {
            let grey = ((image(point) - black) / (white - black)).clamp(0.0, 1.0)
                * if depth(point) > 0.0 { 1.0 } else { 0.55 };
            if brain(point) > crate::anatomy::template::BRAIN_MARGIN { [grey, heat(point)] } else { [0.0; 2] }
        };
        Ok(Slicer { sample, tint: view.heat_tint(layers.is_signed), sides_known: layers.sides_known }
            .pixels(pane, scale))
    }

    fn brain(&self, _: &Orbit, _: &Layers, _: &View, _: f32) -> Result<RgbImage> {
        fail!("the brain cannot be drawn with no graphics adapter. {NEEDS_ADAPTER}")
    }

    fn draws_brain(&self) -> bool {
        false
    }

    fn longest_side(&self) -> usize {
        usize::MAX
    }
}
