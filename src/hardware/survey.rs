//! Whole networks on a device: how far its results are from the CPU's, and how long it takes.

use std::time::Instant;

use candle_core::Tensor;

use super::{distance, noise};
use crate::base::{Progress, Result};
use crate::models::{Architecture, Layer, Mode, Network, Pass, Weights, held, random_weights};
use crate::ops::{Device, on_host};

#[derive(Clone, Copy)]
enum Work {
    Classify,
    Saliency,
    Gradients,
}

impl Work {
    /// The most that a device may differ from the CPU. Rounding flips ReLUs and pools near a tie, which moves gradients.
    fn limit(self) -> f64 {
        if let Self::Classify = self { 1e-3 } else { 5e-2 }
    }
}

#[derive(Clone, Debug, serde::Serialize)]
pub struct Finding {
    pub work: String,
    /// The quickest of a few runs, with the input's way to the device.
    pub seconds: f64,
    /// From the CPU's result, as a share of its length.
    pub difference: f64,
    /// Mixed precision has none.
    pub limit: Option<f64>,
}

impl Finding {
    pub fn holds(&self) -> bool {
        self.limit.is_none_or(|limit| self.difference <= limit)
    }
}

/// One network with random weights, on noise.
pub struct Survey {
    layers: Vec<Layer>,
    weights: Weights,
    scan: Tensor,
    batch: Tensor,
    /// The CPU's results and seconds for each work.
    expected: Vec<(Vec<Tensor>, f64)>,
}

impl Survey {
    const WORKS: [Work; 3] = [Work::Classify, Work::Saliency, Work::Gradients];

    pub fn new(architecture: &Architecture, sides: [usize; 3], batch: usize) -> Result<Self> {
        let (layers, [a, b, c]) = (architecture.layers(sides, 2)?, sides);
        let mut weights = random_weights(&layers, 0)?;
        // Attention starts switched off.
        for (_, gamma) in weights.iter_mut().filter(|(name, _)| name.ends_with(".gamma")) {
            *gamma = (&*gamma + 0.5)?;
        }
        let mut survey = Self {
            layers,
            weights,
            scan: noise(&[1, a, b, c, 1], 0)?,
            batch: noise(&[batch, a, b, c, 1], 0)?,
            expected: Vec::new(),
        };
        survey.expected =
            Self::WORKS.into_iter().map(|work| survey.timed(&Device::CPU, work)).collect::<Result<_>>()?;
        Ok(survey)
    }

    fn once(&self, device: &Device, network: &Network, work: Work) -> Result<Vec<Tensor>> {
        let (progress, (mode, x)) = (
            Progress::default(),
            match work {
                Work::Classify => (Mode::Score, &self.scan),
                Work::Saliency => (Mode::Explain, &self.scan),
                Work::Gradients => (Mode::Train, &self.batch),
            },
        );
        let (y, tape) = network.forward(&device.hold(x)?, &Pass::new(mode, None, &progress))?;
        let gradient = device.hold(&noise(y.dims(), 1)?)?;
        Ok(match work {
            Work::Classify => vec![y],
            Work::Saliency => vec![tape.input_gradient(&gradient, &progress)?],
            Work::Gradients => tape.weight_gradients(&gradient, &progress)?.into_values().collect(),
        })
    }

    fn timed(&self, device: &Device, work: Work) -> Result<(Vec<Tensor>, f64)> {
        let network = Network::new(&self.layers, &held(&self.weights, device)?, "")?;
        let mut times = Vec::new();
        loop {
            let start = Instant::now();
            let results = device.run(|| self.once(device, &network, work))?;
            device.finish()?;
            times.push(start.elapsed().as_secs_f64());
            // The first run also transforms the weights.
            if times.len() == 10 || (times.len() > 1 && times.iter().sum::<f64>() > 1.0) {
                return Ok((
                    results.iter().map(on_host).collect::<Result<_, _>>()?,
                    times.into_iter().fold(f64::MAX, f64::min),
                ));
            }
        }
    }

    /// Mixed precision is only for training, so only that is tried in it.
    pub fn on(&self, device: &Device) -> Result<Vec<Finding>> {
        let finding = |(work, (expected, cpu_seconds)): (Work, &(Vec<Tensor>, f64))| {
            let (found, seconds) =
                if device.is_gpu() { self.timed(device, work)? } else { (expected.clone(), *cpu_seconds) };
            let title = match work {
                Work::Classify => "classify".into(),
                Work::Saliency => "saliency".into(),
                Work::Gradients if device.mixes_precision() => format!("gradients of {}, mixed", self.batch.dim(0)?),
                Work::Gradients => format!("gradients of {}", self.batch.dim(0)?),
            };
            let limit = (!device.mixes_precision()).then(|| work.limit());
            Ok(Finding { work: title, seconds, difference: distance(&found, expected)?, limit })
        };
        let works = Self::WORKS.into_iter().zip(&self.expected);
        let findings = works
            .filter(|(work, _)| matches!(work, Work::Gradients) || !device.mixes_precision())
            .map(finding)
            .collect();
        device.release()?;
        findings
    }
}
