//! An architecture as a user asks for it: a name, and whatever differs from its paper.

use serde::{Deserialize, Serialize};

use super::{Architecture, Normalisation, Stem, Wide};
use crate::base::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum AgeEncoding {
    Off,
    Sinusoid,
    Concatenated,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Variation {
    pub arch: String,
    pub width: Option<usize>,
    pub norm: Option<Normalisation>,
    pub first_kernel: Option<usize>,
    pub added_blocks: Option<usize>,
    pub age: Option<AgeEncoding>,
    pub stem: Option<Stem>,
    pub attends: Option<Vec<usize>>,
}

impl Variation {
    pub const NAMES: [&str; 7] = ["wide-cnn", "alexnet", "vgg", "resnet18", "resnet34", "resattnet18", "resattnet34"];

    pub fn new(arch: &str, width: Option<usize>) -> Self {
        Self { arch: arch.into(), width, ..Self::default() }
    }

    /// What is not given is as in the paper. A choice that the architecture does not have is an error.
    pub fn architecture(&self) -> Result<Architecture> {
        let mut rest = self.clone();
        let (width, depth) = (self.width.unwrap_or(64), if self.arch.ends_with("34") { 34 } else { 18 });
        let mut norm = |usual| rest.norm.take().unwrap_or(usual);
        let architecture = match self.arch.as_str() {
            "wide-cnn" => {
                let (usual, age) = (Wide::default(), rest.age.take().unwrap_or(AgeEncoding::Off));
                Architecture::WideCnn(Wide {
                    width: self.width.unwrap_or(usual.width),
                    age_encoding: age != AgeEncoding::Off,
                    age_concatenated: age == AgeEncoding::Concatenated,
                    norm: norm(usual.norm),
                    first_kernel: rest.first_kernel.take().unwrap_or(usual.first_kernel),
                    added_blocks: rest.added_blocks.take().unwrap_or(usual.added_blocks),
                    ..usual
                })
            }
            "alexnet" => Architecture::Alexnet { width, norm: norm(Normalisation::Batch) },
            "vgg" => Architecture::Vgg { width, norm: norm(Normalisation::Batch) },
            "resnet18" | "resnet34" => {
                let stem = rest.stem.take().unwrap_or(Stem::K7);
                Architecture::Resnet { depth, width, norm: norm(Normalisation::Batch), stem }
            }
            "resattnet18" | "resattnet34" => {
                rest.norm.take_if(|norm| *norm == Normalisation::Batch);
                Architecture::Resattnet { depth, width, attends: rest.attends.take().unwrap_or(vec![3, 4]) }
            }
            other => {
                return Err(Error::Usage(format!("{other} is no architecture; there are {}", Self::NAMES.join(", "))));
            }
        };
        let unused = [
            ("norm", rest.norm.is_some()),
            ("first_kernel", rest.first_kernel.is_some()),
            ("added_blocks", rest.added_blocks.is_some_and(|count| count > 0)),
            ("age", rest.age.is_some_and(|age| age != AgeEncoding::Off)),
            ("stem", rest.stem.is_some()),
            ("attends", rest.attends.is_some()),
        ];
        match unused.into_iter().find(|&(_, given)| given) {
            Some((name, _)) => Err(Error::Usage(format!("{} has no choice of network.{name}", self.arch))),
            None => Ok(architecture),
        }
    }
}
