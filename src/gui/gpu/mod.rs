//! The graphics adapter. A volume is uploaded once; after that only uniforms change.

mod brain;
mod slices;

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use eframe::egui_wgpu::{RenderState, WgpuConfiguration, WgpuSetup, WgpuSetupCreateNew};
use eframe::wgpu::{self, util::DeviceExt};
use image::RgbImage;
use parking_lot::Mutex;

pub use brain::BrainPane;
pub use slices::paint_slice;

use crate::app::{Layers, Lens, Pane, Placed, Texture, View};
use crate::base::{Error, Result};
use crate::report::{COLD_STOPS, Colour, Orbit, STOPS, Tint};
use crate::volume::{Point, Vector};

const OFFSCREEN: wgpu::TextureFormat = wgpu::TextureFormat::Rgba8Unorm;

/// eframe's own settings, but with the adapter's real limits on a volume: on OpenGL it allows only 256 a side.
pub fn wgpu_setup() -> WgpuSetup {
    let setup = WgpuSetupCreateNew::without_display_handle();
    let usual = Arc::clone(&setup.device_descriptor);
    let descriptor = move |adapter: &wgpu::Adapter| {
        let mut descriptor = usual(adapter);
        descriptor.required_limits.max_texture_dimension_3d = adapter.limits().max_texture_dimension_3d;
        descriptor.required_limits.max_buffer_size = adapter.limits().max_buffer_size;
        descriptor
    };
    WgpuSetup::CreateNew(WgpuSetupCreateNew { device_descriptor: Arc::new(descriptor), ..setup })
}

/// The struct of that name in `pane.wgsl`.
type Placement = [[f32; 4]; 4];

/// `sight` is a pane's top left corner, its right and bottom neighbours, and the point a millimetre behind it.
fn placement(sight: [Point; 4], is_smooth: bool, coordinates: impl Fn(Point) -> Vector) -> Placement {
    let [corner, right, down, away] = sight.map(coordinates);
    [corner, right - corner, down - corner, away - corner].map(|part| part.push(f64::from(!is_smooth)).cast().into())
}

fn placement_of(placed: &Placed, sight: [Point; 4], is_smooth: bool) -> Placement {
    let grid = placed.grid();
    let (voxel_from_frame, shape) = (grid.voxel_from_world(), Vector::from(grid.shape.map(|side| side as f64)));
    placement(sight, is_smooth, |point| (voxel_from_frame * point).coords.add_scalar(0.5).component_div(&shape))
}

fn colour([red, green, blue]: Colour) -> [f32; 4] {
    [red, green, blue, 255].map(|channel| f32::from(channel) / 255.0)
}

/// The struct `Tint` in `pane.wgsl`.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct TintUniform {
    stops: [[[f32; 4]; STOPS]; 2],
    levels: [f32; 4],
}

impl TintUniform {
    fn new(tint: Tint, is_shown: bool) -> Self {
        Self {
            stops: [tint.ramp.stops(), COLD_STOPS].map(|stops| stops.map(colour)),
            levels: [tint.threshold, tint.opacity * f32::from(is_shown), 0.0, 0.0],
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Shader {
    /// With the overlay, the outlines and the regions, or without each.
    Slice([bool; 3]),
    Brain,
}

/// A shader, and what it is given.
struct Inputs {
    shader: Shader,
    uniforms: Vec<u8>,
    textures: Vec<Arc<Texture>>,
}

/// It is ready to be drawn.
struct Bound(wgpu::RenderPipeline, wgpu::BindGroup);

impl Bound {
    fn draw(&self, pass: &mut wgpu::RenderPass) {
        pass.set_pipeline(&self.0);
        pass.set_bind_group(0, &self.1, &[]);
        pass.draw(0..3, 0..1);
    }
}

pub struct Gpu {
    device: wgpu::Device,
    queue: wgpu::Queue,
    screen_format: wgpu::TextureFormat,
    is_software: bool,
    sampler: wgpu::Sampler,
    pipelines: Mutex<HashMap<(Shader, wgpu::TextureFormat), wgpu::RenderPipeline>>,
    /// An upload lasts as long as its texture does.
    uploads: Mutex<Vec<(Weak<Texture>, wgpu::TextureView)>>,
}

impl Gpu {
    pub fn install(render: &RenderState) -> Arc<Self> {
        let linear = wgpu::FilterMode::Linear;
        let sampler = wgpu::SamplerDescriptor { mag_filter: linear, min_filter: linear, ..Default::default() };
        let gpu = Arc::new(Self {
            device: render.device.clone(),
            queue: render.queue.clone(),
            screen_format: render.target_format,
            is_software: render.adapter.get_info().device_type == wgpu::DeviceType::Cpu,
            sampler: render.device.create_sampler(&sampler),
            pipelines: Default::default(),
            uploads: Default::default(),
        });
        render.renderer.write().callback_resources.insert(Arc::clone(&gpu));
        gpu
    }

    /// With no window. `None` if the computer has no adapter.
    pub fn headless() -> Option<Arc<Self>> {
        let config = WgpuConfiguration { wgpu_setup: wgpu_setup(), ..Default::default() };
        let instance = pollster::block_on(config.wgpu_setup.new_instance());
        let render = pollster::block_on(RenderState::create(&config, &instance, None, Default::default()));
        render.ok().as_ref().map(Self::install)
    }

    fn pipeline(&self, shader: Shader, format: wgpu::TextureFormat) -> wgpu::RenderPipeline {
        let make = || {
            let (own, constants) = match shader {
                Shader::Slice(parts) => (
                    slices::SHADER,
                    ["has_overlay", "has_outlines", "has_regions", "linear_target"]
                        .into_iter()
                        .zip(parts.into_iter().chain([format.is_srgb()]).map(f64::from))
                        .collect(),
                ),
                Shader::Brain => (brain::SHADER, Vec::new()),
            };
            let options = wgpu::PipelineCompilationOptions { constants: &constants, ..Default::default() };
            let source = wgpu::ShaderSource::Wgsl([include_str!("../../../shaders/pane.wgsl"), own].concat().into());
            let module = &self.device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source });
            self.device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
                label: Some("pane"),
                layout: None,
                vertex: wgpu::VertexState {
                    module,
                    entry_point: None,
                    compilation_options: options.clone(),
                    buffers: &[],
                },
                fragment: Some(wgpu::FragmentState {
                    module,
                    entry_point: None,
                    compilation_options: options.clone(),
                    targets: &[Some(format.into())],
                }),
                primitive: Default::default(),
                depth_stencil: None,
                multisample: Default::default(),
                multiview_mask: None,
                cache: None,
            })
        };
        self.pipelines.lock().entry((shader, format)).or_insert_with(make).clone()
    }

    fn descriptor(
        shape: [usize; 3],
        format: wgpu::TextureFormat,
        usage: wgpu::TextureUsages,
    ) -> wgpu::TextureDescriptor<'static> {
        let [width, height, depth_or_array_layers] = shape.map(|side| side as u32);
        wgpu::TextureDescriptor {
            label: None,
            size: wgpu::Extent3d { width, height, depth_or_array_layers },
            mip_level_count: 1,
            sample_count: 1,
            dimension: if format == OFFSCREEN { wgpu::TextureDimension::D2 } else { wgpu::TextureDimension::D3 },
            format,
            usage: usage | wgpu::TextureUsages::TEXTURE_BINDING,
            view_formats: &[],
        }
    }

    fn view_of(&self, texture: &Arc<Texture>) -> wgpu::TextureView {
        let mut uploads = self.uploads.lock();
        uploads.retain(|(source, _)| source.strong_count() > 0);
        if let Some((_, view)) = uploads.iter().find(|(source, _)| source.as_ptr() == Arc::as_ptr(texture)) {
            return view.clone();
        }
        let format =
            if texture.channels == 1 { wgpu::TextureFormat::R16Float } else { wgpu::TextureFormat::Rgba16Float };
        let descriptor = Self::descriptor(texture.grid.shape, format, wgpu::TextureUsages::empty());
        let texels = bytemuck::cast_slice(&texture.texels);
        let uploaded = self.device.create_texture_with_data(&self.queue, &descriptor, Default::default(), texels);
        let view = uploaded.create_view(&Default::default());
        uploads.push((Arc::downgrade(texture), view.clone()));
        view
    }

    fn bind(&self, inputs: &Inputs, format: wgpu::TextureFormat) -> Bound {
        let views: Vec<_> = inputs.textures.iter().map(|texture| self.view_of(texture)).collect();
        let (contents, usage) = (&inputs.uniforms, wgpu::BufferUsages::UNIFORM);
        let buffer = self.device.create_buffer_init(&wgpu::util::BufferInitDescriptor { label: None, contents, usage });
        let bound = [buffer.as_entire_binding(), wgpu::BindingResource::Sampler(&self.sampler)];
        let bound = bound.into_iter().chain(views.iter().map(wgpu::BindingResource::TextureView));
        let entries: Vec<_> =
            (0..).zip(bound).map(|(binding, resource)| wgpu::BindGroupEntry { binding, resource }).collect();
        let pipeline = self.pipeline(inputs.shader, format);
        let (layout, entries) = (&pipeline.get_bind_group_layout(0), &entries);
        Bound(pipeline, self.device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries }))
    }

    /// `size` is in points, and `scale` in pixels a point.
    fn render(&self, inputs: &Inputs, size: [f32; 2], scale: f32) -> wgpu::TextureView {
        let [width, height] = size.map(|side| (side * scale).round().max(1.0) as usize);
        let usage = wgpu::TextureUsages::RENDER_ATTACHMENT | wgpu::TextureUsages::COPY_SRC;
        let target = self.device.create_texture(&Self::descriptor([width, height, 1], OFFSCREEN, usage));
        let (view, bound) = (target.create_view(&Default::default()), self.bind(inputs, OFFSCREEN));
        let attachment = wgpu::RenderPassColorAttachment {
            view: &view,
            depth_slice: None,
            resolve_target: None,
            ops: Default::default(),
        };
        let descriptor = wgpu::RenderPassDescriptor { color_attachments: &[Some(attachment)], ..Default::default() };
        let mut encoder = self.device.create_command_encoder(&Default::default());
        bound.draw(&mut encoder.begin_render_pass(&descriptor));
        self.queue.submit([encoder.finish()]);
        view
    }

    fn read_back(&self, texture: &wgpu::Texture) -> Result<RgbImage> {
        let failed =
            |error: &dyn std::fmt::Display| Error::Failed(format!("the graphics adapter gave no picture ({error})"));
        let pitch = (4 * texture.width()).next_multiple_of(wgpu::COPY_BYTES_PER_ROW_ALIGNMENT);
        let buffer = self.device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size: u64::from(pitch * texture.height()),
            usage: wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST,
            mapped_at_creation: false,
        });
        let layout = wgpu::TexelCopyBufferLayout { bytes_per_row: Some(pitch), ..Default::default() };
        let mut encoder = self.device.create_command_encoder(&Default::default());
        encoder.copy_texture_to_buffer(
            texture.as_image_copy(),
            wgpu::TexelCopyBufferInfo { buffer: &buffer, layout },
            texture.size(),
        );
        let (submission_index, (sender, mapped)) =
            (Some(self.queue.submit([encoder.finish()])), std::sync::mpsc::sync_channel(1));
        buffer.map_async(wgpu::MapMode::Read, .., move |outcome| _ = sender.send(outcome));
        self.device.poll(wgpu::PollType::Wait { submission_index, timeout: None }).map_err(|error| failed(&error))?;
        mapped.recv().map_err(|error| failed(&error))?.map_err(|error| failed(&error))?;
        let bytes = buffer.slice(..).get_mapped_range().map_err(|error| failed(&error))?.to_vec();
        let pixel = |x: u32, y: u32| image::Rgb([0, 1, 2].map(|channel| bytes[(y * pitch + 4 * x + channel) as usize]));
        Ok(RgbImage::from_fn(texture.width(), texture.height(), pixel))
    }
}

impl Lens for Gpu {
    fn slice(&self, pane: &Pane, layers: &Layers, view: &View, scale: f32) -> Result<RgbImage> {
        let inputs = slices::inputs(pane, layers, view, scale);
        self.read_back(self.render(&inputs, pane.size, scale).texture())
    }

    fn brain(&self, orbit: &Orbit, layers: &Layers, view: &View, scale: f32) -> Result<RgbImage> {
        // An animation has few pixels, and a software adapter would take a minute over its frames.
        let stride = if self.is_software && scale <= 1.0 { 2.0 * brain::FINE_MM } else { brain::FINE_MM };
        let Some(inputs) = brain::inputs(orbit, layers, view, stride) else {
            crate::fail!("this scan's brain has not been outlined, so it cannot be drawn");
        };
        self.read_back(self.render(&inputs, orbit.size, scale).texture())
    }

    fn draws_brain(&self) -> bool {
        true
    }

    fn longest_side(&self) -> usize {
        self.device.limits().max_texture_dimension_3d as usize
    }
}
