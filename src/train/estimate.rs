//! What a training will ask of this machine.

use std::sync::OnceLock;
use std::time::Instant;

use candle_core::{DType, Tensor};

use crate::anatomy::Skull;
use crate::base::Result;
use crate::models::{Cost, Description};
use crate::ops::{Conv, Device, DeviceKind, Window};

#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    /// Bytes at the peak of a step.
    pub memory: f64,
    /// The same for each scan in the batch.
    pub memory_a_scan: f64,
    pub step_seconds: f64,
    /// For all folds, with validation.
    pub training_seconds: f64,
    /// If no scan is in the cache yet.
    pub preparing_seconds: f64,
    /// On the disk.
    pub cache_bytes: f64,
    pub model_bytes: f64,
}

/// How much of each thing a plan holds.
pub struct Work {
    pub batch: usize,
    /// Values that the optimiser remembers for each weight.
    pub memories: usize,
    pub steps: usize,
    pub scored_scans: usize,
    pub scans: usize,
    pub raw_scans: usize,
    pub folds: usize,
}

/// Multiply-adds a second, measured once on a small convolution.
fn speed(device: &Device) -> Result<f64> {
    static SPEEDS: [OnceLock<f64>; DeviceKind::ALL.len()] = [const { OnceLock::new() }; _];
    const SIDE: usize = 36;
    let known = &SPEEDS[device.kind as usize];
    if let Some(&speed) = known.get() {
        return Ok(speed);
    }
    let ones = |shape: &[usize]| device.hold(&Tensor::ones(shape, DType::F32, &candle_core::Device::Cpu)?);
    let window = Window::new(3).padding(1);
    let (conv, x) = (Conv::new(&ones(&[64, 64, 3, 3, 3])?, None, window)?, ones(&[1, SIDE, SIDE, SIDE, 64])?);
    let mut quickest = f64::MAX;
    for _ in 0..6 {
        let start = Instant::now();
        device.run(|| conv.forward(&x)).and_then(|_| device.finish())?;
        quickest = quickest.min(start.elapsed().as_secs_f64());
    }
    let arithmetic = Conv::cost(1, [SIDE; 3], [64; 2], window)?.0 as f64;
    Ok(*known.get_or_init(|| arithmetic / quickest))
}

/// Bytes that this process could have on a device, within its container's limit if it has one.
pub fn free_memory(device: &Device) -> Result<f64> {
    if let Some(bytes) = device.release()? {
        return Ok(bytes);
    }
    // Where the system does not say, nothing is refused.
    let Ok(mut system) = sysinfo::System::new() else { return Ok(f64::MAX) };
    system.refresh_memory();
    let allowed = system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory.saturating_sub(limits.rss));
    Ok(if system.total_memory() == 0 { f64::MAX } else { system.available_memory().min(allowed) as f64 })
}

impl Estimate {
    pub(super) fn new(description: &Description, work: &Work, device: &Device) -> Result<Self> {
        /// The program itself, in bytes.
        const OWN_MEMORY: f64 = 1.5e8;
        /// In multiply-adds: a pass over a value in memory, and registering a scan.
        const VALUE: f64 = 100.0;
        const REGISTRATION: f64 = 8e10;
        let (grid, input) = (description.recipe.grid().voxel_count() as f64, description.recipe.input_grid());
        let cost = Cost::of(&description.layers()?, input.shape, work.batch)?;
        let (cpu_speed, speed) = (speed(&Device::CPU)?, speed(device)?);
        // A GPU writes nothing over its input, and needs scratch for its products.
        let (gradients, fixed) = if device.is_gpu() { (2.0, 1e9) } else { (0.7, OWN_MEMORY) };
        let (batch, copies) = (work.batch as f64, 2.0 + work.memories as f64);
        let memory_a_scan = 4.0 * (cost.kept + gradients * cost.largest + 3.0 * input.voxel_count() as f64);
        let forward = (cost.arithmetic + VALUE * cost.kept) / speed;
        let (computing, loading) =
            (batch * 3.0 * forward + VALUE * copies * cost.weights / speed, batch * VALUE * grid / cpu_speed);
        let step_seconds = if device.is_gpu() { computing.max(loading) } else { computing + loading };
        // The zeros around a brain take no room in the cache.
        let filled = if description.recipe.skull == Skull::Removed { 0.3 } else { 1.0 };
        Ok(Self {
            memory: fixed + 4.0 * (copies * cost.weights + 2.0 * cost.transformed_weights) + batch * memory_a_scan,
            memory_a_scan,
            step_seconds,
            training_seconds: work.steps as f64 * step_seconds + work.scored_scans as f64 * forward,
            preparing_seconds: (work.raw_scans as f64 * REGISTRATION + work.scans as f64 * 20.0 * VALUE * grid)
                / cpu_speed,
            cache_bytes: 4.0 * work.scans as f64 * grid * filled,
            model_bytes: 4.0 * work.folds as f64 * copies * cost.weights,
        })
    }
}

pub fn bytes_text(bytes: f64) -> String {
    if bytes < 0.95e9 { format!("{:.0} MB", (bytes / 1e7).ceil() * 10.0) } else { format!("{:.1} GB", bytes / 1e9) }
}

pub fn duration_text(seconds: f64) -> String {
    match seconds {
        ..9.5 => format!("{:.1} s", seconds),
        9.5..90.0 => format!("{seconds:.0} s"),
        90.0..5400.0 => format!("{:.0} min", seconds / 60.0),
        5400.0..172_800.0 => format!("{:.1} h", seconds / 3600.0),
        _ => format!("{:.1} days", seconds / 86_400.0),
    }
}
