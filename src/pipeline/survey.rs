//! A scan's brain and regions, and where a map lies among them.

use std::sync::Arc;

use super::{Case, Heatmap, Prepared};
use crate::anatomy::{Alignment, template};
use crate::explain::{self, Clusters, Region};
use crate::volume::{Affine, Grid, Mapping, Point, Vector, Volume, quantiles};

/// On the scan's own voxels, cut down to the head.
pub struct Segmented {
    pub mask: Volume<u8>,
    pub labels: Volume<u8>,
    /// The scan, with white matter at 1.
    pub tissue: Volume,
    pub world_from_aligned: Affine,
}

/// Much finer voxels would cost time and tell no more.
fn head_of(scan: &Volume, world_from_aligned: &Affine) -> Volume {
    let (start, shape) = scan.grid().overlap(&Grid::covering(template::WIDE_BOX, 2.0), world_from_aligned, 0.0);
    let head = scan.window(start, shape);
    if head.grid().voxel_volume() < 0.5 { head.shrunk(1.0) } else { head }
}

impl Segmented {
    pub fn registered(case: &Case, alignment: &Alignment) -> Self {
        let (head, world_from_aligned) =
            (head_of(case.volume(), &alignment.world_from_aligned), alignment.world_from_aligned);
        let (mask, labels) = alignment.segment(&head);
        Self { mask, labels, tissue: alignment.corrected(head, &Mapping::identity()), world_from_aligned }
    }

    /// A scan that came prepared gets the template's brain.
    pub fn of(prepared: &Prepared) -> Self {
        if let Some(alignment) = prepared.alignment() {
            return Self::registered(&prepared.case, alignment);
        }
        let world_from_aligned = prepared.world_from_grid().affine_part();
        let head = head_of(prepared.case.volume(), &world_from_aligned);
        let (mask, labels) = prepared.segment(&head);
        let inside = head.data().iter().zip(mask.data()).filter(|(_, inside)| **inside > 0);
        let [black, white] = quantiles(inside.step_by(7).map(|(value, _)| *value), [0.001, 0.85]);
        let tissue = head.map(|value| (value - black) / (white - black).max(f32::MIN_POSITIVE));
        Self { mask, labels, tissue, world_from_aligned }
    }

    /// The upright box around the brain, in another space.
    pub fn brain_box(&self, target_from_world: &Affine) -> (Point, Point) {
        let (grid, inside) = (self.mask.grid(), self.mask.data().iter().enumerate().step_by(5));
        let places =
            inside.filter(|(_, inside)| **inside > 0).map(|(at, _)| target_from_world * grid.position(grid.voxel(at)));
        let around = places.map(|place| (place, place)).reduce(|a, b| (a.0.inf(&b.0), a.1.sup(&b.1)));
        around.unwrap_or(grid.bounds_in(target_from_world))
    }

    /// For each label, its voxel that is nearest to its centre of mass.
    pub fn middles(&self) -> Vec<Option<Point>> {
        let grid = self.labels.grid();
        let labelled = || {
            let own = self.labels.data().iter().enumerate().filter(|(_, label)| **label > 0);
            own.map(|(at, &label)| (usize::from(label), grid.position(grid.voxel(at))))
        };
        let (mut sums, mut nearest) = (vec![(Vector::zeros(), 0.0); 256], vec![(f64::MAX, None); 256]);
        labelled().for_each(|(label, place)| sums[label] = (sums[label].0 + place.coords, sums[label].1 + 1.0));
        for (label, place) in labelled() {
            let distance = (place.coords - sums[label].0 / sums[label].1).norm_squared();
            if distance < nearest[label].0 {
                nearest[label] = (distance, Some(place));
            }
        }
        nearest.into_iter().map(|(_, place)| place).collect()
    }
}

pub struct Survey {
    pub segmented: Arc<Segmented>,
    /// On its grid.
    pub map: Volume,
    /// The furthest from zero first.
    regions: Vec<Region>,
}

impl Survey {
    pub fn new(heatmap: &Heatmap, segmented: Arc<Segmented>) -> Self {
        let map = heatmap.on_grid(segmented.labels.grid());
        let mut regions = explain::regions(&map, &segmented.labels);
        regions.sort_by(|a, b| b.mean.abs().total_cmp(&a.mean.abs()));
        Self { segmented, map, regions }
    }

    /// Those whose mean passes a value of the map.
    pub fn regions(&self, threshold: f32) -> &[Region] {
        &self.regions[..self.regions.partition_point(|region| region.mean.abs() > threshold)]
    }

    pub fn clusters(&self, threshold: f32, least_ml: f32) -> Clusters {
        explain::clusters(&self.map, &self.segmented.mask, &self.segmented.labels, threshold, least_ml)
    }
}
