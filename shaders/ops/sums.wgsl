// Each thread's sum.
struct Parameters {
    r: Rows,
    threads: u32,
}

@group(0) @binding(1) var<storage, read> values: array<f32>;
@group(0) @binding(2) var<storage, read_write> partial: array<f32>;

fn run(thread: u32) {
    let share = share_of(thread);
    var sum = 0.0;
    for (var row = 0u; row < share.count; row++) {
        sum += values[share.first + row * share.step];
    }
    partial[thread] = sum;
}
