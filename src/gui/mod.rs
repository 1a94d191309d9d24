//! The window. It draws an [`App`] and queues [`Command`]s, and holds no rule of its own.

mod bars;
mod catalogue;
mod cohort;
mod device;
mod dialog;
mod drawing;
mod gpu;
mod keys;
mod launch;
mod panes;
mod presenting;
mod review;
mod start;
mod theme;
mod train;
mod widgets;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use eframe::egui::{self, Key, Modifiers, Panel, ViewportCommand};
use parking_lot::Mutex;

pub use dialog::{Dialog, Question};
pub use gpu::{Gpu, wgpu_setup};
pub use launch::{icon, run};

use crate::app::{App, Command, Lens, Saved, Tab, TrainCommand};
use dialog::Answer;

/// Each frame takes a software adapter's time from the job, so progress is redrawn seldom.
const PROGRESS_INTERVAL: Duration = Duration::from_millis(300);

pub struct Window {
    pub app: App,
    pub dialog: Dialog,
    /// What the graphics driver said, once it has failed for good.
    pub graphics_failure: Arc<Mutex<Option<String>>>,
    review: review::ReviewTab,
    train: train::TrainTab,
    cohort: cohort::CohortTab,
    pressed_key: presenting::PressedKey,
    shows_keys: bool,
    /// A picture of the window that has been taken, on its way to its file.
    photograph: Arc<Mutex<Option<Command>>>,
    pub title: String,
    /// The user has closed it, and it waits for a training or a file to be saved.
    is_closing: bool,
}

/// Unless it is told otherwise, wgpu panics at any error.
fn watch(device: &eframe::wgpu::Device, context: &egui::Context) -> Arc<Mutex<Option<String>>> {
    let failure = Arc::new(Mutex::new(None));
    let (noted, context) = (Arc::clone(&failure), context.clone());
    let note = move |cause: String| {
        noted.lock().get_or_insert(cause);
        context.request_repaint_of(egui::ViewportId::ROOT);
    };
    let on_error = note.clone();
    device.on_uncaptured_error(Arc::new(move |error: eframe::wgpu::Error| on_error(error.to_string())));
    device.set_device_lost_callback(move |reason, message| note(format!("the device was lost: {reason:?} {message}")));
    failure
}

impl Window {
    pub fn new(creation: &eframe::CreationContext, prepared: bool) -> Self {
        theme::install(&creation.egui_ctx);
        let (context, render) = (creation.egui_ctx.clone(), creation.wgpu_render_state.as_ref());
        let graphics_failure = render.map(|render| watch(&render.device, &context)).unwrap_or_default();
        let gpu = render.map(Gpu::install);
        let longest_side = gpu.as_ref().map_or(usize::MAX, |gpu| gpu.longest_side());
        let mut app = App::new(prepared, longest_side, Arc::new(move || context.request_repaint()));
        gpu.clone().into_iter().for_each(|gpu| app.lens = gpu);
        Self {
            app,
            dialog: Default::default(),
            graphics_failure,
            review: review::ReviewTab::new(
                gpu.zip(render).map(|(gpu, render)| gpu::BrainPane::new(gpu, render.clone())),
            ),
            train: Default::default(),
            cohort: Default::default(),
            pressed_key: Default::default(),
            shows_keys: false,
            photograph: Default::default(),
            title: String::new(),
            is_closing: false,
        }
    }

    fn draw(&mut self, ui: &mut egui::Ui, commands: &mut Vec<Command>) {
        let (app, dialog) = (&self.app, &mut self.dialog);
        Panel::top("toolbar").exact_size(theme::TOOLBAR_HEIGHT).frame(theme::bar()).show(ui, |ui| {
            self.shows_keys |= bars::toolbar(ui, app, dialog, commands);
        });
        let readout = match app.tab {
            Tab::Review => self.review.readout(app),
            Tab::Cohort => self.cohort.readout.take(),
            Tab::Train => None,
        };
        let status = Panel::bottom("status").exact_size(theme::STATUS_HEIGHT).frame(theme::bar());
        status.show(ui, |ui| bars::status(ui, app, readout.as_ref()));
        match app.tab {
            Tab::Review => self.review.show(ui, app, dialog, commands),
            Tab::Cohort => self.cohort.show(ui, app, dialog, commands),
            Tab::Train => self.train.show(ui, app, dialog, commands),
        }
        self.review.modals(ui.ctx(), app, dialog, commands);
        catalogue::show(ui.ctx(), app, dialog, commands);
        self.shows_keys = self.shows_keys && !keys::sheet(ui.ctx());
        bars::errors(ui.ctx(), &app.errors, commands);
        self.pressed_key.show(ui.ctx(), app);
        start::drop_hint(ui.ctx());
    }

    /// A training and any file are saved before the window goes. If that fails, the window stays to say so.
    fn close_once_saved(&mut self, context: &egui::Context) {
        let is_busy = self.app.trainer.is_running() || self.app.saving.activity().is_some();
        let (is_asked, is_maximized) =
            context.input(|input| (input.viewport().close_requested(), input.viewport().maximized));
        if is_asked && is_maximized != Some(true) {
            self.app
                .apply(Command::RememberWindow((context.content_rect().size() * context.zoom_factor()).round().into()));
        }
        if is_asked && is_busy && self.graphics_failure.lock().is_none() {
            context.send_viewport_cmd(ViewportCommand::CancelClose);
            self.app.apply(Command::DismissErrors);
            self.app.trainer.is_running().then(|| self.app.apply(Command::Train(TrainCommand::Stop)));
            self.is_closing = true;
        } else if !is_busy && std::mem::take(&mut self.is_closing) {
            let failure = self.app.trainer.training.as_ref().and_then(|training| training.outcome.failure());
            if matches!(failure, None | Some(crate::base::Error::Cancelled)) && self.app.errors.is_empty() {
                context.send_viewport_cmd(ViewportCommand::Close);
            }
        } else if self.graphics_failure.lock().is_some() {
            // Nothing more can be shown. The app saves as it is dropped.
            context.send_viewport_cmd(ViewportCommand::Close);
        }
    }

    fn shortcuts(&mut self, context: &egui::Context, commands: &mut Vec<Command>) {
        let is_pressed = |modifiers, key| context.input_mut(|input| input.consume_key(modifiers, key));
        is_pressed(Modifiers::COMMAND, Key::O).then(|| self.dialog.ask(context, dialog::Wanted::Files));
        self.shows_keys ^= is_pressed(Modifiers::NONE, Key::F1);
        commands.extend(is_pressed(Modifiers::NONE, Key::F5).then(|| Command::Present(!self.app.is_presenting())));
        for (key, by) in [(Key::Plus, 0.1), (Key::Equals, 0.1), (Key::Minus, -0.1)] {
            let size = || (presenting::text_size(context, &self.app) + by).clamp(0.8, 3.0);
            commands.extend(is_pressed(Modifiers::COMMAND, key).then(|| Command::SetTextSize(Some(size()))));
        }
        commands.extend(context.input(|input| input.key_pressed(Key::Escape)).then_some(Command::DismissErrors));
    }

    fn take_photograph(&self, context: &egui::Context, path: PathBuf) {
        let (taken, waker, scale) = (Arc::clone(&self.photograph), context.clone(), context.pixels_per_point());
        context.request_screenshot(move |shot| {
            let pixel = |x, y| image::Rgb([0, 1, 2].map(|channel| shot[(x as usize, y as usize)][channel]));
            let pixels = image::RgbImage::from_fn(shot.width() as u32, shot.height() as u32, pixel);
            *taken.lock() = Some(Command::Save(Saved::Window(Arc::new(pixels), scale), path));
            waker.request_repaint();
        });
    }
}

impl eframe::App for Window {
    /// Runs even while the window is hidden, so one job follows another there too.
    fn logic(&mut self, context: &egui::Context, _: &mut eframe::Frame) {
        match self.dialog.poll() {
            Some(Answer::Command(command)) => self.app.apply(*command),
            Some(Answer::Photograph(path)) => self.take_photograph(context, path),
            None => {}
        }
        self.photograph.lock().take().into_iter().for_each(|command| self.app.apply(command));
        self.app.poll();
        self.close_once_saved(context);
        let is_training = self.app.trainer.training.as_ref().is_some_and(|training| {
            training.is_running() && !(training.monitor.is_asked_to_pause() && training.monitor.status().is_paused)
        });
        if self.app.activity().is_some() {
            context.request_repaint_after(PROGRESS_INTERVAL);
        } else if is_training || self.app.saving.news().is_some() {
            context.request_repaint_after(if self.app.tab == Tab::Train { 2 } else { 6 } * PROGRESS_INTERVAL);
        }
    }

    fn ui(&mut self, ui: &mut egui::Ui, _: &mut eframe::Frame) {
        let dropped: Vec<_> =
            ui.input(|input| input.raw.dropped_files.iter().map(|file| file.path().to_owned()).collect());
        let mut commands = Vec::from_iter((!dropped.is_empty()).then_some(Command::Open(dropped)));
        presenting::begin_frame(ui.ctx(), &self.app);
        self.shortcuts(ui.ctx(), &mut commands);
        self.draw(ui, &mut commands);
        if !commands.is_empty() {
            commands.into_iter().for_each(|command| self.app.apply(command));
            ui.ctx().request_repaint();
        }
        let session = self.app.session.as_ref().filter(|_| !self.app.is_presenting());
        let name = session.map(|session| crate::formats::stem(&session.case.scan.path));
        let title = name.map_or_else(|| "Sulcus".into(), |name| format!("{name} – Sulcus"));
        if title != self.title {
            ui.ctx().send_viewport_cmd(ViewportCommand::Title(title.clone()));
            self.title = title;
        }
    }
}
