//! The window's state, with no toolkit.

use std::sync::Arc;

use proptest::prelude::*;
use sulcus::app::{App, Camera, Command, Convention, Frame, Pane, Plane, Scene};
use sulcus::explain::Request;
use sulcus::formats::{Orientation, stem};
use sulcus::pipeline::Choices;
use sulcus::volume::{AxisOrder, Point, Vector, affine_from_parts};
use tempfile::tempdir;

use crate::support::{
    LESION, block, cases, data, head_with_lesion, lesion_detector, save, save_model, wait_until, without_orientation,
};

fn app() -> App {
    App::new(false, 2048, Arc::new(|| ()))
}

fn settle(app: &mut App, command: Command) {
    app.apply(command);
    wait_until(|| {
        app.poll();
        app.activity().is_none()
    });
}

#[test]
fn a_result_belongs_to_its_scan_and_a_bad_drop_leaves_it_alone() {
    let (folder, mut app) = (tempdir().unwrap(), app());
    let (head, model) = (
        save(folder.path(), "head.nii", &head_with_lesion()),
        save_model(folder.path(), "m", &lesion_detector("resattnet18")),
    );
    settle(&mut app, Command::Open(vec![head.clone(), model]));
    let reading = |app: &App| app.session.as_ref().unwrap().scored.ready().map(|scored| Arc::as_ptr(&scored.reading));
    let first = reading(&app).unwrap();

    let request = Request { layer: "stage1".into(), ..app.request.clone().unwrap() };
    settle(&mut app, Command::Explain(request));
    assert_eq!(app.session.as_ref().unwrap().heat.ready().unwrap().heatmap.map.grid().shape, [46, 55, 46]);
    for name in ["broken.nii", "broken.safetensors"] {
        std::fs::write(folder.path().join(name), "nonsense").unwrap();
        settle(&mut app, Command::Open(vec![folder.path().join(name)]));
        assert!(app.errors.len() == 1 && app.errors[0].contains(name));
    }
    assert_eq!(reading(&app), Some(first), "neither another layer nor a bad drop scores the scan again");

    // The head is opened again, and replaced while it is being registered.
    app.apply(Command::Open(vec![head]));
    wait_until(|| {
        app.poll();
        reading(&app).is_none()
    });
    settle(&mut app, Command::Open(vec![save(folder.path(), "block.nii", &block())]));
    let session = app.session.as_ref().unwrap();
    assert!(session.case.scan.path.ends_with("block.nii") && session.failure().is_some());
    assert!(session.scored.ready().is_none() && session.heat.ready().is_none() && app.errors.is_empty());
}

#[test]
fn the_crosshair_stays_on_its_anatomy_from_frame_to_frame() {
    let (folder, mut app) = (tempdir().unwrap(), app());
    let world_from_mni = affine_from_parts(
        *nalgebra::Rotation3::new(Vector::new(0.4, 0.0, 0.2)).matrix() * 0.9,
        Vector::new(30.0, 40.0, 0.0),
    );
    let head = save(folder.path(), "head.nii", &head_with_lesion().moved(&world_from_mni));
    settle(&mut app, Command::Open(vec![head, save_model(folder.path(), "m", &lesion_detector("wide-cnn"))]));
    app.apply(Command::MoveCrosshair(world_from_mni * LESION));
    for (frame, lesion) in [(Frame::Straightened, 5.0), (Frame::Input, 1.0), (Frame::Acquired, 5.0)] {
        app.apply(Command::SetFrame(frame));
        let scene = Scene::new(app.session.as_ref().unwrap(), app.view.frame).unwrap();
        assert_eq!(app.view.frame, frame);
        assert!((scene.readout(app.view.crosshair).voxel.unwrap().1 - lesion).abs() < 1e-3);
        if frame == Frame::Straightened {
            assert!((app.view.crosshair.x - 0.9 * LESION.x).abs() < 1.0, "straightening keeps the head's size");
            assert!((scene.image.grid().voxel_volume() - 1.8f64.powi(3)).abs() < 1e-3);
        }
    }
    let scene = Scene::new(app.session.as_ref().unwrap(), Frame::Acquired).unwrap();
    assert_eq!(scene.readout(world_from_mni * Point::new(-28.0, -20.0, -16.0)).region, Some("Left hippocampus"));
}

#[test]
fn a_scan_too_large_for_the_adapter_is_shown_smaller_and_read_out_whole() {
    let (folder, mut app) = (tempdir().unwrap(), App::new(false, 16, Arc::new(|| ())));
    settle(&mut app, Command::Open(vec![save(folder.path(), "block.nii", &block())]));
    let scene = Scene::new(app.session.as_ref().unwrap(), Frame::Acquired).unwrap();
    assert!(scene.image.grid().shape.iter().all(|&side| side <= 16));
    assert_eq!(
        scene.readout(block().grid().position([19, 23, 1])).voxel,
        Some(([19, 23, 1], block().at([19, 23, 1]).into()))
    );
}

#[test]
fn an_orientation_given_for_one_scan_is_not_assumed_of_the_next() {
    let (folder, mut app) = (tempdir().unwrap(), app());
    let [named, dropped] =
        ["named.nii", "dropped.nii"].map(|name| without_orientation(save(folder.path(), name, &block())));
    let orientation = |app: &App| app.session.as_ref().unwrap().case.scan.orientation;
    settle(
        &mut app,
        Command::OpenWith(vec![named], Choices { orientation: Some(AxisOrder::RAS), ..Choices::default() }),
    );
    assert_eq!(orientation(&app), Orientation::Known);
    settle(&mut app, Command::Open(vec![dropped]));
    assert_eq!(orientation(&app), Orientation::Unknown);
}

#[test]
#[ignore = "reads SULCUS_DATA"]
fn every_test_file_is_shown_or_gets_an_error_that_names_it() {
    let (mut app, mut shown) = (app(), 0);
    let files = walkdir::WalkDir::new(data().join("formats")).into_iter().flatten().map(walkdir::DirEntry::into_path);
    for path in files.filter(|path| path.is_file() && !path.to_string_lossy().contains("nifti_space")) {
        settle(&mut app, Command::Open(vec![path.clone()]));
        if let [error] = app.errors.as_slice() {
            assert!(error.contains(&stem(&path)) && !error.contains("internal"), "{error}");
        } else {
            let scene = Scene::new(app.session.as_ref().unwrap(), Frame::Acquired).unwrap();
            assert!(scene.readout(app.view.crosshair).voxel.is_some(), "{}", path.display());
            assert!(scene.usual_levels.white > scene.usual_levels.black, "{}", path.display());
            shown += 1;
        }
    }
    assert!(shown > 25);
}

proptest! {
    #![proptest_config(cases(100))]

    #[test]
    fn letters_and_zoom_agree_with_where_points_are_drawn(
        (plane, neurological) in (0..3usize, any::<bool>()),
        position in prop::array::uniform2(0.0..400.0f32),
        factor in 0.5..3.0f32,
    ) {
        let convention = if neurological { Convention::Neurological } else { Convention::Radiological };
        let head = (Point::new(-70.0, -90.0, -60.0), Point::new(80.0, 100.0, 90.0));
        let pane = |camera| Pane::new(Plane::ALL[plane], convention, camera, head, LESION, [500.0, 400.0]);
        let before = pane(Camera::default());
        let point = before.point_at(position);
        prop_assert!((pane(before.zoomed(factor, position)).point_at(position) - point).norm() < 1e-3);
        prop_assert!((pane(before.dragged([9.0, -4.0])).position_of(&point)[0] - position[0] - 9.0).abs() < 1e-2);
        let expected = [if neurological { "LRAP" } else { "RLAP" }, if neurological { "LRSI" } else { "RLSI" }, "APSI"][plane];
        prop_assert_eq!(String::from_iter(before.letters()), expected);
        let towards_right_edge = before.point_at([500.0, 0.0]) - before.point_at([0.0, 0.0]);
        prop_assert_eq!(towards_right_edge.x > 0.0, before.letters()[1] == 'R');
    }
}
