//! The groups of options that several commands share.

use std::path::PathBuf;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use toml::Value;

use super::arguments::Global;
use crate::base::{Result, Shard};
use crate::explain::{Baseline, Method, Request};
use crate::models::Model;
use crate::volume::Point;

pub fn numbers<const N: usize>(text: &str) -> Result<[f64; N], String> {
    let numbers: Option<Vec<f64>> =
        text.split(',').map(|part| part.trim().parse().ok().filter(|value: &f64| value.abs() < 1e30)).collect();
    numbers.and_then(|numbers| numbers.try_into().ok()).ok_or(format!("write {N} numbers with commas between them"))
}

pub fn point(text: &str) -> Result<Point, &'static str> {
    numbers(text).ok().map(Point::from).filter(|point| point.coords.amax() < 1e9).ok_or("write it like -27,-17,-16")
}

#[derive(Args)]
pub struct ShardOption {
    /// Do only the Ith of N shares of the scans, as one job of an array
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
}

impl ShardOption {
    pub fn get(&self) -> Shard {
        self.shard.unwrap_or(Shard::WHOLE)
    }
}

#[derive(Args)]
#[command(next_help_heading = "Cohort")]
pub struct CohortOptions {
    /// cn-mci-ad, ad-cn, pmci-smci, or classes with commas [default: those that the table has]
    #[arg(long)]
    task: Option<String>,
    /// The column that holds the label
    #[arg(long, value_name = "COLUMN")]
    label: Option<String>,
    /// Keep only rows like COLPROT=ADNI1,ADNI2 or AGE>=60
    #[arg(long, value_name = "RULE")]
    filter: Vec<String>,
    /// Keep only each subject's first visit
    #[arg(long)]
    baseline_only: bool,
    /// Where the scans are [default: beside the table]
    #[arg(long, value_name = "DIR")]
    scans: Option<PathBuf>,
    /// The download list to join to ADNIMERGE [default: any beside it]
    #[arg(long, value_name = "FILE")]
    images: Option<PathBuf>,
    /// The scans are already on the recipe's grid
    #[arg(long)]
    prepared: bool,
    /// Where each voxel index points, such as ASL, for files that do not say
    #[arg(long, value_name = "LETTERS")]
    orientation: Option<String>,
}

impl CohortOptions {
    pub fn put_in(&self, request: &mut crate::train::Request) -> Result<()> {
        let text = |text: &Option<String>| text.clone().map(Value::from);
        let values = [
            ("data.task", text(&self.task)),
            ("data.columns.label", text(&self.label)),
            ("data.baseline_only", self.baseline_only.then_some(true.into())),
            ("data.prepared", self.prepared.then_some(true.into())),
            ("data.orientation", text(&self.orientation)),
        ];
        values.into_iter().for_each(|(name, value)| request.set(name, value));
        for (name, path) in [("data.scans", &self.scans), ("data.images", &self.images)] {
            path.iter().try_for_each(|path| request.set_path(name, path))?;
        }
        self.filter.iter().try_for_each(|rule| request.filter(rule))
    }
}

pub fn method() -> impl TypedValueParser<Value = Method> {
    let named = |name: String| Method::named(&name).ok_or("no such method");
    PossibleValuesParser::new(Method::ALL.map(Method::name)).try_map(named)
}

#[derive(Args)]
pub struct MapOptions {
    /// [default: the model's own; else saliency for Liu's networks, gradcam for Zhang's, hirescam for Qiu's]
    #[arg(long, value_parser = method())]
    method: Option<Method>,
    /// The class to explain [default: the disease]
    #[arg(long, value_name = "NAME")]
    pub class: Option<String>,
    /// The layer for gradcam, hirescam or attention; `sulcus models show` lists them
    #[arg(long, value_name = "NAME")]
    layer: Option<String>,
    /// Gaussian smoothing in the map's cells [default: 0.8 for saliency, smoothgrad and integrated-gradients, else 0]
    #[arg(long, value_name = "SIGMA")]
    smooth: Option<f32>,
    /// Noisy copies for smoothgrad, or steps for integrated-gradients [default: 25 and 50]
    #[arg(long, value_name = "N")]
    samples: Option<usize>,
    /// The noise's standard deviation for smoothgrad, as a share of the input's range [default: 0.1]
    #[arg(long, value_name = "SHARE")]
    noise: Option<f32>,
    /// What integrated-gradients starts from, and what occlusion hides a region with
    #[arg(long, value_enum, default_value_t)]
    baseline: Baseline,
}

impl MapOptions {
    pub fn request(&self, model: &Model, global: &Global) -> Result<Request> {
        let usual = crate::app::map_for(model, self.method, self.class.clone(), self.layer.clone())?;
        let request = Request {
            smoothing: self.smooth,
            samples: self.samples,
            noise: self.noise.unwrap_or(usual.noise),
            seed: global.seed.unwrap_or(0),
            baseline: self.baseline,
            ..usual
        };
        request.checked(model)
    }
}
