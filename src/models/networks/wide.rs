//! Liu et al. (2019), with the sizes that the released weights need.

use crate::base::Result;
use crate::models::Layer;
use crate::models::layer::AGE_FEATURES;
use crate::ops::Window;

pub const HEAD: [&str; 3] = ["head.embed", "head.hidden", "head.out"];
pub const AGE_ENCODER: [&str; 3] = ["age.hidden", "age.norm", "age.out"];
pub const FOLDED_HEAD: &str = "head";
pub const AGE_OFFSETS: &str = "age.offsets";
const EMBEDDING: usize = 1024;

pub fn age_encoder() -> Vec<Layer> {
    vec![
        Layer::linear(AGE_ENCODER[0], [AGE_FEATURES, 512]),
        Layer::LayerNorm { name: AGE_ENCODER[1].into(), features: 512 },
        Layer::linear(AGE_ENCODER[2], [512, EMBEDDING]),
    ]
}

pub fn layers(width: usize, age: bool, folded: bool, input: [usize; 3], classes: usize) -> Result<Vec<Layer>> {
    let blocks = [
        (4 * width, Window::new(1), Some(3)),
        (32 * width, Window::new(3).dilation(2), Some(3)),
        (64 * width, Window::new(5).padding(2).dilation(2), Some(5)),
        (64 * width, Window::new(3).padding(1).dilation(2), None),
    ];
    let (mut layers, mut channels) = (Vec::new(), 1);
    for (number, (outputs, window, pool)) in (1..).zip(blocks) {
        layers.extend([
            Layer::conv(format!("block{number}.conv"), [channels, outputs], window, true),
            Layer::InstanceNorm,
            Layer::RELU,
        ]);
        // Block 1 feeds an unpadded convolution and an instance norm, which makes its Grad-CAM exactly zero.
        layers.extend((number > 1).then(|| Layer::Tap(format!("block{number}"))));
        layers.extend(pool.map(|size| Layer::MaxPool(Window::new(size).stride(2))));
        channels = outputs;
    }
    let features = super::flattened(&layers, input, channels)?;
    layers.push(Layer::Flatten);
    if folded {
        layers.push(Layer::linear(FOLDED_HEAD, [features, classes]));
        layers.extend(age.then(|| Layer::AddAgeOffsets { name: AGE_OFFSETS.into(), outputs: classes }));
    } else {
        let quiet = |name: &str, inputs, outputs| Layer::Linear { name: name.into(), inputs, outputs, quiet: true };
        layers.push(Layer::linear(HEAD[0], [features, EMBEDDING]));
        layers.extend(age.then(|| Layer::AddAge { encoder: age_encoder() }));
        layers.extend([quiet(HEAD[1], EMBEDDING, 512), quiet(HEAD[2], 512, classes)]);
    }
    Ok(layers)
}
