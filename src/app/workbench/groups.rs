//! The group maps that have been made, and the one on show.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Listing;
use crate::anatomy::template;
use crate::app::job::{Job, Jobs, Slot, finished};
use crate::app::{Command, Session, View};
use crate::base::Error;
use crate::evaluate::{Aim, GroupMap};
use crate::explain::Request;
use crate::ops::Device;

pub struct Groups {
    pub maps: Vec<Arc<GroupMap>>,
    pub chosen: usize,
    /// The chosen one, on the template.
    pub session: Slot<Session>,
    pub view: View,
    /// It waits for a device.
    asked: Option<(Arc<Listing>, (Request, Aim), PathBuf)>,
    making: Option<Job<GroupMap>>,
    longest_side: usize,
}

impl Groups {
    pub(super) fn new(longest_side: usize) -> Self {
        let mut view = View::default();
        view.crosshair = template::LEFT_HIPPOCAMPUS;
        Self { maps: Vec::new(), chosen: 0, session: Slot::Empty, view, asked: None, making: None, longest_side }
    }

    pub fn shown(&self) -> Option<Arc<GroupMap>> {
        self.maps.get(self.chosen).cloned()
    }

    /// How far along the one that is being made is.
    pub fn making(&self) -> Option<(&'static str, f32)> {
        self.making.as_ref().map(Job::stage).or(self.asked.as_ref().map(|_| ("Mapping the group", 0.0)))
    }

    pub(super) fn activity(&self) -> Option<(&'static str, f32)> {
        self.making().or(self.session.stage())
    }

    pub(super) fn ask(&mut self, listing: &Arc<Listing>, kind: (Request, Aim), folder: &Path) {
        self.asked = Some((Arc::clone(listing), kind, folder.into()));
    }

    pub(super) fn cancel(&mut self) {
        (self.asked, self.making) = (None, None);
    }

    pub(super) fn show(&mut self, index: usize, jobs: &Jobs) {
        let (Some(group), longest_side) = (self.maps.get(index).cloned(), self.longest_side) else { return };
        (self.chosen, self.session) =
            (index, Slot::Running(jobs.start("Drawing", move |_| Session::of_group(&group, longest_side))));
    }

    pub(super) fn subtract(&mut self, index: usize, jobs: &Jobs) {
        let pair = self.shown().zip(self.maps.get(index).cloned());
        self.making = pair.map(|(first, second)| jobs.start("Subtracting", move |_| Ok(first.minus(&second))));
    }

    pub(super) fn look(&mut self, command: Command) {
        self.view.apply(command, self.session.ready());
    }

    pub(super) fn poll(&mut self, jobs: &Jobs, device: Option<&Device>, errors: &mut Vec<Error>) {
        self.session.poll();
        if let Some(device) = device.cloned()
            && let Some((listing, (request, aim), folder)) = self.asked.take()
        {
            self.making = Some(jobs.start("Mapping the group", move |progress| {
                let who = (listing.wishes.judge, listing.rows.as_slice(), &*listing.title());
                listing.review.group_map(who, (&request, aim), (&folder, &device), progress)
            }));
        }
        if let Some(group) = finished(&mut self.making, errors) {
            self.maps.push(Arc::new(group));
            self.show(self.maps.len() - 1, jobs);
        }
    }
}
