//! The toolbar, the status bar and error messages.

use eframe::egui::{
    self, Align, Align2, Area, Button, ComboBox, Id, Label, Layout, ProgressBar, RichText, Ui, UiBuilder, vec2,
};

use super::dialog::{Dialog, Wanted};
use super::widgets::{self, Choice, number};
use super::{presenting, theme};
use crate::app::{App, Command, Readout, ShelfCommand, Tab};
use crate::simulate::{Grade, Sample};

/// Gives whether the sheet of keys was asked for.
fn window_menu(ui: &mut Ui, app: &App, dialog: &mut Dialog, commands: &mut Vec<Command>) -> bool {
    widgets::menu_page(ui, 220.0);
    ui.button("Picture of the window…").clicked().then(|| dialog.ask(ui.ctx(), Wanted::Photograph));
    let wants_keys = ui.add(Button::new("Mouse and keys").shortcut_text("F1")).clicked();
    ui.separator();
    widgets::heading(ui, "Size of the text");
    for size in [None, Some(1.0), Some(1.25), Some(1.5), Some(2.0)] {
        let title = size.map_or("To suit the screen".into(), |size: f32| format!("{}%", 100.0 * size));
        let option = ui.selectable_label(size == app.memory.settings.text_size, title);
        commands.extend(
            option.on_hover_text("As far as the window has room").clicked().then_some(Command::SetTextSize(size)),
        );
    }
    wants_keys
}

/// Gives whether the sheet of keys was asked for.
pub fn toolbar(ui: &mut Ui, app: &App, dialog: &mut Dialog, commands: &mut Vec<Command>) -> bool {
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
            widgets::menu_page(ui, 200.0);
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
                        .on_hover_text(presenting::private(ui.ctx(), path.to_string_lossy(), name))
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
            let wants_keys = ui.menu_button("Window", |ui| window_menu(ui, app, dialog, commands)).inner;
            let present = ui.add(Button::new("Present").selected(app.is_presenting()));
            let present = present
                .on_hover_text("Large type and the keys that you press, with no faces, names, IDs or paths (F5)");
            commands.extend(present.clicked().then(|| Command::Present(!app.is_presenting())));
            wants_keys == Some(true)
        })
        .inner
    })
    .inner
}

fn read_out(ui: &mut Ui, readout: &Readout) {
    let [x, y, z] = readout.position.coords.into();
    let space = if readout.is_in_mni { "MNI" } else { "Position" };
    let fields = [
        ("Voxel", 140.0, readout.voxel.map(|([i, j, k], _)| format!("{i}, {j}, {k}"))),
        (space, 212.0, Some(format!("{x:.1}, {y:.1}, {z:.1} mm"))),
        ("Intensity", 116.0, readout.voxel.map(|(_, value)| number(value))),
        ("Map", 96.0, readout.heat.map(|value| number(value.into()))),
    ];
    for (name, width, value) in
        fields.into_iter().chain(readout.overlay.map(|value| ("Overlay", 106.0, Some(number(value.into())))))
    {
        ui.allocate_ui_with_layout(vec2(width, 20.0), Layout::left_to_right(Align::Center), |ui| {
            ui.set_width(width);
            let label = widgets::note(ui, name);
            ui.label(RichText::new(value.as_deref().unwrap_or("–")).font(theme::regular(13.0))).labelled_by(label.id);
        });
    }
    readout.region.map(|region| ui.add(Label::new(RichText::new(region).font(theme::strong(13.0))).truncate()));
}

pub fn status(ui: &mut Ui, app: &App, readout: Option<&Readout>) {
    let training = app.trainer.training.as_ref().filter(|training| training.is_running() && app.tab != Tab::Train);
    let training = training.map(|training| match training.monitor.is_asked_to_pause() {
        true => ("Training is paused", 0.0),
        false => training.monitor.progress.stage(),
    });
    ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
        if let Some((stage, fraction)) = app.activity().filter(|(stage, _)| !stage.is_empty()).or(training) {
            ui.add(ProgressBar::new(fraction).desired_width(100.0).desired_height(5.0).fill(theme::ACCENT));
            ui.label(RichText::new(format!("{stage}…")).font(theme::regular(13.0)));
        } else if let Some(news) = app.saving.news() {
            let text = RichText::new(presenting::private(ui.ctx(), news, "Done")).font(theme::regular(13.0));
            ui.allocate_ui(vec2(260.0, 20.0), |ui| ui.add(Label::new(text.color(theme::ACCENT)).truncate()));
        }
        ui.with_layout(Layout::left_to_right(Align::Center), |ui| readout.map(|readout| read_out(ui, readout)));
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
            for error in errors.iter().rev().take(if presenting::is_on(context) { 1 } else { 4 }) {
                ui.add(Label::new(presenting::private(context, error, presenting::HIDDEN_FAILURE)).selectable(true));
            }
            commands.extend(ui.button("Dismiss").clicked().then_some(Command::DismissErrors));
        });
    });
}
