//! The command line. `docs/command-line.md` is its reference.

mod arguments;
mod batch;
mod devices;
mod evaluate;
mod model_commands;
mod options;
mod outputs;
mod pictures;
mod result;
mod scan_commands;
mod shards;
mod simulate;
mod train;
mod view;
mod watch;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use crate::app;
use crate::base::{Error, Result};
use crate::hardware::Choice;
use crate::simulate::Sample;
use arguments::{Arguments, Command, Window};

/// How a command that ran to its end went.
#[derive(Clone, Copy, PartialEq)]
enum Completion {
    Whole,
    /// Some scan was unreadable or withheld.
    Partial,
}

pub fn main() -> ExitCode {
    match run(Arguments::parse()) {
        Ok(Completion::Whole) => ExitCode::SUCCESS,
        Ok(Completion::Partial) => ExitCode::from(3),
        // The reader of our output has gone, as `head` does.
        Err(Error::Cancelled) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(if matches!(error, Error::Usage(_)) { 2 } else { 1 })
        }
    }
}

fn opening(window: Window, device: Choice) -> Result<Vec<app::Command>> {
    use app::Command::{ChooseDevice, OpenModel, OpenWith, Present, Recall};
    let samples = Sample::ALL.into_iter().rev().filter(|_| window.demo).map(Sample::path);
    let (paths, recalled) = (Vec::from_iter(window.paths.into_iter().chain(samples)), window.view.commands());
    if paths.is_empty() && !recalled.is_empty() {
        return Err(Error::Usage("the options of a view need a scan".into()));
    }
    let first =
        [ChooseDevice(device), Present(window.view.present), OpenWith(paths, window.scan.choices(window.prepared))];
    Ok(first.into_iter().chain(window.model.map(OpenModel)).chain([Recall(recalled)]).collect())
}

/// What a command line asks of the window.
pub fn window_commands(words: Vec<String>) -> Result<Vec<app::Command>> {
    let arguments = Arguments::try_parse_from(words).map_err(|error| Error::Usage(error.to_string()))?;
    opening(arguments.window, arguments.global.device)
}

fn run(arguments: Arguments) -> Result<Completion> {
    let Arguments { command, window, global } = arguments;
    global.device.check()?;
    if let Some(threads) = global.threads {
        rayon::ThreadPoolBuilder::new().num_threads(threads.into()).build_global().map_err(std::io::Error::other)?;
    }
    // Before a command's name, these would be taken for the window's and dropped.
    let for_window = !window.paths.is_empty()
        || window.demo
        || window.view != Default::default()
        || window.model.is_some()
        || window.scan.choices(window.prepared) != Default::default();
    if for_window && command.is_some() {
        return Err(Error::Usage("a command's scans and options go after its name".into()));
    }
    match command {
        None => {
            // The window opens `auto` in the background. A device that is named must be there.
            (global.device != Choice::Auto).then(|| global.device.select()).transpose()?;
            crate::gui::run(window.prepared, opening(window, global.device)?).map(|()| Completion::Whole)
        }
        Some(Command::Devices(command)) => devices::run(&command, &global).map(|()| Completion::Whole),
        Some(Command::Info { scans, fingerprint }) => scan_commands::info(&scans, fingerprint, &global),
        Some(Command::Series { scan }) => scan_commands::series(&scan, &global),
        Some(Command::Convert(command)) => scan_commands::convert(&command, &global),
        Some(Command::Prepare(command)) => scan_commands::prepare(&command, &global),
        Some(Command::Classify(command)) => result::classify(&command, &global),
        Some(Command::Explain(command)) => result::explain(&command, &global),
        Some(Command::Features(command)) => result::features(&command, &global),
        Some(Command::Report(command)) => pictures::report(&command, &global),
        Some(Command::Image(command)) => pictures::image(&command, &global),
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "sulcus", &mut script);
            batch::print(String::from_utf8_lossy(&script)).map(|()| Completion::Whole)
        }
        Some(Command::Evaluate(command)) => evaluate::evaluate(&command, &global),
        Some(Command::Metrics(command)) => evaluate::metrics(&command, &global).map(|()| Completion::Whole),
        Some(Command::Group(command)) => evaluate::group(&command, &global).map(|()| Completion::Whole),
        Some(Command::Simulate(command)) => simulate::run(&command, &global).map(|()| Completion::Whole),
        Some(Command::Train(command)) => train::run(&command, &global),
        Some(Command::Models(command)) => model_commands::run(&command, &global).map(|()| Completion::Whole),
    }
}
