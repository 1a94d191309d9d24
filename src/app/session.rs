//! One open scan, and the chain of jobs that works out its result.
//!
//! Results live only here, so replacing the session cancels its jobs and takes its results with it.

use std::path::PathBuf;
use std::sync::Arc;

use super::heat::Scales;
use super::job::{Jobs, Slot};
use super::{Findings, Heat, Overlay, Picker, Picture, Plane, Texture};
use crate::anatomy::{Alignment, template};
use crate::base::{Error, Result};
use crate::evaluate::GroupMap;
use crate::explain::Request;
use crate::formats::{Samples, Scan};
use crate::models::{self, Mode, Model};
use crate::ops::Device;
use crate::pipeline::{Case, Choices, Heatmap, Prepared, Reading};
use crate::report::Drawing;
use crate::volume::{Affine, Grid, Mapping, Point, Volume};

pub struct Located {
    pub alignment: Arc<Alignment>,
    /// The template's outlines, warped onto the scan.
    pub outlines: Arc<Texture>,
}

pub struct Scored {
    pub reading: Arc<Reading>,
    /// Exactly what the network saw, and that as it is drawn.
    pub voxels: Volume,
    pub input: Picture,
    /// The template's outlines in MNI space.
    pub outlines: Arc<Texture>,
    /// On the scan, millimetres inside the network's field of view.
    pub field_of_view: Arc<Texture>,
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
    pub findings: Findings,
    pub overlay: Option<Overlay>,
    /// The results of other models, by their paths.
    pub compared: Vec<(PathBuf, Slot<Reading>)>,
    /// A layer, a plane, and the sheet of its feature maps, while that is on show.
    pub features: Option<(String, Plane, Slot<Drawing>)>,
    /// What the heat is of, or the one that is to take its place.
    asked: Option<Request>,
    next_heat: Slot<Heat>,
    pub(super) longest_side: usize,
    /// It holds nothing but a brain.
    pub(super) is_faceless: bool,
}

/// A grid in the scan's world that covers the template's head, for what a warp must carry there.
pub(super) fn carrier(world_from_aligned: Affine, spacing: f64) -> Grid {
    let grid = Grid::covering(template::WIDE_BOX, spacing);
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

impl Session {
    pub(super) fn new(case: Arc<Case>, as_read: Arc<Scan>, longest_side: usize) -> Self {
        let (picture, located, scored, heat) =
            (Picture::new(case.volume(), longest_side), Slot::Empty, Slot::Empty, Slot::Empty);
        Self {
            case,
            as_read,
            picker: None,
            age: None,
            picture,
            located,
            scored,
            heat,
            findings: Findings::default(),
            overlay: None,
            is_faceless: false,
            compared: Vec::new(),
            features: None,
            asked: None,
            next_heat: Slot::Empty,
            longest_side,
        }
    }

    /// A group's map on the template's brain.
    pub(super) fn of_group(group: &GroupMap, longest_side: usize) -> Result<Self> {
        let brain = template::head().zip(&template::mask(), |value, inside| value * inside);
        let (grid, samples) = (brain.grid(), Samples::from_values(brain.data()));
        let scan = Arc::new(Scan::new("The template".as_ref(), grid.shape.into(), grid.world_from_voxel, samples));
        let case = Case::new(Arc::clone(&scan), Choices { prepared: true, ..Choices::default() })?;
        let heatmap = Heatmap {
            prepared: Arc::new(Prepared::in_mni(Arc::clone(&case))),
            request: group.request.clone(),
            map: group.map.clone(),
        };
        Ok(Self {
            heat: Slot::Ready(Heat::new(heatmap, group.scale, group.is_signed)),
            is_faceless: true,
            ..Self::new(case, scan, longest_side)
        })
    }

    /// Any preparation of the scan that there is.
    pub(super) fn prepared(&self) -> Option<&Arc<Prepared>> {
        let scored = self.scored.ready().map(|scored| &scored.reading.prepared);
        scored.or(self.heat.ready().map(|heat| &heat.heatmap.prepared))
    }

    /// To MNI space and from it, once the way is known.
    pub(super) fn mni(&self) -> Option<[Mapping<'_>; 2]> {
        let registered = self
            .located
            .ready()
            .map(|located| [located.alignment.mni_from_world(), located.alignment.world_from_mni()]);
        registered.or_else(|| self.prepared().map(|prepared| [prepared.mni_from_world(), prepared.world_from_mni()]))
    }

    pub(super) fn world_at_mni(&self, point: &Point) -> Option<Point> {
        Some(self.mni()?[1].apply(point))
    }

    pub(super) fn forget_result(&mut self) {
        (self.features, self.asked, self.next_heat) = (None, None, Slot::Empty);
        (self.scored, self.heat, self.compared) = (Slot::Empty, Slot::Empty, Vec::new());
        self.findings.forget_map();
        self.overlay.iter_mut().for_each(Overlay::lift);
        if !self.case.is_raw() {
            // Where its brain is depends on the model's grid.
            self.findings = Findings::default();
        }
    }

    pub fn activity(&self) -> Option<(&'static str, f32)> {
        self.located
            .stage()
            .or(self.scored.stage())
            .or(self.heat.stage())
            .or(self.next_heat.stage())
            .or(self.features.as_ref().and_then(|(.., sheet)| sheet.stage()))
            .or(self.compared.iter().find_map(|(_, slot)| slot.stage()))
            .or(self.overlay.as_ref().and_then(|overlay| overlay.laid.stage()))
            .or(self.findings.activity())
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
        self.next_heat.poll();
        self.features.iter_mut().for_each(|(.., sheet)| sheet.poll());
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
                let voxels = prepared.network_input()?.volume();
                let (input, field_of_view) =
                    (Picture::new(&voxels, longest_side), Texture::new(&field_of_view(&prepared), 0.0, 1.0));
                Ok(Scored { reading, voxels, input, outlines, field_of_view })
            }));
        }
        self.explain(jobs, request, scales);
    }

    /// While only attention's origin moves, the last map stays until the next is ready.
    fn explain(&mut self, jobs: &Jobs, request: &Request, scales: &Scales) {
        if !matches!(self.next_heat, Slot::Empty | Slot::Running(_)) {
            self.heat = std::mem::take(&mut self.next_heat);
            self.findings.forget_map();
        }
        let Some(scored) = self.scored.ready().filter(|_| self.asked.as_ref() != Some(request)) else { return };
        let is_move = self.asked.clone().is_some_and(|asked| asked.looking_from(request.origin) == *request);
        if is_move && (self.heat.stage().is_some() || !self.next_heat.is_empty()) {
            return;
        }
        let (reading, own, scales) =
            (Arc::clone(&scored.reading), self.asked.insert(request.clone()).clone(), scales.clone());
        let job = Slot::Running(jobs.start("Explaining", move |progress| Heat::of(&reading, &own, &scales, progress)));
        self.next_heat = Slot::Empty;
        if is_move {
            self.next_heat = job;
        } else {
            self.heat = job;
            self.findings.forget_map();
        }
    }
}
