//! Which map is shown, and how.

use eframe::egui::{
    Align, Align2, Button, Label, Layout, Mesh, Rect, RichText, Sense, Slider, Ui, pos2, remap_clamp, vec2,
};

use crate::app::{App, Command, Heat, Plane, Session, Switch, View};
use crate::explain::{Method, Request};
use crate::gui::theme;
use crate::gui::widgets::{self, number};
use crate::models::{Model, Output};
use crate::report::{Ramp, Tint};

pub fn show(ui: &mut Ui, app: &App, session: &Session, commands: &mut Vec<Command>) {
    let Some((model, request)) = app.model.as_ref().zip(app.request.as_ref()) else { return };
    ui.spacing_mut().item_spacing.y = 4.0;
    ui.horizontal(|ui| {
        widgets::heading(ui, "Heatmap");
        ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
            commands.extend(
                widgets::toggle(
                    ui,
                    true,
                    app.view.is_on(Switch::Heatmap),
                    "Show",
                    "Blink the heatmap on and off (Space)",
                )
                .map(|_| app.view.toggle(Switch::Heatmap)),
            );
            let features =
                ui.add_enabled(!app.is_presenting(), Button::new(RichText::new("Features…").small()).small());
            let features = features.on_hover_text("A layer's strongest feature maps, through the crosshair");
            let features = features.on_disabled_hover_text("They can show a face, so they are hidden while presenting");
            commands
                .extend(features.clicked().then(|| Command::ShowFeatures(Some((request.layer.clone(), Plane::Axial)))));
        });
    });
    commands.extend(choose(ui, model, request, true).map(Command::Explain));
    let ramps = Ramp::OFFERED.map(|ramp| (format!("{ramp:?}"), format!("{ramp:?}")));
    let chosen = ui.add_enabled_ui(!request.method.is_signed(), |ui| {
        widgets::list(
            ui,
            "Colours",
            &format!("{:?}", app.view.heat_tint(request.method.is_signed()).ramp),
            ramps.into(),
        )
    });
    chosen.response.on_hover_text("Each gets lighter as the map gets stronger, so none needs colour vision");
    commands
        .extend(Ramp::OFFERED.into_iter().find(|ramp| Some(format!("{ramp:?}")) == chosen.inner).map(Command::SetRamp));
    levels(ui, &app.view, Some(session), |heat| heat.heatmap.request.meaning(model), commands);
}

/// The threshold, the opacity and the colour bar.
pub fn levels(
    ui: &mut Ui,
    view: &View,
    session: Option<&Session>,
    meaning: impl Fn(&Heat) -> String,
    commands: &mut Vec<Command>,
) {
    commands.extend(slider(ui, "Threshold", view.tint.threshold).map(Command::SetThreshold));
    commands.extend(slider(ui, "Opacity", view.tint.opacity).map(Command::SetOpacity));
    // The same height whatever the state, so that the controls do not move under the pointer.
    ui.allocate_ui(vec2(ui.available_width(), 56.0), |ui| {
        ui.set_min_height(56.0);
        let Some(session) = session else { return };
        match (session.heat.ready(), session.heat.failure().or(session.failure())) {
            (Some(heat), _) => legend(ui, heat, &meaning(heat), view),
            (_, Some(error)) => widgets::caution(ui, &widgets::sentence(ui, error)),
            _ => drop(widgets::note(ui, "Working out the map…")),
        }
    });
}

pub fn choose(ui: &mut Ui, model: &Model, current: &Request, offers_class: bool) -> Option<Request> {
    let methods = Method::ALL.into_iter().filter(|method| method.layers(model).next().is_some());
    let methods = methods.map(|method| (method.name().into(), method.title().into())).collect();
    let shown = ui.scope(|ui| widgets::list(ui, "Method", current.method.name(), methods));
    shown.response.on_hover_text(current.method.about());
    let mut request =
        shown.inner.as_deref().and_then(Method::named).map_or(current.clone(), |method| current.by(method, model));

    let list = |ui: &mut Ui, name: &str, chosen: &mut String, options| {
        widgets::list(ui, name, chosen, options).into_iter().for_each(|value| *chosen = value);
    };
    if let (Output::Classes { names, .. }, true) = (&model.description.output, offers_class) {
        list(ui, "Class", &mut request.class, names.iter().map(|name| (name.clone(), name.clone())).collect());
    }
    let input = model.description.recipe.input_grid();
    let layers = current
        .method
        .layers(model)
        .map(|tap| (tap.name.clone(), format!("{}  ·  {} mm", tap.name, tap.grid(&input).spacing()[0])));
    ui.add_enabled_ui(current.method.uses_layer(), |ui| match current.method.uses_layer() {
        true => list(ui, "Layer", &mut request.layer, layers.collect()),
        false => list(ui, "Layer", &mut String::new(), vec![(String::new(), "The input".into())]),
    });
    (request != *current).then_some(request)
}

pub fn slider(ui: &mut Ui, name: &str, share: f32) -> Option<f32> {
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

fn legend(ui: &mut Ui, heat: &Heat, meaning: &str, view: &View) {
    let text = format!("{meaning}, at {} mm", heat.heatmap.map.grid().spacing()[0]);
    ui.add(Label::new(RichText::new(text).font(theme::regular(13.0))).truncate());
    let is_faint = heat.peak <= view.tint.threshold * heat.scale;
    let bar = colour_bar(
        ui,
        view.heat_tint(heat.is_signed),
        (heat.scale, heat.is_signed),
        is_faint.then_some("All below the threshold"),
    );
    if !heat.has_own_scale {
        bar.on_hover_text("The scale is the model's own and is the same for every scan, so a faint map stays faint.");
    }
}

pub fn colour_bar(
    ui: &mut Ui,
    Tint { threshold, ramp, .. }: Tint,
    (scale, is_signed): (f32, bool),
    remark: Option<&str>,
) -> eframe::egui::Response {
    const STEPS: u32 = 60;
    let (rect, response) = ui.allocate_exact_size(vec2(ui.available_width(), 32.0), Sense::hover());
    let (bar, mut mesh) = (Rect::from_min_size(rect.min, vec2(rect.width(), 12.0)), Mesh::default());
    let bottom = if is_signed { -1.0 } else { 0.0 };
    let x = |share: f32| remap_clamp(share, bottom..=1.0, bar.x_range());
    for share in (0..=STEPS).map(|step| bottom + (1.0 - bottom) * step as f32 / STEPS as f32) {
        [bar.top(), bar.bottom()]
            .into_iter()
            .for_each(|y| mesh.colored_vertex(pos2(x(share), y), theme::rgb(ramp.colour(share))));
    }
    (0..2 * STEPS).for_each(|first| mesh.add_triangle(first, first + 1, first + 2));
    let painter = ui.painter();
    painter.add(mesh);
    painter.rect_filled(bar.with_min_x(x(-threshold)).with_max_x(x(threshold)), 0, theme::VEIL);
    painter.vline(x(threshold), bar.y_range().expand(2.0), (1.5, theme::TEXT));
    let ends = [
        (rect.left_bottom(), Align2::LEFT_BOTTOM, number((bottom * scale).into())),
        (rect.right_bottom(), Align2::RIGHT_BOTTOM, number(scale.into())),
    ];
    let faint = remark.map(|text| (rect.center_bottom(), Align2::CENTER_BOTTOM, text.into()));
    for (at, anchor, text) in ends.into_iter().chain(faint) {
        painter.text(at, anchor, text, theme::regular(12.5), theme::MUTED);
    }
    response
}
