//! Choosing among the series of a DICOM folder or disc.

use std::sync::Arc;

use eframe::egui::{
    self, Align2, Color32, ColorImage, Rect, RichText, ScrollArea, Sense, TextureHandle, Ui, WidgetInfo, pos2, vec2,
};

use crate::app::{Command, Picker};
use crate::formats::dicom::{Series, spans_studies};
use crate::gui::{presenting, theme, widgets};

const ROW_HEIGHT: f32 = 92.0;

/// The pictures of the picker on show.
#[derive(Default)]
pub struct Thumbnails(Option<(Arc<Picker>, Vec<Option<TextureHandle>>)>);

impl Thumbnails {
    pub fn show(&mut self, context: &egui::Context, picker: Option<&Arc<Picker>>, commands: &mut Vec<Command>) {
        self.0.take_if(|(shown, _)| picker.is_none_or(|picker| !Arc::ptr_eq(shown, picker)));
        let Some(picker) = picker else { return };
        let (_, pictures) = self.0.get_or_insert_with(|| {
            let image =
                |thumbnail: &crate::formats::dicom::Thumbnail| ColorImage::from_gray(thumbnail.size, &thumbnail.grey);
            let load = |image| context.load_texture("series", image, Default::default());
            (
                Arc::clone(picker),
                picker.thumbnails.iter().map(|thumbnail| thumbnail.as_ref().map(image).map(load)).collect(),
            )
        });
        let is_closed = widgets::modal(context, "Choose a series", 680.0, |ui| {
            if spans_studies(&picker.series) {
                widgets::caution(
                    ui,
                    "These series belong to more than one patient or study. Check the name and the date.",
                );
            }
            if !picker.series.iter().any(Series::is_suitable) {
                widgets::caution(
                    ui,
                    "None of these is an original 3D T1 without contrast, which the networks need. Any can be viewed.",
                );
            }
            ui.add_space(4.0);
            let height = context.content_rect().height() - 290.0;
            ScrollArea::vertical().max_height(height).min_scrolled_height(height).show_rows(
                ui,
                ROW_HEIGHT,
                picker.series.len(),
                |ui, rows| {
                    for index in rows {
                        let aspect = picker
                            .thumbnails
                            .get(index)
                            .and_then(|thumbnail| Some(thumbnail.as_ref()?.width_over_height));
                        let picture = pictures.get(index).and_then(Option::as_ref).zip(aspect);
                        commands.extend(
                            row(ui, (index, &picker.series[index]), picture).then_some(Command::ChooseSeries(index)),
                        );
                    }
                },
            );
            ui.add_space(4.0);
            ui.button("Cancel").clicked()
        });
        commands.extend(is_closed.then_some(Command::CloseSeries));
    }
}

/// Whether it was clicked.
fn row(ui: &mut Ui, (index, series): (usize, &Series), picture: Option<(&TextureHandle, f32)>) -> bool {
    let title = presenting::private(ui.ctx(), series.title(), &format!("Series {}", index + 1));
    let (rect, response) = ui.allocate_exact_size(vec2(ui.available_width(), ROW_HEIGHT), Sense::click());
    response.widget_info(|| WidgetInfo::labeled(egui::accesskit::Role::Button, true, &title));
    let painter = ui.painter_at(rect);
    painter.rect_filled(
        rect,
        theme::RADIUS,
        if response.hovered() || response.has_focus() { theme::HOVERED } else { theme::RAISED },
    );
    let square = Rect::from_min_size(rect.min, vec2(ROW_HEIGHT, ROW_HEIGHT)).shrink(6.0);
    painter.rect_filled(square, 0, Color32::BLACK);
    if let Some((texture, aspect)) = picture.filter(|_| !presenting::is_on(ui.ctx())) {
        let fitted =
            Rect::from_center_size(square.center(), vec2(aspect.min(1.0), aspect.recip().min(1.0)) * square.width());
        painter.image(texture.id(), fitted, Rect::from_min_max(pos2(0.0, 0.0), pos2(1.0, 1.0)), Color32::WHITE);
    }
    let study = series.study();
    let owner = [&study.patient_name, &study.patient_id, &study.date]
        .into_iter()
        .filter(|part| !part.is_empty())
        .cloned()
        .collect::<Vec<_>>();
    let lines = [
        RichText::new(title).font(theme::strong(15.0)),
        RichText::new(series.summary()).font(theme::regular(13.0)),
        RichText::new(presenting::private(ui.ctx(), owner.join("  ·  "), presenting::HIDDEN))
            .font(theme::regular(13.0))
            .color(theme::MUTED),
    ];
    let text = Rect::from_min_max(square.right_top() + vec2(14.0, 7.0), rect.right_bottom() - vec2(96.0, 0.0));
    let mut column =
        ui.new_child(egui::UiBuilder::new().max_rect(text).layout(egui::Layout::top_down(egui::Align::Min)));
    lines.into_iter().for_each(|line| drop(column.add(egui::Label::new(line).truncate())));
    if series.is_suitable() {
        painter.text(
            rect.right_center() - vec2(16.0, 0.0),
            Align2::RIGHT_CENTER,
            "3D T1",
            theme::strong(13.0),
            theme::ACCENT,
        );
    }
    response.clicked()
}
