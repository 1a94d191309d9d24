//! A config as the user wrote it: any of the settings, and values to sweep.

use std::path::Path;

use toml::{Table, Value};

use super::settings::RUN_VERSION;
use super::{STUDIES, Settings, presets};
use crate::base::{Error, InFile, Result, folder_of};
use crate::fail;
use crate::models::Architecture;

const SWEEP: &str = "sweep";
const VARIANTS: &str = "variant";
const MOST_ENTRIES: usize = 1000;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Config(Table);

/// One training of a config.
#[derive(Clone, Debug)]
pub struct Entry {
    /// How it differs from the others. Empty unless the config sweeps.
    pub name: String,
    pub settings: Settings,
}

pub fn get<'a>(table: &'a Table, path: &[impl AsRef<str>]) -> Option<&'a Value> {
    let (first, rest) = path.split_first()?;
    rest.iter().try_fold(table.get(first.as_ref())?, |value, key| value.get(key.as_ref()))
}

/// Tables are merged key by key; anything else in `over` replaces what was there.
pub fn merge(base: &mut Table, over: Table) {
    for (key, value) in over {
        match (base.get_mut(&key), value) {
            (Some(Value::Table(base)), Value::Table(over)) => merge(base, over),
            (_, value) => drop(base.insert(key, value)),
        }
    }
}

fn nested(path: &[String], value: Value) -> Table {
    let inner = if path.len() > 1 { Value::Table(nested(&path[1..], value)) } else { value };
    path.first().map(|key| (key.clone(), inner)).into_iter().collect()
}

fn remove(table: &mut Table, path: &[String]) {
    match (path, path.first().and_then(|key| table.get_mut(key))) {
        ([key], _) => drop(table.remove(key)),
        ([_, rest @ ..], Some(Value::Table(inner))) => remove(inner, rest),
        _ => {}
    }
}

/// Every value that is no table, with the keys that lead to it.
pub fn leaves(table: &Table) -> Vec<(Vec<String>, &Value)> {
    let mut found = Vec::new();
    for (key, value) in table {
        let below = value.as_table().map_or_else(|| vec![(Vec::new(), value)], leaves);
        found.extend(below.into_iter().map(|(path, leaf)| ([vec![key.clone()], path].concat(), leaf)));
    }
    found
}

/// Makes each path in `value` absolute, so that a run's config means the same from anywhere.
fn anchor(value: &mut Value, is_path: bool, folder: &Path) -> Result<()> {
    match value {
        Value::String(text) if is_path && !text.is_empty() => {
            let Some(absolute) = std::path::absolute(folder.join(&*text))?.to_str().map(String::from) else {
                fail!("the path to {text} is not UTF-8 text");
            };
            *text = absolute;
        }
        Value::Array(values) => values.iter_mut().try_for_each(|value| anchor(value, is_path, folder))?,
        // The keys in these three are the user's own.
        Value::Table(table) => {
            for (key, value) in
                table.iter_mut().filter(|(key, _)| !["columns", "labels", "filter"].contains(&key.as_str()))
            {
                anchor(
                    value,
                    ["cohort", "scans", "images", "file", "start_from", "cache"].contains(&key.as_str()),
                    folder,
                )?;
            }
        }
        _ => {}
    }
    Ok(())
}

fn anchored(table: Table, folder: &Path) -> Result<Table> {
    let mut value = Value::Table(table);
    anchor(&mut value, false, folder)?;
    Ok(value.as_table().cloned().unwrap_or_default())
}

fn resolve(own: Table) -> Result<Settings> {
    let mut table = presets::beneath(&own)?;
    merge(&mut table, own);
    let data = table.get("data").and_then(Value::as_table).cloned().unwrap_or_default();
    for (name, external) in table.get_mut("external").and_then(Value::as_table_mut).into_iter().flatten() {
        let Some(external) = external.as_table_mut() else { continue };
        if !external.contains_key("cohort") && !external.contains_key("filter") {
            return Err(Error::Usage(format!(
                "the external test set {name} needs a cohort; give --external {name}=COHORT"
            )));
        }
        // Without a cohort of its own, it is other rows of the same one.
        let is_own = external.contains_key("cohort");
        // Another cohort must still be tested on the same kind of label and visit.
        let is_shared = |path: &[String]| match path.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            ["prepared" | "baseline_only"] | ["columns", "label"] | ["labels", _] => true,
            ["filter", ..] => false,
            _ => !is_own,
        };
        let mut inherited = Table::new();
        leaves(&data)
            .into_iter()
            .filter(|(path, _)| is_shared(path))
            .for_each(|(path, value)| merge(&mut inherited, nested(&path, value.clone())));
        merge(&mut inherited, std::mem::take(external));
        *external = inherited;
    }
    let mut settings: Settings = table.try_into().map_err(|error: toml::de::Error| {
        Error::Usage(format!("a setting is wrong: {}", error.to_string().trim().replace('\n', " ")))
    })?;
    settings.validate()?;
    settings.network.width = match settings.network.architecture()? {
        Architecture::WideCnn(wide) => Some(wide.width),
        Architecture::Alexnet { width, .. }
        | Architecture::Vgg { width, .. }
        | Architecture::Resnet { width, .. }
        | Architecture::Resattnet { width, .. } => Some(width),
        Architecture::Qiu {} => None,
    };
    Ok(settings)
}

impl Config {
    /// A file, or the name of one of the papers' studies.
    pub fn read(path: &Path) -> Result<Self> {
        let attempt = || {
            let text = match STUDIES.iter().find(|(name, _)| Path::new(name) == path && !path.is_file()) {
                Some((_, text)) => text.to_string(),
                None => std::fs::read_to_string(path)?,
            };
            let table: Table = text.parse().map_err(|error| Error::Failed(format!("{error}").trim().into()))?;
            let version = table.get("version").and_then(Value::as_integer).and_then(|own| own.try_into().ok());
            crate::base::check_version("run format", version, RUN_VERSION.into())?;
            anchored(table, folder_of(path)).map(Self)
        };
        attempt().in_file(path)
    }

    pub fn of(settings: &Settings) -> Result<Self> {
        Table::try_from(settings).map(Self).map_err(|error| Error::Failed(error.to_string()))
    }

    pub fn text(&self) -> String {
        self.0.to_string()
    }

    pub fn overlay(&mut self, over: Self) {
        merge(&mut self.0, over.0);
    }

    /// The value then holds for every entry, whatever the config sweeps.
    pub fn set(&mut self, path: &[String], value: Value) -> Result<()> {
        for (key, varied) in self.0.iter_mut() {
            match (key.as_str(), varied) {
                (SWEEP, Value::Table(sweep)) => remove(sweep, path),
                (VARIANTS, Value::Array(variants)) => {
                    variants.iter_mut().filter_map(Value::as_table_mut).for_each(|variant| remove(variant, path));
                }
                _ => {}
            }
        }
        merge(&mut self.0, anchored(nested(path, value), Path::new("."))?);
        Ok(())
    }

    pub fn sweeps(&self) -> bool {
        self.0.contains_key(SWEEP) || self.0.contains_key(VARIANTS)
    }

    /// Each variant, with each combination of the swept values.
    pub fn entries(&self) -> Result<Vec<Entry>> {
        let wrong = |cause: String| Error::Usage(format!("a setting is wrong: {cause}"));
        let mut base = self.0.clone();
        let variants: Vec<Table> = base
            .remove(VARIANTS)
            .map_or(Ok(vec![Table::new()]), Value::try_into)
            .map_err(|_| wrong("each variant is a [[variant]] table".into()))?;
        let sweep: Table = base
            .remove(SWEEP)
            .map_or(Ok(Table::new()), Value::try_into)
            .map_err(|_| wrong("sweep is a table".into()))?;
        let changed = |table: &Table, changes: Table| {
            let mut table = table.clone();
            merge(&mut table, changes);
            table
        };
        let bare = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
        let mut entries = Vec::new();
        for (number, mut variant) in (1..).zip(variants) {
            let name = variant.remove("name").as_ref().map(bare);
            let name = name.or_else(|| self.0.contains_key(VARIANTS).then(|| format!("variant {number}")));
            entries.push((Vec::from_iter(name), changed(&base, variant)));
        }
        for (path, values) in leaves(&sweep) {
            let Some(values) = values.as_array().filter(|values| !values.is_empty()) else {
                return Err(wrong(format!("sweep.{} must be a list of values", path.join("."))));
            };
            if entries.len() * values.len() > MOST_ENTRIES {
                return Err(wrong(format!("a sweep may have up to {MOST_ENTRIES} entries")));
            }
            let with_value = |(names, table): &(Vec<String>, Table), value: &Value| {
                let name = format!("{} {}", path[path.len() - 1].replace('_', " "), bare(value));
                ([names.clone(), vec![name]].concat(), changed(table, nested(&path, value.clone())))
            };
            entries = entries.iter().flat_map(|entry| values.iter().map(|value| with_value(entry, value))).collect();
        }
        if entries.is_empty() {
            return Err(wrong("its list of variants is empty".into()));
        }
        let entry = |(names, table): (Vec<String>, Table)| {
            let name = if names.is_empty() && self.sweeps() { "only".into() } else { names.join(", ") };
            Ok(Entry { name, settings: resolve(table)? })
        };
        entries.into_iter().map(entry).collect()
    }

    /// The first setting in which two differ, other than those that may change when a run is resumed.
    pub fn difference(&self, other: &Self) -> Option<String> {
        const FREE: [&str; 6] = ["epochs", "max_steps", "cache", "cohort", "scans", "images"];
        let paths = leaves(&self.0).into_iter().chain(leaves(&other.0)).map(|(path, _)| path);
        let mut fixed = paths.filter(|path| !path.last().is_some_and(|key| FREE.contains(&key.as_str())));
        let shown = |config: &Self, path: &[String]| get(&config.0, path).map_or("not set".into(), Value::to_string);
        let path = fixed.find(|path| get(&self.0, path) != get(&other.0, path))?;
        Some(format!("{} was {}, and is now {}", path.join("."), shown(self, &path), shown(other, &path)))
    }
}
