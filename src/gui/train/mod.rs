//! The Train tab.

mod curves;
mod form;
mod live;
mod review;

use eframe::egui::{Align, Button, CentralPanel, Frame, Label, Layout, Margin, Panel, RichText, ScrollArea, Ui};

use super::dialog::Dialog;
use super::widgets::{card, sentence, table};
use super::{presenting, theme, widgets};
use crate::app::{App, Command, Trainer};

#[derive(Default)]
pub struct TrainTab {
    live: live::Live,
}

impl TrainTab {
    pub fn show(&mut self, ui: &mut Ui, app: &App, dialog: &mut Dialog, commands: &mut Vec<Command>) {
        let (trainer, mut asked) = (&app.trainer, Vec::new());
        Panel::left("settings").exact_size(theme::RIGHT_WIDTH).resizable(false).frame(theme::side_panel()).show(
            ui,
            |ui| {
                let controls = Panel::bottom("controls").resizable(false).frame(theme::padded());
                controls.show(ui, |ui| form::controls(ui, trainer, dialog, &mut asked));
                ScrollArea::vertical().show(ui, |ui| {
                    theme::padded().show(ui, |ui| {
                        ui.add_enabled_ui(trainer.training.is_none(), |ui| form::show(ui, trainer, dialog, &mut asked))
                    });
                });
            },
        );
        if trainer.setup.matched.is_some() {
            let frame = theme::canvas().inner_margin(Margin::symmetric(20, 12));
            Panel::bottom("command").resizable(false).frame(frame).show(ui, |ui| command_line(ui, trainer));
        }
        CentralPanel::no_frame().frame(theme::canvas()).show(ui, |ui| {
            if trainer.setup.matched.is_none() && trainer.training.is_none() {
                return review::empty(ui, trainer, dialog, &mut asked);
            }
            let height = ui.available_height();
            ScrollArea::vertical().auto_shrink(false).show(ui, |ui| {
                Frame::new().inner_margin(20).show(ui, |ui| match &trainer.training {
                    Some(training) => self.live.show(ui, app, training, height, commands),
                    None => review::show(ui, trainer, &mut asked),
                });
            });
        });
        commands.extend(asked.into_iter().map(Command::Train));
    }
}

fn command_line(ui: &mut Ui, trainer: &Trainer) {
    let text = trainer.request.command_line();
    ui.horizontal(|ui| {
        widgets::heading(ui, "The same on the command line");
        ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
            if ui.add(Button::new("Copy").small()).clicked() {
                ui.ctx().copy_text(text.clone());
            }
        });
    });
    ui.add(
        Label::new(RichText::new(presenting::private(ui.ctx(), text, presenting::HIDDEN)).monospace().size(12.5))
            .selectable(true)
            .wrap(),
    );
}
