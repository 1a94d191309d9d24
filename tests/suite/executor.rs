//! The executor, with its fusions and explicit backward passes, against candle's autograd over the plain ops.

use std::collections::BTreeMap;

use candle_core::Device::Cpu;
use candle_core::{DType, Result, Tensor, Var};
use sulcus::base::Progress;
use sulcus::models::{
    Architecture, Layer, Mode, Network, Normalisation, Pass, Stem, Variation, Weights, Wide, age_table, held,
    random_weights,
};
use sulcus::ops::{Device, Window, plain};

use crate::stand_ins::on_every_device;
use crate::support::{assert_close, random_tensor};

on_every_device!(resattnet, wide_cnn, the_baselines_and_the_wide_cnns_variations, qiu);

const AGES: [u32; 2] = [141, 170];

/// Runs layers one at a time, in f64. A zero is added at each tap, and its gradient is the tap's.
struct Oracle {
    weights: BTreeMap<String, Var>,
    training: bool,
    taps: BTreeMap<String, (Tensor, Var)>,
}

impl Oracle {
    fn run(&mut self, layers: &[Layer], x: &Tensor) -> Result<Tensor> {
        layers.iter().try_fold(x.clone(), |x, layer| self.layer(layer, &x))
    }

    fn layer(&mut self, layer: &Layer, x: &Tensor) -> Result<Tensor> {
        let weights = self.weights.clone();
        let get = |name: &str, part: &str| weights[&format!("{name}.{part}")].as_tensor().clone();
        let ages = Tensor::new(&AGES, &Cpu)?;
        match layer {
            Layer::Conv { name, window, bias, .. } => {
                plain::conv(x, &get(name, "weight"), bias.then(|| get(name, "bias")).as_ref(), *window)
            }
            Layer::InstanceNorm => {
                plain::moments(x, true).and_then(|(mean, variance)| plain::normalize(x, (&mean, &variance), None))
            }
            Layer::BatchNorm { name, .. } => {
                let stored = (get(name, "running_mean").unsqueeze(0)?, get(name, "running_var").unsqueeze(0)?);
                let (mean, variance) = if self.training { plain::moments(x, false)? } else { stored };
                plain::normalize(x, (&mean, &variance), Some((&get(name, "weight"), &get(name, "bias"))))
            }
            Layer::Relu { slope } => plain::leaky_relu(x, *slope),
            Layer::MaxPool(window) => plain::max_pool(x, *window),
            Layer::Tap(name) => {
                let zero = Var::from_tensor(&x.zeros_like()?)?;
                self.taps.insert(name.clone(), (x.clone(), zero.clone()));
                x + zero.as_tensor()
            }
            Layer::Residual { branch, shortcut } => self.run(branch, x)? + self.run(shortcut, x)?,
            Layer::Attention { name, channels } => {
                let [query, key, value, out] = Layer::attention_convs(name, *channels);
                let [query, key, value] = [self.layer(&query, x)?, self.layer(&key, x)?, self.layer(&value, x)?];
                let mixed = plain::attend(&query.flatten(1, 3)?, &key.flatten(1, 3)?, &value.flatten(1, 3)?)?;
                x + self.layer(&out, &mixed.reshape(value.shape())?)?.broadcast_mul(&get(name, "gamma"))?
            }
            Layer::GlobalAverage => x.flatten(1, 3)?.mean(1),
            Layer::Flatten => x.permute((0, 4, 1, 2, 3))?.flatten_from(1),
            Layer::Linear { name, .. } => x.matmul(&get(name, "weight").t()?)?.broadcast_add(&get(name, "bias")),
            Layer::LayerNorm { name, .. } => plain::layer_norm(x, &get(name, "weight"), &get(name, "bias")),
            Layer::AddAge { encoder } => {
                x + self.run(encoder, &age_table().unwrap().to_dtype(DType::F64)?.index_select(&ages, 0)?)?
            }
            Layer::AppendAge => Tensor::cat(&[x, &(ages.to_dtype(DType::F64)? / 240.0)?.unsqueeze(1)?], 1),
            Layer::Dropout { .. } => Ok(x.clone()),
            Layer::AddAgeOffsets { name, .. } => x + get(name, "weight").index_select(&ages, 0)?,
        }
    }
}

/// Starting weights with the constants among them shaken, so that γ is not 0 and no norm is the identity.
fn shaken(layers: &[Layer]) -> Weights {
    let shake = |((name, tensor), seed): ((String, Tensor), u64)| {
        let change = (random_tensor(tensor.dims(), seed) * if tensor.rank() < 2 { 0.4 } else { 0.0 }).unwrap();
        // Where a whole window is dead, the next pool has exact ties, which rounding may settle either way.
        let change = if name.ends_with("norm.bias") { change.abs().unwrap() } else { change };
        (name, (tensor + change).unwrap())
    };
    random_weights(layers, 0).unwrap().into_iter().zip(0..).map(shake).collect()
}

fn compare(device: &Device, layers: &[Layer], x: &Tensor) {
    let (weights, progress) = (shaken(layers), Progress::default());
    let network = Network::new(layers, &held(&weights, device).unwrap(), "").unwrap();
    let wide = |tensor: &Tensor| Var::from_tensor(&tensor.to_dtype(DType::F64).unwrap()).unwrap();
    for mode in [Mode::Explain, Mode::Train] {
        let variables = weights.iter().map(|(name, tensor)| (name.clone(), wide(tensor))).collect();
        let (mut oracle, input) =
            (Oracle { weights: variables, training: mode == Mode::Train, taps: BTreeMap::new() }, wide(x));
        let expected = oracle.run(layers, &input).unwrap();
        let seed = random_tensor(expected.dims(), 7);
        let store = (&expected * seed.to_dtype(DType::F64).unwrap()).unwrap().sum_all().unwrap().backward().unwrap();

        let seed = device.hold(&seed).unwrap();
        let (output, tape) =
            network.forward(&device.hold(x).unwrap(), &Pass::new(mode, Some(&AGES), &progress)).unwrap();
        assert_close("output", &output, &expected, 1e-4);
        if mode == Mode::Explain {
            assert_close("input", &tape.input_gradient(&seed, &progress).unwrap(), store.get(&input).unwrap(), 1e-3);
            assert!(!oracle.taps.is_empty());
            for (name, (values, zero)) in &oracle.taps {
                let (found, gradient) = tape.reach(sulcus::models::Target::Tap(name), &seed, &progress).unwrap();
                assert_close(name, &found, values, 1e-4);
                // Among equal zeros a pool's winner is arbitrary, and no map depends on it.
                let weighted = (store.get(zero).unwrap() * values).unwrap();
                assert_close(name, &(&gradient * &found).unwrap(), &weighted, 1e-3);
                assert_close(
                    name,
                    &gradient.sum((1, 2, 3)).unwrap(),
                    &store.get(zero).unwrap().sum((1, 2, 3)).unwrap(),
                    1e-3,
                );
            }
        } else {
            let gradients = tape.weight_gradients(&seed, &progress).unwrap();
            assert!(
                weights.keys().filter(|name| !name.contains("running")).eq(gradients.keys()),
                "every weight gets a gradient"
            );
            for (name, gradient) in &gradients {
                // A bias before a norm has a gradient of zero, which f32 misses by its rounding.
                let [found, expected] =
                    [gradient, store.get(&oracle.weights[name]).unwrap()].map(|gradient| (gradient + 0.05).unwrap());
                assert_close(name, &found, &expected, 2e-3);
            }
        }
    }
}

fn resattnet(device: &Device) {
    let layers = Architecture::Resattnet { depth: 18, width: 4, attends: vec![2, 3, 4] }.layers([0; 3], 2).unwrap();
    compare(device, &layers, &random_tensor(&[2, 20, 18, 34, 1], 0));
}

/// The real layers, with the later windows made small so that the oracle can follow.
fn shrunk(architecture: &Architecture, keep: usize, sides: [usize; 3]) -> Vec<Layer> {
    let mut layers = architecture.layers(architecture.recipe().input_grid().shape, 3).unwrap();
    let (mut channels, flatten) = (1, layers.iter().position(|layer| matches!(layer, Layer::Flatten)).unwrap());
    for layer in &mut layers[keep..flatten] {
        if let Layer::Conv { window, outputs, .. } = layer {
            (*window, channels) = (Window::new(2).padding(1), *outputs);
        } else if let Layer::MaxPool(window) = layer {
            *window = Window::new(2);
        }
    }
    let cells: usize = sulcus::models::taps(&layers, sides).unwrap().1.iter().product();
    if let Layer::Linear { inputs, .. } = &mut layers[flatten + 1] {
        *inputs = cells * channels;
    }
    layers
}

fn wide_cnn(device: &Device) {
    let layers =
        shrunk(&Architecture::WideCnn(Wide { width: 1, age_encoding: true, ..Wide::default() }), 9, [21, 19, 20]);
    // With so small a spread the norm's epsilon matters, and so does the folded stem's path through the variance.
    for spread in [1.0, 0.005] {
        compare(device, &layers, &(random_tensor(&[2, 21, 19, 20, 1], 0) * spread).unwrap());
    }
}

fn the_baselines_and_the_wide_cnns_variations(device: &Device) {
    let resnet = Architecture::Resnet { depth: 18, width: 4, norm: Normalisation::Instance, stem: Stem::K1K3 };
    compare(device, &resnet.layers([20, 18, 34], 2).unwrap(), &random_tensor(&[2, 20, 18, 34, 1], 0));
    let wide =
        Wide { width: 1, norm: Normalisation::Batch, age_encoding: true, age_concatenated: true, ..Wide::default() };
    compare(device, &shrunk(&Architecture::WideCnn(wide), 4, [11, 9, 10]), &random_tensor(&[2, 11, 9, 10, 1], 0));
}

#[test]
fn dropout_keeps_the_mean_and_passes_gradients_where_it_passed_values() {
    let (network, progress) =
        (Network::new(&[Layer::Dropout { share: 0.25 }], &Weights::new(), "").unwrap(), Progress::default());
    let (ones, random) = (Tensor::ones((1, 4000), DType::F32, &Cpu).unwrap(), rand::SeedableRng::seed_from_u64(0));
    let (y, tape) = network.forward(&ones, &Pass::new(Mode::Explain, None, &progress).with_dropout(random)).unwrap();
    assert_close("gradient", &tape.input_gradient(&ones, &progress).unwrap(), &y, 0.0);
    let kept = crate::support::values(&y);
    assert!(
        (kept.iter().sum::<f64>() / 4000.0 - 1.0).abs() < 0.03
            && (900..1100).contains(&kept.iter().filter(|&&value| value == 0.0).count())
    );
}

fn qiu(device: &Device) {
    compare(device, &shrunk(&Architecture::Qiu {}, 5, [17, 19, 15]), &random_tensor(&[2, 17, 19, 15, 1], 0));
}

#[test]
fn a_cancelled_pass_stops() {
    let layers = Variation::new("resattnet18", Some(2)).architecture().unwrap().layers([0; 3], 2).unwrap();
    let (network, progress) = (Network::new(&layers, &shaken(&layers), "").unwrap(), Progress::default());
    progress.cancel();
    let outcome = network.forward(&random_tensor(&[1, 8, 8, 8, 1], 0), &Pass::new(Mode::Score, None, &progress));
    assert!(matches!(outcome, Err(sulcus::base::Error::Cancelled)));
}
