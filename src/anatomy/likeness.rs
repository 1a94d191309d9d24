//! How alike a scan and the template are, and which way each voxel should move to make them more so.
//!
//! The measure is the correlation in a small cube around each voxel, which no bias field or contrast can fool.

use rayon::prelude::*;

use crate::base::vectorized;
use crate::volume::{Grid, Lanes, Mapping, Volume};

/// Voxels each way in the cube.
const RADIUS: usize = 2;

/// The template at one resolution.
pub struct Target {
    pub image: Volume,
    /// How much each voxel counts, from 0 to 1.
    pub weight: Volume,
}

/// The pull on each voxel of a row. Slopes are per voxel.
pub struct Pulls {
    /// The slope of the correlation.
    pub force: [Vec<f32>; 3],
    /// The standardised images' slope, whose square estimates the correlation's curvature.
    pub slope: [Vec<f32>; 3],
    pub correlation: Vec<f32>,
    pub weight: Vec<f32>,
}

/// A scan laid on a target, with the local sums of both.
pub struct Overlay<'a> {
    target: &'a Target,
    scan: Volume,
    weight: Volume,
    /// Weighted means of 1, target, target², scan, scan² and their product.
    sums: [Volume; 6],
}

impl Target {
    pub fn grid(&self) -> &Grid {
        self.image.grid()
    }

    /// What lies outside the scan's field of view does not count.
    pub fn overlay(&self, scan: &Volume, world_from_template: &Mapping) -> Overlay<'_> {
        let edge = scan.grid().shape.map(|side| side as f32 - 0.5);
        let seen = world_from_template.pull(scan.grid(), self.grid(), |at| {
            let inside = (0..3).all(|axis| at.0[axis] > -0.5 && at.0[axis] < edge[axis]);
            (scan.sample_clamped(at), inside)
        });
        let (scan, weight) = (
            seen.map(|(value, _)| value),
            seen.zip(&self.weight, |(_, inside), weight| if inside { weight } else { 0.0 }),
        );
        let (by_target, by_scan) = (weight.zip(&self.image, |w, t| w * t), weight.zip(&scan, |w, s| w * s));
        let mean_of = |a: &Volume, b: &Volume| a.zip(b, |a, b| a * b).box_mean(RADIUS);
        let sums = [
            weight.box_mean(RADIUS),
            by_target.box_mean(RADIUS),
            mean_of(&by_target, &self.image),
            by_scan.box_mean(RADIUS),
            mean_of(&by_scan, &scan),
            mean_of(&by_scan, &self.image),
        ];
        Overlay { target: self, scan, weight, sums }
    }
}

/// A spread below this share of the local intensity is noise, and is not stretched to look like anatomy.
const NOISE: f32 = 0.03;

impl Pulls {
    fn new(length: usize) -> Self {
        let zeros = || vec![0.0; length];
        Self {
            force: [(); 3].map(|()| zeros()),
            slope: [(); 3].map(|()| zeros()),
            correlation: zeros(),
            weight: zeros(),
        }
    }
}

impl Overlay<'_> {
    /// Fills in the pulls of a row that is not on the grid's faces. Its two ends get none.
    #[inline(always)]
    fn pull_row(&self, j: usize, k: usize, pulls: &mut Pulls) {
        let n = self.scan.grid().shape[0] - 2;
        // The row, then its neighbours before and after along each index.
        let around = |volume| -> [&[f32]; 7] {
            let row = |i: usize, j, k| &Volume::row(volume, j, k)[i..][..n];
            [
                row(1, j, k),
                row(0, j, k),
                row(2, j, k),
                row(1, j - 1, k),
                row(1, j + 1, k),
                row(1, j, k - 1),
                row(1, j, k + 1),
            ]
        };
        let (target, scan, weight) = (around(&self.target.image), around(&self.scan), &self.weight.row(j, k)[1..][..n]);
        let [ones, t, tt, s, ss, ts] = self.sums.each_ref().map(|sum| &sum.row(j, k)[1..][..n]);
        // Fixed blocks on the stack spare the compiler from proving that two dozen slices do not overlap.
        const BLOCK: usize = 8;
        for start in (0..n).step_by(BLOCK).map(|start| start.min(n - BLOCK)) {
            let block =
                |values: &[f32]| -> [f32; BLOCK] { std::array::from_fn(|lane| values[start..start + BLOCK][lane]) };
            let (weight, [ones, t, tt, s, ss, ts]) =
                (block(weight), [block(ones), block(t), block(tt), block(s), block(ss), block(ts)]);
            let (own_t, own_s) = (block(target[0]), block(scan[0]));
            let [mut rho, mut per_t, mut per_s, mut miss_t, mut miss_s] = [[0.0; BLOCK]; 5];
            for i in 0..BLOCK {
                let share = 1.0 / (ones[i] + 1e-6);
                let (mean_t, mean_s) = (t[i] * share, s[i] * share);
                let spread = |square: f32, mean: f32| square * share - mean * mean * (1.0 - NOISE * NOISE) + 1e-4;
                (per_t[i], per_s[i]) = (1.0 / spread(tt[i], mean_t).sqrt(), 1.0 / spread(ss[i], mean_s).sqrt());
                rho[i] = (ts[i] * share - mean_t * mean_s) * per_t[i] * per_s[i];
                let (standard_t, standard_s) = ((own_t[i] - mean_t) * per_t[i], (own_s[i] - mean_s) * per_s[i]);
                // Moving the scan one way, and moving the template the other.
                miss_s[i] = weight[i] * (standard_t - rho[i] * standard_s);
                miss_t[i] = weight[i] * (rho[i] * standard_t - standard_s);
            }
            for axis in 0..3 {
                let (t_before, t_after) = (block(target[1 + 2 * axis]), block(target[2 + 2 * axis]));
                let (s_before, s_after) = (block(scan[1 + 2 * axis]), block(scan[2 + 2 * axis]));
                let [mut force, mut slope] = [[0.0; BLOCK]; 2];
                for i in 0..BLOCK {
                    let (of_t, of_s) = ((t_after[i] - t_before[i]) * per_t[i], (s_after[i] - s_before[i]) * per_s[i]);
                    force[i] = 0.25 * (miss_s[i] * of_s + miss_t[i] * of_t);
                    slope[i] = 0.25 * (of_s + of_t);
                }
                pulls.force[axis][1 + start..][..BLOCK].copy_from_slice(&force);
                pulls.slope[axis][1 + start..][..BLOCK].copy_from_slice(&slope);
            }
            pulls.correlation[1 + start..][..BLOCK].copy_from_slice(&rho);
            pulls.weight[1 + start..][..BLOCK].copy_from_slice(&weight);
        }
    }

    /// Calls `visit` for each row of plane `k` that has any weight.
    #[inline(always)]
    fn each_row(&self, k: usize, mut visit: impl FnMut(usize, &Pulls)) {
        let [nx, ny, nz] = self.scan.grid().shape;
        let mut pulls = Pulls::new(nx);
        vectorized(
            #[inline(always)]
            || {
                for j in (1..ny - 1)
                    .filter(|&j| k > 0 && k < nz - 1 && self.sums[0].row(j, k).iter().any(|&weight| weight > 0.0))
                {
                    self.pull_row(j, k, &mut pulls);
                    visit(j, &pulls);
                }
            },
        );
    }

    /// Adds up what `add` gathers from each row, given its second and third index. Planes are summed in order.
    pub fn sum<T>(&self, add: impl Fn(&mut T, usize, usize, &Pulls) + Sync) -> T
    where
        T: Default + Send + std::ops::Add<Output = T>,
    {
        let of_plane = |k| {
            let mut total = T::default();
            self.each_row(k, |j, pulls| add(&mut total, j, k, pulls));
            total
        };
        let planes: Vec<T> = (0..self.scan.grid().shape[2]).into_par_iter().with_min_len(4).map(of_plane).collect();
        planes.into_iter().fold(T::default(), |total, plane| total + plane)
    }

    /// The mean local correlation over what is in view, from -1 to 1, and the share of the target that is.
    pub fn likeness(&self) -> (f32, f32) {
        let Lanes([correlation, weight, ..]) = self.sum(|total: &mut Lanes, _, _, pulls| {
            let pairs = pulls.correlation.iter().zip(&pulls.weight);
            *total = pairs.fold(*total, |total, (rho, &weight)| total + Lanes([rho * weight, weight, 0.0, 0.0]));
        });
        (correlation / weight.max(1.0), weight / self.target.weight.data().iter().sum::<f32>())
    }

    /// Each voxel's force, and in the fourth lane the curvature that resists it.
    pub fn forces(&self) -> Volume<Lanes> {
        let mut forces = Volume::filled(*self.scan.grid(), Lanes::default());
        let [nx, ny, _] = self.scan.grid().shape;
        forces.data_mut().par_chunks_mut(nx * ny).enumerate().for_each(|(k, plane)| {
            self.each_row(k, |j, Pulls { force, slope, weight, .. }| {
                for (i, out) in plane[j * nx..][..nx].iter_mut().enumerate() {
                    let curvature = weight[i] * Lanes::vector([slope[0][i], slope[1][i], slope[2][i]]).length_squared();
                    *out = Lanes([force[0][i], force[1][i], force[2][i], curvature]);
                }
            });
        });
        forces
    }
}
