//! Normalisation, leaky ReLU and max-pool as one op, so that what lies between them is never stored.

use std::sync::Arc;

use candle_core::{D, DType, Result, Shape, Tensor};

use super::cpu::norm::{Channels, Gate};
use super::cpu::pool::Winners;
use super::cpu::{self, floats};
use super::{EPSILON, Window, differentiate, dimensions, expect_shape, plain, shape_of};

#[derive(Clone, Debug)]
pub enum Norm {
    /// Each sample by its own statistics, with no weight or bias.
    Instance,
    /// By the batch's statistics, or by `stored` ones: a mean and a variance.
    Batch { weight: Tensor, bias: Tensor, stored: Option<(Tensor, Tensor)> },
}

/// Any of the three steps may be absent. A slope of 1 is no ReLU.
#[derive(Clone, Debug)]
pub struct Activation {
    pub norm: Option<Norm>,
    pub slope: f32,
    pub pool: Option<Window>,
}

/// What a forward pass leaves for the backward one.
#[derive(Clone)]
pub struct Trace {
    input_shape: Shape,
    /// A pool by itself does not need it.
    input: Option<Tensor>,
    winners: Option<Arc<Winners>>,
    /// The mean and variance that were used, `(batch or 1, channels)`.
    pub moments: Option<(Tensor, Tensor)>,
}

/// Whether an op may write its result over its input, which nobody else will read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input {
    Kept,
    Spent,
}

impl Input {
    /// What `fill` writes, given `x`. Where `x` is spent, `fill` is given none and finds it in the buffer.
    fn replaced(self, x: &Tensor, mut fill: impl FnMut(Option<&[f32]>, &mut [f32])) -> Result<Tensor> {
        if self == Self::Spent {
            cpu::change(x, &Tensor::zeros((), DType::F32, x.device())?, |values, _| {
                fill(None, values);
                Ok(())
            })?;
            return Ok(x.clone());
        }
        let mut values = cpu::unwritten(x.elem_count());
        fill(Some(&floats(x)?), &mut values);
        Tensor::from_vec(values, x.shape(), x.device())
    }
}

pub struct ActivationGradients {
    pub input: Tensor,
    /// For a batch norm's weight and bias, if they were wanted.
    pub parameters: Option<(Tensor, Tensor)>,
}

pub(super) fn moments(x: &Tensor, per_sample: bool) -> Result<(Tensor, Tensor)> {
    if !x.device().is_cpu() {
        return plain::moments(x, per_sample);
    }
    let shape = (if per_sample { x.dim(0)? } else { 1 }, x.dim(D::Minus1)?);
    let (mean, variance) = cpu::norm::moments(&floats(x)?, shape.0, shape.1);
    Ok((Tensor::from_vec(mean, shape, x.device())?, Tensor::from_vec(variance, shape, x.device())?))
}

impl Activation {
    pub const IDENTITY: Self = Self { norm: None, slope: 1.0, pool: None };

    fn affine(&self) -> Option<(&Tensor, &Tensor)> {
        match &self.norm {
            Some(Norm::Batch { weight, bias, .. }) => Some((weight, bias)),
            _ => None,
        }
    }

    fn moments(
        &self,
        x: &Tensor,
        measure: fn(&Tensor, bool) -> Result<(Tensor, Tensor)>,
    ) -> Result<Option<(Tensor, Tensor)>> {
        let of_norm = |norm: &Norm| match norm {
            Norm::Batch { stored: Some((mean, variance)), .. } => Ok((mean.unsqueeze(0)?, variance.unsqueeze(0)?)),
            _ => measure(x, matches!(norm, Norm::Instance)),
        };
        self.norm.as_ref().map(of_norm).transpose()
    }

    fn plain_with(&self, x: &Tensor, affine: Option<(&Tensor, &Tensor)>) -> Result<Tensor> {
        let normal = match self.moments(x, plain::moments)? {
            Some((mean, variance)) => plain::normalize(x, (&mean, &variance), affine)?,
            None => x.clone(),
        };
        let active = plain::leaky_relu(&normal, self.slope)?;
        self.pool.map_or(Ok(active.clone()), |window| plain::max_pool(&active, window))
    }

    /// The three steps one after another, in their plain forms.
    pub fn plain(&self, x: &Tensor) -> Result<Tensor> {
        self.plain_with(x, self.affine())
    }

    fn gate(&self, channels: usize, moments: Option<&(Tensor, Tensor)>) -> Result<Gate> {
        let values = |tensor: &Tensor| match tensor.dim(D::Minus1)? == channels {
            true => tensor.flatten_all()?.to_vec1::<f32>(),
            false => candle_core::bail!("a norm of {:?} does not fit {channels} channels", tensor.dims()),
        };
        let (mean, inverse_spread) = match moments {
            Some((mean, variance)) => (values(mean)?, values(&(variance + EPSILON)?.sqrt()?.recip()?)?),
            None => (vec![0.0; channels], vec![1.0; channels]),
        };
        let (weight, bias) = match self.affine() {
            Some((weight, bias)) => (values(weight)?, values(bias)?),
            None => (vec![1.0; channels], vec![0.0; channels]),
        };
        Ok(Gate::new(Channels { count: channels, mean, inverse_spread, weight, bias }, self.slope))
    }

    /// The result, and what [`Self::backward`] needs. Without `traced`, the trace holds only the moments.
    pub fn forward(&self, x: &Tensor, traced: bool, fate: Input) -> Result<(Tensor, Trace)> {
        let x = x.contiguous()?;
        let needs_input = self.norm.is_some() || self.slope != 1.0 || self.pool.is_none() || !x.device().is_cpu();
        let input = (traced && needs_input).then(|| x.clone());
        let mut trace =
            Trace { input_shape: x.shape().clone(), input, winners: None, moments: self.moments(&x, moments)? };
        if !x.device().is_cpu() {
            return Ok((self.plain(&x)?, trace));
        }
        let gate = self.gate(x.dim(D::Minus1)?, trace.moments.as_ref())?;
        let Some(window) = self.pool else {
            let fate = if traced { Input::Kept } else { fate };
            return Ok((fate.replaced(&x, |x, out| gate.forward(x, out))?, trace));
        };
        let (batch, sides, channels) = dimensions("max-pool", &x)?;
        if 2 * window.padding > window.size || window.dilation != 1 {
            candle_core::bail!("max-pool takes no dilation, and padding of at most half its size: {window:?}");
        }
        let output = window.output(sides)?;
        let (values, winners) = cpu::pool::forward(&floats(&x)?, sides, output, window, &gate, traced);
        trace.winners = traced.then(|| Arc::new(winners));
        Ok((Tensor::from_vec(values, &shape_of(batch, output, channels), x.device())?, trace))
    }

    fn traced_input(trace: &Trace) -> Result<&Tensor> {
        trace.input.as_ref().ok_or_else(|| candle_core::Error::msg("the forward pass kept nothing for a backward one"))
    }

    /// Adds a gradient for the pooled values to `out`, at the voxels that they came from.
    fn unpool(&self, trace: &Trace, gradient: &[f32], out: &mut [f32]) {
        if let (Some(window), Some(winners), &[_, a, b, c, channels]) =
            (self.pool, &trace.winners, trace.input_shape.dims())
            && let Ok(output) = window.output([a, b, c])
        {
            cpu::pool::backward(gradient, &winners.voxels, [a, b, c], output, channels, window, out);
        }
    }

    fn checked_gradient(&self, trace: &Trace, gradient: &Tensor) -> Result<Tensor> {
        let mut shape = trace.input_shape.dims().to_vec();
        if let Some(window) = self.pool {
            let (_, a, b, c, _) = trace.input_shape.dims5()?;
            shape[1..4].copy_from_slice(&window.output([a, b, c])?);
        }
        expect_shape("an activation's backward", gradient, &shape)?;
        gradient.contiguous()
    }

    /// The values after the ReLU and before any pool, computed again.
    pub fn active(&self, trace: &Trace) -> Result<Tensor> {
        let x = Self::traced_input(trace)?;
        if !x.device().is_cpu() {
            return Self { pool: None, ..self.clone() }.plain(x);
        }
        let gate = self.gate(x.dim(D::Minus1)?, trace.moments.as_ref())?;
        Input::Kept.replaced(x, |x, out| gate.forward(x, out))
    }

    /// Those values, and their gradient.
    pub fn before_pool(&self, trace: &Trace, gradient: &Tensor) -> Result<(Tensor, Tensor)> {
        let (active, gradient) = (self.active(trace)?, self.checked_gradient(trace, gradient)?);
        if !active.device().is_cpu() || self.pool.is_none() {
            let [gradient] =
                differentiate([&active], &gradient, |[y]| Self { pool: self.pool, ..Self::IDENTITY }.plain(y))?;
            return Ok((active, gradient));
        }
        let mut values = cpu::zeros(active.elem_count());
        self.unpool(trace, &floats(&gradient)?, &mut values);
        Ok((active, Tensor::from_vec(values, trace.input_shape.clone(), gradient.device())?))
    }

    /// `fate` is that of the input that the trace holds.
    pub fn backward(
        &self,
        trace: &Trace,
        gradient: &Tensor,
        parameters_wanted: bool,
        fate: Input,
    ) -> Result<ActivationGradients> {
        let device = gradient.device();
        let affine = self.affine().filter(|_| parameters_wanted);
        if !device.is_cpu() {
            let (x, none) = (Self::traced_input(trace)?, Tensor::zeros((), DType::F32, device)?);
            let (weight, bias) = self.affine().unwrap_or((&none, &none));
            let plain = |[x, weight, bias]: [&Tensor; 3]| self.plain_with(x, self.affine().and(Some((weight, bias))));
            let [input, weight, bias] = differentiate([x, weight, bias], gradient, plain)?;
            return Ok(ActivationGradients { input, parameters: affine.and(Some((weight, bias))) });
        }
        let gradient = self.checked_gradient(trace, gradient)?;
        let (gradient, gate) =
            (floats(&gradient)?, self.gate(trace.input_shape.dim(D::Minus1)?, trace.moments.as_ref())?);
        let measured = matches!(self.norm, Some(Norm::Instance | Norm::Batch { stored: None, .. }));
        // Behind a pool only the winners have a gradient of their own, so the sums need no pass over the rest.
        let sums = match &trace.winners {
            _ if !measured && affine.is_none() => None,
            Some(winners) => Some(gate.gradient_sums(&winners.inputs, &gradient)),
            None => Some(gate.gradient_sums(&floats(Self::traced_input(trace)?)?, &gradient)),
        };
        let statistics = sums.as_ref().filter(|_| measured);
        let input = match &trace.winners {
            Some(winners) => {
                let mut passed = cpu::unwritten(gradient.len());
                gate.backward(Some(&winners.inputs), Some(&gradient), None, &mut passed);
                if measured {
                    fate.replaced(Self::traced_input(trace)?, |x, out| {
                        gate.backward(x, None, statistics, out);
                        self.unpool(trace, &passed, out);
                    })?
                } else {
                    let mut values = cpu::zeros(trace.input_shape.elem_count());
                    self.unpool(trace, &passed, &mut values);
                    Tensor::from_vec(values, trace.input_shape.clone(), device)?
                }
            }
            None => {
                fate.replaced(Self::traced_input(trace)?, |x, out| gate.backward(x, Some(&gradient), statistics, out))?
            }
        };
        let parameters = sums.filter(|_| affine.is_some()).map(|sums| {
            Ok::<_, candle_core::Error>((Tensor::new(sums.by_standard, device)?, Tensor::new(sums.plain, device)?))
        });
        Ok(ActivationGradients { input, parameters: parameters.transpose()? })
    }
}
