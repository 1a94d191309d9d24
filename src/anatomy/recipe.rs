//! How a scan becomes a network's input, as plain data.

use serde::{Deserialize, Serialize};

use super::{Alignment, Unfit, template};
use crate::base::Result;
use crate::fail;
use crate::volume::{Affine, AxisOrder, Grid, Mapping, Scale, Scaled, Statistics, Volume};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Registration {
    Affine,
    /// The affine and then a smooth warp, which also removes much of any atrophy.
    Warp,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Skull {
    Kept,
    Removed,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Scaling {
    /// To 0..1 over the whole grid.
    MinMax,
    /// To mean 0 and spread 1 over the voxels that are not zero. The others stay zero.
    ZScore,
    /// Divided by the grid's mean and clipped to 0..8.
    Mean,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Crop {
    pub start: [usize; 3],
    pub shape: [usize; 3],
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recipe {
    pub name: String,
    pub shape: [usize; 3],
    /// Millimetres along MNI's x, y and z from one voxel to the next.
    pub step: [f64; 3],
    /// The first voxel's MNI position.
    pub origin: [f64; 3],
    pub registration: Registration,
    pub skull: Skull,
    pub bias_corrected: bool,
    pub scaling: Scaling,
    pub crop: Option<Crop>,
}

impl Recipe {
    pub const NAMES: [&str; 3] = ["liu", "zhang", "qiu"];
    const LONGEST_SIDE: usize = 512;

    pub fn named(name: &str) -> Option<Self> {
        [Self::liu(), Self::zhang(), Self::qiu()].into_iter().find(|recipe| recipe.name == name)
    }

    pub fn liu() -> Self {
        Self {
            name: "liu".into(),
            shape: [121, 145, 121],
            step: [-1.5, 1.5, 1.5],
            origin: [90.0, -126.0, -72.0],
            registration: Registration::Warp,
            skull: Skull::Kept,
            bias_corrected: false,
            scaling: Scaling::MinMax,
            crop: Some(Crop { start: [12, 24, 12], shape: [96; 3] }),
        }
    }

    pub fn zhang() -> Self {
        Self {
            name: "zhang".into(),
            shape: [181, 217, 181],
            step: [1.0; 3],
            origin: [-90.0, -125.0, -71.0],
            registration: Registration::Affine,
            skull: Skull::Removed,
            bias_corrected: true,
            scaling: Scaling::ZScore,
            crop: None,
        }
    }

    pub fn qiu() -> Self {
        let (shape, step, origin) = ([182, 218, 182], [-1.0, 1.0, 1.0], [90.0, -126.0, -72.0]);
        Self { name: "qiu".into(), shape, step, origin, scaling: Scaling::Mean, ..Self::zhang() }
    }

    /// The same box and crop about the same centres, in voxels of another size.
    pub fn with_voxel_size(&self, size: f64) -> Self {
        let ratio = self.step.map(|step| step.abs() / size);
        let scaled =
            |shape: [usize; 3]| [0, 1, 2].map(|axis| ((shape[axis] as f64 * ratio[axis]).round() as usize).max(1));
        let (shape, step, centre) =
            (scaled(self.shape), self.step.map(|step| size.copysign(step)), self.grid().centre());
        let origin = [0, 1, 2].map(|axis| centre[axis] - step[axis] * (shape[axis] - 1) as f64 / 2.0);
        let crop = self.crop.map(|crop| {
            let sides = scaled(crop.shape);
            let start =
                |axis: usize| ((crop.start[axis] as f64 * ratio[axis]).round() as usize).min(shape[axis] - sides[axis]);
            Crop { start: [0, 1, 2].map(start), shape: sides }
        });
        Self { shape, step, origin, crop, ..self.clone() }
    }

    /// Checks a recipe that came from a file.
    pub fn validate(&self) -> Result<()> {
        if self.shape.iter().any(|side| !(1..=Self::LONGEST_SIDE).contains(side)) {
            fail!("its recipe's grid is {:?}, and each side must be from 1 to {}", self.shape, Self::LONGEST_SIDE);
        }
        if self.step.iter().any(|step| !(0.25..=16.0).contains(&step.abs()))
            || !Grid::is_regular(&self.grid().world_from_voxel)
        {
            fail!("its recipe's voxels are {:?} mm, and each side must be from 0.25 to 16", self.step);
        }
        let fits = |crop: &Crop| {
            (0..3).all(|a| crop.shape[a] > 0 && crop.start[a].saturating_add(crop.shape[a]) <= self.shape[a])
        };
        if !self.crop.iter().all(fits) {
            fail!("its recipe's crop does not lie inside its grid");
        }
        Ok(())
    }

    pub fn grid(&self) -> Grid {
        Grid::axis_aligned(self.shape, self.step, self.origin)
    }

    /// The part of the grid that the network sees.
    pub fn input_grid(&self) -> Grid {
        self.crop.map_or(self.grid(), |crop| self.grid().window(crop.start.map(|index| index as isize), crop.shape))
    }

    /// From this recipe's MNI space to the scan.
    pub fn world_from_grid<'a>(&self, alignment: &'a Alignment) -> Mapping<'a> {
        match self.registration {
            Registration::Affine => Mapping::affine(alignment.world_from_aligned),
            Registration::Warp => alignment.world_from_mni(),
        }
    }

    pub fn grid_from_world<'a>(&self, alignment: &'a Alignment) -> Mapping<'a> {
        match self.registration {
            Registration::Affine => Mapping::affine(alignment.aligned_from_world()),
            Registration::Warp => alignment.mni_from_world(),
        }
    }

    /// The scan on this recipe's grid, before scaling and crop.
    pub fn prepare(&self, scan: &Volume, alignment: &Alignment) -> Volume {
        let (grid, world_from_grid) = (self.grid(), self.world_from_grid(alignment));
        let mut values = scan.resampled_smoothly(&grid, &world_from_grid);
        if self.skull == Skull::Removed {
            values = values.zip(&alignment.mask(&grid, &world_from_grid), |value, inside| value * f32::from(inside));
        }
        if self.bias_corrected { alignment.corrected(values, &world_from_grid) } else { values }
    }

    /// The template itself, prepared: an average healthy head.
    pub fn prepare_template(&self) -> Volume {
        let head = match self.skull {
            Skull::Kept => template::head(),
            Skull::Removed => template::head().zip(&template::mask(), |value, inside| value * inside),
        };
        head.resampled_smoothly(&self.grid(), &Mapping::identity())
    }

    /// Checks that a scan is already on this recipe's grid, and gives the order that its voxels need if they have another.
    /// Also gives the way from the scan's world to the grid's, which is a shift where a tool has moved the origin.
    pub fn adopt(&self, scan: &Grid) -> Result<(Option<AxisOrder>, Affine), Unfit> {
        let grid = self.grid();
        let order = AxisOrder::of(&grid);
        let stored = scan.reordered(order);
        let shift: Affine = nalgebra::convert(nalgebra::Translation3::from(grid.centre() - stored.centre()));
        let moved = Grid { world_from_voxel: shift * stored.world_from_voxel, ..stored };
        if !moved.matches(&grid, 0.1) {
            let describe = |grid: &Grid| {
                let ([a, b, c], [x, y, z]) = (grid.shape, grid.spacing());
                format!("{a} × {b} × {c} voxels of {x:.2} × {y:.2} × {z:.2} mm")
            };
            let (name, wanted, found) = (&self.name, describe(&grid), describe(&moved));
            let found = if found == wanted { "oblique".into() } else { found };
            return Err(Unfit::NotOnGrid(format!("it is not on the {name} recipe's grid of {wanted}: it is {found}")));
        }
        Ok(((AxisOrder::of(scan) != order).then_some(order), shift))
    }

    /// Exactly what the network sees: a prepared scan, scaled and cropped.
    pub fn network_input<'a>(&self, prepared: &'a Volume) -> Result<Scaled<'a>, Unfit> {
        self.measured_input(prepared.data(), Statistics::of(prepared.data()))
    }

    /// The same, where its statistics are known.
    pub fn measured_input<'a>(&self, prepared: &'a [f32], statistics: Statistics) -> Result<Scaled<'a>, Unfit> {
        let (offset, divisor, range) = match self.scaling {
            Scaling::MinMax => (statistics.min, statistics.max - statistics.min + 1e-6, [f32::MIN, f32::MAX]),
            Scaling::Mean => (0.0, statistics.sum / prepared.len() as f64, [0.0, 8.0]),
            Scaling::ZScore => {
                let mean = statistics.sum / statistics.non_zero as f64;
                (
                    mean,
                    (statistics.sum_of_squares / statistics.non_zero as f64 - mean * mean).sqrt(),
                    [f32::MIN, f32::MAX],
                )
            }
        };
        if statistics.min >= statistics.max || !(divisor as f32).is_normal() || divisor < 0.0 {
            return Err(Unfit::Flat);
        }
        let scale = Scale {
            offset: offset as f32,
            divisor: divisor as f32,
            range,
            keeps_zero: self.scaling == Scaling::ZScore,
        };
        Ok(Scaled::new((prepared, self.shape), self.crop.map_or([0; 3], |crop| crop.start), self.input_grid(), scale))
    }
}
