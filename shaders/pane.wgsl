// What the shaders of the slices and of the brain share. Colours are sRGB, as egui's are.
//
// No branch may depend on uniforms alone: Mesa's software adapter would then compile the shader again for each draw.

// Takes a position in the pane, from (0, 0) at its top left to (1, 1), to a texture's coordinates.
struct Placement {
    // Its last component is 1 if the texture's voxels are not to be blended.
    corner: vec4<f32>,
    right: vec4<f32>,
    down: vec4<f32>,
    // For a millimetre into the screen.
    away: vec4<f32>,
}

const STOPS: i32 = 6;

struct Tint {
    stops: array<vec4<f32>, STOPS>,
    cold_stops: array<vec4<f32>, STOPS>,
    threshold: f32,
    // 0 where the map is absent or hidden.
    opacity: f32,
}

@group(0) @binding(1) var smooth_sampler: sampler;

struct Corner {
    @builtin(position) clip: vec4<f32>,
    @location(0) in_pane: vec2<f32>,
}

// One triangle that covers the pane.
@vertex
fn vertex(@builtin(vertex_index) index: u32) -> Corner {
    let in_pane = vec2<f32>(f32(index & 1u), f32(index >> 1u)) * 2.0;
    return Corner(vec4<f32>(in_pane.x * 2.0 - 1.0, 1.0 - in_pane.y * 2.0, 0.0, 1.0), in_pane);
}

fn place(placement: Placement, in_pane: vec2<f32>) -> vec3<f32> {
    return (placement.corner + placement.right * in_pane.x + placement.down * in_pane.y).xyz;
}

fn is_inside(at: vec3<f32>) -> bool {
    return all(at >= vec3<f32>(0.0)) && all(at <= vec3<f32>(1.0));
}

fn map_colour(tint: Tint, share: f32) -> vec3<f32> {
    let along = min(abs(share), 1.0) * f32(STOPS - 1);
    var colour = vec3<f32>(0.0);
    for (var stop = 0; stop < STOPS; stop++) {
        let next = select(tint.stops[stop].rgb, tint.cold_stops[stop].rgb, share < 0.0);
        colour = mix(colour, next, clamp(along - f32(stop - 1), 0.0, 1.0));
    }
    return colour;
}
