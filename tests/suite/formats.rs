//! NIfTI, Analyze and MGH, in the forms that real tools write and the ways that they break.

use std::io::Write;
use std::path::Path;

use proptest::prelude::*;
use sulcus::base::{Progress, Result};
use sulcus::formats::{self, Orientation, Scan, stem, write_scan};
use sulcus::pipeline::Choices;
use sulcus::volume::{AxisOrder, Point, Vector, affine_from_parts, rows_of};
use tempfile::tempdir;

use crate::support::{block, cases, data, save};

/// A file's bytes, put together field by field from the format's specification.
#[derive(Clone)]
struct Bytes {
    bytes: Vec<u8>,
    big_endian: bool,
}

impl Bytes {
    fn put<T: bytemuck::Pod>(mut self, offset: usize, values: &[T]) -> Self {
        self.bytes.resize(self.bytes.len().max(offset + size_of_val(values)), 0);
        for (out, value) in self.bytes[offset..].chunks_mut(size_of::<T>()).zip(values) {
            out.copy_from_slice(bytemuck::bytes_of(value));
            if self.big_endian {
                out.reverse();
            }
        }
        self
    }

    fn read(&self) -> Result<Scan> {
        formats::read_bytes(Path::new("scan.nii"), &self.bytes)
    }

    fn error(&self) -> String {
        self.read().unwrap_err().to_string()
    }
}

const VALUES: [i16; 12] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 100];
const SFORM: [f32; 12] = [2.0, 0.0, 0.0, -5.0, 0.0, 3.0, 0.0, 6.0, 0.0, 0.0, 4.0, 7.0];

/// 2 × 3 × 2 voxels with an sform, and a qform that agrees but is switched off.
fn nifti(big_endian: bool) -> Bytes {
    let header = Bytes { bytes: Vec::new(), big_endian }
        .put(0, &[348])
        .put(40, &[3i16, 2, 3, 2, 1, 1, 1, 1])
        .put(70, &[4i16, 16]);
    let header = header
        .put(76, &[1f32, 2.0, 3.0, 4.0])
        .put(108, &[352f32, 1.0, 0.0])
        .put(254, &[1i16])
        .put(268, &[-5f32, 6.0, 7.0]);
    header.put(280, &SFORM).put(344, b"n+1\0").put(352, &VALUES)
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn open(path: &Path) -> Result<Scan> {
    Choices::default().read_scan(path, &Progress::default())
}

#[track_caller]
fn assert_usual(scan: &Scan) {
    assert_eq!(scan.shape, [2, 3, 2]);
    assert_eq!(scan.volume(0).unwrap().data(), VALUES.map(f32::from));
    assert!((scan.grid.position([1, 2, 1]) - Point::new(-3.0, 12.0, 11.0)).norm() < 1e-3, "{:?}", scan.grid);
    assert_eq!(scan.orientation, Orientation::Known);
}

#[test]
fn every_type_in_either_byte_order() {
    for big_endian in [false, true] {
        macro_rules! check {
            ($($code:literal $type:ty),*) => {
                $(assert_usual(&nifti(big_endian).put(70, &[$code as i16]).put(352, &VALUES.map(|value| value as $type)).read().unwrap());)*
            };
        }
        check!(2 u8, 8 i32, 16 f32, 64 f64, 256 i8, 512 u16, 768 u32, 1024 i64, 1280 u64);
        let second =
            Bytes { bytes: Vec::new(), big_endian }.put(0, &[540]).put(4, b"n+2\0\r\n\x1a\n").put(12, &[4i16, 16]);
        let second =
            second.put(16, &[3i64, 2, 3, 2]).put(104, &[1f64, 2.0, 3.0, 4.0]).put(168, &[544i64]).put(348, &[1]);
        assert_usual(&second.put(400, &SFORM.map(f64::from)).put(544, &VALUES).read().unwrap());
    }
}

#[test]
fn odd_headers_are_read_and_their_repairs_are_told() {
    let by_qform = || nifti(false).put(252, &[1i16, 0]);
    let forms = [
        (nifti(false).put(40, &[5i16]), None),
        (nifti(false).put(112, &[0f32]), None),
        (nifti(false).put(112, &[f32::NAN, f32::NAN]), None),
        (nifti(false).put(112, &[0f32, 5.0]), Some("unscaled")),
        (nifti(false).put(108, &[400f32]).put(400, &VALUES), None),
        (nifti(false).put(108, &[368f32]).put(348, &[1u8]).put(352, &[16, 4]).put(368, &VALUES), None),
        (nifti(false).put(108, &[0f32]), Some("from byte 352")),
        (nifti(false).put(123, &[1u8]).put(280, &SFORM.map(|mm| mm / 1000.0)), Some("metres")),
        (nifti(false).put(123, &[3u8]).put(280, &SFORM.map(|mm| mm * 1000.0)), Some("microns")),
        (nifti(false).put(252, &[1i16]), None),
        (nifti(false).put(252, &[1i16]).put(268, &[40f32]), Some("disagree")),
        (nifti(false).put(252, &[1i16]).put(280, &[0f32; 12]), Some("sform is not valid")),
        (by_qform(), None),
        (by_qform().put(76, &[0f32]), Some("qfac")),
        (by_qform().put(80, &[-2f32]), Some("negative")),
    ];
    for (form, warning) in forms {
        let scan = form.read().unwrap();
        assert_usual(&scan);
        assert_eq!(scan.warnings.len(), usize::from(warning.is_some()), "{:?}", scan.warnings);
        assert!(warning.is_none_or(|words| scan.warnings[0].contains(words)), "{:?}", scan.warnings);
    }
    let long = by_qform().put(256, &[0f32, 1.0001, 0.0]).read().unwrap();
    assert_eq!((AxisOrder::of(&long.grid).to_string().as_str(), long.warnings.len()), ("LAI", 1));
    assert_eq!(nifti(false).put(112, &[2f32, 1.0]).read().unwrap().statistics.sum, 322.0);
}

#[test]
fn voxels_that_are_not_finite_are_counted_and_left_out() {
    let mut values = VALUES.map(f32::from);
    (values[1], values[11]) = (f32::NAN, f32::INFINITY);
    let scan = nifti(false).put(70, &[16i16]).put(352, &values).read().unwrap();
    assert_eq!((scan.statistics.max, scan.statistics.sum, scan.statistics.non_finite), (10.0, 54.0, 2));
    assert_eq!(scan.volume(0).unwrap().data()[11], 0.0);
}

#[test]
fn doubt_about_left_and_right_survives_conversion_until_the_user_settles_it() {
    let folder = tempdir().unwrap();
    for form in [nifti(false).put(254, &[0i16]), nifti(false).put(252, &[1i16]).put(76, &[-1f32])] {
        write_scan(&folder.path().join("copy.nii"), &form.read().unwrap()).unwrap();
        let copy = open(&folder.path().join("copy.nii")).unwrap();
        assert_ne!(copy.orientation, Orientation::Known);
        assert_eq!(copy.grid, form.read().unwrap().grid);
        let settled = copy.oriented("PSL".parse().unwrap());
        assert_eq!((settled.orientation, AxisOrder::of(&settled.grid).to_string()), (Orientation::Known, "PSL".into()));
    }
    assert_usual(&nifti(false).read().unwrap().oriented("LAS".parse().unwrap()));
}

#[test]
fn files_are_known_by_content_not_name() {
    let (folder, plain) = (tempdir().unwrap(), nifti(false).bytes);
    let members = [gzip(&plain[..100]), gzip(&plain[100..]), vec![0; 512]].concat();
    let files = [
        ("A.NII.GZ", gzip(&plain), "A"),
        ("b.nii", gzip(&plain), "b"),
        ("c.nii.gz", plain.clone(), "c"),
        ("Zoë 01.5.nii.gz", members, "Zoë 01.5"),
    ];
    for (name, bytes, expected_stem) in files {
        std::fs::write(folder.path().join(name), bytes).unwrap();
        assert_usual(&open(&folder.path().join(name)).unwrap());
        assert_eq!(stem(Path::new(name)), expected_stem);
    }
}

#[test]
fn pairs_open_by_either_half() {
    let folder = tempdir().unwrap();
    let write = |name: &str, bytes: &[u8]| {
        std::fs::write(folder.path().join(name), bytes).unwrap();
        folder.path().join(name)
    };
    let (pair, voxels) = (nifti(false).put(108, &[0f32]).put(344, b"ni1\0"), bytemuck::cast_slice(&VALUES));
    let header = write("P.HDR", &pair.bytes[..348]);
    assert!(open(&header).unwrap_err().to_string().contains("P.img, are not beside it"));
    for half in [write("P.IMG.gz", &gzip(voxels)), header] {
        assert_usual(&open(&half).unwrap());
    }
    assert!(open(&write("old.img", voxels)).unwrap_err().to_string().contains("old.hdr, is not beside it"));

    let analyze = open(&write("old.hdr", &pair.put(344, &[0u8; 4]).put(253, &[2i16, 1, 1]).bytes[..348])).unwrap();
    assert_eq!((analyze.orientation, analyze.grid.position([0; 3])), (Orientation::Unknown, Point::new(2.0, 0.0, 0.0)));
    let matrix = [2.0, 0.0, 0.0, 0.0, 0.0, 3.0, 0.0, 0.0, 0.0, 0.0, 4.0, 0.0, 10.0, 20.0, 30.0, 1.0];
    write(
        "old.mat",
        &Bytes { bytes: Vec::new(), big_endian: false }
            .put(0, &[0, 4, 4, 0, 4])
            .put(20, b"mat\0")
            .put(24, &matrix)
            .bytes,
    );
    let placed = open(&folder.path().join("old.img")).unwrap();
    assert_eq!(placed.grid.position([0; 3]), Point::new(12.0, 23.0, 34.0));
    write_scan(&folder.path().join("new.nii"), &placed).unwrap();
    let converted = open(&folder.path().join("new.nii")).unwrap();
    assert_eq!((converted.grid, converted.orientation), (placed.grid, Orientation::Unknown));
}

#[test]
fn decoding_on_many_threads_needs_little_stack() {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(16).stack_size(512 << 10).build().unwrap();
    let samples = formats::Samples::from_values(&vec![1u8; 1 << 24]);
    let (statistics, values) = pool.install(|| (samples.statistics(), samples.finite_values(0..1 << 24)));
    assert_eq!((statistics.sum, values.last()), (f64::from(1 << 24), Some(&1.0)));
}

#[test]
fn mgh() {
    let header = Bytes { bytes: Vec::new(), big_endian: true }
        .put(0, &[1, 2, 3, 2, 1, 4])
        .put(28, &[1i16])
        .put(30, &[2f32, 3.0, 4.0]);
    let file = header.put(42, &[1f32, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0, -3.0, 10.5, 11.0]).put(284, &VALUES);
    assert_usual(&file.read().unwrap());
    assert_eq!(file.put(28, &[0i16]).read().unwrap().orientation, Orientation::Unknown);
}

#[test]
fn broken_files_name_themselves_and_the_cause() {
    let whole = nifti(false);
    let as_file = |bytes: &[u8]| Bytes { bytes: bytes.to_vec(), big_endian: false };
    let (packed, mut wrong_sum) = (gzip(&whole.bytes), gzip(&whole.clone().put(9000, &[0u8]).bytes));
    let at = wrong_sum.len() - 6;
    wrong_sum[at] ^= 1;
    let broken = [
        (as_file(b""), "empty"),
        (as_file(b"participant_id,age\n"), "not a NIfTI"),
        (as_file(&whole.bytes[..200]), "cut short"),
        (as_file(&whole.bytes[..370]), "cut short"),
        (as_file(&packed[..packed.len() - 12]), "cut short"),
        (as_file(&wrong_sum), "checksum"),
        (as_file(&gzip(&whole.clone().put(42, &[1000i16, 1000, 1000]).bytes)), "more than the file can hold"),
        (whole.clone().put(42, &[5000i16]), "4096 a side"),
        (whole.clone().put(42, &[2000i16, 2000, 2000]), "1073741824 in all"),
        (whole.clone().put(42, &[-2i16]), "impossible size"),
        (whole.clone().put(70, &[128i16]), "colours"),
        (whole.clone().put(70, &[32i16]), "complex"),
    ];
    for (file, cause) in broken {
        assert!(file.error().starts_with("scan.nii: ") && file.error().contains(cause), "{cause}: {}", file.error());
    }
}

proptest! {
    #![proptest_config(cases(2000))]

    #[test]
    fn a_damaged_header_never_panics(changes in prop::collection::vec((0..352usize, any::<u8>()), 1..12)) {
        let file = changes.into_iter().fold(nifti(false).put(252, &[1i16]), |file, (offset, byte)| file.put(offset, &[byte]));
        if let Ok(scan) = file.read() {
            prop_assert_eq!(scan.volume(0).unwrap().data().len(), scan.grid.voxel_count());
            prop_assert!(scan.grid.voxel_from_world().matrix().iter().all(|value| value.is_finite()));
        }
    }
}

proptest! {
    #![proptest_config(cases(48))]

    #[test]
    fn what_is_written_reads_back_by_either_affine(order in 0..48usize, angles in prop::array::uniform3(-0.4..0.4f64)) {
        let turn = affine_from_parts(*nalgebra::Rotation3::new(Vector::from(angles)).matrix(), Vector::zeros());
        let (volume, folder) = (block().moved(&turn).reordered(AxisOrder::all().nth(order).unwrap()), tempdir().unwrap());
        let scan = open(&save(folder.path(), "sub.01.nii.gz", &volume)).unwrap();
        prop_assert!(scan.grid.matches(volume.grid(), 1e-3) && scan.warnings.is_empty());
        prop_assert_eq!(scan.volume(0).unwrap().into_data(), volume.data());
        let plain = Bytes { bytes: std::fs::read(save(folder.path(), "plain.nii", &volume)).unwrap(), big_endian: false };
        prop_assert!(plain.put(254, &[0i16]).read().unwrap().grid.matches(volume.grid(), 0.1));
    }
}

#[test]
#[ignore = "reads SULCUS_DATA"]
fn other_projects_test_files_read_as_nibabel_reads_them_and_convert_unchanged() {
    let (folder, mut count) = (tempdir().unwrap(), 0);
    for project in ["nibabel", "nifti_rs", "niivue"].map(|name| data().join("formats").join(name)) {
        let all: serde_json::Map<_, _> =
            serde_json::from_slice(&std::fs::read(project.join("expected.json")).unwrap()).unwrap();
        for (name, expected) in all {
            let original = open(&project.join(&name)).unwrap();
            write_scan(&folder.path().join("copy.nii.gz"), &original).unwrap();
            for scan in [open(&folder.path().join("copy.nii.gz")).unwrap(), original] {
                assert_eq!(serde_json::json!(scan.shape), expected["shape"], "{name}");
                let affine: [[f64; 4]; 4] = serde_json::from_value(expected["affine"].clone()).unwrap();
                let found = rows_of(&scan.grid.world_from_voxel);
                assert!(
                    found.as_flattened().iter().zip(affine.as_flattened()).all(|(a, b)| (a - b).abs() < 1e-5),
                    "{name}"
                );
                for (key, value) in
                    [("min", scan.statistics.min), ("max", scan.statistics.max), ("sum", scan.statistics.sum)]
                {
                    assert!((value - expected[key].as_f64().unwrap()).abs() <= 1e-9 * value.abs(), "{name} {key}");
                }
            }
            count += 1;
        }
    }
    assert!(count > 70);
}
