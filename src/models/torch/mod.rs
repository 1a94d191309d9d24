//! The tensors of a `torch.save` file: the zip of PyTorch 1.6 and later, or the stream before it.

mod pickle;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use candle_core::{DType, Device, Tensor};
use zip::ZipArchive;

use super::Weights;
use crate::base::{Error, Result};
use crate::fail;
use pickle::{Id, Pickle, Value};

/// The number that the older format starts with, as a pickle holds it.
const LEGACY_MAGIC: &[u8] = b"\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";
const PICKLE_NAME: &str = "data.pkl";

fn start_of(path: &Path) -> Vec<u8> {
    let mut start = Vec::new();
    File::open(path).and_then(|file| file.take(512).read_to_end(&mut start)).map_or(Vec::new(), |_| start)
}

fn contains(bytes: &[u8], part: &[u8]) -> bool {
    bytes.windows(part.len()).any(|window| window == part)
}

/// A zip's first entry is its pickle, so even one that is cut short is recognised.
pub fn recognises(path: &Path) -> bool {
    let start = start_of(path);
    (start.starts_with(b"PK") && contains(&start, PICKLE_NAME.as_bytes()))
        || (start.starts_with(&[0x80]) && contains(&start, LEGACY_MAGIC))
}

fn damaged(error: impl std::fmt::Display) -> Error {
    Error::Failed(format!("the checkpoint is damaged or cut short ({error})"))
}

/// A flat buffer that tensors are views of.
struct Storage<'a> {
    key: &'a str,
    /// `None` for integers, such as a batch norm's step count, which no network here needs.
    dtype: Option<DType>,
    element_size: usize,
}

struct View<'a> {
    storage: Storage<'a>,
    offset: usize,
    shape: Vec<usize>,
    strides: Vec<usize>,
}

fn storage(pickle: &Pickle, id: Id) -> Option<Storage<'_>> {
    let Value::Persistent(id) = pickle.values[id] else { return None };
    let &[_, kind, key, ..] = pickle.items(id) else { return None };
    let (dtype, element_size) = match pickle.text(kind)?.strip_suffix("Storage")? {
        "Float" => (Some(DType::F32), 4),
        "Double" => (Some(DType::F64), 8),
        "Half" => (Some(DType::F16), 2),
        "BFloat16" => (Some(DType::BF16), 2),
        "Long" => (None, 8),
        "Int" => (None, 4),
        "Short" => (None, 2),
        "Byte" | "Char" | "Bool" | "Untyped" => (None, 1),
        _ => return None,
    };
    Some(Storage { key: pickle.text(key)?, dtype, element_size })
}

fn view(pickle: &Pickle, id: Id) -> Option<View<'_>> {
    let (name, arguments) = match pickle.call(id)? {
        (name, &[inner, ..]) if name.starts_with("_rebuild_parameter") => pickle.call(inner)?,
        call => call,
    };
    let (true, &[source, offset, shape, strides, ..]) = (name.starts_with("_rebuild_tensor"), arguments) else {
        return None;
    };
    let counts = |id| pickle.items(id).iter().take(9).map(|&id| pickle.count(id)).collect::<Option<Vec<_>>>();
    Some(View {
        storage: storage(pickle, source)?,
        offset: pickle.count(offset)?,
        shape: counts(shape)?,
        strides: counts(strides)?,
    })
}

impl View<'_> {
    /// How many elements of the storage it reaches, if it is a sound view that repeats none of them.
    fn extent(&self) -> Option<usize> {
        let count = self.shape.iter().try_fold(1usize, |count, &side| count.checked_mul(side))?;
        let mut reaches =
            self.shape.iter().zip(&self.strides).map(|(side, stride)| side.checked_sub(1)?.checked_mul(*stride));
        let span = reaches.try_fold(1usize, |span, reach| span.checked_add(reach?))?;
        span.checked_add(self.offset).filter(|_| count <= span && self.shape.len() == self.strides.len())
    }

    /// `source` is at the storage's start, and holds at most `available` bytes.
    fn read(&self, dtype: DType, source: &mut dyn Read, available: u64) -> Result<Tensor> {
        let size = self.storage.element_size;
        let Some(extent) = self.extent().filter(|&extent| extent as u64 <= available / size as u64) else {
            return Err(damaged("a tensor reaches past its data"));
        };
        // Read into floats, which for the usual f32 are the result with no further copy.
        let mut values = vec![0f32; (extent * size).div_ceil(4)];
        let bytes = &mut bytemuck::cast_slice_mut(&mut values)[..extent * size];
        source.read_exact(bytes).map_err(damaged)?;
        if dtype != DType::F32 {
            values = Tensor::from_raw_buffer(bytes, dtype, &[extent], &Device::Cpu)?.to_dtype(DType::F32)?.to_vec1()?;
        }
        let count: usize = self.shape.iter().product();
        let in_order = (0..self.shape.len())
            .all(|a| self.shape[a] == 1 || self.strides[a] == self.shape[a + 1..].iter().product::<usize>());
        if !in_order || self.offset > 0 {
            let place = |index: usize| {
                let axes = self.shape.iter().zip(&self.strides).rev();
                axes.fold((index, self.offset), |(rest, at), (side, stride)| (rest / side, at + rest % side * stride)).1
            };
            values = (0..count).map(|index| values[place(index)]).collect();
        }
        Ok(Tensor::from_vec(values, self.shape.as_slice(), &Device::Cpu)?)
    }
}

/// The floating-point tensors of the state dict, which is the whole file or one of its entries.
fn state(pickle: &Pickle) -> Result<Vec<(&str, DType, View<'_>)>> {
    const MOST_TENSORS: usize = 1000;
    let nested =
        pickle.entries(pickle.root).filter(|(key, _)| ["state_dict", "model_state_dict", "model"].contains(key));
    for dict in nested.map(|(_, id)| id).chain([pickle.root]) {
        let views = pickle
            .entries(dict)
            .filter_map(|(name, id)| view(pickle, id).and_then(|view| Some((name, view.storage.dtype?, view))));
        match views.take(MOST_TENSORS + 1).collect::<Vec<_>>() {
            views if views.len() > MOST_TENSORS => fail!("the checkpoint holds more than {MOST_TENSORS} tensors"),
            views if !views.is_empty() => return Ok(views),
            _ => {}
        }
    }
    fail!("the checkpoint holds no state dict; save `model.state_dict()` rather than the model")
}

/// Reads the tensors that `rename` has a name for, and none of the others.
pub fn read(path: &Path, rename: impl Fn(&str) -> Option<String>) -> Result<Weights> {
    if !recognises(path) {
        std::fs::metadata(path)?;
        fail!("this is not a PyTorch checkpoint");
    }
    let mut file = BufReader::new(File::open(path)?);
    let length = file.get_ref().metadata()?.len();
    let gather = |pickle: &Pickle, read: &mut dyn FnMut(DType, &View) -> Result<Tensor>| {
        let wanted = state(pickle)?.into_iter().filter_map(|(name, dtype, view)| Some((rename(name)?, dtype, view)));
        let mut values = 0;
        let copy = |(name, dtype, view)| {
            let tensor = read(dtype, &view)?;
            values += tensor.elem_count() as u64;
            // Each view of a storage is a copy of its own.
            if values > 8 * length {
                Err(damaged("its tensors are far larger than the file"))
            } else {
                Ok((name, tensor))
            }
        };
        wanted.map(copy).collect()
    };
    if start_of(path).starts_with(b"PK") {
        let mut archive = ZipArchive::new(file).map_err(damaged)?;
        let first = archive.file_names().flatten().find_map(|name| name.strip_suffix(PICKLE_NAME).map(str::to_owned));
        let folder = first.ok_or_else(|| damaged("it has no data.pkl"))?;
        if archive.by_name(&format!("{folder}byteorder")).is_ok_and(|entry| entry.size() == "big".len() as u64) {
            fail!("the checkpoint was saved on a big-endian machine, which Sulcus does not read");
        }
        let pickle =
            Pickle::read(BufReader::new(archive.by_name(&format!("{folder}{PICKLE_NAME}")).map_err(damaged)?))?;
        return gather(&pickle, &mut |dtype, view| {
            let mut entry = archive.by_name(&format!("{folder}data/{}", view.storage.key)).map_err(damaged)?;
            // Repacking may have compressed it, but weights shrink little.
            let available = entry.size().min(4 * length);
            let tensor = view.read(dtype, &mut entry, available)?;
            // Reaching the end is what checks the entry's checksum.
            std::io::copy(&mut entry, &mut std::io::sink()).map_err(damaged)?;
            Ok(tensor)
        });
    }

    // The magic number, the protocol and the machine; then the content, and the order of its storages.
    (0..3).try_for_each(|_| Pickle::read(&mut file).map(drop))?;
    let (pickle, keys) = (Pickle::read(&mut file)?, Pickle::read(&mut file)?);
    let sizes: HashMap<&str, usize> =
        (0..pickle.values.len()).filter_map(|id| storage(&pickle, id)).map(|s| (s.key, s.element_size)).collect();
    let mut places = HashMap::new();
    for key in keys.items(keys.root).iter().filter_map(|&id| keys.text(id)) {
        let mut count = [0; 8];
        file.read_exact(&mut count).map_err(damaged)?;
        let size = u64::from_le_bytes(count)
            .saturating_mul(*sizes.get(key).ok_or_else(|| damaged("a storage has no type"))? as u64);
        let start = file.stream_position()?;
        if size > length.saturating_sub(start) {
            return Err(damaged("its tensors end early"));
        }
        places.insert(key, (start, size));
        file.seek(SeekFrom::Start(start + size))?;
    }
    gather(&pickle, &mut |dtype, view| {
        let &(start, size) = places.get(view.storage.key).ok_or_else(|| damaged("a tensor has no data"))?;
        file.seek(SeekFrom::Start(start))?;
        view.read(dtype, &mut file, size)
    })
}
