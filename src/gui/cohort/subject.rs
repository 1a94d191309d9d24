//! One subject's scan and map, or two side by side.

use eframe::egui::{
    Align, Button, CentralPanel, Label, Layout, Margin, Panel, Rect, RichText, TextEdit, Ui, UiBuilder, vec2,
};

use crate::app::{Desk, DeskCommand, Opened, Readout};
use crate::evaluate::{Aim, Column, Note, State};
use crate::gui::panes::Panes;
use crate::gui::review::heat;
use crate::gui::widgets::{self, Choice};
use crate::gui::{presenting, theme};
use crate::models::Exposure;

pub fn name_of(ui: &Ui, desk: &Desk, row: usize) -> String {
    let member = &desk.listing.review.study.cohort.members[row];
    presenting::private(
        ui.ctx(),
        format!("{} {}", member.subject, member.session).trim_end(),
        &format!("Scan {}", row + 1),
    )
}

pub fn note_of(desk: &Desk, row: usize) -> Note {
    desk.notebook.notes.of(&desk.listing.review.study.cohort.members[row].person).cloned().unwrap_or_default()
}

/// From right to left.
pub fn steps(ui: &mut Ui, desk: &Desk, row: usize, asked: &mut Vec<DeskCommand>) {
    let (place, count) = (desk.listing.place_of(row), desk.listing.rows.len());
    let steps = [
        ("Next", "N or →", 1, place.map_or(count > 0, |place| place + 1 < count)),
        ("Previous", "P or ←", -1, place.is_some_and(|place| place > 0)),
    ];
    for (title, keys, by, is_possible) in steps {
        let button =
            ui.add_enabled(is_possible, Button::new(title)).on_hover_text(format!("With the same view ({keys})"));
        asked.extend(button.clicked().then_some(DeskCommand::Step(by)));
    }
    let is_pinned = desk.subjects.pinned.is_some();
    let pin = ui
        .add(Button::new("Keep beside").selected(is_pinned))
        .on_hover_text("Keep this scan on show, linked to the next in MNI space");
    asked.extend(pin.clicked().then(|| DeskCommand::Pin((!is_pinned).then_some(row))));
    place.into_iter().for_each(|place| _ = widgets::short_note(ui, format!("{} of {count}", place + 1)));
}

fn heading(ui: &mut Ui, desk: &Desk, row: usize) {
    let (sheet, judge) = (desk.sheet(), desk.judge());
    let verdict = &sheet.review.verdicts[judge][row];
    ui.allocate_ui(vec2(0.3 * ui.available_width(), 24.0), |ui| {
        ui.add(Label::new(RichText::new(name_of(ui, desk, row)).font(theme::strong(15.0))).truncate())
    });
    ui.label(format!("Labelled {},", sheet.text(row, &Column::Label)));
    let (answer, is_right) = match &verdict.state {
        State::Scored(one) if sheet.review.study.judges[judge].classes.cut.is_some() => (
            format!(
                "called {} (score {:.2})",
                sheet.text(row, &Column::Predicted(judge)),
                sheet.number(row, &Column::Score(judge)).unwrap_or_default()
            ),
            one.is_right(),
        ),
        State::Scored(one) => (
            format!(
                "called {} ({:.0}%)",
                sheet.text(row, &Column::Predicted(judge)),
                100.0 * one.probabilities[one.predicted()]
            ),
            one.is_right(),
        ),
        State::Waiting => ("not scored yet".into(), true),
        State::Withheld(reason) | State::Unreadable(reason) => {
            (presenting::private(ui.ctx(), format!("no score: {reason}"), "no score"), false)
        }
    };
    ui.add(
        Label::new(RichText::new(answer).font(theme::strong(14.0)).color(if is_right {
            theme::TEXT
        } else {
            theme::CAUTION
        }))
        .truncate(),
    );
    let folds = sheet.review.study.judges[judge].model.description.folds;
    let facts = [
        (verdict.exposure != Exposure::None)
            .then(|| format!("The model was {} this subject", sheet.text(row, &Column::Seen(judge)))),
        sheet.number(row, &Column::Age).map(|age| format!("Age {age:.0}")),
        sheet.number(row, &Column::Mmse).map(|score| format!("MMSE {score}")),
        (1..folds).contains(&verdict.folds.len()).then(|| format!("Fold {}", sheet.text(row, &Column::Folds(judge)))),
    ];
    if verdict.prediction().is_some() {
        widgets::short_note(
            ui,
            facts
                .into_iter()
                .flatten()
                .chain(verdict.warnings.iter().filter(|_| !presenting::is_on(ui.ctx())).cloned())
                .collect::<Vec<_>>()
                .join("  ·  "),
        );
    }
}

fn scan(
    ui: &mut Ui,
    desk: &Desk,
    (opened, panes): (&Opened, &mut Panes),
    whole: Rect,
    asked: &mut Vec<DeskCommand>,
) -> Option<Readout> {
    let (top, rest) = whole.split_top_bottom_at_y(whole.top() + 32.0);
    ui.painter().rect_filled(top, 0, theme::PANEL);
    heading(
        &mut ui.new_child(
            UiBuilder::new().max_rect(top.shrink2(vec2(16.0, 0.0))).layout(Layout::left_to_right(Align::Center)),
        ),
        desk,
        opened.row,
    );
    let Some((view, scene)) = desk.subjects.view_of(opened) else {
        widgets::waiting(ui, rest, opened.session.failure(), "Reading…");
        return None;
    };
    let mut commands = Vec::new();
    panes.show(
        &mut ui.new_child(UiBuilder::new().id_salt(whole.top() as i32).max_rect(rest)),
        &view,
        &scene,
        &mut commands,
    );
    asked.extend(commands.into_iter().map(|command| DeskCommand::Look(opened.row, command.into())));
    let is_chosen = desk.subjects.current == Some(opened.row);
    panes.hovered.or(is_chosen.then_some(view.crosshair)).map(|point| scene.readout(point))
}

/// The method, the layer and the class of the maps.
pub fn kind(ui: &mut Ui, desk: &Desk, asked: &mut Vec<DeskCommand>) {
    let judge = &desk.listing.review.study.judges[desk.judge()];
    let aims = [
        (Aim::True, "True", "The map for the class that the subject is labelled (C)"),
        (Aim::Predicted, "Predicted", "The map for the class that the model chose (C)"),
        (Aim::Disease, "Disease", "The map for the disease, whatever the label and the answer"),
    ];
    let choices = aims.map(|(value, title, hint)| Choice { value, title, hint, enabled: judge.classes.cut.is_none() });
    asked.extend(widgets::segments(ui, ui.available_width(), desk.aim, &choices).map(DeskCommand::SetAim));
    asked.extend(heat::choose(ui, &judge.model, &desk.request, false).map(DeskCommand::Explain));
}

fn notes(ui: &mut Ui, desk: &Desk, row: usize, asked: &mut Vec<DeskCommand>) {
    let mut note = note_of(desk, row);
    note.flagged =
        widgets::toggle(ui, true, note.flagged, "Flag this subject", "Saved at once, and exported with the list (F)")
            .unwrap_or(note.flagged);
    let field = TextEdit::multiline(&mut note.text)
        .id_salt(("note", row))
        .hint_text("Notes")
        .margin(Margin::symmetric(8, 5))
        .char_limit(10_000);
    eframe::egui::ScrollArea::vertical().id_salt("note").max_height(84.0).show(ui, |ui| {
        if presenting::is_on(ui.ctx()) {
            return drop(widgets::note(ui, "Notes are hidden while presenting."));
        }
        let response = ui.add(field.desired_rows(4).desired_width(ui.available_width()));
        ui.ctx().accesskit_node_builder(response.id, |node| node.set_label("Notes"));
    });
    asked.extend((note != note_of(desk, row)).then_some(DeskCommand::SetNote(row, note)));
}

pub fn show(ui: &mut Ui, desk: &Desk, panes: &mut [Panes; 2], asked: &mut Vec<DeskCommand>) -> Option<Readout> {
    let (row, shown) = (desk.subjects.current?, desk.subjects.shown());
    Panel::bottom("subject")
        .exact_size(142.0)
        .resizable(false)
        .frame(theme::side_panel().inner_margin(Margin::symmetric(16, 12)))
        .show(ui, |ui| {
            ui.spacing_mut().item_spacing.x = 18.0;
            ui.columns_const(|[left, middle, right]| {
                [&mut *left, &mut *middle].into_iter().for_each(|ui| ui.spacing_mut().item_spacing.x = 8.0);
                kind(left, desk, asked);
                let (session, mut commands) = (shown.last().and_then(|opened| opened.session.ready()), Vec::new());
                let model = &desk.listing.review.study.judges[desk.judge()].model;
                let session =
                    session.filter(|_| desk.listing.review.verdicts[desk.judge()][row].prediction().is_some());
                heat::levels(
                    middle,
                    &desk.subjects.view,
                    session.map(Box::as_ref),
                    |heat| heat.heatmap.request.meaning(model),
                    &mut commands,
                );
                asked.extend(commands.into_iter().map(|command| DeskCommand::Look(row, command.into())));
                notes(right, desk, row, asked);
            });
        });
    let scans = |ui: &mut Ui| {
        let (whole, share) = (ui.max_rect(), 1.0 / shown.len() as f32);
        let place = |at: usize| {
            whole
                .split_top_bottom_at_fraction(share * at as f32)
                .1
                .with_max_y(whole.top() + whole.height() * share * (at + 1) as f32)
        };
        let readouts: Vec<_> = shown
            .iter()
            .copied()
            .zip(panes.iter_mut())
            .enumerate()
            .map(|(at, own)| scan(ui, desk, own, place(at), asked))
            .collect();
        readouts.into_iter().flatten().next()
    };
    CentralPanel::no_frame().frame(theme::canvas()).show(ui, scans).inner
}
