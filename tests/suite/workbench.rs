//! The Cohort tab, driven by its accessible labels.

use std::path::{Path, PathBuf};

use eframe::egui::Key;
use eframe::egui::accesskit::Role;
use egui_kittest::Harness;
use egui_kittest::kittest::Queryable;
use sulcus::anatomy::template;
use sulcus::app::{CohortCommand, Command, Desk, DeskCommand, Export, Page, Plane};
use sulcus::base::Progress;
use sulcus::simulate::{Grade, Origin, Simulation};
use tempfile::tempdir;

use crate::support::{cohort_and_model, wait_until};
use crate::window::{Screen, choose, click, drop_files, open_window, press, settle, type_into};

pub fn desk(screen: &Screen) -> &Desk {
    screen.state().app.workbench.desk.as_ref().unwrap()
}

fn ask(screen: &mut Screen, command: DeskCommand) {
    screen.state_mut().app.apply(Command::Cohort(CohortCommand::Desk(command)));
    settle(screen);
}

/// The subject, the scan and the class of each map on show.
fn shown(screen: &Screen) -> Vec<(String, PathBuf, String)> {
    let members = &desk(screen).listing.review.study.cohort.members;
    let describe = |opened: &sulcus::app::Opened| {
        let heat = opened.session.ready().unwrap().heat.ready().unwrap();
        assert!(heat.peak > 0.0);
        let (subject, heatmap) = (members[opened.row].subject.clone(), &heat.heatmap);
        (subject, heatmap.prepared.case.scan.path.clone(), heatmap.request.class.clone())
    };
    desk(screen).subjects.shown().into_iter().map(describe).collect()
}

/// Evaluates [`cohort_and_model`]'s files.
pub fn evaluate(screen: &mut Screen, files: &[PathBuf; 2]) {
    drop_files(screen, files);
    screen.get_by_role_and_label(Role::CheckBox, "The scans are already prepared").click();
    settle(screen);
    click(screen, "Evaluate");
}

#[test]
fn a_cell_of_errors_leads_to_the_subjects_whose_labels_were_swapped() {
    let (folder, mut screen) = (tempdir().unwrap(), open_window(Harness::builder()));
    let (cohort, grades) = (folder.path().join("heads"), vec![Grade::None, Grade::Marked]);
    let simulation = Simulation { grades, origins: vec![Origin::Colin27], age: Some(60.0), ..Simulation::new(4) };
    simulation.write(&cohort, &Progress::default()).unwrap();
    let table = std::fs::read_to_string(cohort.join("participants.tsv")).unwrap();
    let swapped = table.replace("sub-003\tnone", "sub-003\tmarked").replace("sub-002\tmarked", "sub-002\tnone");
    assert_ne!(swapped, table);
    std::fs::write(cohort.join("participants.tsv"), swapped).unwrap();

    drop_files(&mut screen, std::slice::from_ref(&cohort));
    assert!(!folder.path().join("heads-evaluation").exists());
    click(&mut screen, "Evaluate");
    let scan = |subject: &str| cohort.join(format!("{subject}/anat/{subject}_T1w.nii.gz"));
    click(&mut screen, "none called marked");
    assert_eq!((desk(&screen).page, desk(&screen).listing.rows.len()), (Page::Subject, 1));
    assert_eq!(shown(&screen), [("sub-002".into(), scan("sub-002"), "none".into())]);
    press(&mut screen, Key::C);
    assert_eq!(shown(&screen)[0].2, "marked");

    click(&mut screen, "Keep beside");
    click(&mut screen, "marked called none");
    assert_eq!(shown(&screen)[1], ("sub-003".into(), scan("sub-003"), "none".into()));
    assert_eq!(screen.query_all_by_label("Axial pane").count(), 2);
    ask(&mut screen, DeskCommand::Look(2, Command::Page(Plane::Axial, 9).into()));
    let subjects = &desk(&screen).subjects;
    assert!((subjects.view.crosshair.z - template::LEFT_HIPPOCAMPUS.z - 9.0).abs() < 5.0);
    for (view, scene) in subjects.shown().into_iter().filter_map(|opened| subjects.view_of(opened)) {
        assert!((scene.in_mni(&view.crosshair).unwrap() - subjects.view.crosshair).norm() < 1.5);
    }
}

fn listed(screen: &Screen) -> Vec<usize> {
    desk(screen).listing.rows.clone()
}

#[test]
fn the_table_sorts_filters_and_steps_with_the_view_kept() {
    let (folder, mut screen) = (tempdir().unwrap(), open_window(Harness::builder()));
    evaluate(&mut screen, &cohort_and_model(folder.path(), 12));
    let verdicts = desk(&screen).listing.review.verdicts[0].clone();
    let is_wrong = |row: &usize| !verdicts[*row].prediction().unwrap().is_right();
    let errors: Vec<usize> = listed(&screen).into_iter().take_while(is_wrong).collect();
    assert!(!errors.is_empty() && errors.len() == (0..12).filter(is_wrong).count(), "the errors come first");
    click(&mut screen, "Errors");
    assert_eq!(listed(&screen), errors);
    click(&mut screen, "Show all");
    (0..2).for_each(|_| click(&mut screen, "Sort by Age"));
    type_into(&mut screen, "Search", "age<64");
    assert_eq!(listed(&screen), [3, 2, 1, 0]);

    click(&mut screen, "=p3");
    ask(&mut screen, DeskCommand::Look(3, Command::SetThreshold(0.45).into()));
    ask(&mut screen, DeskCommand::Look(3, Command::Page(Plane::Coronal, 3).into()));
    let crosshair = desk(&screen).subjects.view.crosshair;
    // With no time for a job, only a subject that was fetched ahead can have its map.
    screen.key_press(Key::N);
    screen.run_steps(2);
    assert_eq!(shown(&screen)[0].1, folder.path().join("2.nii"));
    let view = &desk(&screen).subjects.view;
    assert_eq!((view.tint.threshold, view.crosshair), (0.45, crosshair));

    click(&mut screen, "Figures");
    let (chart, rect) = (&desk(&screen).listing.charts[3], screen.get_by_label(&desk(&screen).listing.charts[3].title));
    let (rect, palette) = (rect.rect(), sulcus::report::Palette::SCREEN);
    let spots = chart.draw([rect.width(), rect.height() - 40.0], &palette, 12.5).spots;
    let spot = rect.min + spots.iter().find(|(_, row)| *row == 0).unwrap().0.into();
    crate::window::drag(&mut screen, eframe::egui::PointerButton::Primary, spot, spot);
    settle(&mut screen);
    assert_eq!(shown(&screen)[0].0, "=p0");
}

fn text(path: &Path) -> String {
    std::fs::read_to_string(path).unwrap()
}

#[test]
fn notes_and_results_are_there_when_the_evaluation_is_opened_again() {
    let (folder, mut screen) = (tempdir().unwrap(), open_window(Harness::builder()));
    let (files, exported) = (cohort_and_model(folder.path(), 4), folder.path().join("listed.csv"));
    evaluate(&mut screen, &files);
    click(&mut screen, "=p1");
    press(&mut screen, Key::F);
    screen.get_by_role_and_label(Role::MultilineTextInput, "Notes").focus();
    screen.step();
    screen.get_by_role_and_label(Role::MultilineTextInput, "Notes").type_text("=moved, perhaps");
    screen.run_steps(2);
    drop(screen);

    let mut screen = open_window(Harness::builder());
    drop_files(&mut screen, &[folder.path().join("labels-evaluation")]);
    assert_eq!((desk(&screen).store.added(), desk(&screen).listing.review.waiting()), (0, 0));
    click(&mut screen, "Flagged");
    ask(&mut screen, DeskCommand::Export(Export::Rows, exported.clone()));
    let rows: Vec<String> = text(&exported).lines().skip(1).map(String::from).collect();
    assert!(
        rows.len() == 1 && rows[0].starts_with("'=p1,") && rows[0].ends_with("yes,\"'=moved, perhaps\""),
        "{rows:?}"
    );
    let table = text(&files[0]);
    ask(&mut screen, DeskCommand::Export(Export::Rows, files[0].clone()));
    screen.get_by_label_contains("the cohort's own table");
    assert_eq!(text(&files[0]), table);

    // Once a scan has changed, only Evaluate replaces the figures.
    drop(screen);
    std::fs::copy(folder.path().join("2.nii"), folder.path().join("0.nii")).unwrap();
    let mut screen = open_window(Harness::builder());
    drop_files(&mut screen, &[folder.path().join("labels-evaluation")]);
    screen.get_by_label("Evaluate");
    assert!(folder.path().join("labels-evaluation/metrics.json").exists());
}

#[test]
fn two_models_are_compared_and_two_groups_subtracted() {
    let (folder, mut screen) = (tempdir().unwrap(), open_window(Harness::builder()));
    let (files, other) = (cohort_and_model(folder.path(), 6), tempdir().unwrap());
    evaluate(&mut screen, &files);
    click(&mut screen, "Group maps");
    for label in ["lesion", "control"] {
        ask(&mut screen, DeskCommand::Search(format!("diagnosis={label}")));
        click(&mut screen, "Map those listed");
    }
    choose(&mut screen, "Subtract", "diagnosis=lesion (n = 3)  ·  Saliency");
    screen.get_by_label("diagnosis=control (n = 3) minus diagnosis=lesion (n = 3)");
    let region = desk(&screen).groups.shown().unwrap().regions[0].clone();
    screen.get_by_label_contains(&format!("{} ", region.name)).click();
    settle(&mut screen);
    let place = template::atlas().grid().voxel_at(&desk(&screen).groups.view.crosshair).unwrap();
    assert_eq!(template::atlas().at(place), region.label);

    // The same network with its classes exchanged disagrees on everyone.
    let mut contrary = sulcus::models::read(&files[1]).unwrap();
    contrary.description.output = sulcus::models::Output::classes(&["lesion", "control"]);
    let contrary = crate::support::save_model(other.path(), "contrary", &contrary);
    screen.state_mut().app.apply(Command::Cohort(CohortCommand::SetModel(1, Some(contrary))));
    settle(&mut screen);
    click(&mut screen, "Evaluate");
    wait_until(|| {
        screen.step();
        desk(&screen).listing.review.waiting() == 0
    });
    assert_eq!(desk(&screen).store.added(), 6, "the first model's results were kept");
    click(&mut screen, "Disagree");
    assert_eq!(listed(&screen).len(), 6);
    screen.get_by_label_contains("McNemar's test");
}
