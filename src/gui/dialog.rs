//! The system's file dialog, on a thread of its own.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use eframe::egui::Context;
use poll_promise::Promise;

use crate::app::{CohortCommand, Command, DeskCommand, Export, TrainCommand};
use crate::base::contain_panics;
use crate::cohort::Table;
use crate::simulate::Sample;

#[derive(Clone, Copy)]
pub enum Wanted {
    Files,
    Folder,
    ModelFile,
    ModelFolder,
    CohortTable,
    CohortFolder,
    ScanFolder,
    RunFolder,
    Config,
    SampleFile(Sample),
    Evaluated,
    EvaluationFolder,
    TrainingList,
    Judged { place: usize, is_folder: bool },
    Export(Export),
}

#[derive(Default)]
pub struct Dialog(Option<Promise<Option<Command>>>);

fn show(wanted: Wanted) -> Option<Command> {
    let titled = |title| rfd::FileDialog::new().set_title(title);
    let train = |path: Option<PathBuf>, command: fn(PathBuf) -> TrainCommand| path.map(command).map(Command::Train);
    let cohort =
        |path: Option<PathBuf>, command: &dyn Fn(PathBuf) -> CohortCommand| path.map(command).map(Command::Cohort);
    match wanted {
        Wanted::Evaluated => cohort(
            titled("Open a label table").add_filter("Tables", &Table::EXTENSIONS).pick_file(),
            &CohortCommand::Open,
        ),
        Wanted::EvaluationFolder => {
            cohort(titled("Choose a folder for the results").pick_folder(), &CohortCommand::SetFolder)
        }
        Wanted::TrainingList => {
            cohort(titled("Open the list of the model's subjects").pick_file(), &CohortCommand::AddTrainingList)
        }
        Wanted::Judged { place, is_folder } => {
            let dialog = titled("Choose a model");
            cohort(if is_folder { dialog.pick_folder() } else { dialog.pick_file() }, &|path| {
                CohortCommand::SetModel(place, Some(path))
            })
        }
        Wanted::Export(export) => cohort(titled("Save").set_file_name(export.file_name()).save_file(), &|path| {
            CohortCommand::Desk(DeskCommand::Export(export, path))
        }),
        // No filter: DICOM files often have no extension.
        Wanted::Files => titled("Open scans").pick_files().map(Command::Open),
        Wanted::Folder => {
            titled("Open a DICOM folder or disc").pick_folder().map(|path: PathBuf| Command::Open(vec![path]))
        }
        Wanted::ModelFile => titled("Open a model file or checkpoint").pick_file().map(Command::AddModel),
        Wanted::ModelFolder => {
            titled("Open a run's folder, or that of Qiu et al.'s weights").pick_folder().map(Command::AddModel)
        }
        Wanted::CohortTable => train(
            titled("Open a label table").add_filter("Tables", &Table::EXTENSIONS).pick_file(),
            TrainCommand::SetCohort,
        ),
        Wanted::CohortFolder => train(
            titled("Open a BIDS or CAPS folder, or one with a folder for each class").pick_folder(),
            TrainCommand::SetCohort,
        ),
        Wanted::ScanFolder => train(titled("Choose the folder of scans").pick_folder(), |path| {
            TrainCommand::Change("data.scans".into(), Some(path.to_string_lossy().as_ref().into()))
        }),
        Wanted::RunFolder => train(titled("Choose a folder for the run").pick_folder(), TrainCommand::SetFolder),
        Wanted::SampleFile(sample) => titled("Save the sample")
            .set_file_name(sample.file_name())
            .save_file()
            .map(|path| Command::SaveSample(sample, path)),
        Wanted::Config => {
            train(titled("Open a config").add_filter("TOML", &["toml"]).pick_file(), TrainCommand::UseConfig)
        }
    }
}

impl Dialog {
    pub fn ask(&mut self, context: &Context, wanted: Wanted) {
        /// With no dialog to show, rfd answers as if it had been cancelled, but sooner than anyone could.
        const QUICKEST_CANCEL: Duration = Duration::from_millis(400);
        const MISSING: &str =
            "No file dialog is available. Install zenity or xdg-desktop-portal, or drop the file on this window.";
        if self.0.is_some() {
            return;
        }
        let (context, (sender, promise)) = (context.clone(), Promise::new());
        let thread = std::thread::Builder::new().name("file dialog".into()).spawn(move || {
            let (start, answer) = (Instant::now(), contain_panics(|| Ok(show(wanted))).ok().flatten());
            sender
                .send(answer.or_else(|| (start.elapsed() < QUICKEST_CANCEL).then(|| Command::Report(MISSING.into()))));
            context.request_repaint();
        });
        self.0 = thread.ok().map(|_| promise);
    }

    pub fn poll(&mut self) -> Option<Command> {
        self.0.take()?.try_take().map_err(|waiting| self.0 = Some(waiting)).ok()?
    }
}
