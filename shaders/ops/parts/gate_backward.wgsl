@group(0) @binding(6) var<storage, read> gradient: array<f32>;
// From `gradient_sums`. `p.sum_share` is one over the count that they ran over, or 0 where the statistics were stored.
@group(0) @binding(7) var<storage, read> sums: array<f32>;

// What reaches each value by way of the statistics.
struct Correction {
    offset: f32,
    tilt: f32,
}

fn correction_of(gate: Gate, channel: u32) -> Correction {
    if p.sum_share == 0.0 {
        return Correction(0.0, 0.0);
    }
    let at = 2u * gate.group * p.g.channels + channel;
    return Correction(sums[at] * p.sum_share, sums[at + p.g.channels] * gate.inverse_spread * p.sum_share);
}

fn input_gradient(gate: Gate, correction: Correction, value: f32, arriving: f32) -> f32 {
    return gate.scale * (gated(gate, value, arriving) - correction.offset - (value - gate.mean) * correction.tilt);
}
