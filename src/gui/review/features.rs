//! The sheet of a layer's feature maps.

use eframe::egui::{self, Align, Id, Layout, Modal, RichText, Sense, vec2};

use crate::app::{App, Command, Plane, Slot};
use crate::gui::drawing::Uploads;
use crate::gui::{theme, widgets};

pub fn show(context: &egui::Context, app: &App, uploads: &mut Uploads, commands: &mut Vec<Command>) {
    let Some(((layer, plane, sheet), model)) =
        app.session.as_ref().and_then(|session| session.features.as_ref()).zip(app.model.as_ref())
    else {
        return;
    };
    let width =
        (1.55 * (context.content_rect().height() - 170.0)).min(context.content_rect().width() - 80.0).min(1300.0);
    let modal =
        Modal::new(Id::unique("features")).frame(theme::card(theme::PANEL).inner_margin(18)).show(context, |ui| {
            ui.set_width(width);
            ui.horizontal(|ui| {
                ui.label(RichText::new("Feature maps").font(theme::strong(20.0)));
                ui.add_space(16.0);
                let layers = model.taps.iter().map(|tap| (tap.name.clone(), tap.name.clone())).collect();
                let chosen = ui.allocate_ui(vec2(200.0, 28.0), |ui| widgets::list(ui, "Layer", layer, layers)).inner;
                commands.extend(chosen.map(|layer| Command::ShowFeatures(Some((layer, *plane)))));
                let planes = Plane::ALL.map(|value| widgets::Choice {
                    value,
                    title: value.title(),
                    hint: "Through the crosshair",
                    enabled: true,
                });
                commands.extend(
                    widgets::segments(ui, 240.0, *plane, &planes)
                        .map(|plane| Command::ShowFeatures(Some((layer.clone(), plane)))),
                );
                ui.with_layout(Layout::right_to_left(Align::Center), |ui| ui.button("Close").clicked()).inner
            })
            .inner
            .then(|| commands.push(Command::ShowFeatures(None)));
            let (rect, _) = ui.allocate_exact_size(vec2(width, 0.6 * width), Sense::hover());
            match sheet {
                Slot::Ready(drawing) => uploads.paint(ui, rect, drawing),
                other => widgets::waiting(ui, rect, other.failure(), "Working…"),
            }
        });
    commands.extend(modal.should_close().then_some(Command::ShowFeatures(None)));
}
