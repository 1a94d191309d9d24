//! Each op's tuned form against its plain form, and its gradients against finite differences of that in f64.

use candle_core::{DType, Result, Tensor};
use proptest::prelude::*;
use sulcus::ops::{
    Activation, Conv, Device, Input, Norm, Update, Window, attend, attend_backward, differentiate, on_host, plain,
};

use crate::stand_ins::on_every_device;
use crate::support::{assert_close, cases, random_tensor, values};

on_every_device!(
    conv,
    conv_of_few_channels_along_long_lines,
    conv_of_few_channels_at_stride_one,
    convs_on_the_fast_paths,
    norm_relu_and_pool,
    attention,
    layer_norm,
    updates,
    a_tie_gives_its_gradient_to_the_first_and_a_relu_gives_none_at_zero,
    a_small_spread_about_a_large_mean_is_normalised,
);

fn random(device: &Device, shape: &[usize], seed: u64) -> Tensor {
    device.hold(&random_tensor(shape, seed)).unwrap()
}

fn widened(tensor: &Tensor) -> Tensor {
    on_host(tensor).unwrap().to_dtype(DType::F64).unwrap()
}

/// Checks an op's `output`, and its `gradients` for the output's gradient `seed`.
fn check<const N: usize>(
    inputs: [&Tensor; N],
    output: &Tensor,
    seed: &Tensor,
    gradients: [&Tensor; N],
    plain: impl Fn([&Tensor; N]) -> Result<Tensor>,
) {
    const STEP: f64 = 1e-7;
    let (wide, wide_seed) = (inputs.map(widened), widened(seed));
    assert_close("output", output, &plain(wide.each_ref()).unwrap(), 1e-4);
    let by_autograd = differentiate(wide.each_ref(), &wide_seed, &plain).unwrap();
    for (index, gradient) in gradients.into_iter().enumerate() {
        assert_close(&format!("gradient {index}"), gradient, &by_autograd[index], 3e-4);
        let direction = random_tensor(gradient.dims(), 99).to_dtype(DType::F64).unwrap();
        let loss = |step: f64| {
            let mut moved = wide.clone();
            moved[index] = (&moved[index] + (&direction * step).unwrap()).unwrap();
            values(&(plain(moved.each_ref()).unwrap() * &wide_seed).unwrap()).iter().sum::<f64>()
        };
        let (measured, gradient) = ((loss(STEP) - loss(-STEP)) / (2.0 * STEP), values(gradient));
        let predicted: f64 = gradient.iter().zip(values(&direction)).map(|(a, b)| a * b).sum();
        let size = gradient.iter().map(|value| value * value).sum::<f64>().sqrt();
        assert!((measured - predicted).abs() < 1e-3 * size + 1e-4, "gradient {index}: {predicted} against {measured}");
    }
}

fn check_conv(device: &Device, batch: usize, [a, b, c]: [usize; 3], [inputs, outputs]: [usize; 2], window: Window) {
    let x = random(device, &[batch, a, b, c, inputs], 1);
    let (weight, bias) =
        (random(device, &[outputs, inputs, window.size, window.size, window.size], 2), random(device, &[outputs], 3));
    let conv = Conv::new(&weight, Some(&bias), window).unwrap();
    let y = conv.forward(&x).unwrap();
    let seed = random(device, y.dims(), 4);
    let (for_x, (for_weight, for_bias)) =
        (conv.backward_input(x.dims(), &seed).unwrap(), conv.backward_parameters(&x, &seed).unwrap());
    check([&x, &weight, &bias], &y, &seed, [&for_x, &for_weight, &for_bias.unwrap()], |[x, w, b]| {
        plain::conv(x, w, Some(b), window)
    });
}

fn conv(device: &Device) {
    proptest!(cases(40), |(
        batch in 1..3usize,
        extra in prop::array::uniform3(1..6usize),
        channels in prop::array::uniform2(1..22usize),
        (size, stride, padding, dilation) in (1..5usize, 1..4usize, 0..3usize, 1..3usize),
    )| {
        let window = Window { size, stride, padding, dilation };
        check_conv(device, batch, extra.map(|extra| window.reach() + extra), channels, window);
    });
}

fn conv_of_few_channels_along_long_lines(device: &Device) {
    proptest!(cases(40), |(
        batch in 1..3usize,
        extra in (1..24usize, 1..4usize, 60..110usize),
        channels in prop::array::uniform2(1..9usize),
        (size, stride, padding, dilation) in (1..4usize, 1..4usize, 0..3usize, 1..3usize),
    )| {
        let window = Window { size, stride, padding, dilation };
        check_conv(device, batch, <[usize; 3]>::from(extra).map(|extra| window.reach() + extra), channels, window);
    });
}

/// Every way that channels are split into rows and joined again, in whole and partial tiles.
fn conv_of_few_channels_at_stride_one(device: &Device) {
    proptest!(cases(40), |(
        batch in 1..3usize,
        extra in (1..12usize, 1..12usize, 24..90usize),
        (few, many, grows) in (1..9usize, 1..33usize, any::<bool>()),
        (padding, dilation) in (0..5usize, 1..3usize),
    )| {
        let (window, many) = (Window::new(3).padding(padding).dilation(dilation), many.min(128 / few));
        let sides = <[usize; 3]>::from(extra).map(|extra| window.reach() + extra);
        check_conv(device, batch, sides, if grows { [few, many] } else { [many, few] }, window);
    });
}

fn norm_relu_and_pool(device: &Device) {
    proptest!(cases(40), |(
        (batch, channels) in (1..4usize, 1..45usize),
        sides in prop::array::uniform3(4..9usize),
        (norm, slope) in (0..4usize, prop::sample::select(vec![0.0f32, 0.01, 1.0])),
        pool in prop::option::of((2..5usize, 1..3usize, 0..2usize)),
        spent in any::<bool>(),
    )| {
        let x = (random(device, &[batch, sides[0], sides[1], sides[2], channels], 1) + 0.3).unwrap();
        let [weight, bias, mean, spread] = [2, 3, 4, 5].map(|seed| random(device, &[channels], seed));
        let op = |weight: &Tensor, bias: &Tensor| {
            let stored = [mean.clone(), (&spread + 1.2).unwrap()].map(|moment| if weight.dtype() == DType::F64 { widened(&moment) } else { moment });
            let batch_norm = Norm::Batch { weight: weight.clone(), bias: bias.clone(), stored: (norm == 3).then(|| stored.into()) };
            let pool = pool.map(|(size, stride, padding)| Window::new(size).stride(stride).padding(padding));
            Activation { norm: (norm > 0).then_some(if norm == 1 { Norm::Instance } else { batch_norm }), slope, pool }
        };
        let (own, fate) = (|| (&x * 1.0).unwrap(), if spent { Input::Spent } else { Input::Kept });
        let (y, trace) = op(&weight, &bias).forward(&own(), true, fate).unwrap();
        assert_close("untraced", &op(&weight, &bias).forward(&own(), false, fate).unwrap().0, &y, 0.0);
        let seed = random(device, y.dims(), 6);
        if pool.is_some() && norm > 0 && slope > 0.0 {
            let (active, gradient) = op(&weight, &bias).before_pool(&trace, &seed).unwrap();
            let pool = Activation { pool: op(&weight, &bias).pool, ..Activation::IDENTITY };
            check([&active], &y, &seed, [&gradient], |[active]| pool.plain(active));
        }
        let gradients = op(&weight, &bias).backward(&trace, &seed, true, fate).unwrap();
        let (for_weight, for_bias) = gradients.parameters.unwrap_or((weight.zeros_like().unwrap(), bias.zeros_like().unwrap()));
        check([&x, &weight, &bias], &y, &seed, [&gradients.input, &for_weight, &for_bias], |[x, weight, bias]| op(weight, bias).plain(x));
    });
}

fn attention(device: &Device) {
    proptest!(cases(40), |(batch in 1..3usize, positions in 1..130usize, features in 1..20usize, sharpness in 0.5..6.0f64)| {
        let [query, key, value, seed] = [1, 2, 3, 4].map(|seed| random(device, &[batch, positions, features], seed));
        let query = (query * sharpness).unwrap();
        let gradients = attend_backward(&query, &key, &value, &seed).unwrap();
        check([&query, &key, &value], &attend(&query, &key, &value).unwrap(), &seed, gradients.each_ref(), |[q, k, v]| plain::attend(q, k, v));
    });
}

/// Shapes large enough for each of Winograd's schemes, with channels that do not fill their last vector.
fn convs_on_the_fast_paths(device: &Device) {
    check_conv(device, 2, [9, 12, 11], [33, 36], Window::new(3).padding(1));
    check_conv(device, 1, [6, 6, 6], [70, 65], Window::new(3).padding(1));
    check_conv(device, 1, [13, 12, 11], [20, 40], Window::new(4));
    check_conv(device, 1, [13, 15, 14], [17, 24], Window::new(5).padding(2).dilation(2));
    check_conv(device, 1, [11, 11, 19], [20, 40], Window::new(4));
    check_conv(device, 2, [14, 15, 14], [40, 24], Window::new(5).padding(1));
    // As blocks of voxels, with and without padding, and with input that no window reaches.
    check_conv(device, 1, [21, 22, 30], [1, 20], Window::new(7).stride(2));
    check_conv(device, 2, [16, 15, 16], [1, 32], Window::new(7).stride(2).padding(3));
    check_conv(device, 1, [23, 22, 38], [1, 32], Window::new(11).stride(4).padding(2));
    check_conv(device, 1, [3, 3, 2], [9, 140], Window::new(3).padding(1));
    check_conv(device, 1, [5, 4, 5], [48, 9], Window::new(3).stride(2).padding(1));
    // Mostly padding, with taps that no voxel uses.
    check_conv(device, 2, [3, 3, 4], [40, 70], Window::new(5).padding(4).dilation(2));
}

fn layer_norm(device: &Device) {
    let [x, seed] = [1, 2].map(|seed| random(device, &[3, 17], seed));
    let [weight, bias] = [3, 4].map(|seed| random(device, &[17], seed));
    let norm = |[x, weight, bias]: [&Tensor; 3]| plain::layer_norm(x, weight, bias);
    let gradients = differentiate([&x, &weight, &bias], &seed, norm).unwrap();
    check([&x, &weight, &bias], &norm([&x, &weight, &bias]).unwrap(), &seed, gradients.each_ref(), norm);
}

fn a_tie_gives_its_gradient_to_the_first_and_a_relu_gives_none_at_zero(device: &Device) {
    let pool = Activation { pool: Some(Window::new(2)), ..Activation::IDENTITY };
    let relu = Activation { slope: 0.0, ..Activation::IDENTITY };
    let x = Tensor::new(&[0f32, 0.0, 0.0, 1.0, 1.0, 1.0, -1.0, 0.0], &candle_core::Device::Cpu)
        .unwrap()
        .reshape((1, 2, 2, 2, 1))
        .unwrap();
    for (op, expected) in
        [(pool, [0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0]), (relu, [0.0, 0.0, 0.0, 1.0, 1.0, 1.0, 0.0, 0.0])]
    {
        let (y, trace) = op.forward(&device.hold(&x).unwrap(), true, Input::Kept).unwrap();
        let seed = y.ones_like().unwrap();
        assert_eq!(values(&op.backward(&trace, &seed, false, Input::Kept).unwrap().input), expected);
        assert_eq!(values(&differentiate([&x], &on_host(&seed).unwrap(), |[x]| op.plain(x)).unwrap()[0]), expected);
    }
}

fn a_small_spread_about_a_large_mean_is_normalised(device: &Device) {
    let x = (random(device, &[1, 40, 40, 40, 3], 1) + 3000.0).unwrap();
    let norm = Activation { norm: Some(Norm::Instance), ..Activation::IDENTITY };
    assert_close("output", &norm.forward(&x, false, Input::Kept).unwrap().0, &norm.plain(&widened(&x)).unwrap(), 1e-3);
}

/// Two steps of each, against its definition.
fn updates(device: &Device) {
    let (rate, decay) = (0.01, 0.1);
    for momentum in [Some(0.0), Some(0.9), None] {
        let update = |step| {
            momentum.map_or(Update::Adam { rate, decay, step }, |momentum| Update::Sgd { rate, momentum, decay })
        };
        let (weight, memory) =
            (random(device, &[700], 0), (random_tensor(&[update(1).memories(), 700], 0) * 0.0).unwrap());
        let (memory, mut expected, mut moments) = (device.hold(&memory).unwrap(), values(&weight), [[0.0; 2]; 700]);
        for step in 1..=2 {
            let gradient = random(device, &[700], step as u64);
            update(step).apply(&weight, &gradient, &memory).unwrap();
            for ((weight, slope), [mean, square]) in expected.iter_mut().zip(values(&gradient)).zip(&mut moments) {
                let slope = slope + f64::from(decay) * *weight;
                *mean = momentum.map_or(0.9 * *mean + 0.1 * slope, |momentum| f64::from(momentum) * *mean + slope);
                *square = 0.999 * *square + 0.001 * slope * slope;
                let unbiased = |moment: f64, beta: f64| moment / (1.0 - beta.powi(step as i32));
                let adam = unbiased(*mean, 0.9) / (unbiased(*square, 0.999).sqrt() + 1e-8);
                *weight -= f64::from(rate) * if momentum.is_some() { *mean } else { adam };
            }
        }
        assert!(
            values(&weight).iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-6),
            "{momentum:?}"
        );
    }
}

#[test]
fn errors_name_the_op_and_the_shape() {
    let conv = Conv::new(&random_tensor(&[4, 2, 3, 3, 3], 0), None, Window::new(3)).unwrap();
    let message = |shape: &[usize]| conv.forward(&random_tensor(shape, 0)).unwrap_err().to_string();
    assert!(message(&[1, 5, 5, 5, 3]).contains("conv needs (batch, x, y, z, 2), not [1, 5, 5, 5, 3]"));
    assert!(message(&[1, 2, 5, 5, 2]).contains("does not fit in [2, 5, 5]"));
}
