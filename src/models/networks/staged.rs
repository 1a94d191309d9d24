//! A stem and four stages of blocks: ResAttNet, ResNet and VGG. `docs/models.md` says which sizes are inferred.

use serde::{Deserialize, Serialize};

use super::Normalisation;
use crate::base::Result;
use crate::fail;
use crate::models::Layer;
use crate::ops::Window;

const K3: Window = Window::new(3).padding(1);

/// What comes before the first pool. The first three are those of Liu et al.'s Appendix C.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stem {
    K7,
    K3,
    K1K3,
    Zhang,
}

impl Stem {
    pub(super) fn title(self) -> &'static str {
        match self {
            Self::K7 => "7³ stem",
            Self::K3 => "3³ stem",
            Self::K1K3 => "1³ and 3³ stem",
            Self::Zhang => "Zhang et al.'s stem and blocks",
        }
    }

    /// Each convolution's outputs and window.
    fn convs(self, width: usize) -> Vec<(usize, Window)> {
        match self {
            Self::K7 => vec![(width, Window::new(7).stride(2).padding(3))],
            Self::K3 => vec![(width, K3)],
            Self::K1K3 => vec![(width / 2, Window::new(1)), (width, K3)],
            Self::Zhang => vec![(width / 2, K3.stride(2)), (width / 2, K3), (width, K3)],
        }
    }
}

/// With `r` as two of convolution, norm and ReLU:
#[derive(Clone, Copy, PartialEq)]
pub enum Block {
    /// `r(x)`.
    Plain,
    /// `x + r(x)`, and attention in the stages that have it.
    Zhang,
    /// The usual ResNet block, whose second ReLU follows the sum.
    He,
}

pub struct Staged<'a> {
    pub depth: usize,
    pub width: usize,
    pub norm: Normalisation,
    pub stem: Stem,
    pub block: Block,
    pub attends: &'a [usize],
}

impl Staged<'_> {
    fn block(&self, name: &str, [inputs, channels]: [usize; 2], stride: usize, attends: bool) -> Vec<Layer> {
        let mut branch = self.norm.unit(&format!("{name}.first"), [inputs, channels], K3.stride(stride));
        branch.extend(self.norm.unit(&format!("{name}.second"), [channels; 2], K3));
        if self.block == Block::Plain {
            return branch;
        }
        let after_sum = branch.pop_if(|_| self.block == Block::He);
        branch.extend(attends.then(|| Layer::Attention { name: format!("{name}.attention"), channels }));
        let window = Window::new(1).stride(stride);
        let shortcut =
            (stride > 1).then(|| self.norm.after_conv(&format!("{name}.shortcut"), [inputs, channels], window, false));
        [Layer::Residual { branch, shortcut: shortcut.unwrap_or_default() }].into_iter().chain(after_sum).collect()
    }

    pub fn layers(&self, input: [usize; 3], classes: usize) -> Result<Vec<Layer>> {
        let blocks = match self.depth {
            18 => [2; 4],
            34 => [3, 4, 6, 3],
            depth => fail!("this network's depth is 18 or 34, not {depth}"),
        };
        if self.attends.iter().any(|stage| !(1..=4).contains(stage)) {
            fail!("a ResAttNet has stages 1 to 4, so {:?} cannot attend", self.attends);
        }
        let (mut layers, mut inputs) = (Vec::new(), 1);
        for (number, (outputs, window)) in (1..).zip(self.stem.convs(super::checked_width(self.width)?)) {
            layers.extend(self.norm.unit(&format!("stem.{number}"), [inputs, outputs], window));
            inputs = outputs;
        }
        layers.extend([Layer::Tap("stem".into()), Layer::MaxPool(K3.stride(2))]);
        for (stage, count) in (1..).zip(blocks) {
            let channels = self.width << (stage - 1);
            for block in 1..=count {
                let (name, stride) = (format!("stage{stage}.{block}"), if stage > 1 && block == 1 { 2 } else { 1 });
                layers.extend(self.block(&name, [inputs, channels], stride, self.attends.contains(&stage)));
                inputs = channels;
            }
            layers.push(Layer::Tap(format!("stage{stage}")));
        }
        // An instance norm makes a single voxel zero, whatever it was.
        if self.norm == Normalisation::Instance && super::flattened(&layers, input, 1)? == 1 {
            fail!("an input of {input:?} voxels is too small for this network");
        }
        layers.extend([Layer::GlobalAverage, Layer::linear("head", [inputs, classes])]);
        Ok(layers)
    }
}
