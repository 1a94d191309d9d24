//! A map that is ready to be drawn, and its scale.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::Texture;
use super::session::carrier;
use crate::anatomy::Registration;
use crate::base::{Progress, Result};
use crate::explain::{Method, Reference, Request};
use crate::pipeline::{Heatmap, Reading};
use crate::volume::Volume;

pub struct Heat {
    pub heatmap: Arc<Heatmap>,
    /// The top of the colour bar.
    pub scale: f32,
    pub peak: f32,
    pub is_signed: bool,
    /// Its scale is not the model's.
    pub has_own_scale: bool,
    /// In MNI space, and in the scan's world.
    pub on_input: Arc<Texture>,
    pub on_scan: Arc<Texture>,
}

/// The scales worked out for the current model, which stores none for those maps.
#[derive(Clone, Default)]
pub struct Scales {
    known: Arc<Mutex<HashMap<String, f32>>>,
    /// Kept, so that another class or layer needs no forward pass here either.
    reference: Arc<OnceLock<Reference>>,
}

impl Scales {
    /// Gives up the pass over the template, and keeps the scales.
    pub(super) fn release(&mut self) {
        self.reference = Arc::default();
    }

    fn of(&self, reading: &Reading, request: &Request, progress: &Progress) -> Result<f32> {
        let (model, device) = (&reading.model, reading.evaluation.device());
        let (key, known) = (request.scale_key(), || self.known.lock());
        if let Some(scale) = model.description.map_scales.get(&key).copied().or_else(|| known().get(&key).copied()) {
            return Ok(scale);
        }
        progress.report("Setting the map's scale", 0.0)?;
        let reference = match self.reference.get() {
            Some(reference) => reference,
            None => Reference::new(model, device, progress).map(|made| self.reference.get_or_init(|| made))?,
        };
        let scale = reference.scale(model, request, progress)?;
        known().insert(key, scale);
        Ok(scale)
    }
}

impl Heat {
    pub fn of(reading: &Reading, request: &Request, scales: &Scales, progress: &Progress) -> Result<Self> {
        let heatmap = reading.explain(request, progress)?;
        // Attention always sums to one and says nothing of disease, so its own peak can set its scale.
        let scale = match request.method {
            Method::Attention => heatmap.map.data().iter().copied().fold(f32::MIN_POSITIVE, f32::max),
            _ => scales.of(reading, request, progress)?,
        };
        Ok(Self {
            has_own_scale: request.method == Method::Attention,
            ..Self::new(heatmap, scale, request.method.is_signed())
        })
    }

    pub(super) fn new(heatmap: Heatmap, scale: f32, is_signed: bool) -> Self {
        // A border of zeros makes the sampler fade the map out over one cell.
        let bordered = |map: &Volume| map.window([-1; 3], map.grid().shape.map(|side| side + 2));
        let (map, world_from_grid) = (bordered(&heatmap.map), heatmap.prepared.world_from_grid());
        let on_input = Texture::new(&map, 0.0, scale);
        let on_scan = match heatmap.prepared.recipe.registration {
            Registration::Warp if world_from_grid.field.is_some() => {
                bordered(&heatmap.on_grid(&carrier(world_from_grid.affine_part(), 1.25)))
            }
            _ => map.moved(&world_from_grid.affine_part()),
        };
        let peak = heatmap.map.data().iter().fold(0.0, |peak, value| value.abs().max(peak));
        Self {
            peak,
            is_signed,
            has_own_scale: true,
            on_scan: Texture::new(&on_scan, 0.0, scale),
            on_input,
            scale,
            heatmap: Arc::new(heatmap),
        }
    }
}
