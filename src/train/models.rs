//! Making, measuring and running a model on a dataset's scans.

use super::Monitor;
use super::dataset::{Dataset, Example};
use super::learner::Learner;
use super::loader::Course;
use crate::base::{InFile, Progress, Result};
use crate::cohort::people;
use crate::fail;
use crate::models::{self, Answer, Description, Mode, Model, ModelFile, Source, random_weights};

impl Dataset<'_> {
    /// The logits of `classify` for each scan.
    pub fn logits(&self, model: &Model, examples: &[Example], monitor: &Monitor) -> Result<Vec<Vec<f32>>> {
        let (progress, trouble) = (&monitor.progress, std::cell::OnceCell::new());
        let of_example = |(at, example): (usize, &Example)| {
            progress.advance(at as f32 / examples.len() as f32)?;
            let age = example.age_row().filter(|_| model.description.architecture.uses_age());
            let evaluation =
                model.evaluate(&self.input(example, None)?, age, Mode::Score, &self.plan.device, &progress.quiet())?;
            evaluation.trouble().into_iter().for_each(|text| _ = trouble.get_or_init(|| monitor.say(text.clone())));
            match evaluation.answer {
                Answer::Classes { logits, .. } => Ok(logits),
                Answer::Score { .. } => fail!("a trained model gives classes"),
            }
        };
        examples.iter().enumerate().map(of_example).collect()
    }

    /// Measures on about `scans` of the training scans, with the classes in their proportions in every batch.
    pub fn measure_norms(
        &self,
        learner: &mut Learner,
        training: &[Example],
        scans: usize,
        progress: &Progress,
    ) -> Result<()> {
        let (mut order, mut placed) = (self.in_order(training, 0), Vec::new());
        order.sort_by_key(|example| example.member.class);
        for class in order.chunk_by(|a, b| a.member.class == b.member.class) {
            placed.extend((0..).zip(class).map(|(at, example)| ((f64::from(at) + 0.5) / class.len() as f64, *example)));
        }
        placed.sort_by(|a, b| a.0.total_cmp(&b.0));
        let batch = Course::new(&self.plan.settings.training, training.len()).batch;
        let sample: Vec<Example> = placed.into_iter().map(|(_, example)| example).collect();
        let batches = sample.chunks_exact(batch).take(scans.div_ceil(batch)).map(|examples| self.batch(examples, None));
        learner.measure_norms(batches, progress)
    }

    pub(super) fn first_model(&self, name: &str, fold: usize, training: &[Example]) -> Result<ModelFile> {
        let (plan, subjects) = (self.plan, people(training.iter().map(|example| example.member)));
        let name = if models::library::is_reserved(name) { format!("{name} (own)") } else { name.into() };
        let mut description = Description { name, seen: self.seen(fold), ..plan.description.clone() };
        description.training.data =
            format!("{} scans of {subjects} subjects from {}", training.len(), description.training.data);
        let Some(path) = &plan.settings.training.start_from else {
            let weights = random_weights(&description.layers()?, plan.settings.seed)?;
            return ModelFile::new(description, weights);
        };
        let earlier = models::read(path)?;
        if earlier.description.training.source != Source::Untrained {
            let Description { name, training, seen, .. } = &earlier.description;
            description.seen.lists.extend(seen.lists.iter().cloned());
            description.seen.complete &= seen.complete;
            description.notes.push(format!("It started from the weights of {name}. {}", training.statement()));
        }
        ModelFile::new(description, earlier.weights).in_file(path)
    }
}
