//! What the shader draws.

use std::path::PathBuf;

use eframe::egui::accesskit::Role;
use eframe::egui::{Key, PointerButton, Pos2, Rect, Vec2, pos2};
use egui_kittest::Harness;
use egui_kittest::kittest::Queryable;
use image::RgbaImage;
use sulcus::app::{Command, Plane, Scene};
use sulcus::explain::{Method, Request};
use sulcus::models::ModelFile;
use sulcus::volume::AxisOrder;
use tempfile::tempdir;

use crate::support::{LESION, block, data, head_with_lesion, lesion_detector, save, save_model};
use crate::window::{Screen, click, display, drag, drop_files, open_window, settle};

pub fn screen() -> Screen {
    open_window(Harness::builder().wgpu_setup(sulcus::gui::wgpu_setup()))
}

pub fn pane_rect(screen: &Screen, plane: Plane) -> Rect {
    screen.get_by_label(&format!("{} pane", plane.title())).rect()
}

pub fn pixels(image: &RgbaImage, rect: Rect) -> impl Iterator<Item = (Pos2, [u8; 4])> {
    image
        .enumerate_pixels()
        .map(|(x, y, pixel)| (pos2(x as f32 + 0.5, y as f32 + 0.5), pixel.0))
        .filter(move |(at, _)| rect.contains(*at))
}

/// Only the heatmap has more red in it than green or blue, and no guide does.
fn heat(screen: &mut Screen, plane: Plane) -> Vec<Pos2> {
    let image = screen.render().unwrap();
    pixels(&image, pane_rect(screen, plane))
        .filter(|(_, [red, green, blue, _])| red.saturating_sub(*green.min(blue)) > 20)
        .map(|(at, _)| at)
        .collect()
}

fn assert_one_picture(paths: &[PathBuf]) {
    let mut screen = screen();
    let mut picture = |path: &PathBuf| {
        drop_files(&mut screen, std::slice::from_ref(path));
        assert_eq!(screen.state().app.session.as_ref().unwrap().case.scan.path, *path);
        let image = screen.render().unwrap();
        Plane::ALL
            .iter()
            .flat_map(|&plane| pixels(&image, pane_rect(&screen, plane)))
            .map(|(_, [red, ..])| red)
            .collect::<Vec<u8>>()
    };
    let first = picture(&paths[0]);
    assert_eq!(paths.len(), 48);
    assert!(first.iter().filter(|grey| (40..220).contains(*grey)).count() > first.len() / 8, "the scan is drawn");
    for path in paths {
        let differing = picture(path).iter().zip(&first).filter(|(a, b)| a.abs_diff(**b) > 2).count();
        assert!(differing < 20, "{}: {differing} pixels differ", path.display());
    }
}

#[test]
#[ignore = "needs a graphics adapter"]
fn the_48_storage_orders_give_one_picture() {
    let folder = tempdir().unwrap();
    assert_one_picture(
        &AxisOrder::all()
            .map(|order| save(folder.path(), &format!("{order}.nii"), &block().reordered(order)))
            .collect::<Vec<_>>(),
    );
}

#[test]
#[ignore = "needs a graphics adapter, and reads SULCUS_DATA"]
fn niivues_48_storage_orders_give_one_picture() {
    assert_one_picture(
        &AxisOrder::all()
            .map(|order| data().join(format!("formats/niivue/nifti_space/{order}.nii.gz")))
            .collect::<Vec<_>>(),
    );
}

#[test]
#[ignore = "needs a graphics adapter"]
fn a_lesion_on_the_right_is_drawn_on_the_right_in_both_conventions_and_every_frame() {
    let (folder, mut screen) = (tempdir().unwrap(), screen());
    let head = save(folder.path(), "head.nii", &head_with_lesion().reordered("LIA".parse().unwrap()));
    for (architecture, layer, tolerance_mm) in [("wide-cnn", "block4", 18.0), ("resattnet18", "stage1", 3.0)] {
        let mut model = lesion_detector(architecture);
        let mut show = |model: &ModelFile| {
            drop_files(&mut screen, &[head.clone(), save_model(folder.path(), architecture, model)]);
            let app = &mut screen.state_mut().app;
            let request = Request { method: Method::GradCam, layer: layer.into(), ..app.request.clone().unwrap() };
            [Command::Explain(request), Command::MoveCrosshair(LESION), Command::SetThreshold(0.6)]
                .into_iter()
                .for_each(|command| app.apply(command));
            settle(&mut screen);
            screen.state().app.session.as_ref().unwrap().heat.ready().unwrap().peak
        };
        // The template has no lesion, so the scale that it gives is of no use for this model.
        let peak = show(&model);
        model.description.map_scales.insert(format!("gradcam/{layer}/AD"), peak);
        show(&model);
        for frame in ["Straightened", "Network input", "As acquired"] {
            click(&mut screen, frame);
            for (convention, side) in [("Neurological", 1.0), ("Radiological", -1.0)] {
                display(&mut screen, Role::Button, convention);
                for plane in [Plane::Axial, Plane::Coronal] {
                    let (hot, rect) = (heat(&mut screen, plane), pane_rect(&screen, plane));
                    let centre = hot.iter().fold(Vec2::ZERO, |sum, at| sum + at.to_vec2()) / hot.len() as f32;
                    assert!(
                        side * (centre.x - rect.center().x) > 15.0,
                        "{architecture}, {frame}, {convention}, {plane:?}: {centre:?}"
                    );
                    let app = &screen.state().app;
                    let pane = app.view.pane(
                        plane,
                        &Scene::new(app.session.as_ref().unwrap(), app.view.frame).unwrap(),
                        rect.size().into(),
                    );
                    let miss = pane.point_at((centre - rect.min.to_vec2()).into()) - app.view.crosshair;
                    assert!(miss.norm() < tolerance_mm, "{architecture}, {frame}, {convention}, {plane:?}: {miss}");
                }
            }
        }
    }
}

#[test]
#[ignore = "needs a graphics adapter, and reads SULCUS_DATA"]
fn a_real_head_gets_a_score_and_a_heatmap_that_follows_the_slider() {
    let mut screen = screen();
    drop_files(&mut screen, &[data().join("heads/sub-0001_orig.mgz"), data().join("weights/qiu2022")]);
    screen.get_by_label("Below the cut of 0.8");
    screen.get_by_label_contains("NACC (Qiu et al. 2022)");
    let slider = screen.get_by_role_and_label(Role::Slider, "Threshold").rect();
    let areas = [0.05, 0.3, 1.0].map(|share| {
        drag(&mut screen, PointerButton::Primary, slider.center(), slider.lerp_inside([share, 0.5]));
        heat(&mut screen, Plane::Axial).len()
    });
    assert!(areas[0] > areas[1] && areas[1] > areas[2], "{areas:?}");
    screen.state_mut().app.apply(Command::SetThreshold(0.05));
    screen.key_press(Key::Space);
    screen.key_press(Key::T);
    settle(&mut screen);
    assert!(heat(&mut screen, Plane::Axial).is_empty());
    let image = screen.render().unwrap();
    let outline = pixels(&image, pane_rect(&screen, Plane::Axial))
        .filter(|(_, [_, green, blue, _])| green.saturating_sub(*blue) > 30);
    assert!(outline.count() > 500);
}
