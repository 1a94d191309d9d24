//! What NIfTI-1, NIfTI-2 and Analyze headers have in common, and the checks and repairs on it.

use nalgebra::{Matrix3, Quaternion, UnitQuaternion};

use super::Orientation;
use super::scan::SIDES_UNKNOWN;
use crate::volume::{Affine, Grid, Vector, affine_from_parts, affine_from_rows, linear_part};

/// Numbers at fixed offsets in a header whose length has been checked.
#[derive(Clone, Copy)]
pub struct Fields<'a> {
    pub bytes: &'a [u8],
    pub big_endian: bool,
}

impl Fields<'_> {
    pub fn get<T: bytemuck::Pod>(&self, offset: usize) -> T {
        let mut value: T = bytemuck::pod_read_unaligned(&self.bytes[offset..][..size_of::<T>()]);
        if self.big_endian != cfg!(target_endian = "big") {
            bytemuck::bytes_of_mut(&mut value).reverse();
        }
        value
    }

    pub fn array<T: bytemuck::Pod, const N: usize>(&self, offset: usize) -> [T; N] {
        std::array::from_fn(|index| self.get(offset + index * size_of::<T>()))
    }
}

pub struct Header {
    pub dim: [i64; 8],
    pub datatype: i16,
    pub pixdim: [f64; 8],
    pub vox_offset: f64,
    pub slope: f64,
    pub intercept: f64,
    pub units: u8,
    pub qform_code: i32,
    pub sform_code: i32,
    /// b, c and d, then the offset.
    pub quaternion: [f64; 6],
    pub srows: [[f64; 4]; 3],
}

impl Header {
    /// Positive voxel sizes, in the header's units.
    pub fn voxel_size(&self, warnings: &mut Vec<String>) -> Vector {
        let sizes = Vector::from_fn(|axis, _| if (axis as i64) < self.dim[0] { self.pixdim[axis + 1] } else { 1.0 });
        let usable = |size: f64| (1e-9..1e6).contains(&size.abs());
        if sizes.iter().any(|&size| !usable(size)) {
            warnings.push("The header's voxel size is missing along an axis, and 1 was used.".into());
        }
        if sizes.iter().any(|&size| size < 0.0) {
            warnings.push("The header's voxel size is negative along an axis, and its sign was dropped.".into());
        }
        sizes.map(|size| if usable(size) { size.abs() } else { 1.0 })
    }

    fn qform(&self, mut size: Vector, warnings: &mut Vec<String>) -> Affine {
        let [b, c, d, x, y, z] = self.quaternion;
        let remainder = 1.0 - (b * b + c * c + d * d);
        if remainder < -1e-6 {
            warnings.push("The header's quaternion is longer than 1, and was shortened.".into());
        }
        if self.pixdim[0].abs() != 1.0 {
            warnings.push(format!("The header's qfac is {}, and 1 was used.", self.pixdim[0]));
        } else {
            size.z *= self.pixdim[0];
        }
        // As in nibabel, a remainder within the rounding of a 32-bit header means a half turn.
        let a = if remainder < 3.0 * f64::from(f32::EPSILON) { 0.0 } else { remainder.sqrt() };
        let rotation = UnitQuaternion::from_quaternion(Quaternion::new(a, b, c, d)).to_rotation_matrix();
        affine_from_parts(rotation * Matrix3::from_diagonal(&size), Vector::new(x, y, z))
    }

    /// The affine that nibabel picks, in millimetres, and whether its left and right can be trusted.
    pub fn geometry(&self, shape: [usize; 3], warnings: &mut Vec<String>) -> (Affine, Orientation) {
        let size = self.voxel_size(warnings);
        let (to_mm, unit) = match self.units & 7 {
            1 => (1000.0, Some("metres")),
            3 => (0.001, Some("microns")),
            _ => (1.0, None),
        };
        warnings.extend(unit.map(|unit| format!("The header is in {unit}, which were converted to millimetres.")));
        let mm_from_unit = affine_from_parts(Matrix3::identity() * to_mm, Vector::zeros());

        let qform = (self.qform_code != 0).then(|| (self.qform_code, self.qform(size, warnings)));
        let sform = (self.sform_code != 0).then(|| (self.sform_code, affine_from_rows(self.srows)));
        let [sform, qform] = [("sform", sform), ("qform", qform)].map(|(name, form)| {
            let (code, affine) = form?;
            let usable =
                Some(mm_from_unit * affine).filter(|affine| (1..=5).contains(&code) && Grid::is_regular(affine));
            if usable.is_none() {
                warnings.push(format!("The header's {name} is not valid, and was ignored."));
            }
            usable
        });
        let (used, other) = match (sform, qform) {
            (Some(sform), Some(qform)) => (sform, qform),
            (Some(only), None) | (None, Some(only)) => return (only, Orientation::Known),
            (None, None) => {
                warnings.push(format!("The header has no orientation, {SIDES_UNKNOWN}"));
                return (conventional_grid(shape, size * to_mm).world_from_voxel, Orientation::Unknown);
            }
        };
        if linear_part(&used).determinant() * linear_part(&other).determinant() < 0.0 {
            warnings.push(format!("The header's sform and qform are mirror images, {SIDES_UNKNOWN}"));
            return (used, Orientation::Conflicting(other));
        }
        // A quaternion in 32 bits is only this exact near a half turn.
        if !(Grid { shape, world_from_voxel: used }).matches(&Grid { shape, world_from_voxel: other }, 0.5) {
            warnings.push("The header's sform and qform disagree. The sform was used.".into());
        }
        (used, Orientation::Known)
    }

    /// The slope and intercept to apply.
    pub fn scaling(&self, warnings: &mut Vec<String>) -> (f64, f64) {
        // Writers mark "unscaled" with 0 or NaN, so that is no repair unless an intercept is lost with it.
        if self.slope == 0.0 || !self.slope.is_finite() {
            if self.slope.is_infinite() || (self.intercept.is_finite() && self.intercept != 0.0) {
                warnings.push(format!("The header's slope is {}, so the voxels were left unscaled.", self.slope));
            }
            return (1.0, 0.0);
        }
        if !self.intercept.is_finite() {
            warnings.push("The header's intercept is not a number, and 0 was used.".into());
            return (self.slope, 0.0);
        }
        (self.slope, self.intercept)
    }
}

/// What nibabel assumes when a header has no orientation: LAS, with `origin` (in voxels) at zero.
pub fn conventional_affine(size: Vector, origin: Vector) -> Affine {
    let linear = Matrix3::from_diagonal(&Vector::new(-size.x, size.y, size.z));
    affine_from_parts(linear, -(linear * origin))
}

/// The same with the origin in the middle.
pub fn conventional_grid(shape: [usize; 3], size: Vector) -> Grid {
    Grid { shape, world_from_voxel: conventional_affine(size, shape.map(|n| (n - 1) as f64 / 2.0).into()) }
}
