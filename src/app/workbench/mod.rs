//! The Cohort tab's state: what is to be evaluated, and the evaluation that is open.

mod desk;
mod exports;
mod groups;
mod listing;
mod notebook;
mod subjects;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use desk::{Desk, DeskCommand, Page};
pub use exports::Export;
pub use listing::Listing;
pub use subjects::Opened;

use super::job::{Job, Jobs};
use crate::base::{Error, Progress, Result, folder_of};
use crate::cohort::Cohort;
use crate::evaluate::{Store, Study, Terms, is_evaluation};
use crate::models::Model;
use crate::models::library::BUILT_IN;
use crate::ops::Device;

#[derive(Clone, Debug)]
pub enum CohortCommand {
    /// A cohort, or the folder of an evaluation.
    Open(PathBuf),
    UseSimulated,
    /// The first model, or the one that it is compared with.
    SetModel(usize, Option<PathBuf>),
    AddTrainingList(PathBuf),
    SetTerms(Box<Terms>),
    SetFolder(PathBuf),
    Start,
    ShowSettings,
    Desk(DeskCommand),
}

/// What would be evaluated, as far as that could be worked out.
#[derive(Default)]
pub struct Proposal {
    pub terms: Terms,
    pub folder: PathBuf,
    pub models: Vec<Arc<Model>>,
    /// Before any mapping.
    pub cohort: Option<Cohort>,
    pub study: Option<Arc<Study>>,
    /// Why it cannot start.
    pub obstacle: Option<Error>,
    /// The user has already asked for this very evaluation in this folder.
    is_agreed: bool,
}

#[derive(Default)]
pub struct Workbench {
    pub proposal: Proposal,
    pub desk: Option<Desk>,
    planning: Option<Job<Proposal>>,
    opening: Option<Job<Desk>>,
    /// The user has asked to start, and it waits for the plan.
    is_due: bool,
}

/// Beside the cohort, and never inside its folder, where it could be taken for a class.
fn usual_folder(cohort: &Path) -> PathBuf {
    let name = if cohort.is_dir() { cohort.file_name() } else { cohort.file_stem() };
    folder_of(cohort).join(format!("{}-evaluation", name.unwrap_or_default().display()))
}

impl Proposal {
    /// For what was dropped, with the terms that its folder holds, if any. A model that the user chose goes before them.
    fn of(path: &Path, model: PathBuf, is_chosen: bool, prepared: bool) -> Result<Self> {
        let path = std::path::absolute(path)?;
        let folder = if is_evaluation(&path) { path.clone() } else { usual_folder(&path) };
        let mut terms = Terms { models: vec![model], ..Terms::default() };
        (terms.data.cohort, terms.data.prepared) = (path.clone(), prepared);
        let terms = terms.absolute()?;
        let terms = match Store::terms_in(&folder)? {
            Some(stored) if folder == path => stored,
            Some(stored) if stored.data.cohort != path => terms,
            Some(stored) if is_chosen && stored.models.first() != terms.models.first() => {
                Terms { data: stored.data, ..terms }
            }
            stored => stored.unwrap_or(terms),
        };
        Ok(Self { terms, folder, ..Self::default() })
    }

    fn fill(&mut self, progress: &Progress) -> Result<()> {
        if self.models.is_empty() {
            self.models = self.terms.load_models()?;
        }
        let cohort = self.cohort.insert(self.terms.read_cohort(&self.models, progress)?).clone();
        self.study = Some(Arc::new(Study::new(self.terms.clone(), cohort, self.models.clone())?));
        // Starting would remove the figures of a finished evaluation whose scans or models have changed since.
        if self.is_agreed && self.folder.join(crate::evaluate::METRICS).exists() {
            let store = Store::open(&self.folder)?;
            self.is_agreed = self.study.as_ref().is_some_and(|study| !study.is_waiting(&store));
        }
        Store::check(&self.folder, &self.terms)
    }

    pub fn can_start(&self) -> bool {
        self.study.is_some() && self.obstacle.is_none()
    }
}

impl Workbench {
    pub(super) fn activity(&self) -> Option<(&'static str, f32)> {
        self.planning
            .as_ref()
            .map(Job::stage)
            .or(self.opening.as_ref().map(Job::stage))
            .or_else(|| self.desk.as_ref()?.activity())
    }

    pub fn is_planning(&self) -> bool {
        self.planning.is_some() || self.opening.is_some()
    }

    pub fn has_cohort(&self) -> bool {
        !self.proposal.terms.models.is_empty()
    }

    fn plan(&mut self, jobs: &Jobs, begin: impl FnOnce(&Progress) -> Result<Proposal> + Send + 'static) {
        (self.desk, self.opening, self.is_due) = (None, None, false);
        self.planning = Some(jobs.start("Reading the cohort", move |progress| {
            let mut proposal = begin(progress)?;
            proposal.obstacle = proposal.fill(progress).err();
            Ok(proposal)
        }));
    }

    fn change(&mut self, jobs: &Jobs, change: impl FnOnce(&mut Terms, &mut PathBuf)) {
        let Proposal { terms, folder, models, .. } = &mut self.proposal;
        let earlier = terms.models.clone();
        change(terms, folder);
        if terms.models != earlier {
            // What was said of one model does not hold for another.
            (*models, terms.training_lists) = Default::default();
            if terms.models.first() != earlier.first() || terms.models.len() <= earlier.len() {
                terms.map.clear();
            }
        }
        let (terms, folder, models) = (terms.clone(), folder.clone(), models.clone());
        self.plan(jobs, move |_| Ok(Proposal { terms: terms.absolute()?, folder, models, ..Proposal::default() }));
    }

    /// `model` is the one in use, and whether the user chose it.
    pub(super) fn apply(
        &mut self,
        command: CohortCommand,
        (model, is_chosen): (PathBuf, bool),
        prepared: bool,
        jobs: &Jobs,
    ) {
        match command {
            CohortCommand::Open(path) => {
                self.proposal = Proposal::default();
                self.plan(jobs, move |_| {
                    let proposal = Proposal::of(&path, model, is_chosen, prepared)?;
                    Ok(Proposal {
                        is_agreed: Store::terms_in(&proposal.folder)?.as_ref() == Some(&proposal.terms),
                        ..proposal
                    })
                });
            }
            CohortCommand::UseSimulated => self.plan(jobs, |progress| {
                let cohort = crate::simulate::cohort_to_review(progress)?;
                Ok(Proposal { is_agreed: true, ..Proposal::of(&cohort, BUILT_IN[0].path(), true, false)? })
            }),
            CohortCommand::Desk(command) => self.desk.iter_mut().for_each(|desk| desk.apply(command.clone(), jobs)),
            CohortCommand::Start => self.is_due = true,
            _ if !self.has_cohort() => {}
            CohortCommand::SetModel(place, path) => self.change(jobs, |terms, _| {
                let rest = terms.models.split_off(place.min(terms.models.len()));
                terms.models.extend(path.into_iter().chain(rest.into_iter().skip(1)));
            }),
            CohortCommand::AddTrainingList(path) => self.change(jobs, |terms, _| terms.training_lists.push(path)),
            CohortCommand::SetTerms(new) => self.change(jobs, |terms, _| *terms = *new),
            CohortCommand::SetFolder(path) => self.change(jobs, |_, folder| *folder = path),
            CohortCommand::ShowSettings => self.change(jobs, |_, _| ()),
        }
    }

    /// Gives whatever has failed.
    pub(super) fn poll(&mut self, jobs: &Jobs, device: Option<&Device>, longest_side: usize) -> Vec<Error> {
        let mut errors = Vec::new();
        if let Some(planned) = self.planning.as_mut().and_then(Job::take) {
            self.planning = None;
            self.proposal = planned.unwrap_or_else(|error| Proposal { obstacle: Some(error), ..Proposal::default() });
            self.is_due |= self.proposal.is_agreed;
        }
        if self.planning.is_none() && std::mem::take(&mut self.is_due) {
            let (study, folder) =
                (self.proposal.study.clone().filter(|_| self.proposal.can_start()), self.proposal.folder.clone());
            self.opening = study
                .map(|study| jobs.start("Reading the results", move |_| Desk::open(&study, &folder, longest_side)));
        }
        if let Some(opened) = self.opening.as_mut().and_then(Job::take) {
            self.opening = None;
            self.desk = opened.map_err(|error| errors.push(error)).ok();
        }
        self.desk.iter_mut().for_each(|desk| errors.extend(desk.poll(jobs, device)));
        errors
    }
}
