//! The Train tab's state: what is asked for, what that would do, and the training under way.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use toml::Value;

use super::job::{Job, Jobs, Slot};
use super::{Convention, Glimpse};
use crate::base::{Error, Progress, Result};
use crate::cohort::{Cohort, Omission, by_reason, people};
use crate::hardware::Choice;
use crate::models::run_folder::is_run;
use crate::ops::Device;
use crate::simulate::demonstration;
use crate::train::{Monitor, Plan, Preview, Request, Run, Summary, Tally};

#[derive(Clone, Debug)]
pub enum TrainCommand {
    SetCohort(PathBuf),
    /// A small simulated cohort, which is made for whatever recipe the settings have.
    UseSimulated,
    /// A folder that holds a run is resumed. One that holds anything else gets a new folder inside it.
    SetFolder(PathBuf),
    UsePreset(String),
    UseConfig(PathBuf),
    /// One setting. With `None`, the preset decides again.
    Change(String, Option<Value>),
    /// As `--set` and `--filter` take them.
    Assign(String),
    Filter(String),
    Start,
    Pause(bool),
    Stop,
    /// Back to the settings, for another run.
    NewRun,
}

/// A cohort, counted once and not in every frame.
pub struct Matched {
    pub cohort: Cohort,
    pub subjects: usize,
    pub left_out: Vec<(&'static str, Vec<Omission>)>,
}

/// What the request would do, as far as that could be worked out.
#[derive(Default)]
pub struct Setup {
    pub run: Option<Arc<Run>>,
    pub matched: Option<Matched>,
    pub plans: Arc<Vec<Plan>>,
    pub tallies: Vec<Tally>,
    /// The request with the simulated cohort in it, if that is used.
    completed: Option<Request>,
    /// Why it cannot start.
    pub obstacle: Option<Error>,
}

pub struct Training {
    pub monitor: Arc<Monitor>,
    pub outcome: Slot<Summary>,
    pub glimpse: Option<Arc<Glimpse>>,
    /// The next one, and what it is of.
    drawing: Slot<Arc<Glimpse>>,
    drawn: Option<(Arc<Preview>, (Convention, bool))>,
}

#[derive(Default)]
pub struct Trainer {
    pub request: Request,
    pub setup: Setup,
    pub training: Option<Training>,
    device: Choice,
    is_simulated: bool,
    planning: Option<Job<Setup>>,
    /// Start was pressed, and waits for the plan.
    is_due: bool,
}

impl Setup {
    fn complete(&mut self, mut request: Request, progress: &Progress) -> Result<Request> {
        let recipe = Run::new(&request, Device::CPU)?.settings().recipe.recipe()?;
        request.set_path("data.cohort", &demonstration(&recipe, progress)?)?;
        Ok(self.completed.insert(request).clone())
    }

    fn fill(&mut self, request: &Request, device: Choice, progress: &Progress) -> Result<()> {
        let run = self.run.insert(Arc::new(Run::new(request, device.select()?.device)?));
        if run.settings().data.cohort.as_os_str().is_empty() {
            return Ok(());
        }
        let cohort = run.settings().read_cohort(progress)?;
        let of_reason =
            |reason| cohort.omissions.iter().filter(|omission| omission.reason == reason).cloned().collect();
        let left_out = by_reason(&cohort.omissions)
            .into_iter()
            .map(|(_, first)| (first.reason, of_reason(first.reason)))
            .collect();
        self.matched = Some(Matched { cohort: cohort.clone(), subjects: people(&cohort.members), left_out });
        self.plans = Arc::new(run.plans(Some(cohort), progress)?);
        self.tallies = self.plans[0].tallies();
        self.plans.iter().try_for_each(Plan::check_memory)?;
        if request.out.as_os_str().is_empty() { Ok(()) } else { run.check_folder() }
    }
}

/// However the window ends, a training saves first.
impl Drop for Training {
    fn drop(&mut self) {
        let Slot::Running(job) = &mut self.outcome else { return };
        self.monitor.progress.cancel();
        job.wait();
        if let Some(Err(error @ (Error::File { .. } | Error::Failed(_)))) = job.take() {
            eprintln!("error: the training was not saved: {error}");
        }
    }
}

impl Training {
    fn poll(&mut self, jobs: &Jobs, style: (Convention, bool)) {
        self.outcome.poll();
        self.drawing.poll();
        self.glimpse = self.drawing.ready().cloned().or(self.glimpse.take());
        match (self.monitor.status().preview.clone(), &self.drawn) {
            (None, _) => (self.glimpse, self.drawing) = (None, Slot::Empty),
            (Some(new), Some((old, drawn_in))) if Arc::ptr_eq(&new, old) && style == *drawn_in => {}
            (Some(new), _) => {
                self.drawn = Some((Arc::clone(&new), style));
                self.drawing = Slot::Running(jobs.start("Drawing", move |_| Ok(Arc::new(Glimpse::new(&new, style)))));
            }
        }
    }

    pub fn is_running(&self) -> bool {
        matches!(self.outcome, Slot::Running(_))
    }

    pub fn is_stopping(&self) -> bool {
        self.is_running() && self.monitor.progress.check().is_err()
    }
}

fn unused_folder_in(folder: &Path) -> PathBuf {
    if Run::is_free(folder) {
        return folder.into();
    }
    (1..).map(|number| folder.join(format!("run-{number}"))).find(|path| !path.exists()).unwrap_or_default()
}

impl Trainer {
    pub fn is_running(&self) -> bool {
        self.training.as_ref().is_some_and(Training::is_running)
    }

    pub fn is_planning(&self) -> bool {
        self.planning.is_some()
    }

    pub fn can_start(&self) -> bool {
        !self.setup.plans.is_empty() && self.setup.obstacle.is_none() && !self.request.out.as_os_str().is_empty()
    }

    pub(super) fn activity(&self) -> Option<(&'static str, f32)> {
        self.planning.as_ref().map(Job::stage)
    }

    pub(super) fn use_device(&mut self, device: Choice, jobs: &Jobs) {
        self.device = device;
        if !self.is_running() && (self.setup.run.is_some() || self.setup.obstacle.is_some() || self.is_planning()) {
            self.plan(jobs);
        }
    }

    pub(super) fn plan(&mut self, jobs: &Jobs) {
        let (request, device, is_simulated) = (self.request.clone(), self.device, self.is_simulated);
        self.planning = Some(jobs.start("Reading the cohort", move |progress| {
            let mut setup = Setup::default();
            let request = if is_simulated { setup.complete(request, progress) } else { Ok(request) };
            setup.obstacle = request.and_then(|request| setup.fill(&request, device, progress)).err();
            Ok(setup)
        }));
    }

    pub(super) fn apply(&mut self, command: TrainCommand, jobs: &Jobs) -> Result<()> {
        let (is_running, request) = (self.is_running(), &mut self.request);
        match command {
            TrainCommand::Pause(paused) => self.training.iter().for_each(|training| training.monitor.pause(paused)),
            TrainCommand::Stop => self.training.iter().for_each(|training| training.monitor.progress.cancel()),
            _ if is_running => return Err(Error::Failed("A training is under way. Stop it to set up another.".into())),
            TrainCommand::Start => {
                request.resume |= self.training.is_some();
                self.is_due = true;
                self.plan(jobs);
            }
            change => {
                if self.training.take().is_some() {
                    (request.out, request.resume) = (PathBuf::new(), false);
                }
                self.is_due = false;
                let outcome = self.change(change);
                self.plan(jobs);
                return outcome;
            }
        }
        Ok(())
    }

    fn change(&mut self, command: TrainCommand) -> Result<()> {
        let request = &mut self.request;
        // Nothing that was chosen for the simulated cohort holds for a real one.
        let leaves = matches!(command, TrainCommand::SetCohort(_))
            || matches!(&command, TrainCommand::UseConfig(path) if path.exists());
        if leaves && std::mem::take(&mut self.is_simulated) {
            let out = std::mem::take(&mut request.out);
            *request = Request::default();
            request.out = out;
            request.set("preset", Some("quick".into()));
        }
        match command {
            TrainCommand::UseSimulated => {
                let out = if request.resume { PathBuf::new() } else { std::mem::take(&mut request.out) };
                (*request, self.is_simulated, self.setup) = (Request::default(), true, Setup::default());
                (request.out, request.config) = (out, Some("atrophy-resattnet".into()));
                // With batch norms a network learns from the first steps, where the wide CNN first spends hundreds at chance.
                let small =
                    ["network.width=8", "training.batch_size=6", "training.epochs=20", "training.learning_rate=2e-3"];
                ["data.prepared=true", "split.shares=[0.75, 0.25, 0.0]"]
                    .into_iter()
                    .chain(small)
                    .try_for_each(|text| request.assign(text))?;
            }
            TrainCommand::SetCohort(path) => {
                // What was said of another cohort's columns does not hold for this one.
                [
                    "data.columns",
                    "data.labels",
                    "data.filter",
                    "data.scans",
                    "data.images",
                    "data.orientation",
                    "split.file",
                ]
                .into_iter()
                .for_each(|name| request.set(name, None));
                request.set_path("data.cohort", &path)?;
            }
            TrainCommand::SetFolder(path) if is_run(&path) => {
                (*request, self.is_simulated) = (Request::default(), false);
                (request.out, request.resume) = (path, true);
            }
            TrainCommand::SetFolder(path) => {
                request.out = if path.as_os_str().is_empty() { path } else { unused_folder_in(&path) };
                request.resume = false;
            }
            TrainCommand::UsePreset(name) => {
                ["network", "recipe", "training"].into_iter().for_each(|name| request.set(name, None));
                request.config = None;
                request.set("preset", Some(name.into()));
            }
            TrainCommand::UseConfig(path) => {
                ["preset", "network", "recipe", "training"].into_iter().for_each(|name| request.set(name, None));
                request.config = Some(path);
            }
            TrainCommand::Change(name, value) => {
                // The other choices of a network belong to its architecture.
                if name == "network.arch" {
                    request.set("network", None);
                }
                request.set(&name, value);
            }
            TrainCommand::Assign(text) => request.assign(&text)?,
            TrainCommand::Filter(text) => request.filter(&text)?,
            TrainCommand::NewRun | TrainCommand::Start | TrainCommand::Pause(_) | TrainCommand::Stop => {}
        }
        Ok(())
    }

    pub(super) fn poll(&mut self, jobs: &Jobs, style: (Convention, bool)) {
        self.training.iter_mut().for_each(|training| training.poll(jobs, style));
        let Some(planned) = self.planning.as_mut().and_then(Job::take) else { return };
        self.setup = planned.unwrap_or_else(|error| Setup { obstacle: Some(error), ..Setup::default() });
        self.planning = None;
        self.setup.completed.take().into_iter().for_each(|request| self.request = request);
        if !std::mem::take(&mut self.is_due) {
            return;
        }
        self.training = self.setup.run.clone().filter(|_| self.can_start()).map(|run| {
            let (monitor, plans) = (Arc::new(Monitor::with_previews()), Arc::clone(&self.setup.plans));
            let watched = Arc::clone(&monitor);
            let outcome = Slot::Running(jobs.start("Training", move |_| run.execute(&plans, &watched)));
            Training { monitor, outcome, glimpse: None, drawing: Slot::Empty, drawn: None }
        });
    }
}
