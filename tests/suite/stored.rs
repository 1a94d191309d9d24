//! What is kept in the repository or by users: the formats' versions, the fuzzer's findings and the assets' size.

#[path = "../../fuzz/parsers.rs"]
mod parsers;

use std::path::{Path, PathBuf};

use egui_kittest::Harness;
use sulcus::app::{Convention, Memory, Switch};
use sulcus::evaluate::Notes;
use sulcus::report::Ramp;
use tempfile::tempdir;

use crate::command_line::run;
use crate::tools::{app, apply};
use crate::window::{open_window, settle};

fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Every later release must open this file. Models, runs and evaluations have theirs beside their other tests.
#[test]
fn settings_format_1_opens() {
    let (folder, mut screen) = (tempdir().unwrap(), open_window(Harness::builder()));
    let path = folder.path().join("settings.json");
    std::fs::copy(in_project("tests/fixtures/settings-format-1.json"), &path).unwrap();
    screen.state_mut().app.remember(Memory::read(Some(path)));
    let (view, settings) = (&app(&screen).view, &app(&screen).memory.settings);
    assert_eq!((view.convention, view.tint.ramp, view.tint.opacity), (Convention::Neurological, Ramp::Ice, 0.8));
    assert_eq!((view.is_on(Switch::Smooth), view.is_on(Switch::Crosshair), view.least_cluster_ml), (false, false, 1.5));
    assert_eq!((settings.text_size, settings.window), (Some(1.25), [1600.0, 1000.0]));
}

#[test]
fn a_newer_format_is_refused_by_name_and_left_as_it_is() {
    const NEWER: &str = r#"{"version": 99, "subjects": 5}"#;
    let (folder, mut screen) = (tempdir().unwrap(), open_window(Harness::builder()));
    let [settings, notes] = ["settings.json", "notes.json"].map(|name| folder.path().join(name));
    [&settings, &notes].into_iter().for_each(|path| std::fs::write(path, NEWER).unwrap());
    screen.state_mut().app.remember(Memory::read(Some(settings.clone())));
    settle(&mut screen);
    assert!(app(&screen).errors[0].contains("settings.json: it is in format 99"));
    apply(&mut screen, sulcus::app::Command::SetOpacity(0.9));
    drop(screen);
    assert!(
        Notes::save(folder.path(), &Default::default())
            .unwrap_err()
            .to_string()
            .contains("notes.json: it is in format 99")
    );
    assert!([settings, notes].iter().all(|path| std::fs::read_to_string(path).unwrap() == NEWER));

    std::fs::create_dir(folder.path().join("run")).unwrap();
    std::fs::write(folder.path().join("run/config.toml"), "version = 99").unwrap();
    std::fs::copy(in_project("tests/fixtures/run-format-1/split.tsv"), folder.path().join("run/split.tsv")).unwrap();
    let errors = run(&folder, "train --out run --resume").errors;
    assert!(errors.contains("config.toml: it is in run format 99"), "{errors}");
}

#[test]
fn what_the_fuzzer_found_is_read_or_refused() {
    let folder = tempdir().unwrap();
    let findings: Vec<_> = std::fs::read_dir(in_project("tests/fixtures/findings")).unwrap().flatten().collect();
    assert!(!findings.is_empty());
    for finding in findings {
        let name = finding.file_name().into_string().unwrap();
        let kind = parsers::KINDS.into_iter().find(|kind| name.starts_with(kind)).unwrap();
        parsers::parse(kind, &std::fs::read(finding.path()).unwrap(), folder.path()).expect(&name);
    }
}

#[test]
fn the_embedded_assets_are_under_20_mb() {
    let files = ["assets", "configs", "shaders"].into_iter().flat_map(|name| walkdir::WalkDir::new(in_project(name)));
    let bytes: u64 = files.map(|entry| entry.unwrap().metadata().unwrap().len()).sum();
    assert!(
        (10_000_000..20_000_000).contains(&(bytes + damascene_fonts_inter::INTER_VARIABLE.len() as u64)),
        "{bytes}"
    );
}
