//! Every setting of one training, as `config.toml` holds it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::anatomy::{Recipe, Registration, Scaling, Skull};
use crate::base::{Error, Result};
use crate::cohort::{Options, Part, SplitOptions};
use crate::models::Variation;

pub const RUN_VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    pub version: u32,
    pub preset: String,
    pub seed: u64,
    #[serde(default)]
    pub data: Options,
    /// Cohorts that are only tested on.
    #[serde(default)]
    pub external: BTreeMap<String, Options>,
    #[serde(default)]
    pub split: SplitOptions,
    pub network: Variation,
    pub recipe: RecipeSettings,
    pub training: Schedule,
}

/// A named recipe, and what differs from it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RecipeSettings {
    pub name: String,
    pub voxel_size: Option<f64>,
    pub registration: Option<Registration>,
    pub skull: Option<Skull>,
    pub bias_corrected: Option<bool>,
    pub scaling: Option<Scaling>,
    pub crop: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Optimizer {
    Sgd,
    Adam,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Precision {
    #[default]
    F32,
    /// Convolutions in bfloat16, on a device that has them.
    Mixed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "true, false, or a list with a number for each class")]
pub enum ClassWeights {
    /// Whether each class counts as much as every other, however few its scans.
    Balanced(bool),
    Given(Vec<f64>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Schedule {
    pub optimizer: Optimizer,
    pub learning_rate: f64,
    /// The rate falls to this along half a cosine, over all the epochs.
    pub final_learning_rate: Option<f64>,
    pub momentum: f64,
    pub weight_decay: f64,
    pub batch_size: usize,
    pub epochs: usize,
    /// Only ends the run early: the steps before it are the same.
    pub max_steps: Option<usize>,
    pub class_weights: ClassWeights,
    /// The largest sigma of the random blur, in voxels.
    pub blur: f64,
    /// The farthest that the crop moves from its place, in voxels.
    pub shift: usize,
    pub shuffle: bool,
    #[serde(default)]
    pub precision: Precision,
    /// A model whose weights are the first ones.
    pub start_from: Option<PathBuf>,
    /// Where prepared scans are kept, if not in the run's folder.
    pub cache: Option<PathBuf>,
}

impl RecipeSettings {
    pub fn recipe(&self) -> Result<Recipe> {
        let Some(named) = Recipe::named(&self.name) else {
            return Err(Error::Usage(format!("recipe.name is one of {}, not {}", Recipe::NAMES.join(", "), self.name)));
        };
        let sized = self.voxel_size.map_or(named.clone(), |size| named.with_voxel_size(size));
        let mut recipe = Recipe {
            registration: self.registration.unwrap_or(named.registration),
            skull: self.skull.unwrap_or(named.skull),
            bias_corrected: self.bias_corrected.unwrap_or(named.bias_corrected),
            scaling: self.scaling.unwrap_or(named.scaling),
            crop: sized.crop.filter(|_| self.crop != Some(false)),
            ..sized
        };
        if recipe != named {
            recipe.name = format!("changed {}", named.name);
        }
        Ok(recipe)
    }
}

impl Settings {
    pub fn validate(&self) -> Result<()> {
        let Self { training, split, .. } = self;
        let is_rate = |rate: f64| (0.0..=f64::from(f32::MAX)).contains(&rate);
        let is_taken =
            |name: &String| name.is_empty() || Part::ALL.iter().any(|part| name.eq_ignore_ascii_case(part.name()));
        let rules = [
            ("training.learning_rate", "above 0", training.learning_rate > 0.0 && is_rate(training.learning_rate)),
            ("training.final_learning_rate", "0 or more", training.final_learning_rate.is_none_or(is_rate)),
            ("training.momentum", "from 0 to under 1", (0.0..1.0).contains(&training.momentum)),
            ("training.momentum", "0 with Adam", training.momentum == 0.0 || training.optimizer == Optimizer::Sgd),
            ("training.weight_decay", "0 or more", is_rate(training.weight_decay)),
            ("training.batch_size", "from 1 to 1000000", (1..=1_000_000).contains(&training.batch_size)),
            ("training.epochs", "from 1 to 1000000", (1..=1_000_000).contains(&training.epochs)),
            ("training.max_steps", "1 or more", training.max_steps != Some(0)),
            ("training.blur", "from 0 to 10", (0.0..=10.0).contains(&training.blur)),
            ("training.shift", "at most 512", training.shift <= 512),
            (
                "recipe.voxel_size",
                "from 0.5 to 16",
                self.recipe.voxel_size.is_none_or(|size| (0.5..=16.0).contains(&size)),
            ),
            ("an external set's name", "other than train, validation or test", !self.external.keys().any(is_taken)),
            ("split.folds", "from 1 to 100", (1..=100).contains(&split.folds)),
            ("split.fraction", "above 0 and at most 1", split.fraction > 0.0 && split.fraction <= 1.0),
            (
                "split.shares",
                "three numbers, the first two above 0",
                split.shares.into_iter().all(is_rate) && split.shares[0] > 0.0 && split.shares[1] > 0.0,
            ),
        ];
        match rules.into_iter().find(|&(.., holds)| !holds) {
            Some((name, rule, _)) => Err(Error::Usage(format!("{name} must be {rule}"))),
            None => Ok(()),
        }
    }
}

impl Schedule {
    /// For the step after `done` of the `all` that the epochs hold.
    pub fn rate(&self, done: usize, all: usize) -> f64 {
        let last = self.final_learning_rate.unwrap_or(self.learning_rate);
        let angle = std::f64::consts::PI * done as f64 / (all - 1).max(1) as f64;
        last + (self.learning_rate - last) * (1.0 + angle.cos()) / 2.0
    }
}
