use candle_core::Result;

/// A cubic kernel sliding over a volume.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Window {
    pub size: usize,
    pub stride: usize,
    pub padding: usize,
    pub dilation: usize,
}

impl Window {
    pub const fn new(size: usize) -> Self {
        Self { size, stride: 1, padding: 0, dilation: 1 }
    }

    pub const fn stride(self, stride: usize) -> Self {
        Self { stride, ..self }
    }

    pub const fn padding(self, padding: usize) -> Self {
        Self { padding, ..self }
    }

    pub const fn dilation(self, dilation: usize) -> Self {
        Self { dilation, ..self }
    }

    /// From the first tap to the last, in voxels.
    pub const fn reach(&self) -> usize {
        self.dilation * (self.size - 1)
    }

    pub const fn taps(&self) -> usize {
        self.size.pow(3)
    }

    /// A tap's index along each side, in PyTorch's scan order.
    pub const fn place(&self, tap: usize) -> [usize; 3] {
        [tap / self.size / self.size, tap / self.size % self.size, tap % self.size]
    }

    pub fn output(&self, input: [usize; 3]) -> Result<[usize; 3]> {
        if input.iter().any(|side| side + 2 * self.padding <= self.reach()) {
            candle_core::bail!("{self:?} does not fit in {input:?}");
        }
        Ok(input.map(|side| (side + 2 * self.padding - self.reach() - 1) / self.stride + 1))
    }

    /// The inputs under so many outputs in a row.
    pub const fn covered(&self, outputs: usize) -> usize {
        (outputs - 1) * self.stride + self.reach() + 1
    }

    /// The first of each tile of `side` outputs. A dilated tile lies on one sub-lattice, between others.
    pub fn tile_starts(&self, side: usize, outputs: usize) -> Vec<usize> {
        (0..outputs).filter(|at| at % (side * self.dilation) < self.dilation).collect()
    }

    /// The input index under one tap of one output, unless it lies in the padding.
    #[inline(always)]
    pub fn source(&self, output: usize, tap: usize, side: usize) -> Option<usize> {
        (output * self.stride + tap * self.dilation).checked_sub(self.padding).filter(|&index| index < side)
    }
}
