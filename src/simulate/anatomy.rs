//! A healthy head in aligned space, and everything about it that all its subjects share.

use std::path::PathBuf;
use std::sync::Arc;

use super::regions::{self, HIPPOCAMPUS, LATERAL_VENTRICLE, TEMPORAL_HORN, THIRD_VENTRICLE, sideless};
use super::{fields, ramp};
use crate::anatomy::template::{self, BOX};
use crate::anatomy::{Alignment, align};
use crate::base::{Error, Progress, Result};
use crate::formats::stem;
use crate::pipeline::{Case, Choices};
use crate::volume::{Affine, Grid, Lanes, Mapping, Point, Vector, Volume, quantiles};

/// Where an anatomy comes from.
#[derive(Clone, Debug, PartialEq)]
pub enum Origin {
    Template,
    Colin27,
    Scan(PathBuf),
}

impl Origin {
    pub const EMBEDDED: [Self; 2] = [Self::Colin27, Self::Template];

    /// A file of an embedded head's name goes before it.
    pub fn named(path: PathBuf) -> Self {
        let is_named = |origin: &Self| path.as_os_str().eq_ignore_ascii_case(origin.name()) && !path.exists();
        Self::EMBEDDED.into_iter().find(is_named).unwrap_or(Self::Scan(path))
    }

    pub(super) fn read(&self, choices: Choices, progress: &Progress) -> Result<Volume> {
        match self {
            Self::Template => Ok(template::head()),
            Self::Colin27 => Ok(template::colin27()),
            Self::Scan(path) => choices.read_scan(path, progress)?.volume(choices.volume.unwrap_or(0)),
        }
    }

    pub(super) fn align(&self, choices: Choices, progress: &Progress) -> Result<Arc<Alignment>> {
        let Self::Scan(path) = self else { return align(&self.read(choices, progress)?, progress).map(Arc::new) };
        Case::read(path, choices, progress)?.align(progress).map_err(|error| match error {
            Error::Withheld(_) => {
                Error::File { path: path.clone(), cause: format!("it cannot serve as an anatomy. {error}") }
            }
            other => other,
        })
    }

    pub fn name(&self) -> String {
        match self {
            Self::Template => "template".into(),
            Self::Colin27 => "colin27".into(),
            Self::Scan(path) => stem(path),
        }
    }
}

/// What decides each voxel's fate, over the brain at 1 mm.
pub(super) struct Tissue {
    pub mask: Volume,
    pub labels: Volume<u8>,
    /// The share of fluid within a millimetre or so. Tissue where it is high is the first to go.
    pub wetness: Volume,
    /// From 0 to 1, how much the disease thins the cortex here.
    pub thinning: Volume,
    /// For a hippocampus that loses its roof, and one that loses its whole surface.
    pub shelters: [Shelter; 2],
    /// The share of temporal horn within two millimetres or so.
    pub near_horns: Volume,
}

/// The order in which the hippocampi's voxels go.
pub(super) struct Shelter {
    /// Low where they go first; 1 and over away from them.
    pub values: Volume,
    /// Those within the hippocampi, in order.
    pub ranked: Vec<f32>,
}

impl Shelter {
    fn new(values: Volume, hippocampi: &Volume) -> Self {
        let mut ranked: Vec<f32> = where_set(&values, hippocampi).collect();
        ranked.sort_by(f32::total_cmp);
        Self { values, ranked }
    }
}

/// Velocities at 2 mm. They pull, so one that diverges shrinks what it acts on.
pub(super) struct Flows {
    /// Shrinks the medial temporal lobes by a factor of e.
    pub contraction: Volume<Lanes>,
    /// Each adds a millilitre: to each temporal horn, and to the other ventricles together.
    pub horns: Volume<Lanes>,
    pub ventricles: Volume<Lanes>,
    /// From 0 outside the brain to 1 well inside it.
    pub depth: Volume,
    pub near_ventricles: Volume,
}

pub struct Anatomy {
    /// Without its bias, and with white matter at 1.
    pub(super) image: Volume,
    /// The intensities of fluid and of grey matter there.
    pub(super) levels: [f32; 2],
    pub(super) world_from_aligned: Affine,
    pub(super) tissue: Tissue,
    pub(super) flows: Flows,
}

const HEAD: (Point, Point) = (Point::new(-100.0, -138.0, -116.0), Point::new(100.0, 106.0, 112.0));

fn among(labels: &Volume<u8>, wanted: &[u8]) -> Volume {
    labels.map(|label| f32::from(wanted.contains(&sideless(label))))
}

fn where_set<'a>(values: &'a Volume, region: &'a Volume) -> impl Iterator<Item = f32> + 'a {
    values.data().iter().zip(region.data()).filter(|(_, inside)| **inside > 0.5).map(|(&value, _)| value)
}

impl Tissue {
    /// `usual` is the atlas as it was warped, before it was corrected on the scan.
    fn new(brain: &Volume, mask: Volume, labels: Volume<u8>, usual: &Volume<u8>, [fluid, grey]: [f32; 2]) -> Self {
        let wetness =
            brain.map(|value| (1.15 * (0.95 * grey - value) / (0.95 * grey - fluid)).clamp(0.0, 1.0)).smoothed(1.0);
        // As a share of the labelled voxels nearby, so that it carries across sulci and into the white matter.
        let labelled = labels.map(|label| f32::from(label > 0)).smoothed(3.0);
        let thinning = labels.map(regions::thinning).smoothed(3.0).zip(&labelled, |sum, share| sum / share.max(0.2));

        let hippocampi = among(&labels, &[HIPPOCAMPUS]);
        let below = hippocampi
            .window([0, 0, 3], labels.grid().shape)
            .zip(&labels, |above, label| above.max(regions::is_floor(label).into()));
        let floor =
            Volume::new(*labels.grid(), below.into_data()).zip(&hippocampi, |floor, inside| floor * (1.0 - inside));
        let solid = hippocampi.zip(&floor, |inside, floor| inside + floor).smoothed(2.0);
        // The sheet of white matter on its roof goes with it.
        let reach = hippocampi.smoothed(1.0).zip(&floor, |near, floor| ramp(0.08, 0.3, near) * (1.0 - floor));
        let roofed = solid.zip(&reach, |solid, reach| solid + (1.0 - reach));
        let core = hippocampi.zip(&floor, |inside, floor| inside + 0.15 * floor).smoothed(2.0);
        let encircled = core.zip(&hippocampi, |core, inside| core + (1.0 - inside));
        let shelters = [roofed, encircled].map(|values| Shelter::new(values, &hippocampi));
        // A young brain's horns may be shut, and then open where the atlas has them.
        let near_horns = labels
            .zip(usual, |own, usual| f32::from([own, usual].map(sideless).contains(&TEMPORAL_HORN)))
            .smoothed(1.6);
        Self { mask, labels, wetness, thinning, shelters, near_horns }
    }
}

impl Flows {
    fn new(tissue: &Tissue) -> Self {
        let grid = Grid::covering((BOX.0 - Vector::repeat(6.0), BOX.1 + Vector::repeat(6.0)), 2.0);
        let coarse = |fine: &Volume| fine.resampled_smoothly(&grid, &Mapping::identity());
        let depth = coarse(&tissue.mask).smoothed(3.0).map(|inside| ramp(0.3, 0.95, inside));
        let inside = |flow: Volume<Lanes>| flow.zip(&depth, |velocity, depth| velocity * depth);
        let filling = |sink: Volume, millilitres: f32, reach| {
            let total = sink.data().iter().sum::<f32>() * grid.voxel_volume() as f32 / 1000.0;
            inside(fields::flow(&sink.map(|share| -share * millilitres / total.max(0.05)), reach))
        };
        let Shelter { values: shelter, ranked } = &tissue.shelters[0];
        let roof = ranked.get(ranked.len() / 10).copied().unwrap_or(0.0);
        let horns =
            tissue.near_horns.zip(shelter, |near, shelter| ramp(0.12, 0.3, near).max(0.2 * f32::from(shelter < roof)));
        let ventricles = among(&tissue.labels, &[LATERAL_VENTRICLE, THIRD_VENTRICLE]);
        // From their middles, so that their walls are carried outward and not stretched.
        let middles = ventricles.zip(&tissue.wetness, |inside, wetness| inside * ramp(0.5, 0.95, wetness));
        Self {
            contraction: inside(fields::flow(&coarse(&tissue.labels.map(regions::contraction)), 16.0)),
            horns: filling(coarse(&horns), 2.0, 16.0),
            ventricles: filling(coarse(&middles), 1.0, 30.0),
            near_ventricles: coarse(&ventricles).smoothed(6.0),
            depth,
        }
    }
}

impl Anatomy {
    pub fn of(origin: &Origin, choices: Choices, progress: &Progress) -> Result<Self> {
        Ok(Self::new(&origin.read(choices, progress)?, &*origin.align(choices, progress)?))
    }

    pub(super) fn new(scan: &Volume, alignment: &Alignment) -> Self {
        let (head, brain) = (Grid::covering(HEAD, 1.0), Grid::covering(BOX, 1.0));
        let world_from_aligned = alignment.world_from_aligned;
        let to_world = Mapping::affine(world_from_aligned);
        let image = alignment.corrected(scan.resampled_smoothly(&head, &to_world), &to_world);
        let (mask, labels) = alignment.segment(&scan.resampled(&brain, &to_world).moved(&world_from_aligned));
        let (mask, labels) =
            (Volume::new(brain, mask.into_data()).map(f32::from), Volume::new(brain, labels.into_data()));
        let within = image.resampled(&brain, &Mapping::identity());
        let [fluid] = quantiles(where_set(&within, &among(&labels, &[LATERAL_VENTRICLE])), [0.3]);
        let [grey] =
            quantiles(where_set(&within, &labels.map(|label| f32::from(regions::thinning(label) > 0.0))), [0.5]);
        let levels = [fluid.clamp(0.02, 0.45), grey.clamp(0.52, 0.9)];
        let mni_from_aligned = Mapping { field_from_target: Affine::identity(), ..alignment.mni_from_world() };
        let usual = template::atlas().resampled_nearest(&brain, &mni_from_aligned);
        let tissue = Tissue::new(&within, mask.smoothed(1.0), labels, &usual, levels);
        Self { image, levels, world_from_aligned, flows: Flows::new(&tissue), tissue }
    }
}
