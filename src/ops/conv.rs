use candle_core::{Result, Tensor};

use super::cpu::{self, floats};
use super::device::gpu_of;
use super::gpu::{self, Gpu};
use super::{Geometry, Window, dimensions, expect_shape, shape_of};

/// A 3D convolution. It keeps its weights in the forms that the fast paths need, so make it once and reuse it.
pub struct Conv {
    weight: Tensor,
    bias: Option<Tensor>,
    window: Window,
    prepared: (cpu::conv::Prepared, gpu::conv::Prepared),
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
        Ok(Geometry { batch, input, output: window.output(input)?, inputs, outputs, window }.cost())
    }

    fn geometry(&self, input_shape: &[usize]) -> Result<Geometry> {
        let (outputs, inputs, ..) = self.weight.dims5()?;
        match *input_shape {
            [batch, a, b, c, channels] if channels == inputs => {
                let (input, window) = ([a, b, c], self.window);
                Ok(Geometry { batch, input, output: window.output(input)?, inputs, outputs, window })
            }
            _ => candle_core::bail!("conv needs (batch, x, y, z, {inputs}), not {input_shape:?}"),
        }
    }

    fn on<'a>(&'a self, gpu: &'a Gpu, geometry: Geometry) -> gpu::conv::Convolution<'a> {
        gpu::conv::Convolution { gpu, geometry, weight: &self.weight, prepared: &self.prepared.1 }
    }

    pub fn forward(&self, x: &Tensor) -> Result<Tensor> {
        dimensions("conv", x)?;
        let (geometry, x) = (self.geometry(x.dims())?, x.contiguous()?);
        if let Some(gpu) = gpu_of(&x) {
            return self.on(&gpu, geometry).forward(&x, self.bias.as_ref());
        }
        let bias = self.bias.as_ref().map(Tensor::to_vec1::<f32>).transpose()?;
        let y = self.prepared.0.forward(&geometry, &floats(&x)?, &floats(&self.weight)?, bias.as_deref());
        Tensor::from_vec(y, &shape_of(geometry.batch, geometry.output, geometry.outputs), x.device())
    }

    fn checked_gradient(&self, input_shape: &[usize], gradient: &Tensor) -> Result<(Geometry, Tensor)> {
        let geometry = self.geometry(input_shape)?;
        expect_shape("conv's backward", gradient, &shape_of(geometry.batch, geometry.output, geometry.outputs))?;
        Ok((geometry, gradient.contiguous()?))
    }

    /// The gradient for the input, given that for the output.
    pub fn backward_input(&self, input_shape: &[usize], gradient: &Tensor) -> Result<Tensor> {
        let (geometry, gradient) = self.checked_gradient(input_shape, gradient)?;
        if let Some(gpu) = gpu_of(&gradient) {
            return self.on(&gpu, geometry).backward_input(&gradient);
        }
        let dx = self.prepared.0.backward_input(&geometry, &floats(&gradient)?, &floats(&self.weight)?);
        Tensor::from_vec(dx, input_shape, gradient.device())
    }

    /// The gradients for the weight and, if there is one, the bias.
    pub fn backward_parameters(&self, x: &Tensor, gradient: &Tensor) -> Result<(Tensor, Option<Tensor>)> {
        let (geometry, gradient) = self.checked_gradient(x.dims(), gradient)?;
        let rows = (gradient.elem_count() / geometry.outputs) as f64;
        let bias = self.bias.as_ref().map(|_| super::activation::moments(&gradient, false)?.0.squeeze(0)? * rows);
        let x = x.contiguous()?;
        let weight = match gpu_of(&x) {
            Some(gpu) => self.on(&gpu, geometry).backward_weight(&x, &gradient)?,
            None => {
                let values = cpu::conv::backward_weight(&geometry, &floats(&x)?, &floats(&gradient)?);
                Tensor::from_vec(values, self.weight.shape(), x.device())?
            }
        };
        Ok((weight, bias.transpose()?))
    }
}
