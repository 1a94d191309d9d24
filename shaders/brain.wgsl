// The brain from outside, by marching a ray from each pixel. It follows pane.wgsl. Distances are in millimetres.

struct Uniforms {
    solid: Placement,
    heat: Placement,
    // To the distances past the three planes of the crosshair, towards the eye. Where all are positive, the brain is cut away.
    cut: Placement,
    tint: Tint,
    // The size of the pane.
    extent: vec2<f32>,
    stride: f32,
    is_cut: f32,
}

@group(0) @binding(0) var<uniform> settings: Uniforms;
// See src/app/solid.rs.
@group(0) @binding(2) var solid: texture_3d<f32>;
@group(0) @binding(3) var heat: texture_3d<f32>;

// Between fluid and grey matter.
const SURFACE: f32 = 0.5;
const MASK: f32 = 0.06;
const TISSUE: vec3<f32> = vec3<f32>(0.93, 0.88, 0.84);
// To the right, down and away.
const LIGHT: vec3<f32> = vec3<f32>(-0.33, -0.47, -0.82);

fn density(at: vec3<f32>) -> f32 {
    return textureSampleLevel(solid, smooth_sampler, at, 0.0).r;
}

fn share_at(in_pane: vec2<f32>, depth: f32) -> f32 {
    return textureSampleLevel(heat, smooth_sampler, place(settings.heat, in_pane) + depth * settings.heat.away.xyz, 0.0).r;
}

fn tinted(colour: vec3<f32>, share: f32) -> vec3<f32> {
    let shown = clamp((abs(share) - settings.tint.threshold) / 0.02, 0.0, 1.0);
    return mix(colour, map_colour(settings.tint, share), shown * settings.tint.opacity);
}

fn lit(at: vec3<f32>) -> f32 {
    let axes = mat3x3<f32>(settings.solid.right.xyz / settings.extent.x, settings.solid.down.xyz / settings.extent.y, settings.solid.away.xyz);
    var slope: vec3<f32>;
    for (var axis = 0; axis < 3; axis++) {
        slope[axis] = max(density(at - 1.3 * axes[axis]), 0.0) - max(density(at + 1.3 * axes[axis]), 0.0);
    }
    let normal = normalize(slope + vec3<f32>(0.0, 0.0, -1e-3));
    // What is still within the mask a little way out lies down a sulcus, and gets less light.
    let outward = axes * normalize(normal + vec3<f32>(0.0, 0.0, -0.8));
    let cover = clamp(density(at + 3.5 * outward), 0.0, 0.4) + clamp(density(at + 7.0 * outward), 0.0, 0.4);
    let facing = max(dot(normal, LIGHT), 0.0);
    return (0.24 + 0.68 * facing + 0.08 * pow(facing, 24.0)) * (1.0 - 0.75 * cover);
}

// The map inside the brain, seen as through frosted glass.
fn with_glow(colour: vec3<f32>, in_pane: vec2<f32>, origin: vec3<f32>, near: f32, far: f32) -> vec3<f32> {
    let stride = 3.0 * settings.stride;
    var peak = 0.0;
    var sum = 0.0;
    for (var depth = near; depth < min(far, near + 80.0); depth += stride) {
        let share = share_at(in_pane, depth);
        let excess = min(abs(share), 1.0) - settings.tint.threshold;
        if excess > 0.0 && density(origin + depth * settings.solid.away.xyz) > MASK {
            sum += excess * stride * (1.0 - (depth - near) / 80.0);
            peak = select(peak, share, abs(share) > abs(peak));
        }
    }
    return mix(colour, map_colour(settings.tint, peak), min(1.0, 1.3 * settings.tint.opacity) * (1.0 - exp(-sum / 1.5)));
}

@fragment
fn fragment(corner: Corner) -> @location(0) vec4<f32> {
    let origin = place(settings.solid, corner.in_pane);
    let away = settings.solid.away.xyz;
    let per = 1.0 / select(away, vec3<f32>(1e-9), abs(away) < vec3<f32>(1e-9));
    let enters = min(-origin * per, (1.0 - origin) * per);
    let leaves = max(-origin * per, (1.0 - origin) * per);
    let far = min(leaves.x, min(leaves.y, leaves.z));
    var depth = max(enters.x, max(enters.y, enters.z));

    let walls = place(settings.cut, corner.in_pane) / max(-settings.cut.away.xyz, vec3<f32>(1e-6));
    let wall = min(walls.x, min(walls.y, walls.z));
    if (settings.is_cut > 0.0) & (wall > depth) {
        depth = wall;
        let value = density(origin + depth * away);
        if depth < far && value > 2.5 * MASK {
            let light = dot(vec3<f32>(walls == vec3<f32>(wall)), vec3<f32>(0.86, 0.72, 1.0));
            let grey = vec3<f32>(clamp((value - 0.12) / 1.1, 0.0, 1.0));
            return vec4<f32>(min(light, 1.0) * tinted(grey, share_at(corner.in_pane, depth)), 1.0);
        }
    }

    var before = vec2<f32>(depth, 0.0);
    var value = 0.0;
    // The count only bounds the loop for a scan whose voxels are absurdly large.
    for (var count = 0; count < 600 && depth < far; count++) {
        value = density(origin + depth * away);
        if value > SURFACE {
            break;
        }
        before = vec2<f32>(depth, value);
        depth += settings.stride * (1.0 + clamp(1.0 - 3.0 * value, 0.0, 1.0)) + max(-100.0 * value, 0.0);
    }
    if value <= SURFACE {
        return vec4<f32>(0.0, 0.0, 0.0, 1.0);
    }
    depth = mix(before.x, depth, (SURFACE - before.y) / (value - before.y));
    let light = lit(origin + depth * away);
    let has_map = settings.tint.opacity > 0.0;
    let tissue = select(1.0, 0.85, has_map) * light * TISSUE;
    let colour = with_glow(tissue, corner.in_pane, origin, depth, select(depth, far, has_map));
    return vec4<f32>(colour * select(1.0, 0.72 + 0.28 * min(1.0, 1.5 * light), has_map), 1.0);
}
