//! Where the ops run.

use std::cell::RefCell;
use std::sync::Arc;

use candle_core::{Result, Tensor};
use parking_lot::ReentrantMutex;

use super::gpu::{Backend, Gpu};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeviceKind {
    Cpu,
    Cuda,
    Metal,
}

impl DeviceKind {
    /// The best first.
    pub const ALL: [Self; 3] = [Self::Cuda, Self::Metal, Self::Cpu];

    /// On the command line and in results. It is also that of the Cargo feature.
    pub fn name(self) -> &'static str {
        match self {
            Self::Cpu => "cpu",
            Self::Cuda => "cuda",
            Self::Metal => "metal",
        }
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Cpu => "CPU",
            Self::Cuda => "CUDA",
            Self::Metal => "Metal",
        }
    }

    pub fn is_built_in(self) -> bool {
        match self {
            Self::Cpu => true,
            Self::Cuda => cfg!(feature = "cuda"),
            Self::Metal => cfg!(feature = "metal"),
        }
    }
}

#[derive(Clone)]
pub struct Device {
    pub kind: DeviceKind,
    /// The hardware's own. The CPU has none.
    pub name: String,
    gpu: Option<Gpu>,
}

thread_local! {
    static RUNNING: RefCell<Option<Gpu>> = const { RefCell::new(None) };
}

/// The GPU that this thread is running on, if the tensor is there.
pub(super) fn gpu_of(tensor: &Tensor) -> Option<Gpu> {
    RUNNING.with_borrow(|gpu| gpu.as_ref().filter(|gpu| gpu.backend.tensors().same_device(tensor.device())).cloned())
}

/// Runs `work` while no other thread uses a GPU. When candle waits for Metal, it forgets the order of whatever another
/// thread has queued meanwhile; and threads should not share a cuBLAS handle.
fn in_turn<T>(tensors: &candle_core::Device, work: impl FnOnce() -> T) -> T {
    static TURN: ReentrantMutex<()> = ReentrantMutex::new(());
    let _turn = (!tensors.is_cpu()).then(|| TURN.lock());
    // Otherwise Metal's command buffers last as long as the thread.
    #[cfg(feature = "metal")]
    let work = || objc2::rc::autoreleasepool(|_| work());
    work()
}

/// The tensor on the CPU. Metal reports a failed command only to those who wait for all of them.
pub fn on_host(tensor: &Tensor) -> Result<Tensor> {
    in_turn(tensor.device(), || {
        tensor.device().synchronize().and_then(|()| tensor.to_device(&candle_core::Device::Cpu))
    })
}

impl Default for Device {
    fn default() -> Self {
        Self::CPU
    }
}

impl Device {
    pub const CPU: Self = Self { kind: DeviceKind::Cpu, name: String::new(), gpu: None };

    pub fn with_backend(kind: DeviceKind, (backend, name): (impl Backend + 'static, String)) -> Self {
        Self { kind, name, gpu: Some(Gpu { backend: Arc::new(backend), mixes_precision: false }) }
    }

    /// Fails if there is no such device here.
    pub fn find(kind: DeviceKind) -> Result<()> {
        match kind {
            #[cfg(feature = "cuda")]
            DeviceKind::Cuda => super::gpu::cuda::find(),
            #[cfg(feature = "metal")]
            DeviceKind::Metal => super::gpu::metal::find(),
            _ => Self::open(kind).map(drop),
        }
    }

    /// Compiles the kernels, but does not test them.
    pub fn open(kind: DeviceKind) -> Result<Self> {
        match kind {
            DeviceKind::Cpu => Ok(Self::CPU),
            #[cfg(feature = "cuda")]
            DeviceKind::Cuda => Ok(Self::with_backend(kind, super::gpu::cuda::Cuda::open()?)),
            #[cfg(feature = "metal")]
            DeviceKind::Metal => Ok(Self::with_backend(kind, super::gpu::metal::Metal::open()?)),
            _ => candle_core::bail!("this build has no {}", kind.title()),
        }
    }

    pub fn is_gpu(&self) -> bool {
        self.gpu.is_some()
    }

    /// Such as "CUDA (NVIDIA H100)".
    pub fn title(&self) -> String {
        if self.name.is_empty() { self.kind.title().into() } else { format!("{} ({})", self.kind.title(), self.name) }
    }

    /// Whether a tensor on one is on the other.
    pub fn is_same(&self, other: &Self) -> bool {
        let address = |device: &Self| device.gpu.as_ref().map(|gpu| Arc::as_ptr(&gpu.backend).addr());
        address(self) == address(other)
    }

    /// The same device with convolutions in bfloat16, where it has those.
    pub fn mixing_precision(&self) -> Self {
        Self { gpu: self.gpu.clone().map(|gpu| Gpu { mixes_precision: true, ..gpu }), ..self.clone() }
    }

    pub fn mixes_precision(&self) -> bool {
        self.gpu.as_ref().is_some_and(|gpu| gpu.mixes_precision)
    }

    /// The tensor on this device. One with no values stays where it is, since a GPU may refuse to allocate nothing.
    pub fn hold(&self, tensor: &Tensor) -> Result<Tensor> {
        match &self.gpu {
            Some(gpu) if tensor.elem_count() > 0 => self.run(|| tensor.contiguous()?.to_device(gpu.backend.tensors())),
            _ => on_host(tensor),
        }
    }

    /// Ops that `work` calls on this thread, on tensors that this device holds, take its forms.
    pub fn run<T>(&self, work: impl FnOnce() -> T) -> T {
        struct Restore(Option<Gpu>);
        impl Drop for Restore {
            fn drop(&mut self) {
                RUNNING.set(self.0.take());
            }
        }
        let _restore = Restore(RUNNING.replace(self.gpu.clone()));
        in_turn(self.gpu.as_ref().map_or(&candle_core::Device::Cpu, |gpu| gpu.backend.tensors()), work)
    }

    /// Waits for what has been asked of it.
    pub fn finish(&self) -> Result<()> {
        self.gpu.iter().try_for_each(|gpu| self.run(|| gpu.backend.tensors().synchronize()))
    }

    /// A GPU gives back the memory that it keeps for reuse, and says how many bytes it could then have.
    pub fn release(&self) -> Result<Option<f64>> {
        self.gpu.as_ref().map(|gpu| self.run(|| gpu.backend.release())).transpose()
    }
}
