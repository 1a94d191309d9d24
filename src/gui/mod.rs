//! The window. It draws an [`App`] and queues [`Command`]s, and holds no rule of its own.

mod bars;
mod catalogue;
mod cohort;
mod comparison;
mod device;
mod dialog;
mod drawing;
mod features;
mod heat_panel;
mod launch;
mod panes;
mod picker;
mod result_panel;
mod scan_panel;
mod slices;
mod start;
mod theme;
mod train;
mod widgets;

use std::sync::Arc;
use std::time::Duration;

use eframe::egui::{self, CentralPanel, Key, Panel, ScrollArea};

pub use launch::{run, wgpu_setup};

use crate::app::{App, Command, Frame, Scene, Tab, TrainCommand, View};

/// Each frame takes a software adapter's time from the job, so progress is redrawn seldom.
const PROGRESS_INTERVAL: Duration = Duration::from_millis(300);

pub struct Window {
    pub app: App,
    dialog: dialog::Dialog,
    panes: panes::Panes,
    picker: picker::Thumbnails,
    scan_panel: scan_panel::ScanPanel,
    train: train::TrainTab,
    cohort: cohort::CohortTab,
    uploads: drawing::Uploads,
    title: String,
    /// The user has closed it, and it waits for a training to save.
    is_closing: bool,
}

impl Window {
    pub fn new(creation: &eframe::CreationContext, prepared: bool) -> Self {
        theme::install(&creation.egui_ctx);
        let render = creation.wgpu_render_state.as_ref();
        render.into_iter().for_each(slices::install);
        let longest_side = render.map_or(usize::MAX, |render| render.device.limits().max_texture_dimension_3d as usize);
        let context = creation.egui_ctx.clone();
        Self {
            app: App::new(prepared, longest_side, Arc::new(move || context.request_repaint())),
            dialog: Default::default(),
            panes: Default::default(),
            picker: Default::default(),
            scan_panel: Default::default(),
            train: Default::default(),
            cohort: Default::default(),
            uploads: Default::default(),
            title: String::new(),
            is_closing: false,
        }
    }

    fn draw(&mut self, ui: &mut egui::Ui, commands: &mut Vec<Command>) {
        let app = &self.app;
        let scene = app
            .session
            .as_ref()
            .filter(|_| app.tab == Tab::Review)
            .and_then(|session| Scene::new(session, app.view.frame));
        Panel::top("toolbar").exact_size(theme::TOOLBAR_HEIGHT).frame(theme::bar()).show(ui, |ui| {
            bars::toolbar(ui, app, &mut self.dialog, commands);
        });
        let status = Panel::bottom("status").exact_size(theme::STATUS_HEIGHT).frame(theme::bar());
        // What is under the pointer, or else under the crosshair.
        let readout = scene.as_ref().map(|scene| {
            let hovered =
                self.panes.hovered.map(|point| scene.readout(point)).filter(|readout| readout.voxel.is_some());
            hovered.unwrap_or_else(|| scene.readout(app.view.crosshair))
        });
        let readout = readout.as_ref().or(self.cohort.readout.as_ref().filter(|_| app.tab == Tab::Cohort));
        status.show(ui, |ui| bars::status(ui, app, readout));
        if app.tab == Tab::Cohort {
            self.cohort.show(ui, app, &mut self.dialog, commands);
        } else if app.tab == Tab::Train {
            self.train.show(ui, app, &mut self.dialog, commands);
        } else if let (Some(session), Some(scene)) = (&app.session, &scene) {
            let side = |panel: Panel, width| panel.exact_size(width).resizable(false).frame(theme::side_panel());
            side(Panel::left("scan"), theme::LEFT_WIDTH).show(ui, |ui| {
                ScrollArea::vertical().show(ui, |ui| {
                    theme::padded().show(ui, |ui| self.scan_panel.show(ui, app, session, &mut self.dialog, commands))
                });
            });
            side(Panel::right("result"), theme::RIGHT_WIDTH).show(ui, |ui| {
                if session.scored.ready().is_some() {
                    let heat = Panel::bottom("heat").resizable(false).frame(theme::padded());
                    heat.show(ui, |ui| heat_panel::show(ui, app, session, commands));
                }
                ScrollArea::vertical().show(ui, |ui| {
                    theme::padded().show(ui, |ui| result_panel::show(ui, app, session, &mut self.dialog, commands));
                });
            });
            CentralPanel::no_frame()
                .frame(theme::canvas())
                .show(ui, |ui| self.panes.show(ui, &app.view, scene, commands));
        } else {
            CentralPanel::no_frame()
                .frame(theme::canvas())
                .show(ui, |ui| start::show(ui, app, &mut self.dialog, commands));
        }
        self.picker.show(ui.ctx(), app.picker.as_ref(), commands);
        catalogue::show(ui.ctx(), app, &mut self.dialog, commands);
        features::show(ui.ctx(), app, &mut self.uploads, commands);
        bars::errors(ui.ctx(), &app.errors, commands);
        start::drop_hint(ui.ctx());
    }

    /// A training saves before the window goes. If that fails, the window stays to say so.
    fn close_once_saved(&mut self, context: &egui::Context) {
        let (is_running, is_asked) =
            (self.app.trainer.is_running(), context.input(|input| input.viewport().close_requested()));
        if is_asked && is_running {
            context.send_viewport_cmd(egui::ViewportCommand::CancelClose);
            self.app.apply(Command::Train(TrainCommand::Stop));
            self.is_closing = true;
        } else if !is_running && std::mem::take(&mut self.is_closing) {
            let failure = self.app.trainer.training.as_ref().and_then(|training| training.outcome.failure());
            if matches!(failure, None | Some(crate::base::Error::Cancelled)) {
                context.send_viewport_cmd(egui::ViewportCommand::Close);
            }
        }
    }

    fn shortcuts(&mut self, context: &egui::Context, commands: &mut Vec<Command>) {
        if context.input_mut(|input| input.consume_key(egui::Modifiers::COMMAND, Key::O)) {
            self.dialog.ask(context, dialog::Wanted::Files);
        }
        commands.extend(context.input(|input| input.key_pressed(Key::Escape)).then_some(Command::DismissErrors));
        if self.app.picker.is_none() && !self.app.shelf.shows_catalogue && self.app.tab == Tab::Review {
            commands.extend(view_keys(context, &self.app.view));
        }
    }
}

fn view_keys(context: &egui::Context, view: &View) -> Vec<Command> {
    let keys = [
        (Key::Space, Command::ShowHeat(!view.shows_heat)),
        (Key::T, Command::ShowOutline(!view.shows_outline)),
        (Key::R, Command::ResetView),
        (Key::Num1, Command::SetFrame(Frame::Acquired)),
        (Key::Num2, Command::SetFrame(Frame::Straightened)),
        (Key::Num3, Command::SetFrame(Frame::Input)),
    ];
    let is_meant = |key| !context.egui_wants_keyboard_input() && context.input(|input| input.key_pressed(key));
    keys.into_iter().filter(|(key, _)| is_meant(*key)).map(|(_, command)| command).collect()
}

impl eframe::App for Window {
    /// Runs even while the window is hidden, so one job follows another there too.
    fn logic(&mut self, context: &egui::Context, _: &mut eframe::Frame) {
        self.dialog.poll().into_iter().for_each(|command| self.app.apply(command));
        self.app.poll();
        self.close_once_saved(context);
        let is_training = self.app.trainer.training.as_ref().is_some_and(|training| {
            training.is_running() && !(training.monitor.is_asked_to_pause() && training.monitor.status().is_paused)
        });
        if self.app.activity().is_some() {
            context.request_repaint_after(PROGRESS_INTERVAL);
        } else if is_training {
            context.request_repaint_after(if self.app.tab == Tab::Train { 2 } else { 6 } * PROGRESS_INTERVAL);
        }
    }

    fn ui(&mut self, ui: &mut egui::Ui, _: &mut eframe::Frame) {
        let dropped: Vec<_> =
            ui.input(|input| input.raw.dropped_files.iter().map(|file| file.path().to_owned()).collect());
        let mut commands = Vec::from_iter((!dropped.is_empty()).then_some(Command::Open(dropped)));
        self.shortcuts(ui.ctx(), &mut commands);
        self.draw(ui, &mut commands);
        if !commands.is_empty() {
            commands.into_iter().for_each(|command| self.app.apply(command));
            ui.ctx().request_repaint();
        }
        let name = self.app.session.as_ref().map(|session| crate::formats::stem(&session.case.scan.path));
        let title = name.map_or_else(|| "Sulcus".into(), |name| format!("{name} – Sulcus"));
        if title != self.title {
            ui.ctx().send_viewport_cmd(egui::ViewportCommand::Title(title.clone()));
            self.title = title;
        }
    }
}
