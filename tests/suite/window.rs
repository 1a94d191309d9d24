//! The real window, driven by its accessible labels. These need no graphics adapter.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use eframe::egui::accesskit::Role;
use eframe::egui::{self, Event, Key, Modifiers, PointerButton, Pos2, vec2};
use egui_kittest::kittest::Queryable;
use egui_kittest::{Harness, HarnessBuilder};
use sulcus::app::{Command, Frame, Plane, Scene};
use sulcus::gui::Window;
use sulcus::hardware::Choice;
use sulcus::ops::DeviceKind;
use sulcus::volume::AxisOrder;
use tempfile::tempdir;

use crate::dicom::{AS_T2, write_series};
use crate::support::{aged_model, block, head, save, save_model, wait_until, without_orientation};
use crate::training::{COARSE, cohort};

pub type Screen = Harness<'static, Window>;

#[derive(Debug)]
struct Dropped(PathBuf);

impl egui::DroppedFile for Dropped {
    fn path(&self) -> &Path {
        &self.0
    }

    fn bytes(&self) -> Result<Vec<u8>, String> {
        Err("the window reads files by their paths".into())
    }
}

pub fn open_window(builder: HarnessBuilder<Window>) -> Screen {
    builder.with_size([1280.0, 800.0]).with_step_dt(0.02).build_eframe(|creation| Window::new(creation, false))
}

/// Runs frames until no job is left.
pub fn settle(screen: &mut Screen) {
    screen.run_steps(2);
    wait_until(|| {
        screen.step();
        screen.state().app.activity().is_none() && !screen.state().dialog.is_open()
    });
    screen.run_steps(3);
}

pub fn drop_files(screen: &mut Screen, paths: &[PathBuf]) {
    screen.input_mut().dropped_files = paths.iter().map(|path| Arc::new(Dropped(path.clone())) as _).collect();
    settle(screen);
}

pub fn click(screen: &mut Screen, label: &str) {
    screen.get_by_role_and_label(Role::Button, label).click();
    settle(screen);
}

/// Clicks something in the Display menu, and closes that.
pub fn display(screen: &mut Screen, role: Role, label: &str) {
    click(screen, "Display");
    screen.get_by_role_and_label(role, label).click();
    screen.run_steps(2);
    press(screen, Key::Escape);
}

pub fn press(screen: &mut Screen, key: Key) {
    screen.key_press(key);
    settle(screen);
}

/// Picks an entry of a list.
pub fn choose(screen: &mut Screen, list: &str, entry: &str) {
    screen.get_by_role_and_label(Role::ComboBox, list).click();
    screen.run_steps(3);
    click(screen, entry);
}

pub fn drag(screen: &mut Screen, button: PointerButton, from: Pos2, to: Pos2) {
    let press = |pos, pressed| Event::PointerButton { pos, button, pressed, modifiers: Modifiers::NONE };
    for event in [
        Event::PointerMoved(from),
        press(from, true),
        Event::PointerMoved(from.lerp(to, 0.5)),
        Event::PointerMoved(to),
        press(to, false),
    ] {
        screen.event(event);
    }
    screen.run_steps(2);
}

#[test]
fn the_mouse_and_keys_act_on_the_pane_under_the_pointer() {
    let (folder, mut screen) = (tempdir().unwrap(), open_window(Harness::builder()));
    screen.get_by_label("Drop a T1 brain scan here");
    drop_files(&mut screen, &[save(folder.path(), "block.nii", &block())]);
    let (start, middle) = (screen.state().app.view.crosshair, screen.get_by_label("Coronal pane").rect().center());
    let size = screen.get_by_label("Coronal pane").rect().size();
    let pane = |screen: &Screen| {
        let app = &screen.state().app;
        let scene = Scene::new(app.session.as_ref().unwrap(), Frame::Acquired).unwrap();
        (app.view.pane(Plane::Coronal, &scene, size.into()), app.view.levels(&scene))
    };

    drag(&mut screen, PointerButton::Primary, middle, middle + vec2(-50.0, -50.0));
    let moved = screen.state().app.view.crosshair - start;
    assert!(moved.x > 5.0 && moved.y == 0.0 && moved.z > 5.0, "the screen's left is the patient's right: {moved}");
    screen.event(Event::MouseWheel {
        unit: egui::MouseWheelUnit::Line,
        delta: vec2(0.0, 2.0),
        phase: egui::TouchPhase::Move,
        source: egui::MouseWheelSource::Unknown,
        modifiers: Modifiers::NONE,
    });
    screen.key_press(Key::ArrowDown);
    screen.run_steps(2);
    assert_eq!(screen.state().app.view.crosshair.y - start.y, 2.0);

    let (before, levels) = pane(&screen);
    screen.event(Event::Zoom(2.0));
    drag(&mut screen, PointerButton::Secondary, middle, middle + vec2(80.0, 0.0));
    assert_eq!(pane(&screen).0.mm_per_point, before.mm_per_point / 2.0);
    assert!(pane(&screen).1.white > levels.white);
    let zoomed = pane(&screen).0;
    drag(&mut screen, PointerButton::Middle, middle, middle + vec2(40.0, 0.0));
    assert!((pane(&screen).0.position_of(&start)[0] - zoomed.position_of(&start)[0] - 40.0).abs() < 0.1);

    screen.run_steps(40);
    (0..2).for_each(|_| drag(&mut screen, PointerButton::Primary, middle, middle));
    assert!(screen.query_by_label("Axial pane").is_none());
    click(&mut screen, "Reset view");
    assert_eq!((pane(&screen).0.mm_per_point, pane(&screen).1), (before.mm_per_point, levels));
    screen.get_by_label("Axial pane");
}

#[test]
fn a_scan_with_no_orientation_is_scored_once_the_user_gives_one_and_an_age() {
    let (folder, mut screen) = (tempdir().unwrap(), open_window(Harness::builder()));
    let path = without_orientation(save(folder.path(), "head.nii", &head()));
    drop_files(&mut screen, &[path, save_model(folder.path(), "m", &aged_model())]);
    screen.get_by_label_contains("The orientation is unknown");

    click(&mut screen, "On the right of the screen");
    assert_eq!(AxisOrder::of(&screen.state().app.session.as_ref().unwrap().case.scan.grid), AxisOrder::RAS);
    screen.get_by_label_contains("needs the person's age");
    screen.get_by_role(Role::TextInput).focus();
    screen.step();
    screen.get_by_role(Role::TextInput).type_text("72,5");
    screen.key_press(Key::Enter);
    settle(&mut screen);
    screen.get_by_label("An age of 72.5 years was used.");
    screen.get_by_label_contains("Untrained");
    screen.get_by_label("Influence on AD, at 1.5 mm");
    choose(&mut screen, "Method", "Grad-CAM");
    screen.get_by_label("Evidence for AD, at 6 mm");

    drop_files(&mut screen, &[save(folder.path(), "other.nii", &head())]);
    screen.get_by_label_contains("needs the person's age");
}

#[test]
fn the_toolbar_shows_the_device_and_a_change_scores_the_scan_again() {
    let (folder, mut screen) = (tempdir().unwrap(), open_window(Harness::builder()));
    let model = save_model(folder.path(), "m", &crate::support::lesion_detector("wide-cnn"));
    drop_files(&mut screen, &[save(folder.path(), "head.nii", &head()), model]);
    let reading =
        |screen: &Screen| Arc::clone(&screen.state().app.session.as_ref().unwrap().scored.ready().unwrap().reading);
    let before = reading(&screen);
    click(&mut screen, &format!("Device: {}", before.evaluation.device().kind.title()));
    click(&mut screen, "CPU");
    screen.get_by_label("Device: CPU");
    assert!(!Arc::ptr_eq(&before, &reading(&screen)) && !reading(&screen).evaluation.device().is_gpu());

    // No machine has both.
    let missing = if cfg!(feature = "metal") { DeviceKind::Cuda } else { DeviceKind::Metal };
    screen.state_mut().app.apply(Command::ChooseDevice(Choice::Named(missing)));
    settle(&mut screen);
    screen.get_by_label_contains(&format!("--features {}", missing.name()));
    assert_eq!(reading(&screen).answer(), before.answer());
}

#[test]
fn the_user_picks_among_series_and_sees_whose_scan_it_is() {
    let (folder, mut screen) = (tempdir().unwrap(), open_window(Harness::builder()));
    write_series(folder.path(), "a", &[]);
    write_series(folder.path(), "b", &AS_T2);
    drop_files(
        &mut screen,
        &std::fs::read_dir(folder.path()).unwrap().map(|entry| entry.unwrap().path()).collect::<Vec<_>>(),
    );
    let top = |label| screen.get_by_role_and_label(Role::Button, label).rect().top();
    assert!(top("5: MPRAGE") < top("9: t2_space"));
    click(&mut screen, "9: t2_space");
    for label in ["PHANTOM, ONE", "2024-03-02", "9: t2_space"] {
        screen.get_by_label(label);
    }
    assert_eq!(screen.get_by_role(Role::TextInput).value().as_deref(), Some("73"));
    click(&mut screen, "Other series…");
    click(&mut screen, "5: MPRAGE");
    screen.get_by_label("5: MPRAGE");

    drop_files(&mut screen, &[folder.path().join("missing.nii")]);
    screen.get_by_label_contains("missing.nii");
    click(&mut screen, "Dismiss");
    screen.get_by_label("5: MPRAGE");
}

pub fn type_into(screen: &mut Screen, label: &str, text: &str) {
    screen.get_by_role_and_label(Role::TextInput, label).focus();
    screen.step();
    screen.get_by_role_and_label(Role::TextInput, label).type_text(text);
    screen.key_press(Key::Enter);
    settle(screen);
}

fn wait_for(screen: &mut Screen, label: &str) {
    wait_until(|| {
        screen.step();
        screen.query_all_by_label_contains(label).next().is_some()
    });
}

#[test]
#[ignore = "writes to the user's cache folder, and takes a minute"]
fn the_train_tab_learns_from_its_simulated_cohort() {
    let (folder, mut screen) = (tempdir().unwrap(), open_window(Harness::builder()));
    click(&mut screen, "Train");
    click(&mut screen, "Use a simulated cohort");
    screen.get_by_label("48 scans of 48 subjects");
    type_into(&mut screen, "Save in", &folder.path().to_string_lossy());
    click(&mut screen, "Start");
    wait_for(&mut screen, "Use this model");
    let last = *screen.state().app.trainer.training.as_ref().unwrap().monitor.status().validations.last().unwrap();
    assert!(last.accuracy > 0.9 && last.loss < 0.3, "{last:?}");

    // A real cohort is not taken as prepared because this one was.
    click(&mut screen, "New run");
    drop_files(&mut screen, &[cohort(folder.path(), 4)]);
    let request = &screen.state().app.trainer.request;
    assert!(request.get("data.prepared").is_none() && request.config.is_none());
}

#[test]
fn the_train_tab_goes_from_a_cohort_to_a_result_with_the_new_model() {
    let (folder, mut screen) = (tempdir().unwrap(), open_window(Harness::builder()));
    let (table, out) = (cohort(folder.path(), 20), folder.path().join("my run"));
    std::fs::remove_file(folder.path().join("19.nii")).unwrap();
    click(&mut screen, "Train");
    type_into(&mut screen, "Labels", table.to_str().unwrap());
    screen.get_by_label("19 scans of 19 subjects");
    screen.get_by_label_contains("1  ·  its file does not exist");
    screen.get_by_role_and_label(Role::CheckBox, "Already prepared").click();
    type_into(&mut screen, "Other", COARSE);
    type_into(&mut screen, "Step limit", "200");
    type_into(&mut screen, "Save in", out.to_str().unwrap());
    screen.get_by_label_contains("my run' --preset quick --prepared --set 'recipe.voxel_size=4.5' --max-steps 200");
    assert!(!out.exists());

    click(&mut screen, "Start");
    wait_for(&mut screen, "Saliency for lesion, on a validation scan labelled lesion");
    click(&mut screen, "Pause");
    wait_for(&mut screen, "Paused");
    let steps = |screen: &Screen| screen.state().app.trainer.training.as_ref().unwrap().monitor.status().steps.len();
    let paused_at = steps(&screen);
    drop_files(&mut screen, &[save(folder.path(), "block.nii", &block())]);
    screen.get_by_label("Axial pane");
    click(&mut screen, "Train");
    assert_eq!(steps(&screen), paused_at);
    click(&mut screen, "Resume");
    wait_until(|| steps(&screen) > paused_at);

    // Closing the window saves first.
    screen.input_mut().viewports.entry(egui::ViewportId::ROOT).or_default().events.push(egui::ViewportEvent::Close);
    wait_for(&mut screen, "Stopped and saved");
    assert!(steps(&screen) < 200);
    click(&mut screen, "Resume");
    wait_for(&mut screen, "Finished");
    assert_eq!(steps(&screen), 200);

    click(&mut screen, "Use this model");
    let choices = sulcus::pipeline::Choices { prepared: true, ..Default::default() };
    for (scan, class) in [("1.nii", "lesion"), ("2.nii", "control")] {
        screen.state_mut().app.apply(sulcus::app::Command::OpenWith(vec![folder.path().join(scan)], choices));
        settle(&mut screen);
        screen.get_by_label_contains("Trained on 13 scans of 13 subjects from labels.csv.");
        let scored = screen.state().app.session.as_ref().unwrap().scored.ready().unwrap();
        assert_eq!(scored.reading.answer().label(), Some(class));
    }
}
