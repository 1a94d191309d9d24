//! What a person waits for in the window, and what each frame costs its thread.
//!
//! `SULCUS_DATA=... cargo bench --bench window`. Nothing is drawn, so a graphics driver's own time is not counted.
#![allow(clippy::unwrap_used, reason = "a benchmark has nobody to report to")]

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use egui_kittest::Harness;
use sulcus::anatomy::Recipe;
use sulcus::app::{App, Command, Plane, TrainCommand};
use sulcus::base::Progress;
use sulcus::explain::{Method, Request};
use sulcus::formats::{Space, write_scan, write_volume};
use sulcus::gui::Window;
use sulcus::models::{ModelFile, Variation};
use sulcus::pipeline::Choices;

#[cfg(target_os = "linux")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Screen = Harness<'static, Window>;

fn open() -> Screen {
    Harness::builder().with_size([1440.0, 900.0]).build_eframe(|creation| Window::new(creation, false))
}

/// Seconds from `start` until it holds.
fn wait(screen: &mut Screen, start: Instant, holds: impl Fn(&App) -> bool) -> f64 {
    loop {
        screen.state_mut().app.poll();
        assert_eq!(screen.state().app.errors, [""; 0]);
        if holds(&screen.state().app) {
            return start.elapsed().as_secs_f64();
        }
        std::thread::sleep(Duration::from_millis(2));
    }
}

fn has_heat(app: &App) -> bool {
    app.session.as_ref().is_some_and(|session| session.heat.ready().is_some())
}

fn frames(screen: &mut Screen, what: &str, command: impl Fn(usize) -> Option<Command>) {
    let frame = |number| {
        std::thread::sleep(Duration::from_millis(16));
        let start = Instant::now();
        command(number).into_iter().for_each(|command| screen.state_mut().app.apply(command));
        screen.step();
        std::hint::black_box(screen.ctx.tessellate(screen.output().shapes.clone(), 1.0));
        1e3 * start.elapsed().as_secs_f64()
    };
    let mut times: Vec<f64> = (0..200).map(frame).collect();
    times.sort_by(f64::total_cmp);
    println!("a frame while {what}: median {:.2} ms, 95% under {:.2} ms", times[100], times[190]);
}

fn drop_together(name: &str, scan: &Path, model: &Path) -> Screen {
    let (mut screen, start) = (open(), Instant::now());
    screen.state_mut().app.apply(Command::Open(vec![scan.into(), model.into()]));
    let slices = wait(&mut screen, start, |app| app.session.is_some());
    println!("{name}: drop to slices {slices:.2} s, to score and heatmap {:.2} s", wait(&mut screen, start, has_heat));
    for layer in ["block4", "block2"] {
        let (app, start) = (&mut screen.state_mut().app, Instant::now());
        let class = app.model.as_ref().unwrap().description.output.names()[0].clone();
        app.apply(Command::Explain(Request {
            method: Method::GradCam,
            class,
            layer: layer.into(),
            ..app.request.clone().expect("a model is open")
        }));
        println!("{name}: to Grad-CAM at {layer} {:.2} s", wait(&mut screen, start, has_heat));
    }
    screen
}

fn train(screen: &mut Screen, folder: &Path) {
    let (head, mut table) = (Recipe::liu().prepare_template(), "participant_id,path,diagnosis\n".to_owned());
    for number in 0..12u8 {
        write_volume(&folder.join(format!("{number}.nii")), &head.map(|value| value + f32::from(number)), Space::Mni)
            .unwrap();
        table += &format!("{number},{number}.nii,{}\n", number % 2);
    }
    std::fs::write(folder.join("labels.csv"), table).unwrap();
    let commands = [
        TrainCommand::SetCohort(folder.join("labels.csv")),
        TrainCommand::Assign("data.prepared=true".into()),
        TrainCommand::SetFolder(folder.join("run")),
        TrainCommand::Start,
    ];
    commands.into_iter().for_each(|command| screen.state_mut().app.apply(Command::Train(command)));
    wait(screen, Instant::now(), |app| {
        app.trainer.training.as_ref().is_some_and(|training| training.glimpse.is_some())
    });
}

fn main() {
    let (data, folder) = (PathBuf::from(std::env::var_os("SULCUS_DATA").unwrap()), tempfile::tempdir().unwrap());
    let (scan, wide) = (folder.path().join("head.nii.gz"), folder.path().join("wide.safetensors"));
    write_scan(
        &scan,
        &Choices::default().read_scan(&data.join("heads/sub-0001_orig.mgz"), &Progress::default()).unwrap(),
    )
    .unwrap();
    ModelFile::untrained("wide", Variation::new("wide-cnn", None).architecture().unwrap(), 0)
        .unwrap()
        .write(&wide, false)
        .unwrap();

    drop_together("Qiu's five folds", &scan, &data.join("weights/qiu2022"));
    let mut screen = drop_together("wide CNN at width 8", &scan, &wide);
    frames(&mut screen, "paging", |number| {
        Some(Command::Page(Plane::Axial, if number / 40 % 2 == 0 { 1 } else { -1 }))
    });
    frames(&mut screen, "dragging the threshold", |number| Some(Command::SetThreshold(number as f32 / 200.0)));
    println!("an idle window asks for {} more frames", screen.run() - 1);
    train(&mut screen, folder.path());
    frames(&mut screen, "training", |_| None);
}
