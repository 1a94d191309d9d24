//! A model that is ready to score.

use std::sync::{Arc, OnceLock};

use candle_core::Tensor;
use parking_lot::Mutex;

use super::{Description, Layer, Mode, ModelFile, Network, Output, Pass, Tap, Tape, Weights, held, taps};
use crate::base::{Error, Progress, Result, contain_panics, digest, first_largest, softmax};
use crate::fail;
use crate::ops::{Device, with_floats};
use crate::volume::Scaled;

pub struct Model {
    pub description: Description,
    pub taps: Vec<Tap>,
    layers: Vec<Layer>,
    weights: Weights,
    /// Its folds on each device that it has run on.
    placed: Mutex<Vec<(Device, Arc<[Network]>)>>,
}

/// What a model makes of one scan.
#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    Classes {
        label: String,
        logits: Vec<f32>,
        probabilities: Vec<f32>,
    },
    /// The label is "above" or "below" the model's cut, if it has one.
    Score {
        label: Option<&'static str>,
        score: f32,
        fold_scores: Vec<f32>,
    },
}

/// One forward pass of each fold.
struct Passes {
    device: Device,
    outputs: Vec<Vec<f32>>,
    tapes: Vec<Tape>,
}

pub struct Evaluation {
    pub answer: Answer,
    question: (Tensor, Option<u32>, Mode),
    passes: Passes,
    /// On the CPU, once a GPU has failed to go backward.
    repeated: OnceLock<Passes>,
    trouble: OnceLock<String>,
}

impl Evaluation {
    /// Where the answer was computed.
    pub fn device(&self) -> &Device {
        &self.passes.device
    }

    /// Each fold's logits, or its score.
    pub fn fold_outputs(&self) -> &[Vec<f32>] {
        &self.passes.outputs
    }

    /// What the network saw, with its last index fastest.
    pub fn input_values(&self) -> Result<Vec<f32>> {
        Ok(with_floats(&self.question.0, <[f32]>::to_vec)?)
    }

    /// The row of the age table that it was given.
    pub fn age(&self) -> Option<u32> {
        self.question.1
    }

    /// Why the CPU had to stand in, for the answer or for a map.
    pub fn trouble(&self) -> Option<&String> {
        self.trouble.get()
    }
}

impl Answer {
    pub fn label(&self) -> Option<&str> {
        match self {
            Self::Classes { label, .. } => Some(label),
            Self::Score { label, .. } => *label,
        }
    }

    /// From the outputs of each fold.
    pub fn new(output: &Output, folds: &[Vec<f32>]) -> Self {
        let means: Vec<f32> = (0..output.names().len())
            .map(|at| folds.iter().map(|fold| fold[at]).sum::<f32>() / folds.len() as f32)
            .collect();
        match output {
            Output::Score { cut, .. } => {
                let label = cut.map(|cut| if means[0] >= cut { "above" } else { "below" });
                Self::Score { label, score: means[0], fold_scores: folds.concat() }
            }
            Output::Classes { names, .. } => {
                let probabilities = softmax(&means).into_iter().map(|share| share as f32).collect();
                Self::Classes { label: names[first_largest(&means)].clone(), logits: means, probabilities }
            }
        }
    }
}

/// In the output of one layer.
const MOST_VALUES: f64 = 2e9;

impl Model {
    pub fn new(file: ModelFile) -> Result<Self> {
        let ModelFile { description, weights } = file.folded()?;
        let layers = description.layers()?;
        if super::Cost::of(&layers, description.recipe.input_grid().shape, 1)?.largest > MOST_VALUES {
            crate::fail!("one of its layers would need over 8 GB for a scan, which is the limit");
        }
        let taps = taps(&layers, description.recipe.input_grid().shape)?.0;
        Ok(Self { description, taps, layers, weights, placed: Mutex::default() })
    }

    /// The model that some of its folds make. It shares their weights.
    pub fn of_folds(&self, folds: &[usize]) -> Self {
        let (own, mut description, mut weights) =
            (self.description.prefixes(), self.description.clone(), Weights::new());
        let numbers: Vec<String> = folds.iter().map(|fold| (fold + 1).to_string()).collect();
        description.name = format!("{}, fold {}", description.name, numbers.join(" and "));
        (description.folds, description.seen) = (folds.len(), Default::default());
        for (&fold, prefix) in folds.iter().zip(description.prefixes()) {
            let renamed = |(name, tensor): (&String, &Tensor)| {
                Some((format!("{prefix}{}", name.strip_prefix(&own[fold])?), tensor.clone()))
            };
            weights.extend(self.weights.iter().filter_map(renamed));
        }
        Self { description, taps: self.taps.clone(), layers: self.layers.clone(), weights, placed: Mutex::default() }
    }

    /// The same for two models that give the same answers.
    pub fn digest(&self) -> Result<String> {
        let Description { architecture, recipe, output, age, .. } = &self.description;
        let mut parts = format!("{architecture:?} {recipe:?} {:?} {age:?}", output.names());
        for (name, tensor) in &self.weights {
            parts += name;
            parts += &with_floats(tensor, |values| digest(bytemuck::cast_slice::<f32, u8>(values)))?;
        }
        Ok(digest(parts))
    }

    /// Gives up its weights on any GPU, and the forms made of them. They are put back when they are next needed.
    pub fn vacate(&self) {
        self.placed.lock().retain(|(device, _)| !device.is_gpu());
    }

    /// `None` if a GPU has failed, whose trouble is then noted, so that the CPU takes over.
    fn attempt<T>(
        &self,
        device: &Device,
        trouble: &OnceLock<String>,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<Option<T>> {
        match device.run(|| if device.is_gpu() { contain_panics(work) } else { work() }) {
            Err(Error::Failed(cause)) if device.is_gpu() => {
                trouble.get_or_init(|| format!("{} failed, so the CPU was used: {cause}.", device.title()));
                // Whoever else uses the GPU may need what this attempt took.
                self.vacate();
                device.release().ok();
                Ok(None)
            }
            outcome => outcome.map(Some),
        }
    }

    fn networks(&self, device: &Device) -> Result<Arc<[Network]>> {
        let placed = || self.placed.lock();
        if let Some((_, networks)) = placed().iter().find(|(known, _)| known.is_same(device)) {
            return Ok(Arc::clone(networks));
        }
        let (weights, prefixes) = (held(&self.weights, device)?, self.description.prefixes());
        let networks =
            prefixes.iter().map(|prefix| Network::new(&self.layers, &weights, prefix)).collect::<Result<_>>()?;
        // Of two threads that made them at once, both use the first one's.
        let mut placed = placed();
        placed.push((device.clone(), Arc::clone(&networks)));
        Ok(placed.iter().find(|(known, _)| known.is_same(device)).map_or(networks, |(_, first)| Arc::clone(first)))
    }

    fn passes(
        &self,
        (x, age, mode): &(Tensor, Option<u32>, Mode),
        device: &Device,
        progress: &Progress,
    ) -> Result<Passes> {
        let (networks, x) = (self.networks(device)?, device.hold(x)?);
        let pass = Pass::new(*mode, age.as_ref().map(std::slice::from_ref), progress);
        let (mut outputs, mut tapes) = (Vec::new(), Vec::new());
        for network in networks.iter() {
            progress.advance(outputs.len() as f32 / networks.len() as f32)?;
            let (output, tape) = device.run(|| network.forward(&x, &pass))?;
            outputs.push(with_floats(&output, <[f32]>::to_vec)?);
            tapes.push(tape);
        }
        if !outputs.iter().flatten().all(|value| value.is_finite()) {
            fail!("the model {} gave a result that is not a number; its weights may be damaged", self.description.name);
        }
        Ok(Passes { device: device.clone(), outputs, tapes })
    }

    /// Scores a recipe's network input, on the CPU if `device` fails. `age` is a row of the age table.
    pub fn evaluate<'a>(
        &self,
        input: impl Into<Scaled<'a>>,
        age: Option<u32>,
        mode: Mode,
        device: &Device,
        progress: &Progress,
    ) -> Result<Evaluation> {
        let input = input.into();
        let [a, b, c] = input.grid.shape;
        let x = Tensor::from_vec(input.transposed(), (1, a, b, c, 1), &candle_core::Device::Cpu)?;
        let (question, trouble) = ((x, age, mode), OnceLock::new());
        let passes = self.attempt(device, &trouble, || self.passes(&question, device, progress))?;
        let passes = passes.map_or_else(|| self.passes(&question, &Device::CPU, progress), Ok)?;
        let answer = Answer::new(&self.description.output, &passes.outputs);
        Ok(Evaluation { answer, question, passes, repeated: OnceLock::new(), trouble })
    }

    /// Gives `work` the tape of each fold, and the device that it is on. If that fails, the CPU goes forward again.
    pub fn backward<T>(
        &self,
        evaluation: &Evaluation,
        progress: &Progress,
        work: impl Fn(&[Tape], &Device) -> Result<T>,
    ) -> Result<T> {
        let Passes { device, tapes, .. } = evaluation.repeated.get().unwrap_or(&evaluation.passes);
        if let Some(result) = self.attempt(device, &evaluation.trouble, || work(tapes, device))? {
            return Ok(result);
        }
        let again = self.passes(&evaluation.question, &Device::CPU, progress)?;
        Device::CPU.run(|| work(&evaluation.repeated.get_or_init(|| again).tapes, &Device::CPU))
    }
}
