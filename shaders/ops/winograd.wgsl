// Applies the `OUT` by `IN` `MATRIX` along each axis of `tiles` cubes from the `first`. With `TO_POINTS` the cubes lie in
// a volume and the results go to `(points, tiles, channels)`; without, it is the other way. Weights are a volume too.
//
// A thread makes one plane of one channel, which fits in registers where a whole cube would not.
struct Parameters {
    side_x: u32,
    side_y: u32,
    side_z: u32,
    channels: u32,
    // In the volume: the first value, and the steps to the next sample, voxel and channel.
    origin: u32,
    sample_step: u32,
    voxel_step: u32,
    channel_step: u32,
    tiles_x: u32,
    tiles_y: u32,
    tiles_z: u32,
    // The outputs along a tile's side.
    advance: u32,
    dilation: u32,
    padding: u32,
    first: u32,
    tiles: u32,
    // So many channels lie side by side, and then come a cube's other planes, which read the same values.
    lanes: u32,
    has_bias: u32,
    threads: u32,
}

@group(0) @binding(1) var<storage, read> source: array<f32>;
@group(0) @binding(2) var<storage, read> bias: array<f32>;
@group(0) @binding(3) var<storage, read_write> result: array<f32>;

// A dilated convolution is a dense one on each sub-lattice, so tiles interleave. An index in the padding wraps round.
fn corner(tile: u32) -> u32 {
    return tile / p.dilation * p.advance * p.dilation + tile % p.dilation - p.padding;
}

fn run(thread: u32) {
    let plane = thread / p.lanes % OUT;
    let point = thread / p.lanes / OUT * p.lanes + thread % p.lanes;
    let point_step = p.tiles * p.channels;
    let channel = point % p.channels;
    let tile = p.first + point / p.channels;
    let sheet = tile / p.tiles_z / p.tiles_y;
    let corner_x = corner(sheet % p.tiles_x);
    let corner_y = corner(tile / p.tiles_z % p.tiles_y);
    let corner_z = corner(tile % p.tiles_z);
    let origin = p.origin + sheet / p.tiles_x * p.sample_step + channel * p.channel_step;

    var square: array<f32, IN * IN>;
    for (var a = 0u; a < IN; a++) {
        let factor = MATRIX[plane * IN + a];
        let x = corner_x + a * p.dilation;
        if factor == 0.0 || (TO_POINTS && x >= p.side_x) {
            continue;
        }
        for (var b = 0u; b < IN; b++) {
            let y = corner_y + b * p.dilation;
            for (var c = 0u; c < IN; c++) {
                let z = corner_z + c * p.dilation;
                var value = 0.0;
                if !TO_POINTS {
                    value = source[point + ((a * IN + b) * IN + c) * point_step];
                } else if y < p.side_y && z < p.side_z {
                    value = source[origin + ((x * p.side_y + y) * p.side_z + z) * p.voxel_step];
                }
                square[b * IN + c] += factor * value;
            }
        }
    }

    var start = 0.0;
    if p.has_bias != 0u {
        start = bias[channel];
    }
    let x = corner_x + plane * p.dilation;
    for (var b = 0u; b < OUT; b++) {
        var line = array<f32, IN>();
        for (var k = 0u; k < IN; k++) {
            for (var c = 0u; c < IN; c++) {
                line[c] += MATRIX[b * IN + k] * square[k * IN + c];
            }
        }
        let y = corner_y + b * p.dilation;
        for (var c = 0u; c < OUT; c++) {
            var sum = 0.0;
            for (var k = 0u; k < IN; k++) {
                if MATRIX[c * IN + k] != 0.0 {
                    sum += MATRIX[c * IN + k] * line[k];
                }
            }
            let z = corner_z + c * p.dilation;
            if TO_POINTS {
                result[point + ((plane * OUT + b) * OUT + c) * point_step] = sum;
            } else if x < p.side_x && y < p.side_y && z < p.side_z {
                result[origin + ((x * p.side_y + y) * p.side_z + z) * p.voxel_step] = sum + start;
            }
        }
    }
}
