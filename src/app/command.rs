//! Everything that a user can do. Widgets queue these, and [`App::apply`] is the one place that acts on them.

use std::path::PathBuf;
use std::sync::{Arc, Weak};

use super::opening::Found;
use super::shelf::Motive;
use super::{
    App, Camera, CohortCommand, Convention, Frame, Layout, Levels, Overlay, Plane, Saved, Scene, ShelfCommand, Slot,
    Switch, Tab, TrainCommand,
};
use crate::base::{Error, Result};
use crate::explain::{Method, Request};
use crate::hardware::Choice;
use crate::models::Model;
use crate::pipeline::{Case, Choices};
use crate::report::{Palette, Ramp, Turn, feature_sheet};
use crate::simulate::Sample;
use crate::volume::{AxisOrder, Point};

#[derive(Clone, Debug)]
pub enum Command {
    /// Scans, models or both, as they were dropped.
    Open(Vec<PathBuf>),
    /// The same, with choices that hold for these scans and no others.
    OpenWith(Vec<PathBuf>, Choices),
    OpenModel(PathBuf),
    /// The same, and a published model is also installed.
    AddModel(PathBuf),
    /// One that is in the catalogue or already open.
    ChooseModel(PathBuf),
    Shelf(ShelfCommand),
    /// Lists all the samples, and opens this one.
    OpenSample(Sample),
    /// The scan so many places down the list.
    StepScan(isize),
    /// Over the open scan: a file, and whether it is in MNI space.
    SetOverlay(Option<(PathBuf, bool)>),
    Save(Saved, PathBuf),
    /// Drops a command that was meant for this scan if another is open by now.
    For(Weak<Case>, Box<Command>),
    /// For the scan that is being opened, once it is.
    Recall(Vec<Command>),
    Present(bool),
    SetTextSize(Option<f32>),
    RememberWindow([f32; 2]),
    ChooseDevice(Choice),
    ChooseSeries(usize),
    ShowSeries,
    CloseSeries,
    ChooseVolume(usize),
    SetOrientation(AxisOrder),
    SetAge(Option<f64>),
    Explain(Request),
    /// A method, a class and a layer, each as the model has it if it is not given.
    ChooseMap(Option<Method>, Option<String>, Option<String>),
    Report(String),
    /// Says for a moment that something was done.
    Announce(String),
    DismissErrors,
    ShowTab(Tab),
    Train(TrainCommand),
    Cohort(CohortCommand),
    /// The sheet of a layer's feature maps, in a plane through the crosshair.
    ShowFeatures(Option<(String, Plane)>),

    /// A point of the current frame.
    MoveCrosshair(Point),
    /// A point of the scan's world.
    GoTo(Point),
    Page(Plane, i32),
    ShowHippocampi,
    SetCamera(Plane, Camera),
    SetTurn(Turn),
    SetLayout(Layout),
    SetLightboxStep(Option<f64>),
    SetLevels(Levels),
    ResetView,
    SetFrame(Frame),
    SetConvention(Convention),
    SetThreshold(f32),
    SetOpacity(f32),
    SetRamp(Ramp),
    /// Its threshold and its opacity.
    SetOverlayLevels([f32; 2]),
    SetLeastCluster(f32),
    OutlineRegion(Option<u8>),
    /// Between two points of the current frame.
    Measure(Plane, [Point; 2]),
    ClearRulers,
    Switch(Switch, bool),
}

pub fn map_for(model: &Model, method: Option<Method>, class: Option<String>, layer: Option<String>) -> Result<Request> {
    let usual = Request::default_for(model);
    let needs_layered = layer.is_some() && !usual.method.uses_layer();
    let usual = usual.by(method.unwrap_or(if needs_layered { Method::GradCam } else { usual.method }), model);
    if layer.is_some() && !usual.method.uses_layer() {
        return Err(Error::Usage(format!(
            "{} is taken at the network's input, so it has no --layer",
            usual.method.name()
        )));
    }
    Request { class: class.unwrap_or(usual.class), layer: layer.unwrap_or(usual.layer), ..usual }.checked(model)
}

impl App {
    pub fn apply(&mut self, command: Command) {
        self.memory.note(&command);
        self.act(command);
    }

    pub(super) fn act(&mut self, command: Command) {
        match command {
            Command::Open(paths) => self.open(paths, None),
            Command::OpenWith(paths, choices) => self.open(paths, Some(choices)),
            Command::OpenModel(path) => self.load_model(&path, Motive::Chosen),
            Command::AddModel(path) => self.load_model(&path, Motive::Added),
            Command::ChooseModel(path) => {
                self.shelf.shows_catalogue = false;
                self.switch_model(&path, Motive::Chosen);
            }
            Command::Shelf(command) => self.apply_to_shelf(command),
            Command::OpenSample(sample) => {
                Sample::ALL.into_iter().for_each(|each| self.list(&each.path()));
                self.open(vec![sample.path()], None);
            }
            Command::StepScan(by) => {
                let place = self
                    .session
                    .as_ref()
                    .and_then(|own| self.scans.iter().position(|path| *path == own.case.scan.path));
                let next = place.and_then(|place| self.scans.get(place.checked_add_signed(by)?));
                next.cloned().into_iter().for_each(|path| self.open(vec![path], None));
            }
            Command::SetOverlay(wanted) => {
                if let Some(session) = &mut self.session {
                    session.overlay = wanted.map(|(path, is_in_mni)| Overlay::new(path, is_in_mni));
                }
            }
            Command::Save(saved, path) => self.save(saved, path),
            Command::For(case, command) => match &self.session {
                Some(session) if Arc::as_ptr(&session.case) == case.as_ptr() => self.act(*command),
                _ => self.errors.push("Another scan was opened meanwhile, so nothing was done.".into()),
            },
            Command::Recall(mut commands) => {
                // These hold in the Cohort tab too, where no scan is waited for.
                let general: Vec<_> = commands
                    .extract_if(.., |own| matches!(own, Command::SetConvention(_) | Command::SetRamp(_)))
                    .collect();
                general.into_iter().for_each(|command| self.act(command));
                self.recalled = commands.into();
            }
            Command::Present(is_on) => {
                self.view.set(Switch::HideFace, is_on);
                self.show_features(None);
                self.poll();
            }
            Command::SetTextSize(_) | Command::RememberWindow(_) => {}
            Command::ChooseMap(method, class, layer) => {
                if let Some(request) = self.model.as_ref().map(|model| map_for(model, method, class, layer)) {
                    self.settle(request, |app, request| app.request = Some(request));
                }
            }
            Command::Announce(text) => self.saving.say(text),
            Command::ChooseDevice(choice) => self.choose_device(choice),
            Command::ChooseSeries(index) => {
                if let Some(picker) = self.picker.take() {
                    self.chosen_from = Some(Arc::clone(&picker));
                    self.reading = Some(self.jobs.start("Reading", move |progress| picker.open(index, progress)));
                }
            }
            Command::ShowSeries => self.picker = self.session.as_ref().and_then(|session| session.picker.clone()),
            Command::CloseSeries => self.picker = None,
            Command::ChooseVolume(index) => self.reopen(|choices| choices.volume = Some(index)),
            Command::SetOrientation(order) => self.reopen(|choices| choices.orientation = Some(order)),
            Command::SetAge(age) => {
                let matters =
                    self.model.as_ref().is_some_and(|model| model.description.age != crate::models::AgeUse::Unused);
                if matters && self.session.as_ref().is_some_and(|session| session.age != age) {
                    self.forget_result();
                }
                if let Some(session) = self.session.as_mut().filter(|session| session.age != age) {
                    (session.age, session.compared) = (age, Vec::new());
                }
            }
            Command::Explain(request) => {
                self.request = self.request.take().and(Some(request));
                // The map on show goes at once, so that it is never under another's name.
                self.poll();
            }
            Command::ShowFeatures(wanted) => self.show_features(wanted),
            Command::Cohort(command) => {
                self.tab = Tab::Cohort;
                self.workbench.apply(command, self.intended_model(), self.opener.choices.prepared, &self.jobs);
            }
            Command::ShowTab(tab) => {
                self.tab = tab;
                if tab == Tab::Train && self.trainer.setup.run.is_none() {
                    self.trainer.plan(&self.jobs);
                }
            }
            Command::Train(command) => {
                self.tab = Tab::Train;
                let outcome = self.trainer.apply(command, &self.jobs);
                self.settle(outcome, |_, ()| ());
            }
            Command::Report(message) => self.errors.push(message),
            Command::DismissErrors => self.errors.clear(),
            other => self.view.apply(other, self.session.as_ref()),
        }
    }

    fn show_features(&mut self, wanted: Option<(String, Plane)>) {
        let Some(session) = &mut self.session else { return };
        let point =
            Scene::new(session, self.view.frame).map(|scene| scene.world_from_frame.apply(&self.view.crosshair));
        session.features = wanted.zip(session.scored.ready()).map(|((layer, plane), scored)| {
            let (reading, own, slice) =
                (Arc::clone(&scored.reading), layer.clone(), (plane, self.view.convention, point.unwrap_or_default()));
            let job = self.jobs.start("Drawing", move |progress| {
                Ok(feature_sheet(&reading, &own, slice, &Palette::SCREEN, progress)?.0)
            });
            (layer, plane, Slot::Running(job))
        });
    }

    /// Opens the same scan again with other choices, which clears its results.
    fn reopen(&mut self, change: impl FnOnce(&mut Choices)) {
        let Some(session) = &self.session else { return };
        let (mut choices, source, opener) = (session.case.choices, Arc::clone(&session.as_read), self.opener);
        let (picker, age) = (session.picker.clone(), session.age);
        let overlay = session.overlay.as_ref().map(|own| Overlay::new(own.path.clone(), own.is_in_mni));
        change(&mut choices);
        self.reopening = Some(self.jobs.start("Reading", move |_| {
            let mut session = opener.session(source, choices)?;
            (session.picker, session.age, session.overlay) = (picker, age, overlay);
            Ok(Found::Scan(session))
        }));
    }
}
