//! An evaluation that is open: its scoring, its review as that goes on, and what the user has chosen in it.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::groups::Groups;
use super::notebook::Notebook;
use super::subjects::Subjects;
use super::{Export, Listing};
use crate::app::job::{Job, Jobs, Slot, finished};
use crate::app::{Command, View};
use crate::base::{Error, Result, Shard};
use crate::evaluate::{Aim, Column, Filter, Note, Review, Sheet, Store, Study};
use crate::explain::Request;
use crate::ops::Device;
use crate::report;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Page {
    Figures,
    Subject,
    Groups,
}

#[derive(Clone, Debug)]
pub enum DeskCommand {
    /// Whether the scans that wait are scored.
    Run(bool),
    ShowPage(Page),
    ShowJudge(usize),
    Search(String),
    /// Lists a cell of the confusion matrix, by its true and predicted class, and opens its first scan.
    ShowCell(Option<[usize; 2]>),
    /// A second time reverses it, and a third puts the errors first again.
    Sort(Column),
    SetAxis(usize, String),
    Select(usize),
    Step(isize),
    /// Keeps a scan on show beside the one that is selected.
    Pin(Option<usize>),
    SetAim(Aim),
    Explain(Request),
    /// A change of view, made on this row's scan.
    Look(usize, Box<Command>),
    SetNote(usize, Note),
    MakeGroup,
    CancelGroup,
    ShowGroup(usize),
    /// From the one on show.
    SubtractGroup(usize),
    LookAtGroup(Box<Command>),
    Export(Export, PathBuf),
}

/// What decides the listing.
#[derive(Clone, Debug, PartialEq)]
pub struct Wishes {
    pub judge: usize,
    pub filter: Filter,
    /// The column, and whether it falls.
    pub sort: Option<(Column, bool)>,
    pub axes: [String; 2],
}

pub struct Desk {
    pub store: Arc<Store>,
    pub page: Page,
    pub wishes: Wishes,
    /// It holds the review that it is of, so the two always agree.
    pub listing: Arc<Listing>,
    pub request: Request,
    pub aim: Aim,
    pub subjects: Subjects,
    pub groups: Groups,
    pub notebook: Notebook,
    /// Empty while it waits for a device; failed if it was stopped.
    pub run: Slot<()>,
    /// What was last exported.
    pub exported: Option<PathBuf>,
    review: Arc<Review>,
    reviewing: Option<Job<Arc<Review>>>,
    /// How many results the last review had, and when the next may begin.
    reviewed: (usize, Instant),
    relisting: Option<Job<Listing>>,
    writing: Option<Job<Option<PathBuf>>>,
    exporting: Option<Job<Option<PathBuf>>>,
    opens_first: bool,
}

impl Desk {
    pub(super) fn open(study: &Arc<Study>, folder: &Path, longest_side: usize) -> Result<Self> {
        let (store, notebook) = (Arc::new(Store::begin(folder, &study.terms)?), Notebook::open(folder)?);
        report::evaluation::clear_if_stale(study, &store);
        let (review, first) = (Arc::new(Review::new(study, &store)), &study.judges[0]);
        let sureness = if first.classes.cut.is_some() {
            "score".into()
        } else {
            format!("p_{}", first.classes.names[first.positive])
        };
        let has_age = study.cohort.members.iter().any(|member| member.age.is_some());
        let wishes = Wishes {
            judge: 0,
            filter: Filter::default(),
            sort: None,
            axes: [if has_age { "age" } else { "label" }.into(), sureness],
        };
        Ok(Self {
            listing: Arc::new(Listing::new(Arc::clone(&review), &notebook.notes, wishes.clone())),
            request: Request::default_for(&first.model),
            page: Page::Figures,
            aim: Aim::default(),
            subjects: Subjects::new(longest_side),
            groups: Groups::new(longest_side),
            run: Slot::Empty,
            exported: None,
            reviewing: None,
            reviewed: (0, Instant::now()),
            relisting: None,
            writing: None,
            exporting: None,
            opens_first: false,
            store,
            wishes,
            notebook,
            review,
        })
    }

    pub fn sheet(&self) -> Sheet<'_> {
        Sheet { review: &self.listing.review, notes: &self.notebook.notes }
    }

    pub fn judge(&self) -> usize {
        self.wishes.judge
    }

    pub(super) fn activity(&self) -> Option<(&'static str, f32)> {
        let own = [&self.writing, &self.exporting].into_iter().find_map(|job| job.as_ref().map(Job::stage));
        (self.subjects.activity().or(self.groups.activity()).or(self.run.stage()).or(own))
            .or(self.reviewing.as_ref().map(Job::stage))
            .or(self.relisting.as_ref().map(Job::stage))
            .or(self.notebook.activity())
            .or(self.run.is_empty().then_some(("Starting", 0.0)))
    }

    fn select(&mut self, row: usize) {
        (self.subjects.current, self.page) = (Some(row), Page::Subject);
    }

    /// The row so many places down the list from the one that is selected.
    fn neighbour(&self, by: isize) -> Option<usize> {
        let place = self.subjects.current.and_then(|current| self.listing.place_of(current));
        self.listing.rows.get(place.map_or(Some(0), |place| place.checked_add_signed(by))?).copied()
    }

    pub(super) fn apply(&mut self, command: DeskCommand, jobs: &Jobs) {
        let (wishes, study) = (&mut self.wishes, &self.review.study);
        match command {
            DeskCommand::Run(runs) => self.run = if runs { Slot::Empty } else { Slot::Failed(Error::Cancelled) },
            DeskCommand::ShowPage(Page::Subject) => self
                .neighbour(0)
                .filter(|_| self.subjects.current.is_none())
                .or(self.subjects.current)
                .into_iter()
                .for_each(|row| self.select(row)),
            DeskCommand::ShowPage(page) => self.page = page,
            DeskCommand::ShowJudge(judge) => {
                (wishes.judge, wishes.filter.cell, wishes.sort) = (judge, None, None);
                self.request = Request::default_for(&study.judges[judge].model);
            }
            DeskCommand::Search(query) => wishes.filter.query = query,
            DeskCommand::ShowCell(cell) => {
                wishes.filter = Filter {
                    query: String::new(),
                    cell: cell.map(|[truth, predicted]| [wishes.judge, truth, predicted]),
                };
                self.opens_first = cell.is_some();
            }
            DeskCommand::Sort(column) => {
                wishes.sort = match wishes.sort.take().filter(|(own, _)| *own == column) {
                    Some((_, is_falling)) => (!is_falling).then_some((column, true)),
                    None => Some((column, false)),
                };
            }
            DeskCommand::SetAxis(axis, name) => wishes.axes[axis] = name,
            DeskCommand::Select(row) => self.select(row),
            DeskCommand::Step(by) => {
                self.subjects.heading = by.signum();
                self.neighbour(by).into_iter().for_each(|row| self.select(row));
            }
            DeskCommand::Pin(row) => self.subjects.pinned = row,
            DeskCommand::SetAim(aim) => self.aim = aim,
            DeskCommand::Explain(request) => self.request = request,
            DeskCommand::Look(row, command) => self.subjects.look(row, *command),
            DeskCommand::SetNote(row, note) => self.notebook.set(&study.cohort.members[row].person, note),
            DeskCommand::MakeGroup => {
                self.groups.ask(&self.listing, (self.request.clone(), self.aim), &self.store.folder)
            }
            DeskCommand::CancelGroup => self.groups.cancel(),
            DeskCommand::ShowGroup(index) => self.groups.show(index, jobs),
            DeskCommand::SubtractGroup(index) => self.groups.subtract(index, jobs),
            DeskCommand::LookAtGroup(command) => self.groups.look(*command),
            DeskCommand::Export(export, path) => {
                let (listing, notes, group) =
                    (Arc::clone(&self.listing), Arc::clone(&self.notebook.notes), self.groups.shown());
                let convention = self.groups.view.convention;
                self.exporting = Some(jobs.start("Saving", move |_| {
                    export.write(&path, &listing, &notes, group.zip(Some(convention))).map(|()| Some(path))
                }));
            }
        }
    }

    pub(in crate::app) fn follow(&mut self, main: &View) {
        self.subjects.view.follow(main);
        self.groups.view.follow(main);
    }

    fn poll_scoring(&mut self, jobs: &Jobs, device: Option<&Device>, errors: &mut Vec<Error>) {
        /// Reviewing takes cores from scoring, so it is done no more often than this, nor for more than a fifth of the time.
        const INTERVAL: Duration = Duration::from_millis(400);
        let (study, store, was_running) =
            (Arc::clone(&self.review.study), Arc::clone(&self.store), self.run.stage().is_some());
        self.run.poll();
        if let Some(device) = device.filter(|_| self.run.is_empty()).cloned() {
            self.run = Slot::Running(jobs.start("Scoring the cohort", move |progress| {
                study.run(&store, Shard::WHOLE, &device, progress).map(drop)
            }));
            return;
        }
        if was_running && self.run.ready().is_some() {
            let (study, store, notes) = (Arc::clone(&study), Arc::clone(&store), Arc::clone(&self.notebook.notes));
            self.writing = Some(jobs.start("Writing the figures", move |_| {
                report::evaluation::write(Sheet { review: &Review::new(&study, &store), notes: &notes }, &store.folder)
                    .map(|()| None)
            }));
        }
        errors.extend(self.run.failure().filter(|_| was_running).cloned());
        if let Some(review) = finished(&mut self.reviewing, errors) {
            (self.review, self.reviewed.1) = (review, Instant::now() + INTERVAL.max(4 * self.reviewed.1.elapsed()));
        }
        let is_time = self.run.stage().is_none() || Instant::now() >= self.reviewed.1;
        if self.reviewing.is_none() && store.added() != self.reviewed.0 && is_time {
            self.reviewed = (store.added(), Instant::now());
            self.reviewing = Some(jobs.start("Counting", move |_| Ok(Arc::new(Review::new(&study, &store)))));
        }
    }

    pub(super) fn poll(&mut self, jobs: &Jobs, device: Option<&Device>) -> Vec<Error> {
        let mut errors = Vec::new();
        self.poll_scoring(jobs, device, &mut errors);
        finished(&mut self.writing, &mut errors);
        self.exported = finished(&mut self.exporting, &mut errors).flatten().or(self.exported.take());
        if let Some(listing) = finished(&mut self.relisting, &mut errors) {
            self.listing = Arc::new(listing);
        }
        if self.listing.wishes == self.wishes && std::mem::take(&mut self.opens_first) {
            self.listing.rows.first().copied().into_iter().for_each(|row| self.select(row));
        }
        if self.relisting.is_none()
            && (self.listing.wishes != self.wishes || !Arc::ptr_eq(&self.listing.review, &self.review))
        {
            let (review, notes, wishes) =
                (Arc::clone(&self.review), Arc::clone(&self.notebook.notes), self.wishes.clone());
            self.relisting = Some(jobs.start("Listing", move |_| Ok(Listing::new(review, &notes, wishes))));
        }
        let next = self.neighbour(self.subjects.heading);
        let asked = (self.wishes.judge, &self.request, self.aim);
        self.subjects.poll(jobs, &self.listing.review, asked, next, device);
        self.groups.poll(jobs, device, &mut errors);
        self.notebook.poll(jobs, &mut errors);
        errors
    }
}
