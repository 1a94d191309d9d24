//! A subject's head: the anatomy with tissue turned to fluid, and the warp that it is then seen through.

use rand::Rng;

use super::regions::{self, HIPPOCAMPUS, sideless};
use super::{Anatomy, Subject, fields, ramp};
use crate::volume::{Field, Grid, Lanes, Mapping, Point, Volume};

pub struct Head<'a> {
    pub(super) anatomy: &'a Anatomy,
    subject: Subject,
    /// Before the warp.
    pub(super) image: Volume,
    /// From the subject's aligned space to the anatomy's.
    pub(super) warp: Field,
}

/// How much of each voxel of the brain turns to fluid.
struct Loss<'a> {
    anatomy: &'a Anatomy,
    subject: &'a Subject,
    shelter: &'a Volume,
    /// For each column: the severity, and the shelter below which the hippocampus is gone.
    columns: Vec<[f32; 2]>,
}

impl<'a> Loss<'a> {
    fn new(anatomy: &'a Anatomy, subject: &'a Subject) -> Self {
        let (grid, shelter) = (anatomy.tissue.mask.grid(), &anatomy.tissue.shelters[usize::from(subject.is_encircled)]);
        let shelters = &shelter.ranked;
        let of_column = |i| {
            let severity = subject.severity_at(grid.position([i, 0, 0]).x as f32);
            let gone = (subject.from_surface * subject.hippocampal_loss(severity) * shelters.len() as f32) as usize;
            // The roof's own sheet fades out first, so that a trace of disease leaves only a trace.
            [
                severity,
                shelters.get(gone).unwrap_or(&0.0) * ramp(0.0, 0.06, gone as f32 / shelters.len() as f32)
                    - 0.05 * f32::from(gone == 0),
            ]
        };
        Self { anatomy, subject, shelter: &shelter.values, columns: (0..grid.shape[0]).map(of_column).collect() }
    }

    /// A surface retreats to where the `nearness` of fluid is lower: by about a millimetre at an `amount` of 1.
    #[inline(always)]
    fn retreat(nearness: f32, amount: f32) -> f32 {
        let reach = nearness * (1.0 + 3.0 * amount);
        if reach > 0.33 { ramp(0.33, 0.77, reach) * ramp(0.0, 0.3, amount) } else { 0.0 }
    }

    /// `with_disease` or by age alone.
    #[inline(always)]
    fn at(&self, at: [usize; 3], with_disease: bool) -> f32 {
        let (tissue, Subject { ageing, responses, .. }) = (&self.anatomy.tissue, *self.subject);
        let [severity, roof] = if with_disease { self.columns[at[0]] } else { [0.0, -1.0] };
        let mut loss = ramp(-0.04, 0.04, roof - self.shelter.at(at));
        // The hippocampus's loss is measured out by its shelter alone.
        if sideless(tissue.labels.at(at)) != HIPPOCAMPUS {
            let thinning = 0.55 * ageing + 0.8 * severity * responses[2] * tissue.thinning.at(at);
            let widening = 0.25 * ageing + 2.2 * severity * responses[3];
            loss = loss.max(Self::retreat(tissue.wetness.at(at), thinning));
            loss = loss.max(Self::retreat(tissue.near_horns.at(at), widening));
        }
        loss * ramp(0.3, 0.7, tissue.mask.at(at))
    }
}

fn velocity(anatomy: &Anatomy, subject: &Subject, random: &mut impl Rng) -> Volume<Lanes> {
    let (flows, Subject { ageing, responses, own_fluid, variety, .. }) = (&anatomy.flows, *subject);
    let grid = *flows.depth.grid();
    let [broad, middling, fine] = [30.0, 12.0, 6.0].map(|size| fields::bumps(&grid, size, random));
    let of_column = |i| {
        let severity = subject.severity_at(grid.position([i, 0, 0]).x as f32);
        let loss = subject.hippocampal_loss(severity);
        let contraction = ((1.0 - subject.from_surface * loss) / (1.0 - loss)).ln();
        // Part of the flow's divergence is spent on its own surroundings.
        [
            1.3 * contraction,
            own_fluid[1] + 0.3 * ageing + 1.8 * responses[0] * severity,
            own_fluid[0] + 30.0 * ageing + 14.0 * responses[1] * severity,
        ]
    };
    let columns: Vec<[f32; 3]> = (0..grid.shape[0]).map(of_column).collect();
    Volume::from_fn(grid, |at| {
        let ([contraction, horns, ventricles], depth) = (columns[at[0]], flows.depth.at(at));
        let shape = broad.at(at) * 1.4 + (middling.at(at) * 0.8 + fine.at(at) * 0.4) * depth;
        flows.contraction.at(at) * contraction
            + flows.horns.at(at) * horns
            + flows.ventricles.at(at) * ventricles
            + shape * variety
    })
}

impl<'a> Head<'a> {
    pub fn new(anatomy: &'a Anatomy, subject: Subject, random: &mut impl Rng) -> Self {
        let (flows, brain, [fluid, grey]) = (&anatomy.flows, anatomy.tissue.mask.grid(), anatomy.levels);
        let warp = fields::followed(&velocity(anatomy, &subject, random));
        // Small-vessel disease darkens white matter in patches, most of all beside the ventricles.
        let burden = subject.patchiness * subject.ageing;
        let patches = fields::bumps(flows.depth.grid(), 4.0, random).zip(&flows.near_ventricles, |bump, near| {
            ramp(2.6, 3.4, bump.0[0] + burden.min(1.3) * (0.8 + 2.2 * ramp(0.005, 0.1, near))) * ramp(0.0, 0.2, burden)
        });
        let patches = patches.resampled(brain, &Mapping::identity());

        let (mut image, loss) = (anatomy.image.clone(), Loss::new(anatomy, &subject));
        let start = image.grid().voxel_at(&brain.position([0; 3])).unwrap_or_default();
        image.update_rows(|j, k, row| {
            let (j, k) = (j.wrapping_sub(start[1]), k.wrapping_sub(start[2]));
            let row = row[start[0]..].iter_mut().take(if j < brain.shape[1] && k < brain.shape[2] {
                brain.shape[0]
            } else {
                0
            });
            for (i, value) in row.enumerate().filter(|&(i, _)| anatomy.tissue.mask.at([i, j, k]) > 0.3) {
                if patches.at([i, j, k]) > 0.0 && anatomy.tissue.labels.at([i, j, k]) == 0 {
                    *value -= ramp(0.3, 0.7, (*value - grey) / (1.0 - grey)) * patches.at([i, j, k]) * (1.0 - grey);
                }
                *value -= loss.at([i, j, k], true) * (*value - fluid).max(0.0);
            }
        });
        Self { anatomy, subject, image, warp }
    }

    /// Of each voxel's tissue, the share that the disease has taken, before the warp. Age's share is left out.
    pub(super) fn atrophy(&self) -> Volume {
        let (tissue, loss) = (&self.anatomy.tissue, Loss::new(self.anatomy, &self.subject));
        let (image, [fluid, grey]) =
            (self.anatomy.image.resampled(tissue.mask.grid(), &Mapping::identity()), self.anatomy.levels);
        let share = |at: [usize; 3]| {
            if tissue.mask.at(at) < 0.3
                || (tissue.thinning.at(at) + tissue.near_horns.at(at) < 0.01 && loss.shelter.at(at) >= 1.0)
            {
                return 0.0;
            }
            let (severity, solid) = (loss.columns[at[0]][0], ((image.at(at) - fluid) / (grey - fluid)).clamp(0.0, 1.0));
            let contracted =
                regions::contraction(tissue.labels.at(at)) * 0.35 * severity * (1.0 - self.subject.from_surface);
            let drowned = (loss.at(at, true) - loss.at(at, false)) * ramp(0.0, 0.2, severity);
            solid * (drowned + (1.0 - drowned) * contracted)
        };
        Volume::from_fn(*tissue.mask.grid(), share)
    }

    /// What is left of the anatomy's left and right hippocampus, as a share, by counting voxels.
    pub fn hippocampi(&self) -> [f32; 2] {
        let (tissue, loss) = (&self.anatomy.tissue, Loss::new(self.anatomy, &self.subject));
        let whole = tissue.labels.map(|label| f32::from(sideless(label) == HIPPOCAMPUS));
        let left = Volume::from_fn(*whole.grid(), |at| if whole.at(at) > 0.0 { 1.0 - loss.at(at, true) } else { 0.0 });
        [[-60.0, -1.0], [1.0, 60.0]].map(|[from, to]| {
            let side = Grid::covering((Point::new(from, -60.0, -50.0), Point::new(to, 15.0, 25.0)), 1.0);
            let total = |volume: &Volume, mapping| volume.resampled(&side, mapping).data().iter().sum::<f32>();
            total(&left, &self.warp.then(crate::volume::Affine::identity())) / total(&whole, &Mapping::identity())
        })
    }
}
