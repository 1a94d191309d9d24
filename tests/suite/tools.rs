//! The reading tools, driven by their accessible labels. These need no graphics adapter.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use eframe::egui::accesskit::Role;
use eframe::egui::{Key, PointerButton, Pos2, Vec2, vec2};
use egui_kittest::Harness;
use egui_kittest::kittest::Queryable;
use nalgebra::{Matrix3, Rotation3};
use proptest::prelude::*;
use sulcus::anatomy::template;
use sulcus::app::{App, Command, Convention, Frame, Layout, Memory, Plane, Switch};
use sulcus::report::Ramp;
use sulcus::volume::{Affine, Grid, Point, Vector, Volume};
use tempfile::{TempDir, tempdir};

use crate::support::{LESION, block, cases, head_with_lesion, lesion_detector, save, save_model};
use crate::window::{Screen, choose, click, display, drag, drop_files, open_window, press, settle};

pub fn app(screen: &Screen) -> &App {
    &screen.state().app
}

pub fn apply(screen: &mut Screen, command: Command) {
    screen.state_mut().app.apply(command);
    settle(screen);
}

/// Every file dialog gives this path.
pub fn answer_with(screen: &mut Screen, path: PathBuf) {
    screen.state_mut().dialog.chooser = Arc::new(move |_, _| vec![path.clone()]);
}

/// A head whose heatmap is its lesion, and the model that finds it.
pub fn lesion_files(folder: &Path) -> [PathBuf; 2] {
    let mut model = lesion_detector("resattnet18");
    model.description.recipe = model.description.recipe.with_voxel_size(2.0);
    model.description.default_map = serde_json::from_str(r#"{"method": "gradcam", "layer": "stem"}"#).unwrap();
    let (head, path) = (save(folder, "Secret name.nii", &head_with_lesion()), save_model(folder, "detector", &model));
    let (progress, loaded) = (Default::default(), Arc::new(sulcus::models::load(&path).unwrap()));
    let prepared = sulcus::pipeline::Case::read(&head, Default::default(), &progress)
        .unwrap()
        .prepare(&model.description.recipe, &progress);
    let reading =
        Arc::new(prepared.unwrap()).score(&loaded, None, sulcus::models::Mode::Explain, &Default::default(), &progress);
    // The template has no lesion, so the scale that it gives is of no use for this model.
    let request = sulcus::explain::Request::default_for(&loaded);
    let map = reading.unwrap().explain(&request, &progress).unwrap().map;
    model.description.map_scales.insert(request.scale_key(), map.data().iter().copied().fold(0.0, f32::max));
    [head, save_model(folder, "detector", &model)]
}

pub fn with_lesion(mut screen: Screen) -> (TempDir, Screen) {
    let folder = tempdir().unwrap();
    drop_files(&mut screen, &lesion_files(folder.path()));
    (folder, screen)
}

/// Where a point of the frame is in a pane.
pub fn place_of(screen: &Screen, plane: Plane, point: &Point) -> Pos2 {
    let rect = screen.get_by_label(&format!("{} pane", plane.title())).rect();
    rect.min
        + Vec2::from(app(screen).view.pane(plane, &app(screen).scene().unwrap(), rect.size().into()).position_of(point))
}

#[test]
fn a_click_lands_on_the_same_voxel_at_every_scale_factor() {
    let folder = tempdir().unwrap();
    let scan = save(folder.path(), "block.nii", &block());
    let mut places = Vec::new();
    for scale in [1.0, 1.5, 2.0] {
        let mut screen = open_window(Harness::builder().with_pixels_per_point(scale));
        drop_files(&mut screen, std::slice::from_ref(&scan));
        assert_eq!(screen.ctx.pixels_per_point(), scale);
        let steps = [(Plane::Axial, [4, 19, 9]), (Plane::Coronal, [15, 19, 2]), (Plane::Sagittal, [15, 3, 13])];
        apply(&mut screen, Command::MoveCrosshair(block().grid().position([9; 3])));
        for (at, (plane, voxel)) in steps.into_iter().enumerate() {
            // The places are those of the first scale.
            (scale == 1.0).then(|| places.push(place_of(&screen, plane, &block().grid().position(voxel))));
            drag(&mut screen, PointerButton::Primary, places[at], places[at]);
            screen.run_steps(30);
            assert_eq!(
                app(&screen).scene().unwrap().readout(app(&screen).view.crosshair).voxel.unwrap().0,
                voxel,
                "at {scale}"
            );
            screen.get_by_value(&voxel.map(|index| index.to_string()).join(", "));
        }
    }
}

proptest! {
    #![proptest_config(cases(4))]

    /// A ball that is 60 mm across is measured from edge to edge, as the status bar shows them.
    #[test]
    fn the_ruler_is_right_on_oblique_anisotropic_scans(tilt in prop::array::uniform3(-0.7..0.7f64), sizes in prop::array::uniform3(0.7..2.2f64), angle in 0.0..3.1f32) {
        let linear = Rotation3::from_scaled_axis(Vector::from(tilt)) * Matrix3::from_diagonal(&sizes.into());
        let grid = Grid { shape: sizes.map(|size| (90.0 / size) as usize), world_from_voxel: Affine::from_matrix_unchecked(linear.to_homogeneous()) };
        let ball = Volume::from_fn(grid, |at| 100.0 * (0.5 + (30.0 - (grid.position(at) - grid.centre()).norm()) / 8.0).clamp(0.0, 1.0) as f32);
        let (folder, mut screen) = (tempdir().unwrap(), open_window(Harness::builder()));
        drop_files(&mut screen, &[save(folder.path(), "ball.nii", &ball)]);
        apply(&mut screen, Command::MoveCrosshair(grid.centre()));
        click(&mut screen, "Ruler");
        for plane in Plane::ALL {
            let (rect, middle) = (screen.get_by_label(&format!("{} pane", plane.title())).rect(), place_of(&screen, plane, &grid.centre()));
            let pane = app(&screen).view.pane(plane, &app(&screen).scene().unwrap(), rect.size().into());
            let is_outside = |at: &Pos2| ball.sample_world(&pane.point_at((*at - rect.min).into())) < 50.0;
            let [from, to] = [-0.25, 0.25].map(|stride| (0..).map(|step| middle + Vec2::angled(angle) * stride * step as f32).find(is_outside).unwrap());
            drag(&mut screen, PointerButton::Primary, from, to);
            let ruler = app(&screen).view.rulers.last().unwrap();
            prop_assert!(ruler.plane == plane && (ruler.mm - 60.0).abs() < 0.4, "{ruler:?}");
        }
        prop_assert_eq!(app(&screen).view.rulers.len(), 3);
        display(&mut screen, Role::Button, "Clear the rulers Delete");
        prop_assert!(app(&screen).view.rulers.is_empty());
    }
}

#[test]
fn the_tables_and_the_strips_lead_to_the_heat() {
    let (_folder, mut screen) = with_lesion(open_window(Harness::builder()));
    apply(&mut screen, Command::SetThreshold(0.05));
    let listed = |screen: &Screen| {
        let session = app(screen).session.as_ref().unwrap();
        let threshold = app(screen).view.tint.threshold * session.heat.ready().unwrap().scale;
        let regions = session.findings.surveyed.ready().unwrap().survey.regions(threshold).to_vec();
        assert!(regions.iter().all(|region| region.mean > threshold) && regions.is_sorted_by(|a, b| a.mean >= b.mean));
        regions
    };
    let first = listed(&screen).remove(0);
    assert!(first.name.starts_with("Right"), "{first:?}");
    screen.get_by_label_contains(&format!("{} ", first.name)).click();
    settle(&mut screen);
    assert_eq!(app(&screen).view.region, Some(first.label));
    screen.get_by_label(first.name);

    apply(&mut screen, Command::SetThreshold(0.6));
    assert!(listed(&screen).is_empty());
    screen.get_by_label("No region's mean reaches the threshold.");
    click(&mut screen, "Clusters");
    screen.get_by_label_contains("1. ").click();
    settle(&mut screen);
    let tally = app(&screen).session.as_ref().unwrap().findings.tally.as_ref().unwrap();
    assert!(
        (app(&screen).view.crosshair - LESION).norm() < 6.0 && (1.0..6.0).contains(&tally.clusters.listed[0].volume_ml)
    );
    for (profile, lesion) in tally.profiles.iter().zip(LESION.iter()) {
        let fullest = profile.slices.iter().position(|[share, _]| *share == 1.0).unwrap();
        assert!((profile.start + profile.step * fullest as f64 - lesion).abs() < 5.0);
    }
    screen.get_by_role_and_label(Role::SpinButton, "At least").focus();
    screen.step();
    screen.get_by_role_and_label(Role::SpinButton, "At least").type_text("50");
    press(&mut screen, Key::Enter);
    screen.get_by_label("No cluster of that size passes the threshold.");

    let strip = screen.get_by_label("Axial strip").rect();
    drag(&mut screen, PointerButton::Primary, strip.center(), strip.lerp_inside([0.5, 0.1]));
    assert!(app(&screen).view.crosshair.z > 50.0);
}

#[test]
fn each_tool_changes_the_view_and_the_command_line_holds_it() {
    let (folder, mut screen) = with_lesion(open_window(Harness::builder()));
    click(&mut screen, "Hippocampi");
    assert_eq!((app(&screen).view.frame, app(&screen).view.layout), (Frame::Straightened, Layout::One(Plane::Coronal)));
    screen.get_by_label("Left hippocampus");

    click(&mut screen, "Lightbox");
    choose(&mut screen, "Slices", "2 mm apart");
    let depths = ["Slice 3", "Slice 8"].map(|label| {
        screen.run_steps(30);
        screen.get_by_label(label).click();
        settle(&mut screen);
        app(&screen).view.crosshair.y
    });
    assert!((depths[1] - depths[0] - 10.0).abs() < 0.01, "{depths:?}");
    click(&mut screen, "Reset view");

    let (brain, before) = (screen.get_by_label("Brain pane").rect().center(), app(&screen).view.turn);
    drag(&mut screen, PointerButton::Primary, brain, brain + vec2(40.0, 20.0));
    assert!(app(&screen).view.turn.round < before.round && app(&screen).view.turn.up > before.up);
    let switches = [
        ("Smooth", Switch::Smooth, Key::S),
        ("Crosshair", Switch::Crosshair, Key::X),
        ("Region outlines", Switch::Regions, Key::A),
        ("Template outline", Switch::Template, Key::T),
        ("Cut the brain", Switch::Cut, Key::B),
    ];
    for (label, switch, key) in switches {
        let before = app(&screen).view.is_on(switch);
        display(&mut screen, Role::CheckBox, label);
        assert_ne!(app(&screen).view.is_on(switch), before, "{label}");
        press(&mut screen, key);
        assert_eq!(app(&screen).view.is_on(switch), before, "{label}");
    }
    choose(&mut screen, "Colours", "Viridis");
    assert_eq!(app(&screen).view.tint.ramp, Ramp::Viridis);

    answer_with(&mut screen, save(folder.path(), "atlas.nii", &template::atlas().map(f32::from)));
    click(&mut screen, "Overlay");
    click(&mut screen, "In MNI space…");
    press(&mut screen, Key::H);
    let readout = app(&screen).scene().unwrap().readout(app(&screen).view.crosshair);
    assert_eq!(template::region_name(readout.overlay.unwrap() as u8), Some("Left hippocampus"));

    // The words of the command line are those that open the window.
    let from = place_of(&screen, Plane::Coronal, &app(&screen).view.crosshair);
    press(&mut screen, Key::M);
    drag(&mut screen, PointerButton::Primary, from, from + vec2(-60.0, 25.0));
    drag(&mut screen, PointerButton::Secondary, from, from + vec2(30.0, 25.0));
    drag(&mut screen, PointerButton::Middle, from, from + vec2(10.0, 5.0));
    click(&mut screen, "Export");
    click(&mut screen, "Copy the command line");
    screen.get_by_label("The command line is on the clipboard");
    let (line, mut again) = (app(&screen).command_line().unwrap(), open_window(Harness::builder()));
    assert!(
        ["--ruler", "--camera", "--levels", "--turn", "--overlay-in-mni"].iter().all(|option| line.contains(option)),
        "{line}"
    );
    sulcus::cli::window_commands(shlex::split(&line).unwrap())
        .unwrap()
        .into_iter()
        .for_each(|command| again.state_mut().app.apply(command));
    settle(&mut again);
    assert_eq!(app(&again).command_line().unwrap(), line);
    assert!((app(&again).view.crosshair - app(&screen).view.crosshair).norm() < 0.01);

    screen.get_by_label_contains("Remove").click();
    drop_files(&mut screen, &[save(folder.path(), "block.nii", &block())]);
    assert!(app(&screen).view.rulers.is_empty() && app(&screen).session.as_ref().unwrap().overlay.is_none());
    press(&mut screen, Key::P);
    screen.get_by_label_contains("Untrained");
}

#[test]
fn heat_outside_the_brain_is_pointed_out() {
    let (folder, mut screen) = with_lesion(open_window(Harness::builder()));
    assert!(screen.query_by_label_contains("lies outside the brain").is_none());
    let (head, scalp) = (crate::support::head(), Point::new(66.0, 20.0, 50.0));
    let bright =
        Volume::from_fn(
            *head.grid(),
            |at| if (head.grid().position(at) - scalp).norm() < 9.0 { 5.0 } else { head.at(at) },
        );
    let mut model = sulcus::models::read(&folder.path().join("detector.safetensors")).unwrap();
    model.description.recipe.skull = sulcus::anatomy::Skull::Kept;
    drop_files(&mut screen, &[save(folder.path(), "scalp.nii", &bright), save_model(folder.path(), "whole", &model)]);
    screen.get_by_label_contains("lies outside the brain");
}

#[test]
fn settings_are_there_at_the_next_launch() {
    let folder = tempdir().unwrap();
    let (path, scan) = (folder.path().join("config/settings.json"), save(folder.path(), "Secret.nii", &block()));
    let launch = || {
        let mut screen = open_window(Harness::builder());
        screen.state_mut().app.remember(Memory::read(Some(path.clone())));
        drop_files(&mut screen, std::slice::from_ref(&scan));
        screen
    };
    let mut screen = launch();
    assert!(!path.exists());
    display(&mut screen, Role::Button, "Neurological");
    press(&mut screen, Key::S);
    click(&mut screen, "Window");
    click(&mut screen, "125%");
    drop(screen);
    let screen = launch();
    assert_eq!(
        (app(&screen).view.convention, app(&screen).view.is_on(Switch::Smooth)),
        (Convention::Neurological, false)
    );
    assert!(screen.ctx.zoom_factor() > 1.0 && !std::fs::read_to_string(&path).unwrap().contains("Secret"));
}
