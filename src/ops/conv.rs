use candle_core::{Result, Tensor};

use super::cpu::{self, floats};
use super::{Window, differentiate, dimensions, expect_shape, plain, shape_of};

/// A 3D convolution. It keeps its weights in the forms that the fast paths need, so make it once and reuse it.
pub struct Conv {
    weight: Tensor,
    bias: Option<Tensor>,
    window: Window,
    prepared: cpu::conv::Prepared,
}

impl Conv {
    /// `weight` is `(out, in, size, size, size)`.
    pub fn new(weight: &Tensor, bias: Option<&Tensor>, window: Window) -> Result<Self> {
        let (outputs, inputs, ..) = weight.dims5()?;
        expect_shape("conv", weight, &[outputs, inputs, window.size, window.size, window.size])?;
        bias.map_or(Ok(()), |bias| expect_shape("conv's bias", bias, &[outputs]))?;
        let bias = bias.map(Tensor::contiguous).transpose()?;
        Ok(Self { weight: weight.contiguous()?, bias, window, prepared: Default::default() })
    }

    /// The same convolution with none of those forms, for weights that are used once.
    pub fn fresh(&self) -> Self {
        Self { weight: self.weight.clone(), bias: self.bias.clone(), window: self.window, prepared: Default::default() }
    }

    /// What a forward pass costs in multiply-adds, and how many values the weights become for it.
    pub fn cost(
        batch: usize,
        input: [usize; 3],
        [inputs, outputs]: [usize; 2],
        window: Window,
    ) -> Result<(usize, usize)> {
        Ok(cpu::conv::Geometry { batch, input, output: window.output(input)?, inputs, outputs, window }.cost())
    }

    fn geometry(&self, input_shape: &[usize]) -> Result<cpu::conv::Geometry> {
        let (outputs, inputs, ..) = self.weight.dims5()?;
        match *input_shape {
            [batch, a, b, c, channels] if channels == inputs => {
                let (input, window) = ([a, b, c], self.window);
                Ok(cpu::conv::Geometry { batch, input, output: window.output(input)?, inputs, outputs, window })
            }
            _ => candle_core::bail!("conv needs (batch, x, y, z, {inputs}), not {input_shape:?}"),
        }
    }

    fn plain(&self, x: &Tensor, weight: &Tensor) -> Result<Tensor> {
        plain::conv(x, weight, self.bias.as_ref(), self.window)
    }

    pub fn forward(&self, x: &Tensor) -> Result<Tensor> {
        dimensions("conv", x)?;
        let geometry = self.geometry(x.dims())?;
        if !x.device().is_cpu() {
            return self.plain(x, &self.weight);
        }
        let bias = self.bias.as_ref().map(Tensor::to_vec1::<f32>).transpose()?;
        let y = self.prepared.forward(&geometry, &floats(&x.contiguous()?)?, &floats(&self.weight)?, bias.as_deref());
        Tensor::from_vec(y, &shape_of(geometry.batch, geometry.output, geometry.outputs), x.device())
    }

    fn checked_gradient(&self, input_shape: &[usize], gradient: &Tensor) -> Result<(cpu::conv::Geometry, Tensor)> {
        let geometry = self.geometry(input_shape)?;
        expect_shape("conv's backward", gradient, &shape_of(geometry.batch, geometry.output, geometry.outputs))?;
        Ok((geometry, gradient.contiguous()?))
    }

    /// The gradient for the input, given that for the output.
    pub fn backward_input(&self, input_shape: &[usize], gradient: &Tensor) -> Result<Tensor> {
        let (geometry, gradient) = self.checked_gradient(input_shape, gradient)?;
        if !gradient.device().is_cpu() {
            // The op is linear, so its gradient is the same at any input.
            let x = Tensor::zeros(input_shape, gradient.dtype(), gradient.device())?;
            return differentiate([&x], &gradient, |[x]| self.plain(x, &self.weight)).map(|[dx]| dx);
        }
        let dx = self.prepared.backward_input(&geometry, &floats(&gradient)?, &floats(&self.weight)?);
        Tensor::from_vec(dx, input_shape, gradient.device())
    }

    /// The gradients for the weight and, if there is one, the bias.
    pub fn backward_parameters(&self, x: &Tensor, gradient: &Tensor) -> Result<(Tensor, Option<Tensor>)> {
        let (geometry, gradient) = self.checked_gradient(x.dims(), gradient)?;
        let rows = (gradient.elem_count() / geometry.outputs) as f64;
        let bias = self.bias.as_ref().map(|_| super::activation::moments(&gradient, false)?.0.squeeze(0)? * rows);
        let weight = if x.device().is_cpu() {
            let values = cpu::conv::backward_weight(&geometry, &floats(&x.contiguous()?)?, &floats(&gradient)?);
            Tensor::from_vec(values, self.weight.shape(), x.device())?
        } else {
            differentiate([&self.weight], &gradient, |[weight]| self.plain(x, weight)).map(|[weight]| weight)?
        };
        Ok((weight, bias.transpose()?))
    }
}
