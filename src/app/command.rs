//! Everything that a user can do. Widgets queue these, and [`App::apply`] is the one place that acts on them.

use std::path::PathBuf;
use std::sync::Arc;

use super::opening::Found;
use super::shelf::Motive;
use super::{
    App, Camera, CohortCommand, Convention, Frame, Levels, Plane, Scene, ShelfCommand, Slot, Tab, TrainCommand,
};
use crate::explain::Request;
use crate::formats::write_scan;
use crate::hardware::Choice;
use crate::pipeline::Choices;
use crate::report::{Palette, feature_sheet};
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
    SaveSample(Sample, PathBuf),
    ChooseDevice(Choice),
    ChooseSeries(usize),
    ShowSeries,
    CloseSeries,
    ChooseVolume(usize),
    SetOrientation(AxisOrder),
    SetAge(Option<f64>),
    Explain(Request),
    Report(String),
    DismissErrors,
    ShowTab(Tab),
    Train(TrainCommand),
    Cohort(CohortCommand),
    /// The sheet of a layer's feature maps, in a plane through the crosshair.
    ShowFeatures(Option<(String, Plane)>),

    /// A point of the current frame.
    MoveCrosshair(Point),
    Page(Plane, i32),
    SetCamera(Plane, Camera),
    ToggleEnlarged(Plane),
    SetLevels(Levels),
    ResetView,
    SetFrame(Frame),
    SetConvention(Convention),
    SetThreshold(f32),
    SetOpacity(f32),
    ShowHeat(bool),
    ShowOutline(bool),
    ShowFieldOfView(bool),
}

impl App {
    pub fn apply(&mut self, command: Command) {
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
            Command::SaveSample(sample, path) => {
                self.saving =
                    Some(self.jobs.start("Saving", move |progress| write_scan(&path, &sample.scan(progress)?)));
            }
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
        change(&mut choices);
        self.reopening = Some(self.jobs.start("Reading", move |_| {
            let mut session = opener.session(source, choices)?;
            (session.picker, session.age) = (picker, age);
            Ok(Found::Scan(session))
        }));
    }
}
