//! The template's brain mask, corrected on the scan's own intensities.

use super::bias::Tissues;
use crate::volume::Volume;

/// Fat and marrow are brighter than this, in units of white matter.
const FAT: f32 = 1.25;

/// A smooth field that is above ½ in the brain and the fluid of its sulci.
///
/// `image` is the corrected scan and `depth` the warped template's, on one grid of about 2 mm.
pub fn refine(image: &Volume, depth: &Volume, tissues: Tissues) -> Volume {
    let dark = tissues.grey * 0.72;
    let is_tissue = move |value: f32| value > dark && value < FAT;
    // Up to 4 mm outside the template's surface, and everything from 6 mm inside it.
    let candidates = image.zip(depth, |value, depth| f32::from(depth > 0.97 || (depth > 0.1 && is_tissue(value))));
    // Thin sheets of dura and marrow do not survive an erosion, and thick ones are not joined to the core.
    let solid = candidates.smoothed(1.6).map(|share| share > 0.8);
    let mut brain = solid.zip(depth, |solid, depth| f32::from(solid && depth > 0.8));
    for _ in 0..3 {
        brain = brain.box_mean(1).zip(&solid, |near, solid| f32::from(solid && near > 0.1));
    }
    let near_brain = brain.smoothed(2.0);
    // The core; tissue and 2 mm around it, unless that is fat; and fluid as far out as the template's surface.
    let kept = Volume::from_fn(*image.grid(), |at| {
        let (value, depth) = (image.at(at), depth.at(at));
        f32::from(depth > 0.9 || (near_brain.at(at) > 0.1 && value < FAT) || (depth > 0.44 && value <= dark))
    });
    kept.smoothed(2.0)
}
