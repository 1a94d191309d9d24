//! The settings of a training, and the buttons that run it.

use std::path::Path;

use eframe::egui::{Align, Button, Layout, RichText, Ui, vec2};
use toml::Value;

use crate::app::{Slot, TrainCommand, Trainer};
use crate::cohort::Task;
use crate::gui::dialog::{Dialog, Wanted};
use crate::gui::{presenting, theme, widgets};
use crate::models::Variation;
use crate::ops::DeviceKind;
use crate::train::{PRESETS, Precision, STUDIES, Settings};

/// Settings that have a control of their own here or beside the cohort. Any other is listed as it was typed.
const SHOWN: [&str; 15] = [
    "preset",
    "data.cohort",
    "data.scans",
    "data.task",
    "data.prepared",
    "data.baseline_only",
    "data.columns",
    "data.labels",
    "split.folds",
    "network.arch",
    "network.width",
    "training.batch_size",
    "training.epochs",
    "training.max_steps",
    "training.learning_rate",
];

fn change(name: &str, value: Option<impl Into<Value>>) -> TrainCommand {
    TrainCommand::Change(name.into(), value.map(Into::into))
}

/// A path that can be typed or browsed to.
fn path_row(
    ui: &mut Ui,
    name: &str,
    path: &Path,
    hint: &str,
    dialog: &mut Dialog,
    wanted: &[(&str, Wanted)],
) -> Option<String> {
    widgets::row(ui, name, widgets::FIELD_HEIGHT, |ui, label| {
        let row = |ui: &mut Ui| {
            match wanted {
                [(title, only)] => {
                    if ui.button("…").on_hover_text(*title).clicked() {
                        dialog.ask(ui.ctx(), only.clone());
                    }
                }
                _ => drop(ui.menu_button("…", |ui| {
                    let clicked: Vec<_> = wanted.iter().filter(|(title, _)| ui.button(*title).clicked()).collect();
                    clicked.into_iter().for_each(|(_, wanted)| dialog.ask(ui.ctx(), wanted.clone()));
                })),
            }
            if presenting::is_on(ui.ctx()) && !path.as_os_str().is_empty() {
                widgets::short_note(ui, presenting::HIDDEN);
                return None;
            }
            widgets::field(ui, &label, &path.to_string_lossy(), hint)
        };
        ui.with_layout(Layout::right_to_left(Align::Center), row).inner
    })
}

fn text_row(ui: &mut Ui, name: &str, current: &str, hint: &str) -> Option<String> {
    widgets::row(ui, name, widgets::FIELD_HEIGHT, |ui, label| widgets::field(ui, &label, current, hint))
}

fn cohort(
    ui: &mut Ui,
    trainer: &Trainer,
    settings: Option<&Settings>,
    dialog: &mut Dialog,
    asked: &mut Vec<TrainCommand>,
) {
    let (request, data) = (&trainer.request, settings.map(|settings| &settings.data));
    let path = |name: &str| request.get(name).and_then(Value::as_str).map(Path::new);
    widgets::heading(ui, "Cohort");
    let current = path("data.cohort").or(data.map(|data| data.cohort.as_path())).unwrap_or(Path::new(""));
    let kinds = [("Label table…", Wanted::CohortTable), ("Folder…", Wanted::CohortFolder)];
    let typed = path_row(ui, "Labels", current, "A table or a folder", dialog, &kinds);
    asked.extend(typed.map(|text| TrainCommand::SetCohort(text.into())));
    let current = path("data.scans").or(data.and_then(|data| data.scans.as_deref())).unwrap_or(Path::new(""));
    let typed = path_row(
        ui,
        "Scans",
        current,
        "Beside the table",
        dialog,
        &[("Choose the folder of scans", Wanted::ScanFolder)],
    );
    asked.extend(typed.map(|text| change("data.scans", Some(text).filter(|text| !text.is_empty()))));

    let task = request.get("data.task").and_then(Value::as_str).or(data.and_then(|data| data.task.as_deref()));
    let tasks = [("", "Every label in the table")]
        .into_iter()
        .chain(Task::USUAL)
        .map(|(name, title)| (name.into(), title.into()));
    let chosen = widgets::list(ui, "Task", task.unwrap_or_default(), tasks.collect());
    asked.extend(chosen.map(|task| change("data.task", Some(task).filter(|task| !task.is_empty()))));
    let folds = [(1, "One split".into()), (5, "5 folds".into()), (10, "10 folds".into())]
        .map(|(count, title)| (count.to_string(), title));
    let chosen =
        widgets::list(ui, "Split", &settings.map_or(1, |settings| settings.split.folds).to_string(), folds.into());
    asked.extend(chosen.map(|count| change("split.folds", count.parse::<i64>().ok())));
    asked.extend(text_row(ui, "Filter", "", "Such as COLPROT=ADNI1").map(TrainCommand::Filter));
    let switches = [
        (
            "data.baseline_only",
            data.map(|data| data.baseline_only),
            "Baseline only",
            "Keep only each subject's first visit",
        ),
        (
            "data.prepared",
            data.map(|data| data.prepared),
            "Already prepared",
            "The scans are on the recipe's grid: only scale and crop them",
        ),
    ];
    ui.horizontal(|ui| {
        for (name, current, title, hint) in switches {
            let current = request.get(name).and_then(Value::as_bool).or(current).unwrap_or(false);
            asked.extend(widgets::toggle(ui, true, current, title, hint).map(|on| change(name, Some(on))));
        }
    });
}

fn network(
    ui: &mut Ui,
    trainer: &Trainer,
    settings: Option<&Settings>,
    dialog: &mut Dialog,
    asked: &mut Vec<TrainCommand>,
) {
    const FILE: &str = "Config file…";
    let request = &trainer.request;
    widgets::section(ui, "Training");
    let about = |text: &str| text.lines().next().unwrap_or_default().trim_start_matches("# ").to_owned();
    let presets = PRESETS.into_iter().map(|(name, about)| (name.into(), format!("{name}  ·  {about}")));
    let options =
        presets.chain(STUDIES.map(|(name, text)| (name.into(), about(text)))).chain([(FILE.into(), FILE.into())]);
    let preset = request.get("preset").and_then(Value::as_str).or(settings.map(|settings| settings.preset.as_str()));
    let current = request.config.as_ref().map_or(preset.unwrap_or_default().into(), |config| {
        presenting::private(ui.ctx(), config.to_string_lossy(), "A config")
    });
    match widgets::list(ui, "Preset", &current, options.collect()) {
        Some(name) if name == FILE => dialog.ask(ui.ctx(), Wanted::Config),
        Some(name) if PRESETS.iter().any(|(preset, _)| *preset == name) => asked.push(TrainCommand::UsePreset(name)),
        chosen => asked.extend(chosen.map(|name| TrainCommand::UseConfig(name.into()))),
    }
    // A sweep has no one value to show.
    let settings = settings.filter(|_| trainer.setup.run.as_ref().is_some_and(|run| !run.sweeps()));
    let arch =
        request.get("network.arch").and_then(Value::as_str).or(settings.map(|settings| settings.network.arch.as_str()));
    let chosen = widgets::list(
        ui,
        "Network",
        arch.unwrap_or("As in the config"),
        Variation::NAMES.map(|name| (name.into(), name.into())).into(),
    );
    asked.extend(chosen.map(|arch| change("network.arch", Some(arch))));

    let training = settings.map(|settings| &settings.training);
    let numbers = [
        ("Width", "network.width", settings.and_then(|settings| settings.network.width).map(|width| width.to_string())),
        ("Batch", "training.batch_size", training.map(|training| training.batch_size.to_string())),
        ("Epochs", "training.epochs", training.map(|training| training.epochs.to_string())),
        (
            "Step limit",
            "training.max_steps",
            training.map(|training| training.max_steps.map_or("None".into(), |steps| steps.to_string())),
        ),
        ("Rate", "training.learning_rate", training.map(|training| training.learning_rate.to_string())),
    ];
    let mut number = |ui: &mut Ui, (title, name, usual): &(&str, &str, Option<String>)| {
        let own =
            request.get(name).map(|value| value.as_str().map_or(value.to_string(), String::from)).unwrap_or_default();
        asked.extend(text_row(ui, title, &own, usual.as_deref().unwrap_or_default()).map(
            |text| match text.is_empty() {
                true => change(name, None::<Value>),
                false => TrainCommand::Assign(format!("{name}={text}")),
            },
        ));
    };
    for pair in numbers.chunks(2) {
        ui.columns(2, |columns| columns.iter_mut().zip(pair).for_each(|(ui, row)| number(ui, row)));
    }
    if DeviceKind::Cuda.is_built_in() {
        let is_mixed = training.is_some_and(|training| training.precision == Precision::Mixed);
        let switched = widgets::toggle(ui, true, is_mixed, "Mixed precision", "On CUDA, convolve in bfloat16");
        asked.extend(switched.map(|on| change("training.precision", Some(if on { "mixed" } else { "f32" }))));
    }
    asked.extend(text_row(ui, "Other", "", "Such as training.momentum=0.9").map(TrainCommand::Assign));
}

pub fn show(ui: &mut Ui, trainer: &Trainer, dialog: &mut Dialog, asked: &mut Vec<TrainCommand>) {
    let settings = trainer.setup.run.as_ref().map(|run| run.settings());
    cohort(ui, trainer, settings, dialog, asked);
    network(ui, trainer, settings, dialog, asked);
    let is_shown = |name: &str| {
        SHOWN.iter().any(|shown| name.strip_prefix(shown).is_some_and(|rest| rest.is_empty() || rest.starts_with('.')))
    };
    for (name, value) in trainer.request.changes().filter(|(name, _)| !is_shown(name)) {
        let button =
            Button::new(RichText::new(presenting::private(ui.ctx(), format!("{name} = {value}"), &name)).small())
                .right_text("×")
                .truncate();
        asked.extend(
            ui.add(button).on_hover_text("Take this setting back").clicked().then(|| change(&name, None::<Value>)),
        );
    }
}

pub fn controls(ui: &mut Ui, trainer: &Trainer, dialog: &mut Dialog, asked: &mut Vec<TrainCommand>) {
    ui.add_enabled_ui(trainer.training.is_none(), |ui| {
        let browse = [("Choose a new folder, or that of a run to resume", Wanted::RunFolder)];
        let typed = path_row(ui, "Save in", &trainer.request.out, "A folder for the run", dialog, &browse);
        asked.extend(typed.map(|text| TrainCommand::SetFolder(text.into())));
    });
    let buttons = match &trainer.training {
        None if trainer.request.resume => vec![("Resume", TrainCommand::Start, trainer.can_start())],
        None => vec![("Start", TrainCommand::Start, trainer.can_start())],
        Some(training) if training.is_running() => {
            let (is_paused, is_live) = (training.monitor.is_asked_to_pause(), !training.is_stopping());
            let pause = (if is_paused { "Resume" } else { "Pause" }, TrainCommand::Pause(!is_paused), is_live);
            vec![pause, ("Stop", TrainCommand::Stop, is_live)]
        }
        Some(training) => {
            let is_unfinished = !matches!(training.outcome, Slot::Ready(_));
            vec![("Resume", TrainCommand::Start, is_unfinished), ("New run", TrainCommand::NewRun, true)]
        }
    };
    ui.columns(buttons.len(), |columns| {
        for (index, (ui, (title, command, enabled))) in columns.iter_mut().zip(buttons).enumerate() {
            let button = Button::new(title).fill(if index == 0 && enabled { theme::SELECTED } else { theme::RAISED });
            let response =
                ui.add_enabled_ui(enabled, |ui| ui.add_sized(vec2(ui.available_width(), 36.0), button)).inner;
            asked.extend(response.clicked().then_some(command));
        }
    });
    let lead =
        if trainer.request.out.as_os_str().is_empty() { "To start, choose a folder. It" } else { "The run's folder" };
    widgets::note(ui, format!("{lead} will hold the models, the subjects' IDs and prepared copies of their scans."));
}
