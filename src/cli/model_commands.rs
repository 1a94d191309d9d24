//! `sulcus models`.

use std::path::Path;

use super::arguments::{Global, Models};
use super::batch::print;
use super::outputs::keep_inputs;
use super::watch::with_bar;
use crate::base::{Error, InFile, Progress, Result};
use crate::catalogue::{self, State};
use crate::explain::with_scales;
use crate::fail;
use crate::models::library::Library;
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
            let (file, device) = (models::read(path)?, global.select_device()?.device);
            let file = with_scales(file, &device, &Progress::default()).in_file(path)?;
            write(&if *fold { file.folded()? } else { file }, out, *half, global)
        }
        Models::Show { model } => show(&models::load(model)?, global),
        Models::List => list(global, None),
        Models::Get { name, mirror } => get(name, mirror, global),
        Models::Import { model, name } => {
            let device = global.select_device()?.device;
            let name =
                with_bar(|progress| catalogue::import(&Library::usual(), model, name.as_deref(), &device, progress))?;
            list(global, Some(&name))
        }
        Models::Remove { name } => catalogue::remove(&Library::usual(), name),
    }
}

fn list(global: &Global, only: Option<&str>) -> Result<()> {
    let library = Library::usual();
    let mut entries =
        catalogue::entries(&library).into_iter().filter(|entry| only.is_none_or(|name| entry.name == name));
    entries.try_for_each(|catalogue::Entry { name, state, about, path }| {
        let (is_default, file) = (path == Some(library.default_model()), path.filter(|_| state == State::Installed));
        let file = file.map(|path| path.display().to_string());
        if global.json {
            return print(
                serde_json::json!({"name": name, "state": state, "default": is_default, "about": about, "path": file}),
            );
        }
        let how = match state {
            State::ToDownload => Some(format!("`sulcus models get {name}` downloads it from its authors.")),
            State::ToImport => Some(catalogue::how_to_import_liu()),
            _ => file,
        };
        let how = how.map(|line| format!("\n  {line}")).unwrap_or_default();
        print(format!("{name} ({}{})\n  {about}{how}", state.title(), if is_default { ", the default" } else { "" }))
    })
}

fn get(name: &str, source: &str, global: &Global) -> Result<()> {
    let library = Library::usual();
    match catalogue::entries(&library).into_iter().find(|entry| entry.name == name).map(|entry| entry.state) {
        None => return Err(Error::Usage(format!("the catalogue has no {name}; `sulcus models list` shows it"))),
        Some(State::ToImport) => fail!("Sulcus cannot download {name}. {}", catalogue::how_to_import_liu()),
        Some(State::ToDownload) => {
            let device = global.select_device()?.device;
            with_bar(|progress| catalogue::download_qiu(&library, source, &device, progress))?;
        }
        Some(State::BuiltIn | State::Installed) => {}
    }
    list(global, Some(name))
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
