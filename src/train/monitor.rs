//! What passes between a training and whoever watches it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};

use super::{StepRecord, Validation};
use crate::base::{Progress, Result};
use crate::volume::Volume;

/// One validation scan as the network sees it, and the map of the present model on it.
pub struct Preview {
    pub step: usize,
    /// The method and the class, and the scan's true class.
    pub caption: String,
    pub input: Volume,
    pub map: Volume,
}

/// The fold that is being trained.
#[derive(Default)]
pub struct Status {
    /// Empty for a run of one.
    pub name: String,
    pub batch: usize,
    pub last_step: usize,
    pub steps: Vec<StepRecord>,
    pub validations: Vec<Validation>,
    /// The folds and entries that follow, as so many times this fold's work.
    pub work_after: f64,
    pub preview: Option<Arc<Preview>>,
    /// Messages for the user, from the whole run.
    pub messages: Vec<String>,
    /// It has saved, and waits.
    pub is_paused: bool,
}

impl Status {
    /// Over enough steps to take in the validation between epochs.
    fn step_seconds(&self) -> Option<f64> {
        let recent = &self.steps[self.steps.len().saturating_sub(40)..];
        (!recent.is_empty())
            .then(|| recent.iter().map(|step| f64::from(step.seconds)).sum::<f64>() / recent.len() as f64)
    }

    pub fn scans_a_second(&self) -> Option<f64> {
        Some(self.batch as f64 / self.step_seconds()?)
    }

    pub fn seconds_left(&self) -> Option<f64> {
        let steps = self.last_step.saturating_sub(self.steps.len()) as f64 + self.work_after * self.last_step as f64;
        Some(steps * self.step_seconds()?)
    }

    /// The mean of the last few steps, since one batch's loss jumps about.
    pub fn recent_loss(&self) -> Option<f32> {
        let recent = &self.steps[self.steps.len().saturating_sub(10)..];
        (!recent.is_empty()).then(|| recent.iter().map(|step| step.loss).sum::<f32>() / recent.len() as f32)
    }
}

#[derive(Default)]
pub struct Monitor {
    /// Cancelling it stops the training, which saves first.
    pub progress: Progress,
    pub wants_previews: bool,
    pause_asked: AtomicBool,
    status: Mutex<Status>,
}

impl Monitor {
    pub fn with_previews() -> Self {
        Self { wants_previews: true, progress: Progress::starting_with("Starting"), ..Self::default() }
    }

    /// Hold it only briefly: training waits for it.
    pub fn status(&self) -> MutexGuard<'_, Status> {
        self.status.lock()
    }

    /// It takes hold after the present step or scan.
    pub fn pause(&self, paused: bool) {
        self.pause_asked.store(paused, Ordering::Relaxed);
    }

    pub fn is_asked_to_pause(&self) -> bool {
        self.pause_asked.load(Ordering::Relaxed)
    }

    pub(super) fn say(&self, message: String) {
        self.status().messages.push(message);
    }

    pub(super) fn wait_while_paused(&self) -> Result<()> {
        while self.is_asked_to_pause() && self.progress.check().is_ok() {
            self.status().is_paused = true;
            std::thread::sleep(Duration::from_millis(50));
        }
        self.status().is_paused = false;
        self.progress.check()
    }
}
