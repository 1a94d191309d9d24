//! Before training: what was matched and what was not, the split, and the cost.

use eframe::egui::{Button, Label, RichText, ScrollArea, Ui};

use super::{card, sentence, table};
use crate::app::{Matched, TrainCommand, Trainer};
use crate::cohort::{Cohort, Omission, Role};
use crate::gui::dialog::{Dialog, Wanted};
use crate::gui::{presenting, start, theme, widgets};
use crate::train::{Plan, Request, Tally, bytes_text, duration_text};

fn obstacle(ui: &mut Ui, trainer: &Trainer) {
    if let Some(error) = &trainer.setup.obstacle {
        widgets::callout(ui, &sentence(ui, error), theme::DANGER, theme::DANGER_FILL);
        ui.add_space(5.0);
    }
}

pub fn empty(ui: &mut Ui, trainer: &Trainer, dialog: &mut Dialog, asked: &mut Vec<TrainCommand>) {
    let kinds = "A label table, an ADNI or OASIS download, or a BIDS or CAPS folder";
    start::invitation(ui, "Drop a cohort here", kinds, |ui| {
        if ui.add_sized([190.0, 38.0], Button::new("Choose a table…").fill(theme::SELECTED)).clicked() {
            dialog.ask(ui.ctx(), Wanted::CohortTable);
        }
        ui.add_space(20.0);
        widgets::note(ui, "Or try it with no data, on heads with and without simulated atrophy");
        let is_clicked = ui.add_sized([190.0, 38.0], Button::new("Use a simulated cohort")).clicked();
        asked.extend(is_clicked.then_some(TrainCommand::UseSimulated));
        ui.add_space(20.0);
        obstacle(ui, trainer);
        if trainer.setup.obstacle.is_none() {
            ui.label("The plainest table has the columns participant_id, path, diagnosis and age.");
            widgets::note(ui, "Nothing of yours is written until you choose a folder for the run and start it.");
        }
    });
}

pub fn show(ui: &mut Ui, trainer: &Trainer, asked: &mut Vec<TrainCommand>) {
    let (setup, Some(Matched { cohort, subjects, left_out })) = (&trainer.setup, &trainer.setup.matched) else {
        return;
    };
    ui.label(RichText::new(format!("{} scans of {subjects} subjects", cohort.members.len())).font(theme::strong(24.0)));
    let unused = match cohort.omissions.len() {
        0 => "Nothing is left out.".into(),
        count => format!("Rows or scans left out: {count}."),
    };
    ui.label(
        RichText::new(format!(
            "Read as {}. {unused} {}",
            cohort.layout.title(),
            presenting::private(ui.ctx(), cohort.notes.join(" "), "")
        ))
        .color(theme::MUTED),
    );
    ui.add_space(8.0);
    obstacle(ui, trainer);
    if let Some(plan) = setup.plans.first() {
        let rows: Vec<_> =
            std::iter::once(Tally::header(&cohort.classes)).chain(setup.tallies.iter().map(Tally::cells)).collect();
        card(ui, &plan.split_text(), |ui| table(ui, "split", &rows));
        card(ui, "Expected on this computer", |ui| expected(ui, &setup.plans));
    }
    if !left_out.is_empty() {
        card(ui, "Left out", |ui| left_out.iter().for_each(|(reason, omissions)| omitted(ui, reason, omissions)));
    }
    ui.columns_const(|[left, right]| {
        card(left, "How the columns were read", |ui| columns(ui, cohort, asked));
        card(right, "How the labels were read", |ui| labels(ui, cohort, &trainer.request, asked));
    });
}

fn expected(ui: &mut Ui, plans: &[Plan]) {
    let (first, all) = (&plans[0], || plans.iter().map(|plan| plan.estimate));
    let training = format!("Training, {}", first.device.kind.title());
    let figures = [
        ("Preparing scans", duration_text(first.estimate.preparing_seconds)),
        (training.as_str(), duration_text(all().map(|estimate| estimate.training_seconds).sum())),
        ("Memory", bytes_text(all().map(|estimate| estimate.memory).fold(0.0, f64::max))),
        ("Disk", bytes_text(first.estimate.cache_bytes + all().map(|estimate| estimate.model_bytes).sum::<f64>())),
    ];
    widgets::figures(ui, &figures);
    let what = match plans {
        [only] => format!("{}, on the {} recipe", only.description.architecture.title(), only.description.recipe.name),
        _ => format!("{} networks, one after another", plans.len()),
    };
    widgets::note(ui, format!("{what}. The times are rough."));
    let shown = usize::from(!presenting::is_on(ui.ctx()));
    plans.iter().flat_map(|plan| &plan.learning.notes).take(shown).for_each(|note| widgets::caution(ui, note));
}

fn omitted(ui: &mut Ui, reason: &str, omissions: &[Omission]) {
    eframe::egui::CollapsingHeader::new(format!("{}  ·  {reason}", omissions.len())).id_salt(reason).show(ui, |ui| {
        let list = ScrollArea::vertical().id_salt(reason).max_height(180.0).auto_shrink([false, true]);
        list.show_rows(ui, 16.0, omissions.len(), |ui, rows| {
            for omission in &omissions[rows] {
                ui.add(
                    Label::new(
                        RichText::new(presenting::private(
                            ui.ctx(),
                            format!("{}   {omission}", omission.subject),
                            presenting::HIDDEN,
                        ))
                        .small()
                        .color(theme::MUTED),
                    )
                    .truncate(),
                );
            }
        });
    });
}

fn columns(ui: &mut Ui, cohort: &Cohort, asked: &mut Vec<TrainCommand>) {
    let change = |(role, column): (Role, String)| {
        TrainCommand::Change(format!("data.columns.{}", role.name()), Some(column.into()))
    };
    asked.extend(widgets::column_roles(ui, cohort).map(change));
}

fn labels(ui: &mut Ui, cohort: &Cohort, request: &Request, asked: &mut Vec<TrainCommand>) {
    const MOST: usize = 20;
    for (label, class) in cohort.labels.iter().take(MOST) {
        let name = Request::entry_name("data.labels", label);
        let mut classes = cohort.classes.clone();
        classes.extend((!classes.iter().any(|class| class.eq_ignore_ascii_case(label))).then(|| label.clone()));
        let options =
            classes.into_iter().map(|class| (class.clone(), class)).chain([(String::new(), "Not used".into())]);
        let own = request.get(&name).and_then(toml::Value::as_str);
        let chosen = widgets::wide_list(ui, label, own.unwrap_or(class), options.collect());
        asked.extend(chosen.map(|class| TrainCommand::Change(name, Some(class.into()))));
    }
    match cohort.labels.len() {
        0 => drop(widgets::note(ui, "No label was found.")),
        1..=MOST => {}
        _ => drop(widgets::note(ui, format!("These are the first {MOST}."))),
    }
}
