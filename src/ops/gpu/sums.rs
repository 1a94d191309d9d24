//! Sums over the rows of `(groups, rows, channels)`, in stages, so that no thread adds more than a few hundred values.

use candle_core::{D, Result, Tensor};

use super::{Gpu, Kernel};

/// Enough to keep a large card's memory busy.
const THREADS: usize = 1 << 18;
/// Rows to a thread in the later stages.
const FAN: usize = 96;

/// `Rows` in the kernels.
#[derive(Clone, Copy)]
pub struct Rows {
    pub groups: usize,
    pub rows: usize,
    pub channels: usize,
    pub parts: usize,
}

impl Rows {
    pub fn of(x: &Tensor, groups: usize) -> Result<Self> {
        let channels = x.dim(D::Minus1)?;
        let rows = x.elem_count() / groups / channels;
        let parts = THREADS.div_ceil(groups * channels).clamp(rows.div_ceil(512), rows.div_ceil(16));
        Ok(Self { groups, rows, channels, parts })
    }

    pub fn words(&self) -> [u32; 4] {
        [self.groups, self.rows, self.channels, self.parts].map(|word| word as u32)
    }

    pub fn threads(&self) -> usize {
        self.groups * self.parts * self.channels
    }

    /// Room for so many kinds of result from each thread.
    pub fn partial(&self, gpu: &Gpu, kinds: usize) -> Result<Tensor> {
        gpu.unwritten((self.groups, self.parts, kinds * self.channels))
    }
}

impl Gpu {
    /// `(groups, rows, channels)` to `(groups, channels)`.
    pub fn row_sums(&self, mut values: Tensor) -> Result<Tensor> {
        while let (groups, rows @ 2.., channels) = values.dims3()? {
            let shape = Rows { groups, rows, channels, parts: rows.div_ceil(FAN) };
            let partial = shape.partial(self, 1)?;
            self.launch(Kernel::Sums, shape.threads(), &[&shape.words()], &[&values], &[&partial])?;
            values = partial;
        }
        values.squeeze(1)
    }

    /// The mean and biased variance of each channel, in each of `groups` equal parts of `x`.
    pub fn moments(&self, x: &Tensor, groups: usize) -> Result<(Tensor, Tensor)> {
        let shape = Rows::of(x, groups)?;
        let (partial, channels) = (shape.partial(self, 3)?, shape.channels);
        self.launch(Kernel::CentredSums, shape.threads(), &[&shape.words()], &[x], &[&partial])?;
        let (mean, variance) = (self.unwritten((groups, channels))?, self.unwritten((groups, channels))?);
        let words = [channels as u32, (shape.rows as f32).to_bits()];
        self.launch(Kernel::Moments, groups * channels, &[&words], &[&self.row_sums(partial)?], &[&mean, &variance])?;
        Ok((mean, variance))
    }
}
