// The first half of a softmax over rows: each thread's highest score, and its sum of exponentials below that.
// Backward, `values` are the softmax's weights, and the sum is that of their products with the gradient.
struct Parameters {
    r: Rows,
    is_backward: u32,
    threads: u32,
}

@group(0) @binding(1) var<storage, read> values: array<f32>;
@group(0) @binding(2) var<storage, read> gradient: array<f32>;
@group(0) @binding(3) var<storage, read_write> partial: array<f32>;

fn run(thread: u32) {
    let share = share_of(thread);
    var highest = values[share.first];
    var sum = 0.0;
    for (var row = 0u; row < share.count; row++) {
        let at = share.first + row * share.step;
        let value = values[at];
        if p.is_backward != 0u {
            sum += value * gradient[at];
        } else {
            let higher = max(highest, value);
            sum = sum * exp(highest - higher) + exp(value - higher);
            highest = higher;
        }
    }
    let at = partial_offset(share.group, share.part, 2u, share.channel);
    partial[at] = sum;
    partial[at + p.r.channels] = highest;
}
