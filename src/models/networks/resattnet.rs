//! Zhang et al. (2021). The sizes are inferred; `docs/models.md` says from what.

use crate::models::Layer;
use crate::ops::Window;

fn conv_and_norm(name: &str, channels: [usize; 2], window: Window) -> Vec<Layer> {
    let norm = Layer::BatchNorm { name: format!("{name}.norm"), channels: channels[1] };
    vec![Layer::conv(format!("{name}.conv"), channels, window, false), norm]
}

fn conv_block(name: &str, channels: [usize; 2], stride: usize) -> Vec<Layer> {
    [conv_and_norm(name, channels, Window::new(3).stride(stride).padding(1)), vec![Layer::RELU]].concat()
}

pub fn layers(blocks: [usize; 4], width: usize, attends: &[usize], classes: usize) -> Vec<Layer> {
    let mut layers = [
        conv_block("stem.1", [1, width / 2], 2),
        conv_block("stem.2", [width / 2; 2], 1),
        conv_block("stem.3", [width / 2, width], 1),
        vec![Layer::Tap("stem".into()), Layer::MaxPool(Window::new(3).stride(2).padding(1))],
    ]
    .concat();
    let mut inputs = width;
    for (stage, count) in (1..).zip(blocks) {
        let channels = width << (stage - 1);
        for block in 1..=count {
            let (name, stride) = (format!("stage{stage}.{block}"), if stage > 1 && block == 1 { 2 } else { 1 });
            let mut branch = conv_block(&format!("{name}.first"), [inputs, channels], stride);
            branch.extend(conv_block(&format!("{name}.second"), [channels; 2], 1));
            branch.extend(
                attends.contains(&stage).then(|| Layer::Attention { name: format!("{name}.attention"), channels }),
            );
            let shortcut = (stride > 1)
                .then(|| conv_and_norm(&format!("{name}.shortcut"), [inputs, channels], Window::new(1).stride(stride)));
            layers.push(Layer::Residual { branch, shortcut: shortcut.unwrap_or_default() });
            inputs = channels;
        }
        layers.push(Layer::Tap(format!("stage{stage}")));
    }
    layers.extend([Layer::GlobalAverage, Layer::linear("head", [inputs, classes])]);
    layers
}
