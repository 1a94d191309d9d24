//! One open scan, and the chain of jobs that works out its result.
//!
//! Results live only here, so replacing the session cancels its jobs and takes its results with it.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::job::{Jobs, Slot};
use super::{Levels, Picker, Texture};
use crate::anatomy::{Alignment, Registration, template};
use crate::base::{Error, Progress, Result};
use crate::explain::{Reference, Request};
use crate::formats::Scan;
use crate::models::{self, Mode, Model};
use crate::ops::Device;
use crate::pipeline::{Case, Heatmap, Prepared, Reading};
use crate::volume::{Affine, AxisOrder, Grid, Mapping, Point, Vector, Volume, quantiles};

/// A volume ready to be drawn.
pub struct Picture {
    pub texture: Arc<Texture>,
    pub levels: Levels,
    /// The box around what is not background, and a good first place for the crosshair.
    pub head: (Point, Point),
    pub middle: Point,
}

impl Picture {
    fn new(volume: &Volume, longest_side: usize) -> Self {
        /// From the top of the scalp down to about the ventricles, and to below the brain.
        const CROWN_TO_MIDDLE_MM: f64 = 75.0;
        const CROWN_TO_BASE_MM: f64 = 200.0;
        let extent =
            (0..3).map(|axis| volume.grid().spacing()[axis] * volume.grid().shape[axis] as f64).fold(0.0, f64::max);
        let small = volume.shrunk(extent / 96.0).reordered(AxisOrder::RAS);
        let values = || small.data().iter().copied();
        let [black, top] = quantiles(values(), [0.01, 0.995]);
        let floor = black + 0.12 * (top - black);

        let places: Vec<Point> = (0..)
            .zip(values())
            .filter(|(_, value)| *value > floor)
            .map(|(at, _)| small.grid().position(small.grid().voxel(at)))
            .collect();
        let span = |axis: usize, above: f64| {
            quantiles(places.iter().filter(|place| place.z >= above).map(|place| place[axis] as f32), [0.0005, 0.9995])
                .map(f64::from)
        };
        let base = span(2, f64::MIN)[1] - CROWN_TO_BASE_MM;
        let spans = [0, 1, 2].map(|axis| span(axis, base));
        let [low, high] = [0, 1].map(|end| Point::from(spans.map(|span| span[end])));
        let margin = Vector::repeat(extent / 60.0);
        let head = if places.is_empty() { volume.grid().bounds() } else { (low - margin, high + margin) };
        let mut middle = nalgebra::center(&head.0, &head.1);
        middle.z = middle.z.max(high.z - CROWN_TO_MIDDLE_MM).min(head.1.z);
        // The brain sets the window, not the fat around it: the brighter tissue near the middle is white matter.
        let is_central = |at: usize| (small.grid().position(small.grid().voxel(at)) - middle).norm() < 55.0;
        let tissue = (0..).zip(values()).filter(|&(at, value)| value > floor && is_central(at));
        let [bright] = quantiles(tissue.map(|(_, value)| value - black), [0.9]);
        let widths = [1.35 * bright, values().fold(black, f32::max) - black, black.abs().max(1.0)];
        let width = widths.into_iter().find(|width| black + width > black).unwrap_or(1.0);
        let levels = Levels { black, white: black + width };
        // The nudge settles ties between two voxels the same way in every storage order.
        let middle = volume
            .grid()
            .voxel_at(&(middle + Vector::repeat(extent * 1e-4)))
            .map_or(middle, |voxel| volume.grid().position(voxel));
        Self {
            texture: Texture::fitted(volume, levels.black, levels.white - levels.black, longest_side),
            levels,
            head,
            middle,
        }
    }
}

pub struct Located {
    pub alignment: Arc<Alignment>,
    /// The template's outlines, warped onto the scan.
    pub outlines: Arc<Texture>,
}

pub struct Scored {
    pub reading: Arc<Reading>,
    pub input: Picture,
    /// The template's outlines in MNI space.
    pub outlines: Arc<Texture>,
    /// On the scan, millimetres inside the network's field of view.
    pub field_of_view: Arc<Texture>,
}

pub struct Heat {
    pub heatmap: Heatmap,
    /// The top of the colour bar.
    pub scale: f32,
    pub peak: f32,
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
    fn of(&self, reading: &Reading, request: &Request, progress: &Progress) -> Result<f32> {
        let (model, device) = (&reading.model, reading.evaluation.device());
        let (key, known) = (request.scale_key(), || self.known.lock().unwrap_or_else(PoisonError::into_inner));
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

pub struct Session {
    pub case: Arc<Case>,
    /// The scan before the user set its orientation.
    pub as_read: Arc<Scan>,
    /// The other series that it came with.
    pub picker: Option<Arc<Picker>>,
    /// An age that the user gave.
    pub age: Option<f64>,
    pub picture: Picture,
    pub located: Slot<Located>,
    pub scored: Slot<Scored>,
    pub heat: Slot<Heat>,
    /// The results of other models, by their paths.
    pub compared: Vec<(PathBuf, Slot<Reading>)>,
    longest_side: usize,
}

/// A grid in the scan's world that covers the template's head, for what a warp must carry there.
fn carrier(world_from_aligned: Affine, spacing: f64) -> Grid {
    let grid =
        Grid::covering((template::BOX.0 - Vector::repeat(12.0), template::BOX.1 + Vector::repeat(12.0)), spacing);
    Grid { world_from_voxel: world_from_aligned * grid.world_from_voxel, ..grid }
}

fn field_of_view(prepared: &Prepared) -> Volume {
    let (input, grid) = (prepared.recipe.input_grid(), carrier(prepared.world_from_grid().affine_part(), 3.0));
    let (shape, spacing) = (input.shape.map(|side| side as f32), input.spacing().map(|size| size as f32));
    prepared.grid_from_world().pull(&input, &grid, |at| {
        (0..3)
            .map(|axis| (at.0[axis] + 0.5).min(shape[axis] - 0.5 - at.0[axis]) * spacing[axis])
            .fold(f32::MAX, f32::min)
    })
}

impl Heat {
    fn new(heatmap: Heatmap, scale: f32) -> Self {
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
        let peak = heatmap.map.data().iter().copied().fold(0.0, f32::max);
        Self { peak, on_scan: Texture::new(&on_scan, 0.0, scale), on_input, scale, heatmap }
    }
}

impl Session {
    pub(super) fn new(case: Arc<Case>, as_read: Arc<Scan>, longest_side: usize) -> Self {
        let (picture, located, scored, heat) =
            (Picture::new(&case.volume, longest_side), Slot::Empty, Slot::Empty, Slot::Empty);
        Self {
            case,
            as_read,
            picker: None,
            age: None,
            picture,
            located,
            scored,
            heat,
            compared: Vec::new(),
            longest_side,
        }
    }

    pub(super) fn forget_result(&mut self) {
        (self.scored, self.heat, self.compared) = (Slot::Empty, Slot::Empty, Vec::new());
    }

    pub(super) fn activity(&self) -> Option<(&'static str, f32)> {
        self.located
            .stage()
            .or(self.scored.stage())
            .or(self.heat.stage())
            .or(self.compared.iter().find_map(|(_, slot)| slot.stage()))
    }

    /// Why there is no score, if that is settled.
    pub fn failure(&self) -> Option<&Error> {
        self.located.failure().or(self.scored.failure())
    }

    fn is_ready_to_score(&self) -> bool {
        self.located.ready().is_some() || !self.case.is_raw()
    }

    /// Each of `wanted` is a model's path, and the model if it is open.
    pub(super) fn compare(
        &mut self,
        jobs: &Jobs,
        wanted: Vec<(&PathBuf, Option<Arc<Model>>)>,
        device: Option<&Device>,
    ) {
        self.located.poll();
        self.compared.retain(|(own, _)| wanted.iter().any(|(path, _)| own == *path));
        self.compared.iter_mut().for_each(|(_, slot)| slot.poll());
        let Some(device) = device.filter(|_| self.is_ready_to_score()) else { return };
        for (path, model) in wanted {
            if self.compared.iter().all(|(own, _)| own != path) {
                let (case, source, device, age) = (Arc::clone(&self.case), path.clone(), device.clone(), self.age);
                let job = jobs.start("Scoring", move |progress| {
                    let model = model.map_or_else(|| models::load(&source).map(Arc::new), Ok)?;
                    Arc::new(case.prepare(&model.description.recipe, progress)?).score(
                        &model,
                        age,
                        Mode::Score,
                        &device,
                        progress,
                    )
                });
                self.compared.push((path.clone(), Slot::Running(job)));
            }
        }
    }

    pub(super) fn advance(&mut self, jobs: &Jobs, wanted: Option<((&Arc<Model>, &Request), &Device)>, scales: &Scales) {
        self.located.poll();
        self.scored.poll();
        self.heat.poll();
        // Registration needs no model, so it runs while one loads.
        if self.located.is_empty() && self.case.is_raw() {
            let case = Arc::clone(&self.case);
            self.located = Slot::Running(jobs.start("Finding the head", move |progress| {
                let alignment = case.align(progress)?;
                let outlines = template::outlines()
                    .resampled(&carrier(alignment.world_from_aligned, 2.0), &alignment.mni_from_world());
                Ok(Located { outlines: Texture::new(&outlines, 0.0, 1.0), alignment })
            }));
        }
        let Some(((model, request), device)) = wanted else { return };
        if self.scored.is_empty() && self.is_ready_to_score() {
            let (case, model, device, age, longest_side) =
                (Arc::clone(&self.case), Arc::clone(model), device.clone(), self.age, self.longest_side);
            self.scored = Slot::Running(jobs.start("Resampling", move |progress| {
                let prepared = Arc::new(case.prepare(&model.description.recipe, progress)?);
                let reading = Arc::new(prepared.score(&model, age, Mode::Explain, &device, progress)?);
                let outlines = Texture::new(
                    &template::outlines().resampled(&carrier(Affine::identity(), 2.0), &Mapping::identity()),
                    0.0,
                    1.0,
                );
                let (input, field_of_view) =
                    (Picture::new(&reading.input, longest_side), Texture::new(&field_of_view(&prepared), 0.0, 1.0));
                Ok(Scored { reading, input, outlines, field_of_view })
            }));
        }
        if let (Some(scored), true) = (self.scored.ready(), self.heat.is_empty()) {
            let (reading, request, scales) = (Arc::clone(&scored.reading), request.clone(), scales.clone());
            self.heat = Slot::Running(jobs.start("Explaining", move |progress| {
                Ok(Heat::new(reading.explain(&request, progress)?, scales.of(&reading, &request, progress)?))
            }));
        }
    }
}
