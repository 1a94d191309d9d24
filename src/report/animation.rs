//! Pictures as a GIF.

use std::path::Path;
use std::sync::atomic::{AtomicU16, Ordering};

use color_quant::NeuQuant;
use image::RgbImage;
use rayon::prelude::*;

use super::check_ending;
use crate::base::{Error, Result, write_atomically};

/// One table of colours for every frame, so that none flickers. Each colour is looked up in it only once.
struct Colours {
    table: NeuQuant,
    /// One more than the place of each colour, less its last bits, or 0 until it has been met.
    places: Vec<AtomicU16>,
}

impl Colours {
    fn of(frames: &[RgbImage]) -> Self {
        let pixels = frames.iter().flat_map(|frame| frame.pixels().step_by(11));
        // Black and greys would otherwise leave the heatmap almost no colours.
        let weight = |[red, green, blue]: [u8; 3]| if red.abs_diff(blue).max(red.abs_diff(green)) > 40 { 6 } else { 1 };
        let sample = pixels.enumerate().filter(|(at, pixel)| pixel.0 != [0; 3] || at % 16 == 0);
        let sample =
            sample.flat_map(|(_, pixel)| std::iter::repeat_n([pixel[0], pixel[1], pixel[2], 255], weight(pixel.0)));
        Self {
            table: NeuQuant::new(4, 256, &sample.flatten().collect::<Vec<_>>()),
            places: (0..1 << 21).map(|_| 0.into()).collect(),
        }
    }

    fn place(&self, colour: [u8; 3]) -> u8 {
        let known = &self.places[colour.iter().fold(0, |key, channel| key << 7 | usize::from(channel >> 1))];
        if known.load(Ordering::Relaxed) == 0 {
            known.store(
                1 + self.table.index_of(&[colour[0] & !1, colour[1] & !1, colour[2] & !1, 255]) as u16,
                Ordering::Relaxed,
            );
        }
        (known.load(Ordering::Relaxed) - 1) as u8
    }
}

/// An animation that loops, of `count` frames of one size that last so many milliseconds each.
pub fn save_gif(path: &Path, count: usize, ms: u16, frame: impl Fn(usize) -> Result<RgbImage> + Sync) -> Result<()> {
    check_ending(path, "gif")?;
    let frames = (0..count).into_par_iter().map(&frame).collect::<Result<Vec<_>>>()?;
    let (colours, [width, height]) = (Colours::of(&frames), [frames[0].width() as u16, frames[0].height() as u16]);
    let encode = |pixels: &RgbImage| {
        let places: Vec<u8> = pixels.pixels().map(|pixel| colours.place(pixel.0)).collect();
        let mut frame = gif::Frame { delay: ms / 10, ..gif::Frame::from_indexed_pixels(width, height, places, None) };
        frame.make_lzw_pre_encoded();
        frame
    };
    let encoded: Vec<_> = frames.par_iter().map(encode).collect();
    write_atomically(path, |out| {
        let attempt = || {
            let mut encoder = gif::Encoder::new(out, width, height, &colours.table.color_map_rgb())?;
            encoder.set_repeat(gif::Repeat::Infinite)?;
            encoded.iter().try_for_each(|frame| encoder.write_lzw_pre_encoded_frame(frame))?;
            encoder.into_inner().map(drop)
        };
        attempt().map_err(|error| Error::Failed(error.to_string()))
    })
}
