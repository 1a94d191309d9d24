//! Whose scan it is, what was repaired in it, what lies over it, and the other scans.

use std::path::Path;
use std::sync::{Arc, Weak};

use eframe::egui::{Button, ComboBox, Label, RichText, ScrollArea, TextEdit, Ui};

use crate::app::{App, Command, Convention, Overlay, Session, View};
use crate::formats::{Orientation, stem};
use crate::gui::dialog::{Dialog, Wanted};
use crate::gui::widgets::{self, fact};
use crate::gui::{presenting, theme};
use crate::pipeline::Case;
use crate::report::Tint;
use crate::simulate::Sample;
use crate::volume::AxisOrder;

#[derive(Default)]
pub struct ScanPanel {
    /// The age as it is being typed, and the scan that it is for.
    age: (String, Weak<Case>),
}

impl ScanPanel {
    pub fn show(
        &mut self,
        ui: &mut Ui,
        app: &App,
        session: &Session,
        dialog: &mut Dialog,
        commands: &mut Vec<Command>,
    ) {
        let scan = &session.case.scan;
        widgets::heading(ui, "Scan");
        let name = Label::new(RichText::new(name_of(app, &scan.path)).font(theme::strong(17.0)))
            .truncate()
            .show_tooltip_when_elided(false);
        ui.add(name).on_hover_text(presenting::private(ui.ctx(), scan.path.to_string_lossy(), presenting::HIDDEN));
        ui.spacing_mut().item_spacing.y = 4.0;
        if let Some(study) = scan.study.as_ref().filter(|_| !app.is_presenting()) {
            fact(ui, "Patient", &study.patient_name);
            fact(ui, "ID", &study.patient_id);
            fact(ui, "Study date", &study.date);
            fact(ui, "Series", &study.series);
        }
        let (matrix, voxel) = scan.size_texts();
        fact(ui, "Matrix", &matrix);
        fact(ui, "Voxel", &voxel);
        self.age(ui, session, commands);
        ui.spacing_mut().item_spacing.y = 7.0;
        ui.horizontal_wrapped(|ui| buttons(ui, session, dialog, commands));
        scan.shown_warnings(!app.is_presenting()).for_each(|warning| widgets::caution(ui, &warning));
        if session.case.choices.prepared {
            widgets::caution(ui, "Taken as prepared: the scan is not registered, and its anatomy is not checked.");
        }
        if session.picture.texture.grid.shape != scan.grid.shape {
            widgets::caution(ui, "The scan is too large for the graphics adapter, and is shown averaged down.");
        }
        if session.as_read.orientation != Orientation::Known {
            orientation(ui, app, session, commands);
        }
        if scan.volume_count() > 1 {
            volumes(ui, session, commands);
        }
        session.overlay.iter().for_each(|own| overlay(ui, own, &app.view, commands));
        if app.scans.len() > 1 {
            widgets::section(ui, "Scans");
            scan_list(ui, app, commands);
        }
    }

    fn age(&mut self, ui: &mut Ui, session: &Session, commands: &mut Vec<Command>) {
        let stated = session.case.scan.study.as_ref().and_then(|study| study.age_years);
        let shown =
            || session.age.or(stated).map(|years| format!("{}", (years * 10.0).round() / 10.0)).unwrap_or_default();
        if self.age.1.as_ptr() != Arc::as_ptr(&session.case) {
            self.age = (shown(), Arc::downgrade(&session.case));
        }
        widgets::row(ui, "Age", widgets::FIELD_HEIGHT, |ui, label| {
            let field =
                ui.add(TextEdit::singleline(&mut self.age.0).desired_width(44.0).char_limit(5)).labelled_by(label.id);
            widgets::note(ui, if session.age.is_none() && stated.is_some() { "from the header" } else { "years" });
            // Passing through the field does not make the header's age one that the user gave; Enter does.
            if field.lost_focus()
                && (self.age.0 != shown() || ui.input(|input| input.key_pressed(eframe::egui::Key::Enter)))
            {
                let typed = self.age.0.trim().replace(',', ".").parse().ok().filter(|years: &f64| years.is_finite());
                commands.push(Command::SetAge(typed));
                self.age.1 = Weak::new();
            }
        });
    }
}

fn orientation(ui: &mut Ui, app: &App, session: &Session, commands: &mut Vec<Command>) {
    widgets::section(ui, "Orientation");
    let (shown, settled) =
        (AxisOrder::of(&session.case.scan.grid), session.case.scan.orientation == Orientation::Known);
    if !settled {
        widgets::note(ui, "If the head is upright in every pane, say where the patient's right is:");
        let radiological = app.view.convention == Convention::Radiological;
        for (title, as_shown) in
            [("On the left of the screen", radiological), ("On the right of the screen", !radiological)]
        {
            if ui.add_sized([ui.available_width(), 28.0], Button::new(title)).clicked() {
                commands.push(Command::SetOrientation(if as_shown { shown } else { shown.mirrored() }));
            }
        }
        widgets::note(ui, "Otherwise, choose the side that each voxel index runs towards:");
    }
    widgets::row(ui, "Axes", widgets::FIELD_HEIGHT, |ui, label| {
        let text = if settled { shown.to_string() } else { "Unknown".into() };
        let list = |ui: &mut Ui| {
            let clicked =
                |order: &AxisOrder| ui.selectable_label(settled && *order == shown, order.to_string()).clicked();
            commands.extend(AxisOrder::all().filter(clicked).map(Command::SetOrientation));
        };
        ComboBox::from_id_salt("axes").selected_text(text).show_ui(ui, list).response.labelled_by(label.id);
    });
}

fn volumes(ui: &mut Ui, session: &Session, commands: &mut Vec<Command>) {
    widgets::section(ui, "Series");
    let (chosen, count) = (session.case.choices.volume, session.case.scan.volume_count());
    let shown = chosen.unwrap_or(0);
    ui.horizontal(|ui| {
        commands
            .extend(ui.add_enabled(shown > 0, Button::new("Back")).clicked().then(|| Command::ChooseVolume(shown - 1)));
        commands.extend(
            ui.add_enabled(shown + 1 < count, Button::new("Next"))
                .clicked()
                .then_some(Command::ChooseVolume(shown + 1)),
        );
        ui.label(format!("{} of {count}", shown + 1));
    });
    if chosen.is_none() && ui.button("Score this volume").clicked() {
        commands.push(Command::ChooseVolume(shown));
    }
}

/// While presenting, a scan is known by its place in the list.
fn name_of(app: &App, path: &Path) -> String {
    if !app.is_presenting() || Sample::of(path).is_some() {
        return stem(path);
    }
    format!("Scan {}", app.scans.iter().position(|known| known == path).unwrap_or(0) + 1)
}

fn buttons(ui: &mut Ui, session: &Session, dialog: &mut Dialog, commands: &mut Vec<Command>) {
    let spaces = [("In this scan's space…", false), ("In MNI space…", true)];
    let menu = ui.menu_button("Overlay", |ui| {
        widgets::menu_page(ui, 180.0);
        for (title, is_in_mni) in spaces {
            let case = Arc::downgrade(&session.case);
            ui.button(title).clicked().then(|| dialog.ask(ui.ctx(), Wanted::Overlay { is_in_mni, case }));
        }
    });
    menu.response.on_hover_text("Lay a NIfTI of your own over the scan: a mask, labels or a map");
    commands.extend((session.picker.is_some() && ui.button("Other series…").clicked()).then_some(Command::ShowSeries));
    if let Some(sample) = Sample::of(&session.case.scan.path)
        && ui.button("Save this sample…").on_hover_text("As a NIfTI file, which can be dropped back in").clicked()
    {
        dialog.ask(ui.ctx(), Wanted::SampleFile(sample));
    }
}

fn overlay(ui: &mut Ui, overlay: &Overlay, view: &View, commands: &mut Vec<Command>) {
    widgets::section(ui, "Your overlay");
    let name = RichText::new(presenting::private(ui.ctx(), stem(&overlay.path), "A file")).font(theme::regular(13.0));
    let button = Button::new(name).right_text("Remove").truncate().min_size([ui.available_width(), 24.0].into());
    commands.extend(ui.add(button).clicked().then_some(Command::SetOverlay(None)));
    let (Some(laid), Tint { threshold, opacity, .. }) = (overlay.laid.ready(), view.overlay_tint) else {
        return match overlay.laid.failure() {
            Some(error) => widgets::caution(ui, &widgets::sentence(ui, error)),
            None if overlay.laid.is_empty() => {
                drop(widgets::note(ui, "It is shown once the scan has been registered."))
            }
            None => drop(widgets::note(ui, "Reading…")),
        };
    };
    commands
        .extend(super::heat::slider(ui, "From", threshold).map(|share| Command::SetOverlayLevels([share, opacity])));
    commands.extend(
        super::heat::slider(ui, "Strength", opacity).map(|share| Command::SetOverlayLevels([threshold, share])),
    );
    super::heat::colour_bar(ui, view.overlay_tint, (laid.scale, laid.is_signed), None);
    laid.warnings.iter().for_each(|warning| widgets::caution(ui, warning));
}

pub fn scan_list(ui: &mut Ui, app: &App, commands: &mut Vec<Command>) {
    const ROW_HEIGHT: f32 = 28.0;
    ui.spacing_mut().item_spacing.y = 2.0;
    ScrollArea::vertical().id_salt("scans").max_height(12.0 * ROW_HEIGHT).show_rows(
        ui,
        ROW_HEIGHT,
        app.scans.len(),
        |ui, rows| {
            for path in &app.scans[rows] {
                let open = app.session.as_ref().is_some_and(|session| session.case.scan.path == *path);
                let button = Button::selectable(open, name_of(app, path))
                    .truncate()
                    .right_text("")
                    .min_size([ui.available_width(), ROW_HEIGHT].into());
                let hint = presenting::private(ui.ctx(), path.to_string_lossy(), presenting::HIDDEN);
                if ui.add(button).on_hover_text(hint).clicked() && !open {
                    commands.push(Command::Open(vec![path.clone()]));
                }
            }
        },
    );
}
