//! Liu et al. (2019), with the sizes that the released weights need.

use serde::{Deserialize, Serialize};

use super::Normalisation;
use crate::base::Result;
use crate::fail;
use crate::models::Layer;
use crate::models::layer::AGE_FEATURES;
use crate::ops::Window;

pub const HEAD: [&str; 3] = ["head.embed", "head.hidden", "head.out"];
pub const AGE_ENCODER: [&str; 3] = ["age.hidden", "age.norm", "age.out"];
pub const FOLDED_HEAD: &str = "head";
pub const AGE_OFFSETS: &str = "age.offsets";
pub const EMBEDDING: usize = 1024;

/// The defaults are the paper's best network.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Wide {
    pub width: usize,
    pub age_encoding: bool,
    /// The same function in one matrix. It cannot be trained further.
    pub folded_head: bool,
    /// The age is one more feature, in place of the sinusoid.
    pub age_concatenated: bool,
    pub norm: Normalisation,
    pub first_kernel: usize,
    pub added_blocks: usize,
}

impl Default for Wide {
    fn default() -> Self {
        Self {
            width: 8,
            age_encoding: false,
            folded_head: false,
            age_concatenated: false,
            norm: Normalisation::Instance,
            first_kernel: 1,
            added_blocks: 0,
        }
    }
}

pub fn age_encoder() -> Vec<Layer> {
    vec![
        Layer::linear(AGE_ENCODER[0], [AGE_FEATURES, 512]),
        Layer::LayerNorm { name: AGE_ENCODER[1].into(), features: 512 },
        Layer::linear(AGE_ENCODER[2], [512, EMBEDDING]),
    ]
}

/// The window with the least further padding that leaves a norm more than one voxel to measure.
fn fitted(window: Window, sides: [usize; 3]) -> Option<(Window, [usize; 3])> {
    (window.padding..=window.reach()).map(|padding| window.padding(padding)).find_map(|window| {
        Some((window, window.output(sides).ok().filter(|output| output.iter().product::<usize>() > 1)?))
    })
}

impl Wide {
    pub(super) fn title(&self) -> String {
        let parts = [
            Some(format!("Wide CNN, width {}", self.width)),
            (self.norm == Normalisation::Batch).then(|| self.norm.title().into()),
            (self.first_kernel != 1).then(|| format!("first kernel {}³", self.first_kernel)),
            (self.added_blocks > 0).then(|| format!("{} blocks", 4 + self.added_blocks)),
            self.age_concatenated.then(|| "age concatenated".into()),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }

    fn trunk(&self, input: [usize; 3]) -> Result<Vec<Layer>> {
        let Self { width, norm, first_kernel, added_blocks, .. } = *self;
        let first = match first_kernel {
            1 => Window::new(1),
            3 => Window::new(3).stride(2),
            7 => Window::new(7).stride(4),
            other => fail!("a wide CNN's first kernel is 1, 3 or 7, not {other}"),
        };
        let blocks = [
            (4 * width, first, Some(3)),
            (32 * width, Window::new(3).dilation(2), Some(3)),
            (64 * width, Window::new(5).padding(2).dilation(2), Some(5)),
            (64 * width, Window::new(3).padding(1).dilation(2), None),
        ];
        let added = std::iter::repeat_n((64 * width, Window::new(3).padding(1), None), added_blocks);
        let (mut layers, mut channels, mut sides) = (Vec::new(), 1, input);
        for (number, (outputs, window, pool)) in (1..).zip(blocks.into_iter().chain(added)) {
            let Some((window, output)) = fitted(window, sides) else {
                fail!("an input of {input:?} voxels is too small for this network");
            };
            layers.extend(norm.after_conv(&format!("block{number}"), [channels, outputs], window, true));
            layers.push(Layer::RELU);
            // Block 1 feeds an unpadded convolution and an instance norm, which makes its Grad-CAM exactly zero.
            layers.extend((number > 1).then(|| Layer::Tap(format!("block{number}"))));
            (channels, sides) = (outputs, output);
            // After a strided first kernel, a pool may find too little left to shrink.
            if let Some(pool) = pool.map(|size| Window::new(size).stride(2))
                && let Some(pooled) = pool.output(sides).ok().filter(|pooled| !pooled.contains(&1))
            {
                layers.push(Layer::MaxPool(pool));
                sides = pooled;
            }
        }
        Ok(layers)
    }

    pub(super) fn layers(&self, input: [usize; 3], classes: usize) -> Result<Vec<Layer>> {
        if !(1..=32).contains(&self.width) {
            fail!("a wide CNN's width is from 1 to 32, not {}", self.width);
        }
        if self.added_blocks > 16 {
            fail!("a wide CNN takes up to 16 added blocks, not {}", self.added_blocks);
        }
        if self.age_concatenated && !self.age_encoding {
            fail!("a wide CNN that uses no age cannot concatenate it");
        }
        let mut layers = self.trunk(input)?;
        let features = super::flattened(&layers, input, 64 * self.width)?;
        layers.push(Layer::Flatten);
        if self.folded_head {
            layers.push(Layer::linear(FOLDED_HEAD, [features, classes]));
            let offsets = Layer::AddAgeOffsets { name: AGE_OFFSETS.into(), outputs: classes };
            layers.extend(self.age_encoding.then_some(offsets));
            return Ok(layers);
        }
        layers.push(Layer::linear(HEAD[0], [features, EMBEDDING]));
        if self.age_concatenated {
            layers.push(Layer::AppendAge);
        } else if self.age_encoding {
            layers.extend([Layer::AddAge { encoder: age_encoder() }, Layer::Dropout { share: 0.1 }]);
        }
        let quiet = |name: &str, inputs, outputs| Layer::Linear { name: name.into(), inputs, outputs, quiet: true };
        layers.push(quiet(HEAD[1], EMBEDDING + usize::from(self.age_concatenated), 512));
        layers.push(quiet(HEAD[2], 512, classes));
        Ok(layers)
    }
}
