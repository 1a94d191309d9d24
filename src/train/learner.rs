//! A network's weights and its optimiser: one step at a time.

use candle_core::{DType, Tensor};

use super::loader::Batch;
use super::settings::{Optimizer, Schedule};
use crate::base::{Progress, Result};
use crate::models::{Layer, Mode, ModelFile, Network, Pass, Weights, held};
use crate::ops::{Device, Update, on_host};

/// Its tensors are on its device.
pub struct Learner {
    pub model: ModelFile,
    /// The optimiser's, by the name of each weight.
    pub memory: Weights,
    layers: Vec<Layer>,
    device: Device,
}

/// Cross-entropy, as a mean that is weighted by class.
#[derive(Default)]
pub struct Loss {
    total: f64,
    weight: f64,
    correct: usize,
    count: usize,
}

impl Loss {
    pub fn add(&mut self, logits: &[f32], class: usize, class_weights: &[f64]) {
        let best = crate::base::first_largest(logits);
        let shifted = || logits.iter().map(|&logit| f64::from(logit) - f64::from(logits[best]));
        let sum: f64 = shifted().map(f64::exp).sum();
        self.total += class_weights[class] * (sum.ln() - (f64::from(logits[class]) - f64::from(logits[best])));
        self.weight += class_weights[class];
        (self.correct, self.count) = (self.correct + usize::from(best == class), self.count + 1);
    }

    pub fn value(&self) -> f64 {
        self.total / self.weight
    }

    pub fn accuracy(&self) -> f64 {
        self.correct as f64 / self.count as f64
    }
}

impl Learner {
    pub fn new(ModelFile { description, weights }: ModelFile, memory: &Weights, device: &Device) -> Result<Self> {
        let (layers, memory, weights) = (description.layers()?, held(memory, device)?, held(&weights, device)?);
        Ok(Self { model: ModelFile { description, weights }, memory, layers, device: device.clone() })
    }

    /// The model as it stands, on the CPU.
    pub fn model_on_host(&self) -> Result<ModelFile> {
        Ok(ModelFile { description: self.model.description.clone(), weights: held(&self.model.weights, &Device::CPU)? })
    }

    /// For the step after `done` of `all`.
    pub fn update(schedule: &Schedule, done: usize, all: usize) -> Update {
        let (rate, decay) = (schedule.rate(done, all) as f32, schedule.weight_decay as f32);
        match schedule.optimizer {
            Optimizer::Sgd => Update::Sgd { rate, momentum: schedule.momentum as f32, decay },
            Optimizer::Adam => Update::Adam { rate, decay, step: done + 1 },
        }
    }

    /// The loss before the update. If that is not finite, or the step is cancelled, nothing changes.
    pub fn step(
        &mut self,
        batch: &Batch,
        pass: &Pass,
        class_weights: &[f64],
        update: Update,
        progress: &Progress,
    ) -> Result<Loss> {
        let (device, network) = (&self.device, Network::new(&self.layers, &self.model.weights, "")?);
        let (logits, tape) = device.run(|| network.forward(&device.hold(&batch.x)?, pass))?;
        let (mut loss, mut slopes) = (Loss::default(), Vec::new());
        for (logits, &class) in on_host(&logits)?.to_vec2::<f32>()?.iter().zip(&batch.classes) {
            loss.add(logits, class, class_weights);
            let errors =
                (0..).zip(crate::base::softmax(logits)).map(|(other, share)| share - f64::from(other == class));
            slopes.extend(errors.map(|error| error * class_weights[class]));
        }
        if !loss.value().is_finite() {
            return Ok(loss);
        }
        // A slope of 1e-30 teaches nothing, and would fill the backward pass with slow denormal numbers.
        let slopes = slopes.iter().map(|slope| if slope.abs() < 1e-12 { 0.0 } else { (slope / loss.weight) as f32 });
        let gradient = Tensor::from_iter(slopes, logits.device())?.reshape(logits.shape())?;
        for (name, gradient) in device.run(|| tape.weight_gradients(&gradient, progress))? {
            let weight = &self.model.weights[&name];
            if !self.memory.contains_key(&name) {
                let zeros =
                    Tensor::zeros((update.memories(), weight.elem_count()), DType::F32, &candle_core::Device::Cpu)?;
                self.memory.insert(name.clone(), device.hold(&zeros)?);
            }
            device.run(|| update.apply(weight, &gradient, &self.memory[&name]))?;
        }
        Ok(loss)
    }

    /// Sets each batch norm's stored statistics to those of `batches` under the present weights.
    ///
    /// A running average would lag behind the weights, and after a short run still hold its starting values.
    pub fn measure_norms(&mut self, batches: impl Iterator<Item = Result<Batch>>, progress: &Progress) -> Result<()> {
        let names: Vec<String> =
            self.model.weights.keys().filter_map(|name| Some(name.strip_suffix(".running_mean")?.into())).collect();
        if names.is_empty() {
            return Ok(());
        }
        let (network, mut measured) = (Network::new(&self.layers, &self.model.weights, "")?, Vec::new());
        for batch in batches {
            let batch = batch?;
            let pass = Pass::new(Mode::Measure, batch.ages.as_deref(), progress);
            self.device.run(|| network.forward(&self.device.hold(&batch.x)?, &pass))?;
            measured.push(held(&pass.into_statistics(), &Device::CPU)?);
        }
        for [mean_name, variance_name] in
            names.iter().map(|name| ["mean", "var"].map(|part| format!("{name}.running_{part}")))
        {
            let stacked =
                |name: &String| Tensor::stack(&measured.iter().map(|batch| &batch[name]).collect::<Vec<_>>(), 0);
            let (means, variances) = (stacked(&mean_name)?, stacked(&variance_name)?);
            let mean = means.mean(0)?;
            let variance = (variances + means.broadcast_sub(&mean)?.sqr()?)?.mean(0)?;
            self.model
                .weights
                .extend([(mean_name, self.device.hold(&mean)?), (variance_name, self.device.hold(&variance)?)]);
        }
        Ok(())
    }
}
