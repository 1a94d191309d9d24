use std::collections::HashMap;
use std::sync::{LazyLock, Mutex};

use eframe::wgpu::util::{BufferInitDescriptor, DeviceExt};
use eframe::wgpu::{self, BufferUsages};
use sulcus::ops::gpu::{GROUP, Kernel, Launch};

static GPU: LazyLock<(wgpu::Device, wgpu::Queue)> = LazyLock::new(|| {
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle());
    let adapter =
        pollster::block_on(instance.request_adapter(&Default::default())).expect("there is a graphics adapter");
    let descriptor = wgpu::DeviceDescriptor { required_limits: adapter.limits(), ..Default::default() };
    pollster::block_on(adapter.request_device(&descriptor)).unwrap()
});

static PIPELINES: LazyLock<Mutex<HashMap<Kernel, wgpu::ComputePipeline>>> = LazyLock::new(Mutex::default);

fn compile(kernel: Kernel) -> wgpu::ComputePipeline {
    let source = wgpu::ShaderSource::Wgsl(kernel.wgsl().into());
    GPU.0.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: Some(&format!("{kernel:?}")),
        layout: None,
        module: &GPU.0.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source }),
        entry_point: None,
        compilation_options: Default::default(),
        cache: None,
    })
}

pub fn run(launch: &Launch, values: &[Vec<f32>]) -> Vec<Vec<f32>> {
    let (device, queue) = &*GPU;
    let pipeline = PIPELINES.lock().unwrap().entry(launch.kernel).or_insert_with(|| compile(launch.kernel)).clone();
    let buffer = |contents, usage| device.create_buffer_init(&BufferInitDescriptor { label: None, contents, usage });
    let storage = values
        .iter()
        .map(|values| buffer(bytemuck::cast_slice(values), BufferUsages::STORAGE | BufferUsages::COPY_SRC));
    let parameters = buffer(bytemuck::cast_slice(&launch.parameters.0), BufferUsages::UNIFORM);
    let buffers: Vec<_> = [parameters].into_iter().chain(storage).collect();
    let entries: Vec<_> = (0..)
        .zip(&buffers)
        .map(|(binding, buffer)| wgpu::BindGroupEntry { binding, resource: buffer.as_entire_binding() })
        .collect();
    let layout = &pipeline.get_bind_group_layout(0);
    let mut encoder = device.create_command_encoder(&Default::default());
    let mut pass = encoder.begin_compute_pass(&Default::default());
    pass.set_pipeline(&pipeline);
    pass.set_bind_group(
        0,
        &device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries: &entries }),
        &[],
    );
    pass.dispatch_workgroups(launch.threads.div_ceil(GROUP) as u32, 1, 1);
    drop(pass);
    let copy = |output: &wgpu::Buffer| {
        let usage = BufferUsages::COPY_DST | BufferUsages::MAP_READ;
        let copy = device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size: output.size(),
            usage,
            mapped_at_creation: false,
        });
        encoder.copy_buffer_to_buffer(output, 0, &copy, 0, output.size());
        copy
    };
    let copies: Vec<_> = buffers[1 + launch.inputs.len()..].iter().map(copy).collect();
    queue.submit([encoder.finish()]);
    let read = |copy: &wgpu::Buffer| {
        // Another test's poll may be the one that maps it.
        let (sender, receiver) = std::sync::mpsc::channel();
        copy.map_async(wgpu::MapMode::Read, .., move |outcome| sender.send(outcome).unwrap());
        device.poll(wgpu::PollType::wait_indefinitely()).unwrap();
        receiver.recv().unwrap().unwrap();
        bytemuck::pod_collect_to_vec(&copy.get_mapped_range(..).unwrap())
    };
    copies.iter().map(read).collect()
}
