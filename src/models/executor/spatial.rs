//! The steps that work on volumes.

use std::sync::Arc;

use candle_core::Tensor;

use super::{Back, Backward, Mode, Network, Pass, Step, Target};
use crate::base::Result;
use crate::ops::{Activation, Conv, Input, Norm, add, attend, attend_backward, channel_means};

pub struct Convolve {
    pub name: String,
    pub conv: Conv,
}

impl Step for Convolve {
    fn forward(self: Arc<Self>, x: Tensor, pass: &Pass, first: bool) -> Result<(Tensor, Backward)> {
        // Weights in training change after this pass, so their transformed forms are not worth their memory.
        let y = if pass.mode.uses_batch_statistics() { self.conv.fresh().forward(&x) } else { self.conv.forward(&x) }?;
        let shape = x.shape().clone();
        let trained_on = (pass.mode == Mode::Train).then(|| pass.keep(x));
        let backward = move |gradient: Tensor, back: &mut Back| {
            if let Some(x) = &trained_on {
                let (weight, bias) = self.conv.backward_parameters(&x()?, &gradient)?;
                back.record(&self.name, "weight", weight);
                bias.into_iter().for_each(|bias| back.record(&self.name, "bias", bias));
            }
            Ok(match trained_on {
                Some(_) if first => None,
                Some(_) => Some(self.conv.fresh().backward_input(shape.dims(), &gradient)?),
                None => Some(self.conv.backward_input(shape.dims(), &gradient)?),
            })
        };
        Ok((y, Box::new(backward)))
    }
}

pub struct Activate {
    pub op: Activation,
    pub norm_name: String,
    /// A tap between the ReLU and the pool. Its values are computed again if they are asked for.
    pub tap: Option<String>,
    /// It is spent where it comes straight from a convolution.
    pub input: Input,
}

impl Step for Activate {
    fn forward(self: Arc<Self>, x: Tensor, pass: &Pass, _: bool) -> Result<(Tensor, Backward)> {
        let (mut op, training) = (self.op.clone(), pass.mode == Mode::Train);
        if let (Some(Norm::Batch { stored, .. }), true) = (&mut op.norm, pass.mode.uses_batch_statistics()) {
            *stored = None;
        }
        let (y, trace) = op.forward(&x, pass.mode.goes_backward(), self.input)?;
        if training && op.pool.is_none() {
            let (op, trace) = (op.clone(), trace.clone());
            pass.repeatable.replace(Some((y.id(), Box::new(move || Ok(op.active(&trace)?)))));
        }
        if let (Some(Norm::Batch { .. }), Mode::Measure, Some((mean, variance))) = (&op.norm, pass.mode, &trace.moments)
        {
            for (part, values) in [("running_mean", mean), ("running_var", variance)] {
                pass.statistics.borrow_mut().insert(format!("{}.{part}", self.norm_name), values.squeeze(0)?);
            }
        }
        let backward = move |gradient: Tensor, back: &mut Back| {
            if self.tap.as_deref().is_some_and(|tap| back.target == Target::Tap(tap)) {
                back.tapped = Some(op.before_pool(&trace, &gradient)?);
                return Ok(None);
            }
            // An explanation may go backward again.
            let gradients =
                op.backward(&trace, &gradient, training, if training { self.input } else { Input::Kept })?;
            if let Some((weight, bias)) = gradients.parameters {
                back.record(&self.norm_name, "weight", weight);
                back.record(&self.norm_name, "bias", bias);
            }
            Ok(Some(gradients.input))
        };
        Ok((y, Box::new(backward)))
    }
}

pub struct Tap(pub String);

impl Step for Tap {
    fn forward(self: Arc<Self>, x: Tensor, pass: &Pass, _: bool) -> Result<(Tensor, Backward)> {
        let kept = (pass.mode == Mode::Explain).then(|| x.clone());
        let backward = move |gradient: Tensor, back: &mut Back| {
            if back.target != Target::Tap(&self.0) {
                return Ok(Some(gradient));
            }
            back.tapped = kept.clone().map(|values| (values, gradient));
            Ok(None)
        };
        Ok((x, Box::new(backward)))
    }
}

pub struct Residual {
    pub branch: Network,
    pub shortcut: Network,
}

impl Step for Residual {
    fn forward(self: Arc<Self>, x: Tensor, pass: &Pass, _: bool) -> Result<(Tensor, Backward)> {
        let ((change, branch), (carried, shortcut)) =
            (self.branch.run(x.clone(), pass, false)?, self.shortcut.run(x, pass, false)?);
        let backward = move |gradient: Tensor, back: &mut Back| {
            let Some(through_branch) = branch.backward(gradient.clone(), back)? else { return Ok(None) };
            Ok(shortcut.backward(gradient, back)?.map(|carried| add(&carried, &through_branch)).transpose()?)
        };
        Ok((add(&carried, &change)?, Box::new(backward)))
    }
}

pub struct Attention {
    pub name: String,
    /// Query, key and value.
    pub inputs: [Network; 3],
    pub out: Network,
    pub gamma: Tensor,
}

impl Attention {
    /// Reading a number from a GPU would make it finish all that is queued.
    fn scaled(&self, x: &Tensor) -> candle_core::Result<Tensor> {
        if x.device().is_cpu() { x * f64::from(self.gamma.to_scalar::<f32>()?) } else { x.broadcast_mul(&self.gamma) }
    }
}

impl Step for Attention {
    fn forward(self: Arc<Self>, x: Tensor, pass: &Pass, _: bool) -> Result<(Tensor, Backward)> {
        let [query, key, value] = self.inputs.each_ref().map(|conv| conv.run(x.clone(), pass, false));
        let projected = [query?, key?, value?];
        let inner_shape = projected[0].0.shape().clone();
        let [query, key, value] = projected.each_ref().map(|(values, _)| values.flatten(1, 3));
        let [query, key, value] = [query?, key?, value?];
        let (attended, out) = self.out.run(attend(&query, &key, &value)?.reshape(&inner_shape)?, pass, false)?;
        let y = add(&x, &self.scaled(&attended)?)?;
        let trained_on = (pass.mode == Mode::Train).then_some(attended);
        let backward = move |gradient: Tensor, back: &mut Back| {
            if matches!(back.target, Target::Attention(stage) if self.name.split('.').any(|part| part == stage)) {
                back.tapped = Some((query.clone(), key.clone()));
                return Ok(None);
            }
            if let Some(attended) = &trained_on {
                // By way of the channels, since on a GPU candle sums a whole tensor on one core.
                let (means, voxels) = (channel_means(&(attended * &gradient)?)?, query.dim(1)? as f64);
                back.record(&self.name, "gamma", (means.sum_all()? * voxels)?);
            }
            let Some(for_mixed) = out.backward(self.scaled(&gradient)?, back)? else { return Ok(None) };
            let mut total = gradient;
            for ((_, tape), part) in
                projected.iter().zip(attend_backward(&query, &key, &value, &for_mixed.flatten(1, 3)?)?)
            {
                let Some(part) = tape.backward(part.reshape(&inner_shape)?, back)? else { return Ok(None) };
                total = add(&total, &part)?;
            }
            Ok(Some(total))
        };
        Ok((y, Box::new(backward)))
    }
}
