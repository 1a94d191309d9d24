use std::collections::BTreeMap;

use candle_core::Tensor;

use super::{Method, Request};
use crate::base::{Progress, Result};
use crate::fail;
use crate::models::{Evaluation, Mode, Model, ModelFile, Tape};
use crate::ops::{Device, add, channel_means, with_floats};
use crate::volume::{Grid, Volume, quantiles};

/// The map before its ReLU or magnitude is taken, averaged over the folds.
fn signed(model: &Model, evaluation: &Evaluation, request: &Request, progress: &Progress) -> Result<Volume> {
    let (names, input) = (model.description.output.names(), model.description.recipe.input_grid());
    let (Some(tap), true) = (model.taps.iter().find(|tap| tap.name == request.layer), names.contains(&request.class))
    else {
        fail!("{} cannot explain {} at {}", model.description.name, request.class, request.layer);
    };
    let share = 1.0 / model.description.folds as f32;
    let seed = names.iter().map(|name| if *name == request.class { share } else { 0.0 });
    let seed = Tensor::from_iter(seed, &candle_core::Device::Cpu)?.unsqueeze(0)?;
    let of_fold = |tape: &Tape, seed: &Tensor| match request.method {
        Method::Saliency => tape.input_gradient(seed, progress),
        Method::GradCam => {
            let (values, gradient) = tape.tap_gradient(&tap.name, seed, progress)?;
            Ok(values.flatten_to(3)?.matmul(&channel_means(&gradient)?.t()?)?)
        }
        Method::HiResCam => {
            let (values, gradient) = tape.tap_gradient(&tap.name, seed, progress)?;
            Ok((values * gradient)?.sum(4)?)
        }
    };
    let values = model.backward(evaluation, progress, |tapes, device| {
        let (mut total, seed) = (None, device.hold(&seed)?);
        for (fold, tape) in tapes.iter().enumerate() {
            progress.advance(fold as f32 * share)?;
            let map = of_fold(tape, &seed)?;
            total = Some(total.map_or(Ok(map.clone()), |total| add(&total, &map))?);
        }
        let Some(total) = total else { fail!("the model has no folds") };
        Ok(with_floats(&total, <[f32]>::to_vec)?)
    })?;
    let grid = if request.method.uses_layer() { tap.grid(&input) } else { input };
    let [a, b, c] = grid.shape;
    let stored = Volume::new(Grid { shape: [c, b, a], ..grid }, values);
    Ok(Volume::new(grid, stored.transposed().into_data()))
}

/// An unnormalised map in the MNI space of the model's recipe, each cell at the centre of its receptive field.
pub fn explain(model: &Model, evaluation: &Evaluation, request: &Request, progress: &Progress) -> Result<Volume> {
    let signed = signed(model, evaluation, request, progress)?;
    let map = match request.method {
        Method::Saliency => signed.map(f32::abs),
        Method::GradCam | Method::HiResCam => signed.map(|value| value.max(0.0)),
    };
    Ok(map.blurred([request.sigma(); 3]))
}

/// A model's pass over the template, which sets the scale of each kind of map that the model stores none for.
pub struct Reference(Evaluation);

impl Reference {
    pub fn new(model: &Model, device: &Device, progress: &Progress) -> Result<Self> {
        let recipe = &model.description.recipe;
        model
            .evaluate(&recipe.network_input(&recipe.prepare_template())?, None, Mode::Explain, device, progress)
            .map(Self)
    }

    /// The top of the colour bar: twice as far as that kind of map swings, either way, on the template.
    /// It is the same for every scan, so a faint map stays faint.
    pub fn scale(&self, model: &Model, request: &Request, progress: &Progress) -> Result<f32> {
        let swing = signed(model, &self.0, request, progress)?.map(f32::abs).blurred([request.sigma(); 3]);
        let [high] = quantiles(swing.into_data(), [0.999]);
        Ok(if high.is_normal() { 2.0 * high } else { 1.0 })
    }
}

/// The scale of each of `requests`, by its key.
pub fn reference_scales(
    model: &Model,
    requests: &[Request],
    device: &Device,
    progress: &Progress,
) -> Result<BTreeMap<String, f32>> {
    let reference = Reference::new(model, device, progress)?;
    requests.iter().map(|request| Ok((request.scale_key(), reference.scale(model, request, progress)?))).collect()
}

/// The model with a scale for each of its maps of the disease. Those that it already has stay.
pub fn with_scales(mut file: ModelFile, device: &Device, progress: &Progress) -> Result<ModelFile> {
    let model = Model::new(file.clone())?;
    let mut missing = Request::all_for(&model);
    missing.retain(|request| !file.description.map_scales.contains_key(&request.scale_key()));
    if !missing.is_empty() {
        file.description.map_scales.extend(reference_scales(&model, &missing, device, progress)?);
    }
    Ok(file)
}
