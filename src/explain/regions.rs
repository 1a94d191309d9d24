use crate::anatomy::template;
use crate::volume::Volume;

/// A map's values in one region of the atlas.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct Region {
    /// CerebrA's number.
    pub label: u8,
    #[serde(rename = "region")]
    pub name: &'static str,
    pub mean: f32,
    pub max: f32,
    pub volume_ml: f32,
}

/// Every region that has voxels, the highest mean first. Both volumes are on one grid.
pub fn regions(map: &Volume, labels: &Volume<u8>) -> Vec<Region> {
    let mut totals = [(0usize, 0f64, f32::MIN); 256];
    for (&value, &label) in map.data().iter().zip(labels.data()).filter(|(_, label)| **label > 0) {
        let (count, sum, max) = &mut totals[usize::from(label)];
        (*count, *sum, *max) = (*count + 1, *sum + f64::from(value), max.max(value));
    }
    let region = |(label, (count, sum, max)): (u8, (usize, f64, f32))| {
        let volume_ml = (count as f64 * labels.grid().voxel_volume() / 1000.0) as f32;
        Some(Region {
            label,
            name: template::region_name(label).filter(|_| count > 0)?,
            mean: (sum / count as f64) as f32,
            max,
            volume_ml,
        })
    };
    let mut regions: Vec<Region> = (0..=u8::MAX).zip(totals).filter_map(region).collect();
    regions.sort_by(|a, b| b.mean.total_cmp(&a.mean));
    regions
}
