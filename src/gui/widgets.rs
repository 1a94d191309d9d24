//! Small pieces that the panels share.

use eframe::egui::{
    Align, Button, Color32, ComboBox, Context, Grid, Id, Label, Layout, Margin, Modal, ProgressBar, Rect, Response,
    RichText, ScrollArea, TextEdit, Ui, vec2,
};

use super::{presenting, theme};
use crate::base::Error;
use crate::cohort::{Cohort, Role};
pub use crate::report::number;

/// The heights of a row of text, and of one with a field or a list in it.
pub const LINE_HEIGHT: f32 = 20.0;
pub const FIELD_HEIGHT: f32 = 28.0;
pub const ENTRY_HEIGHT: f32 = 24.0;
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

pub fn named_list(ui: &mut Ui, name: &str, width: f32, chosen: &str, options: Vec<(String, String)>) -> Option<String> {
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
    let is_path = text.contains(['/', '\\']);
    let edit = TextEdit::singleline(&mut text).id(id).hint_text(hint).margin(Margin::symmetric(8, 5));
    let response = ui
        .add(edit.password(presenting::is_on(ui.ctx()) && is_path).desired_width(ui.available_width()))
        .labelled_by(label.id);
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

/// A checkbox. Gives its new state when it is clicked.
pub fn toggle(ui: &mut Ui, enabled: bool, mut checked: bool, title: &str, hint: &str) -> Option<bool> {
    ui.add_enabled(enabled, eframe::egui::Checkbox::new(&mut checked, title))
        .on_hover_text(hint)
        .changed()
        .then_some(checked)
}

/// A titled box as wide as there is room for.
pub fn card<R>(ui: &mut Ui, title: &str, content: impl FnOnce(&mut Ui) -> R) -> R {
    let filled = |ui: &mut Ui| {
        ui.set_width(ui.available_width());
        heading(ui, title);
        content(ui)
    };
    let inner = theme::card(theme::PANEL).inner_margin(14).show(ui, |ui| ui.vertical(filled).inner).inner;
    ui.add_space(5.0);
    inner
}

/// The first row is the header.
pub fn table(ui: &mut Ui, name: &str, rows: &[Vec<String>]) {
    ScrollArea::horizontal().id_salt(name).show(ui, |ui| {
        Grid::new(name).spacing([28.0, 4.0]).show(ui, |ui| {
            for (index, row) in rows.iter().enumerate() {
                row.iter().for_each(|cell| drop(if index == 0 { note(ui, cell) } else { ui.label(cell) }));
                ui.end_row();
            }
        });
    });
}

/// An error as a sentence. Only the reasons to withhold a scan are sure to name no file and no subject.
pub fn sentence(ui: &Ui, error: &Error) -> String {
    if presenting::is_on(ui.ctx()) && !matches!(error, Error::Withheld(_)) {
        return presenting::HIDDEN_FAILURE.into();
    }
    let (text, names_a_file) = (error.to_string(), matches!(error, Error::File { .. }));
    let is_a_word = text.split(' ').next().is_some_and(|first| first.chars().all(|letter| letter.is_ascii_lowercase()));
    let start = usize::from(is_a_word && !names_a_file && !text.is_empty());
    format!("{}{}.", text[..start].to_uppercase(), text[start..].trim_end_matches('.'))
}

/// A note of one line, cut short to fit.
pub fn short_note(ui: &mut Ui, text: impl Into<String>) -> Response {
    ui.add(Label::new(RichText::new(text).small().color(theme::MUTED)).truncate())
}

pub fn centred_note(ui: &mut Ui, rect: Rect, text: &str) {
    ui.place(rect.shrink(24.0), Label::new(RichText::new(text).color(theme::MUTED)).wrap());
}

/// In place of what is not there yet, or has failed.
pub fn waiting(ui: &mut Ui, rect: Rect, failure: Option<&Error>, otherwise: &str) {
    centred_note(ui, rect, &failure.map_or(otherwise.into(), |error| sentence(ui, error)));
}

pub fn progress(ui: &mut Ui, activity: Option<(&str, f32)>) {
    if let Some((stage, fraction)) = activity {
        ui.add(ProgressBar::new(fraction).desired_height(5.0).fill(theme::ACCENT));
        note(ui, stage);
    }
}

/// A line of a list that can be clicked, with a value at its end.
pub fn entry(ui: &mut Ui, is_chosen: bool, name: &str, value: &str) -> Response {
    let (name, value) =
        (RichText::new(name).font(theme::regular(13.0)), RichText::new(value).small().color(theme::MUTED));
    let button = Button::selectable(is_chosen, name)
        .truncate()
        .right_text(value)
        .min_size(vec2(ui.available_width(), ENTRY_HEIGHT));
    ui.scope(|ui| {
        ui.spacing_mut().button_padding = vec2(6.0, 2.0);
        ui.add(button)
    })
    .inner
}

/// A titled box over the rest of the window. Gives whether `content`, Escape or a click beside it has closed it.
pub fn modal(context: &Context, title: &str, width: f32, content: impl FnOnce(&mut Ui) -> bool) -> bool {
    let frame = theme::card(theme::PANEL).inner_margin(22).stroke((1.0, theme::LINE));
    let modal = Modal::new(Id::unique(title)).frame(frame).backdrop_color(theme::VEIL).show(context, |ui| {
        ui.set_width(width);
        ui.heading(title);
        ui.add_space(4.0);
        content(ui)
    });
    modal.inner || modal.should_close()
}

/// The spacing of a menu that holds more than a few lines.
pub fn menu_page(ui: &mut Ui, width: f32) {
    ui.set_width(width);
    let spacing = ui.spacing_mut();
    (spacing.button_padding, spacing.item_spacing.y, spacing.interact_size.y) = (vec2(8.0, 4.0), 4.0, 24.0);
}

/// Which column has each role. Gives one that was changed.
pub fn column_roles(ui: &mut Ui, cohort: &Cohort) -> Option<(Role, String)> {
    if cohort.columns.is_empty() {
        note(ui, "There is no table.");
        return None;
    }
    let changed = |role| {
        let options = [(String::new(), "None".into())]
            .into_iter()
            .chain(cohort.columns.iter().map(|name| (name.clone(), name.clone())));
        Some((
            role,
            list(ui, &format!("{role:?}"), cohort.roles.get(&role).map_or("", String::as_str), options.collect())?,
        ))
    };
    Role::ALL.map(changed).into_iter().flatten().next()
}
