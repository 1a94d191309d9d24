//! Sulcus's own model file: safetensors, with the description in its metadata.

use std::io::Read;
use std::path::Path;

use candle_core::safetensors::Load;
use candle_core::{DType, Device, Tensor};
use safetensors::SafeTensors;

use super::networks::{AGE_OFFSETS, FOLDED_HEAD, HEAD, age_encoder};
use super::{
    Architecture, Description, FORMAT_VERSION, Mode, Network, Output, Pass, Source, Training, Weights, weights,
};
use crate::base::{Error, Progress, Result, write_atomically};
use crate::fail;

const METADATA_KEY: &str = "sulcus";

/// A model as it is stored: a description and weights that fit it.
#[derive(Clone, Debug)]
pub struct ModelFile {
    pub description: Description,
    pub weights: Weights,
}

/// Safetensors starts with the length of a JSON object, and then that object.
pub fn recognises(path: &Path) -> bool {
    let mut start = [0; 10];
    std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && matches!(start, [.., 0, 0, 0, 0, b'{', b'"'])
}

fn damaged(error: impl std::fmt::Display) -> Error {
    Error::Failed(format!("the model file is damaged or cut short ({error})"))
}

fn parse_description(text: &str) -> Result<Description> {
    let invalid = |error| Error::Failed(format!("its description is not valid: {error}"));
    let value: serde_json::Value = serde_json::from_str(text).map_err(invalid)?;
    match value["version"].as_u64() {
        Some(version) if version > FORMAT_VERSION.into() => {
            fail!(
                "it is in model format {version}, and this Sulcus reads up to {FORMAT_VERSION}; a newer release opens it"
            )
        }
        _ => serde_json::from_value(value).map_err(invalid),
    }
}

impl ModelFile {
    pub fn new(description: Description, weights: Weights) -> Result<Self> {
        description.validate()?;
        weights::check(&description.layers()?, &description.prefixes(), &weights)?;
        Ok(Self { description, weights })
    }

    /// Random weights, and the classes of the architecture's paper.
    pub fn untrained(name: &str, architecture: Architecture, seed: u64) -> Result<Self> {
        let classes: &[&str] =
            if matches!(architecture, Architecture::WideCnn { .. }) { &["CN", "MCI", "AD"] } else { &["CN", "AD"] };
        let training = Training { source: Source::Untrained, data: String::new() };
        let description = Description::new(name, architecture, Output::classes(classes), training);
        let weights = super::random_weights(&description.layers()?, seed)?;
        Self::new(description, weights)
    }

    pub(super) fn read(path: &Path) -> Result<Self> {
        if !recognises(path) {
            fail!("this is not a Sulcus model file or a PyTorch checkpoint");
        }
        let bytes = std::fs::read(path)?;
        let (_, header) = SafeTensors::read_metadata(&bytes).map_err(damaged)?;
        let Some(text) = header.metadata().as_ref().and_then(|metadata| metadata.get(METADATA_KEY)) else {
            fail!("this safetensors file has no Sulcus description, so its network and recipe are unknown");
        };
        let description = parse_description(text)?;
        let mut weights = Weights::new();
        for (name, view) in SafeTensors::deserialize(&bytes).map_err(damaged)?.iter() {
            let tensor = view.load(&Device::Cpu)?;
            if !tensor.dtype().is_float() {
                fail!("the tensor {name} holds {:?}, and weights must be floating point", tensor.dtype());
            }
            weights.insert(name.into(), tensor.to_dtype(DType::F32)?);
        }
        Self::new(description, weights)
    }

    /// With `half`, matrices and kernels are stored in f16. The small tensors stay f32, whose range they may need.
    pub fn write(&self, path: &Path, half: bool) -> Result<()> {
        write_atomically(path, |out| {
            let largest = half::f16::MAX.to_f32();
            let stored = |(name, tensor): (&String, &Tensor)| -> Result<(String, Tensor)> {
                let narrow = half && tensor.rank() > 1 && crate::ops::all_within(tensor, -largest..=largest)?;
                Ok((name.clone(), if narrow { tensor.to_dtype(DType::F16)? } else { tensor.clone() }))
            };
            let tensors = self.weights.iter().map(stored).collect::<Result<Vec<_>>>()?;
            let text = serde_json::to_string(&self.description).map_err(std::io::Error::from)?;
            let bytes = safetensors::serialize(tensors, Some([(METADATA_KEY.into(), text)].into()))
                .map_err(std::io::Error::other)?;
            Ok(out.write_all(&bytes)?)
        })
    }

    /// The same function with a wide CNN's three linear layers multiplied into one, and its age encoder tabulated.
    pub fn folded(mut self) -> Result<Self> {
        let prefixes = self.description.prefixes();
        let Architecture::WideCnn { age_encoding, folded_head: folded @ false, .. } =
            &mut self.description.architecture
        else {
            return Ok(self);
        };
        *folded = true;
        for prefix in prefixes {
            let ages = age_encoding.then(|| -> Result<Tensor> {
                let pass = Pass { mode: Mode::Score, ages: None, progress: &Progress::default() };
                Ok(Network::new(&age_encoder(), &self.weights, &prefix)?
                    .forward(&super::age_table(&Device::Cpu)?, &pass)?
                    .0)
            });
            let ages = ages.transpose()?;
            let [embed, hidden, out] = HEAD
                .map(|layer| ["weight", "bias"].map(|part| self.weights[&format!("{prefix}{layer}.{part}")].clone()));
            self.weights
                .retain(|name, _| !["head.", "age."].iter().any(|part| name.starts_with(&format!("{prefix}{part}"))));

            let after_embed = out[0].matmul(&hidden[0])?;
            let applied = |matrix: &Tensor, bias: &Tensor| matrix.matmul(&bias.unsqueeze(1)?)?.squeeze(1);
            let bias = ((applied(&after_embed, &embed[1])? + applied(&out[0], &hidden[1])?)? + &out[1])?;
            self.weights.insert(format!("{prefix}{FOLDED_HEAD}.weight"), after_embed.matmul(&embed[0])?);
            self.weights.insert(format!("{prefix}{FOLDED_HEAD}.bias"), bias);
            if let Some(ages) = ages {
                self.weights.insert(format!("{prefix}{AGE_OFFSETS}.weight"), ages.matmul(&after_embed.t()?)?);
            }
        }
        Ok(self)
    }
}
