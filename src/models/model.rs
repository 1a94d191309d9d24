//! A model that is ready to score.

use candle_core::{Device, Tensor};

use super::{Description, Mode, ModelFile, Network, Output, Pass, Tap, Tape, taps};
use crate::base::{Progress, Result};
use crate::fail;
use crate::volume::Volume;

pub struct Model {
    pub description: Description,
    pub taps: Vec<Tap>,
    networks: Vec<Network>,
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

pub struct Evaluation {
    pub answer: Answer,
    /// One for each fold.
    pub tapes: Vec<Tape>,
}

impl Answer {
    pub fn label(&self) -> Option<&str> {
        match self {
            Self::Classes { label, .. } => Some(label),
            Self::Score { label, .. } => *label,
        }
    }

    fn new(output: &Output, folds: &[Vec<f32>]) -> Self {
        let means: Vec<f32> = (0..output.names().len())
            .map(|at| folds.iter().map(|fold| fold[at]).sum::<f32>() / folds.len() as f32)
            .collect();
        match output {
            Output::Score { cut, .. } => {
                let label = cut.map(|cut| if means[0] >= cut { "above" } else { "below" });
                Self::Score { label, score: means[0], fold_scores: folds.concat() }
            }
            Output::Classes { names, .. } => {
                let best =
                    (0..means.len()).fold(0, |best, class| if means[class] > means[best] { class } else { best });
                let weights: Vec<f32> = means.iter().map(|logit| (logit - means[best]).exp()).collect();
                let probabilities = weights.iter().map(|weight| weight / weights.iter().sum::<f32>()).collect();
                Self::Classes { label: names[best].clone(), logits: means, probabilities }
            }
        }
    }
}

impl Model {
    pub fn new(file: ModelFile) -> Result<Self> {
        let ModelFile { description, weights } = file.folded()?;
        let layers = description.layers()?;
        let networks = description
            .prefixes()
            .iter()
            .map(|prefix| Network::new(&layers, &weights, prefix))
            .collect::<Result<_>>()?;
        Ok(Self { taps: taps(&layers, description.recipe.input_grid().shape)?.0, description, networks })
    }

    /// Scores a recipe's network input. `age` is a row of the age table.
    pub fn evaluate(&self, input: &Volume, age: Option<u32>, mode: Mode, progress: &Progress) -> Result<Evaluation> {
        let [a, b, c] = input.grid().shape;
        let x = Tensor::from_vec(input.transposed().into_data(), (1, a, b, c, 1), &Device::Cpu)?;
        let pass = Pass::new(mode, age.as_ref().map(std::slice::from_ref), progress);
        let (mut folds, mut tapes) = (Vec::new(), Vec::new());
        for network in &self.networks {
            progress.advance(folds.len() as f32 / self.networks.len() as f32)?;
            let (output, tape) = network.forward(&x, &pass)?;
            folds.push(output.flatten_all()?.to_vec1::<f32>()?);
            tapes.push(tape);
        }
        if !folds.iter().flatten().all(|value| value.is_finite()) {
            fail!("the model {} gave a result that is not a number; its weights may be damaged", self.description.name);
        }
        Ok(Evaluation { answer: Answer::new(&self.description.output, &folds), tapes })
    }
}
