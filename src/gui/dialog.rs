//! The system's file dialog, on a thread of its own.

use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use eframe::egui::Context;
use poll_promise::Promise;

use crate::app::{CohortCommand, Command, DeskCommand, Export, Saved, TrainCommand};
use crate::base::contain_panics;
use crate::cohort::Table;
use crate::pipeline::Case;
use crate::simulate::Sample;

#[derive(Clone)]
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
    Judged {
        place: usize,
        is_folder: bool,
    },
    Export(Export),
    /// Each of these two is for the scan that was open when it was asked for.
    Saved(Saved, Weak<Case>),
    Overlay {
        is_in_mni: bool,
        case: Weak<Case>,
    },
    Photograph,
}

pub enum Question {
    Files,
    /// With one of these endings, or with any.
    File(&'static [&'static str]),
    Folder,
    /// Where to save, and the name to offer.
    Place(String),
}

/// Whatever asks the user for paths, under a title. It gives none if they cancel.
pub type Chooser = Arc<dyn Fn(&str, Question) -> Vec<PathBuf> + Send + Sync>;

pub enum Answer {
    Command(Box<Command>),
    /// Where a picture of the window is to go.
    Photograph(PathBuf),
}

fn ask_the_system(title: &str, question: Question) -> Vec<PathBuf> {
    let dialog = rfd::FileDialog::new().set_title(title);
    Vec::from_iter(match question {
        // No filter: DICOM files often have no extension.
        Question::Files => return dialog.pick_files().unwrap_or_default(),
        Question::File([]) => dialog.pick_file(),
        Question::File(endings) => dialog.add_filter(endings.join(", "), endings).pick_file(),
        Question::Folder => dialog.pick_folder(),
        Question::Place(name) => dialog.set_file_name(name).save_file(),
    })
}

impl Wanted {
    fn question(&self) -> (&'static str, Question) {
        use Question::{File, Files, Folder, Place};
        match self {
            Self::Files => ("Open scans", Files),
            Self::Folder => ("Open a DICOM folder or disc", Folder),
            Self::ModelFile => ("Open a model file or checkpoint", File(&[])),
            Self::ModelFolder => ("Open a run's folder, or that of Qiu et al.'s weights", Folder),
            Self::CohortTable | Self::Evaluated => ("Open a label table", File(&Table::EXTENSIONS)),
            Self::CohortFolder => ("Open a BIDS or CAPS folder, or one with a folder for each class", Folder),
            Self::ScanFolder => ("Choose the folder of scans", Folder),
            Self::RunFolder => ("Choose a folder for the run", Folder),
            Self::Config => ("Open a config", File(&["toml"])),
            Self::SampleFile(sample) => ("Save the sample", Place(sample.file_name())),
            Self::EvaluationFolder => ("Choose a folder for the results", Folder),
            Self::TrainingList => ("Open the list of the model's subjects", File(&[])),
            Self::Judged { is_folder, .. } => ("Choose a model", if *is_folder { Folder } else { File(&[]) }),
            Self::Export(export) => ("Save", Place(export.file_name().into())),
            Self::Saved(saved, _) => ("Save", Place(saved.file_name())),
            Self::Overlay { .. } => ("Open a volume to lay over the scan", File(&[])),
            Self::Photograph => ("Save a picture of the window", Place("sulcus.png".into())),
        }
    }

    fn answer(self, paths: Vec<PathBuf>) -> Option<Answer> {
        let path = paths.first()?.clone();
        Some(Answer::Command(Box::new(match self {
            Self::Files | Self::Folder => Command::Open(paths),
            Self::ModelFile | Self::ModelFolder => Command::AddModel(path),
            Self::CohortTable | Self::CohortFolder => Command::Train(TrainCommand::SetCohort(path)),
            Self::ScanFolder => {
                Command::Train(TrainCommand::Change("data.scans".into(), Some(path.to_string_lossy().as_ref().into())))
            }
            Self::RunFolder => Command::Train(TrainCommand::SetFolder(path)),
            Self::Config => Command::Train(TrainCommand::UseConfig(path)),
            Self::SampleFile(sample) => Command::Save(Saved::Sample(sample), path),
            Self::Evaluated => Command::Cohort(CohortCommand::Open(path)),
            Self::EvaluationFolder => Command::Cohort(CohortCommand::SetFolder(path)),
            Self::TrainingList => Command::Cohort(CohortCommand::AddTrainingList(path)),
            Self::Judged { place, .. } => Command::Cohort(CohortCommand::SetModel(place, Some(path))),
            Self::Export(export) => Command::Cohort(CohortCommand::Desk(DeskCommand::Export(export, path))),
            Self::Saved(saved, case) => Command::For(case, Command::Save(saved, path).into()),
            Self::Overlay { is_in_mni, case } => {
                Command::For(case, Command::SetOverlay(Some((path, is_in_mni))).into())
            }
            Self::Photograph => return Some(Answer::Photograph(path)),
        })))
    }
}

pub struct Dialog {
    pub chooser: Chooser,
    open: Option<Promise<Option<Answer>>>,
}

impl Default for Dialog {
    fn default() -> Self {
        Self { chooser: Arc::new(ask_the_system), open: None }
    }
}

impl Dialog {
    pub(super) fn ask(&mut self, context: &Context, wanted: Wanted) {
        /// With no dialog to show, rfd answers as if it had been cancelled, but sooner than anyone could.
        const QUICKEST_CANCEL: Duration = Duration::from_millis(400);
        const MISSING: &str = "No file dialog is available. Install zenity or xdg-desktop-portal; to open a file, drop it on this window.";
        if self.is_open() {
            return;
        }
        let (context, chooser, (sender, promise)) = (context.clone(), Arc::clone(&self.chooser), Promise::new());
        let thread = std::thread::Builder::new().name("file dialog".into()).spawn(move || {
            let (start, (title, question)) = (Instant::now(), wanted.question());
            let answer = wanted.answer(contain_panics(|| Ok(chooser(title, question))).unwrap_or_default());
            let missing = || Answer::Command(Command::Report(MISSING.into()).into());
            sender.send(answer.or_else(|| (start.elapsed() < QUICKEST_CANCEL).then(missing)));
            context.request_repaint();
        });
        self.open = thread.ok().map(|_| promise);
    }

    pub fn is_open(&self) -> bool {
        self.open.is_some()
    }

    pub(super) fn poll(&mut self) -> Option<Answer> {
        self.open.take()?.try_take().map_err(|waiting| self.open = Some(waiting)).ok()?
    }
}
