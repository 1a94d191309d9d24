//! The toolbar's menu of devices.

use eframe::egui::{Button, RichText, Role, Ui, WidgetInfo};

use super::{theme, widgets};
use crate::app::{App, Command};
use crate::hardware::Choice;

pub fn menu(ui: &mut Ui, app: &App, commands: &mut Vec<Command>) {
    let selection = app.device.ready();
    let notes = selection.map_or(&[][..], |selection| &selection.notes);
    let title = selection.map_or("…", |selection| selection.device.kind.title());
    let colour = if notes.is_empty() { theme::MUTED } else { theme::CAUTION };
    let content = |ui: &mut Ui| {
        widgets::menu_page(ui, 270.0);
        widgets::heading(ui, "Where the networks run");
        for choice in Choice::ALL {
            let (name, is_built_in) = match choice {
                Choice::Auto => ("Automatic", true),
                Choice::Named(kind) => (kind.title(), kind.is_built_in()),
            };
            let detail = match selection {
                _ if !is_built_in => format!("needs --features {}", choice.name()),
                Some(selection) if choice == app.device_choice => selection.device.title(),
                _ => String::new(),
            };
            let button = Button::selectable(choice == app.device_choice, name);
            let response = ui.add_enabled(is_built_in, button.shortcut_text(if detail == name { "" } else { &detail }));
            response.widget_info(|| WidgetInfo::labeled(Role::Button, is_built_in, name));
            commands
                .extend((response.clicked() && choice != app.device_choice).then_some(Command::ChooseDevice(choice)));
        }
        notes.iter().for_each(|note| widgets::caution(ui, note));
        if app.trainer.is_running() {
            widgets::note(ui, "The training under way stays on its device until it is stopped and resumed.");
        }
    };
    let response = ui.menu_button(RichText::new(title).font(theme::regular(13.0)).color(colour), content).response;
    response.widget_info(|| WidgetInfo::labeled(Role::Button, true, format!("Device: {title}")));
    response.on_hover_text("Where the networks run");
}
