//! The colour tables of slices and figures, in sRGB.

pub type Colour = [u8; 3];

pub const STOPS: usize = 6;

/// The colours of a map. In each, lightness rises throughout, and no two stops differ only in red against green, so the
/// order survives colour blindness and a grey print.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ramp {
    #[default]
    Ember,
    Viridis,
    Ice,
    /// Warm above zero and blue below it, for a map that can be negative
    #[value(skip)]
    Signed,
}

/// From zero down to the bottom of the scale.
pub const COLD_STOPS: [Colour; STOPS] =
    [[20, 50, 150], [26, 86, 200], [34, 128, 232], [66, 170, 245], [128, 210, 250], [204, 242, 255]];

/// The brain's surface, the ventricles, the hippocampi, and the edge of the network's field of view.
pub const OUTLINE_COLOURS: [Colour; 4] = [[96, 220, 160], [90, 180, 255], [255, 255, 255], [170, 190, 215]];

pub(super) fn mixed(from: Colour, to: Colour, share: f32) -> Colour {
    [0, 1, 2].map(|channel| (f32::from(from[channel]) * (1.0 - share) + f32::from(to[channel]) * share).round() as u8)
}

impl Ramp {
    pub const OFFERED: [Self; 3] = [Self::Ember, Self::Viridis, Self::Ice];

    /// Evenly spaced from no evidence to the top of the scale.
    pub fn stops(self) -> [Colour; STOPS] {
        match self {
            Self::Ember => {
                [[66, 22, 128], [140, 32, 132], [210, 56, 84], [246, 118, 30], [253, 190, 44], [255, 250, 170]]
            }
            Self::Viridis => {
                [[68, 1, 84], [65, 68, 135], [42, 120, 142], [34, 168, 132], [122, 209, 81], [253, 231, 37]]
            }
            Self::Ice => COLD_STOPS,
            Self::Signed => {
                [[140, 36, 12], [196, 62, 16], [234, 104, 20], [248, 152, 30], [253, 204, 60], [255, 250, 170]]
            }
        }
    }

    /// This one, unless the map can be negative.
    pub fn or_signed(self, is_signed: bool) -> Self {
        if is_signed { Self::Signed } else { self }
    }

    /// The colour at a share of the scale from −1 to 1.
    pub fn colour(self, share: f32) -> Colour {
        let (stops, place) =
            (if share < 0.0 { COLD_STOPS } else { self.stops() }, share.abs().min(1.0) * (STOPS - 1) as f32);
        let below = (place as usize).min(STOPS - 2);
        mixed(stops[below], stops[below + 1], place - below as f32)
    }
}

/// The colours of a figure.
#[derive(Clone, Copy, Debug)]
pub struct Palette {
    pub ground: Colour,
    pub text: Colour,
    pub muted: Colour,
    pub grid: Colour,
    /// From Okabe and Ito's set for colour-blind readers.
    pub series: [Colour; 6],
}

impl Palette {
    pub const PAPER: Self = Self {
        ground: [255; 3],
        text: [22, 25, 31],
        muted: [92, 100, 114],
        grid: [226, 229, 234],
        series: [[0, 114, 178], [230, 159, 0], [204, 121, 167], [0, 158, 115], [213, 94, 0], [86, 180, 233]],
    };
    pub const SCREEN: Self = Self {
        ground: [22, 25, 31],
        text: [228, 232, 238],
        muted: [150, 159, 173],
        grid: [44, 50, 61],
        series: [[86, 180, 233], [230, 159, 0], [204, 121, 167], [0, 158, 115], [213, 94, 0], [240, 228, 66]],
    };
}
