// The way back from `patches`: each input value, from `start` on, sums its places in the patches of some output planes.
// The values before `written` hold what earlier planes gave.
struct Parameters {
    w: Sliding,
    first_plane: u32,
    planes: u32,
    start: u32,
    written: u32,
    threads: u32,
}

@group(0) @binding(1) var<storage, read> patches: array<f32>;
@group(0) @binding(2) var<storage, read_write> volume: array<f32>;

// The output that has this input under this tap, or else `outputs`.
fn reader(input: u32, tap: u32, outputs: u32) -> u32 {
    let corner = input + p.w.padding - tap * p.w.dilation;
    let output = corner / p.w.stride;
    return select(outputs, min(output, outputs), output * p.w.stride == corner);
}

fn run(thread: u32) {
    let at = p.start + thread;
    let voxel = at / p.w.channels;
    let plane = voxel / p.w.input_z / p.w.input_y;
    let x = plane % p.w.input_x;
    let y = voxel / p.w.input_z % p.w.input_y;
    let z = voxel % p.w.input_z;
    let taps = p.w.size * p.w.size * p.w.size;
    var sum = 0.0;
    if at < p.written {
        sum = volume[at];
    }
    for (var i = 0u; i < p.w.size; i++) {
        let a = reader(x, i, p.w.output_x);
        let own_plane = plane / p.w.input_x * p.w.output_x + a - p.first_plane;
        if a == p.w.output_x || own_plane >= p.planes {
            continue;
        }
        for (var j = 0u; j < p.w.size; j++) {
            let b = reader(y, j, p.w.output_y);
            if b == p.w.output_y {
                continue;
            }
            for (var k = 0u; k < p.w.size; k++) {
                let c = reader(z, k, p.w.output_z);
                if c < p.w.output_z {
                    let row = (own_plane * p.w.output_y + b) * p.w.output_z + c;
                    let tap = (i * p.w.size + j) * p.w.size + k;
                    sum += patches[(row * taps + tap) * p.w.channels + at % p.w.channels];
                }
            }
        }
    }
    volume[at] = sum;
}
