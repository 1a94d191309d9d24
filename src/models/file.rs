//! Sulcus's own model file: safetensors, with the description in its metadata.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Seek, Write};
use std::path::Path;

use candle_core::{DType, Device, Tensor};

use super::layer::{AGE_ROWS, age_share};
use super::networks::{AGE_OFFSETS, EMBEDDING, FOLDED_HEAD, HEAD, age_encoder};
use super::{
    Architecture, Description, FORMAT_VERSION, Mode, Network, Output, Pass, Source, Training, Weights, Wide,
    tensor_file, weights,
};
use crate::base::{Error, InFile, Progress, Result, write_durably};
use crate::fail;

const METADATA_KEY: &str = "sulcus";
/// The metadata key of a [`Resumption`]'s text, and what the names of its tensors start with.
const RESUMPTION_KEY: &str = "resumption.";

/// A model as it is stored: a description and weights that fit it.
#[derive(Clone, Debug)]
pub struct ModelFile {
    pub description: Description,
    pub weights: Weights,
}

/// What training needs beside a model to go on from it. Everything else passes over it.
#[derive(Clone, Debug, Default)]
pub struct Resumption {
    pub text: String,
    pub tensors: Weights,
}

impl Resumption {
    /// Without reading any tensor.
    pub fn text_in(path: &Path) -> Result<String> {
        let text = |metadata: &HashMap<_, String>| Ok(metadata.get(RESUMPTION_KEY).cloned().unwrap_or_default());
        tensor_file::read(File::open(path).in_file(path)?, |_| false, text).map(|(text, _)| text).in_file(path)
    }
}

/// Safetensors starts with the length of a JSON object, and then that object.
pub fn recognises(path: &Path) -> bool {
    let mut start = [0; 10];
    File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && matches!(start, [.., 0, 0, 0, 0, b'{', b'"'])
}

fn parse_description(text: &str) -> Result<Description> {
    let invalid = |error| Error::Failed(format!("its description is not valid: {error}"));
    let value: serde_json::Value = serde_json::from_str(text).map_err(invalid)?;
    crate::base::check_version("model format", value["version"].as_u64(), FORMAT_VERSION.into())?;
    // Each format only adds to the one before, and what it adds has defaults.
    Ok(Description { version: FORMAT_VERSION, ..serde_json::from_value(value).map_err(invalid)? })
}

/// The description, and a [`Resumption`]'s text.
fn understand(metadata: &HashMap<String, String>) -> Result<(Description, Option<String>)> {
    match metadata.get(METADATA_KEY) {
        Some(text) => Ok((parse_description(text)?, metadata.get(RESUMPTION_KEY).cloned())),
        None => fail!("this safetensors file has no Sulcus description, so its network and recipe are unknown"),
    }
}

fn open(path: &Path) -> Result<File> {
    if !recognises(path) {
        fail!("this is not a Sulcus model file or a PyTorch checkpoint");
    }
    Ok(File::open(path)?)
}

impl ModelFile {
    pub fn new(description: Description, weights: Weights) -> Result<Self> {
        description.validate()?;
        weights::check(&description.layers()?, &description.prefixes(), &weights)?;
        Ok(Self { description, weights })
    }

    /// Random weights, and the classes of the architecture's paper.
    pub fn untrained(name: &str, architecture: Architecture, seed: u64) -> Result<Self> {
        let classes: &[&str] = if architecture.is_lius() { &["CN", "MCI", "AD"] } else { &["CN", "AD"] };
        let training = Training { source: Source::Untrained, data: String::new() };
        let description = Description::new(name, architecture, Output::classes(classes), training);
        let weights = super::random_weights(&description.layers()?, seed)?;
        Self::new(description, weights)
    }

    pub(super) fn read(path: &Path) -> Result<Self> {
        Self::read_from(open(path)?)
    }

    pub(super) fn read_from(source: impl Read + Seek) -> Result<Self> {
        Ok(Self::read_parts(source, false)?.0)
    }

    pub fn read_resumable(path: &Path) -> Result<(Self, Resumption)> {
        open(path).and_then(|file| Self::read_parts(file, true)).in_file(path)
    }

    /// Without reading any tensor.
    pub fn description_in(path: &Path) -> Result<Description> {
        open(path).and_then(Self::description_from)
    }

    pub(super) fn description_from(source: impl Read + Seek) -> Result<Description> {
        Ok(tensor_file::read(source, |_| false, understand)?.0.0)
    }

    fn read_parts(source: impl Read + Seek, resumable: bool) -> Result<(Self, Resumption)> {
        let (metadata, mut weights) =
            tensor_file::read(source, |name| resumable || !name.starts_with(RESUMPTION_KEY), understand)?;
        let tensors = weights.extract_if(.., |name, _| name.starts_with(RESUMPTION_KEY));
        let tensors = tensors.map(|(name, tensor)| (name[RESUMPTION_KEY.len()..].into(), tensor)).collect();
        Ok((Self::new(metadata.0, weights)?, Resumption { text: metadata.1.unwrap_or_default(), tensors }))
    }

    /// With `half`, matrices and kernels are stored in f16. The small tensors stay f32, whose range they may need.
    pub fn write(&self, path: &Path, half: bool) -> Result<()> {
        write_durably(path, |out| self.write_to(out, half, None))
    }

    pub fn write_to(&self, out: &mut dyn Write, half: bool, resumption: Option<&Resumption>) -> Result<()> {
        let largest = half::f16::MAX.to_f32();
        let stored = |(name, tensor): (&String, &Tensor)| -> Result<(String, Tensor)> {
            let narrow = half && tensor.rank() > 1 && crate::ops::all_within(tensor, -largest..=largest)?;
            Ok((name.clone(), if narrow { tensor.to_dtype(DType::F16)? } else { tensor.clone() }))
        };
        let mut tensors = self.weights.iter().map(stored).collect::<Result<Weights>>()?;
        let mut metadata =
            vec![(METADATA_KEY, serde_json::to_string(&self.description).map_err(std::io::Error::from)?)];
        if let Some(Resumption { text, tensors: more }) = resumption {
            metadata.push((RESUMPTION_KEY, text.clone()));
            tensors.extend(more.iter().map(|(name, tensor)| (format!("{RESUMPTION_KEY}{name}"), tensor.clone())));
        }
        tensor_file::write(out, &metadata, &tensors)
    }

    /// The same function with a wide CNN's three linear layers multiplied into one, and its age encoder tabulated.
    pub fn folded(mut self) -> Result<Self> {
        let prefixes = self.description.prefixes();
        let Architecture::WideCnn(Wide { age_encoding, age_concatenated, folded_head: folded @ false, .. }) =
            &mut self.description.architecture
        else {
            return Ok(self);
        };
        *folded = true;
        for prefix in prefixes {
            // What each age adds to the hidden layer's input, and at which of its features.
            let ages = age_encoding.then(|| -> Result<(Tensor, usize)> {
                if *age_concatenated {
                    let shares = Tensor::from_iter((0..AGE_ROWS as u32).map(age_share), &Device::Cpu)?;
                    return Ok((shares.unsqueeze(1)?, EMBEDDING));
                }
                let (encoder, progress) = (Network::new(&age_encoder(), &self.weights, &prefix)?, Progress::default());
                Ok((encoder.forward(&super::age_table()?, &Pass::new(Mode::Score, None, &progress))?.0, 0))
            });
            let ages = ages.transpose()?;
            let [embed, hidden, out] = HEAD
                .map(|layer| ["weight", "bias"].map(|part| self.weights[&format!("{prefix}{layer}.{part}")].clone()));
            self.weights
                .retain(|name, _| !["head.", "age."].iter().any(|part| name.starts_with(&format!("{prefix}{part}"))));

            let after_age = out[0].matmul(&hidden[0])?;
            let after_embed = after_age.narrow(1, 0, EMBEDDING)?.contiguous()?;
            let applied = |matrix: &Tensor, bias: &Tensor| matrix.matmul(&bias.unsqueeze(1)?)?.squeeze(1);
            let bias = ((applied(&after_embed, &embed[1])? + applied(&out[0], &hidden[1])?)? + &out[1])?;
            self.weights.insert(format!("{prefix}{FOLDED_HEAD}.weight"), after_embed.matmul(&embed[0])?);
            self.weights.insert(format!("{prefix}{FOLDED_HEAD}.bias"), bias);
            if let Some((ages, first)) = ages {
                let offsets = ages.matmul(&after_age.narrow(1, first, ages.dim(1)?)?.t()?.contiguous()?)?;
                self.weights.insert(format!("{prefix}{AGE_OFFSETS}.weight"), offsets);
            }
        }
        Ok(self)
    }
}
