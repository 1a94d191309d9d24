//! The commands that score: `classify`, `explain` and `features`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Map, Value};

use super::arguments::{Classify, Explain, Features, Global, MapSpace, Scoring};
use super::batch::{Batch, Record, print};
use super::outputs;
use super::{Completion, scan_commands, shards};
use crate::anatomy::template;
use crate::base::{Error, Progress, Result, Shard, digest, folder_of};
use crate::base::{text_cell, write_table};
use crate::explain::{self, Method, Request};
use crate::formats::{Space, write_volume};
use crate::models::{self, Answer, Description, Mode, Model, Output};
use crate::ops::Device;
use crate::pipeline::{CAVEAT, NOTICE, Reading, scans_at_once};
use crate::report::{self, Convention, Palette};
use crate::volume::Point;

/// With the fields that every result has.
pub fn batch_of<'a>(paths: &'a [PathBuf], global: &'a Global, description: &Description, device: &Device) -> Batch<'a> {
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
        ..Batch::new(paths, global, 1)
    }
}

fn batch<'a>(
    scoring: &'a Scoring,
    global: &'a Global,
    description: &Description,
    (device, mode): (&Device, Mode),
) -> Batch<'a> {
    Batch {
        shard: scoring.shard.get(),
        at_once: scans_at_once(device, mode),
        ..batch_of(&scoring.scans.paths, global, description, device)
    }
}

/// The model is read while the device is tested.
pub fn load(model: &Path, global: &Global) -> Result<(Arc<Model>, Device)> {
    let (model, selection) = rayon::join(|| models::load(model), || global.select_device());
    Ok((Arc::new(model?), selection?.device))
}

pub fn print_footer(global: &Global, description: &Description) -> Result<()> {
    if global.json {
        return Ok(());
    }
    let lines = [format!("\n{}", description.credit())];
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
    describe(&reading, scoring.age, record);
    Ok(reading)
}

pub fn describe(reading: &Reading, given_age: Option<f64>, record: &mut Record) {
    let description = &reading.model.description;
    if given_age.is_some() && reading.age.is_none() {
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

/// The same for all shards of one command.
fn job_of(scoring: &Scoring, model: &Model) -> Result<String> {
    let stamps: Vec<String> = scoring.scans.paths.iter().map(|path| crate::formats::stamp(path)).collect();
    let choices = scoring.scans.options.choices(scoring.prepared);
    Ok(digest(format!("{stamps:?} {} {} {choices:?} {:?}", model.digest()?, model.description.name, scoring.age)))
}

/// The point that was given, or else the left hippocampus.
fn place(given: Option<Point>, reading: &Reading) -> Point {
    given.unwrap_or_else(|| reading.prepared.world_from_mni().apply(&template::LEFT_HIPPOCAMPUS))
}

pub fn features(command: &Features, global: &Global) -> Result<Completion> {
    let (scoring, (model, device)) = (&command.scoring, load(&command.scoring.model, global)?);
    let usual = Request::default_for(&model).by(Method::GradCam, &model);
    let layer = Request { layer: command.layer.clone().unwrap_or(usual.layer), ..usual }.checked(&model)?.layer;
    let outputs = outputs::plan(&scoring.scans.paths, &command.out, [&format!("{layer}.{}", command.format)])?;
    let work = |index: usize, record: &mut Record| {
        let (reading, [path]) = (score(scoring, index, (&model, &device), Mode::Explain, record)?, &outputs[index]);
        let slice = (command.plane, Convention::default(), place(command.at, &reading));
        let (sheet, channels) = report::feature_sheet(&reading, &layer, slice, &Palette::PAPER, &Progress::default())?;
        sheet.save(path)?;
        record.set("layer", &layer);
        record.set("channels", channels);
        record.set("outputs", [path.to_string_lossy()]);
        record.lines.push(format!("Wrote {}", path.display()));
        Ok(())
    };
    let completion = batch(scoring, global, &model.description, (&device, Mode::Explain)).run(work, drop)?;
    print_footer(global, &model.description).map(|()| completion)
}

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
    let (model, device) = load(&scoring.model, global)?;
    let description = &model.description;
    let values = match &description.output {
        Output::Score { .. } => vec!["score".into()],
        Output::Classes { names, .. } => names.iter().map(|name| format!("p_{name}")).collect(),
    };
    let header =
        [LEADING_COLUMNS.map(String::from).to_vec(), values, TRAILING_COLUMNS.map(String::from).to_vec()].concat();
    let mut rows = Vec::new();
    let work = |index, record: &mut Record| score(scoring, index, (&model, &device), Mode::Score, record).map(drop);
    let completion = batch(scoring, global, description, (&device, Mode::Score))
        .run(work, |fields| rows.push(table_row(&fields, description)))?;
    if let Some(path) = &command.csv {
        let shard = scoring.shard.get();
        let job = if shard == Shard::WHOLE { String::new() } else { job_of(scoring, &model)? };
        match shards::joined(path, shard, job, rows)? {
            Some(rows) => write_table(path, std::iter::once(header).chain(rows))?,
            None => eprintln!("note: the last shard to finish writes {}", path.display()),
        }
    }
    print_footer(global, description).map(|()| completion)
}

pub fn explain(command: &Explain, global: &Global) -> Result<Completion> {
    let scoring = &command.scoring;
    let (model, device) = load(&scoring.model, global)?;
    let request = command.map.request(&model, global)?;
    let method = request.method;
    if command.at.is_some() && method != Method::Attention {
        return Err(Error::Usage("--at is for --method attention".into()));
    }
    let outputs =
        outputs::plan(&scoring.scans.paths, &command.out, [&format!("{}.nii.gz", method.name()), "regions.csv"])?;

    let work = |index: usize, record: &mut Record| {
        let reading = score(scoring, index, (&model, &device), Mode::Explain, record)?;
        let request = request.clone().looking_from(place(command.at, &reading));
        let heatmap = record.timed("explain", || reading.explain(&request, &Progress::default()))?;
        let trouble = reading.evaluation.trouble().filter(|&trouble| !record.warnings.contains(trouble)).cloned();
        record.warnings.extend(trouble);
        drop(reading);
        let [map_path, regions_path] = &outputs[index];
        let written = record.timed("write", || -> Result<usize> {
            if command.space == MapSpace::Layer {
                return write_volume(map_path, &heatmap.map, Space::Mni).map(|()| 1);
            }
            // The labels first, so that the map can have the memory that they were made in.
            let labels = heatmap.prepared.labels_of(heatmap.prepared.case.volume());
            let map = heatmap.on_grid(labels.grid());
            write_volume(map_path, &map, Space::Scanner)?;
            write_table(regions_path, explain::regions(&map, &labels)).map(|()| 2)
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
