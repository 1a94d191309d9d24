//! The Cohort tab.

mod figures;
mod groups;
mod setup;
mod subject;
mod summary;
mod table;

use eframe::egui::{self, Align, Button, CentralPanel, Key, Layout, Margin, Panel, Ui};

use super::dialog::{Dialog, Wanted};
use super::panes::Panes;
use super::theme;
use super::widgets::{self, Choice};
use crate::app::{App, CohortCommand, Command, Desk, DeskCommand, Export, Page, Readout};
use crate::evaluate::{Aim, Note};

#[derive(Default)]
pub struct CohortTab {
    /// What is under the pointer, for the status bar.
    pub readout: Option<Readout>,
    table: table::Table,
    figures: figures::Plots,
    panes: [Panes; 2],
}

impl CohortTab {
    pub fn show(&mut self, ui: &mut Ui, app: &App, dialog: &mut Dialog, commands: &mut Vec<Command>) {
        self.readout = None;
        let (mut asked, mut changes) = (Vec::new(), Vec::new());
        match &app.workbench.desk {
            Some(desk) => {
                let width = (0.33 * ui.available_width()).clamp(440.0, 580.0);
                let frame = theme::side_panel().inner_margin(Margin { left: 16, right: 12, top: 12, bottom: 0 });
                Panel::left("subjects").exact_size(width).resizable(false).frame(frame).show(ui, |ui| {
                    changes.extend(summary::show(ui, desk, &mut asked).then_some(CohortCommand::ShowSettings));
                    self.table.show(ui, desk, &mut asked);
                });
                Panel::top("pages")
                    .exact_size(46.0)
                    .frame(theme::bar())
                    .show(ui, |ui| pages(ui, desk, dialog, &mut asked));
                match desk.page {
                    Page::Figures => {
                        _ = CentralPanel::no_frame()
                            .frame(theme::canvas())
                            .show(ui, |ui| self.figures.show(ui, desk, dialog, &mut asked))
                    }
                    Page::Subject => self.readout = subject::show(ui, desk, &mut self.panes, &mut asked),
                    Page::Groups => self.readout = groups::show(ui, desk, &mut self.panes[0], dialog, &mut asked),
                }
                keys(ui.ctx(), desk, &mut asked);
            }
            None => {
                _ = CentralPanel::no_frame()
                    .frame(theme::canvas())
                    .show(ui, |ui| setup::show(ui, app, dialog, &mut changes))
            }
        }
        commands.extend(asked.into_iter().map(CohortCommand::Desk).chain(changes).map(Command::Cohort));
    }
}

fn pages(ui: &mut Ui, desk: &Desk, dialog: &mut Dialog, asked: &mut Vec<DeskCommand>) {
    ui.horizontal_centered(|ui| {
        let pages = [
            (Page::Figures, "Figures", "Metrics, plots and demographics"),
            (Page::Subject, "Subject", "One subject's scan and map, or two side by side"),
            (Page::Groups, "Group maps", "The mean map of the subjects that are listed"),
        ];
        let choices = pages.map(|(value, title, hint)| Choice { value, title, hint, enabled: true });
        asked.extend(widgets::segments(ui, 300.0, desk.page, &choices).map(DeskCommand::ShowPage));
        ui.with_layout(Layout::right_to_left(Align::Center), |ui| match desk.subjects.current {
            Some(row) if desk.page == Page::Subject => subject::steps(ui, desk, row, asked),
            _ => {
                ui.menu_button("Export", |ui| {
                    widgets::menu_page(ui, 330.0);
                    let exports = [
                        (Export::Rows, "The listed subjects, with notes (CSV or JSON)…"),
                        (Export::Figures, "The figures (JSON)…"),
                    ];
                    for (export, title) in exports {
                        ui.add(Button::new(title)).clicked().then(|| dialog.ask(ui.ctx(), Wanted::Export(export)));
                    }
                });
                let saved = desk.exported.as_ref().and_then(|path| path.file_name());
                saved.into_iter().for_each(|name| {
                    _ = widgets::short_note(
                        ui,
                        super::presenting::private(ui.ctx(), format!("Saved {}", name.display()), "Saved"),
                    )
                });
            }
        });
    });
}

fn keys(context: &egui::Context, desk: &Desk, asked: &mut Vec<DeskCommand>) {
    if context.text_edit_focused() || context.memory(|memory| memory.top_modal_layer().is_some()) {
        return;
    }
    let is_pressed = |key| context.input(|input| input.key_pressed(key) && !input.modifiers.command);
    for (keys, by) in [([Key::N, Key::ArrowRight], 1), ([Key::P, Key::ArrowLeft], -1)] {
        // On a slider, the arrows are the slider's.
        let is_meant = is_pressed(keys[0]) || (is_pressed(keys[1]) && !context.egui_wants_keyboard_input());
        asked.extend(is_meant.then_some(DeskCommand::Step(by)));
    }
    if desk.page == Page::Groups {
        asked.extend(
            super::keys::in_cohort(context, &desk.groups.view)
                .into_iter()
                .map(|command| DeskCommand::LookAtGroup(command.into())),
        );
    }
    let Some(row) = desk.subjects.current.filter(|_| desk.page == Page::Subject) else { return };
    let note = subject::note_of(desk, row);
    let own = [
        (Key::C, DeskCommand::SetAim(if desk.aim == Aim::True { Aim::Predicted } else { Aim::True })),
        (Key::F, DeskCommand::SetNote(row, Note { flagged: !note.flagged, ..note })),
    ];
    asked.extend(own.into_iter().filter(|(key, _)| is_pressed(*key)).map(|(_, command)| command));
    asked.extend(
        super::keys::in_cohort(context, &desk.subjects.view)
            .into_iter()
            .map(|command| DeskCommand::Look(row, command.into())),
    );
}
