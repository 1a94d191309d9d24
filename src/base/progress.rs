use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use super::{Error, Result};

/// Shared between a job and whoever watches it: the job reports, the watcher reads and may cancel.
#[derive(Clone, Default)]
pub struct Progress {
    cancelled: Arc<AtomicBool>,
    stage: Arc<Mutex<(&'static str, f32)>>,
}

impl Progress {
    pub fn starting_with(stage: &'static str) -> Self {
        Self { stage: Arc::new(Mutex::new((stage, 0.0))), ..Self::default() }
    }

    /// For a part of the job whose own stages are of no interest. It is cancelled with this one.
    pub fn quiet(&self) -> Self {
        Self { cancelled: Arc::clone(&self.cancelled), ..Self::default() }
    }

    /// Starts a stage, or says how far along it is (0 to 1). Fails once cancelled.
    pub fn report(&self, stage: &'static str, fraction: f32) -> Result<()> {
        *self.stage.lock() = (stage, fraction);
        self.check()
    }

    /// Says how far along the current stage is. Fails once cancelled.
    pub fn advance(&self, fraction: f32) -> Result<()> {
        self.report(self.stage().0, fraction)
    }

    pub fn check(&self) -> Result<()> {
        if self.cancelled.load(Ordering::Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
    }

    pub fn cancel(&self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }

    pub fn stage(&self) -> (&'static str, f32) {
        *self.stage.lock()
    }
}
