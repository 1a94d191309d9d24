//! Draws a slice with `shaders/slice.wgsl`. A texture is uploaded once; after that only uniforms change.

use std::sync::{Arc, OnceLock, Weak};

use eframe::egui::{self, PaintCallbackInfo};
use eframe::egui_wgpu::{self, CallbackResources, CallbackTrait, RenderState, ScreenDescriptor};
use eframe::wgpu::{self, util::DeviceExt};

use crate::app::{Pane, Placed, Scene, Texture, View};
use crate::report::{COLD_STOPS, OUTLINE_COLOURS, STOPS};

/// The shader's struct of the same name.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Uniforms {
    placements: [[[f32; 4]; 3]; 4],
    heat_stops: [[[f32; 4]; STOPS]; 2],
    line_colours: [[f32; 4]; OUTLINE_COLOURS.len()],
    black: f32,
    white: f32,
    threshold: f32,
    opacities: [f32; 3],
    pixels_per_point: f32,
    linear_target: f32,
}

struct Resources {
    pipeline: wgpu::RenderPipeline,
    sampler: wgpu::Sampler,
    linear_target: bool,
    /// An upload lasts as long as its texture does.
    uploads: Vec<(Weak<Texture>, wgpu::TextureView)>,
}

pub fn install(render: &RenderState) {
    let device = &render.device;
    let module = device.create_shader_module(wgpu::include_wgsl!("../../shaders/slice.wgsl"));
    let pipeline = device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
        label: Some("slice"),
        layout: None,
        vertex: wgpu::VertexState {
            module: &module,
            entry_point: None,
            compilation_options: Default::default(),
            buffers: &[],
        },
        fragment: Some(wgpu::FragmentState {
            module: &module,
            entry_point: None,
            compilation_options: Default::default(),
            targets: &[Some(render.target_format.into())],
        }),
        primitive: Default::default(),
        depth_stencil: None,
        multisample: Default::default(),
        multiview_mask: None,
        cache: None,
    });
    let linear = wgpu::FilterMode::Linear;
    let sampler = device.create_sampler(&wgpu::SamplerDescriptor {
        mag_filter: linear,
        min_filter: linear,
        ..Default::default()
    });
    let linear_target = render.target_format.is_srgb();
    let resources = Resources { pipeline, sampler, linear_target, uploads: Vec::new() };
    render.renderer.write().callback_resources.insert(resources);
}

impl Resources {
    fn view_of(&mut self, texture: &Arc<Texture>, device: &wgpu::Device, queue: &wgpu::Queue) -> wgpu::TextureView {
        self.uploads.retain(|(source, _)| source.strong_count() > 0);
        if let Some((_, view)) = self.uploads.iter().find(|(source, _)| source.as_ptr() == Arc::as_ptr(texture)) {
            return view.clone();
        }
        let [width, height, depth_or_array_layers] = texture.grid.shape.map(|side| side as u32);
        let descriptor = wgpu::TextureDescriptor {
            label: Some("volume"),
            size: wgpu::Extent3d { width, height, depth_or_array_layers },
            mip_level_count: 1,
            sample_count: 1,
            dimension: wgpu::TextureDimension::D3,
            format: if texture.channels == 1 {
                wgpu::TextureFormat::R16Float
            } else {
                wgpu::TextureFormat::Rgba16Float
            },
            usage: wgpu::TextureUsages::TEXTURE_BINDING,
            view_formats: &[],
        };
        let uploaded = device.create_texture_with_data(
            queue,
            &descriptor,
            Default::default(),
            bytemuck::cast_slice(&texture.texels),
        );
        let view = uploaded.create_view(&Default::default());
        self.uploads.push((Arc::downgrade(texture), view.clone()));
        view
    }
}

struct Slice {
    binding: OnceLock<wgpu::BindGroup>,
    textures: [Arc<Texture>; 4],
    uniforms: Uniforms,
}

/// The texture coordinates of the pane's top left corner, and their change across and down it.
fn placement(placed: &Placed, pane: &Pane) -> [[f32; 4]; 3] {
    let grid = placed.grid();
    let voxel_from_frame = grid.voxel_from_world();
    let coordinates = |position| {
        let voxel = voxel_from_frame * pane.point_at(position);
        nalgebra::Vector3::from_fn(|axis, _| (voxel[axis] + 0.5) / grid.shape[axis] as f64)
    };
    let corner = coordinates([0.0, 0.0]);
    [corner, coordinates([pane.size[0], 0.0]) - corner, coordinates([0.0, pane.size[1]]) - corner]
        .map(|v| v.push(0.0).cast().into())
}

pub fn paint(painter: &egui::Painter, rect: egui::Rect, pane: &Pane, scene: &Scene, view: &View) {
    let overlays = [
        (scene.heat.as_ref().filter(|_| view.shows_heat), view.opacity),
        (scene.outlines.as_ref().filter(|_| view.shows_outline), 0.9),
        (scene.field_of_view.as_ref().filter(|_| view.shows_field_of_view), 0.8),
    ];
    // The image stands in for an absent layer, which the shader never samples.
    let [heat, outlines, field_of_view] = overlays.map(|(layer, _)| layer.unwrap_or(&scene.image));
    let (layers, levels) = ([&scene.image, heat, outlines, field_of_view], view.levels(scene));
    let colour = |[red, green, blue]: [u8; 3]| [red, green, blue, 255].map(|channel| f32::from(channel) / 255.0);
    let uniforms = Uniforms {
        placements: layers.map(|layer| placement(layer, pane)),
        heat_stops: [view.ramp.or_signed(scene.is_signed).stops(), COLD_STOPS].map(|stops| stops.map(colour)),
        line_colours: OUTLINE_COLOURS.map(colour),
        black: scene.image.texture.texel_value(levels.black),
        white: scene.image.texture.texel_value(levels.white),
        threshold: view.threshold,
        opacities: overlays.map(|(layer, opacity)| layer.map_or(0.0, |_| opacity)),
        pixels_per_point: painter.pixels_per_point(),
        linear_target: 0.0,
    };
    let textures = layers.map(|layer| Arc::clone(&layer.texture));
    painter.add(egui_wgpu::Callback::new_paint_callback(rect, Slice { binding: OnceLock::new(), textures, uniforms }));
}

impl CallbackTrait for Slice {
    fn prepare(
        &self,
        device: &wgpu::Device,
        queue: &wgpu::Queue,
        _: &ScreenDescriptor,
        _: &mut wgpu::CommandEncoder,
        resources: &mut CallbackResources,
    ) -> Vec<wgpu::CommandBuffer> {
        let Some(resources) = resources.get_mut::<Resources>() else { return Vec::new() };
        let views = self.textures.each_ref().map(|texture| resources.view_of(texture, device, queue));
        let uniforms = Uniforms { linear_target: resources.linear_target.into(), ..self.uniforms };
        let (contents, usage) = (bytemuck::bytes_of(&uniforms), wgpu::BufferUsages::UNIFORM);
        let buffer = device.create_buffer_init(&wgpu::util::BufferInitDescriptor { label: None, contents, usage });
        let bound = [buffer.as_entire_binding(), wgpu::BindingResource::Sampler(&resources.sampler)];
        let bound = bound.into_iter().chain(views.iter().map(wgpu::BindingResource::TextureView));
        let entries: Vec<_> =
            (0..).zip(bound).map(|(binding, resource)| wgpu::BindGroupEntry { binding, resource }).collect();
        let layout = resources.pipeline.get_bind_group_layout(0);
        let binding =
            device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout: &layout, entries: &entries });
        self.binding.get_or_init(|| binding);
        Vec::new()
    }

    fn paint(&self, _: PaintCallbackInfo, pass: &mut wgpu::RenderPass<'static>, resources: &CallbackResources) {
        if let Some(resources) = resources.get::<Resources>() {
            pass.set_pipeline(&resources.pipeline);
            pass.set_bind_group(0, self.binding.get(), &[]);
            pass.draw(0..3, 0..1);
        }
    }
}
