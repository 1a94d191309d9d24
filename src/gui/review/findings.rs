//! The heatmap in words: its regions and its clusters.

use eframe::egui::{DragValue, Label, RichText, ScrollArea, Ui};

use crate::app::{Command, Session, View};
use crate::explain::{Clusters, Region};
use crate::gui::theme;
use crate::gui::widgets::{self, Choice, number};

#[derive(Default)]
pub struct Findings {
    shows_clusters: bool,
}

fn rows(ui: &mut Ui, name: &str, count: usize, mut row: impl FnMut(&mut Ui, usize)) {
    ui.spacing_mut().item_spacing.y = 0.0;
    let list = ScrollArea::vertical().id_salt(name).auto_shrink(false).min_scrolled_height(0.0);
    list.show_rows(ui, widgets::ENTRY_HEIGHT, count, |ui, places| places.for_each(|at| row(ui, at)));
}

fn regions(ui: &mut Ui, regions: &[Region], view: &View, session: &Session, commands: &mut Vec<Command>) {
    let words = if regions.is_empty() {
        "No region's mean reaches the threshold."
    } else {
        "By the mean of the map. Click one to go there."
    };
    widgets::note(ui, words);
    rows(ui, "regions", regions.len(), |ui, at| {
        let (region, is_chosen) = (&regions[at], view.region == Some(regions[at].label));
        let hint = format!("{}: mean {}, over {:.1} ml", region.name, number(region.mean.into()), region.volume_ml);
        if widgets::entry(ui, is_chosen, region.name, &number(region.mean.into())).on_hover_text(hint).clicked() {
            let middle =
                session.findings.terrain.ready().and_then(|terrain| terrain.middles[usize::from(region.label)]);
            commands.extend(middle.filter(|_| !is_chosen).map(Command::GoTo));
            commands.push(Command::OutlineRegion((!is_chosen).then_some(region.label)));
        }
    });
}

fn clusters(ui: &mut Ui, clusters: &Clusters, view: &View, commands: &mut Vec<Command>) {
    ui.horizontal(|ui| {
        ui.spacing_mut().button_padding = [6.0, 1.0].into();
        let (label, mut ml) = (widgets::note(ui, "At least"), view.least_cluster_ml);
        let field = ui.add(DragValue::new(&mut ml).range(0.0..=1000.0).speed(0.02).max_decimals(2).suffix(" ml"));
        let is_changed = field.labelled_by(label.id).on_hover_text("Drag it, or click and type").changed();
        commands.extend(is_changed.then_some(Command::SetLeastCluster(ml)));
        widgets::short_note(ui, format!("which leaves out {}", clusters.too_small));
    });
    clusters.listed.is_empty().then(|| widgets::note(ui, "No cluster of that size passes the threshold."));
    rows(ui, "clusters", clusters.listed.len(), |ui, at| {
        let cluster = &clusters.listed[at];
        let figures = format!("{:.1} ml, peak {}", cluster.volume_ml, number(cluster.peak.into()));
        let entry = widgets::entry(ui, false, &format!("{}. {}", at + 1, cluster.region), &figures);
        let hint = format!("Mostly: {}. Click to go to its peak", cluster.region);
        commands.extend(entry.on_hover_text(hint).clicked().then(|| Command::GoTo(cluster.point())));
    });
}

impl Findings {
    pub fn show(&mut self, ui: &mut Ui, view: &View, session: &Session, commands: &mut Vec<Command>) {
        let kinds = [
            (false, "Regions", "The atlas's regions whose mean passes the threshold"),
            (true, "Clusters", "The connected parts of the map that pass the threshold"),
        ];
        let kinds = kinds.map(|(value, title, hint)| Choice { value, title, hint, enabled: true });
        self.shows_clusters =
            widgets::segments(ui, ui.available_width(), self.shows_clusters, &kinds).unwrap_or(self.shows_clusters);
        let findings = &session.findings;
        let (Some(heat), Some(surveyed), Some(tally)) =
            (session.heat.ready(), findings.surveyed.ready(), &findings.tally)
        else {
            let failure = session.heat.failure().or(findings.terrain.failure()).or(findings.surveyed.failure());
            return drop(widgets::note(ui, failure.map_or("Working…".into(), |error| widgets::sentence(ui, error))));
        };
        if let Some(text) = tally.clusters.stray() {
            ui.add(Label::new(RichText::new(text).small().color(theme::CAUTION)));
        }
        match self.shows_clusters {
            true => clusters(ui, &tally.clusters, view, commands),
            false => regions(ui, surveyed.survey.regions(view.tint.threshold * heat.scale), view, session, commands),
        }
    }
}
