//! Sulcus reads a T1 brain MRI with 3D networks and shows why. Research use only.
//!
//! Each module uses only those above it, so a scan travels one way. See `docs/architecture.md`.

pub mod base;

pub mod volume;

pub mod formats;

pub mod anatomy;

pub mod ops;

pub mod models;

pub mod explain;

pub mod hardware;

pub mod catalogue;

pub mod pipeline;

pub mod simulate;

pub mod cohort;

pub mod evaluate;

pub mod train;

pub mod report;

pub mod app;

pub mod gui;

pub mod cli;
