// An optimiser's update, in place. `memories` is 0 for plain SGD, 1 with momentum, and 2 for Adam.
struct Parameters {
    memories: u32,
    rate: f32,
    decay: f32,
    // The momentum, or Adam's two betas and what undoes the second one's bias.
    keep_mean: f32,
    keep_square: f32,
    correction: f32,
    threads: u32,
}

@group(0) @binding(1) var<storage, read> gradient: array<f32>;
@group(0) @binding(2) var<storage, read_write> weights: array<f32>;
@group(0) @binding(3) var<storage, read_write> memory: array<f32>;

fn run(at: u32) {
    var change = gradient[at] + p.decay * weights[at];
    if p.memories == 1u {
        change += p.keep_mean * memory[at];
        memory[at] = change;
    } else if p.memories == 2u {
        let mean = p.keep_mean * memory[at] + (1.0 - p.keep_mean) * change;
        let square = p.keep_square * memory[p.threads + at] + (1.0 - p.keep_square) * change * change;
        memory[at] = mean;
        memory[p.threads + at] = square;
        change = mean / (sqrt(square) * p.correction + 1e-8);
    }
    weights[at] -= p.rate * change;
}
