//! Each network, stated once as a list of layers.

mod qiu;
mod resattnet;
mod wide;

use serde::{Deserialize, Serialize};

pub(super) use wide::{AGE_ENCODER, AGE_OFFSETS, FOLDED_HEAD, HEAD, age_encoder};

use super::Layer;
use crate::anatomy::Recipe;
use crate::base::Result;
use crate::fail;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case", deny_unknown_fields)]
pub enum Architecture {
    /// Liu et al. A folded head is the same function in one matrix, and cannot be trained further.
    WideCnn { width: usize, age_encoding: bool, folded_head: bool },
    /// Zhang et al. `depth` is 18 or 34, and `attends` lists stages from 1 to 4.
    Resattnet { depth: usize, width: usize, attends: Vec<usize> },
    /// Qiu et al.
    Qiu {},
}

impl Architecture {
    pub const NAMES: [&str; 3] = ["wide-cnn", "resattnet18", "resattnet34"];

    /// An architecture as its paper has it, at the paper's width unless another is given.
    pub fn named(name: &str, width: Option<usize>) -> Option<Self> {
        let resattnet = |depth| Self::Resattnet { depth, width: width.unwrap_or(64), attends: vec![3, 4] };
        match name {
            "wide-cnn" => Some(Self::WideCnn { width: width.unwrap_or(8), age_encoding: false, folded_head: false }),
            "resattnet18" => Some(resattnet(18)),
            "resattnet34" => Some(resattnet(34)),
            _ => None,
        }
    }

    pub fn title(&self) -> String {
        match self {
            Self::WideCnn { width, .. } => format!("Wide CNN, width {width}"),
            Self::Resattnet { depth, width, .. } => format!("ResAttNet-{depth}, width {width}"),
            Self::Qiu {} => "Qiu et al.'s 3D CNN".into(),
        }
    }

    /// The recipe of this architecture's paper.
    pub fn recipe(&self) -> Recipe {
        match self {
            Self::WideCnn { .. } => Recipe::liu(),
            Self::Resattnet { .. } => Recipe::zhang(),
            Self::Qiu {} => Recipe::qiu(),
        }
    }

    /// The tap that maps use unless another is chosen.
    pub fn default_layer(&self) -> &'static str {
        match self {
            Self::WideCnn { .. } => "block3",
            Self::Resattnet { .. } => "stage3",
            Self::Qiu {} => "block3",
        }
    }

    pub fn layers(&self, input: [usize; 3], outputs: usize) -> Result<Vec<Layer>> {
        match *self {
            Self::WideCnn { width, .. } if !(1..=32).contains(&width) => {
                fail!("a wide CNN's width is from 1 to 32, not {width}")
            }
            Self::WideCnn { width, age_encoding, folded_head } => {
                wide::layers(width, age_encoding, folded_head, input, outputs)
            }
            Self::Resattnet { width, .. } if !(2..=256).contains(&width) => {
                fail!("a ResAttNet's width is from 2 to 256, not {width}")
            }
            Self::Resattnet { ref attends, .. } if attends.iter().any(|stage| !(1..=4).contains(stage)) => {
                fail!("a ResAttNet has stages 1 to 4, so {attends:?} cannot attend")
            }
            Self::Resattnet { depth: 18, width, ref attends } => Ok(resattnet::layers([2; 4], width, attends, outputs)),
            Self::Resattnet { depth: 34, width, ref attends } => {
                Ok(resattnet::layers([3, 4, 6, 3], width, attends, outputs))
            }
            Self::Resattnet { depth, .. } => fail!("a ResAttNet's depth is 18 or 34, not {depth}"),
            Self::Qiu {} => qiu::layers(input, outputs),
        }
    }
}

/// How many values a flattened trunk gives.
fn flattened(trunk: &[Layer], input: [usize; 3], channels: usize) -> Result<usize> {
    match super::taps(trunk, input) {
        Ok((_, shape)) => Ok(shape.iter().product::<usize>() * channels),
        Err(_) => fail!("an input of {input:?} voxels is too small for this network"),
    }
}
