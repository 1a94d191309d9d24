//! Made-up DICOM series. Real ones and every compression are in `acceptance/test_dicom.py`.

use std::path::Path;

use dicom_core::value::PixelFragmentSequence;
use dicom_core::{DataElement, PrimitiveValue, Tag, VR};
use dicom_dictionary_std::{tags, uids};
use dicom_object::{FileMetaTableBuilder, InMemDicomObject};
use sulcus::anatomy::check_header;
use sulcus::base::Progress;
use sulcus::formats::dicom::{MAX_FILES, find_series, spans_studies};
use sulcus::volume::Point;
use tempfile::tempdir;

use crate::formats::open;

const SLICES: usize = 60;

/// An axial T1 slice of 3 rows and 4 columns, 2 mm above the one before. Each pixel is 100 · slice + its index.
fn slice(number: usize, changes: &[(Tag, VR, &str)]) -> InMemDicomObject {
    let (position, uid) = (format!("10\\20\\{}", 2 * number), format!("1.2.9.{number}"));
    let texts = [
        (tags::SOP_CLASS_UID, VR::UI, uids::MR_IMAGE_STORAGE),
        (tags::SOP_INSTANCE_UID, VR::UI, &uid),
        (tags::STUDY_DATE, VR::DA, "20240302"),
        (tags::MODALITY, VR::CS, "MR"),
        (tags::SERIES_DESCRIPTION, VR::LO, "MPRAGE"),
        (tags::PATIENT_NAME, VR::PN, "PHANTOM^ONE"),
        (tags::PATIENT_BIRTH_DATE, VR::DA, "19500601"),
        (tags::STUDY_INSTANCE_UID, VR::UI, "1.2.3"),
        (tags::SERIES_NUMBER, VR::IS, "5"),
        (tags::IMAGE_POSITION_PATIENT, VR::DS, &position),
        (tags::IMAGE_ORIENTATION_PATIENT, VR::DS, "1\\0\\0\\0\\1\\0"),
        (tags::PIXEL_SPACING, VR::DS, "1.5\\0.5"),
    ];
    let mut object = InMemDicomObject::new_empty();
    for &(tag, vr, text) in texts.iter().chain(changes) {
        object.put(DataElement::new(tag, vr, text));
    }
    for (tag, value) in [(tags::ROWS, 3u16), (tags::COLUMNS, 4), (tags::BITS_ALLOCATED, 16)] {
        object.put(DataElement::new(tag, VR::US, PrimitiveValue::from(value)));
    }
    let pixels = (0..12).map(|index| (100 * number + index) as u16).collect();
    object.put(DataElement::new(tags::PIXEL_DATA, VR::OW, PrimitiveValue::U16(pixels)));
    object
}

fn write(path: &Path, object: InMemDicomObject, syntax: &str) {
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    object.with_meta(FileMetaTableBuilder::new().transfer_syntax(syntax)).unwrap().write_to_file(path).unwrap();
}

/// File names are `prefix` and a number that is not in the slices' order.
pub fn write_series(folder: &Path, prefix: &str, changes: &[(Tag, VR, &str)]) {
    for number in 0..SLICES {
        write(
            &folder.join(format!("{prefix}{}", number * 7 % SLICES)),
            slice(number, changes),
            uids::EXPLICIT_VR_LITTLE_ENDIAN,
        );
    }
}

pub const AS_T2: [(Tag, VR, &str); 2] =
    [(tags::SERIES_NUMBER, VR::IS, "9"), (tags::SERIES_DESCRIPTION, VR::LO, "t2_space")];

fn reasons(path: &Path) -> String {
    check_header(&open(path).unwrap(), true).iter().map(ToString::to_string).collect()
}

#[test]
fn slices_are_placed_by_their_positions() {
    let folder = tempdir().unwrap();
    write_series(folder.path(), "a", &[]);
    write_series(folder.path(), "b", &AS_T2);
    for path in [folder.path().to_owned(), folder.path().join("a3")] {
        let scan = open(&path).unwrap();
        // Row 2, column 1 of slice 7. DICOM's x and y point left and back.
        assert_eq!(scan.volume(0).unwrap().sample_world(&Point::new(-10.5, -23.0, 14.0)), 709.0);
        let study = scan.study.unwrap();
        assert_eq!(
            (study.patient_name.as_str(), study.date.as_str(), study.age_years),
            ("PHANTOM, ONE", "2024-03-02", Some(73.0))
        );
        assert_eq!((study.series.as_str(), scan.defects.len()), ("5: MPRAGE", 0));
    }
    assert_eq!(open(&folder.path().join("b3")).unwrap().study.unwrap().series, "9: t2_space");
}

#[test]
fn overlapping_slices_count_by_their_thickness_and_no_contrast_is_none() {
    let folder = tempdir().unwrap();
    write_series(
        folder.path(),
        "a",
        &[(tags::SLICE_THICKNESS, VR::DS, "5"), (tags::CONTRAST_BOLUS_AGENT, VR::LO, "No contrast")],
    );
    assert_eq!(reasons(folder.path()), "");
    assert!(check_header(&open(folder.path()).unwrap(), false)[0].to_string().contains("5.00 mm thick"));
}

#[test]
fn each_slice_keeps_its_own_scale() {
    let folder = tempdir().unwrap();
    write_series(folder.path(), "a", &[]);
    let rescaled = slice(0, &[(tags::RESCALE_SLOPE, VR::DS, "2.5"), (tags::RESCALE_INTERCEPT, VR::DS, "-1")]);
    write(&folder.path().join("a0"), rescaled, uids::IMPLICIT_VR_LITTLE_ENDIAN);
    let volume = open(folder.path()).unwrap().volume(0).unwrap();
    assert_eq!([0.0, 2.0].map(|z| volume.sample_world(&Point::new(-10.5, -20.0, z))), [1.5, 101.0]);
}

#[test]
fn a_missing_or_repeated_slice_is_named_and_the_rest_stay_in_place() {
    let folder = tempdir().unwrap();
    write_series(folder.path(), "a", &[]);
    std::fs::copy(folder.path().join("a7"), folder.path().join("copy")).unwrap();
    assert!(reasons(folder.path()).contains("slice 2 is repeated"));
    ["copy", "a7"].iter().for_each(|name| std::fs::remove_file(folder.path().join(name)).unwrap());
    assert!(reasons(folder.path()).contains("1 slice is missing after slice 1, leaving a gap of 4.0 mm"));
    assert_eq!(open(folder.path()).unwrap().volume(0).unwrap().sample_world(&Point::new(-10.0, -20.0, 14.0)), 700.0);
}

#[test]
fn a_whole_copy_is_one_series_and_a_second_acquisition_is_a_second_volume() {
    let folder = tempdir().unwrap();
    write_series(folder.path(), "a", &[]);
    write_series(&folder.path().join("backup"), "a", &[]);
    assert_eq!((open(folder.path()).unwrap().shape, reasons(folder.path())), (vec![4, 3, SLICES], String::new()));
    write_series(
        &folder.path().join("backup"),
        "a",
        &[(tags::ACQUISITION_NUMBER, VR::IS, "2"), (tags::RESCALE_SLOPE, VR::DS, "3")],
    );
    let scan = open(folder.path()).unwrap();
    assert_eq!(
        [0, 1].map(|index| scan.volume(index).unwrap().sample_world(&Point::new(-10.0, -20.0, 2.0))),
        [100.0, 300.0]
    );
}

#[test]
fn the_original_t1_without_contrast_comes_first() {
    let folder = tempdir().unwrap();
    write_series(&folder.path().join("t2"), "a", &AS_T2);
    write_series(
        &folder.path().join("post"),
        "a",
        &[(tags::SERIES_NUMBER, VR::IS, "8"), (tags::CONTRAST_BOLUS_AGENT, VR::LO, "Gadobutrol")],
    );
    assert!(open(folder.path()).unwrap().warnings[0].contains("None is an original 3D T1"));
    assert!(reasons(folder.path()).contains("contrast-enhanced (Gadobutrol)"));
    write_series(
        &folder.path().join("mpr"),
        "a",
        &[(tags::SERIES_NUMBER, VR::IS, "7"), (tags::IMAGE_TYPE, VR::CS, "DERIVED\\SECONDARY")],
    );
    write_series(&folder.path().join("t1"), "a", &[]);
    let series = find_series(folder.path(), &Progress::default()).unwrap();
    assert_eq!(
        series.iter().map(|series| series.title()).collect::<Vec<_>>(),
        ["5: MPRAGE", "7: MPRAGE", "8: MPRAGE", "9: t2_space"]
    );
    assert!(!spans_studies(&series));

    write_series(&folder.path().join("other"), "a", &[(tags::PATIENT_NAME, VR::PN, "PHANTOM^TWO")]);
    assert!(open(folder.path()).unwrap_err().to_string().contains("more than one patient or study"));
}

#[test]
fn bad_files_name_the_cause() {
    let folder = tempdir().unwrap();
    let error = || open(folder.path()).unwrap_err().to_string();
    assert!(error().contains("no DICOM images"));
    let mut packed = slice(0, &[]);
    packed.put(DataElement::new(tags::PIXEL_DATA, VR::OB, PixelFragmentSequence::new(Vec::new(), vec![vec![1u8; 80]])));
    for (syntax, cause) in
        [("100", "MPEG2"), ("70", "cannot be decoded"), ("80", "cannot be decoded"), ("90", "cannot be decoded")]
    {
        write(&folder.path().join("a0"), packed.clone(), &format!("1.2.840.10008.1.2.4.{syntax}"));
        assert!(error().contains("a0") && error().contains(cause), "{}", error());
    }
    write_series(folder.path(), "a", &[]);
    let bytes = std::fs::read(folder.path().join("a9")).unwrap();
    std::fs::write(folder.path().join("a9"), &bytes[..bytes.len() - 9]).unwrap();
    assert!(error().contains("a9") && error().contains("cut short"), "{}", error());

    (0..MAX_FILES).for_each(|index| drop(std::fs::File::create(folder.path().join(index.to_string())).unwrap()));
    assert!(error().contains("more than 20000 files"));
}

/// The fuzzer found this: dicom-rs would clear the four gigabytes before it saw that they are not there.
#[test]
fn an_element_that_claims_gigabytes_is_refused_before_they_are_taken() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("a");
    for (syntax, length_at) in [(uids::EXPLICIT_VR_LITTLE_ENDIAN, 8), (uids::IMPLICIT_VR_LITTLE_ENDIAN, 4)] {
        write(&path, slice(0, &[(tags::TEXT_VALUE, VR::UT, "text")]), syntax);
        let mut bytes = std::fs::read(&path).unwrap();
        let element = bytes.windows(4).position(|tag| tag == [0x40, 0, 0x60, 0xA1]).unwrap();
        bytes[element + length_at + 3] = 0xF0;
        std::fs::write(&path, bytes).unwrap();
        assert!(open(&path).err().unwrap().to_string().contains("claims 4026531844 bytes"));
    }
}
