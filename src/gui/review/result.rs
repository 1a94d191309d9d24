//! The model's reading, and what it rests on.

use eframe::egui::{Align2, Color32, ProgressBar, Rangef, Rect, RichText, Sense, Shape, Stroke, Ui, pos2, vec2};

use crate::app::{App, Command, Session};
use crate::base::Error;
use crate::gui::dialog::{Dialog, Wanted};
use crate::gui::{theme, widgets};
use crate::models::{AgeUse, Answer, Output, Reference, Source};
use crate::pipeline::{CAVEAT, NOTICE, Reading};

pub fn show(ui: &mut Ui, app: &App, session: &Session, dialog: &mut Dialog, commands: &mut Vec<Command>) {
    widgets::heading(ui, "Result");
    let title =
        |ui: &mut Ui, text: &str, colour| drop(ui.label(RichText::new(text).font(theme::strong(24.0)).color(colour)));
    if let Some(scored) = session.scored.ready() {
        reading(ui, &scored.reading);
        app.device
            .ready()
            .into_iter()
            .flat_map(|selection| &selection.notes)
            .for_each(|text| drop(widgets::note(ui, text)));
    } else if let Some(failure) = session.failure() {
        title(ui, "No score", theme::CAUTION);
        match failure {
            Error::Withheld(reasons) => reasons.iter().for_each(|reason| drop(ui.label(reason))),
            other => drop(ui.label(widgets::sentence(ui, other))),
        }
        widgets::note(ui, "The scan can still be viewed.");
    } else if app.model.is_none() && !app.is_loading_model() {
        title(ui, "No model", theme::MUTED);
        ui.label("For a score and a heatmap, drop a model on this window: a Sulcus model file, a checkpoint of Liu et al.'s network, or the folder of Qiu et al.'s weights.");
        if ui.button("Choose a model…").clicked() {
            dialog.ask(ui.ctx(), Wanted::ModelFile);
        }
    } else if app.activity().is_some() {
        title(ui, "Working…", theme::MUTED);
        widgets::progress(ui, app.activity());
    }
    if session.scored.ready().is_some() || session.scored.failure().is_some() {
        super::comparison::show(ui, app, session, commands);
        crate::gui::catalogue::offer(ui, app, commands);
    }
}

fn reading(ui: &mut Ui, reading: &Reading) {
    let description = &reading.model.description;
    match (reading.answer(), &description.output) {
        (Answer::Score { label, score, .. }, Output::Score { cut, references, .. }) => {
            ui.horizontal(|ui| {
                ui.label(RichText::new(format!("{score:.2}")).font(theme::strong(40.0)));
                ui.vertical(|ui| {
                    ui.spacing_mut().item_spacing.y = 1.0;
                    ui.add_space(6.0);
                    widgets::note(ui, "Score, not a probability");
                    if let Some((side, cut)) = label.zip(*cut) {
                        let (side, colour) =
                            if side == "above" { ("Above", theme::CAUTION) } else { ("Below", theme::TEXT) };
                        ui.label(
                            RichText::new(format!("{side} the cut of {cut}")).font(theme::strong(16.0)).color(colour),
                        );
                    }
                });
            });
            if !references.is_empty() {
                ranges(ui, *score, *cut, references);
            }
            description.output.false_alarms().into_iter().for_each(|text| drop(widgets::note(ui, text)));
        }
        (Answer::Classes { label, probabilities, .. }, output) => {
            let colour = if description.training.source == Source::Untrained { theme::FAINT } else { theme::TEXT };
            let size = if description.finding().is_some() { 24.0 } else { 36.0 };
            ui.label(RichText::new(reading.headline()).font(theme::strong(size)).color(colour));
            output
                .names()
                .iter()
                .zip(probabilities)
                .for_each(|(name, &share)| class_bar(ui, name, share, name == label));
        }
        _ => {}
    }
    ui.add_space(4.0);
    let trusted = matches!(description.training.source, Source::Patients | Source::Cohort);
    let (colour, fill) = if trusted { (theme::TEXT, theme::RAISED) } else { (theme::CAUTION, theme::CAUTION_FILL) };
    widgets::callout(ui, &format!("{} {NOTICE}", description.training.statement()), colour, fill);
    widgets::note(ui, CAVEAT);
    let unused = (description.age == AgeUse::IfGiven)
        .then_some("No age was used. To use one, type it under Scan and press Enter.");
    let age = reading.age_note().or(unused.map(String::from));
    age.iter()
        .chain(&reading.prepared.warnings)
        .chain(reading.evaluation.trouble())
        .chain(&description.notes)
        .for_each(|text| drop(widgets::note(ui, text)));
    ui.collapsing(RichText::new("About this model").color(theme::MUTED), |ui| {
        widgets::note(ui, format!("{}: {}.", description.name, description.architecture.title()));
        widgets::note(ui, format!("Computed on: {}.", reading.evaluation.device().title()));
        description.performance.iter().for_each(|text| drop(widgets::note(ui, text)));
        if description.performance.is_empty() {
            widgets::note(ui, "Its file records no test of how well it works.");
        }
    });
}

fn class_bar(ui: &mut Ui, name: &str, share: f32, chosen: bool) {
    widgets::row(ui, name, widgets::LINE_HEIGHT, |ui, label| {
        let bar = ProgressBar::new(share).desired_width(ui.available_width() - 48.0).desired_height(8.0);
        ui.add(bar.fill(if chosen { theme::ACCENT } else { theme::FAINT }));
        ui.label(format!("{:.0}%", 100.0 * share)).labelled_by(label.id);
    });
}

/// The score against the middle half and the middle 90% of each group.
fn ranges(ui: &mut Ui, score: f32, cut: Option<f32>, references: &[Reference]) {
    const ROW: f32 = 20.0;
    const ENDS: f32 = 14.0;
    let (rect, _) =
        ui.allocate_exact_size(vec2(ui.available_width(), ROW * references.len() as f32 + 2.0 * ENDS), Sense::hover());
    let values = || references.iter().flat_map(|group| group.percentiles).chain([score, 0.0]).chain(cut);
    let (low, high) = (values().fold(f32::MAX, f32::min), values().fold(f32::MIN, f32::max));
    let plot = Rect::from_min_max(rect.min + vec2(122.0, ENDS - 4.0), rect.max - vec2(8.0, ENDS + 4.0));
    let x = |value: f32| plot.left() + plot.width() * (value - low) / (high - low).max(1e-6);
    let painter = ui.painter();
    let text = |at, anchor, text: &str, colour: Color32| painter.text(at, anchor, text, theme::regular(12.5), colour);
    for (row, group) in references.iter().enumerate() {
        let (y, [least, lower, median, upper, most]) =
            (plot.top() + ROW * (row as f32 + 0.5), group.percentiles.map(x));
        if row == 0 || references[row - 1].set != group.set {
            text(pos2(rect.left(), y), Align2::LEFT_CENTER, &group.set, theme::MUTED);
        }
        text(pos2(rect.left() + 52.0, y), Align2::LEFT_CENTER, &group.group, theme::TEXT);
        painter.hline(least..=most, y, (1.5, theme::FAINT));
        painter.rect_filled(Rect::from_x_y_ranges(lower..=upper, Rangef::point(y).expand(5.0)), 2, theme::FAINT);
        painter.vline(median, Rangef::point(y).expand(5.0), (1.5, theme::TEXT));
    }
    if let Some(cut) = cut {
        painter.extend(Shape::dashed_line(
            &[pos2(x(cut), plot.top()), pos2(x(cut), plot.bottom())],
            (1.0, theme::MUTED),
            3.0,
            3.0,
        ));
    }
    for tick in [low.ceil(), high.floor()].into_iter().chain(cut) {
        text(pos2(x(tick), plot.bottom() + 2.0), Align2::CENTER_TOP, &format!("{}", tick + 0.0), theme::MUTED);
    }
    painter.vline(x(score), plot.y_range(), (2.0, theme::ACCENT));
    let tip = pos2(x(score), plot.top() + 1.0);
    painter.add(Shape::convex_polygon(
        vec![tip, tip + vec2(-6.0, -9.0), tip + vec2(6.0, -9.0)],
        theme::ACCENT,
        Stroke::NONE,
    ));
    widgets::note(ui, "Blue is this scan. Boxes hold half of each group, and lines nine in ten.");
}
