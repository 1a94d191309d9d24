//! Which map is shown, and how.

use eframe::egui::{Align, Align2, Layout, Mesh, Rect, Sense, Slider, Ui, pos2, remap_clamp, vec2};

use super::theme;
use super::widgets::{self, Choice, number};
use crate::app::{App, Command, Heat, Session, heat_colour};
use crate::explain::{Method, Request};
use crate::models::{Model, Output};

pub fn show(ui: &mut Ui, app: &App, session: &Session, commands: &mut Vec<Command>) {
    let Some((model, request)) = app.model.as_ref().zip(app.request.as_ref()) else { return };
    ui.horizontal(|ui| {
        widgets::heading(ui, "Heatmap");
        ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
            commands.extend(
                widgets::toggle(ui, true, app.view.shows_heat, "Show", "Blink the heatmap on and off (Space)")
                    .map(Command::ShowHeat),
            );
        });
    });
    commands.extend(choose(ui, model, request).map(Command::Explain));
    commands.extend(slider(ui, "Threshold", app.view.threshold).map(Command::SetThreshold));
    commands.extend(slider(ui, "Opacity", app.view.opacity).map(Command::SetOpacity));
    // The same height whatever the state, so that the controls do not move under the pointer.
    ui.allocate_ui(vec2(ui.available_width(), 68.0), |ui| {
        ui.set_min_height(68.0);
        match (session.heat.ready(), session.heat.failure()) {
            (Some(heat), _) => colour_bar(ui, heat, model, app.view.threshold),
            (_, Some(error)) => widgets::caution(ui, &error.to_string()),
            _ => drop(widgets::note(ui, "Working out the map…")),
        }
    });
}

fn choose(ui: &mut Ui, model: &Model, current: &Request) -> Option<Request> {
    let mut request = current.clone();
    let hint = |method| match method {
        Method::GradCam => "Where a layer holds the features that, on average, count towards the class",
        Method::HiResCam => "Where a layer's features count towards the class, place by place",
        Method::Saliency => "Which voxels of the input the result is most sensitive to, either way",
    };
    let methods = Method::ALL.map(|value| Choice { value, title: value.title(), hint: hint(value), enabled: true });
    request.method = widgets::segments(ui, ui.available_width(), request.method, &methods).unwrap_or(request.method);

    let list = |ui: &mut Ui, name: &str, chosen: &mut String, options| {
        widgets::list(ui, name, chosen, options).into_iter().for_each(|value| *chosen = value);
    };
    if let Output::Classes { names, .. } = &model.description.output {
        list(ui, "Class", &mut request.class, names.iter().map(|name| (name.clone(), name.clone())).collect());
    }
    let input = model.description.recipe.input_grid();
    let layers = model
        .taps
        .iter()
        .map(|tap| (tap.name.clone(), format!("{}  ·  {} mm", tap.name, tap.grid(&input).spacing()[0])));
    ui.add_enabled_ui(current.method.uses_layer(), |ui| match current.method.uses_layer() {
        true => list(ui, "Layer", &mut request.layer, layers.collect()),
        false => list(ui, "Layer", &mut String::new(), vec![(String::new(), "The input".into())]),
    });
    (request != *current).then_some(request)
}

fn slider(ui: &mut Ui, name: &str, share: f32) -> Option<f32> {
    widgets::row(ui, name, widgets::LINE_HEIGHT, |ui, label| {
        let mut percent = 100.0 * share;
        ui.spacing_mut().slider_width = ui.available_width() - 48.0;
        let response = ui.add(Slider::new(&mut percent, 0.0..=100.0).show_value(false).trailing_fill(true));
        let mut changed = response.changed();
        // egui's slider misses a press and release within one frame, which on a software adapter is any quick click.
        let released = ui.input(|input| input.pointer.primary_pressed() && input.pointer.primary_released());
        if let Some(pointer) = response.hover_pos().filter(|_| released && !changed) {
            let rail = response.rect.x_range().shrink(response.rect.height() / 2.5);
            (percent, changed) = (remap_clamp(pointer.x, rail, 0.0..=100.0), true);
        }
        response.labelled_by(label.id);
        ui.label(format!("{percent:.0}%"));
        changed.then_some(percent / 100.0)
    })
}

fn colour_bar(ui: &mut Ui, heat: &Heat, model: &Model, threshold: f32) {
    const STEPS: u32 = 30;
    let request = &heat.heatmap.request;
    let subject = if matches!(model.description.output, Output::Score { .. }) { None } else { Some(&request.class) };
    let meaning = match (request.method, subject) {
        (Method::GradCam | Method::HiResCam, Some(class)) => format!("Evidence for {class}"),
        (Method::GradCam | Method::HiResCam, None) => "Evidence for a higher score".into(),
        (Method::Saliency, subject) => format!("Influence on {}", subject.map_or("the score", String::as_str)),
    };
    ui.label(format!("{meaning}, at {} mm", heat.heatmap.map.grid().spacing()[0]));

    let (rect, response) = ui.allocate_exact_size(vec2(ui.available_width(), 32.0), Sense::hover());
    response.on_hover_text("The scale is the model's own and is the same for every scan, so a faint map stays faint.");
    let (bar, mut mesh) = (Rect::from_min_size(rect.min, vec2(rect.width(), 12.0)), Mesh::default());
    for step in 0..=STEPS {
        let share = step as f32 / STEPS as f32;
        for y in [bar.top(), bar.bottom()] {
            mesh.colored_vertex(pos2(bar.left() + share * bar.width(), y), theme::rgb(heat_colour(share)));
        }
    }
    (0..2 * STEPS).for_each(|first| mesh.add_triangle(first, first + 1, first + 2));
    let (painter, cut) = (ui.painter(), bar.left() + threshold * bar.width());
    painter.add(mesh);
    painter.rect_filled(bar.with_max_x(cut), 0, theme::VEIL);
    painter.vline(cut, bar.y_range().expand(2.0), (1.5, theme::TEXT));
    let ends = [
        (rect.left_bottom(), Align2::LEFT_BOTTOM, "0".into()),
        (rect.right_bottom(), Align2::RIGHT_BOTTOM, number(heat.scale.into())),
    ];
    let faint = (heat.peak <= threshold * heat.scale)
        .then(|| (rect.center_bottom(), Align2::CENTER_BOTTOM, "Nothing reaches the threshold".into()));
    for (at, anchor, text) in ends.into_iter().chain(faint) {
        painter.text(at, anchor, text, theme::regular(12.5), theme::MUTED);
    }
}
