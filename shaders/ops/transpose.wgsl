// `(matrices, rows, columns)` to `(matrices, columns, rows)`.
struct Parameters {
    rows: u32,
    columns: u32,
    threads: u32,
}

@group(0) @binding(1) var<storage, read> matrices: array<f32>;
@group(0) @binding(2) var<storage, read_write> transposed: array<f32>;

fn run(at: u32) {
    let within = at % (p.rows * p.columns);
    transposed[at] = matrices[at - within + within % p.rows * p.columns + within / p.rows];
}
