//! The catalogue of models, and the offer of the one that was trained on patients.

use eframe::egui::{Align, Button, Context, Layout, ProgressBar, RichText, ScrollArea, Ui};

use super::dialog::{Dialog, Wanted};
use super::{theme, widgets};
use crate::app::{App, Command, ShelfCommand};
use crate::catalogue::{Entry, LIU_PAGE, QIU_SOURCE, State};
use crate::models::LIU_RELEASED_NAME;

/// The button, or the download under way.
fn download(ui: &mut Ui, app: &App, title: &str, commands: &mut Vec<Command>) {
    let Some((stage, fraction)) = app.shelf.download() else {
        let button = ui.add(Button::new(title).fill(theme::SELECTED));
        let is_clicked = button.on_hover_text("From its authors' repository on GitHub. No scan is sent.").clicked();
        return commands.extend(is_clicked.then(|| Command::Shelf(ShelfCommand::Download(QIU_SOURCE.into()))));
    };
    ui.horizontal(|ui| {
        commands.extend(ui.button("Cancel").clicked().then_some(Command::Shelf(ShelfCommand::CancelDownload)));
        ui.add(
            ProgressBar::new(fraction)
                .desired_width(ui.available_width().min(150.0))
                .desired_height(6.0)
                .fill(theme::ACCENT),
        )
        .on_hover_text(stage);
    });
}

pub fn offer(ui: &mut Ui, app: &App, commands: &mut Vec<Command>) {
    if app.shelf.has_only_built_in() {
        widgets::section(ui, "Trained on patients");
        widgets::note(ui, "Qiu et al.'s model has seen patients, which the built-in ones have not.");
        download(ui, app, "Download qiu2022, 21 MB", commands);
    }
}

fn row(ui: &mut Ui, app: &App, entry: &Entry, commands: &mut Vec<Command>) {
    ui.horizontal(|ui| {
        ui.set_min_height(28.0);
        ui.label(RichText::new(&entry.name).font(theme::strong(16.0)));
        widgets::note(ui, entry.state.title());
        ui.with_layout(Layout::right_to_left(Align::Center), |ui| match (&entry.path, entry.state) {
            (Some(path), _) if app.model_path() == Some(path) => {
                drop(ui.label(RichText::new("In use").color(theme::ACCENT)))
            }
            (Some(path), _) => commands.extend(ui.button("Use").clicked().then(|| Command::ChooseModel(path.clone()))),
            (None, State::ToDownload) => download(ui, app, "Download", commands),
            (None, _) => {
                if ui.button("Open its authors' page").on_hover_text(LIU_PAGE).clicked()
                    && open::that_detached(LIU_PAGE).is_err()
                {
                    commands.push(Command::Report(format!("No browser could be opened. The page is {LIU_PAGE}")));
                }
            }
        });
    });
    ui.label(&entry.about);
    if entry.state == State::ToImport {
        widgets::note(
            ui,
            format!("Their page links to {LIU_RELEASED_NAME}. Drop that file on this window to install it."),
        );
    }
}

pub fn show(context: &Context, app: &App, dialog: &mut Dialog, commands: &mut Vec<Command>) {
    if !app.shelf.shows_catalogue {
        return;
    }
    let is_closed = widgets::modal(context, "Models", 600.0, |ui| {
        ScrollArea::vertical().max_height(context.content_rect().height() - 200.0).show(ui, |ui| {
            for entry in &app.shelf.catalogue {
                theme::card(theme::CANVAS).show(ui, |ui| row(ui, app, entry, commands));
            }
        });
        ui.add_space(6.0);
        let buttons = ui.horizontal(|ui| {
            if ui.button("Open a model file…").clicked() {
                dialog.ask(context, Wanted::ModelFile);
            }
            ui.with_layout(Layout::right_to_left(Align::Center), |ui| ui.button("Close").clicked()).inner
        });
        buttons.inner
    });
    commands.extend(is_closed.then_some(Command::Shelf(ShelfCommand::ShowCatalogue(false))));
}
