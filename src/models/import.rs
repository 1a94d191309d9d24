//! Published weights, in their authors' layouts.

use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::networks::{AGE_ENCODER, HEAD};
use super::{AgeUse, Architecture, Description, ModelFile, Output, Source, Training, Weights, Wide, torch};
use crate::base::{Error, InFile, Result};
use crate::fail;

pub const LIU_RELEASED_NAME: &str = "age_expansion_8_model_low_loss.pth.tar";
/// The SHA-256 of Qiu et al.'s ten files end to end: each fold in turn, its backbone and then its head.
const QIU_RELEASED_DIGEST: &str = "6d0ef13e13f3dd615a667357d281ac4eea627339174511653c388b8174a05aa5";

const LIU_RELEASED_DATA: &str = "named like Liu et al.'s release, which was trained on ADNI, but not verified";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Release {
    Qiu,
    Liu,
}

fn qiu_description() -> Result<Description> {
    Ok(serde_json::from_str(include_str!("../../assets/qiu2022.json")).map_err(std::io::Error::from)?)
}

impl Description {
    /// Whose published model it describes, if anyone's.
    pub fn release(&self) -> Option<Release> {
        let is_qius = qiu_description()
            .is_ok_and(|qius| (qius.architecture, qius.training) == (self.architecture.clone(), self.training.clone()));
        if is_qius { Some(Release::Qiu) } else { (self.training.data == LIU_RELEASED_DATA).then_some(Release::Liu) }
    }
}

pub(super) fn file_name(path: &Path) -> String {
    path.canonicalize().ok().and_then(|path| Some(path.file_name()?.to_string_lossy().into())).unwrap_or_default()
}

/// Our name for a tensor of Liu's. One of the trunk that is unknown keeps its name, so that it is refused:
/// it would be a layer that this network lacks.
fn from_liu(name: &str) -> Option<String> {
    let (layer, part) = name.rsplit_once('.')?;
    let layers = [
        ("conv.conv0_s1", "block1.conv"),
        ("conv.conv1_s1", "block2.conv"),
        ("conv.conv2_s1", "block3.conv"),
        ("conv.conv3_s1", "block4.conv"),
        ("age_encoder.fc6.fc6_s1", AGE_ENCODER[0]),
        ("age_encoder.fc6.lrn0_s1", AGE_ENCODER[1]),
        ("age_encoder.fc6.fc6_s3", AGE_ENCODER[2]),
        ("fc6.fc6_s1", HEAD[0]),
        ("classifier.LinearClassifier", HEAD[1]),
        ("classifier.LinearClassifier2", HEAD[2]),
    ];
    match layers.into_iter().find(|(theirs, _)| layer.ends_with(theirs)) {
        Some((_, ours)) => Some(format!("{ours}.{part}")),
        None => name.contains("image_embedding_model.conv.").then(|| name.into()),
    }
}

pub fn liu(path: &Path) -> Result<ModelFile> {
    let weights = torch::read(path, from_liu)?;
    let rows = |name: &str| weights.get(name).and_then(|tensor| tensor.dims().first().copied());
    let (Some(channels), Some(classes)) = (rows("block1.conv.weight"), rows(&format!("{}.weight", HEAD[2]))) else {
        fail!(
            "this checkpoint is not in the layout of Liu et al.'s wide CNN; for Qiu et al.'s weights, give their whole folder"
        );
    };
    let age_encoding = rows(&format!("{}.weight", AGE_ENCODER[0])).is_some();
    let architecture = Architecture::WideCnn(Wide { width: channels / 4, age_encoding, ..Wide::default() });
    // Only for three classes is the authors' order known.
    let numbered: Vec<String> = (0..classes.min(100)).map(|class| format!("class{class}")).collect();
    let names = if classes == 3 { vec!["CN", "MCI", "AD"] } else { numbered.iter().map(String::as_str).collect() };
    let name = file_name(path);
    let training = Training { source: Source::Unknown, data: "a PyTorch checkpoint does not record it".into() };
    let mut description = Description::new(&name, architecture, Output::classes(&names), training);
    description.age = if age_encoding { AgeUse::IfGiven } else { AgeUse::Unused };
    if name == LIU_RELEASED_NAME && age_encoding {
        description.age = AgeUse::Required;
        description.training.data = LIU_RELEASED_DATA.into();
    }
    ModelFile::new(description, weights)
}

pub(super) fn entries_named(folder: &Path, start: &str) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<PathBuf> = entries
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(start))
        .map(|entry| entry.path())
        .collect();
    paths.sort();
    paths
}

/// The folds' folders, in `folder` or in its `checkpoint_dir` as the authors' repository has them.
pub fn qiu_folds(folder: &Path) -> Option<Vec<PathBuf>> {
    let folds_in = |folder: PathBuf| {
        entries_named(&folder, "CNN_baseline_new_cross").into_iter().filter(|path| path.is_dir()).collect::<Vec<_>>()
    };
    [folder.to_owned(), folder.join("checkpoint_dir")].map(folds_in).into_iter().find(|folds| !folds.is_empty())
}

pub fn qiu(folder: &Path) -> Result<ModelFile> {
    let Some(folds) = qiu_folds(folder) else {
        fail!("this folder holds no model: Qiu et al.'s weights are in folders named CNN_baseline_new_cross0 to 4");
    };
    let output = Output::Score { name: "score".into(), cut: None, references: Vec::new() };
    let training = Training {
        source: Source::Unknown,
        data: "laid out like Qiu et al.'s weights, but not their five released folds".into(),
    };
    let mut description = Description {
        folds: folds.len(),
        ..Description::new(&file_name(folder), Architecture::Qiu {}, output, training)
    };
    let (mut weights, mut digest) = (Weights::new(), Sha256::new());
    for (fold, prefix) in folds.iter().zip(description.prefixes()) {
        for start in ["backbone_", "COG_"] {
            let files: Vec<PathBuf> = entries_named(fold, start)
                .into_iter()
                .filter(|path| path.extension().is_some_and(|end| end == "pth"))
                .collect();
            let [file] = files.as_slice() else {
                return Err(Error::File {
                    path: fold.clone(),
                    cause: format!("it must hold one {start}*.pth, and holds {}", files.len()),
                });
            };
            let rename = |name: &str| {
                name.replace(".BN.", ".norm.").replace("dense1.1", "head.hidden").replace("dense2.2", "head.out")
            };
            weights.extend(torch::read(file, |name| Some(format!("{prefix}{}", rename(name)))).in_file(file)?);
            digest.update(std::fs::read(file).in_file(file)?);
        }
    }
    if crate::base::hex(&digest.finalize()) == QIU_RELEASED_DIGEST {
        description = qiu_description()?;
    }
    ModelFile::new(description, weights)
}
