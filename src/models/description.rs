//! What a model says about itself. `docs/models.md` is the format's reference.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Architecture, Layer, Seen};
use crate::anatomy::Recipe;
use crate::base::Result;
use crate::fail;

pub const FORMAT_VERSION: u32 = 4;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Description {
    pub version: u32,
    pub name: String,
    pub architecture: Architecture,
    /// Networks whose outputs are averaged.
    pub folds: usize,
    pub recipe: Recipe,
    pub output: Output,
    pub age: AgeUse,
    pub training: Training,
    /// How it scored, in sentences.
    #[serde(default)]
    pub performance: Vec<String>,
    /// What a reader of its result should know.
    #[serde(default)]
    pub notes: Vec<String>,
    /// The top of the colour bar for each kind of map, the same for every scan.
    #[serde(default)]
    pub map_scales: BTreeMap<String, f32>,
    /// The map that is shown first, where that is not the architecture's usual one.
    #[serde(default)]
    pub default_map: Option<DefaultMap>,
    #[serde(default)]
    pub seen: Seen,
}

/// A method or a layer that this model does not have is passed over.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DefaultMap {
    pub method: String,
    pub layer: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case", deny_unknown_fields)]
pub enum Output {
    /// One logit a class. Maps explain `disease` unless another class is chosen.
    Classes { names: Vec<String>, disease: String },
    /// One number, which is no probability.
    Score { name: String, cut: Option<f32>, references: Vec<Reference> },
}

/// How a group of people scored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reference {
    pub set: String,
    pub group: String,
    pub count: usize,
    /// At 5, 25, 50, 75 and 95%.
    pub percentiles: [f32; 5],
    pub share_above_cut: Option<f32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum AgeUse {
    Unused,
    Required,
    /// It has age weights that may never have been trained, so only an age that the user gives is used.
    IfGiven,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Source {
    Patients,
    /// The user's own cohort, of which Sulcus knows only the size.
    Cohort,
    Simulated,
    Untrained,
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Training {
    pub source: Source,
    /// The data, as it reads after "Trained on".
    pub data: String,
}

impl Training {
    /// The line that stands beside every result.
    pub fn statement(&self) -> String {
        let detail = if self.data.is_empty() { String::new() } else { format!(" ({})", self.data) };
        match self.source {
            Source::Patients | Source::Cohort => format!("Trained on {}.", self.data),
            Source::Simulated => format!("Trained on simulated scans{detail}; not tested on patients."),
            Source::Untrained => "Untrained: its weights are random, and its results mean nothing.".into(),
            Source::Unknown => format!("Trained on unknown data{detail}."),
        }
    }
}

impl Output {
    pub fn classes(names: &[&str]) -> Self {
        let names: Vec<String> = names.iter().map(|&name| name.into()).collect();
        Self::Classes { disease: names.last().cloned().unwrap_or_default(), names }
    }

    /// One name for each output of the network.
    pub fn names(&self) -> &[String] {
        match self {
            Self::Classes { names, .. } => names,
            Self::Score { name, .. } => std::slice::from_ref(name),
        }
    }

    /// How many people with no impairment score above the cut.
    pub fn false_alarms(&self) -> Option<String> {
        let Self::Score { references, .. } = self else { return None };
        let normal = references.iter().filter(|reference| reference.group.eq_ignore_ascii_case("normal"));
        let shares: Vec<String> = normal
            .filter_map(|group| Some(format!("{:.0}% in {}", 100.0 * group.share_above_cut?, group.set)))
            .collect();
        (!shares.is_empty())
            .then(|| format!("Of people with normal cognition, {} score above the cut.", shares.join(" and ")))
    }

    /// The output that maps explain by default.
    pub fn disease(&self) -> &str {
        match self {
            Self::Classes { disease: name, .. } | Self::Score { name, .. } => name,
        }
    }
}

fn names_a_diagnosis(class: &str) -> bool {
    let class = class.to_lowercase();
    let is_acronym = |word: &str| ["ad", "mci", "pmci", "smci", "emci", "lmci"].contains(&word);
    class.split(|letter: char| !letter.is_alphanumeric()).any(is_acronym)
        || ["alzheimer", "dement", "impair"].iter().any(|stem| class.contains(stem))
}

impl Description {
    /// Its name, and what it was trained on.
    pub fn credit(&self) -> String {
        format!("Model: {}. {}", self.name, self.training.statement())
    }

    /// One network with its paper's recipe. If it has age weights, it needs the age.
    pub fn new(name: &str, architecture: Architecture, output: Output, training: Training) -> Self {
        Self {
            version: FORMAT_VERSION,
            name: name.into(),
            recipe: architecture.recipe(),
            age: if architecture.uses_age() { AgeUse::Required } else { AgeUse::Unused },
            architecture,
            folds: 1,
            output,
            training,
            performance: Vec::new(),
            notes: Vec::new(),
            map_scales: BTreeMap::new(),
            default_map: None,
            seen: Seen::default(),
        }
    }

    /// What stands before a class's name, where that alone could be taken for a diagnosis.
    pub fn finding(&self) -> Option<&'static str> {
        let is_grade = |name: &String| ["none", "mild", "marked"].contains(&name.as_str());
        (self.training.source == Source::Simulated && self.output.names().iter().all(is_grade))
            .then_some("Atrophy pattern")
    }

    pub fn layers(&self) -> Result<Vec<Layer>> {
        self.architecture.layers(self.recipe.input_grid().shape, self.output.names().len())
    }

    /// What each fold's tensor names start with.
    pub fn prefixes(&self) -> Vec<String> {
        (0..self.folds).map(|fold| if self.folds == 1 { String::new() } else { format!("fold{fold}.") }).collect()
    }

    pub fn validate(&self) -> Result<()> {
        self.recipe.validate()?;
        if !(1..=100).contains(&self.folds) {
            fail!("it has {} folds, and must have from 1 to 100", self.folds);
        }
        if let Output::Classes { names, disease } = &self.output {
            let distinct: std::collections::BTreeSet<String> = names.iter().map(|name| name.to_lowercase()).collect();
            if names.len() < 2 || distinct.len() < names.len() || !names.contains(disease) {
                fail!("it needs two or more distinct classes, with the disease among them");
            }
        }
        let diagnosis = self.output.names().iter().find(|name| names_a_diagnosis(name));
        if let (Source::Simulated, Some(name)) = (self.training.source, diagnosis) {
            fail!("it was trained on simulated scans, so it may not name a diagnosis such as {name}");
        }
        if matches!(self.training.source, Source::Patients | Source::Cohort) && self.training.data.trim().is_empty() {
            fail!("it does not say which scans it was trained on");
        }
        if (self.age != AgeUse::Unused) != self.architecture.uses_age() {
            fail!("its use of age does not match its architecture");
        }
        if self.seen.lists.iter().any(|list| list.fold >= self.folds) {
            fail!("it lists the subjects of a fold that it does not have");
        }
        if !self.map_scales.values().all(|scale| scale.is_normal() && *scale > 0.0) {
            fail!("its map scales must be positive");
        }
        Ok(())
    }
}
