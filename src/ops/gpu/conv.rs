//! Choosing how to convolve, from the shapes, and keeping the weights in the form that the choice needs.

use std::collections::HashMap;

use candle_core::{Result, Tensor};
use parking_lot::Mutex;

use super::winograd::Scheme;
use super::{Gpu, Product, patches};
use crate::ops::{Geometry, shape_of};

/// In multiply-adds, the cost of moving a value to or from memory. It is about 35 on an H100 and 75 on an M1.
pub(super) const TRAFFIC: usize = 40;
/// A matrix product works in blocks of about this many rows and columns, however few there are.
pub(super) const BLOCK: usize = 32;

/// The scheme that is cheaper than patches, if any is.
fn scheme_for(geometry: &Geometry) -> Option<Scheme> {
    let cheapest = Scheme::fitting(geometry).min_by_key(|scheme| scheme.cost(geometry));
    cheapest.filter(|scheme| scheme.cost(geometry) < patches::cost(geometry))
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Form {
    /// `(out, taps · in)`.
    ChannelsLast,
    /// `(points, out, in)`.
    Points { scheme: Scheme, mirrored: bool },
}

/// The forms of one convolution's weights, each made when first needed.
#[derive(Default)]
pub struct Prepared(Mutex<HashMap<Form, Tensor>>);

/// One convolution on one shape.
pub struct Convolution<'a> {
    pub gpu: &'a Gpu,
    pub geometry: Geometry,
    pub weight: &'a Tensor,
    pub prepared: &'a Prepared,
}

impl Convolution<'_> {
    fn weights(&self, form: Form) -> Result<Tensor> {
        let mut forms = self.prepared.0.lock();
        if let Some(known) = forms.get(&form) {
            return Ok(known.clone());
        }
        let (Geometry { inputs, outputs, .. }, taps) = (self.geometry, self.geometry.window.taps());
        let made = match form {
            Form::ChannelsLast if inputs == 1 || taps == 1 => self.weight.flatten_from(1)?,
            Form::ChannelsLast => self.gpu.transposed(self.weight, [inputs, taps], (outputs, taps * inputs))?,
            Form::Points { scheme, mirrored } => scheme.weights(self.gpu, self.weight, mirrored)?,
        };
        Ok(forms.entry(form).or_insert(made).clone())
    }

    /// `second` is the weights unless it is given.
    fn mixed(&self, product: Product, first: &Tensor, second: Option<&Tensor>) -> Result<Option<Tensor>> {
        if !self.gpu.mixes_precision {
            return Ok(None);
        }
        let second = second.cloned().map_or_else(|| self.weights(Form::ChannelsLast), Ok)?;
        self.gpu.backend.mixed_product(product, &self.geometry, [first, &second]).transpose()
    }

    pub fn forward(&self, x: &Tensor, bias: Option<&Tensor>) -> Result<Tensor> {
        let Self { gpu, ref geometry, .. } = *self;
        let y = match (self.mixed(Product::Output, x, None)?, scheme_for(geometry)) {
            (Some(y), _) => bias.map_or(Ok(y.clone()), |bias| gpu.add(&y, bias))?,
            (None, Some(scheme)) => scheme.convolve(
                gpu,
                geometry,
                x,
                &self.weights(Form::Points { scheme, mirrored: false })?.t()?,
                bias,
            )?,
            (None, None) => patches::forward(gpu, geometry, x, &self.weights(Form::ChannelsLast)?, bias)?,
        };
        y.reshape(&shape_of(geometry.batch, geometry.output, geometry.outputs))
    }

    pub fn backward_input(&self, gradient: &Tensor) -> Result<Tensor> {
        let Self { gpu, ref geometry, .. } = *self;
        let reversed = geometry.reversed().and_then(|reversed| Some((reversed, scheme_for(&reversed)?)));
        let reversed = reversed.filter(|(reversed, scheme)| scheme.cost(reversed) < patches::cost(geometry));
        let dx = match (self.mixed(Product::InputGradient, gradient, None)?, reversed) {
            (Some(dx), _) => dx,
            (None, Some((reversed, scheme))) => scheme.convolve(
                gpu,
                &reversed,
                gradient,
                &self.weights(Form::Points { scheme, mirrored: true })?,
                None,
            )?,
            (None, None) => patches::backward_input(gpu, geometry, gradient, &self.weights(Form::ChannelsLast)?)?,
        };
        dx.reshape(&shape_of(geometry.batch, geometry.input, geometry.inputs))
    }

    pub fn backward_weight(&self, x: &Tensor, gradient: &Tensor) -> Result<Tensor> {
        let Self { gpu, ref geometry, weight, .. } = *self;
        let channels_last = match (self.mixed(Product::WeightGradient, x, Some(gradient))?, scheme_for(geometry)) {
            (Some(mixed), _) => mixed,
            (None, Some(scheme)) => return scheme.backward_weight(gpu, geometry, x, gradient),
            (None, None) => patches::backward_weight(gpu, geometry, x, gradient)?,
        };
        gpu.transposed(&channels_last, [geometry.window.taps(), geometry.inputs], weight.shape())
    }
}
