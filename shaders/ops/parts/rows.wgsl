// `(groups, rows, channels)`. A thread takes every `parts`th row of one channel, so neighbours read neighbours.
struct Rows {
    groups: u32,
    rows: u32,
    channels: u32,
    parts: u32,
}

struct Share {
    group: u32,
    part: u32,
    channel: u32,
    // The offset of its first value, the step to the next, and how many there are.
    first: u32,
    step: u32,
    count: u32,
}

fn share_of(thread: u32) -> Share {
    let step = p.r.parts * p.r.channels;
    let group = thread / step;
    let part = thread % step / p.r.channels;
    let count = (p.r.rows - part + p.r.parts - 1u) / p.r.parts;
    return Share(group, part, thread % p.r.channels, group * p.r.rows * p.r.channels + thread % step, step, count);
}

// Where a thread's results go in `(groups, parts, kinds, channels)`.
fn partial_offset(group: u32, part: u32, kinds: u32, channel: u32) -> u32 {
    return (group * p.r.parts + part) * kinds * p.r.channels + channel;
}
