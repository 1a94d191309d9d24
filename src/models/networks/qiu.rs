//! One fold of Qiu et al. (2022).

use crate::base::Result;
use crate::models::Layer;
use crate::ops::Window;

const LEAKY: Layer = Layer::Relu { slope: 0.01 };

pub fn layers(input: [usize; 3], outputs: usize) -> Result<Vec<Layer>> {
    let blocks =
        [(20, Window::new(7).stride(2), 3), (40, Window::new(4), 2), (80, Window::new(3), 2), (160, Window::new(3), 2)];
    let (mut layers, mut inputs) = (Vec::new(), 1);
    for (number, (channels, window, pool)) in (1..).zip(blocks) {
        layers.extend([
            Layer::conv(format!("block{number}.conv"), [inputs, channels], window, false),
            Layer::MaxPool(Window::new(pool).stride(2)),
            Layer::BatchNorm { name: format!("block{number}.norm"), channels },
            LEAKY,
            Layer::Tap(format!("block{number}")),
        ]);
        inputs = channels;
    }
    let features = super::flattened(&layers, input, inputs)?;
    layers.extend([
        Layer::Flatten,
        Layer::linear("head.hidden", [features, 100]),
        LEAKY,
        Layer::linear("head.out", [100, outputs]),
    ]);
    Ok(layers)
}
