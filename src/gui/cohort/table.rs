//! The list of subjects, with its search and its filters. Only the rows in view are laid out.

use eframe::egui::text::{LayoutJob, TextWrapping};
use eframe::egui::{
    Align2, Button, Color32, FontId, Margin, Rect, RichText, ScrollArea, Sense, TextEdit, Ui, WidgetInfo, accesskit,
    vec2,
};

use crate::app::{Desk, DeskCommand};
use crate::evaluate::Column;
use crate::gui::{presenting, theme, widgets};

const ROW_HEIGHT: f32 = 26.0;

#[derive(Default)]
pub struct Table {
    /// The selection that was last scrolled to, and the places that were in view.
    followed: Option<(usize, usize)>,
    visible: std::ops::Range<usize>,
}

/// Each with its title and its share of the width.
fn columns(desk: &Desk) -> Vec<(&'static str, Column, f32)> {
    let (judge, judges) = (desk.judge(), &desk.listing.review.study.judges);
    let sureness = if judges[judge].classes.cut.is_some() {
        ("Score", Column::Score(judge), 5.0)
    } else {
        ("Conf.", Column::Confidence(judge), 5.0)
    };
    let mut all = vec![
        ("Subject", Column::Subject, 12.0),
        ("Truth", Column::Label, 6.5),
        ("Predicted", Column::Predicted(judge), 8.0),
        sureness,
    ];
    all.extend((judges.len() > 1).then(|| ("Other", Column::Predicted(1 - judge), 6.5)));
    all.extend([("Age", Column::Age, 4.2), ("MMSE", Column::Mmse, 5.6)]);
    let total: f32 = all.iter().map(|column| column.2).sum();
    all.into_iter().map(|(title, column, width)| (title, column, width / total)).collect()
}

fn cells(rect: Rect, columns: &[(&str, Column, f32)]) -> impl Iterator<Item = Rect> {
    let room = rect.with_min_x(rect.left() + 14.0);
    columns.iter().scan(room.left(), move |left, column| {
        *left += column.2 * room.width();
        Some(Rect::from_x_y_ranges(*left - column.2 * room.width()..=*left - 3.0, rect.y_range()))
    })
}

fn write(ui: &Ui, cell: Rect, text: String, font: FontId, colour: Color32) {
    let job = LayoutJob {
        wrap: TextWrapping::truncate_at_width(cell.width()),
        ..LayoutJob::simple_singleline(text, font, colour)
    };
    let galley = ui.painter().layout_job(job);
    ui.painter().galley(Align2::LEFT_CENTER.anchor_size(cell.left_center(), galley.size()).min, galley, colour);
}

fn filters(ui: &mut Ui, desk: &Desk, asked: &mut Vec<DeskCommand>) {
    let (mut query, listing) = (desk.wishes.filter.query.clone(), &desk.listing);
    let search =
        TextEdit::singleline(&mut query).hint_text("Search, or filter as in age>70").margin(Margin::symmetric(8, 5));
    let response = ui.add(search.password(presenting::is_on(ui.ctx())).desired_width(ui.available_width() - 4.0));
    ui.ctx().accesskit_node_builder(response.id, |node| node.set_label("Search"));
    ui.horizontal(|ui| {
        ui.spacing_mut().item_spacing.x = 4.0;
        let own = if desk.judge() == 0 { "correct=no" } else { "second_correct=no" };
        let rules =
            [("Errors", own), ("Flagged", "flagged=yes"), ("Unscored", "status!=ok"), ("Disagree", "disagree=yes")];
        for (title, rule) in rules.into_iter().take(2 + listing.review.figures.len()) {
            let is_on = query.split(' ').any(|word| word == rule);
            if ui.add(Button::new(RichText::new(title).small()).selected(is_on)).on_hover_text(rule).clicked() {
                let others = query.split(' ').filter(|word| !word.is_empty() && *word != rule);
                query = others.chain((!is_on).then_some(rule)).collect::<Vec<_>>().join(" ");
            }
        }
        if desk.wishes.filter != Default::default() && ui.button(RichText::new("Show all").small()).clicked() {
            asked.push(DeskCommand::ShowCell(None));
        }
        ui.add_space(4.0);
        widgets::short_note(ui, format!("{} listed", listing.rows.len()));
    });
    asked.extend((query != desk.wishes.filter.query).then_some(DeskCommand::Search(query)));
}

fn row(ui: &mut Ui, desk: &Desk, row: usize, columns: &[(&str, Column, f32)]) -> bool {
    let (rect, response) = ui.allocate_exact_size(vec2(ui.available_width(), ROW_HEIGHT), Sense::CLICK);
    let (sheet, judge) = (desk.sheet(), desk.judge());
    let (verdict, name) = (&sheet.review.verdicts[judge][row], super::subject::name_of(ui, desk, row));
    response.widget_info(|| WidgetInfo::labeled(accesskit::Role::Button, true, &name));
    let fill = match () {
        () if desk.subjects.current == Some(row) => theme::SELECTED,
        () if response.hovered() || desk.subjects.pinned == Some(row) => theme::RAISED,
        () => Color32::TRANSPARENT,
    };
    ui.painter().rect_filled(rect, 4, fill);
    let note = super::subject::note_of(desk, row);
    if note != Default::default() {
        ui.painter().circle_filled(
            rect.left_center() + vec2(7.0, 0.0),
            3.0,
            if note.flagged { theme::CAUTION } else { theme::MUTED },
        );
    }
    let plain = if verdict.is_counted { theme::TEXT } else { theme::MUTED };
    for ((_, column, _), cell) in columns.iter().zip(cells(rect, columns)) {
        let (text, colour) = match (column, sheet.number(row, column)) {
            (Column::Subject, _) => (name.clone(), plain),
            (&Column::Predicted(own), _) => match sheet.review.verdicts[own][row].prediction() {
                Some(one) => (sheet.text(row, column), if one.is_right() { plain } else { theme::CAUTION }),
                None => (sheet.text(row, &Column::Status(own)), theme::MUTED),
            },
            (Column::Confidence(_) | Column::Score(_), Some(_)) if !verdict.is_counted => ("met".into(), plain),
            (Column::Confidence(_), Some(share)) => (format!("{:.0}%", 100.0 * share), plain),
            (Column::Score(_), Some(score)) => (format!("{score:.2}"), plain),
            (_, Some(value)) => (format!("{value:.0}"), plain),
            _ => (sheet.text(row, column), plain),
        };
        write(ui, cell, text, theme::regular(13.0), colour);
    }
    let met = (verdict.prediction().is_some() && !verdict.is_counted)
        .then(|| format!("The model was {} this subject.", sheet.text(row, &Column::Seen(judge))));
    let private = |text| Some(presenting::private(ui.ctx(), text, ""));
    let hint = [Some(name), met, private(sheet.text(row, &Column::Reasons(judge))), private(note.text)];
    response
        .on_hover_text(hint.into_iter().flatten().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n"))
        .clicked()
}

impl Table {
    pub fn show(&mut self, ui: &mut Ui, desk: &Desk, asked: &mut Vec<DeskCommand>) {
        filters(ui, desk, asked);
        let (listing, columns) = (&desk.listing, columns(desk));
        ui.spacing_mut().item_spacing.y = 0.0;
        let (header, _) = ui.allocate_exact_size(vec2(ui.available_width() - 8.0, ROW_HEIGHT), Sense::hover());
        for ((title, column, _), cell) in columns.iter().zip(cells(header, &columns)) {
            let response = ui
                .interact(cell, ui.scope_id().with(title), Sense::CLICK)
                .on_hover_text("Sort. At first the most confident errors lead");
            response.widget_info(|| WidgetInfo::labeled(accesskit::Role::Button, true, format!("Sort by {title}")));
            let order = desk
                .wishes
                .sort
                .as_ref()
                .filter(|(own, _)| own == column)
                .map(|(_, is_falling)| if *is_falling { "↓" } else { "↑" });
            let colour = if order.is_some() || response.hovered() { theme::TEXT } else { theme::MUTED };
            write(
                ui,
                cell.with_max_x(cell.right() + 6.0),
                format!("{title}{}", order.unwrap_or_default()),
                theme::strong(12.0),
                colour,
            );
            asked.extend(response.clicked().then(|| DeskCommand::Sort(column.clone())));
        }
        ui.painter().hline(header.x_range(), header.bottom() - 1.0, (1.0, theme::LINE));
        if listing.rows.is_empty() {
            ui.add_space(12.0);
            return drop(widgets::note(
                ui,
                listing
                    .fault
                    .as_ref()
                    .filter(|_| !presenting::is_on(ui.ctx()))
                    .map_or("No scan matches.".into(), |fault| format!("In the search, {fault}.")),
            ));
        }
        let (mut area, chosen) = (
            ScrollArea::vertical().id_salt("rows").auto_shrink(false),
            desk.subjects.current.and_then(|row| Some((row, listing.place_of(row)?))),
        );
        let is_new = std::mem::replace(&mut self.followed, chosen).map(|(row, _)| row) != chosen.map(|(row, _)| row);
        if let Some((_, place)) = chosen.filter(|&(_, place)| {
            is_new && !(self.visible.start + 1..self.visible.end.saturating_sub(2)).contains(&place)
        }) {
            area = area.vertical_scroll_offset((place as f32 * ROW_HEIGHT - ui.available_height() / 2.0).max(0.0));
        }
        area.show_rows(ui, ROW_HEIGHT, listing.rows.len(), |ui, places| {
            ui.set_width(header.width());
            self.visible = places.clone();
            asked.extend(
                listing.rows[places]
                    .iter()
                    .copied()
                    .filter(|&own| row(ui, desk, own, &columns))
                    .map(DeskCommand::Select),
            );
        });
    }
}
