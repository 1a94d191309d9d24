//! The models that the window knows of: those open, those in the catalogue, and those on their way to either.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::App;
use super::job::Job;
use crate::catalogue::{self, Entry, State};
use crate::models::library::{BUILT_IN, Library, QIU};
use crate::models::{self, Model};
use crate::ops::Device;
use crate::simulate::Sample;

#[derive(Clone, Debug)]
pub enum ShelfCommand {
    /// From then on, each scan gets its default model until the user chooses one.
    UseLibrary(Library),
    /// Qiu et al.'s model, from this address.
    Download(String),
    CancelDownload,
    /// Whether this model's result stands beside the main one.
    Compare(PathBuf, bool),
    ShowCatalogue(bool),
}

/// Why a model is loaded.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Motive {
    Default,
    Chosen,
    /// Chosen, and if it is a published one, to be installed.
    Added,
}

pub(super) struct Loading {
    pub job: Job<Arc<Model>>,
    path: PathBuf,
    motive: Motive,
}

#[derive(Default)]
pub struct Shelf {
    pub catalogue: Vec<Entry>,
    pub compared: Vec<PathBuf>,
    pub shows_catalogue: bool,
    is_chosen_by_user: bool,
    library: Option<Library>,
    listing: Option<Job<Vec<Entry>>>,
    installing: Vec<Job<String>>,
    downloading: Option<Job<()>>,
    /// No model has been chosen since the download began.
    awaits_download: bool,
}

impl Shelf {
    pub fn activity(&self) -> Option<(&'static str, f32)> {
        self.download().or(self.installing.first().map(Job::stage)).or(self.listing.as_ref().map(Job::stage))
    }

    pub fn download(&self) -> Option<(&'static str, f32)> {
        self.downloading.as_ref().map(Job::stage)
    }

    /// Whether there is a catalogue, and nothing in it but the built-in models is there.
    pub fn has_only_built_in(&self) -> bool {
        !self.catalogue.is_empty() && self.catalogue.iter().all(|entry| entry.state != State::Installed)
    }
}

impl App {
    /// The name and the path of every model that can be used.
    pub fn usable_models(&self) -> Vec<(&str, &Path)> {
        let listed =
            self.shelf.catalogue.iter().filter_map(|entry| Some((entry.name.as_str(), entry.path.as_deref()?)));
        let is_listed = |path: &PathBuf| self.shelf.catalogue.iter().any(|entry| entry.path.as_ref() == Some(path));
        let opened = self.models.iter().filter(|(path, _)| !is_listed(path));
        listed.chain(opened.map(|(path, model)| (model.description.name.as_str(), path.as_path()))).collect()
    }

    pub fn model_path(&self) -> Option<&Path> {
        let current = self.model.as_ref()?;
        self.models.iter().find(|(_, model)| Arc::ptr_eq(model, current)).map(|(path, _)| path.as_path())
    }

    /// The model that is in use or on its way, and whether the user chose it.
    pub(super) fn intended_model(&self) -> (PathBuf, bool) {
        let chosen = self.loading.as_ref().filter(|_| self.is_loading_a_choice()).map(|loading| loading.path.as_path());
        let chosen = chosen.or(self.model_path().filter(|_| self.shelf.is_chosen_by_user));
        let usual = || self.shelf.library.as_ref().map_or(BUILT_IN[0].path(), Library::default_model);
        (chosen.map_or_else(usual, PathBuf::from), chosen.is_some())
    }

    pub(super) fn opened_model(&self, path: &Path) -> Option<Arc<Model>> {
        self.models.iter().find(|(known, _)| known == path).map(|(_, model)| Arc::clone(model))
    }

    /// Goes over to a model, and reads it only if it is not open.
    pub(super) fn switch_model(&mut self, path: &Path, motive: Motive) {
        self.loading = None;
        let Some(model) = self.opened_model(path) else { return self.load_model(path, motive) };
        self.note_choice(motive);
        if self.model_path() != Some(path) {
            self.use_model(model);
        }
    }

    pub(super) fn load_model(&mut self, path: &Path, motive: Motive) {
        let source = path.to_owned();
        let job = self.jobs.start("Loading the model", move |_| models::load(&source).map(Arc::new));
        self.loading = Some(Loading { job, path: path.into(), motive });
    }

    fn note_choice(&mut self, motive: Motive) {
        if motive != Motive::Default {
            (self.shelf.is_chosen_by_user, self.shelf.awaits_download) = (true, false);
        }
    }

    fn is_loading_a_choice(&self) -> bool {
        self.loading.as_ref().is_some_and(|loading| loading.motive != Motive::Default)
    }

    fn current_device(&self) -> Device {
        self.device.ready().map(|selection| selection.device.clone()).unwrap_or_default()
    }

    fn take_model(&mut self, path: PathBuf, model: Arc<Model>, motive: Motive) {
        let published = catalogue::published_name(&model.description, &path).filter(|_| motive == Motive::Added);
        if let Some((library, name)) = self.shelf.library.clone().zip(published)
            && library.installed(name).is_none()
        {
            let (source, device) = (path.clone(), self.current_device());
            let install = move |progress: &_| catalogue::import(&library, &source, None, &device, progress);
            self.shelf.installing.push(self.jobs.start("Installing the model", install));
        }
        self.note_choice(motive);
        self.models.retain(|(known, _)| *known != path);
        self.models.push((path, Arc::clone(&model)));
        self.use_model(model);
    }

    /// A sample shows simulated atrophy, which is what the built-in models know.
    pub(super) fn use_default_model(&mut self) {
        let is_free = !self.shelf.is_chosen_by_user && !self.is_loading_a_choice();
        let Some(library) = self.shelf.library.as_ref().filter(|_| is_free) else { return };
        let is_sample = self.session.as_ref().is_some_and(|session| Sample::of(&session.case.scan.path).is_some());
        self.switch_model(&if is_sample { BUILT_IN[0].path() } else { library.default_model() }, Motive::Default);
    }

    fn list_models(&mut self) {
        let list = |library| self.jobs.start("Listing the models", move |_| Ok(catalogue::entries(&library)));
        self.shelf.listing = self.shelf.library.clone().map(list);
    }

    pub(super) fn poll_shelf(&mut self) {
        if let Some(outcome) = self.loading.as_mut().and_then(|loading| loading.job.take())
            && let Some(Loading { path, motive, .. }) = self.loading.take()
        {
            self.settle(outcome, |app, model| app.take_model(path, model, motive));
            // If a choice has failed, the default holds again. If the default has, trying it again would never end.
            if motive != Motive::Default {
                self.use_default_model();
            }
        }
        if let Some(outcome) = self.shelf.installing.first_mut().and_then(Job::take) {
            self.shelf.installing.remove(0);
            self.settle(outcome, |app, _| app.list_models());
        }
        if let Some(outcome) = self.shelf.downloading.as_mut().and_then(Job::take) {
            self.shelf.downloading = None;
            self.settle(outcome, |app, ()| {
                let is_awaited = app.shelf.awaits_download && !app.is_loading_a_choice();
                let installed = app.shelf.library.as_ref().and_then(|library| library.installed(QIU));
                installed.filter(|_| is_awaited).into_iter().for_each(|path| app.switch_model(&path, Motive::Default));
                app.list_models();
            });
        }
        if let Some(outcome) = self.shelf.listing.as_mut().and_then(Job::take) {
            self.shelf.listing = None;
            self.settle(outcome, |app, catalogue| app.shelf.catalogue = catalogue);
        }
        // It would keep clicks from the message of a failure.
        self.shelf.shows_catalogue &= self.errors.is_empty();
    }

    pub(super) fn apply_to_shelf(&mut self, command: ShelfCommand) {
        match command {
            ShelfCommand::UseLibrary(library) => {
                self.shelf.library = Some(library);
                self.list_models();
                self.use_default_model();
            }
            ShelfCommand::Download(source) => {
                let Some(library) = self.shelf.library.clone() else { return };
                let device = self.current_device();
                let download = move |progress: &_| catalogue::download_qiu(&library, &source, &device, progress);
                (self.shelf.downloading, self.shelf.awaits_download) =
                    (Some(self.jobs.start("Downloading", download)), true);
                self.errors.clear();
            }
            ShelfCommand::CancelDownload => self.shelf.downloading = None,
            ShelfCommand::Compare(path, is_wanted) => {
                self.shelf.compared.retain(|known| *known != path);
                self.shelf.compared.extend(is_wanted.then_some(path));
            }
            ShelfCommand::ShowCatalogue(is_shown) => {
                self.shelf.shows_catalogue = is_shown;
                if is_shown {
                    self.errors.clear();
                    self.list_models();
                }
            }
        }
    }
}
