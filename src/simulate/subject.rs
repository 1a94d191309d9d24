//! How one simulated person differs from the anatomy that they are made from.

use rand::Rng;

use super::ramp;

/// The classes, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Grade {
    None,
    Mild,
    Marked,
}

impl Grade {
    pub const ALL: [Self; 3] = [Self::None, Self::Mild, Self::Marked];

    pub fn name(self) -> &'static str {
        ["none", "mild", "marked"][self as usize]
    }

    pub fn of(severity: f32) -> Self {
        Self::ALL[usize::from(severity >= 0.2) + usize::from(severity >= 0.65)]
    }

    pub(super) fn draw_severity(self, random: &mut impl Rng) -> f32 {
        let (low, high) = [(0.0, 0.05), (0.3, 0.55), (0.75, 1.0)][self as usize];
        low + (high - low) * random.random::<f32>()
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Subject {
    /// Of the Alzheimer's pattern, from 0 to 1, on the anatomy's left and right.
    pub severity: [f32; 2],
    pub age: f32,
    /// About 1 for the usual 85-year-old.
    pub ageing: f32,
    /// How much of the hippocampus's loss is from its surface. The rest is by contraction.
    pub(super) from_surface: f32,
    /// Whether it loses all of its surface, or only its roof.
    pub(super) is_encircled: bool,
    /// How strongly the horns, the ventricles, the cortex and the horns' walls follow the disease; each about 1.
    pub(super) responses: [f32; 4],
    /// Millilitres that the ventricles have over the anatomy's in health, and that each horn has.
    pub(super) own_fluid: [f32; 2],
    /// How readily age darkens the white matter, about 1.
    pub(super) patchiness: f32,
    /// How far the head's shape is from the anatomy's: 1 for another person, 0 for the same.
    pub(super) variety: f32,
}

impl Subject {
    /// The anatomy's own person, with the disease and nothing else.
    pub fn plain(severity: f32) -> Self {
        let (severity, responses) = ([severity; 2], [1.0; 4]);
        Self {
            severity,
            age: 30.0,
            ageing: 0.0,
            from_surface: 0.6,
            is_encircled: false,
            responses,
            own_fluid: [0.0; 2],
            patchiness: 0.0,
            variety: 0.0,
        }
    }

    /// Every class draws the same numbers, so only `severity` tells them apart.
    pub(super) fn draw(severity: f32, age: Option<f32>, variety: f32, random: &mut impl Rng) -> Self {
        let mut within = |low: f32, high: f32| random.random_range(low..high);
        let age = age.unwrap_or(within(20.0, 90.0).round());
        let (is_one_sided, lesser, is_left) = (within(0.0, 1.0) < 0.2, within(0.3, 0.7), within(0.0, 1.0) < 0.5);
        let other = severity * if is_one_sided { lesser } else { 0.8 + 0.2 * (lesser - 0.3) / 0.4 };
        Self {
            severity: if is_left { [severity, other] } else { [other, severity] },
            age,
            ageing: ((age - 30.0).max(0.0) / 55.0).powi(2) * within(0.6, 1.3),
            from_surface: within(0.2, 1.15).min(1.0),
            is_encircled: within(0.0, 1.0) < 0.45,
            responses: [within(0.1, 1.4), within(0.0, 1.5), within(0.1, 1.3), within(0.3, 1.4)],
            own_fluid: [variety * (within(0.0, 1.0).powi(2) * 16.0 - 3.0), variety * within(-0.1, 0.2)],
            patchiness: within(0.3, 1.5),
            variety,
        }
    }

    /// At so many millimetres to the right of the midline.
    #[inline(always)]
    pub(super) fn severity_at(&self, x: f32) -> f32 {
        self.severity[0] + (self.severity[1] - self.severity[0]) * ramp(-8.0, 8.0, x)
    }

    /// The share of the hippocampus that is lost to a severity, and to age.
    pub(super) fn hippocampal_loss(&self, severity: f32) -> f32 {
        (0.35 * severity + 0.04 * self.ageing * (1.0 - severity)).min(0.9)
    }
}
