//! Work that runs off the window's thread.

use std::sync::Arc;

use poll_promise::Promise;

use crate::base::{Error, Progress, Result, contain_panics, on_own_threads};

pub type Wake = Arc<dyn Fn() + Send + Sync>;

pub struct Jobs {
    wake: Wake,
}

/// Dropping a job cancels it, and its result is never seen.
pub struct Job<T: Send + 'static> {
    promise: Option<Promise<Result<T>>>,
    progress: Progress,
}

impl Jobs {
    pub fn new(wake: Wake) -> Self {
        Self { wake }
    }

    pub fn start<T: Send + 'static>(
        &self,
        stage: &'static str,
        work: impl FnOnce(&Progress) -> Result<T> + Send + 'static,
    ) -> Job<T> {
        let (progress, (sender, promise)) = (Progress::starting_with(stage), Promise::new());
        let (watched, wake, threads) = (progress.clone(), Arc::clone(&self.wake), rayon::current_num_threads());
        // With threads of its own, a short job never queues behind a long one.
        let started = std::thread::Builder::new().name(stage.into()).spawn(move || {
            sender.send(contain_panics(|| on_own_threads(threads, || work(&watched))));
            wake();
        });
        Job {
            promise: Some(started.map_or_else(|error| Promise::from_ready(Err(error.into())), |_| promise)),
            progress,
        }
    }
}

impl<T: Send + 'static> Job<T> {
    /// The outcome, once there is one.
    pub fn take(&mut self) -> Option<Result<T>> {
        self.promise.take()?.try_take().map_err(|waiting| self.promise = Some(waiting)).ok()
    }

    pub fn wait(&self) {
        self.promise.iter().for_each(|promise| _ = promise.block_until_ready());
    }

    pub fn stage(&self) -> (&'static str, f32) {
        self.progress.stage()
    }
}

impl<T: Send + 'static> Drop for Job<T> {
    fn drop(&mut self) {
        self.progress.cancel();
    }
}

/// The result of a job that has just ended. A failure goes to `errors`.
pub fn finished<T: Send + 'static>(job: &mut Option<Job<T>>, errors: &mut Vec<Error>) -> Option<T> {
    let outcome = job.as_mut()?.take()?;
    *job = None;
    outcome.map_err(|error| errors.push(error)).ok()
}

/// The place of one stage's result.
#[derive(Default)]
pub enum Slot<T: Send + 'static> {
    #[default]
    Empty,
    Running(Job<T>),
    Ready(T),
    Failed(Error),
}

impl<T: Send + 'static> Slot<T> {
    pub(super) fn poll(&mut self) {
        if let Self::Running(job) = self
            && let Some(outcome) = job.take()
        {
            *self = outcome.map_or_else(Self::Failed, Self::Ready);
        }
    }

    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Empty)
    }

    pub fn ready(&self) -> Option<&T> {
        if let Self::Ready(value) = self { Some(value) } else { None }
    }

    /// Leaves it empty if it was ready.
    pub(super) fn take_ready(&mut self) -> Option<T> {
        match std::mem::take(self) {
            Self::Ready(value) => return Some(value),
            other => *self = other,
        }
        None
    }

    pub fn failure(&self) -> Option<&Error> {
        if let Self::Failed(error) = self { Some(error) } else { None }
    }

    pub fn stage(&self) -> Option<(&'static str, f32)> {
        if let Self::Running(job) = self { Some(job.stage()) } else { None }
    }
}
