//! The steps of a network's head.

use std::sync::Arc;

use candle_core::Tensor;
use rand::Rng;

use super::{Back, Backward, Mode, Network, Pass, Step};
use crate::base::Result;
use crate::models::layer::age_share;
use crate::ops::{channel_means, differentiate, plain};

fn unchanged(x: Tensor) -> (Tensor, Backward) {
    (x, Box::new(|gradient, _| Ok(Some(gradient))))
}

pub struct GlobalAverage;

impl Step for GlobalAverage {
    fn forward(self: Arc<Self>, x: Tensor, _: &Pass, _: bool) -> Result<(Tensor, Backward)> {
        let (shape, (batch, a, b, c, channels)) = (x.shape().clone(), x.dims5()?);
        let backward = move |gradient: Tensor, _: &mut Back| {
            let share = (gradient / (a * b * c) as f64)?.reshape((batch, 1, 1, 1, channels))?;
            Ok(Some(share.broadcast_as(&shape)?.contiguous()?))
        };
        Ok((channel_means(&x)?, Box::new(backward)))
    }
}

pub struct Flatten;

impl Step for Flatten {
    fn forward(self: Arc<Self>, x: Tensor, _: &Pass, _: bool) -> Result<(Tensor, Backward)> {
        let channels_first = x.permute((0, 4, 1, 2, 3))?;
        let shape = channels_first.shape().clone();
        let backward = move |gradient: Tensor, _: &mut Back| {
            Ok(Some(gradient.reshape(&shape)?.permute((0, 2, 3, 4, 1))?.contiguous()?))
        };
        Ok((channels_first.flatten_from(1)?, Box::new(backward)))
    }
}

pub struct Linear {
    pub name: String,
    pub weight: Tensor,
    pub bias: Tensor,
}

impl Step for Linear {
    fn forward(self: Arc<Self>, x: Tensor, pass: &Pass, _: bool) -> Result<(Tensor, Backward)> {
        let y = x.matmul(&self.weight.t()?)?.broadcast_add(&self.bias)?;
        let trained_on = (pass.mode == Mode::Train).then_some(x);
        let backward = move |gradient: Tensor, back: &mut Back| {
            if let Some(x) = &trained_on {
                back.record(&self.name, "weight", gradient.t()?.matmul(x)?);
                back.record(&self.name, "bias", gradient.sum(0)?);
            }
            Ok(Some(gradient.matmul(&self.weight)?))
        };
        Ok((y, Box::new(backward)))
    }
}

pub struct LayerNorm {
    pub name: String,
    pub weight: Tensor,
    pub bias: Tensor,
}

impl Step for LayerNorm {
    fn forward(self: Arc<Self>, x: Tensor, _: &Pass, _: bool) -> Result<(Tensor, Backward)> {
        let y = plain::layer_norm(&x, &self.weight, &self.bias)?;
        let backward = move |gradient: Tensor, back: &mut Back| {
            let inputs = [&x, &self.weight, &self.bias];
            let [input, weight, bias] =
                differentiate(inputs, &gradient, |[x, weight, bias]| plain::layer_norm(x, weight, bias))?;
            back.record(&self.name, "weight", weight);
            back.record(&self.name, "bias", bias);
            Ok(Some(input))
        };
        Ok((y, Box::new(backward)))
    }
}

/// Adds `encoder(table[age])`.
pub struct AddAge {
    pub table: Tensor,
    pub encoder: Network,
}

impl Step for AddAge {
    fn forward(self: Arc<Self>, x: Tensor, pass: &Pass, _: bool) -> Result<(Tensor, Backward)> {
        let Some(ages) = pass.ages else { return Ok(unchanged(x)) };
        let rows = self.table.index_select(&Tensor::new(ages, self.table.device())?, 0)?.to_device(x.device())?;
        let (encoded, tape) = self.encoder.run(rows, pass, false)?;
        let trained = (pass.mode == Mode::Train).then_some(tape);
        let backward = move |gradient: Tensor, back: &mut Back| {
            trained.as_ref().map(|tape| tape.backward(gradient.clone(), back)).transpose()?;
            Ok(Some(gradient))
        };
        Ok(((x + encoded)?, Box::new(backward)))
    }
}

pub struct AppendAge;

impl Step for AppendAge {
    fn forward(self: Arc<Self>, x: Tensor, pass: &Pass, _: bool) -> Result<(Tensor, Backward)> {
        let (batch, features) = x.dims2()?;
        let shares = (0..batch).map(|sample| pass.ages.map_or(0.0, |rows| age_share(rows[sample])));
        let y = Tensor::cat(&[&x, &Tensor::from_iter(shares, x.device())?.unsqueeze(1)?], 1)?;
        Ok((y, Box::new(move |gradient, _| Ok(Some(gradient.narrow(1, 0, features)?.contiguous()?)))))
    }
}

pub struct Dropout(pub f32);

impl Step for Dropout {
    fn forward(self: Arc<Self>, x: Tensor, pass: &Pass, _: bool) -> Result<(Tensor, Backward)> {
        let Some(mut random) = pass.dropout.as_ref().map(|random| random.borrow_mut()) else { return Ok(unchanged(x)) };
        let factors = (0..x.elem_count()).map(|_| f32::from(random.random::<f32>() >= self.0) / (1.0 - self.0));
        let factors = Tensor::from_iter(factors, x.device())?.reshape(x.shape())?;
        Ok(((x * &factors)?, Box::new(move |gradient, _| Ok(Some((gradient * &factors)?)))))
    }
}
