//! A model's answer for a scan, and maps of it.

use std::sync::Arc;

use super::Prepared;
use crate::anatomy::Unfit;
use crate::base::{Progress, Result};
use crate::explain::{Explained, Request};
use crate::models::{AgeUse, Answer, Evaluation, Mode, Model, Output, age_row};
use crate::ops::Device;
use crate::volume::{Grid, Volume};

pub struct Reading {
    pub prepared: Arc<Prepared>,
    pub model: Arc<Model>,
    /// The age in years that the model used.
    pub age: Option<f64>,
    pub evaluation: Evaluation,
}

/// A map in the MNI space of its recipe.
pub struct Heatmap {
    pub prepared: Arc<Prepared>,
    pub request: Request,
    pub map: Volume,
}

impl Prepared {
    /// `age` is one that the user gave. Only [`Mode::Explain`] keeps what [`Reading::explain`] needs.
    pub fn score(
        self: &Arc<Self>,
        model: &Arc<Model>,
        age: Option<f64>,
        mode: Mode,
        device: &Device,
        progress: &Progress,
    ) -> Result<Reading> {
        let age = match model.description.age {
            AgeUse::Unused => None,
            AgeUse::IfGiven => age,
            AgeUse::Required => {
                Some(age.or(self.case.scan.study.as_ref().and_then(|study| study.age_years)).ok_or(Unfit::AgeNeeded)?)
            }
        };
        let row = age.map(|years| age_row(years).ok_or(Unfit::AgeNeeded)).transpose()?;
        progress.report("Scoring", 0.0)?;
        let evaluation = model.evaluate(self.network_input()?, row, mode, device, progress)?;
        Ok(Reading { prepared: Arc::clone(self), model: Arc::clone(model), age, evaluation })
    }
}

impl Reading {
    pub fn answer(&self) -> &Answer {
        &self.evaluation.answer
    }

    /// The result in a few words.
    pub fn headline(&self) -> String {
        let description = &self.model.description;
        match (self.answer(), &description.output) {
            (Answer::Classes { label, .. }, _) => {
                description.finding().map_or(label.clone(), |finding| format!("{finding}: {label}"))
            }
            (Answer::Score { label: Some(side), score, .. }, Output::Score { cut: Some(cut), .. }) => {
                format!("Score {score:.2}, {side} the cut of {cut}")
            }
            (Answer::Score { score, .. }, _) => format!("Score {score:.2}"),
        }
    }

    pub fn age_note(&self) -> Option<String> {
        self.age.map(|years| format!("An age of {years:.1} years was used."))
    }

    /// Reuses the forward pass, so another class or layer costs only part of a backward one.
    pub fn explain(&self, request: &Request, progress: &Progress) -> Result<Heatmap> {
        progress.report("Explaining", 0.0)?;
        let (model, evaluation, labels) = (&*self.model, &self.evaluation, &|| self.prepared.input_labels());
        let origin = self.prepared.grid_from_world().apply(&request.origin);
        let map = Explained { model, evaluation, labels }.map(&Request { origin, ..request.clone() }, progress)?;
        Ok(Heatmap { prepared: Arc::clone(&self.prepared), request: request.clone(), map })
    }
}

impl Heatmap {
    /// What it shows, and how it was made.
    pub fn legend(&self, model: &Model) -> String {
        let Request { method, layer, .. } = &self.request;
        let layer = if method.uses_layer() { format!(" at {layer}") } else { String::new() };
        format!(
            "{}: {}{layer}, in cells of {} mm",
            self.request.meaning(model),
            method.title(),
            self.map.grid().spacing()[0]
        )
    }

    /// The map carried to a grid in the scan's world.
    pub fn on_grid(&self, grid: &Grid) -> Volume {
        self.map.resampled(grid, &self.prepared.grid_from_world())
    }
}
