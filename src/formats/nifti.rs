//! NIfTI-1, NIfTI-2 and Analyze, as one file or a pair.
//!
//! The `nifti` crate parses the NIfTI-1 header. Its affine, scaling and voxel reader mishandle files that
//! real tools write, so those steps are here.

use std::io::Read;
use std::path::Path;

use nifti::NiftiHeader;

use super::gzip::Input;
use super::header::{Fields, Header};
use super::scan::SIDES_UNKNOWN;
use super::{Orientation, SampleType, Samples, Scan, analyze, checked_shape, names};
use crate::base::{Error, InFile, Progress, Result};
use crate::fail;

pub const NIFTI1_SIZE: usize = 348;
const NIFTI2_SIZE: usize = 540;
/// The description of a file that Sulcus converted from one with a position but no orientation.
pub const SIDES_UNKNOWN_MARK: &[u8] = b"Left and right are unknown\0";

/// The header's size, which is its first field, and whether it is big-endian.
fn layout(start: &[u8]) -> Option<(usize, bool)> {
    let first = *start.first_chunk()?;
    [(u32::from_le_bytes(first) as usize, false), (u32::from_be_bytes(first) as usize, true)]
        .into_iter()
        .find(|(size, _)| [NIFTI1_SIZE, NIFTI2_SIZE].contains(size))
}

pub fn recognises(start: &[u8]) -> bool {
    layout(start).is_some()
}

/// Reads the scan whose header is at the `start` of `input`. `path` is the file that the user gave.
pub fn read(path: &Path, start: &[u8], input: Input<impl Read>, progress: &Progress) -> Result<Scan> {
    let Some((size, big_endian)) = layout(start) else { fail!("its .hdr file is not a NIfTI or Analyze header") };
    let Some(bytes) = start.get(..size) else { fail!("the file is cut short inside its header") };
    let fields = Fields { bytes, big_endian };
    let magic = if size == NIFTI2_SIZE { &bytes[4..7] } else { &bytes[344..347] };
    let (mut header, analyze) = match (size, magic) {
        (NIFTI2_SIZE, b"n+2" | b"ni2") => (version_2(fields), None),
        (NIFTI2_SIZE, _) => fail!("the NIfTI-2 header is damaged: its signature is wrong"),
        (_, b"n+1" | b"ni1") => (version_1(bytes)?.0, None),
        _ => version_1(bytes).map(|(header, parsed)| (header, Some(parsed)))?,
    };
    let Some(dims) = usize::try_from(header.dim[0]).ok().and_then(|count| header.dim.get(1..=count)) else {
        fail!("the header is damaged: it gives {} dimensions", header.dim[0]);
    };
    let shape = checked_shape(dims)?;
    let kind = sample_type(header.datatype)?;
    let length = (shape.iter().product::<usize>() * kind.size()) as u64;
    if header.vox_offset.is_nan() || header.vox_offset < 0.0 {
        fail!("the header is damaged: its voxels start at byte {}", header.vox_offset);
    }

    let mut warnings = Vec::new();
    let (offset, first_free) = (header.vox_offset as u64, size as u64 + 4);
    let is_pair = names::has_extension(path, ".hdr") || names::has_extension(path, ".img");
    let bytes = if is_pair {
        let given = Some(path.to_owned()).filter(|path| names::has_extension(path, ".img"));
        let Some(image) = given.or_else(|| names::sibling(path, ".img")) else {
            fail!("its voxels, {}.img, are not beside it", names::stem(path));
        };
        Input::open(&image).and_then(|input| input.read_exactly(offset, length, progress)).in_file(&image)?
    } else if analyze.is_some() {
        fail!("the NIfTI header is damaged: its signature is missing");
    } else {
        if offset < first_free {
            warnings.push(format!("The header puts the voxels inside itself. They were read from byte {first_free}."));
        }
        input.read_exactly(offset.max(first_free), length, progress)?
    };

    let sides = [0, 1, 2].map(|axis| shape.get(axis).copied().unwrap_or(1));
    let (affine, orientation) = match &analyze {
        None if fields.bytes[148..].starts_with(SIDES_UNKNOWN_MARK) => {
            warnings.push(format!("The file was converted from one with no orientation, {SIDES_UNKNOWN}"));
            (header.geometry(sides, &mut warnings).0, Orientation::Unknown)
        }
        None => header.geometry(sides, &mut warnings),
        Some(parsed) => {
            analyze::adopt_spm_scaling(&mut header, parsed);
            (analyze::affine(path, &header, fields, sides, &mut warnings), Orientation::Unknown)
        }
    };
    let (slope, intercept) = header.scaling(&mut warnings);
    let mut scan =
        Scan::new(path, shape, affine, Samples { slope, intercept, ..Samples::new(kind, bytes, big_endian) });
    let seconds = [(8, 1.0), (16, 1e-3), (24, 1e-6)].into_iter().find(|(code, _)| header.units & 0x38 == *code);
    scan.time_step = seconds.map(|(_, unit)| header.pixdim[4] * unit);
    scan.orientation = orientation;
    scan.warnings.splice(0..0, warnings);
    Ok(scan)
}

fn sample_type(code: i16) -> Result<SampleType> {
    SampleType::from_nifti(code).ok_or_else(|| {
        Error::Failed(match code {
            1 => "its voxels are single bits, which Sulcus does not read".into(),
            32 | 1792 | 2048 => "its voxels are complex numbers; a scan has one real value a voxel".into(),
            128 | 2304 => "its voxels are colours; a scan has one real value a voxel".into(),
            1536 => "its voxels are 128-bit numbers, whose layout differs between machines".into(),
            _ => format!("the header is damaged: {code} is not a voxel type"),
        })
    })
}

fn version_1(bytes: &[u8]) -> Result<(Header, NiftiHeader)> {
    // Analyze shares the layout but has no signature, without which the crate refuses it.
    let signed = bytes[..344].chain(&b"ni1\0"[..]);
    let h =
        NiftiHeader::from_reader(signed).map_err(|error| Error::Failed(format!("the header is damaged: {error}")))?;
    let header = Header {
        dim: h.dim.map(|n| i64::from(n as i16)),
        datatype: h.datatype,
        pixdim: h.pixdim.map(f64::from),
        vox_offset: h.vox_offset.into(),
        slope: h.scl_slope.into(),
        intercept: h.scl_inter.into(),
        units: h.xyzt_units,
        qform_code: h.qform_code.into(),
        sform_code: h.sform_code.into(),
        quaternion: [h.quatern_b, h.quatern_c, h.quatern_d, h.quatern_x, h.quatern_y, h.quatern_z].map(f64::from),
        srows: [h.srow_x, h.srow_y, h.srow_z].map(|row| row.map(f64::from)),
    };
    Ok((header, h))
}

fn version_2(fields: Fields) -> Header {
    Header {
        datatype: fields.get(12),
        dim: fields.array(16),
        pixdim: fields.array(104),
        vox_offset: fields.get::<i64>(168) as f64,
        slope: fields.get(176),
        intercept: fields.get(184),
        qform_code: fields.get(344),
        sform_code: fields.get(348),
        quaternion: fields.array(352),
        srows: [400, 432, 464].map(|offset| fields.array(offset)),
        units: fields.get::<i32>(500) as u8,
    }
}
