//! Writing NIfTI-1.

use std::path::Path;

use nalgebra::{Matrix3, Rotation3, UnitQuaternion};

use super::header::conventional_grid;
use super::nifti::{NIFTI1_SIZE, SIDES_UNKNOWN_MARK};
use super::{Orientation, Sample, SampleType, Scan, gzip, names};
use crate::base::{InFile, Result, write_atomically};
use crate::fail;
use crate::volume::{Affine, Grid, Point, Vector, Volume, linear_part, rigid_part, rows_of};

/// What a written affine leads to. The discriminants are NIfTI's codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Scanner = 1,
    Mni = 4,
}

/// Writes a volume as `.nii`, or gzipped if the name ends in `.gz`.
pub fn write_volume<T: Sample>(path: &Path, volume: &Volume<T>, space: Space) -> Result<()> {
    let mut header = Header::new(&volume.grid().shape, volume.grid(), T::TYPE).in_file(path)?;
    header.set_affine(volume.grid(), space);
    header.write(path, bytemuck::cast_slice(volume.data()))
}

/// Writes every volume of a scan in its own voxel type. Doubt about left and right is written with it.
pub fn write_scan(path: &Path, scan: &Scan) -> Result<()> {
    let mut header = Header::new(&scan.shape, &scan.grid, scan.samples.kind).in_file(path)?;
    header.put(112, &[scan.samples.slope as f32, scan.samples.intercept as f32]);
    if let Some(seconds) = scan.time_step {
        header.put(92, &[seconds as f32]);
        header.put(123, &[MILLIMETRES | SECONDS]);
    }
    if scan.orientation != Orientation::Unknown {
        header.set_affine(&scan.grid, Space::Scanner);
    } else if !scan.grid.matches(&conventional_grid(scan.grid.shape, scan.grid.spacing().into()), 1e-3) {
        // Analyze can have a position but no sides. NIfTI has no field for that, so the description says it.
        header.set_affine(&scan.grid, Space::Scanner);
        header.put(148, SIDES_UNKNOWN_MARK);
    }
    if let Orientation::Conflicting(qform) = &scan.orientation {
        header.set_qform(qform, Space::Scanner);
    }
    header.write(path, &scan.samples.bytes)
}

const MILLIMETRES: u8 = 2;
const SECONDS: u8 = 8;

/// In this machine's byte order, like the voxels.
struct Header([u8; NIFTI1_SIZE + 4]);

impl Header {
    fn new(shape: &[usize], grid: &Grid, kind: SampleType) -> Result<Self> {
        let mut dim = [1i16; 8];
        dim[0] = shape.len() as i16;
        for (out, &n) in dim[1..].iter_mut().zip(shape) {
            let Ok(n) = n.try_into() else { fail!("NIfTI-1 cannot hold a series of {n} volumes") };
            *out = n;
        }
        let [x, y, z] = grid.spacing().map(|size| size as f32);
        let mut header = Self([0; _]);
        header.put(0, &[NIFTI1_SIZE as i32]);
        header.put(40, &dim);
        header.put(70, &[kind as i16, 8 * kind.size() as i16]);
        header.put(76, &[1.0, x, y, z, 1.0, 1.0, 1.0, 1.0]);
        header.put(108, &[NIFTI1_SIZE as f32 + 4.0, 1.0, 0.0]);
        header.put(123, &[MILLIMETRES]);
        header.put(344, b"n+1\0");
        Ok(header)
    }

    fn put<T: bytemuck::Pod>(&mut self, offset: usize, values: &[T]) {
        self.0[offset..][..size_of_val(values)].copy_from_slice(bytemuck::cast_slice(values));
    }

    fn set_affine(&mut self, grid: &Grid, space: Space) {
        self.put(254, &[space as i16]);
        self.put(280, &rows_of(&grid.world_from_voxel).map(|row| row.map(|value| value as f32))[..3]);
        // A qform cannot shear, and one that differs from the sform would mislead the tools that prefer it.
        let directions =
            linear_part(&grid.world_from_voxel) * Matrix3::from_diagonal(&grid.spacing().map(f64::recip).into());
        if directions.is_orthogonal(1e-4) {
            self.set_qform(&grid.world_from_voxel, space);
        }
    }

    fn set_qform(&mut self, affine: &Affine, space: Space) {
        let qfac = linear_part(affine).determinant().signum();
        let turn =
            linear_part(&rigid_part(affine, &Point::origin())) * Matrix3::from_diagonal(&Vector::new(1.0, 1.0, qfac));
        let quaternion = UnitQuaternion::from_rotation_matrix(&Rotation3::from_matrix_unchecked(turn));
        // The first component is not stored, and is taken to be positive.
        let vector = quaternion.vector() * quaternion.w.signum();
        let offset = affine * Point::origin();
        self.put(76, &[qfac as f32]);
        self.put(252, &[space as i16]);
        self.put(256, &[vector.x, vector.y, vector.z, offset.x, offset.y, offset.z].map(|value| value as f32));
    }

    fn write(&self, path: &Path, voxels: &[u8]) -> Result<()> {
        write_atomically(path, |out| {
            if !names::is_nifti_name(path) {
                fail!("Sulcus writes NIfTI, so the name must end in .nii or .nii.gz");
            }
            if names::is_named_gz(path) {
                return gzip::write_compressed(out, &[&self.0, voxels]);
            }
            out.write_all(&self.0)?;
            Ok(out.write_all(voxels)?)
        })
    }
}
