//! The left panel: whose scan it is, what was repaired in it, and how it is shown.

use std::sync::{Arc, Weak};

use eframe::egui::{Button, ComboBox, Label, RichText, ScrollArea, TextEdit, Ui};

use super::dialog::{Dialog, Wanted};
use super::theme;
use super::widgets::{self, Choice, fact};
use crate::app::{App, Command, Convention, Session};
use crate::formats::{Orientation, stem};
use crate::pipeline::Case;
use crate::report::OUTLINE_COLOURS;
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
        let name = Label::new(RichText::new(stem(&scan.path)).font(theme::strong(17.0)))
            .truncate()
            .show_tooltip_when_elided(false);
        ui.add(name).on_hover_text(scan.path.display().to_string());
        if let Some(study) = &scan.study {
            fact(ui, "Patient", &study.patient_name);
            fact(ui, "ID", &study.patient_id);
            fact(ui, "Study date", &study.date);
            fact(ui, "Series", &study.series);
        }
        let ([i, j, k], [x, y, z]) =
            (scan.grid.shape, scan.grid.spacing().map(|size| widgets::number((size * 100.0).round() / 100.0)));
        let trimmed =
            [x, y, z].map(|size| if size.contains('.') { size.trim_end_matches('0').to_owned() } else { size });
        fact(ui, "Matrix", &format!("{i} × {j} × {k}"));
        fact(ui, "Voxel", &format!("{} mm", trimmed.join(" × ")));
        self.age(ui, session, commands);
        if session.picker.is_some() && ui.button("Other series…").clicked() {
            commands.push(Command::ShowSeries);
        }
        if let Some(sample) = Sample::of(&scan.path)
            && ui.button("Save this sample…").on_hover_text("As a NIfTI file, which can be dropped back in").clicked()
        {
            dialog.ask(ui.ctx(), Wanted::SampleFile(sample));
        }
        scan.warnings.iter().for_each(|warning| widgets::caution(ui, warning));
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
        display(ui, app, session, commands);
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

fn display(ui: &mut Ui, app: &App, session: &Session, commands: &mut Vec<Command>) {
    widgets::section(ui, "Display");
    let conventions = [
        (Convention::Radiological, "Radiological", "The patient's right is on the left of the screen"),
        (Convention::Neurological, "Neurological", "The patient's right is on the right of the screen"),
    ];
    let choices = conventions.map(|(value, title, hint)| Choice { value, title, hint, enabled: true });
    commands
        .extend(widgets::segments(ui, ui.available_width(), app.view.convention, &choices).map(Command::SetConvention));
    let scored = session.scored.ready().is_some();
    let outlined = scored || session.located.ready().is_some();
    let outline = widgets::toggle(
        ui,
        outlined,
        app.view.shows_outline,
        "Template outline",
        "Where the template lies on the scan, to judge the fit (T)",
    );
    commands.extend(outline.map(Command::ShowOutline));
    if outlined && app.view.shows_outline {
        ui.horizontal_wrapped(|ui| {
            for (name, colour) in ["Brain", "Ventricles", "Hippocampi"].into_iter().zip(OUTLINE_COLOURS) {
                ui.label(RichText::new(name).small().color(theme::rgb(colour)));
            }
        });
    }
    let marked = widgets::toggle(
        ui,
        scored,
        app.view.shows_field_of_view,
        "Network's field of view",
        "Dims what lies outside the network's input",
    );
    commands.extend(marked.map(Command::ShowFieldOfView));
    commands.extend(
        ui.button("Reset view")
            .on_hover_text("Zoom, pan and brightness as they were at first (R)")
            .clicked()
            .then_some(Command::ResetView),
    );
    ui.add_space(4.0);
    ui.collapsing(RichText::new("Mouse and keys").color(theme::MUTED), |ui| {
        let controls = [
            ("Drag", "Crosshair"),
            ("Wheel, ↑ ↓", "Page"),
            ("Ctrl+wheel", "Zoom"),
            ("Middle-drag", "Pan"),
            ("Right-drag", "Window"),
            ("Double click", "Enlarge"),
            ("Space", "Heatmap"),
        ];
        for (input, action) in controls {
            ui.columns_const(|[left, right]| drop((widgets::note(left, input), right.small(action))));
        }
    });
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
                let button = Button::selectable(open, stem(path))
                    .truncate()
                    .right_text("")
                    .min_size([ui.available_width(), ROW_HEIGHT].into());
                if ui.add(button).on_hover_text(path.display().to_string()).clicked() && !open {
                    commands.push(Command::Open(vec![path.clone()]));
                }
            }
        },
    );
}
