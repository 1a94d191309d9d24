// A norm and a leaky ReLU.
struct Gating {
    channels: u32,
    // Rows in `mean` and `variance`, or 0 if there is no norm.
    groups: u32,
    is_affine: u32,
    slope: f32,
}

@group(0) @binding(1) var<storage, read> values: array<f32>;
@group(0) @binding(2) var<storage, read> mean: array<f32>;
@group(0) @binding(3) var<storage, read> variance: array<f32>;
@group(0) @binding(4) var<storage, read> weight: array<f32>;
@group(0) @binding(5) var<storage, read> bias: array<f32>;

struct Gate {
    group: u32,
    mean: f32,
    inverse_spread: f32,
    scale: f32,
    bias: f32,
}

fn gate_of(sample: u32, channel: u32) -> Gate {
    var gate = Gate(0u, 0.0, 1.0, 1.0, 0.0);
    if p.g.groups > 0u {
        gate.group = sample % p.g.groups;
        gate.mean = mean[gate.group * p.g.channels + channel];
        gate.inverse_spread = 1.0 / sqrt(variance[gate.group * p.g.channels + channel] + EPSILON);
        gate.scale = gate.inverse_spread;
    }
    if p.g.is_affine != 0u {
        gate.scale *= weight[channel];
        gate.bias = bias[channel];
    }
    return gate;
}

fn normalized(gate: Gate, value: f32) -> f32 {
    return (value - gate.mean) * gate.scale + gate.bias;
}

// What the ReLU lets through of `passing`, where its input was `value`.
fn gated(gate: Gate, value: f32, passing: f32) -> f32 {
    return select(passing * p.g.slope, passing, normalized(gate, value) > 0.0);
}
