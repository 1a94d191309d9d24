//! A norm, a ReLU and a pool on tensors.

use candle_core::{D, DType, Device, Result, Tensor};

use super::norm::{Channels, Gate};
use super::{change, elements, floats, pool, zeros};
use crate::base::unwritten;
use crate::ops::activation::Winners;
use crate::ops::{Activation, ActivationGradients, EPSILON, Geometry, Input, Trace, shape_of};

/// What `fill` writes, given `x`. Where `x` is spent, `fill` is given none and finds it in the buffer.
fn replaced(x: &Tensor, fate: Input, mut fill: impl FnMut(Option<&[f32]>, &mut [f32])) -> Result<Tensor> {
    if fate == Input::Spent {
        change(x, &Tensor::zeros((), DType::F32, x.device())?, |values, _| {
            fill(None, values);
            Ok(())
        })?;
        return Ok(x.clone());
    }
    let mut values = unwritten(x.elem_count());
    fill(Some(&floats(x)?), &mut values);
    Tensor::from_vec(values, x.shape(), x.device())
}

fn gate(op: &Activation, trace: &Trace) -> Result<Gate> {
    let (count, values) = (trace.input_shape.dim(D::Minus1)?, |tensor: &Tensor| tensor.flatten_all()?.to_vec1::<f32>());
    let (mean, inverse_spread) = match &trace.moments {
        Some((mean, variance)) => (values(mean)?, values(&(variance + EPSILON)?.sqrt()?.recip()?)?),
        None => (vec![0.0; count], vec![1.0; count]),
    };
    let (weight, bias) = match op.affine() {
        Some((weight, bias)) => (values(weight)?, values(bias)?),
        None => (vec![1.0; count], vec![0.0; count]),
    };
    Ok(Gate::new(Channels { count, mean, inverse_spread, weight, bias }, op.slope))
}

pub fn active(op: &Activation, trace: &Trace, x: &Tensor, fate: Input) -> Result<Tensor> {
    let gate = gate(op, trace)?;
    replaced(x, fate, |x, out| gate.forward(x, out))
}

pub fn pooled(
    op: &Activation,
    trace: &Trace,
    x: &Tensor,
    geometry: &Geometry,
    traced: bool,
) -> Result<(Tensor, Option<Winners>)> {
    let (values, winners) = pool::forward(&floats(x)?, geometry, &gate(op, trace)?, traced);
    let shape = &shape_of(geometry.batch, geometry.output, geometry.outputs);
    let winners = winners.map(|(voxels, inputs)| -> Result<_> {
        Ok(Winners {
            places: Tensor::from_vec(voxels, shape, x.device())?,
            inputs: Tensor::from_vec(inputs, shape, x.device())?,
        })
    });
    Ok((Tensor::from_vec(values, shape, x.device())?, winners.transpose()?))
}

/// A gradient for the pooled values, at the voxels that they came from.
pub fn unpooled((geometry, winners): (Geometry, &Winners), gradient: &[f32]) -> Result<Tensor> {
    let shape = shape_of(geometry.batch, geometry.input, geometry.inputs);
    let mut values = zeros(shape.iter().product());
    pool::backward(gradient, &elements(&winners.places)?, &geometry, &mut values);
    Tensor::from_vec(values, &shape, &Device::Cpu)
}

pub fn backward(
    op: &Activation,
    trace: &Trace,
    gradient: &[f32],
    parameters_wanted: bool,
    fate: Input,
) -> Result<ActivationGradients> {
    let (gate, gated) = (gate(op, trace)?, || floats(trace.gated_input()?));
    let sums = if op.is_measured() || parameters_wanted { Some(gate.gradient_sums(&gated()?, gradient)) } else { None };
    let statistics = sums.as_ref().filter(|_| op.is_measured());
    let input = match op.pooling(&trace.input_shape)?.zip(trace.winners.as_ref()) {
        Some((geometry, winners)) => {
            let (mut passed, voxels) = (unwritten(gradient.len()), elements(&winners.places)?);
            gate.backward(Some(&gated()?), Some(gradient), None, &mut passed);
            if op.is_measured() {
                replaced(trace.kept_input()?, fate, |x, out| {
                    gate.backward(x, None, statistics, out);
                    pool::backward(&passed, &voxels, &geometry, out);
                })?
            } else {
                unpooled((geometry, winners), &passed)?
            }
        }
        None => replaced(trace.kept_input()?, fate, |x, out| gate.backward(x, Some(gradient), statistics, out))?,
    };
    let parameters = sums.filter(|_| parameters_wanted).map(|sums| -> Result<_> {
        Ok((Tensor::new(sums.by_standard, &Device::Cpu)?, Tensor::new(sums.plain, &Device::Cpu)?))
    });
    Ok(ActivationGradients { input, parameters: parameters.transpose()? })
}
