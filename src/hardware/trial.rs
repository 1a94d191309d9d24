//! The self-test: each op, forward and backward, on a device and on the CPU. Its shapes reach every kernel.

use candle_core::Tensor;

use super::{distance, noise};
use crate::base::{Progress, Result};
use crate::fail;
use crate::models::{Layer, Mode, Network, Pass, Weights, random_weights};
use crate::ops::{Activation, Conv, Device, Input, Norm, Update, Window, attend, attend_backward};

const K3: Window = Window::new(3).padding(1);

fn held<const N: usize>(device: &Device, shapes: [&[usize]; N]) -> Result<[Tensor; N]> {
    let tensors =
        (0..).zip(shapes).map(|(seed, shape)| Ok(device.hold(&noise(shape, seed)?)?)).collect::<Result<Vec<_>>>()?;
    Ok(std::array::from_fn(|index| tensors[index].clone()))
}

fn gradient_for(device: &Device, output: &Tensor) -> Result<Tensor> {
    Ok(device.hold(&noise(output.dims(), 99)?)?)
}

fn conv(device: &Device, side: usize, [inputs, outputs]: [usize; 2], window: Window) -> Result<Vec<Tensor>> {
    let kernel = [outputs, inputs, window.size, window.size, window.size];
    let [x, weight, bias] = held(device, [&[2, side, side, side - 1, inputs], &kernel, &[outputs]])?;
    let conv = Conv::new(&weight, Some(&bias), window)?;
    let y = conv.forward(&x)?;
    let gradient = gradient_for(device, &y)?;
    let (for_weight, for_bias) = conv.backward_parameters(&x, &gradient)?;
    Ok([y, conv.backward_input(x.dims(), &gradient)?, for_weight].into_iter().chain(for_bias).collect())
}

fn activation(device: &Device, is_batch: bool, pool: Option<Window>) -> Result<Vec<Tensor>> {
    let [x, weight, bias] = held(device, [&[2, 5, 6, 7, 5], &[5], &[5]])?;
    let norm = if is_batch { Norm::Batch { weight, bias, stored: None } } else { Norm::Instance };
    let op = Activation { norm: Some(norm), slope: 0.01, pool };
    let (y, trace) = op.forward(&x, true, Input::Kept)?;
    let gradients = op.backward(&trace, &gradient_for(device, &y)?, true, Input::Kept)?;
    Ok([y, gradients.input].into_iter().chain(gradients.parameters.into_iter().flat_map(<[_; 2]>::from)).collect())
}

fn attention(device: &Device) -> Result<Vec<Tensor>> {
    let [query, key, value, gradient] = held(device, [&[2, 45, 6]; 4])?;
    Ok(attend_backward(&query, &key, &value, &gradient)?.into_iter().chain([attend(&query, &key, &value)?]).collect())
}

fn updates(device: &Device) -> Result<Vec<Tensor>> {
    let sgd = |momentum| Update::Sgd { rate: 0.5, momentum, decay: 0.1 };
    let twice = |update: Update| {
        let [weight, gradient, memory] = held(device, [&[300], &[300], &[update.memories(), 300]])?;
        let memory = memory.zeros_like()?;
        (0..2).try_for_each(|_| update.apply(&weight, &gradient, &memory))?;
        Ok(weight)
    };
    [sgd(0.0), sgd(0.9), Update::Adam { rate: 0.5, decay: 0.1, step: 3 }].into_iter().map(twice).collect()
}

/// One of each kind of step, since the executor also calls candle's own ops.
fn network(device: &Device) -> Result<Vec<Tensor>> {
    let encoder = vec![Layer::linear("age", [512, 6]), Layer::LayerNorm { name: "age.norm".into(), features: 6 }];
    let layers = [
        Layer::conv("first".into(), [1, 4], Window::new(1), true),
        Layer::InstanceNorm,
        Layer::RELU,
        Layer::MaxPool(Window::new(3).stride(2)),
        Layer::conv("second".into(), [4, 16], Window::new(3), true),
        Layer::Residual { branch: vec![Layer::Attention { name: "attention".into(), channels: 16 }], shortcut: vec![] },
        Layer::Flatten,
        Layer::linear("head", [8 * 16, 6]),
        Layer::AddAge { encoder },
        Layer::AppendAge,
    ];
    let shifted = |(name, tensor): (String, Tensor)| Ok((name, device.hold(&(tensor + 0.05)?)?));
    let weights = random_weights(&layers, 0)?.into_iter().map(shifted).collect::<Result<Weights>>()?;
    let ([x], network, progress) =
        (held(device, [&[2, 9, 9, 9, 1]])?, Network::new(&layers, &weights, "")?, Progress::default());
    let forward = |mode| network.forward(&x, &Pass::new(mode, Some(&[140, 161]), &progress));
    let (y, tape) = forward(Mode::Explain)?;
    let gradient = gradient_for(device, &y)?;
    let trained = forward(Mode::Train)?.1.weight_gradients(&gradient, &progress)?;
    // Together, since some are zero but for rounding.
    let trained = trained.values().map(Tensor::flatten_all).collect::<Result<Vec<_>, _>>()?;
    Ok(vec![y, tape.input_gradient(&gradient, &progress)?, Tensor::cat(&trained, 0)?])
}

type Trial = (&'static str, fn(&Device) -> Result<Vec<Tensor>>);

const CONVOLUTIONS: [Trial; 5] = [
    ("a strided convolution", |device| conv(device, 7, [8, 16], K3.stride(2))),
    ("a 1³ convolution", |device| conv(device, 5, [16, 8], Window::new(1))),
    ("a small 3³ convolution", |device| conv(device, 6, [64, 64], K3)),
    ("a large 3³ convolution", |device| conv(device, 12, [16, 24], K3)),
    ("a dilated 5³ convolution", |device| conv(device, 11, [16, 8], Window::new(5).padding(2).dilation(2))),
];

const OTHERS: [Trial; 6] = [
    ("a batch norm", |device| activation(device, true, None)),
    ("a batch norm and a pool", |device| activation(device, true, Some(K3.stride(2)))),
    ("an instance norm and a pool", |device| activation(device, false, Some(Window::new(3).stride(2)))),
    ("attention", attention),
    ("the optimisers", updates),
    ("a small network", network),
];

fn compare(device: &Device, trials: &[Trial], limit: f64) -> Result<()> {
    for (name, trial) in trials {
        let expected = Device::CPU.run(|| trial(&Device::CPU))?;
        let distances = device.run(|| trial(device)).and_then(|found| {
            found
                .chunks(1)
                .zip(expected.chunks(1))
                .map(|(found, expected)| distance(found, expected))
                .collect::<Result<Vec<_>>>()
        });
        match distances.map(|distances| distances.into_iter().fold(0.0, f64::max)) {
            Ok(worst) if worst > limit => {
                fail!("{name} differs from the CPU's by {worst:.1e}, and the limit is {limit:.0e}")
            }
            Ok(_) => {}
            Err(error) => fail!("{name} could not be computed ({error})"),
        }
    }
    Ok(())
}

pub fn self_test(device: &Device) -> Result<()> {
    compare(device, &[&CONVOLUTIONS[..], &OTHERS].concat(), 1e-3)
}

/// bfloat16 keeps eight bits.
pub fn test_mixed_precision(device: &Device) -> Result<()> {
    compare(device, &CONVOLUTIONS, 2e-2)
}
