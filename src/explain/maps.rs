//! The maps that need only the pass that gave the answer.

use candle_core::Tensor;

use super::{Method, Request};
use crate::anatomy::template;
use crate::base::{Progress, Result};
use crate::fail;
use crate::models::{Evaluation, Model, Tap, Tape, Target};
use crate::ops::{add, channel_means, on_host, with_floats};
use crate::volume::{Grid, Mapping, Scaled, Volume};

/// A model's pass over one scan, which must have been made to be explained.
#[derive(Clone, Copy)]
pub struct Explained<'a> {
    pub model: &'a Model,
    pub evaluation: &'a Evaluation,
    /// The atlas on the network's input.
    pub labels: &'a dyn Fn() -> Volume<u8>,
}

/// One channel of a layer.
pub struct Feature {
    /// From 0.
    pub channel: usize,
    pub values: Volume,
}

/// From a tensor's order, which has the last index fastest.
pub(super) fn volume_of(grid: Grid, values: Vec<f32>) -> Volume {
    let [a, b, c] = grid.shape;
    Volume::new(grid, Scaled::from(&Volume::new(Grid { shape: [c, b, a], ..grid }, values)).transposed())
}

/// The weights that one position gives to every other.
fn attention_from(position: usize, (queries, keys): (Tensor, Tensor)) -> Result<Tensor> {
    let scores = on_host(&keys)?.matmul(&on_host(&queries)?.narrow(1, position, 1)?.t()?)?.flatten_all()?;
    let weights = scores.broadcast_sub(&scores.max_all()?)?.exp()?;
    Ok(weights.broadcast_div(&weights.sum_all()?)?)
}

impl Explained<'_> {
    /// For an input whose regions are taken to be the template's.
    pub fn in_mni<T>(model: &Model, evaluation: &Evaluation, work: impl FnOnce(Explained) -> T) -> T {
        let labels =
            &|| template::atlas().resampled_nearest(&model.description.recipe.input_grid(), &Mapping::identity());
        work(Explained { model, evaluation, labels })
    }

    fn tap(&self, layer: &str) -> Result<&Tap> {
        let Some(tap) = self.model.taps.iter().find(|tap| tap.name == layer) else {
            fail!("{} has no layer {layer}", self.model.description.name);
        };
        Ok(tap)
    }

    pub(super) fn output(&self, class: &str) -> Result<usize> {
        let Some(output) = self.model.description.output.names().iter().position(|name| name == class) else {
            fail!("{} has no class {class}", self.model.description.name);
        };
        Ok(output)
    }

    fn seed(&self, output: usize) -> Result<Tensor> {
        let seed = (0..self.model.description.output.names().len()).map(|at| f32::from(at == output));
        Ok(Tensor::from_iter(seed, &candle_core::Device::Cpu)?.unsqueeze(0)?)
    }

    /// The mean over the folds of what `of_fold` makes of a tape and the gradient of a class's output.
    pub(super) fn mean(
        &self,
        grid: Grid,
        class: &str,
        progress: &Progress,
        of_fold: impl Fn(&Tape, &Tensor) -> Result<Tensor>,
    ) -> Result<Volume> {
        let (seed, share) = (self.seed(self.output(class)?)?, 1.0 / self.model.description.folds as f32);
        let values = self.model.backward(self.evaluation, progress, |tapes, device| {
            let (mut total, seed) = (None, device.hold(&seed)?);
            for (fold, tape) in tapes.iter().enumerate() {
                progress.advance(fold as f32 * share)?;
                let map = of_fold(tape, &seed)?;
                total = Some(total.map_or(Ok(map.clone()), |total| add(&total, &map))?);
            }
            let Some(total) = total else { fail!("the model has no folds") };
            Ok(with_floats(&total, |sums| sums.iter().map(|sum| sum * share).collect())?)
        })?;
        Ok(volume_of(grid, values))
    }

    /// The gradient of a class's output with respect to the input.
    pub(super) fn gradient(&self, class: &str, progress: &Progress) -> Result<Volume> {
        self.mean(self.model.description.recipe.input_grid(), class, progress, |tape, seed| {
            tape.input_gradient(seed, progress)
        })
    }

    /// The map before its ReLU or magnitude is taken.
    pub(super) fn signed(&self, request: &Request, progress: &Progress) -> Result<Volume> {
        let Request { class, layer, origin, .. } = request;
        let grid = self.tap(layer)?.grid(&self.model.description.recipe.input_grid());
        match request.method {
            Method::Saliency => self.gradient(class, progress),
            Method::GradCam => self.mean(grid, class, progress, |tape, seed| {
                let (values, gradient) = tape.reach(Target::Tap(layer), seed, progress)?;
                Ok(values.flatten_to(3)?.matmul(&channel_means(&gradient)?.t()?)?)
            }),
            Method::HiResCam => self.mean(grid, class, progress, |tape, seed| {
                let (values, gradient) = tape.reach(Target::Tap(layer), seed, progress)?;
                Ok((values * gradient)?.sum(4)?)
            }),
            Method::Attention => {
                if self.model.description.recipe.input_grid().voxel_at(origin).is_none() {
                    fail!("that place is outside the network's field of view, so it attends to nothing");
                }
                let cell = grid.voxel_from_world() * origin;
                let [a, b, c] = [0, 1, 2].map(|axis| (cell[axis].round() as usize).min(grid.shape[axis] - 1));
                let position = (a * grid.shape[1] + b) * grid.shape[2] + c;
                self.mean(grid, class, progress, |tape, seed| {
                    attention_from(position, tape.reach(Target::Attention(layer), seed, progress)?)
                })
            }
            Method::SmoothGrad => self.smooth_gradient(request, progress),
            Method::IntegratedGradients => self.integrated_gradient(request, progress),
            Method::Occlusion => self.occlusion(request, progress),
        }
    }

    /// An unnormalised map in the MNI space of the model's recipe, each cell at the centre of its receptive field.
    pub fn map(&self, request: &Request, progress: &Progress) -> Result<Volume> {
        let signed = self.signed(request, progress)?;
        let map = match request.method {
            Method::Saliency => signed.map(f32::abs),
            Method::GradCam | Method::HiResCam => signed.map(|value| value.max(0.0)),
            _ => signed,
        };
        Ok(map.blurred([request.sigma(); 3]))
    }

    /// The channels of a layer with the highest mean, the highest first. Folds share no channels, so these are the first's.
    pub fn features(&self, layer: &str, most: usize, progress: &Progress) -> Result<Vec<Feature>> {
        let (grid, seed) = (self.tap(layer)?.grid(&self.model.description.recipe.input_grid()), self.seed(0)?);
        let values = self.model.backward(self.evaluation, progress, |tapes, device| {
            Ok(on_host(&tapes[0].reach(Target::Tap(layer), &device.hold(&seed)?, progress)?.0)?)
        })?;
        let mut ranked: Vec<(usize, f32)> =
            with_floats(&channel_means(&values)?, |means| means.iter().copied().enumerate().collect())?;
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        let feature = |&(channel, _): &(usize, f32)| {
            Ok(Feature { channel, values: volume_of(grid, values.narrow(4, channel, 1)?.flatten_all()?.to_vec1()?) })
        };
        ranked.iter().take(most).map(feature).collect()
    }
}
