//! The vocabulary that networks are stated in, and the geometry that follows from a statement.

use std::sync::OnceLock;

use candle_core::{Device, Tensor};
use nalgebra::Matrix3;

use crate::base::Result;
use crate::ops::Window;
use crate::volume::{Grid, Vector, affine_from_parts};

/// A `name` is the prefix of the layer's tensors: `name.weight`, `name.bias` and so on.
#[derive(Clone, Debug)]
pub enum Layer {
    Conv {
        name: String,
        inputs: usize,
        outputs: usize,
        window: Window,
        bias: bool,
    },
    InstanceNorm,
    BatchNorm {
        name: String,
        channels: usize,
    },
    /// A slope of 0 is the plain ReLU.
    Relu {
        slope: f32,
    },
    MaxPool(Window),
    /// Names the values at this point, for explanations.
    Tap(String),
    /// `shortcut(x) + branch(x)`. An empty shortcut is `x` itself.
    Residual {
        branch: Vec<Layer>,
        shortcut: Vec<Layer>,
    },
    /// `x + γ · out(attention(query(x), key(x), value(x)))`.
    Attention {
        name: String,
        channels: usize,
    },
    GlobalAverage,
    /// In PyTorch's order: channel, x, y, z.
    Flatten,
    /// `quiet` weights start at N(0, 0.01) with zero bias, the others as in PyTorch.
    Linear {
        name: String,
        inputs: usize,
        outputs: usize,
        quiet: bool,
    },
    LayerNorm {
        name: String,
        features: usize,
    },
    /// Adds what `encoder` makes of the age's row of [`age_table`], if there is an age.
    AddAge {
        encoder: Vec<Layer>,
    },
    /// Adds the age's row of `name.weight`, if there is an age.
    AddAgeOffsets {
        name: String,
        outputs: usize,
    },
    /// Adds the age, from 0 to 1, as one more feature.
    AppendAge,
    /// In training, drops this share of the values and scales up the others.
    Dropout {
        share: f32,
    },
}

impl Layer {
    pub const RELU: Self = Self::Relu { slope: 0.0 };

    pub fn conv(name: String, [inputs, outputs]: [usize; 2], window: Window, bias: bool) -> Self {
        Self::Conv { name, inputs, outputs, window, bias }
    }

    pub fn linear(name: &str, [inputs, outputs]: [usize; 2]) -> Self {
        Self::Linear { name: name.into(), inputs, outputs, quiet: false }
    }

    /// The four 1³ convolutions of an attention layer: query, key, value and out.
    pub fn attention_convs(name: &str, channels: usize) -> [Self; 4] {
        let (inward, outward) = ([channels, (channels / 8).max(1)], [(channels / 8).max(1), channels]);
        [("query", inward), ("key", inward), ("value", inward), ("out", outward)]
            .map(|(part, channels)| Self::conv(format!("{name}.{part}"), channels, Window::new(1), false))
    }
}

/// Half-years from 0 to 119½.
pub const AGE_ROWS: usize = 240;
pub const AGE_FEATURES: usize = 512;

/// An age's row, if it is that of an adult. Halves round to even, as in Python.
pub fn age_row(years: f64) -> Option<u32> {
    let row = (2.0 * years).round_ties_even();
    (years >= 18.0 && row < AGE_ROWS as f64).then_some(row as u32)
}

/// A row as a share of the whole range of ages.
pub fn age_share(row: u32) -> f32 {
    row as f32 / AGE_ROWS as f32
}

/// Sines and cosines of the row number, interleaved.
pub fn age_table() -> Result<Tensor> {
    static VALUES: OnceLock<Vec<f32>> = OnceLock::new();
    let value = |index: usize| {
        let (row, feature) = (index / AGE_FEATURES, index % AGE_FEATURES);
        let angle = row as f64 * 10_000f64.powf(-((feature & !1) as f64) / AGE_FEATURES as f64);
        (if feature % 2 == 0 { angle.sin() } else { angle.cos() }) as f32
    };
    let values = VALUES.get_or_init(|| (0..AGE_ROWS * AGE_FEATURES).map(value).collect());
    Ok(Tensor::from_slice(values, (AGE_ROWS, AGE_FEATURES), &Device::Cpu)?)
}

/// A named point of a network, and where its cells lie among the input's voxels.
#[derive(Clone, Debug, PartialEq)]
pub struct Tap {
    pub name: String,
    pub shape: [usize; 3],
    /// The centre of the first cell's receptive field, along each side.
    pub first: f64,
    pub stride: usize,
    /// There is an attention layer between it and the tap before.
    pub attends: bool,
}

impl Tap {
    pub fn grid(&self, input: &Grid) -> Grid {
        let voxel_from_cell = affine_from_parts(Matrix3::identity() * self.stride as f64, Vector::repeat(self.first));
        Grid { shape: self.shape, world_from_voxel: input.world_from_voxel * voxel_from_cell }
    }

    fn walk(&mut self, layers: &[Layer], found: &mut Vec<Tap>) -> Result<()> {
        for layer in layers {
            match layer {
                Layer::Conv { window, .. } | Layer::MaxPool(window) => {
                    self.shape = window.output(self.shape)?;
                    self.first += self.stride as f64 * (window.reach() as f64 / 2.0 - window.padding as f64);
                    self.stride *= window.stride;
                }
                Layer::Residual { branch, .. } => self.walk(branch, found)?,
                Layer::Tap(name) => {
                    found.push(Tap { name: name.clone(), attends: std::mem::take(&mut self.attends), ..*self })
                }
                Layer::Attention { .. } => self.attends = true,
                _ => {}
            }
        }
        Ok(())
    }
}

/// Every tap, in order, for an input of `shape`; and the shape of the last map.
pub fn taps(layers: &[Layer], shape: [usize; 3]) -> Result<(Vec<Tap>, [usize; 3])> {
    let (mut place, mut found) =
        (Tap { name: String::new(), shape, first: 0.0, stride: 1, attends: false }, Vec::new());
    place.walk(layers, &mut found)?;
    Ok((found, place.shape))
}
