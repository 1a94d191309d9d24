// A norm and a ReLU in one pass.
struct Parameters {
    g: Gating,
    r: Rows,
    threads: u32,
}

@group(0) @binding(6) var<storage, read_write> result: array<f32>;

fn run(thread: u32) {
    let share = share_of(thread);
    let gate = gate_of(share.group, share.channel);
    for (var row = 0u; row < share.count; row++) {
        let at = share.first + row * share.step;
        let value = values[at];
        result[at] = gated(gate, value, normalized(gate, value));
    }
}
