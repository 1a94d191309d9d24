//! The commands that score: `classify` and `explain`.

use std::sync::Arc;

use serde_json::{Map, Value};

use super::arguments::{Classify, Explain, Global, MapSpace, Scoring};
use super::batch::{Batch, Record, print};
use super::outputs;
use super::{Completion, scan_commands};
use crate::base::{Error, Progress, Result, folder_of};
use crate::base::{text_cell, write_table};
use crate::explain::{self, Method, Request};
use crate::formats::{Space, write_volume};
use crate::models::{self, Answer, Description, Mode, Model, Output};
use crate::ops::{Device, DeviceKind};
use crate::pipeline::{CAVEAT, NOTICE, Reading};

fn batch<'a>(
    scoring: &'a Scoring,
    global: &'a Global,
    description: &Description,
    (device, mode): (&Device, Mode),
) -> Batch<'a> {
    // On the CPU, two scans at once let one be read and registered while the other is scored, and more would only take
    // memory. A GPU scores many in the time that one takes to read.
    let at_once = if device.kind == DeviceKind::Cuda && mode == Mode::Score { 6 } else { 2 };
    let statement = description.training.statement();
    let common = [
        ("model", description.name.as_str()),
        ("device", device.kind.name()),
        ("trained_on", &statement),
        ("notice", NOTICE),
        ("caveat", CAVEAT),
    ];
    Batch {
        common: common.into_iter().map(|(name, text)| (name.into(), text.into())).collect(),
        ..Batch::new(&scoring.scans.paths, global, at_once)
    }
}

/// The model is read while the device is tested.
fn load(scoring: &Scoring, global: &Global) -> Result<(Arc<Model>, Device)> {
    let (model, selection) = rayon::join(|| models::load(&scoring.model), || global.select_device());
    Ok((Arc::new(model?), selection?.device))
}

fn print_footer(global: &Global, description: &Description) -> Result<()> {
    if global.json {
        return Ok(());
    }
    let lines = [format!("\nModel: {}. {}", description.name, description.training.statement())];
    print(
        lines
            .iter()
            .chain(&description.notes)
            .map(String::as_str)
            .chain([CAVEAT, NOTICE])
            .collect::<Vec<_>>()
            .join("\n"),
    )
}

fn score(
    scoring: &Scoring,
    index: usize,
    (model, device): (&Arc<Model>, &Device),
    mode: Mode,
    record: &mut Record,
) -> Result<Reading> {
    let (description, choices) = (&model.description, scoring.scans.options.choices(scoring.prepared));
    let prepared = scan_commands::prepared(&scoring.scans.paths[index], choices, &description.recipe, record)?;
    let reading = record.timed("score", || prepared.score(model, scoring.age, mode, device, &Progress::default()))?;
    if scoring.age.is_some() && reading.age.is_none() {
        record.warnings.push("This model does not use age, so the age given had no effect.".into());
    }
    record.warnings.extend(reading.evaluation.trouble().cloned());
    record.set("device", reading.evaluation.device().kind.name());
    record.set("age", reading.age);
    record.set("label", reading.answer().label());
    match reading.answer() {
        Answer::Classes { logits, probabilities, .. } => {
            let names = description.output.names();
            let shares: Vec<String> =
                names.iter().zip(probabilities).map(|(name, share)| format!("{name} {:.1}%", 100.0 * share)).collect();
            record.lines.push(format!("{} ({})", reading.headline(), shares.join(", ")));
            record.set("classes", names);
            record.set("logits", logits);
            record.set("probabilities", probabilities);
        }
        Answer::Score { score, fold_scores, .. } => {
            let cut = if let Output::Score { cut, .. } = description.output { cut } else { None };
            record.lines.push(format!("{}.", reading.headline()));
            record.lines.extend(description.output.false_alarms());
            record.set("score", score);
            record.set("fold_scores", fold_scores);
            record.set("cut", cut);
            record.set("cut_note", description.output.false_alarms());
        }
    }
    record.lines.extend(reading.age.map(|years| format!("Age used: {years}")));
    record.set("notes", &description.notes);
    Ok(reading)
}

fn table_row(fields: &Map<String, Value>, description: &Description) -> Vec<String> {
    let cell = |value: Option<&Value>| match value {
        Some(Value::String(text)) => text_cell(text),
        Some(Value::Array(texts)) => text_cell(&texts.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" ")),
        Some(Value::Number(number)) => number.to_string(),
        _ => String::new(),
    };
    let values = match description.output {
        Output::Score { .. } => vec![fields.get("score")],
        Output::Classes { ref names, .. } => {
            (0..names.len()).map(|class| fields.get("probabilities")?.get(class)).collect()
        }
    };
    let named = |names: &'static [&str]| names.iter().map(|name| fields.get(*name));
    named(&LEADING_COLUMNS).chain(values).chain(named(&TRAILING_COLUMNS)).map(cell).collect()
}

const LEADING_COLUMNS: [&str; 3] = ["path", "status", "label"];
const TRAILING_COLUMNS: [&str; 6] = ["age", "reasons", "warnings", "model", "trained_on", "notice"];

pub fn classify(command: &Classify, global: &Global) -> Result<Completion> {
    let scoring = &command.scoring;
    outputs::keep_inputs(&command.csv, scoring.scans.paths.iter().chain([&scoring.model]))?;
    if let Some(path) = command.csv.as_ref().filter(|path| path.is_dir() || crate::formats::is_scan_name(path)) {
        let path = path.display();
        return Err(Error::Usage(format!(
            "{path} is a folder or is named like a scan; --csv takes the table to write"
        )));
    }
    command.csv.iter().try_for_each(|path| outputs::check_writable(folder_of(path)))?;
    let (model, device) = load(scoring, global)?;
    let description = &model.description;
    let values = match &description.output {
        Output::Score { .. } => vec!["score".into()],
        Output::Classes { names, .. } => names.iter().map(|name| format!("p_{name}")).collect(),
    };
    let mut rows = vec![
        [LEADING_COLUMNS.map(String::from).to_vec(), values, TRAILING_COLUMNS.map(String::from).to_vec()].concat(),
    ];
    let work = |index, record: &mut Record| score(scoring, index, (&model, &device), Mode::Score, record).map(drop);
    let completion = batch(scoring, global, description, (&device, Mode::Score))
        .run(work, |fields| rows.push(table_row(&fields, description)))?;
    command.csv.iter().try_for_each(|path| write_table(path, &rows))?;
    print_footer(global, description).map(|()| completion)
}

pub fn explain(command: &Explain, global: &Global) -> Result<Completion> {
    let scoring = &command.scoring;
    let (model, device) = load(scoring, global)?;
    let usual = Request::default_for(&model);
    let needs_layered = command.layer.is_some() && !usual.method.uses_layer();
    let method = command.method.unwrap_or(if needs_layered { Method::GradCam } else { usual.method });
    if command.layer.is_some() && !method.uses_layer() {
        return Err(Error::Usage(format!("{} is taken at the network's input, so it has no --layer", method.name())));
    }
    let (class, layer) = (command.class.clone().unwrap_or(usual.class), command.layer.clone().unwrap_or(usual.layer));
    let request = Request { method, class, layer, smoothing: command.smooth }.checked(&model)?;
    let outputs =
        outputs::plan(&scoring.scans.paths, &command.out, [&format!("{}.nii.gz", method.name()), "regions.csv"])?;

    let work = |index: usize, record: &mut Record| {
        let reading = score(scoring, index, (&model, &device), Mode::Explain, record)?;
        let heatmap = record.timed("explain", || reading.explain(&request, &Progress::default()))?;
        let trouble = reading.evaluation.trouble().filter(|&trouble| !record.warnings.contains(trouble)).cloned();
        record.warnings.extend(trouble);
        drop(reading);
        let [map_path, regions_path] = &outputs[index];
        let written = record.timed("write", || -> Result<usize> {
            if command.space == MapSpace::Layer {
                return write_volume(map_path, &heatmap.map, Space::Mni).map(|()| 1);
            }
            let map = heatmap.on_grid(&heatmap.prepared.case.scan.grid);
            write_volume(map_path, &map, Space::Scanner)?;
            write_table(
                regions_path,
                explain::regions(&map, &heatmap.prepared.labels_of(&heatmap.prepared.case.volume)),
            )
            .map(|()| 2)
        })?;
        let written = &outputs[index][..written];
        record.set("method", method.name());
        record.set("class", &request.class);
        record.set("layer", method.uses_layer().then_some(&request.layer));
        record.set("outputs", written.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>());
        record.lines.extend(written.iter().map(|path| format!("Wrote {}", path.display())));
        Ok(())
    };
    let completion = batch(scoring, global, &model.description, (&device, Mode::Explain)).run(work, drop)?;
    print_footer(global, &model.description).map(|()| completion)
}
