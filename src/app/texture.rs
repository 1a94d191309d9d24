//! Volumes in the form that the shader samples.

use std::sync::Arc;

use half::f16;
use half::slice::HalfFloatSliceExt;
use rayon::prelude::*;

use crate::volume::{Blend, Grid, Volume};

/// Half a gigabyte of texture. A larger scan is averaged down for display, and is still scored whole.
const MOST_TEXELS: f64 = (1u64 << 28) as f64;

/// Texels hold `(value - offset) / unit`, since 16-bit floats have little range and eleven bits.
pub struct Texture {
    pub grid: Grid,
    pub channels: usize,
    pub texels: Vec<f16>,
    pub offset: f32,
    pub unit: f32,
}

impl Texture {
    pub fn new<T: Blend>(volume: &Volume<T>, offset: f32, unit: f32) -> Arc<Self> {
        const CHUNK: usize = 4096;
        let values: &[f32] = bytemuck::cast_slice(volume.data());
        let mut texels: Vec<f16> = bytemuck::zeroed_vec(values.len());
        let (largest, per_unit) = (f16::MAX.to_f32(), 1.0 / unit.max(f32::MIN_POSITIVE));
        texels.par_chunks_mut(CHUNK).zip(values.par_chunks(CHUNK)).for_each_with(
            vec![0.0; CHUNK],
            |scaled, (texels, values)| {
                scaled
                    .iter_mut()
                    .zip(values)
                    .for_each(|(out, value)| *out = ((value - offset) * per_unit).clamp(-largest, largest));
                texels.convert_from_f32_slice(&scaled[..values.len()]);
            },
        );
        Arc::new(Self { grid: *volume.grid(), channels: size_of::<T>() / size_of::<f32>(), texels, offset, unit })
    }

    /// The same for a volume that may be larger than the graphics adapter takes.
    pub fn fitted(volume: &Volume, offset: f32, unit: f32, longest_side: usize) -> Arc<Self> {
        let (grid, spacing) = (volume.grid(), volume.grid().spacing());
        let too_long = (0..3).filter(|&axis| grid.shape[axis] > longest_side);
        let for_sides = too_long.map(|axis| spacing[axis] * grid.shape[axis] as f64 / (longest_side - 1) as f64);
        let excess = grid.voxel_count() as f64 / MOST_TEXELS;
        let for_memory = (excess > 1.0).then(|| (grid.voxel_volume() * excess).cbrt());
        match for_sides.chain(for_memory).reduce(f64::max) {
            Some(coarser) => Self::new(&volume.shrunk(coarser), offset, unit),
            None => Self::new(volume, offset, unit),
        }
    }

    pub fn texel_value(&self, value: f32) -> f32 {
        (value - self.offset) / self.unit.max(f32::MIN_POSITIVE)
    }
}
