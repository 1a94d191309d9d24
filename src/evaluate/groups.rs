//! The mean of many subjects' maps in MNI space, and the difference of two such means.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use super::Review;
use crate::anatomy::template;
use crate::base::{Error, InFile, Progress, Result, digest};
use crate::explain::{self, Method, Region, Request};
use crate::formats::{Space, write_volume};
use crate::models::Mode;
use crate::ops::Device;
use crate::pipeline::{Case, Choices, for_each_in_order, scans_at_once};
use crate::volume::{Grid, Mapping, Volume, quantiles};

/// Which class a subject's map is of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Aim {
    /// The subject's label
    #[default]
    True,
    /// The model's answer
    Predicted,
    /// The same class for everyone
    Disease,
}

#[derive(Clone)]
pub struct GroupMap {
    pub map: Volume,
    /// What it is the mean or the difference of.
    pub title: String,
    /// The method and the class, and what the model was trained on.
    pub about: String,
    pub request: Request,
    /// The furthest from zero first.
    pub regions: Vec<Region>,
    /// The top of its colour bar, which is its own.
    pub scale: f32,
    pub is_signed: bool,
}

impl Review {
    /// `request` for the class that `aim` picks. For a scan with no answer, that is its true one.
    pub fn request_for(&self, judge: usize, row: usize, request: &Request, aim: Aim) -> Request {
        let own = &self.study.judges[judge];
        let class = match (aim, self.verdicts[judge][row].prediction()) {
            (Aim::Disease, _) => return request.clone(),
            (Aim::Predicted, Some(prediction)) => prediction.predicted(),
            _ => own.classes.of_label[self.study.cohort.members[row].class],
        };
        Request { class: own.output_of(class).into(), ..request.clone() }
    }

    /// It is kept in `folder`, since another group is likely to have the same subject.
    fn map_in_mni(
        &self,
        (judge, row): (usize, usize),
        request: &Request,
        folder: &Path,
        device: &Device,
        progress: &Progress,
    ) -> Result<Volume> {
        let (study, folds) = (&self.study, &self.verdicts[judge][row].folds);
        let (judge, member, grid) =
            (&study.judges[judge], &study.cohort.members[row], Grid::covering(template::BOX, 2.0));
        let path =
            folder.join("maps").join(digest(format!("{} {folds:?} {request:?}", study.key(judge, row))) + ".nii.gz");
        let kept = Choices::default().read_scan(&path, progress).and_then(|scan| scan.volume(0));
        if let Some(map) = kept.ok().filter(|map| map.grid().shape == grid.shape) {
            return Ok(Volume::new(grid, map.into_data()));
        }
        let model = judge.model_of(folds);
        let prepared =
            Arc::new(Case::read(&member.path, study.choices, progress)?.prepare(&model.description.recipe, progress)?);
        let heatmap = prepared
            .score(&model, judge.age(member), Mode::Explain, device, progress)?
            .explain(request, progress)
            .in_file(&member.path)?;
        let map = heatmap.map.resampled_smoothly(&grid, &prepared.grid_from_mni());
        // It is only kept to save time, so a folder that cannot be written to will do.
        write_volume(&path, &map, Space::Mni).ok();
        Ok(map)
    }

    /// Over those of `rows` that are in the figures. Each subject weighs the same, however many scans they have.
    pub fn group_map(
        &self,
        (judge, rows, name): (usize, &[usize], &str),
        (request, aim): (&Request, Aim),
        (folder, device): (&Path, &Device),
        progress: &Progress,
    ) -> Result<GroupMap> {
        let rows: Vec<usize> = rows.iter().copied().filter(|&row| self.verdicts[judge][row].is_counted).collect();
        if rows.is_empty() || request.method == Method::Attention {
            let cause = if rows.is_empty() {
                format!("no scan that is in the figures matches {name}")
            } else {
                "attention has no group map".into()
            };
            return Err(Error::Usage(cause));
        }
        let (person, mut scans) = (|row: usize| &self.study.cohort.members[row].person, HashMap::<_, f32>::new());
        rows.iter().for_each(|&row| *scans.entry(person(row)).or_default() += 1.0);
        let (mut mean, quiet) = (Volume::filled(Grid::covering(template::BOX, 2.0), 0.0), progress.quiet());
        let work = |at: usize| {
            quiet.check()?;
            self.map_in_mni((judge, rows[at]), &self.request_for(judge, rows[at], request, aim), folder, device, &quiet)
        };
        progress.report("Mapping the group", 0.0)?;
        for_each_in_order(rows.len(), scans_at_once(device, Mode::Explain), work, |at, map| {
            let weight = 1.0 / (scans[person(rows[at])] * scans.len() as f32);
            mean = mean.zip(&map?, |sum, value| sum + weight * value);
            progress.advance((at + 1) as f32 / rows.len() as f32)
        })?;
        let (figures, is_score) = (&self.figures[judge], self.study.judges[judge].classes.cut.is_some());
        let class = match aim {
            _ if is_score => "the score",
            Aim::True => "each subject's true class",
            Aim::Predicted => "each subject's predicted class",
            Aim::Disease => &request.class,
        };
        let layer = if request.method.uses_layer() { format!(" at {}", request.layer) } else { String::new() };
        let overlap = if figures.is_overlap_unknown() { " Overlap unknown." } else { "" };
        let about = format!(
            "{}{layer}, for {class}. {}: {}{overlap}",
            request.method.title(),
            figures.model,
            figures.trained_on
        );
        Ok(GroupMap::new(
            mean,
            format!("{name} (n = {})", scans.len()),
            about,
            request.clone(),
            request.method.is_signed(),
        ))
    }
}

impl GroupMap {
    fn new(map: Volume, title: String, about: String, request: Request, is_signed: bool) -> Self {
        let mut regions =
            explain::regions(&map, &template::atlas().resampled_nearest(map.grid(), &Mapping::identity()));
        regions.sort_by(|a, b| b.mean.abs().total_cmp(&a.mean.abs()));
        let [high] = quantiles(map.data().iter().map(|value| value.abs()), [0.9995]);
        Self { scale: if high.is_normal() { high } else { 1.0 }, map, title, about, request, regions, is_signed }
    }

    pub fn minus(&self, other: &Self) -> Self {
        let (map, title) =
            (self.map.zip(&other.map, |own, other| own - other), format!("{} minus {}", self.title, other.title));
        let about = if self.about == other.about {
            self.about.clone()
        } else {
            format!("First: {} Second: {}", self.about, other.about)
        };
        Self::new(map, title, about, self.request.clone(), true)
    }
}
