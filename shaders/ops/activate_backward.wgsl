struct Parameters {
    g: Gating,
    r: Rows,
    sum_share: f32,
    threads: u32,
}

@group(0) @binding(8) var<storage, read_write> result: array<f32>;

fn run(thread: u32) {
    let share = share_of(thread);
    let gate = gate_of(share.group, share.channel);
    let correction = correction_of(gate, share.channel);
    for (var row = 0u; row < share.count; row++) {
        let at = share.first + row * share.step;
        result[at] = input_gradient(gate, correction, values[at], gradient[at]);
    }
}
