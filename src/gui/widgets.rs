//! Small pieces that the panels share.

use eframe::egui::{Align, Button, Color32, ComboBox, Label, Layout, Margin, Response, RichText, TextEdit, Ui, vec2};

use super::theme;

/// The heights of a row of text, and of one with a field or a list in it.
pub const LINE_HEIGHT: f32 = 20.0;
pub const FIELD_HEIGHT: f32 = 28.0;
const NAME_WIDTH: f32 = 72.0;

pub fn heading(ui: &mut Ui, text: &str) {
    ui.label(
        RichText::new(text.to_uppercase()).font(theme::strong(11.5)).color(theme::MUTED).extra_letter_spacing(0.8),
    );
}

pub fn section(ui: &mut Ui, text: &str) {
    ui.add_space(14.0);
    heading(ui, text);
}

pub fn note(ui: &mut Ui, text: impl Into<String>) -> Response {
    ui.label(RichText::new(text).small().color(theme::MUTED))
}

pub fn callout(ui: &mut Ui, text: &str, colour: Color32, fill: Color32) {
    theme::card(fill).show(ui, |ui| {
        ui.set_width(ui.available_width());
        ui.label(RichText::new(text).font(theme::regular(13.0)).color(colour));
    });
}

pub fn caution(ui: &mut Ui, text: &str) {
    callout(ui, text, theme::CAUTION, theme::CAUTION_FILL);
}

fn named_row<R>(ui: &mut Ui, name: &str, size: [f32; 2], content: impl FnOnce(&mut Ui, Response) -> R) -> R {
    let name = |ui: &mut Ui| {
        ui.set_min_size(size.into());
        ui.add(Label::new(RichText::new(name).font(theme::regular(13.0)).color(theme::MUTED)).truncate())
    };
    let row = |ui: &mut Ui| {
        let label = ui.allocate_ui_with_layout(size.into(), Layout::left_to_right(Align::Center), name).inner;
        content(ui, label)
    };
    ui.horizontal(row).inner
}

/// A name in a column of its own, and whatever `content` adds beside it.
pub fn row<R>(ui: &mut Ui, name: &str, height: f32, content: impl FnOnce(&mut Ui, Response) -> R) -> R {
    named_row(ui, name, [NAME_WIDTH, height], content)
}

fn named_list(ui: &mut Ui, name: &str, width: f32, chosen: &str, options: Vec<(String, String)>) -> Option<String> {
    named_row(ui, name, [width, FIELD_HEIGHT], |ui, label| {
        let shown = options.iter().find(|(value, _)| value == chosen).map_or(chosen, |(_, title)| title).to_owned();
        let entries = |ui: &mut Ui| {
            ui.style_mut().wrap_mode = Some(eframe::egui::TextWrapMode::Extend);
            let clicked =
                options.into_iter().filter(|(value, title)| ui.selectable_label(value == chosen, title).clicked());
            clicked.fold(None, |_, (value, _)| Some(value))
        };
        let list =
            ComboBox::from_id_salt(name).selected_text(shown).width(ui.available_width()).height(480.0).truncate();
        let shown = list.show_ui(ui, entries);
        shown.response.labelled_by(label.id);
        shown.inner.flatten().filter(|value| value != chosen)
    })
}

/// A row with a list of values and their titles. Gives another value that was picked.
pub fn list(ui: &mut Ui, name: &str, chosen: &str, options: Vec<(String, String)>) -> Option<String> {
    named_list(ui, name, NAME_WIDTH, chosen, options)
}

/// The same for a name that is the user's, and may be long.
pub fn wide_list(ui: &mut Ui, name: &str, chosen: &str, options: Vec<(String, String)>) -> Option<String> {
    named_list(ui, name, 0.4 * ui.available_width(), chosen, options)
}

/// A line of text. Gives it once the user has changed it and left, or pressed Enter.
pub fn field(ui: &mut Ui, label: &Response, current: &str, hint: &str) -> Option<String> {
    let id = label.id.with("field");
    let mut text = ui.data(|data| data.get_temp::<String>(id)).unwrap_or_else(|| current.into());
    let edit = TextEdit::singleline(&mut text).id(id).hint_text(hint).margin(Margin::symmetric(8, 5));
    let response = ui.add(edit.desired_width(ui.available_width())).labelled_by(label.id);
    let is_editing = response.has_focus();
    ui.data_mut(|data| if is_editing { _ = data.insert_temp(id, text.clone()) } else { data.remove::<String>(id) });
    (response.lost_focus() && text.trim() != current).then(|| text.trim().into())
}

/// Large figures side by side, each under its name.
pub fn figures(ui: &mut Ui, figures: &[(&str, String)]) {
    ui.columns(figures.len(), |columns| {
        for (ui, (name, value)) in columns.iter_mut().zip(figures) {
            ui.spacing_mut().item_spacing.y = 1.0;
            let label = note(ui, *name);
            ui.add(Label::new(RichText::new(value).font(theme::strong(19.0))).truncate()).labelled_by(label.id);
        }
    });
}

pub fn fact(ui: &mut Ui, name: &str, value: &str) {
    if !value.is_empty() {
        row(ui, name, LINE_HEIGHT, |ui, _| {
            ui.add(Label::new(RichText::new(value).font(theme::regular(13.0))).truncate())
        });
    }
}

pub struct Choice<'a, T> {
    pub value: T,
    pub title: &'a str,
    pub hint: &'a str,
    pub enabled: bool,
}

/// Buttons of one width side by side, of which one is chosen. Gives the value of another that was clicked.
pub fn segments<T: PartialEq + Copy>(ui: &mut Ui, width: f32, chosen: T, choices: &[Choice<T>]) -> Option<T> {
    const GAP: f32 = 2.0;
    let size = vec2((width + GAP) / choices.len() as f32 - GAP, 28.0);
    let buttons = |ui: &mut Ui| {
        ui.spacing_mut().item_spacing.x = GAP;
        ui.spacing_mut().button_padding.x = 2.0;
        let clicked = |choice: &&Choice<T>| {
            let button = Button::new(choice.title).selected(choice.value == chosen);
            let response = ui.add_enabled_ui(choice.enabled, |ui| ui.add_sized(size, button)).inner;
            response.on_hover_text(choice.hint).on_disabled_hover_text(choice.hint).clicked()
        };
        choices.iter().filter(clicked).fold(None, |_, choice| Some(choice.value))
    };
    ui.allocate_ui_with_layout(vec2(width, size.y), Layout::left_to_right(Align::Center), buttons)
        .inner
        .filter(|value| *value != chosen)
}

/// About three significant digits, without an exponent unless the number is extreme.
pub fn number(value: f64) -> String {
    match value.abs() {
        size if !size.is_finite() || (value.fract() == 0.0 && size < 1e7) => format!("{value}"),
        size if !(1e-3..1e7).contains(&size) => format!("{value:.1e}"),
        size => format!("{value:.*}", (2.0 - size.log10().floor()).max(0.0) as usize),
    }
}

/// A checkbox. Gives its new state when it is clicked.
pub fn toggle(ui: &mut Ui, enabled: bool, mut checked: bool, title: &str, hint: &str) -> Option<bool> {
    ui.add_enabled(enabled, eframe::egui::Checkbox::new(&mut checked, title))
        .on_hover_text(hint)
        .changed()
        .then_some(checked)
}
