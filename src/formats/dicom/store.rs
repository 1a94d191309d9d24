//! Where DICOM files lie: in folders or in a zip.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use dicom_core::value::Value;
use dicom_dictionary_std::{tags, uids};
use dicom_object::InMemDicomObject;
use parking_lot::Mutex;
use zip::ZipArchive;

pub use super::elements::Object;
use super::elements::{self, Extent, with_causes};
use crate::base::{InFile, Result, folder_of};
use crate::fail;

pub const MAX_FILES: usize = 20_000;
/// No more of a zip entry is unpacked. The largest scan within the limits is smaller than this.
const MAX_ENTRY_BYTES: u64 = 1 << 32;
const MOST_KEPT_BYTES: usize = 64 << 20;
const PREAMBLE: usize = 128;
/// A DICOMDIR names this class just after its preamble.
const INDEX_CLASS: &[u8] = uids::MEDIA_STORAGE_DIRECTORY_STORAGE.as_bytes();

/// How a DICOM file starts. Old archives wrote no preamble, and often no signature or file header either.
enum Start {
    /// The file header is at this offset.
    Header(usize),
    Bare {
        explicit: bool,
    },
}

fn start_of(bytes: &[u8]) -> Option<Start> {
    let signed = [PREAMBLE, 0].into_iter().find(|&offset| bytes.get(offset..offset + 4) == Some(b"DICM"));
    signed.map(|offset| Start::Header(offset + 4)).or(match bytes {
        [2, 0, 0, 0, b'U', b'L', ..] => Some(Start::Header(0)),
        [8, 0, 0..=0x16, 0, _, 0, 0, 0, ..] => Some(Start::Bare { explicit: false }),
        [8, 0, 0..=0x16, 0, b'A'..=b'Z', b'A'..=b'Z', ..] => Some(Start::Bare { explicit: true }),
        _ => None,
    })
}

fn first_bytes(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(2 * PREAMBLE as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn is_zip(bytes: &[u8]) -> bool {
    bytes.starts_with(b"PK\x03\x04")
}

/// Whether `path` is a folder, a zip or a DICOM file.
pub fn is_dicom(path: &Path) -> Result<bool> {
    Ok(path.is_dir() || first_bytes(path).map(|bytes| is_zip(&bytes) || start_of(&bytes).is_some())?)
}

pub fn is_dicom_file(path: &Path) -> bool {
    first_bytes(path).is_ok_and(|bytes| start_of(&bytes).is_some())
}

pub struct Store {
    names: Vec<PathBuf>,
    archive: Option<Mutex<ZipArchive<BufReader<File>>>>,
    /// The pixels of the first files, kept from the search so that a single series is parsed only once.
    kept: Mutex<(HashMap<usize, Object>, usize)>,
}

fn too_many<T>() -> Result<T> {
    fail!("it holds more than {MAX_FILES} files, which is the limit; open the folder of one study")
}

impl Store {
    pub fn open(path: &Path) -> Result<Self> {
        if path.is_dir() {
            return Self::walk(path, usize::MAX);
        }
        if is_zip(&first_bytes(path)?) {
            let archive = ZipArchive::new(BufReader::new(File::open(path)?)).map_err(with_causes)?;
            if archive.len() > MAX_FILES {
                return too_many();
            }
            let name = |index| archive.name_for_index(index).and_then(Result::ok).map(|name| path.join(&*name));
            let names = (0..archive.len()).map(|index| name(index).unwrap_or_else(|| path.to_owned())).collect();
            return Ok(Self { names, archive: Some(Mutex::new(archive)), kept: Mutex::default() });
        }
        // A DICOMDIR's files are searched, not its index, whose paths often differ from the disc's in letter case.
        if first_bytes(path)?.windows(INDEX_CLASS.len()).any(|window| window == INDEX_CLASS) {
            return Self::walk(folder_of(path), usize::MAX);
        }
        Ok(Self { names: vec![path.to_owned()], archive: None, kept: Mutex::default() })
    }

    /// The files in the same folder as `path`.
    pub fn beside(path: &Path) -> Result<Self> {
        Self::walk(folder_of(path), 1)
    }

    fn walk(folder: &Path, depth: usize) -> Result<Self> {
        std::fs::read_dir(folder)?;
        let entries = walkdir::WalkDir::new(folder).max_depth(depth).follow_links(true).into_iter().flatten();
        let files = entries.filter(|entry| entry.file_type().is_file());
        let mut names: Vec<PathBuf> = files.map(walkdir::DirEntry::into_path).take(MAX_FILES + 1).collect();
        if names.len() > MAX_FILES {
            return too_many();
        }
        names.sort();
        Ok(Self { names, archive: None, kept: Mutex::default() })
    }

    pub fn len(&self) -> usize {
        self.names.len()
    }

    pub fn name(&self, file: usize) -> &Path {
        &self.names[file]
    }

    /// What `read` makes of a file's attributes, or `None` if it is not DICOM.
    pub fn header<T>(&self, file: usize, read: impl FnOnce(&InMemDicomObject) -> T) -> Result<Option<T>> {
        let kept = || self.kept.lock();
        let has_room = kept().1 < MOST_KEPT_BYTES;
        // Damage among the pixels is reported only if this file's series is opened.
        let Some(whole) = has_room.then(|| self.object(file, true).ok()).flatten() else {
            return Ok(self.object(file, false)?.map(|object| read(&object.data)));
        };
        let Some(mut object) = whole else { return Ok(None) };
        let found = read(&object.data);
        object
            .data
            .retain(|element| [tags::ROWS.group(), tags::PIXEL_DATA.group()].contains(&element.header().tag.group()));
        let size = object.data.get(tags::PIXEL_DATA).map_or(0, |pixels| match pixels.value() {
            Value::Primitive(values) => values.calculate_byte_len(),
            other => other.fragments().unwrap_or_default().iter().map(Vec::len).sum(),
        });
        let (objects, total) = &mut *kept();
        objects.insert(file, object);
        *total += size;
        Ok(Some(found))
    }

    /// A file's pixels, and the attributes that describe them.
    pub fn pixels(&self, file: usize) -> Result<Option<Object>> {
        let kept = self.kept.lock().0.remove(&file);
        kept.map_or_else(|| self.object(file, true), |object| Ok(Some(object)))
    }

    fn object(&self, file: usize, with_pixels: bool) -> Result<Option<Object>> {
        let attempt = || {
            let Some(archive) = &self.archive else {
                let opened = File::open(self.name(file))?;
                let extent = Extent { with_pixels, size: opened.metadata()?.len() };
                return parse(BufReader::with_capacity(1 << 14, opened), extent);
            };
            let mut archive = archive.lock();
            let entry = archive.by_index(file).map_err(with_causes)?;
            // What the archive says of an entry's size may be wrong too.
            let size = entry.size().min(entry.compressed_size().saturating_mul(crate::formats::gzip::BEST_RATIO));
            let mut entry = BufReader::new(entry.take(MAX_ENTRY_BYTES));
            let object = parse(&mut entry, Extent { with_pixels, size })?;
            if with_pixels && object.is_some() {
                // Reading to the end is what checks the entry's checksum.
                std::io::copy(&mut entry, &mut std::io::sink()).map_err(with_causes)?;
            }
            Ok(object)
        };
        attempt().in_file(self.name(file))
    }
}

fn parse(mut reader: impl BufRead, extent: Extent) -> Result<Option<Object>> {
    let mut start = Vec::new();
    reader.by_ref().take(PREAMBLE as u64 + 4).read_to_end(&mut start)?;
    Ok(match start_of(&start) {
        None => None,
        Some(Start::Bare { explicit }) => {
            let syntax = if explicit { uids::EXPLICIT_VR_LITTLE_ENDIAN } else { uids::IMPLICIT_VR_LITTLE_ENDIAN };
            Some(elements::bare(&mut start.chain(reader), syntax, extent)?)
        }
        Some(Start::Header(offset)) => Some(elements::with_header(&mut start[offset..].chain(reader), extent)?),
    })
}
