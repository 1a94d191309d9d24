//! The toolbar, the status bar and error messages.

use eframe::egui::{
    self, Align, Align2, Area, Button, ComboBox, Id, Label, Layout, ProgressBar, RichText, Ui, UiBuilder, vec2,
};

use super::dialog::{Dialog, Wanted};
use super::theme;
use super::widgets::{self, Choice, number};
use crate::app::{App, Command, Frame, Readout, Scene, ShelfCommand, Tab};
use crate::simulate::{Grade, Sample};

pub fn toolbar(ui: &mut Ui, app: &App, dialog: &mut Dialog, commands: &mut Vec<Command>) {
    let whole = ui.max_rect();
    ui.horizontal_centered(|ui| {
        ui.spacing_mut().interact_size.y = 28.0;
        ui.label(RichText::new("Sulcus").font(theme::strong(18.0)));
        ui.add_space(10.0);
        let tabs = [
            (Tab::Review, "Review", "View and score a scan"),
            (Tab::Cohort, "Cohort", "See where a model is wrong, and why"),
            (Tab::Train, "Train", "Train a network on a cohort"),
        ];
        let tabs = tabs.map(|(value, title, hint)| Choice { value, title, hint, enabled: true });
        commands.extend(widgets::segments(ui, 204.0, app.tab, &tabs).map(Command::ShowTab));
        ui.add_space(6.0);
        let mut offer = |ui: &mut Ui, button: Button, wanted| {
            if ui.add(button).clicked() {
                dialog.ask(ui.ctx(), wanted);
            }
        };
        ui.menu_button("Open", |ui| {
            offer(ui, Button::new("Scan files…").shortcut_text("Ctrl+O"), Wanted::Files);
            offer(ui, Button::new("DICOM folder or disc…"), Wanted::Folder);
            offer(
                ui,
                Button::new("Label table…"),
                if app.tab == Tab::Train { Wanted::CohortTable } else { Wanted::Evaluated },
            );
            ui.separator();
            let wants_samples = ui.button("Sample scans").clicked();
            commands.extend(wants_samples.then_some(Command::OpenSample(Sample(Grade::Marked))));
        });
        let current = app.model.as_ref().map_or("No model", |model| &model.description.name);
        // The Cohort tab has models of its own.
        let mut own = ui.new_child(UiBuilder { invisible: app.tab == Tab::Cohort, ..UiBuilder::new() });
        let label = own.label(RichText::new("Model").color(theme::MUTED));
        let list = |ui: &mut Ui| {
            ui.style_mut().wrap_mode = Some(egui::TextWrapMode::Extend);
            for (name, path) in app.usable_models() {
                let option = ui.selectable_label(app.model_path() == Some(path), name);
                commands.extend(
                    option
                        .on_hover_text(path.display().to_string())
                        .clicked()
                        .then(|| Command::ChooseModel(path.into())),
                );
            }
            ui.separator();
            let wants_all = !app.shelf.catalogue.is_empty() && ui.selectable_label(false, "Catalogue…").clicked();
            commands.extend(wants_all.then_some(Command::Shelf(ShelfCommand::ShowCatalogue(true))));
            offer(ui, Button::selectable(false, "Model file…"), Wanted::ModelFile);
            offer(ui, Button::selectable(false, "Run or folder of weights…"), Wanted::ModelFolder);
        };
        own.allocate_ui(vec2(150.0, 28.0), |ui| {
            ComboBox::from_id_salt("model")
                .selected_text(current)
                .width(150.0)
                .truncate()
                .show_ui(ui, list)
                .response
                .labelled_by(label.id);
        });
        ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
            ui.label(RichText::new("Research use only").font(theme::strong(13.0)).color(theme::CAUTION));
            ui.add_space(6.0);
            super::device::menu(ui, app, commands);
        });
    });
    if let Some(session) = app.session.as_ref().filter(|_| app.tab == Tab::Review) {
        let frames = [
            (Frame::Acquired, "As acquired", "The scan along the scanner's axes (1)"),
            (
                Frame::Straightened,
                "Straightened",
                "The scan turned upright at full resolution, once it is registered (2)",
            ),
            (Frame::Input, "Network input", "Exactly what the network sees, once the scan is scored (3)"),
        ];
        let choices = frames.map(|(value, title, hint)| Choice {
            value,
            title,
            hint,
            enabled: Scene::new(session, value).is_some(),
        });
        let mut place = egui::Rect::from_center_size(whole.center(), vec2(340.0, 28.0));
        place = place.translate(vec2((whole.left() + 608.0 - place.left()).max(0.0), 0.0));
        let chosen = widgets::segments(
            &mut ui.new_child(UiBuilder::new().max_rect(place)),
            place.width(),
            app.view.frame,
            &choices,
        );
        commands.extend(chosen.map(Command::SetFrame));
    }
}

pub fn status(ui: &mut Ui, app: &App, readout: Option<&Readout>) {
    ui.horizontal_centered(|ui| {
        if let Some(readout) = readout {
            let [x, y, z] = readout.position.coords.into();
            let space = if readout.is_in_mni { "MNI" } else { "Position" };
            let fields = [
                ("Voxel", 150.0, readout.voxel.map(|([i, j, k], _)| format!("{i}, {j}, {k}"))),
                (space, 230.0, Some(format!("{x:.1}, {y:.1}, {z:.1} mm"))),
                ("Intensity", 130.0, readout.voxel.map(|(_, value)| number(value))),
                ("Map", 110.0, readout.heat.map(|value| number(value.into()))),
            ];
            for (name, width, value) in fields {
                ui.allocate_ui_with_layout(vec2(width, 20.0), Layout::left_to_right(Align::Center), |ui| {
                    ui.set_width(width);
                    let label = widgets::note(ui, name);
                    ui.label(RichText::new(value.as_deref().unwrap_or("–")).font(theme::regular(13.0)))
                        .labelled_by(label.id);
                });
            }
            readout
                .region
                .into_iter()
                .for_each(|region| drop(ui.label(RichText::new(region).font(theme::strong(13.0)))));
        }
        let training = app.trainer.training.as_ref().filter(|training| training.is_running() && app.tab != Tab::Train);
        let training = training.map(|training| match training.monitor.is_asked_to_pause() {
            true => ("Training is paused", 0.0),
            false => training.monitor.progress.stage(),
        });
        if let Some((stage, fraction)) = app.activity().or(training) {
            ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
                ui.add(ProgressBar::new(fraction).desired_width(120.0).desired_height(5.0).fill(theme::ACCENT));
                ui.add(Label::new(RichText::new(format!("{stage}…")).font(theme::regular(13.0))).truncate());
            });
        }
    });
}

pub fn errors(context: &egui::Context, errors: &[String], commands: &mut Vec<Command>) {
    if errors.is_empty() {
        return;
    }
    let area = Area::new(Id::unique("errors"))
        .anchor(Align2::CENTER_BOTTOM, vec2(0.0, -theme::STATUS_HEIGHT - 16.0))
        .order(egui::Order::Tooltip);
    area.show(context, |ui| {
        theme::card(theme::DANGER_FILL).inner_margin(14).stroke((1.0, theme::DANGER)).show(ui, |ui| {
            ui.set_width(560.0);
            ui.label(RichText::new("That did not work").font(theme::strong(14.0)).color(theme::DANGER));
            errors.iter().rev().take(4).for_each(|error| drop(ui.add(Label::new(error).selectable(true))));
            commands.extend(ui.button("Dismiss").clicked().then_some(Command::DismissErrors));
        });
    });
}
