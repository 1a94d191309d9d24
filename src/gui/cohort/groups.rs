//! The page of group maps.

use std::sync::Arc;

use eframe::egui::{Align, Button, CentralPanel, Label, Layout, Margin, Panel, RichText, ScrollArea, Ui, vec2};

use crate::anatomy::template;
use crate::app::{Command, Desk, DeskCommand, Export, Frame, Readout, Scene};
use crate::evaluate::GroupMap;
use crate::gui::dialog::{Dialog, Wanted};
use crate::gui::panes::Panes;
use crate::gui::review::heat;
use crate::gui::{presenting, theme, widgets};

/// A title holds the search that chose the group, which may be for a name.
fn title(ui: &Ui, group: &GroupMap, index: usize) -> String {
    presenting::private(ui.ctx(), &group.title, &format!("Group {}", index + 1))
}

fn making(ui: &mut Ui, desk: &Desk, asked: &mut Vec<DeskCommand>) {
    let size = vec2(ui.available_width(), 28.0);
    if let Some(stage) = desk.groups.making() {
        asked.extend(ui.add_sized(size, Button::new("Cancel")).clicked().then_some(DeskCommand::CancelGroup));
        return widgets::progress(ui, Some(stage));
    }
    let is_clicked = ui.add_sized(size, Button::new("Map those listed").fill(theme::SELECTED)).clicked();
    asked.extend(is_clicked.then_some(DeskCommand::MakeGroup));
    widgets::note(
        ui,
        format!(
            "The mean in MNI space of: {}. Search, or click the matrix, to choose whom.",
            presenting::private(ui.ctx(), desk.listing.title(), "those listed")
        ),
    );
}

fn chosen(ui: &mut Ui, desk: &Desk, group: &GroupMap, dialog: &mut Dialog, asked: &mut Vec<DeskCommand>) {
    let option = |(index, map): (usize, &Arc<GroupMap>)| {
        (index.to_string(), format!("{}  ·  {}", title(ui, map, index), map.request.method.title()))
    };
    let options: Vec<_> = desk.groups.maps.iter().enumerate().map(option).collect();
    let index = |value: Option<String>| value.and_then(|value| value.parse().ok());
    asked.extend(
        index(widgets::list(ui, "Map", &desk.groups.chosen.to_string(), options.clone())).map(DeskCommand::ShowGroup),
    );
    let others: Vec<_> = options
        .into_iter()
        .zip(&desk.groups.maps)
        .enumerate()
        .filter(|(at, (_, map))| *at != desk.groups.chosen && map.request.method == group.request.method)
        .map(|(_, (option, _))| option)
        .collect();
    ui.add_enabled_ui(!others.is_empty(), |ui| {
        asked.extend(index(widgets::list(ui, "Subtract", "Another map…", others)).map(DeskCommand::SubtractGroup))
    });
    widgets::note(ui, &group.about);
    ui.horizontal(|ui| {
        widgets::heading(ui, "Regions");
        ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
            let save = ui.button("Save…").on_hover_text("As NIfTI, with the regions and a figure beside it");
            save.clicked().then(|| dialog.ask(ui.ctx(), Wanted::Export(Export::Group)));
        });
    });
    ui.spacing_mut().item_spacing.y = 0.0;
    ScrollArea::vertical().id_salt("regions").auto_shrink(false).show_rows(
        ui,
        widgets::ENTRY_HEIGHT,
        group.regions.len(),
        |ui, places| {
            for region in &group.regions[places] {
                let is_clicked = widgets::entry(ui, false, region.name, &widgets::number(region.mean.into())).clicked();
                let place = is_clicked.then(|| template::region_middle(region.label)).flatten();
                asked.extend(place.map(|point| DeskCommand::LookAtGroup(Command::MoveCrosshair(point).into())));
            }
        },
    );
}

pub fn show(
    ui: &mut Ui,
    desk: &Desk,
    panes: &mut Panes,
    dialog: &mut Dialog,
    asked: &mut Vec<DeskCommand>,
) -> Option<Readout> {
    let (groups, frame, mut commands) =
        (&desk.groups, theme::side_panel().inner_margin(Margin::symmetric(16, 12)), Vec::new());
    let session = groups.session.ready();
    Panel::bottom("group").exact_size(142.0).resizable(false).frame(frame).show(ui, |ui| {
        ui.spacing_mut().item_spacing.x = 18.0;
        ui.columns_const(|[left, middle, right]| {
            [&mut *left, &mut *right].into_iter().for_each(|ui| ui.spacing_mut().item_spacing.x = 8.0);
            super::subject::kind(left, desk, asked);
            middle.vertical(|ui| making(ui, desk, asked));
            heat::levels(right, &groups.view, session, |_| "On its own scale".into(), &mut commands);
        });
    });
    if let Some(group) = groups.shown() {
        Panel::right("regions")
            .exact_size(290.0)
            .resizable(false)
            .frame(frame)
            .show(ui, |ui| chosen(ui, desk, &group, dialog, asked));
    }
    let slices = |ui: &mut Ui| {
        let Some((scene, group)) = session.and_then(|session| Scene::new(session, Frame::Acquired)).zip(groups.shown())
        else {
            let words = if groups.making().is_some() || !groups.maps.is_empty() {
                "Working…"
            } else {
                "List some subjects, and map them to see what their results rest on."
            };
            widgets::waiting(ui, ui.max_rect(), groups.session.failure(), words);
            return None;
        };
        Panel::top("group's name").exact_size(32.0).frame(theme::bar()).show(ui, |ui| {
            ui.horizontal_centered(|ui| {
                ui.add(Label::new(RichText::new(title(ui, &group, groups.chosen)).font(theme::strong(15.0))).truncate())
            });
        });
        CentralPanel::no_frame().show(ui, |ui| panes.show(ui, &groups.view, &scene, &mut commands));
        Some(scene.readout(panes.hovered.unwrap_or(groups.view.crosshair)))
    };
    let readout = CentralPanel::no_frame().frame(theme::canvas()).show(ui, slices).inner;
    asked.extend(commands.into_iter().map(|command| DeskCommand::LookAtGroup(command.into())));
    readout
}
