//! Decompressing one frame to unsigned samples.

use dicom_transfer_syntax_registry::{TransferSyntaxIndex, TransferSyntaxRegistry};

use crate::base::{Error, Result};
use crate::fail;

#[derive(Clone, Copy)]
pub enum Codec {
    RunLength,
    Jpeg,
    JpegLs,
    Jpeg2000,
}

fn damaged(error: impl std::fmt::Display) -> Error {
    Error::Failed(format!("its compressed pixels cannot be decoded ({error})"))
}

impl Codec {
    pub fn for_syntax(uid: &str) -> Result<Self> {
        Ok(match uid.strip_prefix("1.2.840.10008.1.2.") {
            Some("5") => Self::RunLength,
            Some("4.50" | "4.57" | "4.70") => Self::Jpeg,
            Some("4.80" | "4.81") => Self::JpegLs,
            Some("4.90" | "4.91") => Self::Jpeg2000,
            _ => {
                let name = TransferSyntaxRegistry.get(uid).map_or("an unknown method", |syntax| syntax.name());
                fail!("it is compressed with {name} ({uid}), which Sulcus cannot decode; export it uncompressed")
            }
        })
    }

    /// Whether a fragment is the first of its frame.
    pub fn starts_frame(self, fragment: &[u8]) -> bool {
        match self {
            Self::RunLength => true,
            Self::Jpeg | Self::JpegLs => fragment.starts_with(&[0xff, 0xd8]),
            Self::Jpeg2000 => fragment.starts_with(&[0xff, 0x4f, 0xff, 0x51]) || fragment.starts_with(b"\0\0\0\x0cjP"),
        }
    }

    /// Negative samples come back in two's complement.
    pub fn decode(self, bytes: &[u8], [columns, rows]: [usize; 2]) -> Result<Vec<u16>> {
        let check_size = |width: usize, height: usize| match [width, height] == [columns, rows] {
            true => Ok(()),
            false => Err(damaged(format!("they are {width} × {height}, and the header says {columns} × {rows}"))),
        };
        let samples = match self {
            Self::RunLength => run_length(bytes, columns * rows).ok_or_else(|| damaged("a run is cut short"))?,
            Self::JpegLs => jpegls::decode(&without_fill(bytes), columns as u32, rows as u32).map_err(damaged)?.0,
            Self::Jpeg => {
                let mut decoder = jpeg_decoder::Decoder::new(bytes);
                decoder.read_info().map_err(damaged)?;
                decoder.info().map_or(Ok(()), |info| check_size(info.width.into(), info.height.into()))?;
                match decoder.decode().map_err(damaged)? {
                    narrow if narrow.len() == columns * rows => narrow.into_iter().map(u16::from).collect(),
                    wide => wide.as_chunks().0.iter().map(|&pair| u16::from_ne_bytes(pair)).collect(),
                }
            }
            Self::Jpeg2000 => {
                let settings = hayro_jpeg2000::DecodeSettings { strict: true, ..Default::default() };
                let image = hayro_jpeg2000::Image::new(bytes, &settings).map_err(damaged)?;
                check_size(image.width() as usize, image.height() as usize)?;
                let mut context = hayro_jpeg2000::DecoderContext::default();
                let decoded = image.decode(&mut context).map_err(damaged)?;
                let [grey] = decoded.components() else { return Err(damaged("they are in colour")) };
                // The decoder shifts signed samples up by half their range, as if they were unsigned.
                let range = 2f32.powi(grey.bit_depth().into());
                let shift = if jpeg_2000_is_signed(bytes) { range / 2.0 } else { 0.0 };
                grey.samples()
                    .iter()
                    .map(|value| (((value + 0.5).clamp(0.0, range - 1.0) as i32) - shift as i32) as u16)
                    .collect()
            }
        };
        if samples.len() != columns * rows {
            return Err(damaged("their number is not the header's"));
        }
        Ok(samples)
    }
}

/// A marker may follow any number of 0xFF bytes. DCMTK pads the last one so, and the decoder refuses that.
fn without_fill(bytes: &[u8]) -> Vec<u8> {
    const END: [u8; 2] = [0xff, 0xd9];
    let end = bytes.windows(2).rposition(|pair| pair == END).unwrap_or(bytes.len());
    let data = bytes[..end].iter().rposition(|&byte| byte != 0xff).map_or(0, |last| last + 1);
    [&bytes[..data], &END].concat()
}

/// The top bit of the first component's `Ssiz`, 42 bytes into the codestream.
fn jpeg_2000_is_signed(bytes: &[u8]) -> bool {
    let start = bytes.windows(4).position(|window| window == [0xff, 0x4f, 0xff, 0x51]);
    start.and_then(|start| bytes.get(start + 42)).is_some_and(|depth| depth & 0x80 != 0)
}

/// PS3.5 annex G: one PackBits segment for each byte of a sample, the most significant first.
/// dicom-rs has a decoder too, but it panics on a short segment.
fn run_length(bytes: &[u8], count: usize) -> Option<Vec<u16>> {
    let header: Vec<usize> =
        bytes.get(..64)?.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word) as usize).collect();
    let mut samples = vec![0u16; count];
    for &offset in header.get(1..=header[0]).filter(|offsets| (1..=2).contains(&offsets.len()))? {
        let (mut packed, mut plane) = (bytes.get(offset..)?, Vec::with_capacity(count + 128));
        while plane.len() < count {
            let control = usize::from(*packed.split_off_first()?);
            match control {
                0..128 => plane.extend_from_slice(packed.split_off(..=control)?),
                128 => {}
                _ => plane.resize(plane.len() + 257 - control, *packed.split_off_first()?),
            }
        }
        samples.iter_mut().zip(plane).for_each(|(sample, byte)| *sample = *sample << 8 | u16::from(byte));
    }
    Some(samples)
}
