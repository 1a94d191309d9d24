//! The models that the window knows of: those open, those in the catalogue, and those on their way to either.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::App;
use super::job::Job;
use crate::base::Result;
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

/// The catalogue as it then stands, and a model to go over to.
type Stock = (Vec<Entry>, Option<PathBuf>);

#[derive(Default)]
pub struct Shelf {
    pub catalogue: Vec<Entry>,
    pub compared: Vec<PathBuf>,
    pub shows_catalogue: bool,
    pub(super) is_chosen_by_user: bool,
    library: Option<Library>,
    stocking: Option<Job<Stock>>,
    is_downloading: bool,
}

impl Shelf {
    pub fn activity(&self) -> Option<(&'static str, f32)> {
        self.stocking.as_ref().map(Job::stage)
    }

    pub fn download(&self) -> Option<(&'static str, f32)> {
        self.activity().filter(|_| self.is_downloading)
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

    pub(super) fn opened_model(&self, path: &Path) -> Option<Arc<Model>> {
        self.models.iter().find(|(known, _)| known == path).map(|(_, model)| Arc::clone(model))
    }

    /// Goes over to a model, and reads it only if it is not open.
    pub(super) fn switch_model(&mut self, path: &Path) {
        self.loading = None;
        match self.opened_model(path) {
            _ if self.model_path() == Some(path) => {}
            Some(model) => self.use_model(model),
            None => self.load_model(path, false),
        }
    }

    /// With `installs`, a published model is also copied into the library.
    pub(super) fn load_model(&mut self, path: &Path, installs: bool) {
        let path = path.to_owned();
        let load = move |_: &_| models::load(&path).map(|model| (path, Arc::new(model), installs));
        self.loading = Some(self.jobs.start("Loading the model", load));
    }

    pub(super) fn take_model(&mut self, (path, model, installs): (PathBuf, Arc<Model>, bool)) {
        let is_missing = |name| self.shelf.catalogue.iter().any(|entry| entry.name == name && entry.path.is_none());
        if installs
            && catalogue::published_name(&model.description).is_some_and(is_missing)
            && self.shelf.stocking.is_none()
        {
            let source = path.clone();
            self.stock(move |library, device, progress| {
                catalogue::import(library, &source, None, device, progress).map(|_| None)
            });
        }
        self.models.retain(|(known, _)| *known != path);
        self.models.push((path, Arc::clone(&model)));
        self.use_model(model);
    }

    /// A sample shows simulated atrophy, which is what the built-in models know.
    pub(super) fn use_default_model(&mut self) {
        let Some(library) = self.shelf.library.as_ref().filter(|_| !self.shelf.is_chosen_by_user) else { return };
        let is_sample = self.session.as_ref().is_some_and(|session| Sample::of(&session.case.scan.path).is_some());
        self.switch_model(&if is_sample { BUILT_IN[0].name.into() } else { library.default_model() });
    }

    /// Changes the library in a job, and lists it afterwards.
    fn stock(
        &mut self,
        change: impl FnOnce(&Library, &Device, &crate::base::Progress) -> Result<Option<PathBuf>> + Send + 'static,
    ) {
        let Some(library) = self.shelf.library.clone() else { return };
        let device = self.device.ready().map(|selection| selection.device.clone()).unwrap_or_default();
        self.shelf.is_downloading = false;
        self.shelf.stocking = Some(self.jobs.start("Listing the models", move |progress| {
            let next = change(&library, &device, progress)?;
            Ok((catalogue::entries(&library), next))
        }));
    }

    pub(super) fn poll_shelf(&mut self) {
        let Some(outcome) = self.shelf.stocking.as_mut().and_then(Job::take) else { return };
        self.shelf.stocking = None;
        // It would keep clicks from the message of a failure.
        self.shelf.shows_catalogue &= outcome.is_ok();
        self.settle(outcome, |app, (catalogue, next)| {
            app.shelf.catalogue = catalogue;
            next.into_iter().for_each(|path| app.switch_model(&path));
        });
    }

    pub(super) fn apply_to_shelf(&mut self, command: ShelfCommand) {
        match command {
            ShelfCommand::UseLibrary(library) => {
                self.shelf.library = Some(library);
                self.stock(|_, _, _| Ok(None));
                self.use_default_model();
            }
            ShelfCommand::Download(source) => {
                self.errors.clear();
                self.stock(move |library, device, progress| {
                    catalogue::download_qiu(library, &source, device, progress).map(|()| library.installed(QIU))
                });
                self.shelf.is_downloading = true;
            }
            ShelfCommand::CancelDownload => self.stock(|_, _, _| Ok(None)),
            ShelfCommand::Compare(path, is_wanted) => {
                self.shelf.compared.retain(|known| *known != path);
                self.shelf.compared.extend(is_wanted.then_some(path));
            }
            ShelfCommand::ShowCatalogue(is_shown) => {
                self.shelf.shows_catalogue = is_shown;
                if is_shown && self.shelf.stocking.is_none() {
                    self.stock(|_, _, _| Ok(None));
                }
            }
        }
    }
}
