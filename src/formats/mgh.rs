//! FreeSurfer's MGH, and MGZ, which is the same gzipped.

use std::io::Read;
use std::path::Path;

use nalgebra::Matrix3;

use super::gzip::Input;
use super::header::Fields;
use super::scan::SIDES_UNKNOWN;
use super::{Orientation, SampleType, Samples, Scan, checked_shape};
use crate::base::{Progress, Result};
use crate::fail;
use crate::volume::{Grid, Vector, affine_from_parts};

const HEADER_SIZE: usize = 284;

/// The version is 1. FreeSurfer 8 keeps an intent code in the byte above it.
pub fn recognises(start: &[u8]) -> bool {
    matches!(start, [0, 0, _, 1, ..])
}

pub fn read(path: &Path, mut input: Input<impl Read>, progress: &Progress) -> Result<Scan> {
    let start = input.start()?;
    let Some(bytes) = start.get(..HEADER_SIZE) else { fail!("the file is cut short inside its header") };
    let fields = Fields { bytes, big_endian: true };
    let shape = checked_shape(&fields.array::<i32, 4>(4).map(i64::from))?;
    let kind = match fields.get::<i32>(20) {
        0 => SampleType::U8,
        1 => SampleType::I32,
        3 => SampleType::F32,
        4 => SampleType::I16,
        10 => SampleType::U16,
        code => fail!("its MGH voxel type, {code}, is not one that Sulcus reads"),
    };
    let length = shape.iter().product::<usize>() * kind.size();
    let samples = Samples::new(kind, input.read_exactly(HEADER_SIZE as u64, length as u64, progress)?, true);

    let vector = |offset| Vector::from(fields.array::<f32, 3>(offset).map(f64::from));
    let middle = Vector::from_fn(|axis, _| shape[axis] as f64 / 2.0);
    let centred = |linear: Matrix3<f64>, centre: Vector| affine_from_parts(linear, centre - linear * middle);
    let directions = Matrix3::from_columns(&[42, 54, 66].map(vector));
    let recorded = centred(directions * Matrix3::from_diagonal(&vector(30)), vector(78));
    if fields.get::<i16>(28) > 0 && Grid::is_regular(&recorded) {
        return Ok(Scan::new(path, shape, recorded, samples));
    }
    let coronal = Matrix3::new(-1.0, 0.0, 0.0, 0.0, 0.0, -1.0, 0.0, 1.0, 0.0);
    let mut scan = Scan::new(path, shape, centred(coronal, Vector::zeros()), samples);
    scan.orientation = Orientation::Unknown;
    scan.warnings.push(format!("The header has no orientation, {SIDES_UNKNOWN}"));
    Ok(scan)
}
