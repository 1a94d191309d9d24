//! The steps from a raw head to its place in MNI space, and what follows from that place.

use super::affine::{self, Freedom};
use super::bias::Bias;
use super::fitness::{LEAST_HEAD_FIT, Measures, Unfit};
use super::template::{self, BOX, CENTRE, SPACINGS};
use super::warp::tune;
use super::{brain, search, warp};
use crate::base::{Progress, Result};
use crate::volume::{Affine, AxisOrder, Field, Grid, Mapping, Volume, quantiles, rigid_part};

/// Where a scan's brain is. Three spaces are involved: the scan's *world*, *aligned* space (the world after the
/// affine, where the brain keeps its own shape) and *MNI* (after the warp as well, where it has the template's).
pub struct Alignment {
    pub world_from_aligned: Affine,
    aligned_from_mni: Field,
    mni_from_aligned: Field,
    bias: Bias,
    /// Takes the scan's values to those that `bias` was fitted on.
    levels: Levels,
    /// In aligned space; above ½ inside the brain.
    brain: Volume,
    pub measures: Measures,
}

#[derive(Clone, Copy)]
struct Levels {
    zero: f32,
    one: f32,
}

impl Levels {
    /// Bright tissue becomes about 1. The background stays where it is, unless the scan has an offset.
    fn of(image: &Volume) -> Self {
        let some = || image.data().iter().step_by(7).copied();
        let [dark, top] = quantiles(some(), [0.01, 0.999]);
        let zero = if dark.abs() > 0.1 * (top - dark) { dark } else { 0.0 };
        let mean = some().map(|value| f64::from(value.min(top))).sum::<f64>() / some().count() as f64;
        Self { zero, one: quantiles(some().filter(|&value| f64::from(value) >= mean), [0.8])[0] }
    }

    fn apply(self, value: f32) -> f32 {
        // The bound keeps one wild voxel from swamping the sums around it.
        ((value - self.zero) / (self.one - self.zero).max(f32::MIN_POSITIVE)).clamp(0.0, 20.0)
    }
}

fn pyramid(fine: Volume) -> [Volume; 3] {
    let middle = fine.shrunk(SPACINGS[1]);
    [middle.shrunk(SPACINGS[0]), middle, fine]
}

/// Whether the shell where the skull and scalp should be is empty.
fn is_stripped(scan: &Volume, world_from_template: Affine) -> bool {
    let near = &template::coarse().nearness;
    let seen = scan.resampled(near.grid(), &Mapping::affine(world_from_template));
    let upper = |range: std::ops::Range<f32>| {
        let chosen = seen.data().iter().zip(near.data()).filter(|(_, near)| range.contains(near));
        quantiles(chosen.map(|(&value, _)| value), [0.6])[0]
    };
    upper(0.05..0.15) < 0.03 * upper(0.9..1.1)
}

/// Registers a head to the template, or says why that cannot be trusted.
pub fn align(volume: &Volume, progress: &Progress) -> Result<Alignment> {
    let t0 = std::time::Instant::now();
    let lap = |name: &str| {
        if tune("TRACE", 0.0) > 0.0 {
            eprintln!("{name} {:?}", t0.elapsed())
        }
    };
    progress.report("Finding the head", 0.0)?;
    // One storage order from here on, so that no result depends on the file's.
    let small = volume.shrunk(SPACINGS[2]).reordered(AxisOrder::RAS);
    let levels = Levels::of(&small);
    let raw = pyramid(small.map(|value| levels.apply(value)));
    lap("shrunk");
    let template = template::with_skull();
    lap("template");
    let (fit, mut pose) = search::find_head(&raw, template, progress)?;
    lap(&format!("found {fit}"));
    if fit < 0.45 {
        let (inverted_fit, _) = search::find_head(&raw, template::inverted(), progress)?;
        lap(&format!("inverted {inverted_fit}"));
        if inverted_fit > fit.max(LEAST_HEAD_FIT) {
            return Err(Unfit::NotT1.into());
        } else if fit < LEAST_HEAD_FIT {
            return Err(Unfit::NoBrain.into());
        }
    }
    let stripped = is_stripped(&raw[2], pose);
    let template::Targets { brain: targets, head } = if stripped { template::stripped() } else { template };

    progress.report("Correcting the bias field", 0.2)?;
    let mut field = Field::identity(*targets[0].grid());
    let corrected = |bias: &Bias, pose: &Affine| {
        bias.correct(&raw[2], &Mapping::affine(pose.inverse())).map(|value| value.min(1.5))
    };
    let scan = pyramid(corrected(&Bias::estimate(&raw[2], &pose, &field), &pose));
    lap(&format!("bias stripped={stripped}"));

    progress.report("Registering", 0.3)?;
    pose = affine::refine(&scan[1], &targets[1], pose, Freedom::Full, 20);
    pose = affine::refine(&scan[2], &targets[2], pose, Freedom::Full, tune("A2", 6.0) as usize);
    let affine_fit = targets[1].overlay(&scan[1], &Mapping::affine(pose)).likeness().0;
    lap("affine");
    for (level, steps) in [tune("W8", 20.0), tune("W4", 25.0), tune("W2", 12.0)].into_iter().enumerate() {
        progress.advance(0.45 + 0.1 * level as f32)?;
        field = warp::refine(&scan[level], &head[level], pose, &field, steps as usize, progress)?;
        lap("warp");
    }

    progress.report("Outlining the brain", 0.9)?;
    let (bias, inverse) = rayon::join(|| Bias::estimate(&raw[2], &pose, &field), || field.inverse());
    lap("bias, inverse");
    let scan = corrected(&bias, &pose);
    let measures = Measures::of(&scan, targets, affine_fit, pose, &field);
    lap(&format!(
        "{measures:?} {:?} jac {:?}",
        bias.tissues,
        if tune("TRACE", 0.0) > 0.0 {
            quantiles(field.volume_change().into_data(), [0.0, 0.001, 1.0])
        } else {
            [0.0; 3]
        }
    ));
    if let Some(reason) = measures.verdict() {
        return Err(reason.into());
    }
    let grid = Grid::covering(BOX, SPACINGS[2]);
    let depth = template::coarse().depth.resampled(&grid, &inverse.then(Affine::identity()));
    let brain = brain::refine(&scan.resampled(&grid, &Mapping::affine(pose)), &depth, bias.tissues);
    lap("mask");
    Ok(Alignment {
        world_from_aligned: pose,
        aligned_from_mni: field,
        mni_from_aligned: inverse,
        bias,
        levels,
        brain,
        measures,
    })
}

impl Alignment {
    /// The affine part of the way to MNI space.
    pub fn aligned_from_world(&self) -> Affine {
        self.world_from_aligned.inverse()
    }

    /// Turns and shifts the head upright without changing its size.
    pub fn upright_from_world(&self) -> Affine {
        rigid_part(&self.aligned_from_world(), &(self.world_from_aligned * CENTRE))
    }

    pub fn world_from_mni(&self) -> Mapping<'_> {
        self.aligned_from_mni.then(self.world_from_aligned)
    }

    pub fn mni_from_world(&self) -> Mapping<'_> {
        Mapping { field_from_target: self.aligned_from_world(), ..self.mni_from_aligned.then(Affine::identity()) }
    }

    /// The smallest factor by which the warp swells a voxel. It is invertible if this is positive.
    pub fn least_volume_change(&self) -> f32 {
        self.aligned_from_mni.volume_change().data().iter().copied().fold(f32::MAX, f32::min)
    }

    /// Removes the bias from values of the scan that lie on another grid, and puts white matter at 1.
    pub fn corrected(&self, values: &Volume, world_from_grid: &Mapping) -> Volume {
        self.bias.correct(&values.map(|value| self.levels.apply(value)), &self.aligned_from(world_from_grid))
    }

    fn aligned_from<'a>(&self, world_from_grid: &Mapping<'a>) -> Mapping<'a> {
        Mapping { source_from_field: self.aligned_from_world() * world_from_grid.source_from_field, ..*world_from_grid }
    }

    /// 1 in the brain and 0 elsewhere.
    pub fn mask(&self, grid: &Grid, world_from_grid: &Mapping) -> Volume<u8> {
        self.aligned_from(world_from_grid).pull(self.brain.grid(), grid, |at| u8::from(self.brain.sample(at) > 0.5))
    }

    /// The brain mask and CerebrA's labels on the scan's own grid.
    pub fn segment(&self, scan: &Volume) -> (Volume<u8>, Volume<u8>) {
        let (start, shape) = scan.grid().overlap(self.brain.grid(), &self.world_from_aligned, 0.0);
        let head = scan.window(start, shape);
        let mask = self.mask(head.grid(), &Mapping::identity());
        let labels = template::atlas()
            .resampled_nearest(head.grid(), &self.mni_from_world())
            .zip(&mask, |label, inside| label * inside);
        let whole = |part: Volume<u8>| {
            Volume::new(*scan.grid(), part.window(start.map(|index| -index), scan.grid().shape).into_data())
        };
        (whole(mask), whole(labels))
    }
}
