//! Putting slices in order by their positions, and noticing those that are missing or repeated.

use nalgebra::Matrix3;

use super::frame::Frame;
use crate::volume::{Grid, Vector, affine_from_parts};

/// Closer than this, two slices are at one place.
const SAME_PLACE_MM: f64 = 0.02;

pub struct Stack {
    pub grid: Grid,
    pub volumes: usize,
    /// Each frame in use, with its slice number counted through all volumes.
    pub slices: Vec<(usize, Frame)>,
    /// What is wrong with the slices, if anything.
    pub faults: Vec<String>,
    pub warnings: Vec<String>,
}

impl Stack {
    /// `frames` is not empty, and its slices are parallel.
    pub fn new(mut frames: Vec<Frame>) -> Self {
        let (steps, thickness, [columns, rows]) = (frames[0].steps, frames[0].thickness, frames[0].key.size);
        let normal = steps[0].cross(&steps[1]).try_normalize(1e-12).unwrap_or_else(Vector::z);
        let height = |frame: &Frame| normal.dot(&frame.position.coords);
        frames.sort_by(|a, b| height(a).total_cmp(&height(b)));
        let mut places: Vec<Vec<Frame>> = Vec::new();
        for frame in frames {
            match places.last_mut() {
                Some(place) if height(&frame) - height(&place[0]) < SAME_PLACE_MM => place.push(frame),
                _ => places.push(vec![frame]),
            }
        }
        let (mut faults, mut warnings) = (Vec::new(), Vec::new());
        let volumes = sort_repeats(&mut places, &mut warnings);

        let gaps: Vec<f64> = places.windows(2).map(|pair| height(&pair[1][0]) - height(&pair[0][0])).collect();
        let mut sorted = gaps.clone();
        sorted.sort_by(f64::total_cmp);
        let usual = sorted.get(sorted.len().saturating_sub(1) / 2).copied().unwrap_or(thickness);
        let mut numbers = vec![0];
        for gap in gaps {
            let (last, advance) = (numbers[numbers.len() - 1], (gap / usual).round().clamp(1.0, 1e6) as usize);
            if advance > 1 {
                let missing = if advance == 2 { "1 slice is".into() } else { format!("{} slices are", advance - 1) };
                faults.push(format!("{missing} missing after slice {}, leaving a gap of {gap:.1} mm", last + 1));
            }
            numbers.push(last + advance);
        }
        let (first, last) = (places[0][0].position, numbers[numbers.len() - 1]);
        // Taken from the positions, not the normal, so that a tilted stack keeps its shear.
        let across =
            if last > 0 { (places[places.len() - 1][0].position - first) / last as f64 } else { normal * thickness };
        let astray =
            |(place, &number): (&Vec<Frame>, &usize)| (place[0].position - first - across * number as f64).norm();
        let worst = places.iter().zip(&numbers).map(astray).fold(0.0, f64::max);
        if worst > 0.1 * usual.max(1.0) {
            faults.push(format!("the slices are unevenly placed, by up to {worst:.1} mm"));
        }

        let mut slices = Vec::new();
        for (place, number) in places.into_iter().zip(numbers) {
            if place.len() > volumes {
                faults.push(format!("slice {} is repeated", number + 1));
            }
            slices.extend(
                place
                    .into_iter()
                    .take(volumes)
                    .enumerate()
                    .map(|(volume, frame)| (volume * (last + 1) + number, frame)),
            );
        }
        let world_from_voxel = affine_from_parts(Matrix3::from_columns(&[steps[0], steps[1], across]), first.coords);
        Self { grid: Grid { shape: [columns, rows, last + 1], world_from_voxel }, volumes, slices, faults, warnings }
    }
}

/// Where every place has several slices, they are copies of one series or the volumes of a time series.
/// Returns the number of volumes.
fn sort_repeats(places: &mut [Vec<Frame>], warnings: &mut Vec<String>) -> usize {
    let count = places[0].len();
    if count == 1 || places.iter().any(|place| place.len() != count) {
        return 1;
    }
    let identity = |frame: &Frame| (frame.file.instance_uid.clone(), frame.index_in_file, frame.time);
    if places.iter().all(|place| place.iter().all(|frame| identity(frame) == identity(&place[0]))) {
        warnings.push(format!("The whole series is there {count} times. One copy was read."));
        places.iter_mut().for_each(|place| place.truncate(1));
        return 1;
    }
    places.iter_mut().for_each(|place| place.sort_by_key(|frame| frame.time));
    let distinct_times = places.iter().all(|place| place.windows(2).all(|pair| pair[0].time != pair[1].time));
    if distinct_times { count } else { 1 }
}
