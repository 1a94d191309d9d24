//! The loop: one network, from its first or its saved weights to its last step.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::checkpoint::{self, Position, Saver};
use super::dataset::{Dataset, Example};
use super::learner::{Learner, Loss};
use super::loader::{Batch, Course};
use super::records::{self, StepLog};
use super::settings::ClassWeights;
use super::{Draw, Monitor, Preview, StepRecord, Validation, random};
use crate::base::{Error, Progress, Result};
use crate::cohort::Part;
use crate::explain::{Explained, Request};
use crate::models::{Mode, Model, ModelFile, Pass};
use crate::volume::Mapping;

/// With the longest step, this stays under five minutes.
const SAVE_INTERVAL: Duration = Duration::from_secs(240);
/// The fewest and the most scans that batch norms are measured on.
const NORM_SCANS: (usize, usize) = (8, 64);

pub struct Fold<'a> {
    dataset: &'a Dataset<'a>,
    folder: &'a Path,
    monitor: &'a Monitor,
    training: Vec<Example<'a>>,
    validation: Vec<Example<'a>>,
    class_weights: Vec<f64>,
    course: Course,
    learner: Learner,
    position: Position,
    log: StepLog,
    saver: Saver,
    /// The step and the time of the last checkpoint.
    saved: (usize, Instant),
    next_preview: Instant,
}

impl<'a> Fold<'a> {
    /// `name` is the model's.
    pub fn open(dataset: &'a Dataset, fold: usize, name: &str, folder: &'a Path, monitor: &'a Monitor) -> Result<Self> {
        let (schedule, training, digest) =
            (&dataset.plan.settings.training, dataset.examples(fold, Part::Train), dataset.digest(fold));
        monitor.progress.report("Starting", 0.0)?;
        let (learner, position) = match checkpoint::position(folder)? {
            Some(position) => (checkpoint::learner(folder, &dataset.plan.learning.device)?, position),
            None => (
                Learner::new(
                    dataset.first_model(name, fold, &training)?,
                    &Default::default(),
                    &dataset.plan.learning.device,
                )?,
                Position { digest, ..Position::default() },
            ),
        };
        let classes = dataset.plan.cohort.classes.len();
        let balanced = |class| {
            training.len() as f64
                / (classes * training.iter().filter(|example| example.member.class == class).count()) as f64
        };
        let class_weights = match &schedule.class_weights {
            ClassWeights::Balanced(wanted) => {
                (0..classes).map(|class| if *wanted { balanced(class) } else { 1.0 }).collect()
            }
            ClassWeights::Given(weights) => weights.clone(),
        };
        let (course, (log, steps)) = (Course::new(schedule, training.len()), StepLog::open(folder, position.step)?);
        if course.batch < schedule.batch_size {
            monitor.say(format!("There are only {} scans to train on, so that is the size of a batch.", course.batch));
        }
        let mut status = monitor.status();
        (status.batch, status.last_step, status.steps) = (course.batch, course.last_step, steps);
        (status.validations, status.preview) = (position.validations.clone(), None);
        Ok(Self {
            dataset,
            folder,
            monitor,
            training,
            validation: dataset.examples(fold, Part::Validation),
            class_weights,
            course,
            learner,
            saved: (position.step, Instant::now()),
            position,
            log,
            saver: Saver::new(folder),
            next_preview: Instant::now(),
        })
    }

    /// Trains to the last step. When it is cancelled, it saves first.
    pub fn train(mut self) -> Result<Position> {
        let (dataset, training, steps) =
            (self.dataset, self.training.clone(), self.position.step..self.course.last_step);
        let outcome = dataset.stream(&training, self.course, steps, |batches| self.run(batches));
        if matches!(outcome, Err(Error::Cancelled)) {
            self.monitor.progress.report("Saving", 0.0).ok();
            self.save_between_epochs()?;
        }
        self.saver.finish().and(outcome).map(|()| self.position)
    }

    fn run(&mut self, batches: &mut dyn Iterator<Item = Result<Batch>>) -> Result<()> {
        let mut since = Instant::now();
        loop {
            let Position { step, ref validations, .. } = self.position;
            let ends_epoch =
                step > 0 && (step.is_multiple_of(self.course.epoch_steps) || step >= self.course.last_step);
            if ends_epoch && validations.last().is_none_or(|last| last.step < step) {
                self.validate()?;
            } else if self.saved.1.elapsed() > SAVE_INTERVAL {
                self.save_between_epochs()?;
            }
            if self.monitor.is_asked_to_pause() {
                self.save_between_epochs().and_then(|()| self.saver.finish())?;
                self.monitor.wait_while_paused()?;
                (since, self.saved.1) = (Instant::now(), Instant::now());
            }
            let Some(batch) = batches.next() else { return Ok(()) };
            let record = self.step(&batch?)?;
            let record =
                StepRecord { seconds: std::mem::replace(&mut since, Instant::now()).elapsed().as_secs_f32(), ..record };
            self.log.append(&record)?;
            self.monitor.status().steps.push(record);
        }
    }

    fn step(&mut self, batch: &Batch) -> Result<StepRecord> {
        let (settings, progress, done) = (&self.dataset.plan.settings, &self.monitor.progress, self.position.step);
        progress.report("Training", done as f32 / self.course.last_step as f32)?;
        let pass = Pass::new(Mode::Train, batch.ages.as_deref(), progress).with_dropout(random(
            settings.seed,
            Draw::Dropout,
            done,
        ));
        let update = Learner::update(&settings.training, done, self.course.all_steps);
        let loss = self
            .learner
            .step(batch, &pass, &self.class_weights, update, progress)
            .map_err(|error| self.on_device(error))?;
        if !(loss.value() as f32).is_finite() {
            return Err(self.diverged(done + 1));
        }
        self.position.step += 1;
        Ok(StepRecord {
            step: done + 1,
            loss: loss.value() as f32,
            seconds: 0.0,
            epoch: done / self.course.epoch_steps + 1,
            accuracy: loss.accuracy() as f32,
            learning_rate: settings.training.rate(done, self.course.all_steps) as f32,
        })
    }

    /// A GPU's failure, which is usually that of its memory, with what to do about it.
    fn on_device(&self, error: Error) -> Error {
        let (device, step) = (&self.dataset.plan.device, self.position.step + 1);
        match error {
            Error::Failed(cause) if device.is_gpu() => {
                let advice = "Resume on another device, or start a new run with a smaller batch";
                let cause = format!("{} failed at step {step}: {cause}. {advice}", device.title());
                Error::File { path: self.folder.into(), cause }
            }
            other => other,
        }
    }

    fn diverged(&self, step: usize) -> Error {
        let kept = match (self.saved.0, self.position.best()) {
            (0, _) => "No model had been saved yet".into(),
            (saved, Some(best)) => {
                format!("The last good model, from step {saved}, is kept, and so is the best, from step {}", best.step)
            }
            (saved, None) => format!("The last good model, from step {saved}, is kept"),
        };
        let rate = self.dataset.plan.settings.training.learning_rate;
        let advice = format!(
            "Start a new run with a lower learning rate, such as {:e}, or with less momentum",
            rate as f32 / 10.0
        );
        Error::File {
            path: self.folder.into(),
            cause: format!("the loss is not finite at step {step}. {kept}. {advice}"),
        }
    }

    /// The model as it stands, with its norms measured on about `scans` scans. It fails unless it is sound.
    fn snapshot(&mut self, scans: usize, progress: &Progress) -> Result<ModelFile> {
        self.dataset.measure_norms(&mut self.learner, &self.training, scans, progress)?;
        let ModelFile { description, weights } = self.learner.model_on_host()?;
        ModelFile::new(description, weights).map_err(|_| self.diverged(self.position.step))
    }

    fn save(&mut self, is_best: bool) -> Result<()> {
        self.saver.save(&self.learner, &self.position, is_best, self.log.handle()?)?;
        self.saved = (self.position.step, Instant::now());
        Ok(())
    }

    /// This cannot be cancelled.
    fn save_between_epochs(&mut self) -> Result<()> {
        if self.saved.0 == self.position.step {
            return Ok(());
        }
        self.snapshot(NORM_SCANS.0, &Progress::default())?;
        self.save(false)
    }

    fn validate(&mut self) -> Result<()> {
        let (progress, step) = (&self.monitor.progress, self.position.step);
        progress.report("Validating", 0.0)?;
        let model = Model::new(self.snapshot((self.training.len() / 4).clamp(NORM_SCANS.0, NORM_SCANS.1), progress)?)?;
        let logits = self.dataset.logits(&model, &self.validation, self.monitor).map_err(|error| match error {
            Error::Failed(_) => self.diverged(step),
            other => other,
        })?;
        let mut loss = Loss::default();
        for (logits, example) in logits.iter().zip(&self.validation) {
            loss.add(logits, example.member.class, &self.class_weights);
        }
        if !(loss.value() as f32).is_finite() {
            return Err(self.diverged(step));
        }
        if self.monitor.wants_previews && Instant::now() >= self.next_preview {
            self.preview(&model)?;
        }
        drop(model);
        let epoch = step.div_ceil(self.course.epoch_steps);
        self.position.validations.push(Validation {
            epoch,
            step,
            loss: loss.value() as f32,
            accuracy: loss.accuracy() as f32,
        });
        self.save(self.position.best().is_some_and(|best| best.step == step))?;
        self.monitor.status().validations.clone_from(&self.position.validations);
        records::write_validations(self.folder, &self.position.validations)
    }

    /// Of the first scan of the severest class. It takes at most a tenth of the time.
    fn preview(&mut self, model: &Model) -> Result<()> {
        let Some(example) = self.validation.iter().rev().max_by_key(|example| example.member.class) else {
            return Ok(());
        };
        let (start, progress, request) = (Instant::now(), self.monitor.progress.quiet(), Request::default_for(model));
        let input = self.dataset.input(example, None)?;
        let age = example.age_row().filter(|_| model.description.architecture.uses_age());
        let evaluation = model.evaluate(&input, age, Mode::Explain, &self.dataset.plan.device, &progress)?;
        let map = Explained::in_mni(model, &evaluation, |explained| explained.map(&request, &progress))?;
        evaluation.trouble().into_iter().for_each(|text| self.monitor.say(text.clone()));
        let truth = &self.dataset.plan.cohort.classes[example.member.class];
        let caption =
            format!("{} for {}, on a validation scan labelled {truth}", request.method.title(), request.class);
        let map = map.resampled(input.grid(), &Mapping::identity());
        self.monitor.status().preview = Some(Arc::new(Preview { step: self.position.step, caption, input, map }));
        self.next_preview = Instant::now() + 9 * start.elapsed();
        Ok(())
    }
}
