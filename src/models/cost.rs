//! What a network asks of a machine, counted from its layers.

use super::Layer;
use crate::base::Result;
use crate::ops::{Conv, Window};

/// Counts of `f32` values and of multiply-adds. All but those for the weights are for one scan.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    pub weights: f64,
    /// The most that one convolution's weights swell to while it runs.
    pub transformed_weights: f64,
    /// What a training pass keeps for its backward half.
    pub kept: f64,
    /// The largest map, whose gradient lies beside everything that is kept.
    pub largest: f64,
    /// In a forward pass, by the method that each op would choose.
    pub arithmetic: f64,
}

#[derive(Clone, Copy)]
struct Map {
    sides: [usize; 3],
    channels: usize,
}

impl Map {
    fn voxels(&self) -> f64 {
        self.sides.iter().product::<usize>() as f64
    }

    fn values(&self) -> f64 {
        self.voxels() * self.channels as f64
    }
}

impl Cost {
    pub fn of(layers: &[Layer], input: [usize; 3], batch: usize) -> Result<Self> {
        let mut cost = Self { weights: super::weights::count(layers) as f64, ..Self::default() };
        let start = Map { sides: input, channels: 1 };
        match layers {
            // The executor folds these into two channels.
            [
                Layer::Conv { window, .. },
                Layer::InstanceNorm,
                _,
                Layer::MaxPool(_),
                Layer::Conv { bias: true, .. },
                ..,
            ] if *window == Window::new(1) => cost.walk(&layers[1..], Map { channels: 2, ..start }, batch)?,
            _ => cost.walk(layers, start, batch)?,
        };
        Ok(cost)
    }

    fn walk(&mut self, layers: &[Layer], mut map: Map, batch: usize) -> Result<Map> {
        for (index, layer) in layers.iter().enumerate() {
            match *layer {
                Layer::Conv { outputs, window, .. } => {
                    let (arithmetic, weights) = Conv::cost(batch, map.sides, [map.channels, outputs], window)?;
                    self.arithmetic += arithmetic as f64 / batch as f64;
                    self.transformed_weights = self.transformed_weights.max(weights as f64);
                    // What a ReLU gave is computed again.
                    let follows_relu = matches!(layers[..index], [.., Layer::Relu { .. }]);
                    self.kept += if follows_relu { 0.0 } else { map.values() };
                    map = Map { sides: window.output(map.sides)?, channels: outputs };
                }
                Layer::InstanceNorm | Layer::BatchNorm { .. } => self.kept += map.values(),
                Layer::MaxPool(window) => {
                    map.sides = window.output(map.sides)?;
                    self.kept += 2.0 * map.values();
                }
                Layer::Residual { ref branch, ref shortcut } => {
                    self.walk(shortcut, map, batch)?;
                    map = self.walk(branch, map, batch)?;
                }
                Layer::Attention { .. } => {
                    self.arithmetic += map.values() * (map.voxels() / 4.0 + map.channels as f64 / 2.0);
                    self.kept += 2.5 * map.values();
                }
                _ => {}
            }
            self.largest = self.largest.max(map.values());
        }
        Ok(map)
    }
}
