//! Launching on CUDA, in the same stream as candle's own ops and cuBLAS.

mod mixed;

use std::collections::HashMap;

use candle_core::cuda::cudarc::driver::{
    CudaContext, CudaFunction, DevicePtr, DeviceRepr, LaunchConfig, PushKernelArg, result, sys,
};
use candle_core::cuda::cudarc::nvrtc::{self, CompileOptions, Ptx};
use candle_core::{CudaDevice, DType, Device, Error, Result, Shape, Storage, Tensor};
use rayon::prelude::*;

use super::{Backend, GROUP, Kernel, Launch, Product, Words};
use crate::ops::Geometry;

pub struct Cuda {
    tensors: Device,
    device: CudaDevice,
    functions: HashMap<Kernel, CudaFunction>,
}

// SAFETY: it is plain words, laid out as the kernels' `Parameters`.
unsafe impl DeviceRepr for Words {}

/// For the oldest cards that NVRTC knows. The driver compiles that for the card at hand, and keeps the result.
pub fn compile(kernel: Kernel) -> Result<Ptx> {
    // Metal's attributes are unknown here, which would be a warning each.
    let options = ["--std=c++17", "--device-as-default-execution-space", "--disable-warnings"].map(String::from).into();
    nvrtc::compile_ptx_with_opts(kernel.cuda()?, CompileOptions { options, ..Default::default() })
        .map_err(|error| Error::msg(format!("{kernel:?} does not compile: {error}")))
}

fn memory_pool(device: &CudaDevice) -> Result<Option<sys::CUmemoryPool>> {
    let context = device.cuda_stream().context().clone();
    // SAFETY: the device is the live context's.
    Ok(context.has_async_alloc().then(|| unsafe { result::device::get_mem_pool(context.cu_device()) }).transpose()?)
}

pub fn find() -> Result<()> {
    match CudaContext::device_count() {
        Ok(1..) => Ok(()),
        Ok(_) => candle_core::bail!("the driver sees no GPU"),
        Err(error) => candle_core::bail!("the driver gives {:?}", error.0),
    }
}

impl Cuda {
    /// The first visible GPU, and its name.
    pub fn open() -> Result<(Self, String)> {
        // The usual device has a stream for each thread, and a tensor is used by several.
        let tensors = Device::new_cuda_with_stream(0)?;
        let device = tensors.as_cuda_device()?.clone();
        // SAFETY: everything runs in that one stream, so it is in order without events.
        unsafe { device.disable_event_tracking() };
        if let Some(pool) = memory_pool(&device)? {
            // Otherwise the driver gives back all idle memory whenever a result is read, and each pass asks anew.
            let (threshold, mut most) = (sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, u64::MAX);
            // SAFETY: that attribute is a `u64`.
            unsafe { result::mem_pool::set_attribute(pool, threshold, (&raw mut most).cast()) }?;
        }
        let context = device.cuda_stream().context().clone();
        let load = |kernel| Ok((kernel, context.load_module(compile(kernel)?)?.load_function(Kernel::CUDA_ENTRY)?));
        let functions = Kernel::all().into_par_iter().map(load).collect::<Result<_>>()?;
        Ok((Self { tensors, device, functions }, context.name()?))
    }
}

impl Backend for Cuda {
    fn tensors(&self) -> &Device {
        &self.tensors
    }

    fn unwritten(&self, shape: Shape) -> Result<Tensor> {
        // SAFETY: a kernel writes each value before anything reads it.
        unsafe { Tensor::empty(shape, DType::F32, &self.tensors) }
    }

    fn launch(&self, &Launch { kernel, threads, parameters, inputs, outputs }: &Launch) -> Result<()> {
        let stream = self.device.cuda_stream();
        let address = |tensor: &&Tensor| {
            let (storage, layout) = tensor.storage_and_layout();
            let Storage::Cuda(storage) = &*storage else { candle_core::bail!("{kernel:?} needs tensors on CUDA") };
            Ok(storage.as_cuda_slice::<f32>()?.device_ptr(&stream).0 + 4 * layout.start_offset() as u64)
        };
        let addresses = inputs.iter().chain(outputs).map(address).collect::<Result<Vec<_>>>()?;
        let mut builder = stream.launch_builder(&self.functions[&kernel]);
        builder.arg(&parameters);
        addresses.iter().for_each(|address| _ = builder.arg(address));
        let (grid_dim, block_dim) = ((threads.div_ceil(GROUP) as u32, 1, 1), (GROUP as u32, 1, 1));
        // SAFETY: the arguments are those of `Kernel::cuda`, and a tensor is freed in the same stream, after its use.
        unsafe { builder.launch(LaunchConfig { grid_dim, block_dim, shared_mem_bytes: 0 }) }?;
        Ok(())
    }

    fn scratch(&self) -> usize {
        1 << 26
    }

    fn release(&self) -> Result<f64> {
        self.tensors.synchronize()?;
        if let Some(pool) = memory_pool(&self.device)? {
            // SAFETY: it is the device's pool.
            unsafe { result::mem_pool::trim_to(pool, 0) }?;
        }
        Ok(self.device.cuda_stream().context().mem_get_info()?.0 as f64)
    }

    fn mixed_product(&self, product: Product, geometry: &Geometry, operands: [&Tensor; 2]) -> Option<Result<Tensor>> {
        mixed::suits(geometry).then(|| mixed::product(&self.device, product, geometry, operands))
    }
}
