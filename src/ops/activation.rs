//! Normalisation, leaky ReLU and max-pool as one op, so that what lies between them is never stored.

use candle_core::{D, DType, Result, Shape, Tensor};

use super::cpu::norm::{Channels, Gate};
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
#[derive(Clone, Debug)]
pub struct Trace {
    input_shape: Shape,
    /// A pool by itself does not need it.
    input: Option<Tensor>,
    /// For each pooled value, the voxel of its sample that it came from.
    winners: Option<Tensor>,
    /// The mean and variance that were used, `(batch or 1, channels)`.
    pub moments: Option<(Tensor, Tensor)>,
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
    pub fn forward(&self, x: &Tensor, traced: bool) -> Result<(Tensor, Trace)> {
        let x = x.contiguous()?;
        let needs_input = self.norm.is_some() || self.slope != 1.0 || !x.device().is_cpu();
        let input = (traced && needs_input).then(|| x.clone());
        let mut trace =
            Trace { input_shape: x.shape().clone(), input, winners: None, moments: self.moments(&x, moments)? };
        if !x.device().is_cpu() {
            return Ok((self.plain(&x)?, trace));
        }
        let gate = self.gate(x.dim(D::Minus1)?, trace.moments.as_ref())?;
        let Some(window) = self.pool else {
            return Ok((Tensor::from_vec(gate.forward(&floats(&x)?), x.shape(), x.device())?, trace));
        };
        let (batch, sides, channels) = dimensions("max-pool", &x)?;
        if 2 * window.padding > window.size || window.dilation != 1 {
            candle_core::bail!("max-pool takes no dilation, and padding of at most half its size: {window:?}");
        }
        let output = window.output(sides)?;
        let (values, winners) = cpu::pool::forward(&floats(&x)?, sides, output, window, &gate, traced);
        let shape = shape_of(batch, output, channels);
        trace.winners = traced.then(|| Tensor::from_vec(winners, &shape, x.device())).transpose()?;
        Ok((Tensor::from_vec(values, &shape, x.device())?, trace))
    }

    fn traced_input(trace: &Trace) -> Result<&Tensor> {
        trace.input.as_ref().ok_or_else(|| candle_core::Error::msg("the forward pass kept nothing for a backward one"))
    }

    /// The gradient before the pool, as a buffer that the next step may overwrite.
    fn unpooled(&self, trace: &Trace, gradient: &Tensor) -> Result<Vec<f32>> {
        let gradient = gradient.contiguous()?;
        let (Some(window), Some(winners)) = (self.pool, &trace.winners) else {
            expect_shape("an activation's backward", &gradient, trace.input_shape.dims())?;
            return Ok(cpu::copied(&floats(&gradient)?));
        };
        expect_shape("max-pool's backward", &gradient, winners.dims())?;
        let (_, a, b, c, channels) = trace.input_shape.dims5()?;
        let (output, winners) = (window.output([a, b, c])?, cpu::elements::<u32>(winners)?);
        Ok(cpu::pool::backward(&floats(&gradient)?, &winners, [a, b, c], output, channels, window))
    }

    /// The values after the ReLU and before the pool, computed again, and their gradient.
    pub fn before_pool(&self, trace: &Trace, gradient: &Tensor) -> Result<(Tensor, Tensor)> {
        let x = Self::traced_input(trace)?;
        if !x.device().is_cpu() {
            let active = Self { pool: None, ..self.clone() }.plain(x)?;
            let [gradient] =
                differentiate([&active], gradient, |[y]| Self { pool: self.pool, ..Self::IDENTITY }.plain(y))?;
            return Ok((active, gradient));
        }
        let active = self.gate(x.dim(D::Minus1)?, trace.moments.as_ref())?.forward(&floats(x)?);
        let tensor = |values| Tensor::from_vec(values, x.shape(), x.device());
        Ok((tensor(active)?, tensor(self.unpooled(trace, gradient)?)?))
    }

    pub fn backward(&self, trace: &Trace, gradient: &Tensor, parameters_wanted: bool) -> Result<ActivationGradients> {
        let device = gradient.device();
        let affine = self.affine().filter(|_| parameters_wanted);
        if !device.is_cpu() {
            let (x, none) = (Self::traced_input(trace)?, Tensor::zeros((), DType::F32, device)?);
            let (weight, bias) = self.affine().unwrap_or((&none, &none));
            let plain = |[x, weight, bias]: [&Tensor; 3]| self.plain_with(x, self.affine().and(Some((weight, bias))));
            let [input, weight, bias] = differentiate([x, weight, bias], gradient, plain)?;
            return Ok(ActivationGradients { input, parameters: affine.and(Some((weight, bias))) });
        }
        let (mut values, mut parameters) = (self.unpooled(trace, gradient)?, None);
        if self.norm.is_some() || self.slope != 1.0 {
            let x = Self::traced_input(trace)?;
            let gate = self.gate(x.dim(D::Minus1)?, trace.moments.as_ref())?;
            let measured = matches!(self.norm, Some(Norm::Instance | Norm::Batch { stored: None, .. }));
            let sums = (measured || affine.is_some())
                .then(|| floats(x).map(|x| gate.gradient_sums(&x, &values)))
                .transpose()?;
            gate.backward(&floats(x)?, &mut values, sums.as_ref().filter(|_| measured));
            if let Some((sums, _)) = sums.zip(affine) {
                parameters = Some((Tensor::new(sums.by_standard, device)?, Tensor::new(sums.plain, device)?));
            }
        }
        Ok(ActivationGradients { input: Tensor::from_vec(values, trace.input_shape.clone(), device)?, parameters })
    }
}
