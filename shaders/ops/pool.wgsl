// A norm, a ReLU and a max-pool in one pass. Only the sign of the norm's scale decides the order, so the rest is
// applied to the winner alone. Of equal values, the first in scan order wins.
struct Parameters {
    g: Gating,
    w: Sliding,
    is_traced: u32,
    threads: u32,
}

@group(0) @binding(6) var<storage, read_write> pooled: array<f32>;
@group(0) @binding(7) var<storage, read_write> winning_taps: array<f32>;
@group(0) @binding(8) var<storage, read_write> winning_inputs: array<f32>;

fn run(at: u32) {
    let channel = at % p.w.channels;
    let voxel = at / p.w.channels;
    let plane = voxel / p.w.output_z / p.w.output_y;
    let sample = plane / p.w.output_x;
    let corner_x = plane % p.w.output_x * p.w.stride - p.w.padding;
    let corner_y = voxel / p.w.output_z % p.w.output_y * p.w.stride - p.w.padding;
    let corner_z = voxel % p.w.output_z * p.w.stride - p.w.padding;
    let gate = gate_of(sample, channel);
    let flip = select(1.0, -1.0, gate.scale < 0.0);

    let none = p.w.size * p.w.size * p.w.size;
    var winner = none;
    var best = 0.0;
    for (var i = 0u; i < p.w.size; i++) {
        for (var j = 0u; j < p.w.size; j++) {
            if corner_x + i >= p.w.input_x || corner_y + j >= p.w.input_y {
                continue;
            }
            let line = input_offset(sample, corner_x + i, corner_y + j, 0u) + channel;
            for (var k = 0u; k < p.w.size; k++) {
                if corner_z + k < p.w.input_z {
                    let value = flip * values[line + (corner_z + k) * p.w.channels];
                    if value > best || winner == none {
                        best = value;
                        winner = (i * p.w.size + j) * p.w.size + k;
                    }
                }
            }
        }
    }
    pooled[at] = gated(gate, flip * best, normalized(gate, flip * best));
    if p.is_traced != 0u {
        winning_taps[at] = f32(winner);
        winning_inputs[at] = flip * best;
    }
}
