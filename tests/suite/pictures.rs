//! Reports, pictures and animations, and what the newer parts of the shaders draw.

use std::path::Path;

use eframe::egui::{Key, Modifiers};
use egui_kittest::Harness;
use egui_kittest::kittest::Queryable;
use image::{AnimationDecoder, RgbImage};
use sulcus::app::{Command, Plane, Switch};
use sulcus::report::Turn;
use sulcus::volume::{Point, Volume};
use tempfile::tempdir;

use crate::command_line::run;
use crate::rendering::{pane_rect, pixels, screen};
use crate::support::{LESION, block, head, save, wait_until};
use crate::tools::{answer_with, app, apply, lesion_files, place_of, with_lesion};
use crate::window::{Screen, click, drop_files, open_window, press, settle};

fn picture(path: &Path) -> RgbImage {
    image::open(path).unwrap().into_rgb8()
}

/// The mean place of the heat's pixels, as shares of the width and the height.
fn heat_in(picture: &RgbImage, height: u32) -> [f32; 2] {
    let is_hot = |[red, green, blue]: [u8; 3]| red.saturating_sub(green.min(blue)) > 45;
    let hot: Vec<_> = picture.enumerate_pixels().filter(|(_, y, pixel)| *y < height && is_hot(pixel.0)).collect();
    assert!(hot.len() > 50);
    let sums = hot.iter().fold([0.0; 2], |[across, down], (x, y, _)| [across + *x as f32, down + *y as f32]);
    [sums[0] / picture.width() as f32, sums[1] / height as f32].map(|sum| sum / hot.len() as f32)
}

/// With or without a graphics adapter.
#[test]
fn the_commands_draw_a_lesion_on_its_side_and_write_nothing_for_an_unfit_scan() {
    let folder = tempdir().unwrap();
    std::fs::rename(&lesion_files(folder.path())[0], folder.path().join("head.nii")).unwrap();
    let with = |arguments: &str| run(&folder, &format!("{arguments} --model detector.safetensors"));
    let done = with("image head.nii --out left.png --pane axial --at 30,-12,16 --convention neurological");
    assert_eq!(done.status, 0, "{}", done.errors);
    let drawn = picture(&folder.path().join("left.png"));
    assert!(heat_in(&drawn, 1200)[0] > 0.58 && drawn.height() > 1300, "it has its caption");

    let report = with("report head.nii --out report.pdf");
    assert_eq!(report.records[0]["fingerprint"], run(&folder, "info head.nii --fingerprint").records[0]["fingerprint"]);
    assert!(report.status == 0 && std::fs::read(folder.path().join("report.pdf")).unwrap().starts_with(b"%PDF"));

    save(folder.path(), "block.nii", &block());
    for (arguments, status) in [
        ("report block.nii --out no.pdf", 3),
        ("image missing.nii --out no.png", 3),
        ("image head.nii --out no.jpg", 2),
        ("image head.nii --out no.png --class none", 2),
        ("image head.nii --out no.png --threshold 101", 2),
        ("report head.nii --out head.nii", 2),
    ] {
        assert_eq!(with(arguments).status, status, "{arguments}");
    }
    assert!(["no.pdf", "no.png", "no.jpg"].iter().all(|name| !folder.path().join(name).exists()));
}

#[test]
fn the_window_asks_about_names_and_saves_only_the_scan_that_was_asked_for() {
    let (folder, mut screen) = with_lesion(open_window(Harness::builder()));
    let sizes = ["Leave names out", "Include names"].map(|answer| {
        answer_with(&mut screen, folder.path().join("report.pdf"));
        screen.key_press_modifiers(Modifiers::COMMAND, Key::P);
        settle(&mut screen);
        click(&mut screen, answer);
        screen.get_by_label("Saved report.pdf");
        std::fs::metadata(folder.path().join("report.pdf")).unwrap().len()
    });
    assert_ne!(sizes[0], sizes[1]);

    answer_with(&mut screen, folder.path().join("sweep.gif"));
    click(&mut screen, "Export");
    click(&mut screen, "Coronal sweep…");
    let file = std::io::BufReader::new(std::fs::File::open(folder.path().join("sweep.gif")).unwrap());
    let frames = image::codecs::gif::GifDecoder::new(file).unwrap().into_frames().collect_frames().unwrap();
    assert!(frames.len() == 72 && frames[20].buffer() != frames[21].buffer());

    let ((sender, receiver), late) = (std::sync::mpsc::sync_channel(0), folder.path().join("late.png"));
    let receiver = std::sync::Mutex::new(receiver);
    screen.state_mut().dialog.chooser = std::sync::Arc::new(move |_, _| vec![receiver.lock().unwrap().recv().unwrap()]);
    click(&mut screen, "Export");
    screen.get_by_label("Axial slice…").click();
    screen.run_steps(2);
    screen.state_mut().app.apply(Command::Open(vec![save(folder.path(), "block.nii", &block())]));
    wait_until(|| {
        screen.step();
        app(&screen).activity().is_none()
    });
    sender.send(late.clone()).unwrap();
    settle(&mut screen);
    screen.get_by_label_contains("Another scan was opened meanwhile");
    assert!(!late.exists());
}

fn pane(screen: &mut Screen, label: &str) -> Vec<[u8; 4]> {
    screen.run_steps(25);
    pixels(&screen.render().unwrap(), screen.get_by_label(label).rect()).map(|(_, pixel)| pixel).collect()
}

fn differing(first: &[[u8; 4]], second: &[[u8; 4]]) -> usize {
    first.iter().zip(second).filter(|(a, b)| (0..3).any(|channel| a[channel].abs_diff(b[channel]) > 24)).count()
}

#[test]
#[ignore = "needs a graphics adapter"]
fn the_brain_is_never_mirrored_and_the_window_can_be_saved() {
    let (folder, mut screen) = with_lesion(screen());
    let path = folder.path().join("picture.png");
    answer_with(&mut screen, path.clone());
    apply(&mut screen, Command::Switch(Switch::Cut, false));
    // Seen from the front, the patient's right is on the left; from behind, on the right.
    for (round, side) in [(0.0, -1.0), (180.0, 1.0)] {
        apply(&mut screen, Command::SetTurn(Turn { round, up: 30.0, zoom: 1.0 }));
        click(&mut screen, "Export");
        click(&mut screen, "The brain…");
        let [across, _] = heat_in(&picture(&path), 1200);
        assert!((side * (across - 0.5) - 0.14).abs() < 0.04, "{round}: {across}");
    }
    let whole = pane(&mut screen, "Brain pane");
    press(&mut screen, Key::B);
    assert!(differing(&whole, &pane(&mut screen, "Brain pane")) > 2000);

    click(&mut screen, "Window");
    click(&mut screen, "Picture of the window…");
    settle(&mut screen);
    assert!(picture(&path).width() == 1280 && picture(&path).height() > 840);
}

#[test]
#[ignore = "needs a graphics adapter"]
fn no_face_is_in_the_brain_pane_or_in_any_pane_while_presenting() {
    let (folder, mut screen, head) = (tempdir().unwrap(), screen(), head());
    let eyes = Point::new(32.0, 62.0, -40.0);
    let marked =
        Volume::from_fn(
            *head.grid(),
            |at| if (head.grid().position(at) - eyes).norm() < 9.0 { 1.2 } else { head.at(at) },
        );
    let mut views = |name, volume: &Volume| {
        drop_files(&mut screen, &[save(folder.path(), name, volume)]);
        apply(&mut screen, Command::MoveCrosshair(eyes));
        apply(&mut screen, Command::SetTurn(Turn { round: 330.0, up: -10.0, zoom: 1.0 }));
        let brain = pane(&mut screen, "Brain pane");
        let brightness = [false, true].map(|presents| {
            apply(&mut screen, Command::Present(presents));
            let at = (place_of(&screen, Plane::Sagittal, &eyes) + [4.0, 4.0].into()) * screen.ctx.pixels_per_point();
            screen.render().unwrap().get_pixel(at.x as u32, at.y as u32)[0]
        });
        apply(&mut screen, Command::Present(false));
        (brain, brightness)
    };
    let ((plain, _), (with_mark, brightness)) = (views("plain.nii", &head), views("marked.nii", &marked));
    assert!(brightness[0] > 150 && brightness[1] == 0, "{brightness:?}");
    let drawn = |pixels: &[[u8; 4]]| pixels.iter().filter(|pixel| pixel[0] > 20).count();
    assert!(drawn(&plain) > 20_000 && drawn(&plain).abs_diff(drawn(&with_mark)) < 300);
}

#[test]
#[ignore = "needs a graphics adapter"]
fn outlines_an_overlay_and_nearest_sampling_are_drawn() {
    let (folder, mut screen) = with_lesion(screen());
    apply(&mut screen, Command::MoveCrosshair(LESION));
    press(&mut screen, Key::Space);
    let plain = pane(&mut screen, "Axial pane");
    for (key, least) in [(Key::A, 2000), (Key::S, 300)] {
        press(&mut screen, key);
        assert!(differing(&plain, &pane(&mut screen, "Axial pane")) > least, "{key:?}");
        press(&mut screen, key);
    }
    let (grid, centre) = (*head().grid(), Point::new(-40.0, 10.0, LESION.z));
    let ball = Volume::from_fn(grid, |at| f32::from((grid.position(at) - centre).norm() < 8.0));
    let flipped = save(folder.path(), "ball.nii", &ball.reordered("PIL".parse().unwrap()));
    apply(&mut screen, Command::SetOverlay(Some((flipped, false))));
    let (image, rect) = (screen.render().unwrap(), pane_rect(&screen, Plane::Axial));
    let yellow: Vec<_> = pixels(&image, rect).filter(|(_, [red, _, blue, _])| red.saturating_sub(*blue) > 60).collect();
    let middle = yellow.iter().fold(eframe::egui::Vec2::ZERO, |sum, (at, _)| sum + at.to_vec2()) / yellow.len() as f32;
    assert!(middle.to_pos2().distance(place_of(&screen, Plane::Axial, &centre)) < 2.0);
}
