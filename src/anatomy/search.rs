//! Finding the head, with no trust in the header's origin and little in its angle.
//!
//! A few hundred points of the template are tried at every plausible place and tilt. The best poses are then
//! refined, and the one most like a brain wins.

use nalgebra::{Matrix3, Rotation3};
use rayon::prelude::*;

use super::affine::{Freedom, refine};
use super::likeness::Target;
use super::template::{CENTRE, SPACINGS, Targets};
use crate::base::{Progress, Result};
use crate::volume::{
    Affine, AxisOrder, Grid, Mapping, Vector, Volume, affine_from_parts, linear_part, quantiles, rigid_part,
};

const SPACING: f64 = SPACINGS[0];
/// Voxels added around the scan, more than any probe reaches.
const MARGIN: usize = 14;
/// An average head is this much smaller than the template.
const USUAL_SCALE: f64 = 0.93;
const TILT_STEP_DEGREES: f64 = 20.0;

/// Chin up or down by 60°, and 40° to a side.
fn tilts() -> Vec<Rotation3<f64>> {
    let steps = (-3..=3).flat_map(|pitch| (-2..=2).flat_map(move |roll| (-2..=2).map(move |yaw| [pitch, roll, yaw])));
    let within = steps.filter(|steps: &[i32; 3]| steps.iter().map(|step| step * step).sum::<i32>() <= 11);
    within.map(|steps| Rotation3::new(Vector::from(steps.map(f64::from)) * TILT_STEP_DEGREES.to_radians())).collect()
}

/// Divides by the brightness of the tissue nearby, which removes most of a bias field.
/// Also gives the share of the surroundings that is tissue.
fn flattened(image: &Volume) -> (Volume, Volume) {
    let [bright] = quantiles(image.data().iter().copied().filter(|&value| value > 0.02), [0.9]);
    let tissue = image.map(|value| (value / (0.15 * bright + 1e-6) - 0.5).clamp(0.0, 1.0));
    let (total, share) = (image.zip(&tissue, |value, tissue| value * tissue).smoothed(24.0), tissue.smoothed(24.0));
    let level = total.zip(&share, |total, share| (total + 0.02 * bright + 1e-6) / (share + 0.02));
    (image.zip(&level, |value, level| (value / level).min(1.6)), share)
}

/// Offsets from the brain's centre, and the template there with zero mean and unit length.
fn probes(target: &Target) -> (Vec<Vector>, Vec<f32>) {
    let (image, near) = (flattened(&target.image).0, target.weight.smoothed(5.0));
    let grid = target.grid();
    // One voxel in eleven, which is no divisor of the grid's sides and so leaves no stripes.
    let chosen: Vec<usize> = (0..grid.voxel_count()).step_by(11).filter(|&index| near.data()[index] > 0.1).collect();
    let mean = chosen.iter().map(|&index| image.data()[index]).sum::<f32>() / chosen.len() as f32;
    let length = chosen.iter().map(|&index| (image.data()[index] - mean).powi(2)).sum::<f32>().sqrt();
    chosen
        .iter()
        .map(|&index| (grid.position(grid.voxel(index)) - CENTRE, (image.data()[index] - mean) / length))
        .unzip()
}

/// The best places for each tilt, with their correlations, best first.
fn rough_poses(scan: &Volume, target: &Target, progress: &Progress) -> Vec<(f32, Affine)> {
    let upright = Grid::covering(scan.grid().bounds(), SPACING);
    let (image, share) = flattened(&scan.resampled(&upright, &Mapping::identity()));
    let padded = image.window([-(MARGIN as isize); 3], upright.shape.map(|side| side + 2 * MARGIN));
    let fullest = share.data().iter().copied().fold(0.0, f32::max);
    let places: Vec<[usize; 3]> = (0..upright.voxel_count())
        .map(|index| upright.voxel(index))
        .filter(|&at| at.iter().all(|index| index % 2 == 0) && share.at(at) >= 0.75 * fullest)
        .collect();
    let (points, expected) = probes(target);
    let strides =
        [1, padded.grid().shape[0], padded.grid().shape[0] * padded.grid().shape[1]].map(|stride| stride as isize);

    let of_tilt = |tilt: Rotation3<f64>| {
        let linear = tilt.matrix() * USUAL_SCALE;
        let offset = |point: &Vector| {
            (0..3).map(|axis| ((linear * point)[axis] / SPACING).round() as isize * strides[axis]).sum()
        };
        let offsets: Vec<isize> = points.iter().map(offset).collect();
        let score = |at: [usize; 3]| {
            let centre = padded.grid().index(at.map(|index| index + MARGIN));
            let [sum, squares, product] =
                offsets.iter().zip(&expected).fold([0.0; 3], |[sum, squares, product], (&offset, expected)| {
                    let value = padded.data()[centre.wrapping_add_signed(offset)];
                    [sum + value, squares + value * value, product + value * expected]
                });
            (product / (squares - sum * sum / offsets.len() as f32 + 1e-3).sqrt(), at)
        };
        let mut scored: Vec<_> = places.iter().map(|&at| score(at)).collect();
        scored.sort_by(|a, b| b.0.total_cmp(&a.0));
        let nearby = |at: [usize; 3]| {
            let neighbour = move |n: usize| {
                [0, 1, 2].map(|axis| {
                    (at[axis] + n / 3usize.pow(axis as u32) % 3).saturating_sub(1).min(upright.shape[axis] - 1)
                })
            };
            (0..27).map(neighbour).map(score).max_by(|a, b| a.0.total_cmp(&b.0))
        };
        let pose =
            |(score, at)| (score, affine_from_parts(linear, upright.position(at).coords - linear * CENTRE.coords));
        scored.iter().take(3).filter_map(|&(_, at)| nearby(at)).map(pose).collect::<Vec<_>>()
    };
    let mut poses: Vec<(f32, Affine)> =
        tilts().into_par_iter().filter(|_| progress.check().is_ok()).flat_map_iter(of_tilt).collect();
    poses.sort_by(|a, b| b.0.total_cmp(&a.0));
    poses
}

/// The first `count` poses that lie at least `apart` millimetres from each other at the brain's edge.
fn distinct(poses: impl IntoIterator<Item = Affine>, count: usize, apart: f64) -> Vec<Affine> {
    let distance =
        |a: &Affine, b: &Affine| (a * CENTRE - b * CENTRE).norm() + 50.0 * (linear_part(a) - linear_part(b)).norm();
    let mut kept = Vec::new();
    for pose in poses {
        if kept.len() < count && kept.iter().all(|other| distance(other, &pose) > apart) {
            kept.push(pose);
        }
    }
    kept
}

/// Each pose refined at one of [`SPACINGS`], with its likeness to the template there, best first.
fn refined(
    scan: &[Volume; 3],
    targets: &Targets,
    level: usize,
    poses: Vec<Affine>,
    progress: &Progress,
) -> Result<Vec<(f32, Affine)>> {
    let (scan, target) = (&scan[level], &targets.brain[level]);
    let (freedom, steps) = if level == 0 { (Freedom::Similarity, 14) } else { (Freedom::Full, 10) };
    let refine_one = |pose: Affine| {
        progress.check()?;
        let pose = refine(scan, target, pose, freedom, steps);
        let (likeness, in_view) = target.overlay(scan, &Mapping::affine(pose)).likeness();
        // A pose that leaves most of the brain out of view has little left to get wrong.
        Ok((likeness * (in_view / 0.6).min(1.0), pose))
    };
    let mut poses = poses.into_par_iter().map(refine_one).collect::<Result<Vec<_>>>()?;
    poses.sort_by(|a, b| b.0.total_cmp(&a.0));
    Ok(poses)
}

/// The best pose that any of `starts` leads to, and its likeness at 4 mm.
fn best_from(scan: &[Volume; 3], targets: &Targets, starts: Vec<Affine>, progress: &Progress) -> Result<(f32, Affine)> {
    let coarse = refined(scan, targets, 0, starts, progress)?;
    let best = coarse.first().map_or(0.0, |(likeness, _)| *likeness);
    let rivals =
        distinct(coarse.into_iter().filter(|(likeness, _)| *likeness >= best - 0.15).map(|(_, pose)| pose), 3, 12.0);
    // Seen this coarsely, the scalp's surface can pass for the brain's. Fitting the whole head gives a second opinion.
    let both = |pose: Affine| [pose, refine(&scan[0], &targets.head, pose, Freedom::Full, 14)];
    let rivals: Vec<Affine> = rivals.into_par_iter().flat_map_iter(both).collect();
    let finer = refined(scan, targets, 1, distinct(rivals, 6, 3.0), progress)?;
    Ok(finer.into_iter().next().unwrap_or((0.0, Affine::identity())))
}

/// The pose of the head in a scan given at each of [`SPACINGS`], and how like the template it is there.
/// A `hint` is tried besides what the search finds.
pub fn find_head(
    scan: &[Volume; 3],
    targets: &Targets,
    hint: Option<Affine>,
    progress: &Progress,
) -> Result<(f32, Affine)> {
    let rough = rough_poses(&scan[0], &targets.brain[0], progress).into_iter().map(|(_, pose)| pose);
    best_from(scan, targets, distinct(hint.into_iter().chain(rough), 16, 30.0), progress)
}

/// How like the template the head is if it lies a quarter or a half turn from `pose`, as it does when the header
/// has its axes wrong.
pub fn likeness_turned_over(scan: &[Volume; 3], targets: &Targets, pose: Affine, progress: &Progress) -> Result<f32> {
    let upright = Grid::axis_aligned([1; 3], [1.0; 3], [0.0; 3]);
    let turns = AxisOrder::all()
        .filter(|&order| order != AxisOrder::RAS)
        .map(|order| linear_part(&order.impose_on(&upright).world_from_voxel));
    let (centre, found) = ((pose * CENTRE).coords, linear_part(&rigid_part(&pose, &CENTRE)));
    let start =
        |linear: Matrix3<f64>| affine_from_parts(linear * USUAL_SCALE, centre - linear * USUAL_SCALE * CENTRE.coords);
    let starts = turns.filter(|turn| turn.determinant() > 0.0).flat_map(|turn| [start(turn), start(found * turn)]);
    let (likeness, turned) = best_from(scan, targets, starts.collect(), progress)?;
    // A start may have found its way back to the same pose.
    Ok(if degrees_turned(&(pose.inverse() * turned)) > 45.0 { likeness } else { 0.0 })
}

/// The angle of a pose's rotation.
pub fn degrees_turned(pose: &Affine) -> f64 {
    ((linear_part(&rigid_part(pose, &CENTRE)).trace() - 1.0) / 2.0).clamp(-1.0, 1.0).acos().to_degrees()
}
