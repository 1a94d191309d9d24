//! The colour tables of the slices, in sRGB.

/// Evenly spaced from no evidence to the top of the scale. Lightness rises throughout, and no two stops differ
/// only in red against green, so the order survives colour blindness and a grey print.
pub const HEAT_STOPS: [[u8; 3]; 6] =
    [[66, 22, 128], [140, 32, 132], [210, 56, 84], [246, 118, 30], [253, 190, 44], [255, 250, 170]];

/// The brain's surface, the ventricles, the hippocampi, and the edge of the network's field of view.
pub const OUTLINE_COLOURS: [[u8; 3]; 4] = [[96, 220, 160], [90, 180, 255], [255, 255, 255], [170, 190, 215]];

/// The colour at a share of the scale from 0 to 1.
pub fn heat_colour(share: f32) -> [u8; 3] {
    let place = share.clamp(0.0, 1.0) * (HEAT_STOPS.len() - 1) as f32;
    let below = (place as usize).min(HEAT_STOPS.len() - 2);
    let [from, to] = [below, below + 1].map(|stop| HEAT_STOPS[stop].map(f32::from));
    [0, 1, 2].map(|channel| (from[channel] + (to[channel] - from[channel]) * (place - below as f32)).round() as u8)
}
