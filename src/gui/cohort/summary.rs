//! The head of the list: the model, its headline figures, and the confusion matrix.

use eframe::egui::{Align, Button, Label, Layout, ProgressBar, RichText, ScrollArea, Ui, WidgetInfo, accesskit, vec2};

use crate::app::{Desk, DeskCommand};
use crate::evaluate::{Estimate, Figures, OVERLAP_UNKNOWN};
use crate::gui::theme;
use crate::gui::widgets::{self, Choice};

/// Gives whether the settings were asked for.
pub fn show(ui: &mut Ui, desk: &Desk, asked: &mut Vec<DeskCommand>) -> bool {
    let review = &desk.listing.review;
    let figures = &review.figures[desk.judge()];
    let wants_settings = ui.horizontal(|ui| {
        ui.set_height(28.0);
        ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
            let is_clicked = ui.button("Settings").on_hover_text("The models, the classes and the folder").clicked();
            ui.style_mut().wrap_mode = Some(eframe::egui::TextWrapMode::Truncate);
            if review.figures.len() > 1 {
                let models: Vec<_> = (0..)
                    .zip(&review.figures)
                    .map(|(value, own)| Choice { value, title: &own.model, hint: &own.trained_on, enabled: true })
                    .collect();
                asked.extend(
                    widgets::segments(ui, ui.available_width(), desk.judge(), &models).map(DeskCommand::ShowJudge),
                );
            } else {
                ui.with_layout(Layout::left_to_right(Align::Center), |ui| {
                    ui.label(RichText::new(&figures.model).font(theme::strong(17.0)))
                });
            }
            is_clicked
        })
        .inner
    });
    widgets::short_note(ui, &figures.trained_on);
    progress(ui, desk, figures, asked);
    ui.horizontal_top(|ui| {
        ui.allocate_ui_with_layout(vec2(146.0, 140.0), Layout::top_down(Align::Min), |ui| {
            ui.set_min_size(vec2(146.0, 140.0));
            headline(ui, figures);
        });
        ui.vertical(|ui| {
            ScrollArea::both().id_salt("confusion").max_height(170.0).show(ui, |ui| confusion(ui, desk, figures, asked))
        });
    });
    wants_settings.inner
}

fn progress(ui: &mut Ui, desk: &Desk, figures: &Figures, asked: &mut Vec<DeskCommand>) {
    let counts = figures.counts;
    ui.horizontal(|ui| {
        ui.set_height(26.0);
        if counts.waiting > 0 {
            let (done, is_running) = (counts.listed - counts.waiting, desk.run.failure().is_none());
            ui.label(format!("{done} of {}", counts.listed));
            ui.add(
                ProgressBar::new(done as f32 / counts.listed as f32)
                    .desired_width(ui.available_width() - 80.0)
                    .desired_height(5.0)
                    .fill(theme::ACCENT),
            );
            asked.extend(
                ui.button(if is_running { "Stop" } else { "Go on" }).clicked().then_some(DeskCommand::Run(!is_running)),
            );
            return;
        }
        let seen = counts.trained_on + counts.selected_on - counts.seen_and_counted;
        let others = [
            (seen, "met in training"),
            (counts.withheld, "withheld"),
            (counts.unreadable, "unreadable"),
            (counts.not_listed, "left out"),
        ];
        let others =
            others.into_iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("  ·  {count} {what}"));
        let text = format!("{} scans in the figures{}", figures.metrics.scans, others.collect::<String>());
        ui.add(Label::new(RichText::new(text).font(theme::regular(13.0))).truncate());
    });
}

fn headline(ui: &mut Ui, figures: &Figures) {
    ui.spacing_mut().item_spacing.y = 0.0;
    let metrics = &figures.metrics;
    for (name, Estimate { value, low, high }) in
        [("Balanced accuracy", metrics.balanced_accuracy), ("AUC", metrics.macro_auc)]
    {
        let label = widgets::note(ui, name);
        ui.horizontal(|ui| {
            let text = value.map_or("undefined".into(), |value| format!("{value:.2}"));
            ui.label(RichText::new(text).font(theme::strong(22.0))).labelled_by(label.id);
            low.zip(high).into_iter().for_each(|(low, high)| {
                _ = widgets::note(ui, format!("{low:.2}–{high:.2}")).on_hover_text("The 95% interval")
            });
        });
        ui.add_space(10.0);
    }
    let flattered = (figures.counts.seen_and_counted > 0).then_some("includes training");
    for warning in figures.is_overlap_unknown().then_some(OVERLAP_UNKNOWN).into_iter().chain(flattered) {
        ui.label(RichText::new(warning).small().color(theme::CAUTION));
    }
}

fn confusion(ui: &mut Ui, desk: &Desk, figures: &Figures, asked: &mut Vec<DeskCommand>) {
    let (names, count) = (&figures.metrics.classes, figures.metrics.classes.len() as f32);
    let size = vec2(((ui.available_width() - 8.0) / (count + 1.0) - 3.0).max(44.0), (96.0 / count - 3.0).max(24.0));
    ui.spacing_mut().item_spacing = vec2(3.0, 3.0);
    ui.spacing_mut().button_padding = vec2(0.0, 0.0);
    let title = |ui: &mut Ui, text: &str, height| {
        _ = ui.add_sized([size.x, height], Label::new(RichText::new(text).small().color(theme::MUTED)).truncate())
    };
    ui.horizontal(|ui| {
        ui.add_space(size.x + 3.0);
        ui.add_sized(
            [count * (size.x + 3.0), 14.0],
            Label::new(RichText::new("Predicted").small().color(theme::FAINT.lerp_to_gamma(theme::MUTED, 0.6))),
        );
    });
    ui.horizontal(|ui| {
        std::iter::once("True").chain(names.iter().map(String::as_str)).for_each(|name| title(ui, name, 16.0))
    });
    for (truth, row) in figures.metrics.confusion.iter().enumerate().take(12) {
        ui.horizontal(|ui| {
            title(ui, &names[truth], size.y);
            for (predicted, &scans) in row.iter().enumerate().take(12) {
                let share = scans as f32 / row.iter().sum::<usize>().max(1) as f32;
                let colour = if truth == predicted { theme::SELECTED } else { theme::ERROR_CELL };
                let fill =
                    if scans == 0 { theme::CANVAS } else { theme::RAISED.lerp_to_gamma(colour, 0.45 + 0.55 * share) };
                let is_chosen = desk.wishes.filter.cell == Some([desk.judge(), truth, predicted]);
                let text = RichText::new(scans.to_string()).font(theme::strong(14.0)).color(if scans == 0 {
                    theme::FAINT
                } else {
                    theme::TEXT
                });
                let response = ui.add_sized(
                    size,
                    Button::new(text).fill(fill).stroke((if is_chosen { 1.5 } else { 0.0 }, theme::TEXT)),
                );
                let name = format!("{} called {}", names[truth], names[predicted]);
                response.widget_info(|| WidgetInfo::labeled(accesskit::Role::Button, scans > 0, &name));
                let is_clicked =
                    response.on_hover_text(format!("{name}: {scans}")).clicked() && (scans > 0 || is_chosen);
                asked.extend(is_clicked.then(|| DeskCommand::ShowCell((!is_chosen).then_some([truth, predicted]))));
            }
        });
    }
}
