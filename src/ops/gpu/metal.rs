//! Launching on Metal, in the same queue as candle's own ops.

use std::collections::HashMap;

use candle_core::metal_backend::{MetalDevice, MetalStorage};
use candle_core::op::BackpropOp;
use candle_core::{DType, Device, Error, Result, Shape, Storage, Tensor};
use candle_metal_kernels::metal::{Buffer, ComputeCommandEncoder, ComputePipeline};
use objc2_metal::{MTLCompileOptions, MTLDevice, MTLMathMode, MTLResourceOptions, MTLSize};
use parking_lot::Mutex;
use rayon::prelude::*;

use super::{Backend, GROUP, Kernel, Launch, Pool};

pub struct Metal {
    tensors: Device,
    device: MetalDevice,
    pipelines: HashMap<Kernel, ComputePipeline>,
    pool: Mutex<Pool<Buffer>>,
}

fn compile(device: &MetalDevice, kernel: Kernel) -> Result<ComputePipeline> {
    let ((text, name, _), options) = (kernel.msl()?, MTLCompileOptions::new());
    // Fast math could turn `(x - mean) · scale` into two products, which loses a small spread about a large mean.
    options.setMathMode(MTLMathMode::Safe);
    let library = device.new_library_with_source(&text, Some(&options)).map_err(Error::msg)?;
    let function = library.get_function(&name, None).map_err(Error::msg)?;
    device.new_compute_pipeline_state_with_function(&function).map_err(Error::msg)
}

pub fn find() -> Result<()> {
    // candle makes a residency set, and panics where there are none.
    if !objc2::available!(macos = 15.0) {
        candle_core::bail!("it needs macOS 15 or later");
    }
    if candle_metal_kernels::metal::Device::all().is_empty() {
        candle_core::bail!("this Mac has none");
    }
    Ok(())
}

impl Metal {
    /// The first GPU, and its name.
    pub fn open() -> Result<(Self, String)> {
        find()?;
        let tensors = Device::new_metal(0)?;
        let device = tensors.as_metal_device()?.clone();
        let compiled = Kernel::all().into_par_iter().map(|kernel| Ok((kernel, compile(&device, kernel)?)));
        let (pipelines, name) = (compiled.collect::<Result<_>>()?, device.metal_device().as_ref().name().to_string());
        Ok((Self { tensors, device, pipelines, pool: Mutex::default() }, name))
    }

    /// Past its working set, Metal does not refuse an allocation: it swaps, or drops commands.
    fn room(&self) -> usize {
        self.device.recommended_max_working_set_size().saturating_sub(self.device.current_allocated_size())
    }

    /// Commands hold on to their buffers until they have run.
    fn make_room(&self, pool: &mut Pool<Buffer>) -> Result<usize> {
        self.device.wait_until_completed()?;
        pool.drop_idle();
        Ok(self.room())
    }
}

impl Backend for Metal {
    fn tensors(&self) -> &Device {
        &self.tensors
    }

    fn unwritten(&self, shape: Shape) -> Result<Tensor> {
        let make = |pool: &mut Pool<Buffer>, bytes: usize| {
            if bytes > self.room() && bytes > self.make_room(pool)? {
                candle_core::bail!("it is out of memory");
            }
            // candle's encoder sets the barriers, as it does for its own buffers.
            let options = MTLResourceOptions::StorageModePrivate | MTLResourceOptions::HazardTrackingModeUntracked;
            self.device.metal_device().new_buffer(bytes, options).map_err(|_| Error::msg("it is out of memory"))
        };
        let buffer = self.pool.lock().take(4 * shape.elem_count(), make)?;
        let storage = MetalStorage::new(buffer, self.device.clone(), shape.elem_count(), DType::F32);
        Ok(Tensor::from_storage(Storage::Metal(storage), shape, BackpropOp::none(), false))
    }

    fn launch(&self, &Launch { kernel, threads, parameters, inputs, outputs }: &Launch) -> Result<()> {
        let buffer = |tensor: &&Tensor| {
            let (storage, layout) = tensor.storage_and_layout();
            let Storage::Metal(storage) = &*storage else { candle_core::bail!("{kernel:?} needs tensors on Metal") };
            Ok((storage.buffer().clone(), 4 * layout.start_offset()))
        };
        let buffers = inputs.iter().chain(outputs).map(buffer).collect::<Result<Vec<_>>>()?;
        let (pipeline, guard) = (&self.pipelines[&kernel], self.device.command_encoder()?);
        let encoder: &ComputeCommandEncoder = guard.as_ref();
        encoder.set_compute_pipeline_state(pipeline);
        encoder.set_bytes(0, &parameters);
        for (index, (buffer, offset)) in buffers.iter().enumerate() {
            if index < inputs.len() {
                encoder.set_input_buffer(index + 1, Some(buffer), *offset);
            } else {
                encoder.set_output_buffer(index + 1, Some(buffer), *offset);
            }
        }
        encoder.set_bytes(buffers.len() + 1, &[0u32; 16]);
        let (group, line) =
            (GROUP.min(pipeline.max_total_threads_per_threadgroup()), |width| MTLSize { width, height: 1, depth: 1 });
        encoder.dispatch_thread_groups(line(threads.div_ceil(group)), line(group));
        Ok(())
    }

    /// Small, since the matrix products' results come from candle's pool.
    fn scratch(&self) -> usize {
        1 << 24
    }

    fn release(&self) -> Result<f64> {
        Ok(self.make_room(&mut self.pool.lock())? as f64)
    }
}
