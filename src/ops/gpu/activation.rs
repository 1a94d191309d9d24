//! A norm, a ReLU and a pool: one pass over memory forward, and two backward.

use candle_core::{D, Result, Tensor};

use super::sums::Rows;
use super::{Gpu, Kernel};
use crate::ops::activation::{Activation, ActivationGradients, Trace, Winners};
use crate::ops::{Geometry, shape_of};

/// An activation with its statistics settled.
pub struct Gate<'a> {
    pub gpu: &'a Gpu,
    pub op: &'a Activation,
    pub trace: &'a Trace,
}

impl Gate<'_> {
    fn groups(&self) -> usize {
        self.trace.moments.as_ref().map_or(0, |(mean, _)| mean.dims()[0])
    }

    fn rows(&self, x: &Tensor) -> Result<Rows> {
        Rows::of(x, self.groups().max(1))
    }

    /// Puts `Gating` before the kernel's own words, and the norm's tensors after its first input.
    fn launch(
        &self,
        kernel: Kernel,
        threads: usize,
        words: [&[u32]; 2],
        inputs: &[&Tensor],
        outputs: &[&Tensor],
    ) -> Result<()> {
        let (channels, affine, x) = (self.trace.input_shape.dim(D::Minus1)?, self.op.affine(), inputs[0]);
        let gating = [channels as u32, self.groups() as u32, affine.is_some().into(), self.op.slope.to_bits()];
        let (mean, variance) = self.trace.moments.as_ref().map_or((x, x), |(mean, variance)| (mean, variance));
        let (weight, bias) = affine.unwrap_or((x, x));
        let inputs = [&[x, mean, variance, weight, bias], &inputs[1..]].concat();
        self.gpu.launch(kernel, threads, &[&gating, words[0], words[1]], &inputs, outputs)
    }

    pub fn active(&self, x: &Tensor) -> Result<Tensor> {
        let (rows, y) = (self.rows(x)?, self.gpu.unwritten(x.shape())?);
        self.launch(Kernel::Activate, rows.threads(), [&rows.words(), &[]], &[x], &[&y]).map(|()| y)
    }

    pub fn pooled(&self, x: &Tensor, pool: &Geometry, traced: bool) -> Result<(Tensor, Option<Winners>)> {
        let shape = shape_of(pool.batch, pool.output, pool.inputs);
        let room = |wanted| self.gpu.unwritten(if wanted { &shape[..] } else { &[1] });
        let (y, places, inputs) = (room(true)?, room(traced)?, room(traced)?);
        self.launch(Kernel::Pool, y.elem_count(), [&pool.words(), &[traced.into()]], &[x], &[&y, &places, &inputs])?;
        Ok((y, traced.then_some(Winners { places, inputs })))
    }

    /// Goes on through the ReLU and the norm if it is given their input.
    fn through_pool(
        &self,
        (pool, winners): (Geometry, &Winners),
        x: Option<&Tensor>,
        gradient: &Tensor,
        (sums, share): (&Tensor, f32),
    ) -> Result<Tensor> {
        let dx = self.gpu.unwritten(&self.trace.input_shape)?;
        let (words, inputs) =
            ([share.to_bits(), x.is_some().into()], [x.unwrap_or(gradient), gradient, sums, &winners.places]);
        self.launch(Kernel::PoolBackward, dx.elem_count() / pool.input[2], [&pool.words(), &words], &inputs, &[&dx])?;
        Ok(dx)
    }

    pub fn unpooled(&self, pool: (Geometry, &Winners), gradient: &Tensor) -> Result<Tensor> {
        self.through_pool(pool, None, gradient, (gradient, 0.0))
    }

    /// `(groups, 2 · channels)`.
    fn gradient_sums(&self, x: &Tensor, gradient: &Tensor) -> Result<Tensor> {
        let rows = self.rows(x)?;
        let partial = rows.partial(self.gpu, 2)?;
        self.launch(Kernel::GradientSums, rows.threads(), [&rows.words(), &[]], &[x, gradient], &[&partial])?;
        self.gpu.row_sums(partial)
    }

    pub fn backward(&self, gradient: &Tensor, parameters_wanted: bool) -> Result<ActivationGradients> {
        let (trace, channels) = (self.trace, gradient.dim(D::Minus1)?);
        let needs_sums = self.op.is_measured() || parameters_wanted;
        let sums = needs_sums.then(|| self.gradient_sums(trace.gated_input()?, gradient)).transpose()?;
        let count = trace.input_shape.elem_count() / channels / self.groups().max(1);
        let correction =
            (sums.as_ref().unwrap_or(gradient), if self.op.is_measured() { 1.0 / count as f32 } else { 0.0 });
        let input = match self.op.pooling(&trace.input_shape)?.zip(trace.winners.as_ref()) {
            Some(pool) => self.through_pool(pool, trace.input.as_ref(), gradient, correction)?,
            None => {
                let (x, rows, dx) = (trace.kept_input()?, self.rows(gradient)?, self.gpu.unwritten(gradient.shape())?);
                let words = [&rows.words()[..], &[correction.1.to_bits()]];
                self.launch(Kernel::ActivateBackward, rows.threads(), words, &[x, gradient, correction.0], &[&dx])?;
                dx
            }
        };
        let halves = |sums: Tensor| -> Result<_> {
            let sums = sums.squeeze(0)?;
            Ok((sums.narrow(0, channels, channels)?, sums.narrow(0, 0, channels)?))
        };
        Ok(ActivationGradients { input, parameters: sums.filter(|_| parameters_wanted).map(halves).transpose()? })
    }
}
