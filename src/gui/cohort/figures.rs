//! The page of metrics, plots and demographics.

use std::sync::{Arc, Weak};

use eframe::egui::{
    Button, Frame, Rect, RichText, ScrollArea, Sense, Ui, UiBuilder, Vec2, WidgetInfo, accesskit, vec2,
};

use crate::app::{Desk, DeskCommand, Export, Listing};
use crate::evaluate::Column;
use crate::gui::dialog::{Dialog, Wanted};
use crate::gui::drawing::Uploads;
use crate::gui::widgets::{self, card, table};
use crate::gui::{presenting, theme};
use crate::report::{Drawing, Palette};

/// Each chart as it was last laid out, and for which listing and size.
#[derive(Default)]
pub struct Plots {
    drawings: [Option<(Weak<Listing>, Drawing)>; 4],
    uploads: Uploads,
}

impl Plots {
    pub fn show(&mut self, ui: &mut Ui, desk: &Desk, dialog: &mut Dialog, asked: &mut Vec<DeskCommand>) {
        let (listing, height) = (&desk.listing, (0.5 * ui.available_height() - 22.0).clamp(270.0, 520.0));
        let figures = &listing.review.figures[listing.wishes.judge];
        let page = |ui: &mut Ui| {
            for pair in [[0, 3], [1, 2]] {
                ui.columns_const(|columns: &mut [Ui; 2]| {
                    columns
                        .iter_mut()
                        .zip(pair)
                        .for_each(|(ui, index)| self.plot(ui, desk, (index, height), dialog, asked));
                });
                ui.add_space(2.0);
                if pair[0] == 0 {
                    card(ui, "Figures", |ui| {
                        table(ui, "metrics", &figures.table());
                        for note in &figures.notes {
                            let counted = note.split(" (the first:").next().unwrap_or_default();
                            widgets::note(ui, presenting::private(ui.ctx(), note, counted));
                        }
                        widgets::note(ui, "Intervals come from 1,000 resamples of the subjects.");
                    });
                }
            }
            if let [first, second] = &listing.review.figures[..] {
                let warning =
                    if first.is_overlap_unknown() || second.is_overlap_unknown() { " Overlap unknown." } else { "" };
                card(ui, &format!("{} against {}", first.model, second.model), |ui| match &listing.review.paired {
                    Some(paired) => {
                        table(ui, "paired", &paired.table());
                        widgets::note(ui, paired.summary() + warning)
                    }
                    None => {
                        widgets::note(ui, "The two models group the labels differently, so there is no paired test.")
                    }
                });
            }
            card(ui, "Who is in the cohort", |ui| table(ui, "demographics", &figures.demographics_table()));
        };
        ScrollArea::vertical().auto_shrink(false).show(ui, |ui| Frame::new().inner_margin(14).show(ui, page));
    }

    fn plot(
        &mut self,
        ui: &mut Ui,
        desk: &Desk,
        (index, height): (usize, f32),
        dialog: &mut Dialog,
        asked: &mut Vec<DeskCommand>,
    ) {
        const AXES_HEIGHT: f32 = 40.0;
        let (listing, chart) = (&desk.listing, &desk.listing.charts[index]);
        let (whole, response) = ui.allocate_exact_size(vec2(ui.available_width(), height), Sense::CLICK);
        response.widget_info(|| WidgetInfo::labeled(accesskit::Role::Image, true, &chart.title));
        if !ui.is_rect_visible(whole) {
            return;
        }
        ui.painter().rect_filled(whole, theme::RADIUS, theme::PANEL);
        // A table's other columns may hold anything.
        let is_plain = |name: &String| {
            let column = listing.columns.iter().find(|(own, _)| own == name).map(|(_, column)| column);
            column.is_some_and(Column::names_nobody)
        };
        if index == 3 && presenting::is_on(ui.ctx()) && !listing.wishes.axes.iter().all(is_plain) {
            return widgets::centred_note(ui, whole, "This plot's columns are hidden while presenting.");
        }
        let rect = whole.with_max_y(whole.bottom() - if index == 3 { AXES_HEIGHT } else { 0.0 });
        let is_current = |(own, drawing): &(Weak<Listing>, Drawing)| {
            own.as_ptr() == Arc::as_ptr(listing) && Vec2::from(drawing.size) == rect.size()
        };
        self.drawings[index].take_if(|kept| !is_current(kept));
        let (_, drawing) = self.drawings[index]
            .get_or_insert_with(|| (Arc::downgrade(listing), chart.draw(rect.size().into(), &Palette::SCREEN, 12.5)));
        self.uploads.paint(ui, rect, drawing);

        let place = |at: &[f32; 2]| rect.min + Vec2::from(*at);
        let nearest = response.hover_pos().and_then(|pointer| {
            let distances = drawing.spots.iter().map(|spot| (place(&spot.0).distance_sq(pointer), spot));
            distances.filter(|(square, _)| *square < 100.0).min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, spot)| spot)
        });
        for (at, _) in drawing.spots.iter().filter(|(_, row)| desk.subjects.current == Some(*row)).chain(nearest) {
            ui.painter().circle_stroke(place(at), 6.0, (1.5, theme::TEXT));
        }
        if let Some(&(_, row)) = nearest {
            let is_clicked = response.on_hover_text_at_pointer(super::subject::name_of(ui, desk, row)).clicked();
            asked.extend(is_clicked.then_some(DeskCommand::Select(row)));
        }
        let corner = Rect::from_min_size(whole.right_top() + vec2(-66.0, 6.0), vec2(60.0, 22.0));
        if !chart.is_empty()
            && ui
                .place(
                    corner,
                    Button::new(RichText::new("Save…").small()).small().wrap_mode(eframe::egui::TextWrapMode::Extend),
                )
                .on_hover_text("As PDF, SVG or PNG, for a paper")
                .clicked()
        {
            dialog.ask(ui.ctx(), Wanted::Export(Export::Chart(index)));
        }
        if index == 3 {
            let strip = whole.with_min_y(rect.bottom() + 2.0).shrink2(vec2(12.0, 0.0));
            ui.new_child(UiBuilder::new().max_rect(strip)).columns_const(|columns: &mut [Ui; 2]| {
                for (axis, ui) in columns.iter_mut().enumerate() {
                    let offered = listing
                        .columns
                        .iter()
                        .filter(|(_, column)| column.names_nobody() || !presenting::is_on(ui.ctx()));
                    let names = offered.map(|(name, _)| (name.clone(), name.clone())).collect();
                    asked.extend(
                        widgets::named_list(ui, ["X", "Y"][axis], 12.0, &desk.wishes.axes[axis], names)
                            .map(|name| DeskCommand::SetAxis(axis, name)),
                    );
                }
            });
        }
    }
}
