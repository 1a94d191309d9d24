//! Normalisation, leaky ReLU and max-pool as one op, so that what lies between them is never stored.

use candle_core::{D, Result, Shape, Tensor};

use super::cpu::{self, floats};
use super::device::gpu_of;
use super::{Geometry, Window, expect_shape, gpu, plain, shape_of};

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

/// What a backward pass needs of a pool. Each has a value for each pooled one.
#[derive(Clone)]
pub struct Winners {
    /// Where it came from, in the device's own terms.
    pub places: Tensor,
    /// The input there.
    pub inputs: Tensor,
}

/// What a forward pass leaves for the backward one.
#[derive(Clone)]
pub struct Trace {
    pub(super) input_shape: Shape,
    /// A pool by itself does not need it.
    pub(super) input: Option<Tensor>,
    pub(super) winners: Option<Winners>,
    /// The mean and variance that were used, `(batch or 1, channels)`.
    pub moments: Option<(Tensor, Tensor)>,
}

impl Trace {
    pub(super) fn kept_input(&self) -> Result<&Tensor> {
        self.input.as_ref().ok_or_else(|| candle_core::Error::msg("the forward pass kept nothing for a backward one"))
    }

    /// The input under each output. Behind a pool only the winners have a gradient of their own.
    pub(super) fn gated_input(&self) -> Result<&Tensor> {
        self.winners.as_ref().map_or_else(|| self.kept_input(), |winners| Ok(&winners.inputs))
    }
}

/// Whether an op may write its result over its input, which nobody else will read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input {
    Kept,
    Spent,
}

pub struct ActivationGradients {
    pub input: Tensor,
    /// For a batch norm's weight and bias, if they were wanted.
    pub parameters: Option<(Tensor, Tensor)>,
}

pub(super) fn moments(x: &Tensor, per_sample: bool) -> Result<(Tensor, Tensor)> {
    let shape = (if per_sample { x.dim(0)? } else { 1 }, x.dim(D::Minus1)?);
    if let Some(gpu) = gpu_of(x) {
        return gpu.moments(x, shape.0);
    }
    let (mean, variance) = cpu::norm::moments(&floats(x)?, shape.0, shape.1);
    Ok((Tensor::from_vec(mean, shape, x.device())?, Tensor::from_vec(variance, shape, x.device())?))
}

impl Activation {
    pub const IDENTITY: Self = Self { norm: None, slope: 1.0, pool: None };

    pub(super) fn affine(&self) -> Option<(&Tensor, &Tensor)> {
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

    /// Whether the statistics come from the input itself, so that a gradient flows through them.
    pub(super) fn is_measured(&self) -> bool {
        matches!(self.norm, Some(Norm::Instance | Norm::Batch { stored: None, .. }))
    }

    /// The pool's shapes, if there is one.
    pub(super) fn pooling(&self, input_shape: &Shape) -> Result<Option<Geometry>> {
        let Some(window) = self.pool else { return Ok(None) };
        if 2 * window.padding > window.size || window.dilation != 1 {
            candle_core::bail!("max-pool takes no dilation, and padding of at most half its size: {window:?}");
        }
        let &[batch, a, b, c, inputs] = input_shape.dims() else {
            candle_core::bail!("max-pool needs (batch, x, y, z, channels), not {input_shape:?}");
        };
        Ok(Some(Geometry {
            batch,
            input: [a, b, c],
            output: window.output([a, b, c])?,
            inputs,
            outputs: inputs,
            window,
        }))
    }

    /// The three steps one after another, in their plain forms.
    pub fn plain(&self, x: &Tensor) -> Result<Tensor> {
        let normal = match self.moments(x, plain::moments)? {
            Some((mean, variance)) => plain::normalize(x, (&mean, &variance), self.affine())?,
            None => x.clone(),
        };
        let active = plain::leaky_relu(&normal, self.slope)?;
        self.pool.map_or(Ok(active.clone()), |window| plain::max_pool(&active, window))
    }

    fn check_channels(&self, channels: usize) -> Result<()> {
        let Some(Norm::Batch { weight, bias, stored }) = &self.norm else { return Ok(()) };
        let moments = stored.iter().flat_map(|(mean, variance)| [mean, variance]);
        moments.chain([weight, bias]).try_for_each(|tensor| expect_shape("a norm", tensor, &[channels]))
    }

    /// The result, and what [`Self::backward`] needs. Without `traced`, the trace holds only the moments.
    pub fn forward(&self, x: &Tensor, traced: bool, fate: Input) -> Result<(Tensor, Trace)> {
        let x = x.contiguous()?;
        self.check_channels(x.dim(D::Minus1)?)?;
        let input = (traced && (self.norm.is_some() || self.slope != 1.0 || self.pool.is_none())).then(|| x.clone());
        let trace = Trace { input_shape: x.shape().clone(), input, winners: None, moments: self.moments(&x, moments)? };
        let (y, winners) = match (self.pooling(x.shape())?, gpu_of(&x)) {
            (Some(pool), Some(gpu)) => {
                gpu::activation::Gate { gpu: &gpu, op: self, trace: &trace }.pooled(&x, &pool, traced)?
            }
            (Some(pool), None) => cpu::activation::pooled(self, &trace, &x, &pool, traced)?,
            (None, _) => (self.apply(&trace, &x, if traced { Input::Kept } else { fate })?, None),
        };
        Ok((y, Trace { winners, ..trace }))
    }

    fn apply(&self, trace: &Trace, x: &Tensor, fate: Input) -> Result<Tensor> {
        match gpu_of(x) {
            // Metal's kernels may not be given one buffer twice, so there the input is always kept.
            Some(gpu) => gpu::activation::Gate { gpu: &gpu, op: self, trace }.active(x),
            None => cpu::activation::active(self, trace, x, fate),
        }
    }

    fn checked_gradient(&self, trace: &Trace, gradient: &Tensor) -> Result<Tensor> {
        match self.pooling(&trace.input_shape)? {
            Some(_) if trace.winners.is_none() => {
                candle_core::bail!("the forward pass kept nothing for a backward one")
            }
            Some(pool) => expect_shape("a pool's backward", gradient, &shape_of(pool.batch, pool.output, pool.inputs))?,
            None => expect_shape("an activation's backward", gradient, trace.input_shape.dims())?,
        }
        gradient.contiguous()
    }

    /// The values after the ReLU and before any pool, computed again.
    pub fn active(&self, trace: &Trace) -> Result<Tensor> {
        self.apply(trace, trace.kept_input()?, Input::Kept)
    }

    /// Those values, and their gradient.
    pub fn before_pool(&self, trace: &Trace, gradient: &Tensor) -> Result<(Tensor, Tensor)> {
        let (active, gradient) = (self.active(trace)?, self.checked_gradient(trace, gradient)?);
        let gradient = match (self.pooling(&trace.input_shape)?.zip(trace.winners.as_ref()), gpu_of(&gradient)) {
            (Some(pool), Some(gpu)) => {
                gpu::activation::Gate { gpu: &gpu, op: self, trace }.unpooled(pool, &gradient)?
            }
            (Some(pool), None) => cpu::activation::unpooled(pool, &floats(&gradient)?)?,
            (None, _) => gradient,
        };
        Ok((active, gradient))
    }

    /// `fate` is that of the input that the trace holds.
    pub fn backward(
        &self,
        trace: &Trace,
        gradient: &Tensor,
        parameters_wanted: bool,
        fate: Input,
    ) -> Result<ActivationGradients> {
        let (gradient, wanted) =
            (self.checked_gradient(trace, gradient)?, parameters_wanted && self.affine().is_some());
        match gpu_of(&gradient) {
            Some(gpu) => gpu::activation::Gate { gpu: &gpu, op: self, trace }.backward(&gradient, wanted),
            None => cpu::activation::backward(self, trace, &floats(&gradient)?, wanted, fate),
        }
    }
}
