//! The parts of the atlas that the disease acts on. CerebrA's numbers on the left are those on the right plus 51.

pub const HIPPOCAMPUS: u8 = 48;
pub const TEMPORAL_HORN: u8 = 5;
pub const LATERAL_VENTRICLE: u8 = 41;
pub const THIRD_VENTRICLE: u8 = 29;
const AMYGDALA: u8 = 19;
const ENTORHINAL: u8 = 36;
const PARAHIPPOCAMPAL: u8 = 18;

/// The number on the right, for either side.
pub fn sideless(label: u8) -> u8 {
    if label > 51 { label - 51 } else { label }
}

/// What the hippocampus rests on, so that it shrinks away from its roof and not from its floor.
pub fn is_floor(label: u8) -> bool {
    [ENTORHINAL, PARAHIPPOCAMPAL].contains(&sideless(label))
}

/// How much a region contracts, beside the hippocampus.
pub fn contraction(label: u8) -> f32 {
    match sideless(label) {
        HIPPOCAMPUS | ENTORHINAL => 1.0,
        AMYGDALA => 0.8,
        PARAHIPPOCAMPAL => 0.5,
        _ => 0.0,
    }
}

/// How much a region's cortex thins, from 0 to 1.
pub fn thinning(label: u8) -> f32 {
    match sideless(label) {
        ENTORHINAL => 1.0,
        PARAHIPPOCAMPAL => 0.8,
        // Inferior and middle temporal; inferior parietal.
        3 | 28 | 10 => 0.6,
        // Fusiform, superior temporal, supramarginal, precuneus, and the back of the cingulate.
        24 | 45 | 51 | 31 | 33 | 47 => 0.45,
        _ => 0.0,
    }
}
