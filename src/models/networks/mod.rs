//! Each network, stated once as a list of layers.

mod alexnet;
mod qiu;
mod staged;
mod variation;
mod wide;

use serde::{Deserialize, Serialize};

pub use staged::Stem;
pub use variation::{AgeEncoding, Variation};
pub use wide::Wide;
pub(super) use wide::{AGE_ENCODER, AGE_OFFSETS, EMBEDDING, FOLDED_HEAD, HEAD, age_encoder};

use super::Layer;
use crate::anatomy::Recipe;
use crate::base::Result;
use crate::fail;
use crate::ops::Window;
use staged::{Block, Staged};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case", deny_unknown_fields)]
pub enum Architecture {
    /// Liu et al.
    WideCnn(Wide),
    /// Liu et al.'s baseline.
    Alexnet { width: usize, norm: Normalisation },
    /// Zhang et al.'s baseline: their ResNet-18 without its shortcuts.
    Vgg { width: usize, norm: Normalisation },
    /// Both papers' baseline. `depth` is 18 or 34.
    Resnet { depth: usize, width: usize, norm: Normalisation, stem: Stem },
    /// Zhang et al. `attends` lists stages from 1 to 4.
    Resattnet { depth: usize, width: usize, attends: Vec<usize> },
    /// Qiu et al.
    Qiu {},
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Normalisation {
    #[default]
    Instance,
    Batch,
}

impl Normalisation {
    /// `name.conv`, and this norm after it.
    fn after_conv(self, name: &str, channels: [usize; 2], window: Window, bias: bool) -> Vec<Layer> {
        let norm = match self {
            Self::Instance => Layer::InstanceNorm,
            Self::Batch => Layer::BatchNorm { name: format!("{name}.norm"), channels: channels[1] },
        };
        vec![Layer::conv(format!("{name}.conv"), channels, window, bias), norm]
    }

    /// The same with no bias, and then a ReLU.
    fn unit(self, name: &str, channels: [usize; 2], window: Window) -> Vec<Layer> {
        [self.after_conv(name, channels, window, false), vec![Layer::RELU]].concat()
    }

    fn title(self) -> &'static str {
        match self {
            Self::Instance => "instance norm",
            Self::Batch => "batch norm",
        }
    }
}

impl Architecture {
    pub fn title(&self) -> String {
        match self {
            Self::WideCnn(wide) => wide.title(),
            Self::Alexnet { width, norm } => format!("AlexNet, width {width}, {}", norm.title()),
            Self::Vgg { width, norm } => format!("VGG, width {width}, {}", norm.title()),
            Self::Resnet { depth, width, norm, stem } => {
                format!("ResNet-{depth}, width {width}, {}, {}", norm.title(), stem.title())
            }
            Self::Resattnet { depth, width, .. } => format!("ResAttNet-{depth}, width {width}"),
            Self::Qiu {} => "Qiu et al.'s 3D CNN".into(),
        }
    }

    /// Whether it is from Liu et al.'s paper, with three classes and their recipe.
    pub fn is_lius(&self) -> bool {
        match self {
            Self::WideCnn(_) | Self::Alexnet { .. } => true,
            Self::Resnet { stem, .. } => *stem != Stem::Zhang,
            Self::Vgg { .. } | Self::Resattnet { .. } | Self::Qiu {} => false,
        }
    }

    /// The recipe of this architecture's paper.
    pub fn recipe(&self) -> Recipe {
        match self {
            Self::Qiu {} => Recipe::qiu(),
            _ if self.is_lius() => Recipe::liu(),
            _ => Recipe::zhang(),
        }
    }

    pub fn uses_age(&self) -> bool {
        matches!(self, Self::WideCnn(Wide { age_encoding: true, .. }))
    }

    /// The tap that maps use unless another is chosen.
    pub fn default_layer(&self) -> &'static str {
        match self {
            Self::WideCnn(_) | Self::Qiu {} => "block3",
            Self::Alexnet { .. } => "block2",
            Self::Vgg { .. } | Self::Resnet { .. } | Self::Resattnet { .. } => "stage3",
        }
    }

    pub fn layers(&self, input: [usize; 3], outputs: usize) -> Result<Vec<Layer>> {
        let staged = match *self {
            Self::WideCnn(ref wide) => return wide.layers(input, outputs),
            Self::Qiu {} => return qiu::layers(input, outputs),
            Self::Alexnet { width, norm } => return alexnet::layers(checked_width(width)?, norm, input, outputs),
            Self::Vgg { width, norm } => {
                Staged { depth: 18, width, norm, stem: Stem::Zhang, block: Block::Plain, attends: &[] }
            }
            Self::Resnet { depth, width, norm, stem } => {
                let block = if stem == Stem::Zhang { Block::Zhang } else { Block::He };
                Staged { depth, width, norm, stem, block, attends: &[] }
            }
            Self::Resattnet { depth, width, ref attends } => {
                Staged { depth, width, norm: Normalisation::Batch, stem: Stem::Zhang, block: Block::Zhang, attends }
            }
        };
        staged.layers(input, outputs)
    }
}

fn checked_width(width: usize) -> Result<usize> {
    if !(2..=256).contains(&width) {
        fail!("this network's width is from 2 to 256, not {width}");
    }
    Ok(width)
}

/// How many values a flattened trunk gives.
fn flattened(trunk: &[Layer], input: [usize; 3], channels: usize) -> Result<usize> {
    match super::taps(trunk, input) {
        Ok((_, shape)) => Ok(shape.iter().product::<usize>() * channels),
        Err(_) => fail!("an input of {input:?} voxels is too small for this network"),
    }
}
