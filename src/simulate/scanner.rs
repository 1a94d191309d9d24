//! Imaging a head: contrast, resolution, pose, bias and noise. None of it knows the subject's class.

use nalgebra::{Matrix3, Rotation3};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;

use super::{Head, fields};
use crate::anatomy::template::CENTRE;
use crate::anatomy::{Recipe, Skull};
use crate::volume::{Affine, Grid, Mapping, Vector, Volume, affine_from_parts};

pub struct Scanner {
    pub grid: Grid,
    aligned_from_world: Affine,
    /// The subject's left is the anatomy's right.
    pub is_mirrored: bool,
    /// Fluid, grey matter, and the slope above white matter.
    contrast: [f32; 3],
    /// In millimetres.
    blur: f32,
    /// The spreads of the bias's logarithm and of the noise, with white matter at 1.
    bias: f32,
    noise: f32,
    /// The level of the blurred brain mask that the skull is cut off at.
    cut: Option<f32>,
    random: ChaCha8Rng,
}

/// Up to so many degrees, millimetres and shares, about the brain's middle.
fn pose(random: &mut impl Rng, [degrees, shift, stretch]: [f64; 3], size: f64, is_mirrored: bool) -> Affine {
    let mut within = |most: f64| Vector::from_fn(|_, _| most * random.random_range(-1.0..1.0));
    let mut scales = within(stretch).add_scalar(1.0) / size;
    scales.x *= if is_mirrored { -1.0 } else { 1.0 };
    let linear = Matrix3::from_diagonal(&scales) * Rotation3::new(within(degrees.to_radians())).matrix();
    affine_from_parts(linear, CENTRE.coords - linear * CENTRE.coords + within(shift))
}

impl Scanner {
    /// With a recipe, the scan is what preparing a raw one would give, with the small errors of a registration.
    pub fn draw(recipe: Option<&Recipe>, mut random: ChaCha8Rng) -> Self {
        let mut within = |low: f32, high: f32| random.random_range(low..high);
        let (contrast, is_mirrored) =
            ([within(0.05, 0.36), within(0.52, 0.78), within(0.6, 1.3)], within(0.0, 1.0) < 0.5);
        let (blur, bias, noise, cut) = (within(0.0, 1.0), within(0.04, 0.14), within(0.01, 0.04), within(0.25, 0.7));
        let (in_plane, thickness, size) =
            (f64::from(within(0.95, 1.15)), f64::from(within(1.0, 1.3)), f64::from(within(0.88, 0.99)));
        let Some(recipe) = recipe else {
            let step = [thickness, in_plane, in_plane].map(|size| (size * 100.0).round() / 100.0);
            let shape = [0, 1, 2].map(|axis| ([186.0, 236.0, 220.0][axis] / step[axis]) as usize);
            let origin = [0, 1, 2].map(|axis| [0.0, -17.0, 0.0][axis] - step[axis] * (shape[axis] - 1) as f64 / 2.0);
            let (grid, aligned_from_world) =
                (Grid::axis_aligned(shape, step, origin), pose(&mut random, [7.0, 4.0, 0.04], size, is_mirrored));
            return Self {
                grid,
                aligned_from_world,
                is_mirrored,
                contrast,
                blur: 0.5 * blur,
                bias,
                noise,
                cut: None,
                random,
            };
        };
        let spacing = recipe.grid().voxel_volume().cbrt() as f32;
        Self {
            grid: recipe.grid(),
            aligned_from_world: pose(&mut random, [1.5, 1.0, 0.025], 1.0, is_mirrored),
            is_mirrored,
            contrast,
            // The scanner's, and that of averaging down to the grid.
            blur: (blur.powi(4) + 0.18 * (spacing * spacing - 1.0).max(0.0)).sqrt(),
            bias: if recipe.bias_corrected { 0.2 * bias } else { bias },
            noise: noise / spacing.max(1.0).powf(1.5),
            cut: (recipe.skull == Skull::Removed).then_some(cut),
            random,
        }
    }

    fn mapping<'a>(&self, head: &'a Head) -> Mapping<'a> {
        Mapping { field_from_target: self.aligned_from_world, ..head.warp.then(Affine::identity()) }
    }

    /// With white matter at about 1.
    pub fn scan(&self, head: &Head) -> Volume {
        let (from, [fluid, grey, slope]) = (head.anatomy.levels, self.contrast);
        let slopes = [fluid / from[0], (grey - fluid) / (from[1] - from[0]), (1.0 - grey) / (1.0 - from[1])];
        let contrasted = |value: f32| {
            let part = |low: f32, high: f32| value.clamp(low, high) - low;
            slopes[0] * part(0.0, from[0])
                + slopes[1] * part(from[0], from[1])
                + slopes[2] * part(from[1], 1.0)
                + slope * part(1.0, 4.0)
        };
        let mut scan = head.image.map(contrasted).smoothed(self.blur).resampled(&self.grid, &self.mapping(head));
        let mut random = self.random.clone();
        let gain = fields::bumps(&Grid::covering(self.grid.bounds(), 8.0), 60.0, &mut random)
            .map(|bump| (self.bias * bump.0[0]).exp());
        Mapping::identity().update(gain.grid(), &mut scan, |_| true, |value, at| value * gain.sample_clamped(at));
        let (mask, seed) = (
            self.cut.map(|cut| (head.anatomy.tissue.mask.resampled(&self.grid, &self.mapping(head)), cut)),
            random.random(),
        );
        scan.update_rows(|j, k, row| {
            let mut random = ChaCha8Rng::seed_from_u64(seed);
            random.set_stream((k * self.grid.shape[1] + j) as u64);
            let mut noise = || self.noise * random.sample::<f32, _>(StandardNormal);
            for (i, value) in row.iter_mut().enumerate() {
                // A magnitude image's noise is Rician.
                let is_kept = mask.as_ref().is_none_or(|(mask, cut)| mask.at([i, j, k]) > *cut);
                *value = if is_kept { ((*value + noise()).powi(2) + noise().powi(2)).sqrt() } else { 0.0 };
            }
        });
        scan
    }

    /// The true atrophy, on the scan's grid.
    pub fn atrophy(&self, head: &Head) -> Volume {
        head.atrophy().resampled_smoothly(&self.grid, &self.mapping(head))
    }
}
