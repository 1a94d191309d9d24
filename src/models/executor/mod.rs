//! Runs a list of layers forward and backward.
//!
//! Each step's forward pass leaves a closure on the tape, holding only what its backward pass needs for the
//! [`Mode`]. Training drops each closure as it is used; an explanation keeps them, so that another class or
//! layer costs no second forward pass.

mod dense;
mod folded_stem;
mod plan;
mod spatial;

use std::cell::RefCell;
use std::sync::Arc;

use candle_core::{Tensor, TensorId};
use rand_chacha::ChaCha8Rng;

use super::{Layer, Weights};
use crate::base::{Progress, Result};
use crate::fail;

/// What a forward pass is for, which decides what it keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Score,
    /// Gradients for the input and the taps.
    Explain,
    /// Gradients for the weights. Batch norms use the batch's statistics.
    Train,
    /// As in training, but only to find the batch's statistics.
    Measure,
}

impl Mode {
    fn uses_batch_statistics(self) -> bool {
        matches!(self, Self::Train | Self::Measure)
    }

    fn goes_backward(self) -> bool {
        matches!(self, Self::Explain | Self::Train)
    }
}

/// The settings and the state of one forward pass.
pub struct Pass<'a> {
    mode: Mode,
    /// Each sample's row of the age table, if age is used.
    ages: Option<&'a [u32]>,
    progress: &'a Progress,
    dropout: Option<RefCell<ChaCha8Rng>>,
    statistics: RefCell<Weights>,
    /// The last activation's output, and how to compute it again.
    repeatable: RefCell<Option<(TensorId, Kept)>>,
}

/// Gives a tensor that a backward pass needs.
type Kept = Box<dyn Fn() -> Result<Tensor> + Send + Sync>;

impl<'a> Pass<'a> {
    pub fn new(mode: Mode, ages: Option<&'a [u32]>, progress: &'a Progress) -> Self {
        Self { mode, ages, progress, dropout: None, statistics: RefCell::default(), repeatable: RefCell::default() }
    }

    /// A norm keeps its own input anyway, so its output is computed again. That saves a third of the memory.
    fn keep(&self, x: Tensor) -> Kept {
        match self.repeatable.take() {
            Some((output, again)) if output == x.id() => again,
            _ => Box::new(move || Ok(x.clone())),
        }
    }

    /// Without this, dropout drops nothing.
    pub fn with_dropout(self, random: ChaCha8Rng) -> Self {
        Self { dropout: Some(RefCell::new(random)), ..self }
    }

    /// After [`Mode::Measure`], each batch norm's mean and biased variance, under the names of its stored ones.
    pub fn into_statistics(self) -> Weights {
        self.statistics.into_inner()
    }
}

/// Where a backward pass stops.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target<'a> {
    Input,
    Tap(&'a str),
    /// The last attention layer of the stage of this name.
    Attention(&'a str),
}

/// The state of one backward pass.
struct Back<'a> {
    target: Target<'a>,
    /// The target tap's values and their gradient, or the attention's queries and keys, once reached.
    tapped: Option<(Tensor, Tensor)>,
    gradients: Weights,
    progress: &'a Progress,
}

/// Takes the gradient for a step's output and gives that for its input, or `None` where the pass ends.
type Backward = Box<dyn Fn(Tensor, &mut Back) -> Result<Option<Tensor>> + Send + Sync>;

trait Step: Send + Sync {
    /// `first` is set where nothing before this step has weights, so that training needs no gradient for `x`.
    fn forward(self: Arc<Self>, x: Tensor, pass: &Pass, first: bool) -> Result<(Tensor, Backward)>;
}

/// Steps that run one after another.
#[derive(Default)]
pub struct Network(Vec<Arc<dyn Step>>);

/// What a forward pass left for backward ones.
#[derive(Default)]
pub struct Tape(Vec<Backward>);

impl Network {
    /// The names of the tensors in `weights` are `prefix` and then the layers' own.
    pub fn new(layers: &[Layer], weights: &Weights, prefix: &str) -> Result<Self> {
        plan::Planner { weights, prefix }.network(layers)
    }

    /// `x` is `(batch, x, y, z, 1)`; the result is `(batch, outputs)`.
    pub fn forward(&self, x: &Tensor, pass: &Pass) -> Result<(Tensor, Tape)> {
        let outcome = self.run(x.clone(), pass, true);
        pass.repeatable.take();
        outcome
    }

    fn run(&self, mut x: Tensor, pass: &Pass, first: bool) -> Result<(Tensor, Tape)> {
        let mut tape = Tape::default();
        for (index, step) in self.0.iter().enumerate() {
            pass.progress.check()?;
            let (y, backward) = Arc::clone(step).forward(x, pass, first && index == 0)?;
            tape.0.extend(pass.mode.goes_backward().then_some(backward));
            x = y;
        }
        Ok((x, tape))
    }
}

impl<'a> Back<'a> {
    fn new(target: Target<'a>, progress: &'a Progress) -> Self {
        Self { target, tapped: None, gradients: Weights::new(), progress }
    }

    fn unwind<B: AsRef<dyn Fn(Tensor, &mut Back) -> Result<Option<Tensor>> + Send + Sync>>(
        &mut self,
        steps: impl DoubleEndedIterator<Item = B>,
        mut gradient: Tensor,
    ) -> Result<Option<Tensor>> {
        for step in steps.rev() {
            self.progress.check()?;
            let Some(earlier) = step.as_ref()(gradient, self)? else { return Ok(None) };
            gradient = earlier;
        }
        Ok(Some(gradient))
    }

    fn record(&mut self, name: &str, part: &str, gradient: Tensor) {
        self.gradients.insert(format!("{name}.{part}"), gradient);
    }
}

impl Tape {
    fn backward(&self, gradient: Tensor, back: &mut Back) -> Result<Option<Tensor>> {
        back.unwind(self.0.iter(), gradient)
    }

    /// The gradient for the input, given that for the output. The pass must have been [`Mode::Explain`].
    pub fn input_gradient(&self, gradient: &Tensor, progress: &Progress) -> Result<Tensor> {
        match self.backward(gradient.clone(), &mut Back::new(Target::Input, progress))? {
            Some(gradient) if !self.0.is_empty() => Ok(gradient),
            _ => fail!("the forward pass kept nothing to explain"),
        }
    }

    /// A tap's values and their gradient, given that for the output; or an attention layer's queries and keys.
    pub fn reach(&self, target: Target, gradient: &Tensor, progress: &Progress) -> Result<(Tensor, Tensor)> {
        let mut back = Back::new(target, progress);
        self.backward(gradient.clone(), &mut back)?;
        let Some(found) = back.tapped else { fail!("the forward pass did not keep {target:?}") };
        Ok(found)
    }

    /// The gradient for each trained tensor, by name. The pass must have been [`Mode::Train`].
    pub fn weight_gradients(self, gradient: &Tensor, progress: &Progress) -> Result<Weights> {
        let mut back = Back::new(Target::Input, progress);
        back.unwind(self.0.into_iter(), gradient.clone())?;
        Ok(back.gradients)
    }
}
