// Each thread's sum and sum of squares about a rough centre, so that a small spread about a large mean survives.
// The third kind of result adds up to that centre.
struct Parameters {
    r: Rows,
    threads: u32,
}

@group(0) @binding(1) var<storage, read> values: array<f32>;
@group(0) @binding(2) var<storage, read_write> partial: array<f32>;

const PROBES = 8u;

fn run(thread: u32) {
    let share = share_of(thread);
    var centre = 0.0;
    for (var probe = 0u; probe < PROBES; probe++) {
        let row = min(max(p.r.rows / PROBES, 1u) * probe + p.r.rows / PROBES / 3u, p.r.rows - 1u);
        centre += values[(share.group * p.r.rows + row) * p.r.channels + share.channel];
    }
    centre /= f32(PROBES);
    var sum = 0.0;
    var squares = 0.0;
    for (var row = 0u; row < share.count; row++) {
        let value = values[share.first + row * share.step] - centre;
        sum += value;
        squares += value * value;
    }
    let at = partial_offset(share.group, share.part, 3u, share.channel);
    partial[at] = sum;
    partial[at + p.r.channels] = squares;
    partial[at + 2u * p.r.channels] = select(0.0, centre, share.part == 0u);
}
