// `first + second`, with `second` repeated every `period` values. A period of 0 only copies.
struct Parameters {
    period: u32,
    threads: u32,
}

@group(0) @binding(1) var<storage, read> first: array<f32>;
@group(0) @binding(2) var<storage, read> second: array<f32>;
@group(0) @binding(3) var<storage, read_write> total: array<f32>;

fn run(at: u32) {
    var sum = first[at];
    if p.period > 0u {
        sum += second[at % p.period];
    }
    total[at] = sum;
}
