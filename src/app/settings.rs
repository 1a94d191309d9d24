//! What the window remembers from one launch to the next. None of it is of a scan or a person.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::job::{Job, Jobs, finished};
use super::{Command, Convention, Switch, View};
use crate::base::{Error, Result, read_json, write_json};
use crate::report::Ramp;

const VERSION: u64 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    version: u64,
    convention: Convention,
    colours: Ramp,
    opacity: f32,
    smooth: bool,
    crosshair: bool,
    least_cluster_ml: f32,
    /// A factor. With none, it follows the screen.
    pub text_size: Option<f32>,
    pub window: [f32; 2],
}

impl Default for Settings {
    fn default() -> Self {
        let View { convention, tint, least_cluster_ml, .. } = View::default();
        Self {
            version: VERSION,
            convention,
            colours: tint.ramp,
            opacity: tint.opacity,
            smooth: true,
            crosshair: true,
            least_cluster_ml,
            text_size: None,
            window: [1440.0, 900.0],
        }
    }
}

/// The settings, and the file that they are kept in.
#[derive(Default)]
pub struct Memory {
    pub settings: Settings,
    /// Given up after any failure, so that a file from a newer release is never overwritten.
    path: Option<PathBuf>,
    errors: Vec<Error>,
    changed: Option<Instant>,
    saving: Option<Job<()>>,
}

impl Memory {
    pub fn usual_path() -> Option<PathBuf> {
        Some(dirs::config_dir()?.join("sulcus").join("settings.json"))
    }

    pub fn read(path: Option<PathBuf>) -> Self {
        let mut memory = Self::default();
        match path.as_deref().map_or(Ok(None), |path| read_json(path, VERSION)) {
            Ok(settings) => (memory.settings, memory.path) = (settings.unwrap_or_default(), path),
            Err(error) => memory.errors.push(error),
        }
        memory
    }

    pub(super) fn commands(&self) -> [Command; 6] {
        let settings = &self.settings;
        [
            Command::SetConvention(settings.convention),
            Command::SetRamp(if settings.colours == Ramp::Signed { Ramp::default() } else { settings.colours }),
            // A map that was left invisible would be taken for one with nothing in it.
            Command::SetOpacity(settings.opacity.max(0.2)),
            Command::Switch(Switch::Smooth, settings.smooth),
            Command::Switch(Switch::Crosshair, settings.crosshair),
            Command::SetLeastCluster(settings.least_cluster_ml),
        ]
    }

    pub(super) fn note(&mut self, command: &Command) {
        let (before, settings) = (self.settings.clone(), &mut self.settings);
        match *command {
            Command::SetConvention(convention) => settings.convention = convention,
            Command::SetRamp(ramp) => settings.colours = ramp,
            Command::SetOpacity(share) => settings.opacity = share,
            Command::Switch(Switch::Smooth, is_on) => settings.smooth = is_on,
            Command::Switch(Switch::Crosshair, is_on) => settings.crosshair = is_on,
            Command::SetLeastCluster(ml) => settings.least_cluster_ml = ml,
            Command::SetTextSize(factor) => settings.text_size = factor,
            Command::RememberWindow(size) => settings.window = size,
            _ => {}
        }
        if before != self.settings && self.path.is_some() {
            self.changed = Some(Instant::now());
        }
    }

    pub(super) fn activity(&self) -> Option<(&'static str, f32)> {
        (self.changed.is_some() || self.saving.is_some()).then_some(("", 0.0))
    }

    fn saver(&self) -> impl FnOnce() -> Result<()> + use<> {
        let (path, settings) = (self.path.clone(), self.settings.clone());
        move || path.map_or(Ok(()), |path| write_json(&path, &settings))
    }

    /// Saves once the changes have paused. Gives what has failed, as messages.
    pub(super) fn poll(&mut self, jobs: &Jobs) -> Vec<String> {
        const PAUSE: Duration = Duration::from_millis(400);
        finished(&mut self.saving, &mut self.errors);
        if !self.errors.is_empty() {
            (self.path, self.changed) = (None, None);
        }
        if self.saving.is_none() && self.changed.take_if(|since| since.elapsed() > PAUSE).is_some() {
            let save = self.saver();
            self.saving = Some(jobs.start("", move |_| save()));
        }
        self.errors.drain(..).map(|error| format!("Settings will not be remembered. {error}")).collect()
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        self.saving.iter().for_each(Job::wait);
        if let Some(Err(error)) = self.changed.map(|_| self.saver()()) {
            eprintln!("error: the settings were not saved: {error}");
        }
    }
}
