//! The Review tab.

mod comparison;
mod features;
mod findings;
pub mod heat;
mod picker;
mod result;
pub mod scan;
mod tools;

use std::sync::{Arc, Weak};

use eframe::egui::{CentralPanel, Context, Key, Modifiers, Panel, ScrollArea, Ui};

use super::dialog::Dialog;
use super::drawing::Uploads;
use super::gpu::BrainPane;
use super::panes::Panes;
use super::{keys, start, theme};
use crate::app::{App, Command, Layout, Readout, Scene};
use crate::pipeline::Case;

#[derive(Default)]
pub struct ReviewTab {
    panes: Panes,
    picker: picker::Thumbnails,
    scan: scan::ScanPanel,
    findings: findings::Findings,
    uploads: Uploads,
    /// The scan whose report waits for the user's answer about names.
    reporting: Option<Weak<Case>>,
}

impl ReviewTab {
    pub fn new(brain: Option<BrainPane>) -> Self {
        Self { panes: Panes::full(brain), ..Self::default() }
    }

    /// What is under the pointer, or else under the crosshair.
    pub fn readout(&self, app: &App) -> Option<Readout> {
        let scene = app.scene()?;
        let hovered = self.panes.hovered.map(|point| scene.readout(point)).filter(|readout| readout.voxel.is_some());
        Some(hovered.unwrap_or_else(|| scene.readout(app.view.crosshair)))
    }

    pub fn show(&mut self, ui: &mut Ui, app: &App, dialog: &mut Dialog, commands: &mut Vec<Command>) {
        let middle = CentralPanel::no_frame().frame(theme::canvas());
        let Some(scene) = app.scene() else {
            return drop(middle.show(ui, |ui| start::show(ui, app, dialog, commands)));
        };
        commands.extend(keys::in_review(ui.ctx(), &app.view));
        let bar = |name, height| Panel::top(name).exact_size(height).resizable(false).frame(theme::bar());
        let is_clicked = bar("tools", 44.0).show(ui, |ui| tools::show(ui, app, &scene, dialog, commands)).inner;
        if (is_clicked || ui.input_mut(|input| input.consume_key(Modifiers::COMMAND, Key::P))) && app.can_report() {
            self.reporting = Some(Arc::downgrade(&scene.session.case));
        }
        self.sides(ui, app, &scene, dialog, commands);
        if let Layout::Lightbox(plane) = app.view.layout {
            bar("lightbox", 40.0).show(ui, |ui| tools::lightbox(ui, &app.view, plane, commands));
        }
        middle.show(ui, |ui| self.panes.show(ui, &app.view, &scene, commands));
    }

    fn sides(&mut self, ui: &mut Ui, app: &App, scene: &Scene, dialog: &mut Dialog, commands: &mut Vec<Command>) {
        let (session, height) = (scene.session, ui.available_height());
        let side = |panel: Panel, width| panel.exact_size(width).resizable(false).frame(theme::side_panel());
        let (foot, is_scored) =
            (|name| Panel::bottom(name).resizable(false).frame(theme::padded()), session.scored.ready().is_some());
        side(Panel::left("scan"), theme::LEFT_WIDTH).show(ui, |ui| {
            is_scored.then(|| foot("heat").show(ui, |ui| heat::show(ui, app, session, commands)));
            ScrollArea::vertical().auto_shrink(false).show(ui, |ui| {
                theme::padded().show(ui, |ui| self.scan.show(ui, app, session, dialog, commands));
            });
        });
        side(Panel::right("result"), theme::RIGHT_WIDTH).show(ui, |ui| {
            // The result has the room that it needs to say what its model was trained on.
            let findings = foot("findings").exact_size((height - 470.0).clamp(0.3 * height, 0.45 * height));
            is_scored.then(|| findings.show(ui, |ui| self.findings.show(ui, &app.view, session, commands)));
            ScrollArea::vertical().auto_shrink(false).show(ui, |ui| {
                theme::padded().show(ui, |ui| result::show(ui, app, session, dialog, commands));
            });
        });
    }

    /// They stand over any tab.
    pub fn modals(&mut self, context: &Context, app: &App, dialog: &mut Dialog, commands: &mut Vec<Command>) {
        self.picker.show(context, app.picker.as_ref(), commands);
        features::show(context, app, &mut self.uploads, commands);
        self.reporting.take_if(|case| case.strong_count() == 0 || tools::ask_about_names(context, case, dialog));
    }
}
