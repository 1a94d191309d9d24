// One slice through a scan, with its heatmap and guides. Colours are sRGB, as egui's are.

// Takes a position in the pane, from (0, 0) at its top left to (1, 1), to a texture's coordinates.
struct Placement {
    corner: vec4<f32>,
    right: vec4<f32>,
    down: vec4<f32>,
}

const STOPS: i32 = 6;

struct Uniforms {
    image: Placement,
    heat: Placement,
    outlines: Placement,
    field_of_view: Placement,
    heat_stops: array<vec4<f32>, STOPS>,
    cold_stops: array<vec4<f32>, STOPS>,
    line_colours: array<vec4<f32>, 4>,
    black: f32,
    white: f32,
    threshold: f32,
    // Each of these three is 0 where its layer is absent or hidden.
    heat_opacity: f32,
    outline_opacity: f32,
    field_of_view_opacity: f32,
    pixels_per_point: f32,
    // 1 if the target converts to sRGB by itself.
    linear_target: f32,
}

@group(0) @binding(0) var<uniform> settings: Uniforms;
@group(0) @binding(1) var smooth_sampler: sampler;
@group(0) @binding(2) var image: texture_3d<f32>;
@group(0) @binding(3) var heat: texture_3d<f32>;
@group(0) @binding(4) var outlines: texture_3d<f32>;
@group(0) @binding(5) var field_of_view: texture_3d<f32>;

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

fn heat_colour(share: f32) -> vec3<f32> {
    let along = min(abs(share), 1.0) * f32(STOPS - 1);
    var colour = vec3<f32>(0.0);
    for (var stop = 0; stop < STOPS; stop++) {
        let next = select(settings.heat_stops[stop].rgb, settings.cold_stops[stop].rgb, share < 0.0);
        colour = mix(colour, next, clamp(along - f32(stop - 1), 0.0, 1.0));
    }
    return colour;
}

// How much of a pixel is covered by a line, a point wide, along the zero level of each channel.
fn on_line(level: vec4<f32>) -> vec4<f32> {
    let slope = sqrt(dpdx(level) * dpdx(level) + dpdy(level) * dpdy(level)) + 1e-6;
    return clamp(0.55 * settings.pixels_per_point + 0.5 - abs(level) / slope, vec4<f32>(0.0), vec4<f32>(1.0));
}

@fragment
fn fragment(corner: Corner) -> @location(0) vec4<f32> {
    let in_image = place(settings.image, corner.in_pane);
    let value = textureSampleLevel(image, smooth_sampler, in_image, 0.0).r;
    var colour = vec3<f32>(clamp((value - settings.black) / (settings.white - settings.black), 0.0, 1.0));

    if settings.heat_opacity > 0.0 {
        let share = textureSampleLevel(heat, smooth_sampler, place(settings.heat, corner.in_pane), 0.0).r;
        let shown = clamp((abs(share) - settings.threshold) / (fwidth(share) + 1e-6), 0.0, 1.0);
        colour = mix(colour, heat_colour(share), shown * settings.heat_opacity);
    }
    if settings.field_of_view_opacity > 0.0 {
        let at = place(settings.field_of_view, corner.in_pane);
        let depth = textureSampleLevel(field_of_view, smooth_sampler, at, 0.0).r;
        let dash = step(0.4, fract((corner.clip.x + corner.clip.y) / (9.0 * settings.pixels_per_point)));
        let line = on_line(vec4<f32>(depth)).x * dash * f32(is_inside(at));
        colour *= select(0.55, 1.0, depth > 0.0);
        colour = mix(colour, settings.line_colours[3].rgb, line * settings.field_of_view_opacity);
    }
    colour = select(vec3<f32>(0.0), colour, is_inside(in_image));
    if settings.outline_opacity > 0.0 {
        let lines = on_line(textureSampleLevel(outlines, smooth_sampler, place(settings.outlines, corner.in_pane), 0.0) - 0.5);
        for (var kind = 0; kind < 3; kind++) {
            colour = mix(colour, settings.line_colours[kind].rgb, lines[kind] * settings.outline_opacity);
        }
    }
    if settings.linear_target > 0.0 {
        colour = select(pow((colour + 0.055) / 1.055, vec3<f32>(2.4)), colour / 12.92, colour < vec3<f32>(0.04045));
    }
    return vec4<f32>(colour, 1.0);
}
