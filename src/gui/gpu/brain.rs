//! The brain, with `shaders/brain.wgsl`. Its picture is kept until something in it changes.

use std::sync::{Arc, Weak};
use std::time::Duration;

use eframe::egui::{Color32, Rect, TextureId, Ui, pos2};
use eframe::egui_wgpu::RenderState;
use eframe::wgpu::FilterMode;

use super::{Gpu, Inputs, Placement, Shader, TintUniform, placement, placement_of};
use crate::app::{Layers, Switch, Texture, View};
use crate::report::Orbit;

pub const SHADER: &str = include_str!("../../../shaders/brain.wgsl");

/// A ray's stride.
pub const FINE_MM: f32 = 0.6;

/// The shader's struct of the same name.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Uniforms {
    placements: [Placement; 3],
    tint: TintUniform,
    extent: [f32; 2],
    stride: f32,
    is_cut: f32,
}

pub fn inputs(orbit: &Orbit, layers: &Layers, view: &View, stride: f32) -> Option<Inputs> {
    let ((solid, heat), [right, down, eye]) = (layers.solid.as_ref()?, orbit.directions);
    let [width, height] = orbit.size.map(|side| f64::from(side) * orbit.mm_per_point);
    let corner = orbit.centre - right * width / 2.0 - down * height / 2.0;
    let (sight, map) =
        ([corner, corner + right * width, corner + down * height, corner - eye], heat.as_ref().unwrap_or(solid));
    let apex = if view.is_on(Switch::Cut) { view.crosshair } else { orbit.centre };
    let cut = placement(sight, true, |point| (point - apex).component_mul(&eye.map(f64::signum)));
    let uniforms = Uniforms {
        placements: [placement_of(solid, sight, true), placement_of(map, sight, true), cut],
        tint: TintUniform::new(view.heat_tint(layers.is_signed), heat.is_some() && view.is_on(Switch::Heatmap)),
        extent: [width as f32, height as f32],
        stride,
        is_cut: view.is_on(Switch::Cut).into(),
    };
    let textures = [solid, map].map(|layer| Arc::clone(&layer.texture)).into();
    Some(Inputs { shader: Shader::Brain, uniforms: bytemuck::bytes_of(&uniforms).into(), textures })
}

struct Shown {
    id: TextureId,
    orbit: Orbit,
    textures: Vec<Weak<Texture>>,
    /// Those that are wanted, since when, and whether the picture is of them at its best.
    uniforms: Vec<u8>,
    since: f64,
    is_final: bool,
}

pub struct BrainPane {
    gpu: Arc<Gpu>,
    render: RenderState,
    shown: Option<Shown>,
}

impl BrainPane {
    pub fn new(gpu: Arc<Gpu>, render: RenderState) -> Self {
        Self { gpu, render, shown: None }
    }

    /// On a software adapter it is coarse while it turns, and waits for a pause while the other panes are in use.
    pub fn paint(&mut self, ui: &Ui, rect: Rect, orbit: &Orbit, layers: &Layers, view: &View) {
        const PAUSE_SECONDS: f64 = 0.3;
        let (Some(wanted), now) = (inputs(orbit, layers, view, FINE_MM), ui.input(|input| input.time)) else { return };
        let is_of_these =
            |shown: &Shown| shown.textures.iter().map(Weak::as_ptr).eq(wanted.textures.iter().map(Arc::as_ptr));
        let mut kept = self.shown.as_mut().filter(|shown| is_of_these(shown) && shown.orbit == *orbit);
        if let Some(shown) = kept.as_mut().filter(|shown| shown.uniforms != wanted.uniforms) {
            (shown.uniforms, shown.since, shown.is_final) = (wanted.uniforms.clone(), now, false);
        }
        // The most pixels, and the stride.
        let quality = match kept {
            Some(shown) if shown.is_final => None,
            _ if !self.gpu.is_software => Some((4e6, FINE_MM, true)),
            Some(shown) => (now - shown.since >= PAUSE_SECONDS).then_some((3e5, 0.8, true)),
            None => Some((3e4, 1.4, false)),
        };
        if let Some((pixels, stride, is_final)) = quality
            && let Some(inputs) = inputs(orbit, layers, view, stride)
        {
            let scale = ui.pixels_per_point().min((pixels / rect.area()).sqrt());
            let (picture, mut renderer) = (self.gpu.render(&inputs, orbit.size, scale), self.render.renderer.write());
            self.shown.iter().for_each(|shown| renderer.free_texture(&shown.id));
            let id = renderer.register_native_texture(&self.gpu.device, &picture, FilterMode::Linear);
            let textures = wanted.textures.iter().map(Arc::downgrade).collect();
            self.shown = Some(Shown { id, orbit: *orbit, textures, uniforms: wanted.uniforms, since: now, is_final });
        }
        if let Some(shown) = &self.shown {
            ui.painter().image(shown.id, rect, Rect::from_min_max(pos2(0.0, 0.0), pos2(1.0, 1.0)), Color32::WHITE);
            if !shown.is_final {
                ui.ctx().request_repaint_after(Duration::from_secs_f64(PAUSE_SECONDS + 0.05));
            }
        }
    }
}
