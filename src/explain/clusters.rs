//! The connected parts of a map that pass a threshold.

use crate::anatomy::template;
use crate::volume::{Point, Volume};

#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct Cluster {
    /// The region that holds most of it.
    pub region: &'static str,
    pub volume_ml: f32,
    /// Its value that is furthest from zero, and where that is in the map's world.
    pub peak: f32,
    pub at: [f64; 3],
}

#[derive(Clone, Debug, Default)]
pub struct Clusters {
    /// Those of the least size or more, the strongest first by the sum of their values.
    pub listed: Vec<Cluster>,
    pub too_small: usize,
    /// Of the sum of all values past the threshold.
    pub share_outside: f32,
}

impl Cluster {
    pub fn point(&self) -> Point {
        self.at.into()
    }
}

impl Clusters {
    /// The warning, if a third or more is outside.
    pub fn stray(&self) -> Option<String> {
        (self.share_outside >= 1.0 / 3.0).then(|| {
            format!(
                "{:.0}% of the map above the threshold lies outside the brain, so the result may not rest on the brain alone.",
                100.0 * self.share_outside
            )
        })
    }
}

/// The sums of a cluster's magnitudes in each region, where 0 is brain with no label, and outside the brain.
struct Masses {
    regions: [f32; 256],
    outside: f32,
}

impl Masses {
    fn total(&self) -> f32 {
        self.outside + self.regions.iter().sum::<f32>()
    }

    /// Atrophy leaves fluid, which has no label, so a tenth is enough for a region to name the cluster.
    fn name(&self) -> &'static str {
        let (total, labels) = (self.total(), (1..=u8::MAX).zip(&self.regions[1..]));
        let most = labels.max_by(|a, b| a.1.total_cmp(b.1)).filter(|(_, mass)| **mass >= 0.1 * total);
        match most.and_then(|(label, _)| template::region_name(label)) {
            _ if self.outside > 0.5 * total => "Outside the brain",
            name => name.unwrap_or("White matter or fluid"),
        }
    }
}

/// Voxels join by their faces, and only with those of their own sign. The three volumes are on one grid.
pub fn clusters(map: &Volume, mask: &Volume<u8>, labels: &Volume<u8>, threshold: f32, least_ml: f32) -> Clusters {
    let (grid, values) = (map.grid(), map.data());
    let (strides, ml_per_voxel) = ([1, grid.shape[0], grid.shape[0] * grid.shape[1]], grid.voxel_volume() / 1000.0);
    // The sign of each voxel that no cluster has taken yet.
    let mut free = map.map(|value| i8::from(value > threshold) - i8::from(value < -threshold)).into_data();
    let (mut found, mut stack, mut too_small, mut sums) = (Vec::new(), Vec::new(), 0, [0.0f64; 2]);
    for seed in 0..free.len() {
        let sign = std::mem::take(&mut free[seed]);
        if sign == 0 {
            continue;
        }
        let (mut masses, mut count, mut peak) = (Masses { regions: [0.0; 256], outside: 0.0 }, 0.0, seed);
        stack.push(seed);
        while let Some(at) = stack.pop() {
            let size = values[at].abs();
            let mass = match mask.data()[at] {
                0 => &mut masses.outside,
                _ => &mut masses.regions[usize::from(labels.data()[at])],
            };
            (*mass, count, peak) = (*mass + size, count + 1.0, if size > values[peak].abs() { at } else { peak });
            for (axis, index) in grid.voxel(at).into_iter().enumerate() {
                let before = (index > 0).then(|| at - strides[axis]);
                for next in before.into_iter().chain((index + 1 < grid.shape[axis]).then(|| at + strides[axis])) {
                    if free[next] == sign {
                        free[next] = 0;
                        stack.push(next);
                    }
                }
            }
        }
        let (total, volume_ml) = (masses.total(), (count * ml_per_voxel) as f32);
        sums = [sums[0] + f64::from(masses.outside), sums[1] + f64::from(total)];
        if volume_ml < least_ml {
            too_small += 1;
        } else {
            let at = grid.position(grid.voxel(peak)).into();
            found.push((total, Cluster { region: masses.name(), volume_ml, peak: values[peak], at }));
        }
    }
    found.sort_by(|a, b| b.0.total_cmp(&a.0));
    let share_outside = (sums[0] / sums[1].max(f64::MIN_POSITIVE)) as f32;
    Clusters { listed: found.into_iter().map(|(_, cluster)| cluster).collect(), too_small, share_outside }
}
