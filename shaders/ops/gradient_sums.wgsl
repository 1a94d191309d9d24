// Each thread's sums of the gradient at the norm's output: plain, and weighted by the standardised input.
struct Parameters {
    g: Gating,
    r: Rows,
    threads: u32,
}

@group(0) @binding(6) var<storage, read> gradient: array<f32>;
@group(0) @binding(7) var<storage, read_write> partial: array<f32>;

fn run(thread: u32) {
    let share = share_of(thread);
    let gate = gate_of(share.group, share.channel);
    var plain = 0.0;
    var by_centred = 0.0;
    for (var row = 0u; row < share.count; row++) {
        let at = share.first + row * share.step;
        let passed = gated(gate, values[at], gradient[at]);
        plain += passed;
        by_centred += passed * (values[at] - gate.mean);
    }
    let at = partial_offset(share.group, share.part, 2u, share.channel);
    partial[at] = plain;
    partial[at + p.r.channels] = by_centred * gate.inverse_spread;
}
