//! What the header says about one slice.

use std::sync::Arc;

use dicom_core::Tag;
use dicom_dictionary_std::tags;
use dicom_object::InMemDicomObject;

use super::attributes::Attributes;
use super::kind::Kind;
use super::store::Store;
use crate::base::Result;
use crate::fail;
use crate::formats::Study;
use crate::volume::{Point, Vector};

const PHILIPS_SCALE_SLOPE: Tag = Tag(0x2005, 0x100e);

/// Slices with one key can be stacked. A series of two echoes, or of magnitude and phase, has two keys.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    /// The patient's ID and name, and the study's UID.
    pub study: [String; 3],
    series: [String; 4],
    /// Columns, then rows.
    pub size: [usize; 2],
}

/// What all frames of a file share.
pub struct FileFacts {
    pub index: usize,
    pub instance_uid: String,
    pub study: Study,
    pub series_number: Option<usize>,
    pub kind: Kind,
}

/// Positions and directions are in RAS.
pub struct Frame {
    pub key: Key,
    pub file: Arc<FileFacts>,
    pub index_in_file: usize,
    /// The centre of the first pixel.
    pub position: Point,
    /// From one pixel to the next along a row, and from one row to the next.
    pub steps: [Vector; 2],
    pub thickness: f64,
    /// Slope and intercept.
    pub scale: (f64, f64),
    /// Tells the volumes of a series apart.
    pub time: [usize; 2],
}

/// The slices in one file; none if it is not DICOM, or is a report, a screenshot or an index.
pub fn read_frames(store: &Store, file: usize) -> Result<Vec<Frame>> {
    store.header(file, |data| frames_in(data, file))?.unwrap_or(Ok(Vec::new()))
}

fn frames_in(data: &InMemDicomObject, file: usize) -> Result<Vec<Frame>> {
    let first = Attributes::of_frame(data, 0);
    if first.count(tags::SAMPLES_PER_PIXEL).is_some_and(|samples| samples != 1) {
        return Ok(Vec::new());
    }
    let facts = Arc::new(FileFacts {
        index: file,
        instance_uid: first.text(tags::SOP_INSTANCE_UID),
        study: study(&first),
        series_number: first.count(tags::SERIES_NUMBER),
        kind: Kind::of(&first),
    });
    let described = data.get(tags::PER_FRAME_FUNCTIONAL_GROUPS_SEQUENCE).and_then(|groups| groups.items());
    let count = described.map_or(1, <[_]>::len);
    let frames: Vec<Frame> =
        (0..count).filter_map(|index| frame(&Attributes::of_frame(data, index), &facts, index)).collect();
    match first.count(tags::NUMBER_OF_FRAMES) {
        Some(stored) if stored > frames.len() && !frames.is_empty() => {
            fail!("only {} of its {stored} frames have a position", frames.len())
        }
        _ => Ok(frames),
    }
}

fn frame(attributes: &Attributes, file: &Arc<FileFacts>, index_in_file: usize) -> Option<Frame> {
    let ras = |[left, posterior, superior]: [f64; 3]| Vector::new(-left, -posterior, superior);
    let [a, b, c, d, e, f] = attributes.numbers(tags::IMAGE_ORIENTATION_PATIENT)?;
    let [between_rows, between_columns] = attributes.numbers(tags::PIXEL_SPACING)?;
    let text = |tag| attributes.text(tag);
    let key = Key {
        study: [tags::PATIENT_ID, tags::PATIENT_NAME, tags::STUDY_INSTANCE_UID].map(text),
        series: [
            text(tags::SERIES_INSTANCE_UID) + &text(tags::SERIES_NUMBER),
            text(tags::IMAGE_TYPE) + &text(tags::FRAME_TYPE) + &text(tags::COMPLEX_IMAGE_COMPONENT),
            text(tags::ECHO_NUMBERS) + &text(tags::EFFECTIVE_ECHO_TIME),
            text(tags::STACK_ID),
        ],
        size: [attributes.count(tags::COLUMNS)?, attributes.count(tags::ROWS)?],
    };
    let count = |tag| attributes.count(tag);
    let temporal = count(tags::TEMPORAL_POSITION_INDEX).or(count(tags::TEMPORAL_POSITION_IDENTIFIER));
    Some(Frame {
        key,
        file: Arc::clone(file),
        index_in_file,
        position: ras(attributes.numbers(tags::IMAGE_POSITION_PATIENT)?).into(),
        steps: [ras([a, b, c]) * between_columns, ras([d, e, f]) * between_rows],
        thickness: attributes.number(tags::SLICE_THICKNESS).filter(|&mm| mm > 0.0).unwrap_or(1.0),
        scale: scale(attributes),
        time: [temporal, count(tags::ACQUISITION_NUMBER)].map(Option::unwrap_or_default),
    })
}

fn scale(attributes: &Attributes) -> (f64, f64) {
    let slope = attributes.number(tags::RESCALE_SLOPE).filter(|&slope| slope != 0.0).unwrap_or(1.0);
    let intercept = attributes.number(tags::RESCALE_INTERCEPT).unwrap_or(0.0);
    // Philips' rescale gives values for display. Its own slope gives the measured ones, which dcm2niix writes.
    let philips = attributes.text(tags::MANUFACTURER).to_lowercase().starts_with("philips");
    match attributes.private_float(PHILIPS_SCALE_SLOPE).filter(|own| philips && own.is_normal()) {
        Some(own) => (1.0 / own, intercept / (slope * own)),
        None => (slope, intercept),
    }
}

fn date(text: &str) -> Option<[u32; 3]> {
    let digits: String = text.chars().filter(char::is_ascii_digit).collect();
    let part = |range| digits.get(range).and_then(|part: &str| part.parse().ok());
    Some([part(0..4)?, part(4..6)?, part(6..8)?])
}

fn study(attributes: &Attributes) -> Study {
    let text = |tag| attributes.text(tag);
    let scanned = date(&text(tags::STUDY_DATE));
    let years = |[year, month, day]: [u32; 3]| f64::from(year) + f64::from(month) / 12.0 + f64::from(day) / 365.25;
    let from_dates =
        scanned.zip(date(&text(tags::PATIENT_BIRTH_DATE))).map(|(now, born)| (years(now) - years(born)).floor());
    let stated = text(tags::PATIENT_AGE).to_uppercase();
    let units = [("Y", 1.0), ("M", 12.0), ("W", 52.18), ("D", 365.25), ("", 1.0)];
    let stated =
        units.iter().find_map(|(unit, per_year)| Some(stated.strip_suffix(unit)?.parse::<f64>().ok()? / per_year));
    // Anonymisers write an age of 0, or a birth date of 1900 or of the day of the scan.
    let age_years = [stated, from_dates].into_iter().flatten().find(|&age| age > 0.0 && age < 110.0);
    let name = text(tags::PATIENT_NAME);
    let parts: Vec<&str> =
        name.split('=').next().unwrap_or_default().split('^').filter(|part| !part.is_empty()).collect();
    let series = [tags::SERIES_DESCRIPTION, tags::PROTOCOL_NAME].map(text).into_iter().find(|text| !text.is_empty());
    Study {
        patient_name: parts.join(", "),
        patient_id: text(tags::PATIENT_ID),
        date: scanned.map(|[year, month, day]| format!("{year:04}-{month:02}-{day:02}")).unwrap_or_default(),
        series: series.unwrap_or_default(),
        age_years,
    }
}
