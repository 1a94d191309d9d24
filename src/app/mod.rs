//! What is open in the window, the commands that change it, and the jobs behind it. It knows nothing of egui.

mod command;
mod findings;
mod glimpse;
mod headless;
mod heat;
mod job;
mod layout;
mod lens;
mod opening;
mod overlay;
mod picture;
mod recall;
mod saving;
mod scene;
mod session;
mod settings;
mod shelf;
mod solid;
mod studio;
mod texture;
mod trainer;
mod view;
mod workbench;

use std::collections::{HashMap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use command::{Command, map_for};
pub use findings::{Findings, Profile};
pub use glimpse::Glimpse;
pub use heat::{Heat, Scales};
pub use job::{Slot, Wake};
pub use layout::{Area, Content, Layout, Tile};
pub use lens::{Lens, NEEDS_ADAPTER};
pub use opening::Picker;
pub use overlay::Overlay;
pub use picture::Picture;
pub use saving::{Saved, Saving};
pub use scene::{Layers, Placed, Readout, Scene};
pub use session::Session;
pub use settings::Memory;
pub use shelf::{Shelf, ShelfCommand};
pub use texture::Texture;
pub use trainer::{Matched, Setup, TrainCommand, Trainer, Training};
pub use view::{Frame, Levels, Ruler, Switch, View};
pub use workbench::{CohortCommand, Desk, DeskCommand, Export, Listing, Opened, Page, Proposal, Workbench};

use crate::base::{Error, Result};
use crate::explain::Request;
use crate::hardware::{Choice, Selection};
use crate::models::Model;
use crate::ops::Device;
use crate::pipeline::Choices;
pub use crate::report::{Camera, Convention, Pane, Plane};
use crate::simulate::Sample;
use job::{Job, Jobs};
use opening::{Found, Opener, Sorted};
use shelf::{Loading, Motive};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tab {
    Review,
    Cohort,
    Train,
}

pub struct App {
    pub tab: Tab,
    pub trainer: Trainer,
    pub workbench: Workbench,
    pub shelf: Shelf,
    pub view: View,
    /// The scan on show, with everything that was worked out from it.
    pub session: Option<Session>,
    /// Every scan that was dropped, to switch between.
    pub scans: Vec<PathBuf>,
    pub models: Vec<(PathBuf, Arc<Model>)>,
    pub model: Option<Arc<Model>>,
    /// The map that is wanted of [`Self::model`].
    pub request: Option<Request>,
    /// DICOM series that the user has yet to choose from.
    pub picker: Option<Arc<Picker>>,
    pub errors: Vec<String>,
    pub saving: Saving,
    pub memory: Memory,
    pub lens: Arc<dyn Lens>,
    /// The device that is asked for, and the one that it comes to.
    pub device_choice: Choice,
    pub device: Slot<Selection>,
    /// One that is no longer used, and has yet to give back its memory.
    last_device: Option<Device>,
    opener: Opener,
    jobs: Jobs,
    scales: Scales,
    /// What the command line said of the scans that it named.
    choices: HashMap<PathBuf, Choices>,
    sorting: Vec<Job<(Sorted, Option<Choices>)>>,
    reading: Option<Job<Found>>,
    /// The open scan being opened again with other choices. A new scan goes before it.
    reopening: Option<Job<Found>>,
    /// The list that the series being read was chosen from, to go back to if it cannot be.
    chosen_from: Option<Arc<Picker>>,
    loading: Option<Loading>,
    /// What is left of the view that the command line asked for.
    recalled: VecDeque<Command>,
}

impl App {
    /// With `prepared`, every scan is taken to be on its model's grid already.
    /// `wake` is called from a job's thread when it ends. `longest_side` is the most that a texture may have.
    pub fn new(prepared: bool, longest_side: usize, wake: Wake) -> Self {
        let mut trainer = Trainer::default();
        trainer.request.set("preset", Some("quick".into()));
        trainer.request.set("data.prepared", prepared.then_some(true.into()));
        Self {
            tab: Tab::Review,
            trainer,
            workbench: Workbench::default(),
            shelf: Shelf::default(),
            view: View::default(),
            session: None,
            scans: Vec::new(),
            models: Vec::new(),
            model: None,
            request: None,
            picker: None,
            errors: Vec::new(),
            device_choice: Choice::Auto,
            device: Slot::Empty,
            last_device: None,
            opener: Opener { choices: Choices { prepared, ..Choices::default() }, longest_side },
            jobs: Jobs::new(wake),
            scales: Scales::default(),
            choices: HashMap::new(),
            sorting: Vec::new(),
            reading: None,
            reopening: None,
            chosen_from: None,
            loading: None,
            saving: Saving::default(),
            memory: Memory::default(),
            lens: Arc::new(lens::CpuLens),
            recalled: VecDeque::new(),
        }
    }

    /// Takes in what jobs have finished, and starts those that were waiting for it.
    pub fn poll(&mut self) {
        // In the order of the drops, so that the last one is what stays open.
        while let Some(sorted) = self.sorting.first_mut().and_then(Job::take) {
            self.sorting.remove(0);
            self.settle(sorted, Self::take_sorted);
        }
        self.poll_saving();
        self.errors.extend(self.memory.poll(&self.jobs));
        self.poll_shelf();
        if let Some(opened) = self.reading.as_mut().and_then(Job::take) {
            (self.reading, self.picker) = (None, self.chosen_from.take());
            self.settle(opened, Self::take_opened);
        }
        if let Some(opened) = self.reopening.as_mut().and_then(Job::take) {
            self.reopening = None;
            self.settle(opened, Self::take_opened);
        }
        self.poll_device();
        let style = (self.view.convention, self.is_presenting());
        self.trainer.poll(&self.jobs, style);
        let device = self.device.ready().map(|selection| &selection.device);
        let failures = self.workbench.poll(&self.jobs, device, self.opener.longest_side);
        self.workbench.desk.iter_mut().for_each(|desk| desk.follow(&self.view));
        failures.into_iter().for_each(|error| self.settle(Err(error), |_, ()| ()));
        self.advance_session();
        self.recall();
    }

    fn advance_session(&mut self) {
        let is_other = |path: &&PathBuf| self.model_path() != Some(path);
        let compared: Vec<_> =
            self.shelf.compared.iter().filter(is_other).map(|path| (path, self.opened_model(path))).collect();
        if let Some(session) = &mut self.session {
            let device = self.device.ready().map(|selection| &selection.device);
            session.compare(&self.jobs, compared, device);
            // A model that is about to be replaced is not worth starting.
            let model = self.model.as_ref().filter(|_| self.loading.is_none());
            let origin =
                Scene::new(session, self.view.frame).map(|scene| scene.world_from_frame.apply(&self.view.crosshair));
            let request = self.request.clone().map(|request| request.looking_from(origin.unwrap_or_default()));
            session.advance(&self.jobs, model.zip(request.as_ref()).zip(device), &self.scales);
            session.lay_overlay(&self.jobs);
            session.find(&self.jobs, &self.view);
        }
    }

    /// From now on the settings are these, and changes are kept.
    pub fn remember(&mut self, memory: Memory) {
        memory.commands().into_iter().for_each(|command| self.act(command));
        self.memory = memory;
    }

    pub fn scene(&self) -> Option<Scene<'_>> {
        Scene::new(self.session.as_ref()?, self.view.frame)
    }

    pub fn is_presenting(&self) -> bool {
        self.view.is_on(Switch::HideFace)
    }

    fn poll_device(&mut self) {
        self.device.poll();
        if let Some(error) = self.device.failure() {
            self.errors.push(error.to_string());
            self.choose_device(Choice::Auto);
        }
        if self.device.is_empty() {
            let (choice, left) = (self.device_choice, self.last_device.take());
            self.device = Slot::Running(self.jobs.start("Testing the device", move |_| {
                left.and_then(|device| device.release().ok());
                choice.select()
            }));
        }
    }

    /// The open scan is scored again. A training under way stays where it is.
    fn choose_device(&mut self, choice: Choice) {
        self.forget_result();
        self.models.iter().for_each(|(_, model)| model.vacate());
        self.last_device = self.device.ready().map(|selection| selection.device.clone()).or(self.last_device.take());
        (self.device_choice, self.device, self.scales) = (choice, Slot::Empty, Scales::default());
        self.trainer.use_device(choice, &self.jobs);
    }

    /// What is being done and how far along it is, if anything is. What is over in a moment has no name.
    pub fn activity(&self) -> Option<(&'static str, f32)> {
        let others = self.saving.activity().or(self.work()).or(self.shelf.activity()).or(self.trainer.activity());
        others.or_else(|| self.workbench.activity()).or(self.memory.activity())
    }

    /// What the open scan waits for.
    fn work(&self) -> Option<(&'static str, f32)> {
        let reading =
            self.reading.as_ref().or(self.reopening.as_ref()).map(Job::stage).or(self.sorting.first().map(Job::stage));
        reading
            .or_else(|| self.session.as_ref()?.activity())
            .or(self.loading.as_ref().map(|loading| loading.job.stage()))
            .or(self.device.stage())
    }

    pub fn is_loading_model(&self) -> bool {
        self.loading.is_some()
    }

    /// A failure becomes a message, and whatever was open stays.
    fn settle<T>(&mut self, outcome: Result<T>, take: impl FnOnce(&mut Self, T)) {
        match outcome {
            Ok(value) => take(self, value),
            Err(Error::Cancelled) => {}
            Err(error) => self.errors.push(error.to_string()),
        }
    }

    fn take_sorted(&mut self, (Sorted { scans, models, for_training, cohort }, choices): (Sorted, Option<Choices>)) {
        if !scans.is_empty() {
            self.tab = Tab::Review;
        }
        for_training.into_iter().for_each(|command| self.apply(Command::Train(command)));
        self.choices.extend(scans.iter().filter_map(|path| Some((path.clone(), choices?))));
        if let Some(path) = models.last() {
            // A model that is dropped is meant to stay. One on the command line is for this once.
            self.load_model(path, if choices.is_none() { Motive::Added } else { Motive::Chosen });
        }
        if let Some(path) = cohort {
            // It is at hand in the Train tab too, unless that shows a training.
            if self.trainer.training.is_none() && !crate::evaluate::is_evaluation(&path) {
                self.trainer.apply(TrainCommand::SetCohort(path.clone()), &self.jobs).ok();
            }
            self.apply(Command::Cohort(CohortCommand::Open(path)));
        } else if self.tab == Tab::Cohort && !models.is_empty() {
            self.apply(Command::Cohort(CohortCommand::SetModel(0, models.last().cloned())));
        }
        scans.first().into_iter().for_each(|path| self.read(path));
        // One scan joins the list once it has opened; several are listed at once, to be stepped through.
        if scans.len() > 1 {
            scans.iter().for_each(|path| self.list(path));
        }
    }

    fn list(&mut self, path: &Path) {
        if !self.scans.iter().any(|known| known == path) {
            self.scans.push(path.to_owned());
        }
    }

    fn take_opened(&mut self, opened: Found) {
        match opened {
            Found::Series(picker) => self.picker = Some(picker),
            Found::Scan(session) => {
                self.list(&session.case.scan.path);
                self.view.start_on(&session);
                if Sample::of(&session.case.scan.path).is_some() {
                    self.view.crosshair = crate::anatomy::template::LEFT_HIPPOCAMPUS;
                }
                (self.session, self.picker, self.reopening) = (Some(*session), None, None);
                self.use_default_model();
            }
        }
    }

    fn open(&mut self, paths: Vec<PathBuf>, choices: Option<Choices>) {
        (self.errors, self.recalled) = Default::default();
        let tab = if self.tab == Tab::Train && self.trainer.is_running() { Tab::Review } else { self.tab };
        self.sorting.push(self.jobs.start("Reading", move |_| Ok((opening::sort(paths, tab), choices))));
    }

    fn read(&mut self, path: &Path) {
        let choices = self.choices.get(path).copied().unwrap_or(self.opener.choices);
        let (path, opener) = (path.to_owned(), Opener { choices, ..self.opener });
        (self.picker, self.chosen_from) = (None, None);
        self.reading = Some(self.jobs.start("Reading", move |progress| opener.open(&path, progress)));
    }

    fn use_model(&mut self, model: Arc<Model>) {
        self.forget_result();
        self.model.iter().for_each(|earlier| earlier.vacate());
        self.view.set(Switch::FieldOfView, model.description.recipe.crop.is_some());
        self.scales = Scales::default();
        (self.request, self.model) = (Some(Request::default_for(&model)), Some(model));
    }

    fn forget_result(&mut self) {
        // The network's input is about to go, so the view leaves it while the crosshair can still be carried over.
        if self.view.frame == Frame::Input {
            self.apply(Command::SetFrame(Frame::Acquired));
        }
        self.view.rulers.retain(|ruler| ruler.frame != Frame::Input);
        self.session.iter_mut().for_each(Session::forget_result);
    }
}
