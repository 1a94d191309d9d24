//! What a person waits for in the window, and what each frame costs its thread.
//!
//! `SULCUS_DATA=... cargo bench --bench window`. Only `actions` draws, so elsewhere a graphics driver's own time
//! is not counted.
#![allow(clippy::unwrap_used, reason = "a benchmark has nobody to report to")]

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use egui_kittest::Harness;
use sulcus::anatomy::Recipe;
use sulcus::app::{App, CohortCommand, Command, DeskCommand, Frame, Layout, Plane, Saved, Switch, TrainCommand};
use sulcus::base::Progress;
use sulcus::explain::{Method, Request};
use sulcus::formats::{Space, write_scan, write_volume};
use sulcus::gui::Window;
use sulcus::models::{ModelFile, Variation};
use sulcus::pipeline::{Case, Choices};
use sulcus::volume::{Grid, Mapping};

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
    println!(
        "a frame while {what}: median {:.2} ms, 95% under {:.2} ms, at most {:.0} ms",
        times[100], times[190], times[199]
    );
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
        TrainCommand::Assign("training.max_steps=9999".into()),
        TrainCommand::Assign("training.epochs=9999".into()),
        TrainCommand::SetFolder(folder.join("run")),
        TrainCommand::Start,
    ];
    commands.into_iter().for_each(|command| screen.state_mut().app.apply(Command::Train(command)));
    wait(screen, Instant::now(), |app| {
        app.trainer.training.as_ref().is_some_and(|training| training.glimpse.is_some())
    });
}

fn is_idle(app: &App) -> bool {
    app.activity().is_none()
}

fn act(screen: &mut Screen, command: Command) -> f64 {
    let start = Instant::now();
    screen.state_mut().app.apply(command);
    wait(screen, start, is_idle)
}

fn at_desk(command: DeskCommand) -> Command {
    Command::Cohort(CohortCommand::Desk(command))
}

fn drawing() -> Screen {
    let builder =
        Harness::builder().with_size([1440.0, 900.0]).with_step_dt(0.01).wgpu_setup(sulcus::gui::wgpu_setup());
    let mut screen = builder.build_eframe(|creation| Window::new(creation, false));
    act(&mut screen, Command::OpenModel("atrophy-cnn".into()));
    screen
}

/// Seconds until a frame has been drawn and read back.
fn draw(screen: &mut Screen) -> f64 {
    let start = Instant::now();
    screen.step();
    screen.render().unwrap();
    start.elapsed().as_secs_f64()
}

/// For each action, the seconds until its work is done and drawn.
fn actions(scan: &Path, folder: &Path) -> Vec<(&'static str, f64)> {
    let (mut screen, on) = (drawing(), |switch| Command::Switch(switch, true));
    let save = |saved: Saved| Command::Save(saved.clone(), folder.join(saved.file_name()));
    let actions = [
        ("Open, to the tables and the brain", Command::Open(vec![scan.into()])),
        ("Page", Command::Page(Plane::Axial, 1)),
        ("Threshold", Command::SetThreshold(0.05)),
        ("Turn the brain", Command::SetTurn(sulcus::report::Turn { round: 100.0, ..Default::default() })),
        ("Straighten", Command::SetFrame(Frame::Straightened)),
        ("Another map", Command::ChooseMap(Some(Method::HiResCam), None, None)),
        ("Another model", Command::OpenModel("atrophy-resattnet".into())),
        ("Features", Command::ShowFeatures(Some(("stem".into(), Plane::Axial)))),
        ("Report", save(Saved::Report { identifies: false })),
        ("Picture", save(Saved::Still(Layout::All))),
        ("Sweep", save(Saved::Animation(Some(Plane::Axial)))),
        ("Present", Command::Present(true)),
        ("Lightbox", Command::SetLayout(Layout::Lightbox(Plane::Axial))),
        ("Hippocampi", Command::ShowHippocampi),
        ("Overlay", Command::SetOverlay(Some((scan.into(), false)))),
        ("Region outlines", on(Switch::Regions)),
        ("Page with all of those on", Command::Page(Plane::Coronal, 1)),
    ];
    actions.map(|(name, command)| (name, act(&mut screen, command) + draw(&mut screen))).into()
}

fn evaluate(screen: &mut Screen, table: &Path, model: &Path, prepared: bool) {
    act(screen, Command::Open(vec![table.into(), model.into()]));
    let mut terms = screen.state().app.workbench.proposal.terms.clone();
    terms.data.prepared = prepared;
    act(screen, Command::Cohort(CohortCommand::SetTerms(terms.into())));
    screen.state_mut().app.apply(Command::Cohort(CohortCommand::Start));
}

/// A table of so many links to one scan.
fn linked(scan: &Path, count: usize, folder: &Path, labels: [&str; 2]) -> PathBuf {
    let mut table = "participant_id,path,diagnosis,age,MMSE\n".to_owned();
    std::fs::create_dir(folder).unwrap();
    for number in 0..count {
        std::fs::hard_link(scan, folder.join(format!("{number}.nii.gz"))).unwrap();
        table +=
            &format!("s{number},{number}.nii.gz,{},{},{}\n", labels[number % 2], 55 + number % 37, 15 + number % 16);
    }
    std::fs::write(folder.join("labels.csv"), table).unwrap();
    folder.join("labels.csv")
}

fn large_cohort(folder: &Path) {
    let mut model =
        ModelFile::untrained("small", Variation::new("wide-cnn", Some(1)).architecture().unwrap(), 0).unwrap();
    model.description.recipe = Recipe { crop: None, ..model.description.recipe.with_voxel_size(4.5) };
    model.weights = sulcus::models::random_weights(&model.description.layers().unwrap(), 0).unwrap();
    let (scan, path, mut screen) = (folder.join("small.nii.gz"), folder.join("small.safetensors"), open());
    model.write(&path, false).unwrap();
    write_volume(&scan, &model.description.recipe.prepare_template(), Space::Mni).unwrap();
    evaluate(&mut screen, &linked(&scan, 10_000, &folder.join("large"), ["CN", "AD"]), &path, true);
    wait(&mut screen, Instant::now(), |app| app.workbench.desk.is_some());
    frames(&mut screen, "10,000 rows are scored", |_| None);
    wait(&mut screen, Instant::now(), is_idle);
    frames(&mut screen, "10,000 rows are plotted", |_| None);
    frames(&mut screen, "searching them", |number| {
        Some(at_desk(DeskCommand::Search(format!("age>{}", number / 10 + 50))))
    });
    frames(&mut screen, "stepping through them", |number| (number % 5 == 0).then_some(at_desk(DeskCommand::Step(1))));
}

fn fetched_ahead(scan: &Path, folder: &Path) {
    let mut screen = drawing();
    evaluate(&mut screen, &linked(scan, 3, &folder.join("few"), ["none", "marked"]), "atrophy-cnn".as_ref(), false);
    wait(&mut screen, Instant::now(), |app| app.workbench.desk.is_some() && is_idle(app));
    act(&mut screen, at_desk(DeskCommand::Step(1)));
    draw(&mut screen);
    screen.state_mut().app.apply(at_desk(DeskCommand::Step(1)));
    let seconds = draw(&mut screen);
    let subjects = &screen.state().app.workbench.desk.as_ref().unwrap().subjects;
    assert!(subjects.shown()[0].session.ready().unwrap().heat.ready().is_some());
    println!("a subject that was fetched ahead is drawn in {:.0} ms", 1e3 * seconds);
}

fn haste(screen: &mut Screen, scan: &Path) {
    let mut system = sysinfo::System::new().unwrap();
    for round in 0..3 {
        frames(screen, "opening a scan in each, and training", |_| Some(Command::Open(vec![scan.into()])));
        wait(screen, Instant::now(), is_idle);
        let own = sysinfo::get_current_pid().unwrap();
        system.refresh_processes(sysinfo::ProcessesToUpdate::Some(&[own]), false);
        println!("  {} MB after {} scans", system.process(own).unwrap().memory() >> 20, 200 * (round + 1));
    }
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
    haste(&mut screen, &scan);
    drop(screen);
    large_cohort(folder.path());
    fetched_ahead(&scan, folder.path());

    let (fine, head) =
        (folder.path().join("fine.nii.gz"), Case::read(&scan, Choices::default(), &Progress::default()).unwrap());
    let grid = Grid::covering(head.volume().grid().bounds(), 0.464);
    write_volume(&fine, &head.volume().resampled(&grid, &Mapping::identity()).map(|value| value as u8), Space::Scanner)
        .unwrap();
    let [small, large] = [scan, fine].map(|scan| actions(&scan, folder.path()));
    small
        .into_iter()
        .zip(large)
        .for_each(|((name, small), (_, large))| println!("| {name} | {small:.2} s | {large:.2} s |"));
}
