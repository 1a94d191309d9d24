//! Presentation mode: what it hides, the size of the text, and the keys that it shows.

use std::time::Duration;

use eframe::egui::{Align2, Area, Context, Event, Id, Key, KeyboardShortcut, Order, RichText, vec2};

use super::theme;
use crate::app::{App, Tab};

pub const HIDDEN: &str = "Hidden while presenting";
pub const HIDDEN_FAILURE: &str = "The cause is hidden while presenting. Press F5 to see it.";

fn id() -> Id {
    Id::unique("presenting")
}

pub fn is_on(context: &Context) -> bool {
    context.data(|data| data.get_temp(id())).unwrap_or(false)
}

/// Text that may hold a name, an ID or a path, or else what stands in for it.
pub fn private(context: &Context, text: impl Into<String>, instead: &str) -> String {
    if is_on(context) { instead.into() } else { text.into() }
}

/// The factor that the user chose, or that suits the screen.
pub fn text_size(context: &Context, app: &App) -> f32 {
    let screen =
        context.input(|input| input.viewport().monitor_size).map_or(0.0, |size| size.y * context.zoom_factor());
    app.memory.settings.text_size.unwrap_or(if screen > 2000.0 {
        2.0
    } else if screen > 1400.0 {
        1.25
    } else {
        1.0
    })
}

/// To be called before anything is drawn. The text is never so large that the panels would not fit.
pub fn begin_frame(context: &Context, app: &App) {
    context.data_mut(|data| data.insert_temp(id(), app.is_presenting()));
    let room = context.content_rect().size() * context.zoom_factor() / theme::LEAST_SIZE;
    let most = ((20.0 * room.min_elem() + 0.05).floor() / 20.0).max(1.0);
    let factor = (text_size(context, app) * if app.is_presenting() { 1.35 } else { 1.0 }).min(most);
    if (factor - context.zoom_factor()).abs() > 0.01 {
        context.set_zoom_factor(factor);
    }
}

/// The key that was last pressed, and when.
#[derive(Default)]
pub struct PressedKey(Option<(String, f64)>);

impl PressedKey {
    pub fn show(&mut self, context: &Context, app: &App) {
        const SECONDS: f64 = 1.6;
        let now = context.input(|input| input.time);
        // What is typed into a field may be a name.
        let events = (app.is_presenting() && !context.text_edit_focused())
            .then(|| context.input(|input| input.raw.events.clone()));
        for event in events.into_iter().flatten() {
            if let Event::Key { key, pressed: true, modifiers, .. } = event
                && !matches!(key, Key::ShiftLeft | Key::ShiftRight | Key::ControlLeft | Key::ControlRight)
            {
                let meaning = super::keys::meaning(key).filter(|_| app.tab == Tab::Review && !modifiers.command);
                let name = context.format_shortcut(&KeyboardShortcut::new(modifiers, key));
                self.0 = Some((meaning.map_or(name.clone(), |meaning| format!("{name}  ·  {meaning}")), now));
            }
        }
        self.0.take_if(|(_, since)| now - *since > SECONDS || !app.is_presenting());
        let Some((text, since)) = &self.0 else { return };
        context.request_repaint_after(Duration::from_secs_f64(SECONDS + since - now + 0.05));
        let area = Area::new(Id::unique("pressed key")).order(Order::Tooltip).interactable(false).fade_in(false);
        area.anchor(Align2::CENTER_BOTTOM, vec2(0.0, -theme::STATUS_HEIGHT - 22.0)).show(context, |ui| {
            ui.style_mut().wrap_mode = Some(eframe::egui::TextWrapMode::Extend);
            let cap = theme::card(theme::RAISED).inner_margin(vec2(16.0, 9.0)).stroke((1.0, theme::FAINT));
            cap.show(ui, |ui| ui.label(RichText::new(text).font(theme::strong(20.0))));
        });
    }
}
