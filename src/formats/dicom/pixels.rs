//! The stored values of one file's frames.

use std::borrow::Cow;

use dicom_core::value::Value;
use dicom_dictionary_std::tags;

use super::attributes::Attributes;
use super::codecs::Codec;
use super::store::Object;
use crate::base::Result;
use crate::fail;

enum Data<'a> {
    Plain(Cow<'a, [u8]>),
    Compressed(Codec, Vec<&'a [Vec<u8>]>),
}

pub struct Pixels<'a> {
    data: Data<'a>,
    size: [usize; 2],
    bytes_each: usize,
    bits_stored: usize,
    pub signed: bool,
}

impl<'a> Pixels<'a> {
    pub fn of(object: &'a Object, size: [usize; 2]) -> Result<Self> {
        let attributes = Attributes::of_file(&object.data);
        let bits = attributes.count(tags::BITS_ALLOCATED).unwrap_or(16);
        if bits != 8 && bits != 16 {
            fail!("its pixels have {bits} bits, and Sulcus reads DICOM images of 8 or 16");
        }
        let data = match object.data.get(tags::PIXEL_DATA).map(|element| element.value()) {
            Some(Value::Primitive(value)) => Data::Plain(value.to_bytes()),
            Some(Value::PixelSequence(sequence)) => {
                let codec = Codec::for_syntax(&object.transfer_syntax)?;
                let (fragments, frames) = (sequence.fragments(), attributes.count(tags::NUMBER_OF_FRAMES).unwrap_or(1));
                // A frame may span fragments, and the table that says which is optional.
                let continues = |_: &Vec<u8>, next: &Vec<u8>| frames <= 1 || !codec.starts_frame(next);
                Data::Compressed(codec, fragments.chunk_by(continues).collect())
            }
            _ => fail!("the file is cut short: it has no pixels"),
        };
        let bits_stored = attributes.count(tags::BITS_STORED).unwrap_or(bits).clamp(1, bits);
        let signed = attributes.count(tags::PIXEL_REPRESENTATION) == Some(1);
        Ok(Self { data, size, bytes_each: bits / 8, bits_stored, signed })
    }

    /// Writes one frame to `out`, negative values in two's complement.
    pub fn read(&self, frame: usize, out: &mut [u16]) -> Result<()> {
        let length = out.len() * self.bytes_each;
        match &self.data {
            Data::Plain(bytes) => match bytes.get(frame * length..(frame + 1) * length) {
                Some(bytes) if self.bytes_each == 2 => bytemuck::cast_slice_mut(out).copy_from_slice(bytes),
                Some(bytes) => out.iter_mut().zip(bytes).for_each(|(out, &byte)| *out = byte.into()),
                None => fail!("the file is cut short: it has fewer pixels than its header promises"),
            },
            Data::Compressed(codec, frames) => match frames.get(frame) {
                Some(fragments) => out.copy_from_slice(&codec.decode(&fragments.concat(), self.size)?),
                None => fail!("the file is cut short: it has fewer frames than its header promises"),
            },
        }
        // The bits above those stored may hold anything.
        let unused = 16 - self.bits_stored;
        if self.signed {
            out.iter_mut().for_each(|value| *value = ((*value << unused) as i16 >> unused) as u16);
        } else {
            out.iter_mut().for_each(|value| *value &= u16::MAX >> unused);
        }
        Ok(())
    }
}
