//! The top of the colour bar, which is the model's and not the scan's.

use std::collections::BTreeMap;

use super::{Explained, Request};
use crate::base::{Progress, Result};
use crate::models::{Evaluation, Mode, Model, ModelFile};
use crate::ops::Device;
use crate::volume::quantiles;

/// A model's pass over the template, which sets the scale of each kind of map that the model stores none for.
pub struct Reference(Evaluation);

impl Reference {
    pub fn new(model: &Model, device: &Device, progress: &Progress) -> Result<Self> {
        let recipe = &model.description.recipe;
        model
            .evaluate(recipe.network_input(&recipe.prepare_template())?, None, Mode::Explain, device, progress)
            .map(Self)
    }

    /// The top of the colour bar: twice as far as that kind of map swings, either way, on the template.
    /// It is the same for every scan, so a faint map stays faint.
    pub fn scale(&self, model: &Model, request: &Request, progress: &Progress) -> Result<f32> {
        // A few samples settle the size of a map, if not its shape.
        let rough = Request { samples: Some(request.sample_count().min(6)), ..request.clone() };
        let signed = Explained::in_mni(model, &self.0, |explained| explained.signed(&rough, progress))?;
        let swing = signed.map(f32::abs).blurred([request.sigma(); 3]);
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
