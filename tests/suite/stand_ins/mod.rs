//! GPUs that are not there: the GPU's forms on CPU tensors, with each kernel run some other way.

mod adapter;
mod compiled;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use candle_core::{CpuStorage, InplaceOp1, Layout, Result, Shape, Tensor};
use sulcus::ops::gpu::{Backend, Kernel, Launch};
use sulcus::ops::{Device, DeviceKind, with_floats};

/// Runs a kernel on the values of its inputs and then its outputs, and gives the outputs.
pub type Runner = fn(&Launch, &[Vec<f32>]) -> Vec<Vec<f32>>;
/// The WGSL, on a graphics adapter.
pub const ADAPTER: Runner = adapter::run;
/// naga's translation, which is what Metal and CUDA compile, as C++ with every access checked.
pub const COMPILED: Runner = compiled::run;

#[derive(Clone)]
pub struct StandIn {
    pub runner: Runner,
    pub scratch: usize,
    /// It runs out of memory after so many more tensors.
    pub allocations_left: Arc<AtomicUsize>,
    /// This kernel's results are a little wrong.
    pub faulty: Option<Kernel>,
}

impl StandIn {
    /// Its scratch is so small that most work is cut into pieces.
    pub fn new(runner: Runner) -> Self {
        let allocations_left = Arc::new(usize::MAX.into());
        Self { runner, scratch: 12_000, allocations_left, faulty: None }
    }

    pub fn device(&self) -> Device {
        Device::with_backend(DeviceKind::Metal, (self.clone(), "stand-in".into()))
    }
}

struct Fill(Vec<f32>);

impl InplaceOp1 for Fill {
    fn name(&self) -> &'static str {
        "fill"
    }

    fn cpu_fwd(&self, storage: &mut CpuStorage, layout: &Layout) -> Result<()> {
        let CpuStorage::F32(values) = storage else { panic!("kernels write f32") };
        values[layout.start_offset()..][..self.0.len()].copy_from_slice(&self.0);
        Ok(())
    }
}

impl Backend for StandIn {
    fn tensors(&self) -> &candle_core::Device {
        &candle_core::Device::Cpu
    }

    /// NaN shows any value that a kernel leaves out.
    fn unwritten(&self, shape: Shape) -> Result<Tensor> {
        if self.allocations_left.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(1)).is_err()
        {
            candle_core::bail!("it is out of memory");
        }
        Tensor::from_vec(vec![f32::NAN; shape.elem_count()], shape, self.tensors())
    }

    fn launch(&self, launch: &Launch) -> Result<()> {
        let tensors = [launch.inputs, launch.outputs].concat();
        let storages: Vec<_> =
            tensors.iter().map(|tensor| (&raw const *tensor.storage_and_layout().0).addr()).collect();
        for output in &storages[launch.inputs.len()..] {
            assert_eq!(storages.iter().filter(|&other| other == output).count(), 1, "Metal's buffers may not alias");
        }
        assert!(launch.threads > 0 && tensors.iter().all(|tensor| tensor.elem_count() > 0), "CUDA refuses empty work");
        let buffers = tensors.iter().map(|tensor| with_floats(tensor, <[f32]>::to_vec)).collect::<Result<Vec<_>>>()?;
        for (output, mut values) in launch.outputs.iter().zip((self.runner)(launch, &buffers)) {
            values.iter_mut().step_by(2).filter(|_| self.faulty == Some(launch.kernel)).for_each(|value| *value *= 1.1);
            output.inplace_op1(&Fill(values))?;
        }
        Ok(())
    }

    fn scratch(&self) -> usize {
        self.scratch
    }

    fn release(&self) -> Result<f64> {
        Ok(8e9)
    }
}

/// Makes a test of each `fn(&Device)` for each device that is compiled in, and for both stand-ins.
macro_rules! on_every_device {
    ($($name:ident),* $(,)?) => {
        $crate::stand_ins::on_every_device!(cpu, [], Device::CPU, $($name)*);
        $crate::stand_ins::on_every_device!(wgsl, [#[ignore = "needs a graphics adapter"]], StandIn::new(ADAPTER).device(), $($name)*);
        $crate::stand_ins::on_every_device!(translated, [#[ignore = "needs g++ with AddressSanitizer"]], StandIn::new(COMPILED).device(), $($name)*);
        #[cfg(feature = "cuda")]
        $crate::stand_ins::on_every_device!(cuda, [], real(DeviceKind::Cuda), $($name)*);
        #[cfg(feature = "metal")]
        $crate::stand_ins::on_every_device!(metal, [], real(DeviceKind::Metal), $($name)*);
    };
    ($module:ident, $attributes:tt, $device:expr, $($name:ident)*) => {
        mod $module {
            #[allow(unused_imports, reason = "each device uses a few")]
            use {sulcus::ops::{Device, DeviceKind}, $crate::stand_ins::*};
            $($crate::stand_ins::on_every_device!(@one $attributes, $device, $name);)*
        }
    };
    (@one [$(#[$attribute:meta])*], $device:expr, $name:ident) => {
        #[test]
        $(#[$attribute])*
        fn $name() {
            let device = $device;
            device.run(|| super::$name(&device));
        }
    };
}
pub(crate) use on_every_device;

/// The GPU itself, whatever its self-test would say.
#[cfg(any(feature = "cuda", feature = "metal"))]
pub fn real(kind: DeviceKind) -> Device {
    static DEVICE: std::sync::OnceLock<Device> = std::sync::OnceLock::new();
    DEVICE.get_or_init(|| Device::open(kind).unwrap()).clone()
}
