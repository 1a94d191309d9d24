//! What must survive haste, a fault in a worker, a failing adapter and a failing disk.

use std::path::Path;
use std::sync::Arc;

use eframe::egui::{ViewportCommand, ViewportId};
use eframe::egui_wgpu::{RenderState, WgpuConfiguration, WgpuSetup, WgpuSetupExisting};
use egui_kittest::Harness;
use egui_kittest::kittest::Queryable;
use image::RgbImage;
use sulcus::app::{Command, Layers, Lens, Pane, TrainCommand, View};
use sulcus::base::{Result, write_atomically};
use sulcus::pipeline::Choices;
use sulcus::report::Orbit;
use tempfile::tempdir;

use crate::support::{block, cohort_and_model, save, wait_until};
use crate::tools::{answer_with, app, apply};
use crate::window::{Screen, click, drop_files, open_window, settle};

fn steps(screen: &Screen) -> usize {
    app(screen).trainer.training.as_ref().map_or(0, |training| training.monitor.status().steps.len())
}

fn start_training(screen: &mut Screen, table: &Path) {
    let settings = ["data.prepared=true", crate::training::COARSE, "training.epochs=9999"]
        .map(|text| TrainCommand::Assign(text.into()));
    let rest = [TrainCommand::SetFolder(table.with_file_name("run")), TrainCommand::Start];
    let commands = [TrainCommand::SetCohort(table.into())].into_iter().chain(settings).chain(rest);
    commands.for_each(|command| apply(screen, Command::Train(command)));
    wait_until(|| steps(screen) > 2);
}

#[test]
fn two_hundred_scans_in_quick_succession_while_training_leave_no_stale_result_and_nothing_behind() {
    let (folder, mut screen) = (tempdir().unwrap(), open_window(Harness::builder()));
    let [table, model] = cohort_and_model(folder.path(), 20);
    start_training(&mut screen, &table);
    apply(&mut screen, Command::OpenModel(model));
    let (choices, mut cases, mut results) = (Choices { prepared: true, ..Choices::default() }, Vec::new(), 0);
    for number in 0..200 {
        let path = folder.path().join(format!("{}.nii", number % 20));
        screen.state_mut().app.apply(Command::OpenWith(vec![path], choices));
        // Each is cut short at another stage, and some not at all.
        let mut frames = if number % 20 == 19 { usize::MAX } else { number % 7 };
        wait_until(|| {
            screen.step();
            if let Some(session) = &app(&screen).session {
                let heat = session.heat.ready().map(|heat| &heat.heatmap.prepared);
                for prepared in session.scored.ready().map(|scored| &scored.reading.prepared).into_iter().chain(heat) {
                    assert!(Arc::ptr_eq(&prepared.case, &session.case));
                    results += 1;
                }
                cases.push(Arc::downgrade(&session.case));
            }
            frames = frames.saturating_sub(1);
            frames == 0 || app(&screen).activity().is_none()
        });
    }
    let session = app(&screen).session.as_ref().unwrap();
    assert!(session.case.scan.path.ends_with("19.nii") && session.heat.ready().is_some() && results > 10);
    wait_until(|| cases.iter().all(|case| case.strong_count() == 0 || case.as_ptr() == Arc::as_ptr(&session.case)));
    assert!(app(&screen).errors.is_empty() && app(&screen).trainer.is_running());
}

struct Faulty;

impl Lens for Faulty {
    fn slice(&self, _: &Pane, _: &Layers, _: &View, _: f32) -> Result<RgbImage> {
        panic!("on purpose")
    }

    fn brain(&self, _: &Orbit, _: &Layers, _: &View, _: f32) -> Result<RgbImage> {
        panic!("on purpose")
    }

    fn draws_brain(&self) -> bool {
        false
    }

    fn longest_side(&self) -> usize {
        usize::MAX
    }
}

#[test]
fn a_panic_in_a_worker_gives_a_message_and_leaves_the_file_and_the_scan() {
    let (folder, mut screen) = (tempdir().unwrap(), open_window(Harness::builder()));
    let earlier = folder.path().join("sweep.gif");
    std::fs::write(&earlier, "earlier").unwrap();
    drop_files(&mut screen, &[save(folder.path(), "block.nii", &block())]);
    screen.state_mut().app.lens = Arc::new(Faulty);
    answer_with(&mut screen, earlier.clone());
    click(&mut screen, "Export");
    click(&mut screen, "Axial sweep…");
    screen.get_by_label_contains("internal fault (on purpose)");
    screen.get_by_label("Axial pane");
    assert_eq!(
        (std::fs::read(earlier).unwrap(), std::fs::read_dir(folder.path()).unwrap().count()),
        (b"earlier".into(), 2)
    );
}

#[test]
fn a_disk_that_fills_leaves_the_earlier_file() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("notes.json");
    std::fs::write(&path, "earlier").unwrap();
    let outcome = write_atomically(&path, |out| {
        Ok(out.write_all(&[0; 99_999]).and(Err(std::io::ErrorKind::StorageFull.into()))?)
    });
    assert!(outcome.unwrap_err().to_string().contains("notes.json: no storage space"));
    assert_eq!(
        (std::fs::read(path).unwrap(), std::fs::read_dir(folder.path()).unwrap().count()),
        (b"earlier".into(), 1)
    );
}

#[test]
#[ignore = "needs a graphics adapter"]
fn a_lost_graphics_device_closes_the_window_and_the_training_is_saved() {
    let config = WgpuConfiguration { wgpu_setup: sulcus::gui::wgpu_setup(), ..Default::default() };
    let instance = pollster::block_on(config.wgpu_setup.new_instance());
    let RenderState { adapter, device, queue, .. } =
        pollster::block_on(RenderState::create(&config, &instance, None, Default::default())).unwrap();
    let setup = WgpuSetup::Existing(WgpuSetupExisting { instance, adapter, device: device.clone(), queue });
    let (folder, mut screen) = (tempdir().unwrap(), open_window(Harness::builder().wgpu_setup(setup)));
    start_training(&mut screen, &cohort_and_model(folder.path(), 20)[0]);
    settle(&mut screen);
    let (done, failure) = (steps(&screen), Arc::clone(&screen.state().graphics_failure));
    device.destroy();
    device.poll(eframe::wgpu::PollType::wait_indefinitely()).ok();
    screen.step();
    assert!(screen.output().viewport_output[&ViewportId::ROOT].commands.contains(&ViewportCommand::Close));
    drop(screen);
    assert!(failure.lock().as_ref().unwrap().contains("lost"));
    let saved = std::fs::read_to_string(folder.path().join("run/steps.csv")).unwrap().lines().count() - 1;
    assert!(saved >= done && sulcus::models::load(&folder.path().join("run")).is_ok());
}
