//! Safetensors, straight between the file and each tensor. The library's own functions hold a second copy of all.

use std::collections::HashMap;
use std::io::{Read, Seek, SeekFrom, Write};

use candle_core::{DType, Device, Tensor};
use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};

use super::Weights;
use crate::base::{Error, Result};
use crate::fail;
use crate::ops::with_floats;

const _: () = assert!(cfg!(target_endian = "little"), "safetensors are little-endian, and are copied as they are");
const LONGEST_HEADER: u64 = 100 << 20;

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::Failed(format!("the model file is damaged or cut short ({cause})"))
}

fn read_tensor(file: &mut impl Read, name: &str, info: &TensorInfo) -> Result<Tensor> {
    let bytes = info.data_offsets.1 - info.data_offsets.0;
    if info.dtype == Dtype::F32 {
        let mut values = vec![0f32; bytes / 4];
        file.read_exact(bytemuck::cast_slice_mut(&mut values))?;
        return Ok(Tensor::from_vec(values, info.shape.as_slice(), &Device::Cpu)?);
    }
    let Some(kind) = DType::try_from(info.dtype).ok().filter(DType::is_float) else {
        fail!("the tensor {name} holds {:?}, and weights must be floating point", info.dtype);
    };
    let mut values = vec![0; bytes];
    file.read_exact(&mut values)?;
    Ok(Tensor::from_raw_buffer(&values, kind, &info.shape, &Device::Cpu)?.to_dtype(DType::F32)?)
}

/// What `understand` makes of the metadata, and then the `wanted` tensors in `f32`. It is all read through one handle,
/// since training may replace a file at any moment.
pub fn read<T>(
    mut file: impl Read + Seek,
    wanted: impl Fn(&str) -> bool,
    understand: impl FnOnce(&HashMap<String, String>) -> Result<T>,
) -> Result<(T, Weights)> {
    let mut length = [0; 8];
    file.read_exact(&mut length)?;
    let length = u64::from_le_bytes(length);
    let mut text = Vec::new();
    file.by_ref().take(length.min(LONGEST_HEADER)).read_to_end(&mut text)?;
    let header: Metadata = serde_json::from_slice(&text).map_err(damaged)?;
    if Some(file.seek(SeekFrom::End(0))?) != (length + 8).checked_add(header.data_len() as u64) {
        return Err(damaged("its length is not what its header gives"));
    }
    let understood = understand(&header.metadata().clone().unwrap_or_default())?;
    let mut weights = Weights::new();
    for (name, info) in header.tensors().into_iter().filter(|(name, _)| wanted(name)) {
        file.seek(SeekFrom::Start(8 + length + info.data_offsets.0 as u64))?;
        let tensor = read_tensor(&mut file, &name, info)?;
        weights.insert(name, tensor);
    }
    Ok((understood, weights))
}

/// The tensors are `f32` or `f16`. The same content gives the same bytes.
pub fn write(out: &mut dyn Write, metadata: &[(&str, String)], tensors: &Weights) -> Result<()> {
    // The wider type first, so that every tensor is aligned.
    let mut tensors: Vec<_> = tensors.iter().collect();
    tensors.sort_by_key(|(_, tensor)| tensor.dtype() != DType::F32);
    let texts = metadata.iter().map(|(key, text)| (*key, text.as_str())).collect();
    let (mut header, mut end) = (serde_json::Map::from_iter([("__metadata__".into(), texts)]), 0);
    for (name, tensor) in &tensors {
        let data_offsets = (end, end + tensor.elem_count() * tensor.dtype().size_in_bytes());
        let info = TensorInfo { dtype: tensor.dtype().into(), shape: tensor.dims().to_vec(), data_offsets };
        header.insert(name.to_string(), serde_json::to_value(info).map_err(std::io::Error::from)?);
        end = data_offsets.1;
    }
    let mut text = serde_json::Value::Object(header).to_string().into_bytes();
    text.resize(text.len().next_multiple_of(8), b' ');
    out.write_all(&(text.len() as u64).to_le_bytes())?;
    out.write_all(&text)?;
    for (_, tensor) in tensors {
        match tensor.dtype() {
            DType::F32 => with_floats(tensor, |values| out.write_all(bytemuck::cast_slice(values)))??,
            _ => out.write_all(bytemuck::cast_slice(&tensor.flatten_all()?.to_vec1::<half::f16>()?))?,
        }
    }
    Ok(())
}
