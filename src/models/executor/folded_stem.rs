//! A 1³ convolution from one channel, an instance norm, a ReLU, a pool and the next convolution, as one step.
//!
//! After the norm every channel is a multiple of the standardised input, so after the ReLU and the pool it is a
//! multiple of one of just two volumes: that of the input, and that of its negative. The multiples fold into the
//! next convolution's weights, which then has two input channels however wide the network is. This is exact.

use std::sync::Arc;

use candle_core::Tensor;

use super::{Back, Backward, Mode, Pass, Step};
use crate::base::Result;
use crate::fail;
use crate::ops::{Activation, Conv, EPSILON, Input, Window, add, both_signs, difference, differentiate, plain};

pub struct FoldedStem {
    pub names: [String; 2],
    pub first_weight: Tensor,
    pub second_weight: Tensor,
    pub second_bias: Tensor,
    pub activation: Activation,
    pub window: Window,
}

/// The second convolution's weights for the two volumes, given the input's variance.
fn fold([first, second, variance]: [&Tensor; 3]) -> candle_core::Result<Tensor> {
    let first = first.flatten_all()?;
    let own_spread = (first.sqr()?.broadcast_mul(variance)? + EPSILON)?.sqrt()?;
    let multiples = (first / own_spread)?.broadcast_mul(&(variance + EPSILON)?.sqrt()?)?;
    let by_sign = Tensor::stack(&[plain::leaky_relu(&multiples, 0.0)?, plain::leaky_relu(&multiples.neg()?, 0.0)?], 1)?;
    let (outputs, channels, size, ..) = second.dims5()?;
    let by_tap = second.flatten_from(2)?.transpose(1, 2)?.reshape(((), channels))?;
    by_tap.matmul(&by_sign)?.reshape((outputs, (), 2))?.transpose(1, 2)?.reshape((outputs, 2, size, size, size))
}

fn joined(samples: Vec<Tensor>) -> Result<Tensor> {
    Ok(Tensor::cat(&samples, 0)?)
}

impl Step for FoldedStem {
    fn forward(self: Arc<Self>, x: Tensor, pass: &Pass, first: bool) -> Result<(Tensor, Backward)> {
        let (pooled, trace) = self.activation.forward(
            &both_signs(&x)?,
            pass.mode.goes_backward() && !(first && pass.mode == Mode::Train),
            Input::Kept,
        )?;
        let Some((means, variances)) = trace.moments.clone() else { fail!("an instance norm measures its input") };
        let conv_for = |sample| -> Result<(Tensor, Tensor, Conv)> {
            let variance = variances.get(sample)?.narrow(0, 0, 1)?;
            let conv = Conv::new(
                &fold([&self.first_weight, &self.second_weight, &variance])?,
                Some(&self.second_bias),
                self.window,
            )?;
            Ok((pooled.narrow(0, sample, 1)?, variance, conv))
        };
        let samples = (0..x.dim(0)?).map(conv_for).collect::<Result<Vec<_>>>()?;
        let y = joined(samples.iter().map(|(pooled, _, conv)| conv.forward(pooled)).collect::<Result<_, _>>()?)?;

        let training = pass.mode == Mode::Train;
        let input_wanted = !(first && training);
        let backward = move |gradient: Tensor, back: &mut Back| {
            let mut totals =
                [self.first_weight.zeros_like()?, self.second_weight.zeros_like()?, self.second_bias.zeros_like()?];
            let (mut for_pooled, mut through_variance) = (Vec::new(), Vec::new());
            for (index, (pooled, variance, conv)) in samples.iter().enumerate() {
                let gradient = gradient.narrow(0, index, 1)?;
                let (for_folded, for_bias) = conv.backward_parameters(pooled, &gradient)?;
                let [first, second, for_variance] =
                    differentiate([&self.first_weight, &self.second_weight, variance], &for_folded, fold)?;
                for (total, part) in totals.iter_mut().zip([first, second].into_iter().chain(for_bias)) {
                    *total = (&*total + part)?;
                }
                if input_wanted {
                    for_pooled.push(conv.backward_input(pooled.dims(), &gradient)?);
                    let sample = x.narrow(0, index, 1)?;
                    let slope = 2.0 * f64::from(for_variance.get(0)?.to_scalar::<f32>()?) / sample.elem_count() as f64;
                    through_variance
                        .push(sample.affine(slope, -slope * f64::from(means.get(index)?.get(0)?.to_scalar::<f32>()?))?);
                }
            }
            if training {
                let [first_weight, second_weight, second_bias] = totals;
                // The norm removes the first bias, so nothing depends on it.
                back.record(&self.names[0], "bias", first_weight.flatten_all()?.zeros_like()?);
                back.record(&self.names[0], "weight", first_weight);
                back.record(&self.names[1], "weight", second_weight);
                back.record(&self.names[1], "bias", second_bias);
            }
            if !input_wanted {
                return Ok(None);
            }
            let for_signs = self.activation.backward(&trace, &joined(for_pooled)?, false, Input::Kept)?.input;
            Ok(Some(add(&difference(&for_signs)?, &joined(through_variance)?)?))
        };
        Ok((y, Box::new(backward)))
    }
}
