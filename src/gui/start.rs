//! The window with no scan in it, and the hint while files are dragged over it.

use eframe::egui::{self, Align2, Button, Id, LayerId, Order, Rect, RichText, StrokeKind, Ui, UiBuilder, vec2};

use super::dialog::{Dialog, Wanted};
use super::{theme, widgets};
use crate::app::{App, Command};
use crate::simulate::Sample;

/// A card in the middle that asks for something to be dropped. Gives its place.
pub fn invitation(ui: &mut Ui, title: &str, kinds: &str, content: impl FnOnce(&mut Ui)) -> Rect {
    let card = Rect::from_center_size(ui.max_rect().center(), vec2(640.0, 404.0));
    ui.painter().rect(card, 14, theme::PANEL, (1.0, theme::LINE), StrokeKind::Inside);
    ui.scope_builder(UiBuilder::new().max_rect(card.shrink(44.0)), |ui| {
        ui.vertical_centered(|ui| {
            ui.add_space(12.0);
            ui.label(RichText::new(title).font(theme::strong(30.0)));
            ui.label(RichText::new(kinds).font(theme::regular(16.0)).color(theme::MUTED));
            ui.add_space(22.0);
            content(ui);
        });
    });
    card
}

fn samples(ui: &mut Ui, commands: &mut Vec<Command>) {
    widgets::note(ui, "Or try a sample: one healthy head, as it is or with simulated atrophy");
    ui.columns(Sample::ALL.len(), |columns| {
        for ((ui, sample), title) in
            columns.iter_mut().zip(Sample::ALL).zip(["Healthy", "Mild atrophy", "Marked atrophy"])
        {
            let is_clicked = ui.add_sized([ui.available_width(), 38.0], Button::new(title)).clicked();
            commands.extend(is_clicked.then_some(Command::OpenSample(sample)));
        }
    });
}

pub fn show(ui: &mut Ui, app: &App, dialog: &mut Dialog, commands: &mut Vec<Command>) {
    let card =
        invitation(ui, "Drop a T1 brain scan here", "NIfTI, MGZ or Analyze, or a DICOM folder, disc or zip", |ui| {
            if ui.add_sized([190.0, 38.0], Button::new("Choose a scan…").fill(theme::SELECTED)).clicked() {
                dialog.ask(ui.ctx(), Wanted::Files);
            }
            ui.add_space(20.0);
            samples(ui, commands);
            ui.add_space(20.0);
            match &app.model {
                Some(model) => ui.label(model.description.credit()),
                None if app.is_loading_model() => ui.label("Loading the model…"),
                None => ui.label("For a score and a heatmap, drop a model too."),
            };
            widgets::note(ui, "Scans stay on this computer. None is copied or sent.");
        });
    // The first of several dropped scans could not be opened, and the others are still to be had.
    if app.activity().is_none() && app.scans.len() > 1 {
        let below = Rect::from_x_y_ranges(card.x_range(), card.bottom() + 12.0..=ui.max_rect().bottom());
        ui.scope_builder(UiBuilder::new().max_rect(below), |ui| super::review::scan::scan_list(ui, app, commands));
    }
}

pub fn drop_hint(context: &egui::Context) {
    if context.input(|input| input.raw.hovered_files.is_empty()) {
        return;
    }
    let (painter, whole) =
        (context.layer_painter(LayerId::new(Order::Tooltip, Id::unique("drop hint"))), context.content_rect());
    painter.rect_filled(whole, 0, theme::VEIL);
    painter.rect_stroke(whole.shrink(14.0), 14, (2.0, theme::ACCENT), StrokeKind::Inside);
    painter.text(whole.center(), Align2::CENTER_CENTER, "Drop to open", theme::strong(30.0), theme::TEXT);
}
