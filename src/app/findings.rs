//! A session's anatomy and its map in words. They follow the score and the map, and never hold those up.

use std::sync::Arc;

use super::job::{Jobs, Slot};
use super::{Frame, Session, Texture, View, solid};
use crate::explain::Clusters;
use crate::pipeline::{Prepared, Segmented, Survey};
use crate::volume::{Mapping, Point};

pub struct Terrain {
    pub segmented: Arc<Segmented>,
    /// A point of each region, by its label, in the scan's world.
    pub middles: Vec<Option<Point>>,
    pub(super) labels: Arc<Texture>,
    pub(super) solid: Arc<Texture>,
}

pub struct Surveyed {
    pub survey: Arc<Survey>,
    pub(super) labels_on_input: Arc<Texture>,
}

/// How much of a map passes the threshold in each slice along one axis of a frame.
pub struct Profile {
    /// Where the first slice is, and how far apart they are.
    pub start: f64,
    pub step: f64,
    /// For each: its share of the fullest slice's voxels, and its strongest value as a share of the scale.
    pub slices: Vec<[f32; 2]>,
}

/// The frame, the threshold and the least size of a cluster.
type Terms = (Frame, f32, f32);

pub struct Tally {
    pub clusters: Clusters,
    pub profiles: [Profile; 3],
    pub frame: Frame,
}

#[derive(Default)]
pub struct Findings {
    pub terrain: Slot<Terrain>,
    pub surveyed: Slot<Surveyed>,
    /// While the threshold moves, the last one stays until the next is ready.
    pub tally: Option<Tally>,
    counting: Slot<Tally>,
    counted: Option<Terms>,
}

impl Terrain {
    fn new(segmented: Segmented, longest_side: usize) -> Self {
        let labels = &segmented.labels;
        // Labels cannot be averaged down, so on an adapter too small for them they are left out.
        let fits = labels.grid().shape.iter().all(|side| *side <= longest_side);
        let labels = Texture::new(
            &if fits { labels.map(f32::from) } else { labels.window([0; 3], [1; 3]).map(|_| 0.0) },
            0.0,
            1.0,
        );
        let (middles, solid) = rayon::join(|| segmented.middles(), || solid::solid(&segmented));
        Self { middles, labels, solid, segmented: Arc::new(segmented) }
    }
}

fn profiles(survey: &Survey, frame_from_world: &Mapping, threshold: f32, scale: f32) -> [Profile; 3] {
    let grid = survey.map.grid();
    let ((low, high), step) =
        (grid.bounds_in(&frame_from_world.affine_part()), grid.spacing().into_iter().fold(2.0, f64::max));
    let mut profiles = [0, 1, 2].map(|axis| Profile {
        start: low[axis],
        step,
        slices: vec![[0.0; 2]; ((high[axis] - low[axis]) / step) as usize + 2],
    });
    for (at, &value) in survey.map.data().iter().enumerate().filter(|(_, value)| value.abs() > threshold * scale) {
        let place = (frame_from_world.apply(&grid.position(grid.voxel(at))) - low) / step;
        for (profile, place) in profiles.iter_mut().zip(place.iter()) {
            // Shared between two slices, or else voxels that do not divide the step would show as stripes.
            let (below, past) = (place.max(0.0) as usize, place.max(0.0).fract() as f32);
            for ([count, peak], weight) in profile.slices.iter_mut().skip(below).zip([1.0 - past, past]) {
                *count += weight;
                *peak = if weight > 0.0 && value.abs() > peak.abs() * scale { value / scale } else { *peak };
            }
        }
    }
    for profile in &mut profiles {
        let fullest = profile.slices.iter().map(|[count, _]| *count).fold(f32::MIN_POSITIVE, f32::max);
        profile.slices.iter_mut().for_each(|[count, _]| *count /= fullest);
    }
    profiles
}

fn frame_from_world(prepared: &Prepared, frame: Frame) -> Mapping<'_> {
    match (frame, prepared.alignment()) {
        (Frame::Input, _) => prepared.grid_from_world(),
        (Frame::Straightened, Some(alignment)) => Mapping::affine(alignment.upright_from_world()),
        _ => Mapping::identity(),
    }
}

impl Findings {
    pub(super) fn forget_map(&mut self) {
        *self = Self { terrain: std::mem::take(&mut self.terrain), ..Self::default() };
    }

    pub(super) fn activity(&self) -> Option<(&'static str, f32)> {
        self.terrain.stage().or(self.surveyed.stage()).or(self.counting.stage())
    }
}

impl Session {
    pub(super) fn find(&mut self, jobs: &Jobs, view: &View) {
        let (is_busy, prepared) = (self.scored.stage().or(self.heat.stage()).is_some(), self.prepared().cloned());
        let (findings, longest_side) = (&mut self.findings, self.longest_side);
        findings.terrain.poll();
        findings.surveyed.poll();
        findings.counting.poll();
        if findings.terrain.is_empty() && !is_busy {
            let (case, stage) = (Arc::clone(&self.case), "Outlining the regions");
            let start = |make: Box<dyn FnOnce() -> Segmented + Send>| {
                Slot::Running(jobs.start(stage, move |_| Ok(Terrain::new(make(), longest_side))))
            };
            findings.terrain = match (self.located.ready().map(|located| Arc::clone(&located.alignment)), prepared) {
                (Some(alignment), _) => start(Box::new(move || Segmented::registered(&case, &alignment))),
                (None, Some(prepared)) => start(Box::new(move || Segmented::of(&prepared))),
                (None, None) => Slot::Empty,
            };
        }
        let Some((terrain, heat)) = findings.terrain.ready().zip(self.heat.ready()) else { return };
        if findings.surveyed.is_empty() {
            let (heatmap, segmented) = (Arc::clone(&heat.heatmap), Arc::clone(&terrain.segmented));
            findings.surveyed = Slot::Running(jobs.start("Listing the regions", move |_| {
                let (grid, world_from_grid) =
                    (heatmap.prepared.recipe.input_grid(), heatmap.prepared.world_from_grid());
                let labels = segmented.labels.resampled_nearest(&grid, &world_from_grid).map(f32::from);
                Ok(Surveyed {
                    survey: Arc::new(Survey::new(&heatmap, segmented)),
                    labels_on_input: Texture::new(&labels, 0.0, 1.0),
                })
            }));
        }
        if let Some(tally) = findings.counting.take_ready() {
            findings.tally = Some(tally);
        }
        let terms @ (frame, threshold, least_ml) = (view.frame, view.tint.threshold, view.least_cluster_ml);
        let is_due = findings.counting.stage().is_none() && findings.counted != Some(terms);
        if let Some(surveyed) = findings.surveyed.ready().filter(|_| is_due) {
            let (survey, prepared, scale) =
                (Arc::clone(&surveyed.survey), Arc::clone(&heat.heatmap.prepared), heat.scale);
            findings.counted = Some(terms);
            findings.counting = Slot::Running(jobs.start("", move |_| {
                let (clusters, profiles) = rayon::join(
                    || survey.clusters(threshold * scale, least_ml),
                    || profiles(&survey, &frame_from_world(&prepared, frame), threshold, scale),
                );
                Ok(Tally { clusters, profiles, frame })
            }));
        }
    }
}
