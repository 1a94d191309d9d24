//! A training under way, and how it ended.

use std::sync::Arc;

use eframe::egui::{Align, Align2, Button, ColorImage, Image, Layout, ProgressBar, RichText, TextureHandle, Ui, vec2};

use super::curves::Curves;
use super::{card, sentence, table};
use crate::app::{App, Command, Glimpse, Slot, Tab, Training};
use crate::base::Error;
use crate::gui::{theme, widgets};
use crate::train::{Summary, duration_text};

/// The pictures of the preview on show.
#[derive(Default)]
pub struct Live(Option<(Arc<Glimpse>, [TextureHandle; 3])>);

impl Live {
    pub fn show(&mut self, ui: &mut Ui, app: &App, training: &Training, height: f32, commands: &mut Vec<Command>) {
        // Copied out, so that training never waits for a frame.
        let status = training.monitor.status();
        let or_dash = |text: Option<String>| text.unwrap_or("–".into());
        let is_live = training.is_running();
        let figures = [
            (
                "Step",
                or_dash((status.last_step > 0).then(|| format!("{} of {}", status.steps.len(), status.last_step))),
            ),
            ("Training loss", or_dash(status.recent_loss().map(|loss| format!("{loss:.3}")))),
            ("Validation loss", or_dash(status.validations.last().map(|last| format!("{:.3}", last.loss)))),
            ("Scans a second", or_dash(status.scans_a_second().map(widgets::number))),
            ("Time left", or_dash(status.seconds_left().filter(|_| is_live).map(duration_text))),
        ];
        let loss = Curves::new(&status, |step| step.loss, |found| found.loss);
        let accuracy = Curves::new(&status, |step| step.accuracy, |found| found.accuracy);
        let (name, messages, is_paused) = (status.name.clone(), status.messages.clone(), status.is_paused);
        let done = status.steps.len() as f32 / status.last_step.max(1) as f32;
        drop(status);

        let (stage, fraction) = training.monitor.progress.stage();
        let title = match &training.outcome {
            Slot::Ready(_) => "Finished",
            Slot::Failed(Error::Cancelled) => "Stopped and saved",
            Slot::Failed(_) => "Training failed",
            _ if training.is_stopping() => "Saving…",
            _ if is_paused => "Paused",
            _ if training.monitor.is_asked_to_pause() => "Pausing after this step…",
            _ if ["Training", "Validating"].contains(&stage) => "Training",
            _ => stage,
        };
        ui.horizontal(|ui| {
            ui.set_min_height(34.0);
            ui.label(RichText::new(title).font(theme::strong(24.0)));
            ui.label(RichText::new(name).color(theme::MUTED));
            ui.with_layout(Layout::right_to_left(Align::Center), |ui| match &training.outcome {
                Slot::Ready(Summary { models, .. }) if models.len() == 1 => {
                    use_button(ui, "Use this model", &models[0].1, commands)
                }
                Slot::Failed(_) if done > 0.0 && !app.trainer.setup.run.as_ref().is_some_and(|run| run.sweeps()) => {
                    use_button(ui, "Use the best so far", &app.trainer.request.out, commands);
                }
                _ => {}
            });
        });
        let fraction = if is_live && ["Preparing scans", "Testing"].contains(&stage) { fraction } else { done };
        ui.add(ProgressBar::new(fraction).desired_height(5.0).fill(if is_live { theme::ACCENT } else { theme::FAINT }));
        ui.add_space(6.0);
        match &training.outcome {
            Slot::Failed(Error::Cancelled) => {}
            Slot::Failed(error) => widgets::callout(ui, &sentence(ui, error), theme::DANGER, theme::DANGER_FILL),
            Slot::Ready(summary) => {
                card(ui, "The best model, on subjects that it was not trained on", |ui| results(ui, summary, commands))
            }
            _ => {}
        }
        messages
            .iter()
            .filter(|_| !app.is_presenting())
            .rev()
            .take(4)
            .for_each(|message| widgets::caution(ui, message));
        if is_live || training.outcome.ready().is_none() {
            widgets::figures(ui, &figures);
            ui.add_space(6.0);
        }
        // What is left of the height, after the two cards' own titles and margins.
        let room = (height - ui.min_rect().height() - 200.0).max(320.0);
        let side = (0.5 * room).min(320.0).min((ui.available_width() - 250.0) / 3.0);
        ui.columns_const(|[left, right]| {
            loss.show(left, "Loss", 0.8, room - side);
            accuracy.show(right, "Accuracy", 1.0, room - side);
        });
        let glimpse = training.glimpse.as_ref().filter(|glimpse| glimpse.hides_face || !app.is_presenting());
        card(ui, "What it looks at", |ui| self.glimpse(ui, glimpse, side));
    }

    fn glimpse(&mut self, ui: &mut Ui, glimpse: Option<&Arc<Glimpse>>, side: f32) {
        self.0.take_if(|(shown, _)| glimpse.is_none_or(|new| !Arc::ptr_eq(new, shown)));
        let Some(glimpse) = glimpse else {
            ui.set_min_height(side);
            return drop(widgets::note(ui, "A validation scan's heatmap appears here after the next epoch."));
        };
        let (_, textures) = self.0.get_or_insert_with(|| {
            let images = glimpse.planes.each_ref().map(|(rgb, _)| ColorImage::from_rgb([Glimpse::SIDE; 2], rgb));
            (Arc::clone(glimpse), images.map(|image| ui.ctx().load_texture("preview", image, Default::default())))
        });
        ui.horizontal_top(|ui| {
            for (texture, (_, letters)) in textures.iter().zip(&glimpse.planes) {
                let rect =
                    ui.add(Image::new(texture).fit_to_exact_size(vec2(side, side)).corner_radius(4)).rect.shrink(5.0);
                for (anchor, letter) in [Align2::LEFT_CENTER, Align2::RIGHT_CENTER].into_iter().zip(letters) {
                    ui.painter().text(anchor.pos_in_rect(&rect), anchor, letter, theme::strong(13.0), theme::TEXT);
                }
            }
            ui.add_space(6.0);
            ui.vertical(|ui| {
                ui.label(&glimpse.caption);
                widgets::note(ui, "The slices pass through the map's peak, and the colours are scaled to it.");
            });
        });
    }
}

fn use_button(ui: &mut Ui, title: &str, folder: &std::path::Path, commands: &mut Vec<Command>) {
    if ui.add(Button::new(title).fill(theme::SELECTED).min_size(vec2(0.0, 30.0))).clicked() {
        commands.extend([Command::OpenModel(folder.into()), Command::ShowTab(Tab::Review)]);
    }
}

fn results(ui: &mut Ui, summary: &Summary, commands: &mut Vec<Command>) {
    table(ui, "results", &summary.table());
    if summary.models.len() > 1 {
        ui.horizontal_wrapped(|ui| {
            summary.models.iter().for_each(|(name, folder)| use_button(ui, &format!("Use {name}"), folder, commands))
        });
    }
}
