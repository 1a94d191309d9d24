use super::Window;

/// The shapes of a convolution or a pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Geometry {
    pub batch: usize,
    pub input: [usize; 3],
    pub output: [usize; 3],
    pub inputs: usize,
    pub outputs: usize,
    pub window: Window,
}

impl Geometry {
    /// In the sum that makes one output.
    pub fn terms(&self) -> usize {
        self.window.taps() * self.inputs
    }

    pub fn output_voxels(&self) -> usize {
        self.batch * self.output.iter().product::<usize>()
    }

    /// At stride 1 the input's gradient is a convolution too. With few inputs, its results would not fill a vector.
    pub fn reversed(&self) -> Option<Self> {
        let Self { batch, input, output, inputs, outputs, window } = *self;
        let padding = window.reach().checked_sub(window.padding).filter(|_| window.stride == 1 && inputs >= 4)?;
        Some(Self {
            batch,
            input: output,
            output: input,
            inputs: outputs,
            outputs: inputs,
            window: window.padding(padding),
        })
    }
}
