//! SPM's additions to Analyze 7.5, which nibabel obeys: a scale, an origin and a `.mat` file.

use std::path::Path;

use nifti::NiftiHeader;

use super::header::{Fields, Header, conventional_affine};
use super::names;
use super::scan::SIDES_UNKNOWN;
use crate::volume::{Affine, Grid, Vector, affine_from_rows};

pub fn adopt_spm_scaling(header: &mut Header, parsed: &NiftiHeader) {
    // These bytes hold text in Analyze.
    header.units = 0;
    let stored_range = f64::from(parsed.glmax) - f64::from(parsed.glmin);
    let shown_range = f64::from(parsed.cal_max - parsed.cal_min);
    if (header.slope == 0.0 || !header.slope.is_finite()) && stored_range != 0.0 && shown_range != 0.0 {
        header.slope = shown_range / stored_range;
        header.intercept = f64::from(parsed.cal_min) - header.slope * f64::from(parsed.glmin);
    }
}

pub fn affine(path: &Path, header: &Header, fields: Fields, shape: [usize; 3], warnings: &mut Vec<String>) -> Affine {
    warnings.push(format!("The Analyze format records no orientation, {SIDES_UNKNOWN}"));
    if let Some(file) = names::sibling(path, ".mat") {
        match std::fs::read(&file).ok().and_then(|bytes| from_mat(&bytes)) {
            Some(affine) => return affine,
            None => warnings.push("The .mat file beside it holds no usable position, and was ignored.".into()),
        }
    }
    let origin = Vector::from(fields.array::<i16, 3>(253).map(f64::from));
    let sides = Vector::from(shape.map(|n| n as f64));
    let plausible = origin != Vector::zeros() && (0..3).all(|a| origin[a] > -sides[a] && origin[a] < 2.0 * sides[a]);
    let origin = if plausible { origin.add_scalar(-1.0) } else { sides.add_scalar(-1.0) / 2.0 };
    conventional_affine(header.voxel_size(warnings), origin)
}

/// `mat` is the affine, counting voxels from 1. The older `M` is the same with x reversed.
fn from_mat(bytes: &[u8]) -> Option<Affine> {
    let find = |name| if bytes.starts_with(b"MATLAB") { level_5(bytes, name) } else { level_4(bytes, name) };
    let (values, x_sign) = find("mat").map(|values| (values, 1.0)).or_else(|| Some((find("M")?, -1.0)))?;
    let values = values.first_chunk::<16>()?;
    let rows = [0, 1, 2].map(|r| [0, 1, 2, 3].map(|c| values[4 * c + r] * if r == 0 { x_sign } else { 1.0 }));
    Some(affine_from_rows(rows) * nalgebra::Translation3::new(1.0, 1.0, 1.0)).filter(Grid::is_regular)
}

fn level_5(bytes: &[u8], name: &str) -> Option<Vec<f64>> {
    match matfile::MatFile::parse(bytes).ok()?.find_by_name(name)?.data() {
        matfile::NumericData::Double { real, .. } => Some(real.clone()),
        _ => None,
    }
}

/// Level 4, which `matfile` does not read: each matrix is five integers, its name and its values.
fn level_4(mut bytes: &[u8], name: &str) -> Option<Vec<f64>> {
    loop {
        let (head, rest) = bytes.split_at_checked(20)?;
        let big_endian = head[..4] == 1000u32.to_be_bytes();
        let [kind, rows, columns, _, name_length] = Fields { bytes: head, big_endian }.array::<u32, 5>(0);
        let (found, rest) = rest.split_at_checked(name_length as usize)?;
        let count = rows.checked_mul(columns).filter(|_| kind % 1000 == 0)? as usize;
        let (values, rest) = rest.split_at_checked(8 * count)?;
        if found.strip_suffix(&[0]) == Some(name.as_bytes()) {
            return Some((0..count).map(|index| Fields { bytes: values, big_endian }.get(8 * index)).collect());
        }
        bytes = rest;
    }
}
