// The second half, after `softmax_parts`.
struct Parameters {
    r: Rows,
    is_backward: u32,
    threads: u32,
}

@group(0) @binding(1) var<storage, read> values: array<f32>;
@group(0) @binding(2) var<storage, read> gradient: array<f32>;
@group(0) @binding(3) var<storage, read> partial: array<f32>;
@group(0) @binding(4) var<storage, read_write> result: array<f32>;

fn run(thread: u32) {
    let share = share_of(thread);
    var highest = values[share.first];
    for (var part = 0u; part < p.r.parts; part++) {
        highest = max(highest, partial[partial_offset(share.group, part, 2u, share.channel) + p.r.channels]);
    }
    var sum = 0.0;
    for (var part = 0u; part < p.r.parts; part++) {
        let at = partial_offset(share.group, part, 2u, share.channel);
        sum += partial[at] * select(exp(partial[at + p.r.channels] - highest), 1.0, p.is_backward != 0u);
    }
    for (var row = 0u; row < share.count; row++) {
        let at = share.first + row * share.step;
        if p.is_backward != 0u {
            result[at] = values[at] * (gradient[at] - sum);
        } else {
            result[at] = exp(values[at] - highest) / sum;
        }
    }
}
