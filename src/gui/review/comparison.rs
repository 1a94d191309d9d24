//! Other models' results for the same scan.

use eframe::egui::{RichText, Ui};

use crate::app::{App, Command, Session, ShelfCommand, Slot};
use crate::gui::{theme, widgets};
use crate::pipeline::{CAVEAT, NOTICE};

pub fn show(ui: &mut Ui, app: &App, session: &Session, commands: &mut Vec<Command>) {
    let others: Vec<_> = app.usable_models().into_iter().filter(|(_, path)| app.model_path() != Some(path)).collect();
    if others.is_empty() {
        return;
    }
    ui.add_space(4.0);
    for (name, path) in &others {
        let Some((_, slot)) = session.compared.iter().find(|(own, _)| own == path) else { continue };
        theme::card(theme::RAISED).show(ui, |ui| {
            ui.set_width(ui.available_width());
            ui.spacing_mut().item_spacing.y = 2.0;
            widgets::note(ui, *name);
            match slot {
                Slot::Ready(reading) => {
                    ui.label(RichText::new(reading.headline()).font(theme::strong(14.0)));
                    let description = &reading.model.description;
                    widgets::note(ui, format!("{} {NOTICE} {CAVEAT}", description.training.statement()));
                    let age = reading.age_note();
                    let cautions = reading.prepared.warnings.iter().chain(reading.evaluation.trouble());
                    let notes = description.notes.iter().chain(cautions).cloned();
                    description
                        .output
                        .false_alarms()
                        .into_iter()
                        .chain(age)
                        .chain(notes)
                        .for_each(|text| drop(widgets::note(ui, text)));
                }
                Slot::Failed(error) => {
                    drop(ui.label(
                        RichText::new(format!("No score. {}", widgets::sentence(ui, error))).color(theme::CAUTION),
                    ))
                }
                _ => drop(ui.label(RichText::new("Working…").color(theme::MUTED))),
            }
        });
    }
    ui.menu_button("Compare with…", |ui| {
        for (name, path) in others {
            let is_compared = app.shelf.compared.iter().any(|known| known == path);
            let switched = widgets::toggle(ui, true, is_compared, name, "Show its result for each scan too");
            commands.extend(switched.map(|is_wanted| Command::Shelf(ShelfCommand::Compare(path.into(), is_wanted))));
        }
    });
}
