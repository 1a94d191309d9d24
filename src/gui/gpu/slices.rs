//! A slice, with `shaders/slice.wgsl`.

use std::sync::{Arc, OnceLock};

use eframe::egui::{self, PaintCallbackInfo};
use eframe::egui_wgpu::{self, CallbackResources, CallbackTrait, ScreenDescriptor};
use eframe::wgpu;

use super::{Bound, Gpu, Inputs, Placement, Shader, TintUniform, colour, placement_of};
use crate::app::{Layers, Pane, Placed, Switch, View};
use crate::report::OUTLINE_COLOURS;

pub const SHADER: &str = include_str!("../../../shaders/slice.wgsl");

/// The shader's struct of the same name.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Uniforms {
    placements: [Placement; 6],
    tints: [TintUniform; 2],
    line_colours: [[f32; 4]; OUTLINE_COLOURS.len()],
    levels: [f32; 2],
    opacities: [f32; 3],
    region: f32,
    least_depth: f32,
    pixels_per_point: f32,
}

pub fn inputs(pane: &Pane, layers: &Layers, view: &View, pixels_per_point: f32) -> Inputs {
    let (overlay, is_smooth) = (layers.overlay.as_ref(), view.is_on(Switch::Smooth));
    let placed = [
        (Some(&layers.image), is_smooth),
        (layers.heat.as_ref(), is_smooth),
        (overlay.map(|(own, _)| own), is_smooth && overlay.is_some_and(|(_, may_blend)| *may_blend)),
        (layers.outlines.as_ref(), true),
        (layers.field_of_view.as_ref(), true),
        (layers.labels.as_ref(), false),
    ];
    // The image stands in for an absent layer, which the shader never shows.
    let placed = placed.map(|(layer, is_smooth)| (layer.unwrap_or(&layers.image), is_smooth));
    let sight = [[0.0; 2], [pane.size[0], 0.0], [0.0, pane.size[1]], [0.0; 2]].map(|at| pane.point_at(at));
    let shown = |layer: &Option<Placed>, switch| layer.is_some() && view.is_on(switch);
    let levels = view.levels(layers);
    let uniforms = Uniforms {
        placements: placed.map(|(layer, is_smooth)| placement_of(layer, sight, is_smooth)),
        tints: [
            TintUniform::new(view.heat_tint(layers.is_signed), shown(&layers.heat, Switch::Heatmap)),
            TintUniform::new(view.overlay_tint, overlay.is_some()),
        ],
        line_colours: OUTLINE_COLOURS.map(colour),
        levels: [levels.black, levels.white].map(|level| layers.image.texture.texel_value(level)),
        opacities: [
            0.9 * f32::from(shown(&layers.outlines, Switch::Template)),
            0.8 * f32::from(shown(&layers.field_of_view, Switch::FieldOfView)),
            0.55 * f32::from(shown(&layers.labels, Switch::Regions)),
        ],
        region: view.region.filter(|_| layers.labels.is_some()).map_or(0.0, f32::from),
        least_depth: match (layers.hides_face(view), &layers.outlines) {
            (false, _) => -1.0,
            (true, Some(_)) => crate::anatomy::template::BRAIN_MARGIN,
            (true, None) => f32::MAX,
        },
        pixels_per_point,
    };
    let textures = placed.map(|(layer, _)| Arc::clone(&layer.texture)).into();
    let [outlines, _, regions] = uniforms.opacities;
    let parts = [
        uniforms.tints[1].levels[1] > 0.0,
        outlines > 0.0 || uniforms.least_depth >= 0.0,
        regions + uniforms.region > 0.0,
    ];
    Inputs { shader: Shader::Slice(parts), uniforms: bytemuck::bytes_of(&uniforms).into(), textures }
}

struct Slice {
    bound: OnceLock<Bound>,
    inputs: Inputs,
}

pub fn paint_slice(painter: &egui::Painter, rect: egui::Rect, pane: &Pane, layers: &Layers, view: &View) {
    let inputs = inputs(pane, layers, view, painter.pixels_per_point());
    painter.add(egui_wgpu::Callback::new_paint_callback(rect, Slice { bound: OnceLock::new(), inputs }));
}

impl CallbackTrait for Slice {
    fn prepare(
        &self,
        _: &wgpu::Device,
        _: &wgpu::Queue,
        _: &ScreenDescriptor,
        _: &mut wgpu::CommandEncoder,
        resources: &mut CallbackResources,
    ) -> Vec<wgpu::CommandBuffer> {
        if let Some(gpu) = resources.get::<Arc<Gpu>>() {
            self.bound.get_or_init(|| gpu.bind(&self.inputs, gpu.screen_format));
        }
        Vec::new()
    }

    fn paint(&self, _: PaintCallbackInfo, pass: &mut wgpu::RenderPass<'static>, _: &CallbackResources) {
        self.bound.get().into_iter().for_each(|bound| bound.draw(pass));
    }
}
