// Back through a pool, and with `is_gated` through its ReLU and norm. Each input collects from the windows that it won,
// so nothing is added atomically and the result is repeatable. A thread takes one channel along one line.
struct Parameters {
    g: Gating,
    w: Sliding,
    sum_share: f32,
    is_gated: u32,
    threads: u32,
}

@group(0) @binding(8) var<storage, read> winning_taps: array<f32>;
@group(0) @binding(9) var<storage, read_write> result: array<f32>;

// The windows that hold an input, along one side.
struct Span {
    first: u32,
    end: u32,
}

fn holding(input: u32, outputs: u32) -> Span {
    let padded = input + p.w.padding;
    return Span((max(padded + p.w.stride, p.w.size) - p.w.size) / p.w.stride, min(padded / p.w.stride + 1u, outputs));
}

fn tap_of(input: u32, output: u32) -> u32 {
    return input + p.w.padding - output * p.w.stride;
}

fn run(thread: u32) {
    let channel = thread % p.w.channels;
    let line = thread / p.w.channels;
    let y = line % p.w.input_y;
    let x = line / p.w.input_y % p.w.input_x;
    let sample = line / p.w.input_y / p.w.input_x;
    let along_x = holding(x, p.w.output_x);
    let along_y = holding(y, p.w.output_y);
    let gate = gate_of(sample, channel);
    let correction = correction_of(gate, channel);
    for (var z = 0u; z < p.w.input_z; z++) {
        let along_z = holding(z, p.w.output_z);
        var arriving = 0.0;
        for (var a = along_x.first; a < along_x.end; a++) {
            for (var b = along_y.first; b < along_y.end; b++) {
                let windows = ((sample * p.w.output_x + a) * p.w.output_y + b) * p.w.output_z;
                let taps = (tap_of(x, a) * p.w.size + tap_of(y, b)) * p.w.size;
                for (var c = along_z.first; c < along_z.end; c++) {
                    let window = (windows + c) * p.w.channels + channel;
                    if winning_taps[window] == f32(taps + tap_of(z, c)) {
                        arriving += gradient[window];
                    }
                }
            }
        }
        let at = input_offset(sample, x, y, z) + channel;
        if p.is_gated != 0u {
            arriving = input_gradient(gate, correction, values[at], arriving);
        }
        result[at] = arriving;
    }
}
