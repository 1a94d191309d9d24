//! The keys, and the sheet that lists them.

use eframe::egui::{Context, Grid, Key, RichText, Ui};

use super::{theme, widgets};
use crate::app::{Command, Frame, Layout, Plane, Switch, View};

type Shortcut = (Key, &'static str, fn(&View) -> Command);

/// Wherever there are panes.
const EVERYWHERE: [Shortcut; 8] = [
    (Key::Space, "Heatmap on and off", |view| view.toggle(Switch::Heatmap)),
    (Key::Num1, "As acquired", |_| Command::SetFrame(Frame::Acquired)),
    (Key::Num2, "Straightened", |_| Command::SetFrame(Frame::Straightened)),
    (Key::Num3, "Network input", |_| Command::SetFrame(Frame::Input)),
    (Key::T, "Template outline", |view| view.toggle(Switch::Template)),
    (Key::X, "Crosshair", |view| view.toggle(Switch::Crosshair)),
    (Key::R, "Reset the view", |_| Command::ResetView),
    (Key::S, "Smooth or nearest", |view| view.toggle(Switch::Smooth)),
];

const IN_REVIEW: [Shortcut; 8] = [
    (Key::H, "Through the hippocampi", |_| Command::ShowHippocampi),
    (Key::L, "Lightbox", lightbox),
    (Key::M, "Ruler", |view| view.toggle(Switch::Ruler)),
    (Key::Delete, "Clear the rulers", |_| Command::ClearRulers),
    (Key::A, "Region outlines", |view| view.toggle(Switch::Regions)),
    (Key::B, "Cut the brain", |view| view.toggle(Switch::Cut)),
    (Key::N, "Next scan", |_| Command::StepScan(1)),
    (Key::P, "Previous scan", |_| Command::StepScan(-1)),
];

const MOUSE: [(&str, &str); 8] = [
    ("Drag", "Move the crosshair; turn the brain"),
    ("Wheel, ↑ ↓", "Page through the slices"),
    ("Page Up, Down", "Ten slices"),
    ("Ctrl+wheel, + −", "Zoom"),
    ("Middle-drag", "Pan; or Ctrl+drag"),
    ("Right-drag", "Contrast; or Shift+drag"),
    ("Double click", "Enlarge a pane; or Enter"),
    ("Click a strip", "Go to that slice"),
];

const OTHERS: [(&str, &str); 8] = [
    ("Ctrl+O", "Open scans"),
    ("Ctrl+P", "Save a report"),
    ("F5", "Presentation mode"),
    ("F1", "This sheet"),
    ("Ctrl + −", "Size of the text"),
    ("N P, → ←", "Cohort: next and previous"),
    ("C", "Cohort: true or predicted class"),
    ("F", "Cohort: flag the subject"),
];

pub fn lightbox(view: &View) -> Command {
    Command::SetLayout(match view.layout {
        Layout::Lightbox(_) => Layout::All,
        Layout::One(plane) => Layout::Lightbox(plane),
        _ => Layout::Lightbox(Plane::Axial),
    })
}

fn pressed(context: &Context, view: &View, shortcuts: &[Shortcut]) -> Vec<Command> {
    let is_free = !context.egui_wants_keyboard_input() && context.memory(|memory| memory.top_modal_layer().is_none());
    let is_meant = |key| is_free && context.input(|input| input.key_pressed(key) && !input.modifiers.command);
    shortcuts.iter().filter(|(key, ..)| is_meant(*key)).map(|(.., command)| command(view)).collect()
}

/// Without the last, which only the main view holds.
pub fn in_cohort(context: &Context, view: &View) -> Vec<Command> {
    pressed(context, view, &EVERYWHERE[..EVERYWHERE.len() - 1])
}

pub fn in_review(context: &Context, view: &View) -> Vec<Command> {
    pressed(context, view, &[EVERYWHERE, IN_REVIEW].concat())
}

/// What a key does in the Review tab.
pub fn meaning(key: Key) -> Option<&'static str> {
    EVERYWHERE.iter().chain(&IN_REVIEW).find(|(own, ..)| *own == key).map(|(_, meaning, _)| *meaning)
}

fn group(ui: &mut Ui, title: &str, rows: [(&str, &str); 8]) {
    widgets::heading(ui, title);
    Grid::new(title).min_col_width(112.0).spacing([8.0, 3.0]).show(ui, |ui| {
        for (input, action) in rows {
            ui.label(RichText::new(input).font(theme::strong(13.0)).color(theme::ACCENT));
            ui.label(RichText::new(action).font(theme::regular(13.0)));
            ui.end_row();
        }
    });
    ui.add_space(8.0);
}

/// Gives whether it was closed.
pub fn sheet(context: &Context) -> bool {
    let named = |shortcuts: [Shortcut; 8]| shortcuts.map(|(key, meaning, _)| (key.name(), meaning));
    widgets::modal(context, "Mouse and keys", 720.0, |ui| {
        ui.columns_const(|[left, right]| {
            group(left, "In the pane under the pointer", MOUSE);
            group(left, "Views", named(EVERYWHERE));
            group(right, "Reading tools", named(IN_REVIEW));
            group(right, "The window", OTHERS);
        });
        cfg!(target_os = "macos").then(|| widgets::note(ui, "Cmd stands for Ctrl."));
        ui.button("Close").clicked()
    })
}
