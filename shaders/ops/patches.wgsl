// What lies under the windows of `rows` output voxels from the `first`, as `(rows, taps, channels)`.
// A thread takes one tap and channel through `run` rows.
struct Parameters {
    w: Sliding,
    first: u32,
    rows: u32,
    run: u32,
    threads: u32,
}

@group(0) @binding(1) var<storage, read> volume: array<f32>;
@group(0) @binding(2) var<storage, read_write> patches: array<f32>;

fn run(thread: u32) {
    let terms = p.w.size * p.w.size * p.w.size * p.w.channels;
    let term = thread % terms;
    let start = thread / terms * p.run;
    let tap = term / p.w.channels;
    let channel = term % p.w.channels;
    let from_x = tap / p.w.size / p.w.size * p.w.dilation - p.w.padding;
    let from_y = tap / p.w.size % p.w.size * p.w.dilation - p.w.padding;
    let from_z = tap % p.w.size * p.w.dilation - p.w.padding;

    let line = (p.first + start) / p.w.output_z;
    var c = (p.first + start) % p.w.output_z;
    var b = line % p.w.output_y;
    var a = line / p.w.output_y % p.w.output_x;
    var sample = line / p.w.output_y / p.w.output_x;
    for (var row = start; row < min(start + p.run, p.rows); row++) {
        let x = a * p.w.stride + from_x;
        let y = b * p.w.stride + from_y;
        let z = c * p.w.stride + from_z;
        var value = 0.0;
        if x < p.w.input_x && y < p.w.input_y && z < p.w.input_z {
            value = volume[input_offset(sample, x, y, z) + channel];
        }
        patches[row * terms + term] = value;
        c++;
        if c == p.w.output_z {
            c = 0u;
            b++;
        }
        if b == p.w.output_y {
            b = 0u;
            a++;
        }
        if a == p.w.output_x {
            a = 0u;
            sample++;
        }
    }
}
