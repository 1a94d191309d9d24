//! Before an evaluation: its cohort, its models, how their classes meet, and where it is kept.

use std::path::Path;

use eframe::egui::{Align, Button, Frame, Label, Layout, RichText, ScrollArea, Ui, UiBuilder, vec2};

use crate::app::{App, CohortCommand, Proposal};
use crate::cohort::{Cohort, by_reason, people};
use crate::evaluate::{Classes, Terms};
use crate::gui::dialog::{Dialog, Wanted};
use crate::gui::widgets::{self, card};
use crate::gui::{presenting, start, theme};
use crate::models::{AgeUse, Model};

fn obstacle(ui: &mut Ui, proposal: &Proposal) {
    if let Some(error) = &proposal.obstacle {
        // The command line's advice is not for here.
        let text = widgets::sentence(ui, error);
        widgets::callout(ui, text.split("; as in --map").next().unwrap_or_default(), theme::DANGER, theme::DANGER_FILL);
        ui.add_space(5.0);
    }
}

fn empty(ui: &mut Ui, app: &App, dialog: &mut Dialog, asked: &mut Vec<CohortCommand>) {
    start::invitation(ui, "Drop a cohort here", "To see where a model is wrong, and why", |ui| {
        if app.workbench.is_planning() {
            ui.add_space(60.0);
            return widgets::progress(ui, app.activity());
        }
        if ui.add_sized([190.0, 38.0], Button::new("Choose a table…").fill(theme::SELECTED)).clicked() {
            dialog.ask(ui.ctx(), Wanted::Evaluated);
        }
        ui.add_space(20.0);
        widgets::note(ui, "Or try it with no data, on 18 heads with and without simulated atrophy");
        asked.extend(
            ui.add_sized([190.0, 38.0], Button::new("Use a simulated cohort"))
                .clicked()
                .then_some(CohortCommand::UseSimulated),
        );
        ui.add_space(20.0);
        obstacle(ui, &app.workbench.proposal);
        if app.workbench.proposal.obstacle.is_none() {
            ui.label("A label table, a BIDS or CAPS folder, or the folder of an earlier evaluation.");
            widgets::note(ui, "Nothing of yours is written until you start the evaluation.");
        }
    });
}

pub fn show(ui: &mut Ui, app: &App, dialog: &mut Dialog, asked: &mut Vec<CohortCommand>) {
    let proposal = &app.workbench.proposal;
    if !app.workbench.has_cohort() {
        return empty(ui, app, dialog, asked);
    }
    let (mut terms, spare) = (proposal.terms.clone(), (ui.available_width() - 980.0).max(0.0) / 2.0);
    let page = |ui: &mut Ui| {
        head(ui, app, asked);
        obstacle(ui, proposal);
        ui.columns_const(|[left, right]| {
            card(left, "Models", |ui| models(ui, app, &mut terms, dialog, asked));
            card(left, "Results are kept in", |ui| {
                ui.add(
                    Label::new(
                        RichText::new(presenting::private(
                            ui.ctx(),
                            proposal.folder.to_string_lossy(),
                            presenting::HIDDEN,
                        ))
                        .font(theme::regular(13.0)),
                    )
                    .wrap(),
                );
                widgets::note(ui, "It will hold the subjects' IDs, results, maps and your notes.");
                ui.button("Choose another folder…").clicked().then(|| dialog.ask(ui.ctx(), Wanted::EvaluationFolder));
            });
            let Some(cohort) = &proposal.cohort else { return };
            for model in &proposal.models {
                card(right, &format!("Each label's class in {}", model.description.name), |ui| {
                    mapping(ui, cohort, model, &mut terms)
                });
            }
            card(right, "How the cohort is read", |ui| {
                terms.data.columns.extend(widgets::column_roles(ui, cohort));
                let prepared = widgets::toggle(
                    ui,
                    true,
                    terms.data.prepared,
                    "The scans are already prepared",
                    "They are on the model's grid, and are not registered",
                );
                terms.data.prepared = prepared.unwrap_or(terms.data.prepared);
            });
        });
    };
    ui.scope_builder(UiBuilder::new().max_rect(ui.max_rect().shrink2(vec2(spare, 0.0))), |ui| {
        ScrollArea::vertical().auto_shrink(false).show(ui, |ui| Frame::new().inner_margin(20).show(ui, page));
    });
    asked.extend((terms != proposal.terms).then(|| CohortCommand::SetTerms(terms.into())));
}

fn head(ui: &mut Ui, app: &App, asked: &mut Vec<CohortCommand>) {
    let proposal = &app.workbench.proposal;
    ui.horizontal(|ui| {
        let title = proposal
            .cohort
            .as_ref()
            .map(|cohort| format!("{} scans of {} subjects", cohort.members.len(), people(&cohort.members)));
        ui.label(RichText::new(title.unwrap_or("The cohort".into())).font(theme::strong(24.0)));
        ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
            let start = Button::new("Evaluate").fill(theme::SELECTED).min_size(vec2(150.0, 38.0));
            asked.extend(ui.add_enabled(proposal.can_start(), start).clicked().then_some(CohortCommand::Start));
        });
    });
    if let Some(cohort) = &proposal.cohort {
        let omitted = by_reason(&cohort.omissions)
            .into_iter()
            .map(|(count, first)| format!("{count} left out: {}.", first.reason));
        let remarks: Vec<String> =
            omitted.chain(cohort.notes.iter().filter(|_| !app.is_presenting()).cloned()).collect();
        let name =
            presenting::private(ui.ctx(), cohort.path.file_name().unwrap_or_default().to_string_lossy(), "A cohort");
        ui.label(
            RichText::new(format!("{name}, read as {}. {}", cohort.layout.title(), remarks.join(" ")))
                .color(theme::MUTED),
        );
    }
    ui.add_space(8.0);
}

fn models(ui: &mut Ui, app: &App, terms: &mut Terms, dialog: &mut Dialog, asked: &mut Vec<CohortCommand>) {
    let (proposal, text) = (&app.workbench.proposal, |path: &Path| path.to_string_lossy().into_owned());
    for (place, title) in ["Model", "Against"].into_iter().enumerate() {
        let mut options: Vec<_> =
            app.usable_models().into_iter().map(|(name, path)| (text(path), name.to_owned())).collect();
        let (chosen, model) =
            (terms.models.get(place).map(|path| text(path)).unwrap_or_default(), proposal.models.get(place));
        if !chosen.is_empty() && options.iter().all(|(path, _)| *path != chosen) {
            let name = model.map(|model| model.description.name.clone());
            options.push((chosen.clone(), name.unwrap_or_else(|| presenting::private(ui.ctx(), &chosen, "A model"))));
        }
        options.extend((place > 0).then(|| (String::new(), "No second model".into())));
        options.extend(
            [("?file", "Model file…"), ("?folder", "Run or folder of weights…")]
                .map(|(value, title)| (value.into(), title.into())),
        );
        match widgets::list(ui, title, &chosen, options).as_deref() {
            Some(kind @ ("?file" | "?folder")) => {
                dialog.ask(ui.ctx(), Wanted::Judged { place, is_folder: kind == "?folder" })
            }
            Some(path) => asked.push(CohortCommand::SetModel(place, (!path.is_empty()).then(|| path.into()))),
            None => {}
        }
        model.into_iter().for_each(|model| _ = widgets::note(ui, model.description.training.statement()));
    }
    let unknown = proposal.study.iter().flat_map(|study| &study.judges).find(|judge| !judge.is_overlap_known());
    if let Some(judge) = unknown {
        widgets::caution(ui, &format!("Overlap unknown: {} does not say whom it was trained on.", judge.name()));
        ui.button("Give its training list…").clicked().then(|| dialog.ask(ui.ctx(), Wanted::TrainingList));
    }
    if !terms.training_lists.is_empty() && ui.button("Forget the training list").clicked() {
        terms.training_lists.clear();
    }
    let is_age_optional = proposal.models.iter().any(|model| model.description.age == AgeUse::IfGiven);
    let switches = [
        (
            true,
            &mut terms.include_seen,
            "Count subjects that the model has met",
            "Those that it was trained or selected on flatter it",
        ),
        (
            true,
            &mut terms.unrelated_ids,
            "The IDs are unrelated to the model's",
            "A subject is then recognised by their scans alone",
        ),
        (
            is_age_optional,
            &mut terms.use_age,
            "Give it the table's ages",
            "Its age weights may never have been trained",
        ),
    ];
    for (_, value, title, hint) in switches.into_iter().filter(|(applies, ..)| *applies) {
        *value = widgets::toggle(ui, true, *value, title, hint).unwrap_or(*value);
    }
}

fn mapping(ui: &mut Ui, cohort: &Cohort, model: &Model, terms: &mut Terms) {
    const UNSET: &str = "Choose…";
    let targets = Classes::targets(&model.description);
    let merged = (0..targets.len())
        .filter(|_| (3..6).contains(&targets.len()))
        .flat_map(|first| (first + 2..=targets.len()).map(move |end| first..end));
    let merged: Vec<String> =
        merged.filter(|span| span.len() < targets.len()).map(|span| targets[span].join("+")).collect();
    for label in cohort.classes.iter().take(20) {
        let outputs = Classes::outputs_for(&model.description, label, &terms.map);
        let current = match outputs {
            _ if terms.map.contains(&(label.clone(), String::new())) => String::new(),
            Some(outputs) => outputs.iter().map(|&output| targets[output].as_str()).collect::<Vec<_>>().join("+"),
            None => UNSET.into(),
        };
        let options = targets
            .iter()
            .chain(&merged)
            .map(|name| (name.clone(), name.replace('+', " or ")))
            .chain([(String::new(), "Left out".into())]);
        if let Some(target) =
            ui.push_id(std::ptr::from_ref(model), |ui| widgets::wide_list(ui, label, &current, options.collect())).inner
        {
            terms.map.retain(|(from, to)| from != label || !(to.is_empty() || *to == current));
            terms.map.push((label.clone(), target));
        }
    }
}
