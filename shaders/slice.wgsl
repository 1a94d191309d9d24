// One slice through a scan, with its maps and guides. It follows pane.wgsl.

struct Uniforms {
    image: Placement,
    heat: Placement,
    overlay: Placement,
    outlines: Placement,
    field_of_view: Placement,
    labels: Placement,
    heat_tint: Tint,
    overlay_tint: Tint,
    line_colours: array<vec4<f32>, 4>,
    black: f32,
    white: f32,
    // Each of these three is 0 where its layer is absent or hidden.
    outline_opacity: f32,
    field_of_view_opacity: f32,
    regions_opacity: f32,
    // The label that is outlined boldly, or 0.
    region: f32,
    // Only what is deeper than this in the template's brain is shown. Under 0, everything is.
    least_depth: f32,
    pixels_per_point: f32,
}

// A software adapter runs both sides of every branch, so what is seldom shown is left out when the pipeline is made.
override has_overlay: bool;
override has_outlines: bool;
override has_regions: bool;
// The target converts to sRGB by itself.
override linear_target: bool;

@group(0) @binding(0) var<uniform> settings: Uniforms;
@group(0) @binding(2) var image: texture_3d<f32>;
@group(0) @binding(3) var heat: texture_3d<f32>;
@group(0) @binding(4) var overlay: texture_3d<f32>;
@group(0) @binding(5) var outlines: texture_3d<f32>;
@group(0) @binding(6) var field_of_view: texture_3d<f32>;
@group(0) @binding(7) var labels: texture_3d<f32>;

fn read(volume: texture_3d<f32>, placement: Placement, in_pane: vec2<f32>) -> vec4<f32> {
    let at = place(placement, in_pane);
    let size = vec3<f32>(textureDimensions(volume));
    let nearest = (floor(at * size) + 0.5) / size;
    return textureSampleLevel(volume, smooth_sampler, select(at, nearest, placement.corner.w > 0.0), 0.0);
}

fn tinted(colour: vec3<f32>, tint: Tint, placement: Placement, share: f32) -> vec3<f32> {
    let edge = (1.0 - placement.corner.w) * fwidth(share) + 1e-6;
    return mix(colour, map_colour(tint, share), clamp((abs(share) - tint.threshold) / edge, 0.0, 1.0) * tint.opacity);
}

// How much of a pixel is covered by a line, a point wide, along the zero level of each channel.
fn on_line(level: vec4<f32>) -> vec4<f32> {
    let slope = sqrt(dpdx(level) * dpdx(level) + dpdy(level) * dpdy(level)) + 1e-6;
    return clamp(0.55 * settings.pixels_per_point + 0.5 - abs(level) / slope, vec4<f32>(0.0), vec4<f32>(1.0));
}

fn four_labels(low: vec3<i32>, high: vec3<i32>, z: i32) -> vec4<f32> {
    return vec4<f32>(
        textureLoad(labels, vec3<i32>(low.x, low.y, z), 0).r,
        textureLoad(labels, vec3<i32>(high.x, low.y, z), 0).r,
        textureLoad(labels, vec3<i32>(low.x, high.y, z), 0).r,
        textureLoad(labels, vec3<i32>(high.x, high.y, z), 0).r,
    );
}

// For each of `wanted`, the weight of those of `found` that are the same.
fn votes(wanted: vec4<f32>, found: vec4<f32>, weights: vec4<f32>) -> vec4<f32> {
    return vec4<f32>(wanted == found.xxxx) * weights.x + vec4<f32>(wanted == found.yyyy) * weights.y
        + vec4<f32>(wanted == found.zzzz) * weights.z + vec4<f32>(wanted == found.wwww) * weights.w;
}

// The label with the most weight among the eight nearest voxels, which rounds off their steps.
fn label_at(in_pane: vec2<f32>) -> f32 {
    let size = vec3<i32>(textureDimensions(labels));
    let at = place(settings.labels, in_pane) * vec3<f32>(size) - 0.5;
    let low = clamp(vec3<i32>(floor(at)), vec3<i32>(0), size - 1);
    let high = min(low + 1, size - 1);
    let past = fract(at);
    let square = vec4<f32>(1.0 - past.x, past.x, 1.0 - past.x, past.x) * vec4<f32>(1.0 - past.yy, past.yy);
    let below = four_labels(low, high, low.z);
    let above = four_labels(low, high, high.z);
    let votes_below = votes(below, below, square) * (1.0 - past.z) + votes(below, above, square) * past.z;
    let votes_above = votes(above, below, square) * (1.0 - past.z) + votes(above, above, square) * past.z;
    let found = select(below, above, votes_above > votes_below);
    let most = max(votes_below, votes_above);
    let pair = select(found.xy, found.zw, most.zw > most.xy);
    return select(pair.x, pair.y, max(most.y, most.w) > max(most.x, most.z)) * f32(is_inside((at + 0.5) / vec3<f32>(size)));
}

fn with_regions(colour: vec3<f32>, in_pane: vec2<f32>) -> vec3<f32> {
    let reach = 0.7 * settings.pixels_per_point * fwidth(in_pane);
    let around = vec3<f32>(
        label_at(in_pane + reach * vec2<f32>(0.0, -1.0)),
        label_at(in_pane + reach * vec2<f32>(0.87, 0.5)),
        label_at(in_pane + reach * vec2<f32>(-0.87, 0.5)),
    );
    let border = f32(any(around != around.yzx));
    let bold = border * f32((settings.region > 0.0) & any(around == vec3<f32>(settings.region)));
    let lined = mix(colour, settings.line_colours[1].rgb, border * settings.regions_opacity);
    return mix(lined, settings.line_colours[0].rgb, bold);
}

@fragment
fn fragment(corner: Corner) -> @location(0) vec4<f32> {
    let in_pane = corner.in_pane;
    let value = read(image, settings.image, in_pane).r;
    var colour = vec3<f32>(clamp((value - settings.black) / (settings.white - settings.black), 0.0, 1.0));

    if has_overlay {
        let share = read(overlay, settings.overlay, in_pane).r * f32(is_inside(place(settings.overlay, in_pane)));
        colour = tinted(colour, settings.overlay_tint, settings.overlay, share);
    }
    colour = tinted(colour, settings.heat_tint, settings.heat, read(heat, settings.heat, in_pane).r);
    var guides = vec4<f32>(0.0);
    if has_outlines {
        guides = read(outlines, settings.outlines, in_pane);
        colour *= clamp((guides.r - settings.least_depth) / 0.04, 0.0, 1.0);
    }
    let depth = read(field_of_view, settings.field_of_view, in_pane).r;
    let dash = step(0.4, fract((corner.clip.x + corner.clip.y) / (9.0 * settings.pixels_per_point)));
    let line = on_line(vec4<f32>(depth)).x * dash * f32(is_inside(place(settings.field_of_view, in_pane)));
    colour *= select(1.0, 0.55, (depth <= 0.0) & (settings.field_of_view_opacity > 0.0));
    colour = mix(colour, settings.line_colours[3].rgb, line * settings.field_of_view_opacity);
    colour = select(vec3<f32>(0.0), colour, is_inside(place(settings.image, in_pane)));
    if has_regions {
        colour = with_regions(colour, in_pane);
    }
    if has_outlines {
        let lines = on_line(guides - 0.5);
        for (var kind = 0; kind < 3; kind++) {
            colour = mix(colour, settings.line_colours[kind].rgb, lines[kind] * settings.outline_opacity);
        }
    }
    let linear = select(pow((colour + 0.055) / 1.055, vec3<f32>(2.4)), colour / 12.92, colour < vec3<f32>(0.04045));
    return vec4<f32>(select(colour, linear, linear_target), 1.0);
}
