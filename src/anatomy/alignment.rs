//! The steps from a raw head to its place in MNI space, and what follows from that place.

use super::affine::{self, Freedom};
use super::bias::Bias;
use super::levels::Levels;
use super::template::{self, BOX, CENTRE, SPACINGS};
use super::{Measures, Unfit, brain, fitness, labels, search, warp};
use crate::base::{Progress, Result};
use crate::volume::{Affine, AxisOrder, Field, Grid, Mapping, Volume, quantiles, rigid_part};

/// Where a scan's brain is. Three spaces are involved: the scan's *world*, *aligned* space (the world after the
/// affine, where the brain keeps its own shape) and *MNI* (after the warp as well, where it has the template's).
pub struct Alignment {
    pub world_from_aligned: Affine,
    aligned_from_mni: Field,
    mni_from_aligned: Field,
    bias: Bias,
    /// In aligned space; above ½ inside the brain.
    brain: Volume,
    pub measures: Measures,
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

/// The head's pose, or what the scan shows instead.
fn locate(scan: &[Volume; 3], progress: &Progress) -> Result<Affine> {
    let (mut fit, mut pose) = search::find_head(scan, template::with_skull(), None, progress)?;
    if fit < fitness::LIKELY_FIT {
        // At the coarsest level, very bright fat fills in a thin skull and hides the brain's outline.
        let second =
            search::find_head(&pyramid(scan[2].map(|value| value.min(1.0))), template::with_skull(), None, progress)?;
        (fit, pose) = if second.0 >= fitness::LIKELY_FIT { second } else { (fit, pose) };
    }
    // A middling fit may be a very atrophied brain. It is refused only if another explanation fits better.
    if fit < fitness::DOUBTLESS_FIT {
        let turned = search::likeness_turned_over(scan, template::with_skull(), pose, progress)?;
        let inverted = search::find_head(scan, template::inverted(), Some(pose), progress)?.0;
        fitness::better_explanation(fit, turned, inverted).map_or(Ok(()), Err)?;
    }
    if search::degrees_turned(&pose) > fitness::MOST_TILT_DEGREES {
        return Err(Unfit::TurnedOver.into());
    }
    Ok(pose)
}

/// Registers a head to the template, or gives [`crate::base::Error::Withheld`] with why that cannot be trusted.
pub fn align(volume: &Volume, progress: &Progress) -> Result<Alignment> {
    progress.report("Finding the head", 0.0)?;
    // One storage order from here on, so that no result depends on the file's.
    let small = volume.shrunk(SPACINGS[2]).reordered(AxisOrder::RAS);
    let levels = Levels::of(&small);
    let raw = pyramid(small.map(|value| levels.apply(value)));
    let mut pose = locate(&raw, progress)?;
    let targets = &if is_stripped(&raw[2], pose) { template::without_rim() } else { template::with_skull() }.brain;

    progress.report("Correcting the bias field", 0.25)?;
    let mut field = Field::identity(*targets[1].grid());
    // Fat is clipped, so that it does not outweigh the brain beside it.
    let corrected = |bias: &Bias, pose: &Affine| {
        bias.correct(small.clone(), &Mapping::affine(pose.inverse())).map(|value| value.min(1.5))
    };
    let scan = pyramid(corrected(&Bias::estimate(volume, levels, &pose, &field), &pose));

    progress.report("Registering", 0.35)?;
    pose = affine::refine(&scan[1], &targets[1], pose, Freedom::Full, 20);
    pose = affine::refine(&scan[2], &targets[2], pose, Freedom::Full, 6);
    let affine_fit = targets[1].overlay(&scan[1], &Mapping::affine(pose)).likeness().0;
    // Not at 8 mm, where the skull is too thin to see and the warp would pull the scalp into the brain.
    for (level, steps, done) in [(1, 30, 0.45), (2, 12, 0.55)] {
        progress.advance(done)?;
        field = warp::refine(&scan[level], &targets[level], pose, &field, steps, progress)?;
    }

    progress.report("Outlining the brain", 0.9)?;
    let (field, least_volume_change) = warp::unfolded(field);
    let (bias, inverse) = rayon::join(|| Bias::estimate(volume, levels, &pose, &field), || field.inverse());
    let scan = corrected(&bias, &pose);
    let measures = Measures::of(&scan, &targets[2], affine_fit, pose, &field, least_volume_change);
    measures.verdict().map_or(Ok(()), Err)?;
    let grid = Grid::covering(BOX, SPACINGS[2]);
    let depth = template::coarse().depth.resampled(&grid, &inverse.then(Affine::identity()));
    let brain = brain::refine(&scan.resampled(&grid, &Mapping::affine(pose)), &depth, bias.tissues);
    Ok(Alignment {
        world_from_aligned: pose,
        aligned_from_mni: field,
        mni_from_aligned: inverse,
        bias,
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

    /// Removes the bias from values of the scan that lie on another grid, and puts white matter at 1.
    pub fn corrected(&self, values: Volume, world_from_grid: &Mapping) -> Volume {
        self.bias.correct(values, &self.aligned_from(world_from_grid))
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
        let inside = head.zip(&mask, |value, inside| value * f32::from(inside));
        drop(head);
        // Each corrected intensity is replaced by its label.
        let (atlas, mut labels) = (template::atlas(), self.corrected(inside, &Mapping::identity()));
        let label = |value, place| labels::at(atlas, place, value, self.bias.tissues).into();
        self.mni_from_world().update(atlas.grid(), &mut labels, |value| value != 0.0, label);
        let labels = labels.map(|label| label as u8);
        let whole = |part: Volume<u8>| {
            Volume::new(*scan.grid(), part.window(start.map(|index| -index), scan.grid().shape).into_data())
        };
        (whole(mask), whole(labels))
    }
}
