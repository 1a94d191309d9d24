//! What the user asked for, in the window or on the command line, and the command that asks for it again.

use std::path::{Path, PathBuf};

use toml::{Table, Value};

use super::config::{Config, leaves};
use crate::base::{Error, Result};

/// The settings that have an option of their own.
const OPTIONS: [(&str, &str); 17] = [
    ("preset", "--preset"),
    ("seed", "--seed"),
    ("data.task", "--task"),
    ("data.scans", "--scans"),
    ("data.images", "--images"),
    ("data.prepared", "--prepared"),
    ("data.orientation", "--orientation"),
    ("data.baseline_only", "--baseline-only"),
    ("split.folds", "--folds"),
    ("split.file", "--split"),
    ("network.arch", "--arch"),
    ("network.width", "--width"),
    ("training.batch_size", "--batch-size"),
    ("training.epochs", "--epochs"),
    ("training.max_steps", "--max-steps"),
    ("training.learning_rate", "--learning-rate"),
    ("training.precision", "--precision"),
];

/// The part of a run that one of several jobs trains. Each counts from 0.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Share {
    pub entry: Option<usize>,
    pub fold: Option<usize>,
}

impl Share {
    pub fn is_whole(self) -> bool {
        self == Self::default()
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Request {
    pub out: PathBuf,
    /// A file, or the name of one of the papers' studies.
    pub config: Option<PathBuf>,
    pub resume: bool,
    pub share: Share,
    /// These go over the config, which goes over the preset.
    changes: Vec<(Vec<String>, Value)>,
}

/// `training.epochs`, `data.labels."0.5"`, or `data.filter.Acq Date`.
fn keys(name: &str) -> Vec<String> {
    let parsed = format!("{name} = 0").parse::<Table>().ok().and_then(|table| Some(leaves(&table).pop()?.0));
    parsed.unwrap_or_else(|| name.trim().splitn(3, '.').map(String::from).collect())
}

fn dotted(path: &[String]) -> String {
    let is_bare = |key: &str| {
        !key.is_empty() && key.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-".contains(letter))
    };
    path.iter()
        .map(|key| if is_bare(key) { key.clone() } else { Value::from(key.as_str()).to_string() })
        .collect::<Vec<_>>()
        .join(".")
}

impl Request {
    /// The name of the entry `key` of the table `table`, whatever letters the key has.
    pub fn entry_name(table: &str, key: &str) -> String {
        format!("{table}.{}", dotted(&[key.into()]))
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        let path = keys(name);
        self.changes.iter().find(|(known, _)| *known == path).map(|(_, value)| value)
    }

    pub fn changes(&self) -> impl Iterator<Item = (String, &Value)> {
        self.changes.iter().map(|(path, value)| (dotted(path), value))
    }

    /// With `None`, the config or the preset decides again.
    pub fn set(&mut self, name: &str, value: Option<Value>) {
        let path = keys(name);
        self.changes.retain(|(known, _)| !known.starts_with(&path));
        self.changes.extend(value.map(|value| (path, value)));
    }

    pub fn set_path(&mut self, name: &str, path: &Path) -> Result<()> {
        let text = path.to_str().ok_or_else(|| Error::Usage(format!("{} is not UTF-8 text", path.display())))?;
        self.set(name, Some(text.into()));
        Ok(())
    }

    /// Takes `NAME=VALUE`. A value that is not TOML is text.
    pub fn assign(&mut self, text: &str) -> Result<()> {
        let Some((name, value)) = text.split_once('=').filter(|(name, _)| !name.trim().is_empty()) else {
            return Err(Error::Usage(format!("{text} is not a setting; write it like training.epochs=50")));
        };
        self.set(name, Some(value.trim().parse().unwrap_or_else(|_| value.trim().into())));
        Ok(())
    }

    /// Takes `COLUMN=A,B`, `COLUMN!=A` or `COLUMN>=60`. Two for one column must both hold.
    pub fn filter(&mut self, text: &str) -> Result<()> {
        let (column, parts) = crate::cohort::Wanted::rule(text)?;
        let name = Self::entry_name("data.filter", column);
        let mut wanted = self.get(&name).and_then(Value::as_array).cloned().unwrap_or_default();
        wanted.extend(parts.into_iter().map(Value::from));
        self.set(&name, Some(wanted.into()));
        Ok(())
    }

    /// This request over `stored`, the config of the run that it resumes.
    pub(super) fn over(&self, mut stored: Config) -> Result<Config> {
        self.config.iter().try_for_each(|path| Config::read(path).map(|config| stored.overlay(config)))?;
        self.changes.iter().try_for_each(|(path, value)| stored.set(path, value.clone()))?;
        Ok(stored)
    }

    /// For a request that says only how a cohort is read.
    pub fn cohort_options(&self) -> Result<crate::cohort::Options> {
        if let Some((path, _)) = self.changes.iter().find(|(path, _)| path[0] != "data") {
            return Err(Error::Usage(format!("{} is not about the cohort; only data.… can be set", dotted(path))));
        }
        Ok(self.over(Config::default())?.entries()?.swap_remove(0).settings.data)
    }

    /// The words after `sulcus`.
    pub fn arguments(&self) -> Vec<String> {
        // A relative path that starts with a dash would be taken for an option.
        let path = |path: &Path| {
            format!("{}{}", if path.to_string_lossy().starts_with('-') { "./" } else { "" }, path.display())
        };
        let mut words = vec!["train".to_owned()];
        words.extend(self.get("data.cohort").and_then(Value::as_str).map(|cohort| path(Path::new(cohort))));
        words.extend(["--out".into(), if self.out.as_os_str().is_empty() { "RUN".into() } else { path(&self.out) }]);
        words.extend(self.config.iter().flat_map(|config| ["--config".into(), path(config)]));
        for (name, value) in self.changes() {
            let bare = value.as_str().map_or_else(|| value.to_string(), String::from);
            match (OPTIONS.iter().find(|(setting, _)| *setting == name), value) {
                _ if name == "data.cohort" => {}
                (Some((_, option)), Value::Boolean(true)) => words.push(option.to_string()),
                (Some((_, option)), _) if !value.is_bool() && !bare.starts_with('-') => {
                    words.extend([option.to_string(), bare])
                }
                _ => words.extend(["--set".into(), format!("{name}={value}")]),
            }
        }
        words.extend(self.resume.then(|| "--resume".into()));
        words
    }

    /// For a POSIX shell, in which each of the user's words stays one word.
    pub fn command_line(&self) -> String {
        let words = self.arguments();
        format!(
            "sulcus {}",
            shlex::Quoter::new().allow_nul(true).join(words.iter().map(String::as_str)).unwrap_or_default()
        )
    }
}
