//! One test program, since linking is most of the time that a test build takes.
#![allow(clippy::unwrap_used, reason = "a failed unwrap is a failed test")]

mod anatomy;
mod app;
mod catalogue;
mod cohorts;
mod command_line;
mod devices;
mod dicom;
mod evaluation;
mod executor;
mod formats;
mod hardening;
mod layering;
mod maps;
mod model_files;
mod ops;
mod pictures;
mod presenting;
mod rendering;
mod simulation;
mod stand_ins;
mod stored;
mod support;
mod tools;
mod training;
mod volume;
mod window;
mod workbench;
