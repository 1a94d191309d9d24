//! `sulcus models`.

use std::path::Path;

use super::arguments::{Global, Models};
use super::batch::print;
use super::outputs::keep_inputs;
use crate::base::{Error, InFile, Progress, Result};
use crate::explain::{Request, reference_scales};
use crate::models::{self, AgeUse, Model, ModelFile, Variation};

pub fn run(command: &Models, global: &Global) -> Result<()> {
    match command {
        Models::Init { arch, out, network } => {
            let mut table = network.table();
            table.insert("arch".into(), arch.as_str().into());
            let variation: Variation = table.try_into().map_err(std::io::Error::other)?;
            let file =
                ModelFile::untrained(&format!("untrained-{arch}"), variation.architecture()?, global.seed.unwrap_or(0));
            write(&file.map_err(|error| Error::Usage(error.to_string()))?, out, false, global)
        }
        Models::Convert { model: path, out, half, fold } => {
            keep_inputs([out], [path])?;
            let mut file = models::read(path)?;
            let model = Model::new(file.clone()).in_file(path)?;
            let device = global.select_device()?.device;
            let mut scales =
                reference_scales(&model, &Request::all_for(&model), &device, &Progress::default()).in_file(path)?;
            // Those that the model already has stay.
            scales.append(&mut file.description.map_scales);
            file.description.map_scales = scales;
            write(&if *fold { file.folded()? } else { file }, out, *half, global)
        }
        Models::Show { model } => show(&models::load(model)?, global),
    }
}

fn write(file: &ModelFile, out: &Path, half: bool, global: &Global) -> Result<()> {
    file.write(out, half)?;
    let (name, statement) = (&file.description.name, file.description.training.statement());
    if global.json {
        return print(serde_json::json!({"path": out.to_string_lossy(), "model": name, "trained_on": statement}));
    }
    print(format!("Wrote {}. {statement}", out.display()))
}

fn show(model: &Model, global: &Global) -> Result<()> {
    let description = &model.description;
    if global.json {
        return print(serde_json::to_string(description).map_err(std::io::Error::from)?);
    }
    let input = description.recipe.input_grid();
    let layers: Vec<String> =
        model.taps.iter().map(|tap| format!("{} ({} mm)", tap.name, tap.grid(&input).spacing()[0])).collect();
    let age = match description.age {
        AgeUse::Unused => "not used",
        AgeUse::Required => "required",
        AgeUse::IfGiven => "used only if given",
    };
    let lines = [
        description.name.clone(),
        format!("Network  {}, folds: {}", description.architecture.title(), description.folds),
        format!("Recipe   {}", description.recipe.name),
        format!("Outputs  {}", description.output.names().join(", ")),
        format!("Layers   {}", layers.join(", ")),
        format!("Age      {age}"),
        description.training.statement(),
    ];
    print([&lines[..], &description.performance, &description.notes].concat().join("\n  "))
}
