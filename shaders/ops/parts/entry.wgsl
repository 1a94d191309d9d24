// Every kernel states `Parameters`, whose last field is `threads`, and `run`. Its inputs are bound from 1 on, and then
// its outputs. Threads share nothing and use only scalars, so the same text serves Metal and CUDA.

@group(0) @binding(0) var<uniform> p: Parameters;

@compute @workgroup_size(GROUP)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    if id.x < p.threads {
        run(id.x);
    }
}
