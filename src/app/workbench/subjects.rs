//! The scans of an evaluation that are on show or fetched ahead, and the one view that they share in MNI space.

use std::collections::HashMap;
use std::sync::Arc;

use crate::anatomy::template;
use crate::app::heat::Scales;
use crate::app::job::{Jobs, Slot};
use crate::app::{Command, Frame, Scene, Session, View};
use crate::evaluate::{Aim, Review};
use crate::explain::Request;
use crate::ops::Device;
use crate::pipeline::Case;
use crate::volume::Point;

/// A model of a study, and those of its folds that are used.
type Jury = (usize, Vec<usize>);

pub struct Opened {
    pub row: usize,
    pub session: Slot<Box<Session>>,
    jury: Jury,
}

pub struct Subjects {
    pub current: Option<usize>,
    pub pinned: Option<usize>,
    /// Its crosshair is in MNI space.
    pub view: View,
    /// The way that the user last stepped.
    pub(super) heading: isize,
    opened: Vec<Opened>,
    /// The row that the crosshair was last moved on, and where to. Going through MNI space would shift it a little.
    lead: Option<(usize, Frame, Point)>,
    scales: HashMap<Jury, Scales>,
    longest_side: usize,
}

impl Subjects {
    pub(super) fn new(longest_side: usize) -> Self {
        let mut view = View::default();
        (view.frame, view.crosshair) = (Frame::Straightened, template::LEFT_HIPPOCAMPUS);
        Self {
            current: None,
            pinned: None,
            view,
            heading: 1,
            opened: Vec::new(),
            lead: None,
            scales: HashMap::new(),
            longest_side,
        }
    }

    /// The pinned one first.
    pub fn shown(&self) -> Vec<&Opened> {
        let rows = self.pinned.filter(|_| self.pinned != self.current).into_iter().chain(self.current);
        rows.filter_map(|row| self.opened.iter().find(|opened| opened.row == row)).collect()
    }

    pub(super) fn activity(&self) -> Option<(&'static str, f32)> {
        self.opened.iter().find_map(|opened| opened.session.stage().or_else(|| opened.session.ready()?.activity()))
    }

    /// The shared view, as it falls on one scan. Until that is registered, it is shown as it was acquired.
    pub fn view_of<'a>(&self, opened: &'a Opened) -> Option<(View, Scene<'a>)> {
        let (session, mut view) = (opened.session.ready()?, self.view.clone());
        let scene = Scene::new(session, view.frame).or_else(|| Scene::new(session, Frame::Acquired))?;
        view.frame = scene.frame;
        match self.lead {
            Some((row, frame, point)) if (row, frame) == (opened.row, scene.frame) => view.crosshair = point,
            _ => view.move_crosshair(scene.at_mni(&self.view.crosshair).unwrap_or(session.picture.middle), &scene),
        }
        Some((view, scene))
    }

    pub(super) fn look(&mut self, row: usize, command: Command) {
        if let Command::SetFrame(frame) = command {
            self.view.frame = frame;
            return;
        }
        let opened = self.opened.iter().find(|opened| opened.row == row);
        let Some(((mut view, scene), session)) =
            opened.and_then(|opened| self.view_of(opened).zip(opened.session.ready()))
        else {
            return self.view.apply(command, None);
        };
        let before = view.crosshair;
        view.apply(command, Some(session));
        let moved = (view.crosshair != before).then_some(view.crosshair);
        self.lead = moved.map(|point| (row, view.frame, point)).or(self.lead);
        (view.frame, view.crosshair) =
            (self.view.frame, moved.and_then(|point| scene.in_mni(&point)).unwrap_or(self.view.crosshair));
        self.view = view;
    }

    /// `next` is fetched once those on show have their maps.
    pub(super) fn poll(
        &mut self,
        jobs: &Jobs,
        review: &Review,
        (judge, request, aim): (usize, &Request, Aim),
        next: Option<usize>,
        device: Option<&Device>,
    ) {
        let (study, shown) = (&review.study, Vec::from_iter(self.current.into_iter().chain(self.pinned)));
        let next = next.filter(|_| self.current.is_some());
        self.opened.retain(|opened| shown.contains(&opened.row) || Some(opened.row) == next);
        for row in shown.iter().copied().chain(next) {
            if self.opened.iter().all(|opened| opened.row != row) {
                if !shown.contains(&row) && self.activity().is_some() {
                    continue;
                }
                let (path, choices, longest_side) =
                    (study.cohort.members[row].path.clone(), study.choices, self.longest_side);
                let job = jobs.start("Reading", move |progress| {
                    let case = Case::read(&path, choices, progress)?;
                    Ok(Box::new(Session::new(Arc::clone(&case), Arc::clone(&case.scan), longest_side)))
                });
                self.opened.push(Opened { row, session: Slot::Running(job), jury: Jury::default() });
            }
            let Some(opened) = self.opened.iter_mut().find(|opened| opened.row == row) else { continue };
            opened.session.poll();
            let Slot::Ready(session) = &mut opened.session else { continue };
            // The map must be of the very folds that gave the table its answer.
            let jury = (judge, review.verdicts[judge][row].folds.clone());
            if opened.jury != jury {
                session.forget_result();
                (session.age, opened.jury) = (study.judges[judge].age(&study.cohort.members[row]), jury.clone());
            }
            let model = (!jury.1.is_empty()).then(|| study.judges[judge].model_of(&jury.1));
            let origin = session.world_at_mni(&self.view.crosshair).unwrap_or_default();
            let request = review.request_for(judge, row, request, aim).looking_from(origin);
            session.advance(jobs, model.as_ref().zip(Some(&request)).zip(device), self.scales.entry(jury).or_default());
        }
        let is_idle = |jury: &Jury| self.opened.iter().all(|opened| opened.jury != *jury);
        self.scales.iter_mut().filter(|(jury, _)| is_idle(jury)).for_each(|(_, scales)| scales.release());
    }
}
