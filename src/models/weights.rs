//! Which tensors a list of layers needs, and how each starts.

use std::collections::BTreeMap;

use candle_core::{Device, Tensor};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use super::Layer;
use super::layer::AGE_ROWS;
use crate::base::Result;
use crate::fail;

/// `f32` tensors by name.
pub type Weights = BTreeMap<String, Tensor>;

/// The same weights on a device.
pub fn held(weights: &Weights, device: &crate::ops::Device) -> Result<Weights> {
    weights.iter().map(|(name, tensor)| Ok((name.clone(), device.hold(tensor)?))).collect()
}

#[derive(Clone, Copy)]
enum Start {
    Constant(f32),
    /// PyTorch's default, given the number of inputs to each output.
    Uniform {
        fan_in: usize,
    },
    Normal {
        spread: f32,
    },
}

struct Parameter {
    name: String,
    shape: Vec<usize>,
    start: Start,
}

fn parameters(layers: &[Layer]) -> Vec<Parameter> {
    let (zero, one) = (Start::Constant(0.0), Start::Constant(1.0));
    let named = |name: &str, parts: &[(&str, &[usize], Start)]| -> Vec<Parameter> {
        parts
            .iter()
            .map(|&(part, shape, start)| Parameter { name: format!("{name}.{part}"), shape: shape.to_vec(), start })
            .collect()
    };
    let of_layer = |layer: &Layer| match *layer {
        Layer::Conv { ref name, inputs, outputs, window, bias } => {
            let (start, size) = (Start::Uniform { fan_in: inputs * window.taps() }, window.size);
            named(
                name,
                &[("weight", &[outputs, inputs, size, size, size][..], start), ("bias", &[outputs], start)]
                    [..1 + usize::from(bias)],
            )
        }
        Layer::BatchNorm { ref name, channels } => {
            let shape = &[channels][..];
            named(
                name,
                &[
                    ("weight", shape, one),
                    ("bias", shape, zero),
                    ("running_mean", shape, zero),
                    ("running_var", shape, one),
                ],
            )
        }
        Layer::Linear { ref name, inputs, outputs, quiet } => {
            let [weight, bias] =
                if quiet { [Start::Normal { spread: 0.01 }, zero] } else { [Start::Uniform { fan_in: inputs }; 2] };
            named(name, &[("weight", &[outputs, inputs], weight), ("bias", &[outputs], bias)])
        }
        Layer::LayerNorm { ref name, features } => {
            named(name, &[("weight", &[features], one), ("bias", &[features], zero)])
        }
        Layer::Attention { ref name, channels } => parameters(&Layer::attention_convs(name, channels))
            .into_iter()
            .chain(named(name, &[("gamma", &[], zero)]))
            .collect(),
        Layer::AddAgeOffsets { ref name, outputs } => named(name, &[("weight", &[AGE_ROWS, outputs], zero)]),
        Layer::Residual { ref branch, ref shortcut } => {
            parameters(branch).into_iter().chain(parameters(shortcut)).collect()
        }
        Layer::AddAge { ref encoder } => parameters(encoder),
        Layer::InstanceNorm
        | Layer::Relu { .. }
        | Layer::MaxPool(_)
        | Layer::Tap(_)
        | Layer::GlobalAverage
        | Layer::AppendAge
        | Layer::Dropout { .. }
        | Layer::Flatten => Vec::new(),
    };
    layers.iter().flat_map(of_layer).collect()
}

/// How many values the weights are.
pub fn count(layers: &[Layer]) -> usize {
    parameters(layers).iter().map(|parameter| parameter.shape.iter().product::<usize>()).sum()
}

/// Untrained weights, the same for one seed on every machine.
pub fn random_weights(layers: &[Layer], seed: u64) -> Result<Weights> {
    let draw = |(stream, Parameter { name, shape, start }): (usize, Parameter)| {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        random.set_stream(stream as u64);
        let value = |_| match start {
            Start::Constant(value) => value,
            Start::Uniform { fan_in } => random.random_range(-1.0..1.0) / (fan_in as f32).sqrt(),
            Start::Normal { spread } => spread * random.sample::<f32, _>(rand_distr::StandardNormal),
        };
        let values: Vec<f32> = (0..shape.iter().product::<usize>()).map(value).collect();
        Ok((name, Tensor::from_vec(values, shape, &Device::Cpu)?))
    };
    parameters(layers).into_par_iter().enumerate().map(draw).collect()
}

/// Checks that `weights` holds, under each of `prefixes`, what `layers` need and nothing else.
pub fn check(layers: &[Layer], prefixes: &[String], weights: &Weights) -> Result<()> {
    let needed: BTreeMap<String, Vec<usize>> = prefixes
        .iter()
        .flat_map(|prefix| {
            parameters(layers)
                .into_iter()
                .map(move |parameter| (format!("{prefix}{}", parameter.name), parameter.shape))
        })
        .collect();
    for (name, shape) in &needed {
        let Some(tensor) = weights.get(name) else { fail!("the tensor {name} is missing") };
        if tensor.dims() != shape {
            fail!("the tensor {name} is {:?}, and the network needs {shape:?}", tensor.dims());
        }
        let least = if name.ends_with(".running_var") { 0.0 } else { f32::MIN };
        if !crate::ops::all_within(tensor, least..=f32::MAX)? {
            fail!("the tensor {name} holds values that are NaN, infinite or out of range");
        }
    }
    match weights.keys().find(|name| !needed.contains_key(*name)) {
        Some(name) => fail!("the tensor {name} is not part of this network"),
        None => Ok(()),
    }
}
