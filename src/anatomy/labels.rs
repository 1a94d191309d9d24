//! The warped atlas, corrected on the scan where a boundary is plain to see: the ventricles and the hippocampi.
//!
//! The template is an average, so its ventricles have soft edges and its labels lie a little wide of them.

use super::bias::Tissues;
use super::template::{HIPPOCAMPI, VENTRICLES};
use crate::volume::{Lanes, Volume};

/// The label for a corrected intensity `value` at a place among the atlas's voxels.
#[inline(always)]
pub fn at(atlas: &Volume<u8>, place: Lanes, value: f32, tissues: Tissues) -> u8 {
    let own = atlas.nearest(place);
    let nearby = |wanted: &[u8], reach: f32| {
        let steps = (0..6).map(|side| {
            Lanes(std::array::from_fn(|axis| if axis == side / 2 { [reach, -reach][side % 2] } else { 0.0 }))
        });
        steps.map(|step| atlas.nearest(place + step)).find(|label| wanted.contains(label))
    };
    let (in_ventricle, in_hippocampus) = (VENTRICLES.contains(&own), HIPPOCAMPI.contains(&own));
    if value < 0.72 * tissues.grey {
        let kept = if in_hippocampus { 0 } else { own };
        if in_ventricle { own } else { nearby(&VENTRICLES, 1.5).unwrap_or(kept) }
    } else if value > (tissues.grey + 2.0) / 3.0 {
        if in_ventricle || in_hippocampus { 0 } else { own }
    } else if in_ventricle || own == 0 {
        nearby(&HIPPOCAMPI, 1.0).unwrap_or(0)
    } else {
        own
    }
}
