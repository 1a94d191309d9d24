//! Which classes there are, and which of them each label is.

use std::collections::BTreeMap;

use super::values::{natural, number, plain};
use crate::base::{Error, Result};

/// The usual name of a diagnosis, given any of the names that studies have for it.
pub fn diagnosis(label: &str) -> Option<&'static str> {
    match plain(label).as_str() {
        "cn" | "nc" | "nl" | "hc" | "smc" | "normal" | "control" | "controls" | "healthy" | "nondemented" => Some("CN"),
        "mci" | "emci" | "lmci" | "smci" | "pmci" => Some("MCI"),
        "ad" | "dementia" | "demented" | "alzheimer" | "alzheimers" | "alzheimersdisease" => Some("AD"),
        _ => None,
    }
}

/// From health to disease. Names that say nothing of that lie between, in their own order.
fn severity(class: &str) -> (u8, String) {
    let rank = match (plain(class).as_str(), diagnosis(class)) {
        ("smc", _) => 1,
        (_, Some("CN")) | ("none" | "no" | "negative" | "false" | "absent" | "stable", _) => 0,
        ("smci" | "emci" | "mild", _) => 2,
        ("pmci" | "lmci" | "moderate", _) => 5,
        (_, Some("MCI")) => 3,
        (_, Some(_)) | ("marked" | "severe", _) => 6,
        _ => 4,
    };
    (rank, natural(class))
}

/// Whether a class's name says that it is free of the disease.
pub fn is_healthy(class: &str) -> bool {
    severity(class).0 < 2
}

/// Whether it says that it is not.
pub fn is_ill(class: &str) -> bool {
    ![0, 1, 4].contains(&severity(class).0)
}

/// Whether it is the class that the papers' sensitivities are of.
pub fn is_positive(class: &str) -> bool {
    diagnosis(class) == Some("AD") || plain(class) == "pmci"
}

/// The same for labels that differ only in letter case, a full stop, or how a number is written.
fn key(label: &str) -> String {
    number(label).map_or_else(|| label.trim_end_matches('.').to_lowercase(), |value| value.to_string())
}

fn spelled(label: &str) -> String {
    let usual = ["CN", "NC", "MCI", "sMCI", "pMCI", "AD"].into_iter().find(|name| name.eq_ignore_ascii_case(label));
    usual.map_or_else(|| number(label).map_or_else(|| label.into(), |value| value.to_string()), String::from)
}

#[derive(Clone, Debug, PartialEq)]
pub struct Task {
    pub classes: Vec<String>,
}

impl Task {
    /// The papers' tasks: a name for `data.task`, and a title.
    pub const USUAL: [(&str, &str); 3] =
        [("cn-mci-ad", "CN, MCI and AD"), ("ad-cn", "AD against CN"), ("pmci-smci", "pMCI against sMCI")];

    fn new(mut classes: Vec<String>) -> Self {
        classes.sort_by_key(|class| severity(class));
        Self { classes }
    }

    /// Classes with commas or slashes between them, or diagnoses with anything: `ad-cn`, `AD vs CN`.
    pub fn named(text: &str) -> Result<Self> {
        let words = || {
            text.split(|letter: char| !letter.is_alphanumeric())
                .filter(|word| !["", "vs", "v", "against"].contains(&plain(word).as_str()))
        };
        let names: Vec<&str> = match words().all(|word| diagnosis(word).is_some()) {
            true => words().collect(),
            false => text.split([',', '/']).map(str::trim).filter(|name| !name.is_empty()).collect(),
        };
        let mut task = Self::of_labels(names.iter().copied());
        // Where the names do not tell, the user's order stands.
        task.classes.sort_by_key(|class| (severity(class).0, names.iter().position(|name| key(name) == key(class))));
        if task.classes.len() < 2 {
            return Err(Error::Usage(format!(
                "the task {text} needs two or more classes, as in ad-cn or none,mild,marked"
            )));
        }
        Ok(task)
    }

    /// Every label that there is, in its commonest spelling.
    pub fn of_labels<'a>(labels: impl Iterator<Item = &'a str>) -> Self {
        let mut spellings = BTreeMap::<String, BTreeMap<&str, usize>>::new();
        labels.for_each(|label| *spellings.entry(key(label)).or_default().entry(label).or_default() += 1);
        let commonest =
            |counts: BTreeMap<&str, usize>| Some(spelled(counts.into_iter().max_by_key(|&(_, count)| count)?.0));
        Self::new(spellings.into_values().filter_map(commonest).collect())
    }

    pub fn is_progression(&self) -> bool {
        self.classes == ["sMCI", "pMCI"]
    }

    /// The class of this very name, or else the one that is the same diagnosis: EMCI is MCI, and NC is CN.
    pub fn class_of(&self, label: &str) -> Option<usize> {
        let is_broad = |class: &String| !["smc", "emci", "lmci", "smci", "pmci"].contains(&plain(class).as_str());
        let wanted = key(label);
        self.classes.iter().position(|class| key(class) == wanted).or_else(|| {
            let broad = diagnosis(label)?;
            self.classes.iter().position(|class| is_broad(class) && diagnosis(class) == Some(broad))
        })
    }
}
