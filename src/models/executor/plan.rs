//! From layers to steps: binding the weights, and fusing neighbours.

use std::sync::Arc;

use candle_core::Tensor;

use super::dense::{AddAge, AppendAge, Dropout, Flatten, GlobalAverage, LayerNorm, Linear};
use super::folded_stem::FoldedStem;
use super::spatial::{Activate, Attention, Convolve, Residual, Tap};
use super::{Network, Step};
use crate::base::{Error, Result};
use crate::fail;
use crate::models::{Layer, Weights, age_table};
use crate::ops::{Activation, Conv, Input, Norm, Window};

pub struct Planner<'a> {
    pub weights: &'a Weights,
    pub prefix: &'a str,
}

impl Planner<'_> {
    fn full(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }

    fn tensor(&self, name: &str, part: &str) -> Result<Tensor> {
        let name = format!("{}.{part}", self.full(name));
        self.weights.get(&name).cloned().ok_or_else(|| Error::Failed(format!("the tensor {name} is missing")))
    }

    pub fn network(&self, mut layers: &[Layer]) -> Result<Network> {
        let (all, mut steps) = (layers, Vec::new());
        while !layers.is_empty() {
            let follows_conv = matches!(all[..all.len() - layers.len()], [.., Layer::Conv { .. }]);
            steps.push(self.next_step(&mut layers, if follows_conv { Input::Spent } else { Input::Kept })?);
        }
        Ok(Network(steps))
    }

    fn next_step(&self, layers: &mut &[Layer], input: Input) -> Result<Arc<dyn Step>> {
        if let Some(stem) = self.folded_stem(layers)? {
            return Ok(Arc::new(stem));
        }
        if let Some(activation) = self.activation(layers, input)? {
            return Ok(Arc::new(activation));
        }
        let Some(layer) = layers.split_off_first() else { fail!("there is no layer left to plan") };
        Ok(match layer {
            Layer::Conv { name, window, bias, .. } => {
                let bias = bias.then(|| self.tensor(name, "bias")).transpose()?;
                Arc::new(Convolve {
                    name: self.full(name),
                    conv: Conv::new(&self.tensor(name, "weight")?, bias.as_ref(), *window)?,
                })
            }
            Layer::Tap(name) => Arc::new(Tap(name.clone())),
            Layer::Residual { branch, shortcut } => {
                Arc::new(Residual { branch: self.network(branch)?, shortcut: self.network(shortcut)? })
            }
            Layer::Attention { name, channels } => {
                let [query, key, value, out] =
                    Layer::attention_convs(name, *channels).map(|conv| self.network(&[conv]));
                Arc::new(Attention {
                    name: self.full(name),
                    inputs: [query?, key?, value?],
                    out: out?,
                    gamma: self.tensor(name, "gamma")?,
                })
            }
            Layer::GlobalAverage => Arc::new(GlobalAverage),
            Layer::AppendAge => Arc::new(AppendAge),
            Layer::Dropout { share } => Arc::new(Dropout(*share)),
            Layer::Flatten => Arc::new(Flatten),
            Layer::Linear { name, .. } => Arc::new(Linear {
                name: self.full(name),
                weight: self.tensor(name, "weight")?,
                bias: self.tensor(name, "bias")?,
            }),
            Layer::LayerNorm { name, .. } => Arc::new(LayerNorm {
                name: self.full(name),
                weight: self.tensor(name, "weight")?,
                bias: self.tensor(name, "bias")?,
            }),
            Layer::AddAge { encoder } => Arc::new(AddAge { table: age_table()?, encoder: self.network(encoder)? }),
            Layer::AddAgeOffsets { name, .. } => {
                Arc::new(AddAge { table: self.tensor(name, "weight")?, encoder: Network::default() })
            }
            Layer::InstanceNorm | Layer::BatchNorm { .. } | Layer::Relu { .. } | Layer::MaxPool(_) => {
                fail!("{layer:?} was not planned")
            }
        })
    }

    /// A norm, a ReLU and a pool, or those of them that come next. A tap before the pool goes with them.
    fn activation(&self, layers: &mut &[Layer], input: Input) -> Result<Option<Activate>> {
        let mut step = Activate { op: Activation::IDENTITY, norm_name: String::new(), tap: None, input };
        let before = layers.len();
        if let [Layer::InstanceNorm, rest @ ..] = layers {
            (step.op.norm, *layers) = (Some(Norm::Instance), rest);
        } else if let [Layer::BatchNorm { name, .. }, rest @ ..] = layers {
            let stored = Some((self.tensor(name, "running_mean")?, self.tensor(name, "running_var")?));
            step.op.norm =
                Some(Norm::Batch { weight: self.tensor(name, "weight")?, bias: self.tensor(name, "bias")?, stored });
            (step.norm_name, *layers) = (self.full(name), rest);
        }
        if let [Layer::Relu { slope }, rest @ ..] = layers {
            (step.op.slope, *layers) = (*slope, rest);
        }
        match layers {
            [Layer::MaxPool(window), rest @ ..] => (step.op.pool, *layers) = (Some(*window), rest),
            [Layer::Tap(name), Layer::MaxPool(window), rest @ ..] if layers.len() < before => {
                (step.tap, step.op.pool, *layers) = (Some(name.clone()), Some(*window), rest);
            }
            _ => {}
        }
        Ok((layers.len() < before).then_some(step))
    }

    fn folded_stem(&self, layers: &mut &[Layer]) -> Result<Option<FoldedStem>> {
        const POINTWISE: Window = Window::new(1);
        let [
            Layer::Conv { name: first, inputs: 1, window: POINTWISE, bias: true, .. },
            Layer::InstanceNorm,
            Layer::Relu { slope: 0.0 },
            Layer::MaxPool(pool),
            Layer::Conv { name: second, window, bias: true, .. },
            rest @ ..,
        ] = layers
        else {
            return Ok(None);
        };
        let stem = FoldedStem {
            names: [self.full(first), self.full(second)],
            first_weight: self.tensor(first, "weight")?,
            second_weight: self.tensor(second, "weight")?,
            second_bias: self.tensor(second, "bias")?,
            activation: Activation { norm: Some(Norm::Instance), slope: 0.0, pool: Some(*pool) },
            window: *window,
        };
        *layers = rest;
        Ok(Some(stem))
    }
}
