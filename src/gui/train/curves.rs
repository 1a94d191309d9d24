//! Loss and accuracy against the step.

use eframe::egui::{Align, Layout, RichText, Ui};
use egui_plot::{GridInput, GridMark, Line, Plot, Points};

use crate::gui::theme;
use crate::train::{Status, StepRecord, Validation};

/// About five round numbers, at least `finest` apart. The plot's own are powers of ten, which leaves one or two.
fn marks(GridInput { bounds: (low, high), .. }: GridInput, finest: f64) -> Vec<GridMark> {
    let rough = ((high - low) / 7.0).max(finest);
    let power = 10f64.powf(rough.log10().floor());
    let step_size = power * [1.0, 2.0, 5.0].into_iter().find(|factor| power * factor >= rough).unwrap_or(10.0);
    let values = (0..10).map(|count| f64::from(count) * step_size).filter(|value| *value <= high);
    values.map(|value| GridMark { value, step_size }).collect()
}

/// The training steps, smoothed, and each validation.
pub struct Curves {
    training: Vec<[f64; 2]>,
    validation: Vec<[f64; 2]>,
    last_step: usize,
}

impl Curves {
    pub fn new(status: &Status, of_step: fn(&StepRecord) -> f32, of_validation: fn(&Validation) -> f32) -> Self {
        const MOST_POINTS: usize = 400;
        let (steps, stride) = (&status.steps, status.steps.len().div_ceil(MOST_POINTS).max(1));
        let mean_until = |end: usize| {
            let recent = &steps[end.saturating_sub(stride.max(10))..end];
            [end as f64, recent.iter().map(|step| f64::from(of_step(step))).sum::<f64>() / recent.len() as f64]
        };
        Self {
            training: (1..=steps.len()).step_by(stride).map(mean_until).collect(),
            validation: status
                .validations
                .iter()
                .map(|found| [found.step as f64, of_validation(found).into()])
                .collect(),
            last_step: status.last_step,
        }
    }

    /// The vertical axis reaches from 0 to at least `top`.
    pub fn show(self, ui: &mut Ui, title: &str, top: f64, height: f32) {
        super::card(ui, title, |ui| {
            // A long run would be a sliver at first, so the axis grows with it.
            let reached = self.training.last().map_or(0.0, |point| point[0]);
            let plot = Plot::new(title)
                .height(height)
                .include_x(0.0)
                .include_x((self.last_step as f64).min((1.5 * reached).max(200.0)))
                .include_y(0.0)
                .include_y(top)
                .show_background(false)
                .grid_color(theme::LINE)
                .grid_spacing(8.0..=20.0)
                .x_grid_spacer(|input| marks(input, 1.0))
                .y_grid_spacer(|input| marks(input, 0.0))
                .y_axis_min_width(30.0)
                .allow_zoom(false)
                .allow_drag(false)
                .allow_scroll(false)
                .allow_boxed_zoom(false)
                .allow_axis_zoom_drag(false);
            plot.show(ui, |plot| {
                plot.line(Line::new("Training", self.training).color(theme::ACCENT).width(1.8));
                plot.line(Line::new("Validation", self.validation.clone()).color(theme::CAUTION).width(1.2));
                plot.points(Points::new("Validation", self.validation).color(theme::CAUTION).radius(3.0));
            });
            ui.horizontal(|ui| {
                ui.label(RichText::new("— Training").small().color(theme::ACCENT));
                ui.label(RichText::new("● Validation").small().color(theme::CAUTION));
                ui.with_layout(Layout::right_to_left(Align::Center), |ui| crate::gui::widgets::note(ui, "Step"));
            });
        });
    }
}
