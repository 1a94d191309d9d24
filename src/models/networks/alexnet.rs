//! AlexNet in 3D. Liu et al. give no sizes, so these are the 2D network's, with a norm after each convolution.

use super::Normalisation;
use crate::base::Result;
use crate::models::Layer;
use crate::ops::Window;

pub fn layers(width: usize, norm: Normalisation, input: [usize; 3], classes: usize) -> Result<Vec<Layer>> {
    let k3 = Window::new(3).padding(1);
    let blocks = [
        (width, Window::new(11).stride(4).padding(2), true),
        (3 * width, Window::new(5).padding(2), true),
        (6 * width, k3, false),
        (4 * width, k3, false),
        (4 * width, k3, true),
    ];
    let (mut layers, mut inputs) = (Vec::new(), 1);
    for (number, (outputs, window, pools)) in (1..).zip(blocks) {
        layers.extend(norm.unit(&format!("block{number}"), [inputs, outputs], window));
        layers.push(Layer::Tap(format!("block{number}")));
        layers.extend(pools.then_some(Layer::MaxPool(Window::new(3).stride(2))));
        inputs = outputs;
    }
    let (features, hidden) = (super::flattened(&layers, input, inputs)?, 64 * width);
    layers.push(Layer::Flatten);
    for (name, inputs) in [("head.embed", features), ("head.hidden", hidden)] {
        layers.extend([Layer::Dropout { share: 0.5 }, Layer::linear(name, [inputs, hidden]), Layer::RELU]);
    }
    layers.push(Layer::linear("head.out", [hidden, classes]));
    Ok(layers)
}
