//! Which of a model's outputs stand for each of a cohort's classes.

use std::collections::BTreeMap;

use crate::base::{Error, Result};
use crate::cohort::{Task, is_healthy, is_ill};
use crate::models::{Description, Output};

/// The classes that a model is judged on.
#[derive(Clone, Debug)]
pub struct Classes {
    pub names: Vec<String>,
    /// The model's outputs in each. A score's are 0 for below its cut, and 1 for above.
    pub outputs: Vec<Vec<usize>>,
    /// For each of the cohort's classes.
    pub of_label: Vec<usize>,
    /// That of a model that gives a score.
    pub cut: Option<f64>,
}

impl Classes {
    /// What a label can be mapped to.
    pub fn targets(description: &Description) -> Vec<String> {
        match &description.output {
            Output::Classes { names, .. } => names.clone(),
            Output::Score { .. } => vec!["below".into(), "above".into()],
        }
    }

    /// The outputs that a label stands for: by `map`, whose entries may be for another model, or by its name.
    pub fn outputs_for(description: &Description, label: &str, map: &[(String, String)]) -> Option<Vec<usize>> {
        let (own, is_score) =
            (Task { classes: Self::targets(description) }, matches!(description.output, Output::Score { .. }));
        let parts = |text: &str| {
            own.class_of(text)
                .map(|only| vec![only])
                .or_else(|| text.split('+').map(|name| own.class_of(name.trim())).collect())
        };
        let mut said =
            map.iter().rev().filter(|(from, _)| Task { classes: vec![label.into()] }.class_of(from).is_some());
        let by_side = (is_score && (is_healthy(label) || is_ill(label))).then(|| usize::from(is_ill(label)));
        let mut outputs =
            said.find_map(|(_, to)| parts(to)).or(own.class_of(label).or(by_side).map(|only| vec![only]))?;
        outputs.sort_unstable();
        outputs.dedup();
        Some(outputs)
    }

    /// With `is_narrowed`, the model's classes that no label stands for are left out of its answers.
    pub fn new(
        description: &Description,
        labels: &[String],
        map: &[(String, String)],
        is_narrowed: bool,
    ) -> Result<Self> {
        let (name, targets) = (&description.name, Self::targets(description));
        let cut = match description.output {
            Output::Score { cut: None, .. } => {
                return Err(Error::Usage(format!("{name} has no cut to judge its score by")));
            }
            Output::Score { cut, .. } => cut.map(f64::from),
            Output::Classes { .. } => None,
        };
        let found: Vec<_> = labels.iter().map(|label| Self::outputs_for(description, label, map)).collect();
        let lost: Vec<&str> =
            labels.iter().zip(&found).filter(|(_, found)| found.is_none()).map(|(label, _)| label.as_str()).collect();
        if let Some(first) = lost.first() {
            return Err(Error::Usage(format!(
                "{name} has no class for {}, so they need a mapping. It has {}; as in --map {first}={}, or --map {first}= to leave them out",
                lost.join(", "),
                targets.join(", "),
                targets[if is_healthy(first) { 0 } else { targets.len() - 1 }]
            )));
        }
        let (found, mut groups): (Vec<_>, _) =
            (found.into_iter().flatten().collect(), BTreeMap::<usize, Vec<usize>>::new());
        for (output, target) in targets.iter().enumerate() {
            let mut owners = found.iter().filter(|outputs| outputs.contains(&output));
            match owners.next() {
                Some(first) if owners.any(|other| other != first) => {
                    return Err(Error::Usage(format!("the mapping puts {target} in two different groups")));
                }
                Some(first) => _ = groups.insert(first[0], first.clone()),
                None if is_narrowed && cut.is_none() => {}
                None => _ = groups.insert(output, vec![output]),
            }
        }
        let outputs: Vec<Vec<usize>> = groups.into_values().collect();
        if outputs.len() < 2 {
            return Err(Error::Usage(format!("the mapping leaves {name} only one class")));
        }
        let title = |group: &Vec<usize>| {
            let own: Vec<&str> = labels
                .iter()
                .zip(&found)
                .filter(|(_, outputs)| *outputs == group)
                .map(|(label, _)| label.as_str())
                .collect();
            // Only a score borrows the cohort's words: a model's own classes are all that it can claim.
            if cut.is_some() && !own.is_empty() && description.training.source != crate::models::Source::Simulated {
                return own.join("+");
            }
            group.iter().map(|&output| targets[output].as_str()).collect::<Vec<_>>().join("+")
        };
        let of_label = found.iter().filter_map(|own| outputs.iter().position(|group| group == own)).collect();
        Ok(Self { names: outputs.iter().map(title).collect(), of_label, outputs, cut })
    }

    /// A [`super::Prediction`]'s probabilities, from the outputs of some folds.
    pub fn values(&self, folds: &[&Vec<f32>]) -> Vec<f64> {
        let mean = |output: usize| folds.iter().map(|fold| f64::from(fold[output])).sum::<f64>() / folds.len() as f64;
        if let Some(cut) = self.cut {
            // A score at the cut is above it.
            return vec![(cut - mean(0)).next_down(), mean(0) - cut];
        }
        let top = self.outputs.iter().flatten().map(|&output| mean(output)).fold(f64::MIN, f64::max);
        let weights: Vec<f64> =
            self.outputs.iter().map(|group| group.iter().map(|&output| (mean(output) - top).exp()).sum()).collect();
        weights.iter().map(|weight| weight / weights.iter().sum::<f64>()).collect()
    }

    /// The class of `coarser` that each of these falls in, if each falls in one.
    pub fn within(&self, coarser: &Self) -> Option<Vec<usize>> {
        let place = |class: usize| {
            let mut places =
                self.of_label.iter().zip(&coarser.of_label).filter(|(own, _)| **own == class).map(|(_, place)| *place);
            match places.next() {
                Some(first) => places.all(|other| other == first).then_some(first),
                None => coarser.names.iter().position(|name| *name == self.names[class]),
            }
        };
        (0..self.names.len()).map(place).collect()
    }
}
