// The mean and the biased variance, from the totals of `centred_sums`.
struct Parameters {
    channels: u32,
    count: f32,
    threads: u32,
}

@group(0) @binding(1) var<storage, read> sums: array<f32>;
@group(0) @binding(2) var<storage, read_write> mean: array<f32>;
@group(0) @binding(3) var<storage, read_write> variance: array<f32>;

fn run(thread: u32) {
    let at = thread / p.channels * 3u * p.channels + thread % p.channels;
    let shift = sums[at] / p.count;
    mean[thread] = sums[at + 2u * p.channels] + shift;
    variance[thread] = max(sums[at + p.channels] / p.count - shift * shift, 0.0);
}
