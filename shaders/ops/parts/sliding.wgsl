// A cubic window over `(batch, x, y, z, channels)`. An index in the padding wraps round, and so fails any bound.
struct Sliding {
    batch: u32,
    input_x: u32,
    input_y: u32,
    input_z: u32,
    output_x: u32,
    output_y: u32,
    output_z: u32,
    channels: u32,
    size: u32,
    stride: u32,
    padding: u32,
    dilation: u32,
}

fn input_offset(sample: u32, x: u32, y: u32, z: u32) -> u32 {
    return (((sample * p.w.input_x + x) * p.w.input_y + y) * p.w.input_z + z) * p.w.channels;
}
