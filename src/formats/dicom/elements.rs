//! A file's elements, put together from dicom-rs's tokens.
//!
//! Its own readers clear as much memory as an element's length says before they read any of it, so one wrong byte would
//! cost gigabytes. Here each length is seen first.

use std::io::{BufRead, BufReader, Read};

use dicom_core::value::{DataSetSequence, PixelFragmentSequence};
use dicom_core::{DataElement, Length, VR};
use dicom_dictionary_std::{tags, uids};
use dicom_object::InMemDicomObject;
use dicom_object::mem::InMemElement;
use dicom_parser::dataset::{DataSetReader, DataToken};
use dicom_transfer_syntax_registry::entries;

use crate::base::{Error, Result};

/// Sequences within sequences. Scanners use a handful.
const DEEPEST: usize = 64;

pub struct Object {
    pub data: InMemDicomObject,
    pub transfer_syntax: String,
}

/// How much is read, and the most bytes that the file can hold.
#[derive(Clone, Copy)]
pub struct Extent {
    pub with_pixels: bool,
    pub size: u64,
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::Failed(format!("the file is damaged or cut short ({cause})"))
}

/// An error with its causes, which dicom-rs keeps apart.
pub fn with_causes(error: impl std::error::Error) -> Error {
    let causes = std::iter::successors(error.source(), |cause| cause.source());
    causes.last().map_or_else(|| damaged(&error), |cause| damaged(format!("{error}: {cause}")))
}

struct Builder<T> {
    tokens: T,
    extent: Extent,
}

impl<T: Iterator<Item = Result<DataToken>>> Builder<T> {
    fn next(&mut self) -> Result<DataToken> {
        self.tokens.next().unwrap_or_else(|| Err(damaged("it ends inside an element")))
    }

    fn check(&self, length: Length) -> Result<()> {
        let excess = length.get().filter(|bytes| u64::from(*bytes) > self.extent.size);
        excess.map_or(Ok(()), |bytes| Err(damaged(format!("an element claims {bytes} bytes"))))
    }

    fn items(&mut self, depth: usize) -> Result<Vec<InMemDicomObject>> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                DataToken::ItemStart { .. } if depth < DEEPEST => items.push(self.data_set(depth + 1)?),
                DataToken::SequenceEnd => return Ok(items),
                _ => return Err(damaged("a sequence is broken, or nested too deeply")),
            }
        }
    }

    /// The first item is the table of offsets, which may be empty.
    fn fragments(&mut self) -> Result<InMemElement> {
        let (mut offsets, mut fragments) = (Vec::new(), Vec::new());
        while let Some(token) = self.tokens.next().transpose()? {
            match token {
                DataToken::ItemStart { len } => self.check(len)?,
                DataToken::OffsetTable(table) => offsets = table,
                DataToken::ItemValue(bytes) => fragments.push(bytes),
                DataToken::ItemEnd => {}
                DataToken::SequenceEnd => break,
                _ => return Err(damaged("its compressed pixels are broken")),
            }
        }
        Ok(DataElement::new(tags::PIXEL_DATA, VR::OB, PixelFragmentSequence::new(offsets, fragments)))
    }

    fn data_set(&mut self, depth: usize) -> Result<InMemDicomObject> {
        let (mut elements, stops) = (Vec::new(), depth == 0 && !self.extent.with_pixels);
        while let Some(token) = self.tokens.next().transpose()? {
            elements.push(match token {
                DataToken::PixelSequenceStart if stops => break,
                DataToken::ElementHeader(header) if stops && header.tag >= tags::PIXEL_DATA => break,
                DataToken::ItemEnd if depth > 0 => break,
                DataToken::PixelSequenceStart => self.fragments()?,
                DataToken::SequenceStart { tag, len } => {
                    DataElement::new_with_len(tag, VR::SQ, len, DataSetSequence::new(self.items(depth)?, len))
                }
                DataToken::ElementHeader(header) => match self.check(header.len).and_then(|()| self.next())? {
                    DataToken::PrimitiveValue(value) => {
                        DataElement::new_with_len(header.tag, header.vr, header.len, value)
                    }
                    _ => return Err(damaged(format!("{} has no value", header.tag))),
                },
                _ => return Err(damaged("an item lies outside any sequence")),
            });
        }
        Ok(InMemDicomObject::from_element_iter(elements))
    }
}

/// From a data set with no file header before it.
pub fn bare(reader: &mut dyn BufRead, transfer_syntax: &str, extent: Extent) -> Result<Object> {
    let (mut inflated, mut extent, big_endian) = (None, extent, entries::EXPLICIT_VR_BIG_ENDIAN.erased());
    let encoding = match transfer_syntax {
        uids::IMPLICIT_VR_LITTLE_ENDIAN => entries::IMPLICIT_VR_LITTLE_ENDIAN.erased(),
        other if other == big_endian.uid() => big_endian,
        _ => entries::EXPLICIT_VR_LITTLE_ENDIAN.erased(),
    };
    let reader: &mut dyn BufRead = if transfer_syntax == uids::DEFLATED_EXPLICIT_VR_LITTLE_ENDIAN {
        extent.size = extent.size.saturating_mul(crate::formats::gzip::BEST_RATIO);
        inflated.insert(BufReader::new(flate2::bufread::DeflateDecoder::new(reader)))
    } else {
        reader
    };
    let tokens = DataSetReader::new_with_ts(reader, &encoding).map_err(with_causes)?;
    let data = Builder { tokens: tokens.map(|token| token.map_err(with_causes)), extent }.data_set(0)?;
    Ok(Object { data, transfer_syntax: transfer_syntax.into() })
}

/// From a file header, which is every element of group 2, and the data set after it.
pub fn with_header(reader: &mut dyn BufRead, extent: Extent) -> Result<Object> {
    let (mut syntax, mut start) = (Vec::new(), [0; 8]);
    while reader.read_exact(&mut start).map_err(damaged).map(|()| start.starts_with(&[2, 0]))? {
        let mut length = [start[6], start[7], 0, 0];
        if [b"OB", b"OW", b"OV", b"UN", b"UR", b"UT", b"SQ"].contains(&&[start[4], start[5]]) {
            reader.read_exact(&mut length).map_err(damaged)?;
        }
        let (mut value, is_syntax) = (reader.take(u32::from_le_bytes(length).into()), start[2..4] == [0x10, 0]);
        if is_syntax {
            value.read_to_end(&mut syntax).map(drop)
        } else {
            std::io::copy(&mut value, &mut std::io::sink()).map(drop)
        }?;
    }
    let syntax = String::from_utf8_lossy(&syntax[..syntax.len().min(64)]);
    match syntax.trim_end_matches(['\0', ' ']) {
        "" => Err(damaged("its header names no transfer syntax")),
        syntax => bare(&mut start.chain(reader), syntax, extent),
    }
}
