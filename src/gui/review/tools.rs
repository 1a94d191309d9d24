//! The row of tools over the panes.

use std::sync::{Arc, Weak};

use eframe::egui::containers::menu::{MenuButton, MenuConfig};
use eframe::egui::{self, Align, Button, Context, PopupCloseBehavior, RichText, Ui, vec2};

use crate::app::{App, Command, Convention, Frame, Layout, Plane, Saved, Scene, Switch, View};
use crate::gui::dialog::{Dialog, Wanted};
use crate::gui::widgets::{self, Choice};
use crate::gui::{keys, theme};
use crate::pipeline::Case;
use crate::report::OUTLINE_COLOURS;

fn tool(ui: &mut Ui, button: Button, enabled: bool, hint: &str) -> bool {
    ui.add_enabled(enabled, button).on_hover_text(hint).on_disabled_hover_text(hint).clicked()
}

/// Gives whether a report was asked for.
pub fn show(ui: &mut Ui, app: &App, scene: &Scene, dialog: &mut Dialog, commands: &mut Vec<Command>) -> bool {
    let view = &app.view;
    let frames = [
        (Frame::Acquired, "As acquired", "The scan along the scanner's axes (1)"),
        (Frame::Straightened, "Straightened", "The scan turned upright at full resolution, once it is registered (2)"),
        (Frame::Input, "Network input", "Exactly what the network sees, once the scan is scored (3)"),
    ];
    let frames = frames.map(|(value, title, hint)| Choice {
        value,
        title,
        hint,
        enabled: Scene::new(scene.session, value).is_some(),
    });
    let row = |ui: &mut Ui| {
        ui.spacing_mut().interact_size.y = 28.0;
        ui.spacing_mut().item_spacing.x = 6.0;
        commands.extend(widgets::segments(ui, 348.0, view.frame, &frames).map(Command::SetFrame));
        ui.add_space(10.0);
        let hint = "The straightened coronal slice through both hippocampi (H)";
        commands.extend(
            tool(ui, Button::new("Hippocampi"), scene.outlines.is_some(), hint).then_some(Command::ShowHippocampi),
        );
        let button = Button::new("Lightbox").selected(matches!(view.layout, Layout::Lightbox(_)));
        commands.extend(tool(ui, button, true, "Many slices at once (L)").then(|| keys::lightbox(view)));
        let (button, hint) = (
            Button::new("Ruler").selected(view.is_on(Switch::Ruler)),
            "Drag in a slice to measure (M). Delete clears the lines",
        );
        commands.extend(tool(ui, button, true, hint).then(|| view.toggle(Switch::Ruler)));
        ui.add_space(10.0);
        let stays_open = MenuConfig::new().close_behavior(PopupCloseBehavior::CloseOnClickOutside);
        let menu = MenuButton::new("Display").config(stays_open).ui(ui, |ui| display(ui, view, scene, commands));
        menu.0.on_hover_text("Left and right, outlines and sampling");
        let hint = "All four panes, with zoom, pan and brightness as they were at first (R)";
        commands.extend(tool(ui, Button::new("Reset view"), true, hint).then_some(Command::ResetView));
        let saving = |ui: &mut Ui| {
            let hint = "One page of PDF, once there are a result and its heatmap (Ctrl+P)";
            let wants_report = tool(ui, Button::new("Report…"), app.can_report(), hint);
            let menu = ui.menu_button("Export", |ui| export(ui, app, scene, dialog, commands));
            menu.response.on_hover_text("Pictures, animations, and the command that reopens this view");
            wants_report
        };
        ui.with_layout(egui::Layout::right_to_left(Align::Center), saving).inner
    };
    ui.horizontal_centered(row).inner
}

fn display(ui: &mut Ui, view: &View, scene: &Scene, commands: &mut Vec<Command>) {
    widgets::menu_page(ui, 236.0);
    let conventions = [
        (Convention::Radiological, "Radiological", "The patient's right is on the left of the screen"),
        (Convention::Neurological, "Neurological", "The patient's right is on the right of the screen"),
    ];
    let choices = conventions.map(|(value, title, hint)| Choice { value, title, hint, enabled: true });
    commands.extend(widgets::segments(ui, ui.available_width(), view.convention, &choices).map(Command::SetConvention));
    let switches = [
        (Switch::Crosshair, true, "Crosshair", "The lines where the other panes cut this one (X)"),
        (Switch::Smooth, true, "Smooth", "Blend between voxels, or else show the nearest one (S)"),
        (Switch::Cut, scene.solid.is_some(), "Cut the brain", "Open it at the crosshair, towards you (B)"),
        (Switch::Regions, scene.labels.is_some(), "Region outlines", "The atlas's 102 regions (A)"),
        (
            Switch::FieldOfView,
            scene.field_of_view.is_some(),
            "Network's field of view",
            "Dims what lies outside the network's input",
        ),
        (
            Switch::Template,
            scene.outlines.is_some(),
            "Template outline",
            "Where the template lies on the scan, to judge the fit (T)",
        ),
    ];
    for (switch, enabled, title, hint) in switches {
        commands.extend(widgets::toggle(ui, enabled, view.is_on(switch), title, hint).map(|_| view.toggle(switch)));
    }
    ui.horizontal(|ui| {
        ui.add_space(22.0);
        for (name, colour) in ["Brain", "Ventricles", "Hippocampi"].into_iter().zip(OUTLINE_COLOURS) {
            ui.label(RichText::new(name).small().color(theme::rgb(colour)));
        }
    });
    ui.separator();
    let clear = Button::new("Clear the rulers").shortcut_text("Delete");
    commands.extend(ui.add_enabled(!view.rulers.is_empty(), clear).clicked().then_some(Command::ClearRulers));
}

fn export(ui: &mut Ui, app: &App, scene: &Scene, dialog: &mut Dialog, commands: &mut Vec<Command>) {
    widgets::menu_page(ui, 236.0);
    let mut offer = |ui: &mut Ui, title: String, saved: Saved, needs_brain: bool| {
        if ui.add_enabled(!needs_brain || scene.solid.is_some(), Button::new(title)).clicked() {
            dialog.ask(ui.ctx(), Wanted::Saved(saved, Arc::downgrade(&scene.session.case)));
        }
    };
    widgets::heading(ui, "A picture, as PNG");
    offer(ui, "The panes on show…".into(), Saved::Still(app.view.layout), false);
    for plane in Plane::ALL {
        offer(ui, format!("{} slice…", plane.title()), Saved::Still(Layout::One(plane)), false);
    }
    offer(ui, "The brain…".into(), Saved::Still(Layout::Brain), true);
    ui.separator();
    widgets::heading(ui, "An animation, as GIF");
    for plane in Plane::ALL {
        offer(ui, format!("{} sweep…", plane.title()), Saved::Animation(Some(plane)), false);
    }
    offer(ui, "A turn of the brain…".into(), Saved::Animation(None), true);
    ui.separator();
    if ui.button("Copy the command line").on_hover_text("It opens this scan again, as it is shown now").clicked()
        && let Some(line) = app.command_line()
    {
        ui.ctx().copy_text(line);
        commands.push(Command::Announce("The command line is on the clipboard".into()));
    }
}

pub fn lightbox(ui: &mut Ui, view: &View, plane: Plane, commands: &mut Vec<Command>) {
    ui.spacing_mut().interact_size.y = 28.0;
    ui.horizontal_centered(|ui| {
        let planes = Plane::ALL.map(|value| Choice {
            value,
            title: value.title(),
            hint: "The plane of the slices",
            enabled: true,
        });
        commands.extend(
            widgets::segments(ui, 222.0, plane, &planes).map(|plane| Command::SetLayout(Layout::Lightbox(plane))),
        );
        let steps = [1, 2, 3, 5].map(|mm| (mm.to_string(), format!("{mm} mm apart")));
        let options = [(String::new(), "The whole brain".into())].into_iter().chain(steps).collect();
        let chosen = view.lightbox_step.map(|mm| mm.to_string()).unwrap_or_default();
        let picked =
            ui.allocate_ui(vec2(196.0, 28.0), |ui| widgets::named_list(ui, "Slices", 38.0, &chosen, options)).inner;
        commands.extend(picked.map(|mm| Command::SetLightboxStep(mm.parse().ok())));
    });
}

/// Gives whether it has been answered.
pub fn ask_about_names(context: &Context, case: &Weak<Case>, dialog: &mut Dialog) -> bool {
    widgets::modal(context, "Should the report say whose scan it is?", 500.0, |ui| {
        ui.label(
            "That would be the file's name and, for DICOM, the patient's name and ID, the study's date and the series.",
        );
        widgets::note(ui, "Either way it carries a fingerprint of the voxels, by which it can be matched to its scan.");
        ui.add_space(8.0);
        let buttons = |ui: &mut Ui| {
            ui.spacing_mut().interact_size.y = 32.0;
            let answers =
                [(Button::new("Leave names out").fill(theme::SELECTED), false), (Button::new("Include names"), true)];
            let answer = answers
                .map(|(button, identifies)| ui.add(button).clicked().then_some(identifies))
                .into_iter()
                .flatten()
                .next();
            answer
                .into_iter()
                .for_each(|identifies| dialog.ask(context, Wanted::Saved(Saved::Report { identifies }, case.clone())));
            ui.button("Cancel").clicked() || answer.is_some()
        };
        ui.horizontal(buttons).inner
    })
}
