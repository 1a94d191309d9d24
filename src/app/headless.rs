//! The app with no window, for the commands that save what it would show.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::opening::Found;
use super::{App, Command, Lens};
use crate::base::Result;
use crate::formats::Scan;
use crate::hardware::Choice;
use crate::models::Model;
use crate::pipeline::Choices;

impl App {
    /// With no lens, slices are drawn on the CPU. It is to be run on the thread that made it.
    pub fn headless(
        scan: Scan,
        choices: Choices,
        (path, model): (&Path, &Arc<Model>),
        device: Choice,
        lens: Option<Arc<dyn Lens>>,
    ) -> Result<Self> {
        let (thread, longest_side) =
            (std::thread::current(), lens.as_ref().map_or(usize::MAX, |lens| lens.longest_side()));
        let mut app = Self::new(choices.prepared, longest_side, Arc::new(move || thread.unpark()));
        lens.into_iter().for_each(|lens| app.lens = lens);
        app.models.push((path.into(), Arc::clone(model)));
        [Command::ChooseDevice(device), Command::ChooseModel(path.into())]
            .into_iter()
            .for_each(|command| app.apply(command));
        let case = crate::pipeline::Case::new(Arc::new(scan), choices)?;
        let session = super::Session::new(Arc::clone(&case), Arc::clone(&case.scan), longest_side);
        app.take_opened(Found::Scan(session.into()));
        Ok(app)
    }

    /// Applies the commands of a view, and waits until no work is left.
    pub fn run(&mut self, view: Vec<Command>) {
        self.apply(Command::Recall(view));
        self.poll();
        while self.activity().is_some() {
            std::thread::park_timeout(Duration::from_millis(100));
            self.poll();
        }
    }
}
