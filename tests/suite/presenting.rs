//! A tour of every screen: what each says while presenting, and whether it fits.

use std::path::Path;

use eframe::egui::accesskit::Role;
use eframe::egui::{self, Key, Rect, Shape};
use egui_kittest::Harness;
use egui_kittest::kittest::{NodeT, Queryable};
use sulcus::app::{CohortCommand, Command, DeskCommand, TrainCommand};
use sulcus::evaluate::Note;

use crate::dicom::{AS_T2, write_series};
use crate::support::{cohort_and_model, wait_until};
use crate::tools::{answer_with, app, apply, lesion_files};
use crate::window::{Screen, click, drop_files, open_window, press, settle};

/// Every name, ID and path in the tour has one of these in it.
const SECRETS: [&str; 6] = ["Secret", "PHANTOM", "2024-03", "=p", "t2_space", "MPRAGE"];

fn review(screen: &mut Screen, folder: &Path, look: &mut dyn FnMut(&mut Screen, &str)) {
    look(screen, "start");
    drop_files(screen, &lesion_files(folder));
    look(screen, "review");
    for (label, name) in [("Clusters", "clusters"), ("Hippocampi", "hippocampi"), ("Lightbox", "lightbox")] {
        click(screen, label);
        look(screen, name);
    }
    click(screen, "Reset view");
    for label in ["Display", "Export", "Window", "Report…"] {
        click(screen, label);
        look(screen, &format!("over, {label}"));
        press(screen, Key::Escape);
    }
    press(screen, Key::F1);
    look(screen, "over, keys");
    click(screen, "Close");
    for (file, name) in [("Secret name.nii", "overlay"), ("Secret missing.nii", "failed overlay")] {
        answer_with(screen, folder.join(file));
        click(screen, "Overlay");
        click(screen, "In this scan's space…");
        look(screen, name);
    }
    write_series(&folder.join("disc"), "a", &[]);
    write_series(&folder.join("disc"), "b", &AS_T2);
    let slice = std::fs::read(folder.join("disc/a0")).unwrap();
    std::fs::write(folder.join("disc/damaged"), &slice[..200]).unwrap();
    drop_files(screen, &[folder.join("disc")]);
    look(screen, "over, series");
    apply(screen, Command::ChooseSeries(1));
    screen.get_by_label_contains("could not be read");
    look(screen, "withheld");
    drop_files(screen, &[folder.join("Secret missing.nii")]);
    look(screen, "over, error");
    click(screen, "Dismiss");
}

fn cohort(screen: &mut Screen, folder: &Path, look: &mut dyn FnMut(&mut Screen, &str)) {
    let ask = |screen: &mut Screen, command| apply(screen, Command::Cohort(CohortCommand::Desk(command)));
    click(screen, "Cohort");
    look(screen, "no cohort");
    let files = cohort_and_model(folder, 12);
    std::fs::remove_file(folder.join("11.nii")).unwrap();
    std::fs::write(folder.join("10.nii"), "no scan").unwrap();
    drop_files(screen, &files);
    let terms = app(screen).workbench.proposal.terms.clone();
    let terms =
        sulcus::evaluate::Terms { data: sulcus::cohort::Options { prepared: true, ..terms.data.clone() }, ..terms };
    apply(screen, Command::Cohort(CohortCommand::SetTerms(terms.into())));
    look(screen, "setup");
    click(screen, "Evaluate");
    look(screen, "figures");
    ask(screen, DeskCommand::SetAxis(0, "participant_id".into()));
    look(screen, "figures by subject");
    ask(screen, DeskCommand::SetNote(1, Note { flagged: true, text: "Secret".into() }));
    [DeskCommand::Pin(Some(2)), DeskCommand::Select(1)].into_iter().for_each(|command| ask(screen, command));
    look(screen, "two subjects");
    [DeskCommand::Pin(None), DeskCommand::Select(10)].into_iter().for_each(|command| ask(screen, command));
    look(screen, "unreadable subject");
    ask(screen, DeskCommand::Search("=p3".into()));
    ask(screen, DeskCommand::Search("participant_id==p3".into()));
    click(screen, "Group maps");
    click(screen, "Map those listed");
    look(screen, "group");
}

fn train(screen: &mut Screen, folder: &Path, look: &mut dyn FnMut(&mut Screen, &str)) {
    let settings = ["data.prepared=true", crate::training::COARSE, "training.max_steps=6", "split.shares=[50,25,25]"];
    let commands = settings.map(|text| TrainCommand::Assign(text.into()));
    commands
        .into_iter()
        .chain([TrainCommand::SetFolder(folder.join("run"))])
        .for_each(|own| apply(screen, Command::Train(own)));
    screen.get_by_label_contains("1  ·  its file does not exist").click();
    screen.run_steps(30);
    look(screen, "plan");
    click(screen, "Start");
    wait_until(|| {
        screen.step();
        app(screen).trainer.training.as_ref().is_some_and(|training| !training.is_running())
    });
    settle(screen);
    screen.get_by_label("Finished");
    look(screen, "trained");
}

/// A screen whose name begins with "over" has something lying over the rest.
fn tour(screen: &mut Screen, look: &mut dyn FnMut(&mut Screen, &str)) {
    let folder = tempfile::Builder::new().prefix("Secret").tempdir().unwrap();
    [review, cohort, train].into_iter().for_each(|part| part(screen, folder.path(), look));
}

/// Each text that is painted, its place, and what it is clipped to.
fn texts(screen: &Screen) -> Vec<(String, Rect, Rect)> {
    let own = |clipped: &egui::epaint::ClippedShape| match &clipped.shape {
        Shape::Text(text) if text.galley.num_vertices > 0 => {
            Some((text.galley.text().to_owned(), text.visual_bounding_rect(), clipped.clip_rect))
        }
        _ => None,
    };
    screen.output().shapes.iter().filter_map(own).collect()
}

fn secrets(screen: &Screen) -> Vec<String> {
    let nodes = screen.root().children_recursive().filter(|node| node.accesskit_node().role() != Role::PasswordInput);
    let spoken = nodes.flat_map(|node| [node.accesskit_node().label(), node.accesskit_node().value()]).flatten();
    let all = texts(screen).into_iter().map(|(text, ..)| text).chain(spoken).chain([screen.state().title.clone()]);
    all.filter(|text| SECRETS.iter().any(|secret| text.contains(secret))).collect()
}

fn misfits(screen: &Screen, name: &str) -> Vec<String> {
    let mut texts = texts(screen);
    // A long path scrolls within its field.
    texts.retain(|(text, ..)| !Path::new(text).is_absolute());
    let is_cut = |(_, rect, clip): &&(String, Rect, Rect)| {
        clip.intersects(*rect) && (rect.left() < clip.left() - 1.0 || rect.right() > clip.right() + 1.0)
    };
    let mut found: Vec<String> =
        texts.iter().filter(is_cut).map(|(text, ..)| format!("{name}: {text} is cut off")).collect();
    for (at, (text, rect, clip)) in texts.iter().enumerate().filter(|_| !name.starts_with("over,")) {
        let others = texts[..at]
            .iter()
            .filter(|(_, other, own)| other.intersect(*own).intersect(rect.intersect(*clip)).shrink(0.5).is_positive());
        found.extend(others.map(|(other, ..)| format!("{name}: {text} lies on {other}")));
    }
    found
}

fn resize(screen: &mut Screen, size: [f32; 2], scale: f32) {
    screen.input_mut().viewports.entry(egui::ViewportId::ROOT).or_default().native_pixels_per_point = Some(scale);
    screen.set_size(size.into()).run_steps(20);
}

fn sized(mut screen: Screen, size: [f32; 2]) -> Screen {
    resize(&mut screen, size, 1.0);
    screen
}

#[test]
fn no_screen_shows_a_name_an_id_or_a_path_while_presenting_and_each_fits_the_smallest_window() {
    let (mut screen, mut faults, mut telling) =
        (sized(open_window(Harness::builder()), [1100.0, 620.0]), Vec::new(), 0);
    tour(&mut screen, &mut |screen, name| {
        telling += usize::from(!secrets(screen).is_empty());
        faults.extend(misfits(screen, name));
        screen.key_press(Key::F5);
        screen.step();
        // From the very first frame.
        for _ in 0..3 {
            screen.step();
            faults.extend(secrets(screen).into_iter().map(|text| format!("{name}: {text}")));
        }
        apply(screen, Command::Present(false));
    });
    faults.dedup();
    assert!(faults.is_empty(), "{faults:#?}");
    assert!(telling > 18, "only {telling} screens had anything to hide");
}

#[test]
fn presenting_enlarges_the_text_and_shows_the_keys() {
    let mut screen = sized(open_window(Harness::builder()), [1920.0, 1080.0]);
    click(&mut screen, "Present");
    assert_eq!(screen.ctx.zoom_factor(), 1.35);
    press(&mut screen, Key::H);
    screen.get_by_label("H  ·  Through the hippocampi");
    screen.run_steps(100);
    assert!(screen.query_by_label_contains("Through the hippocampi").is_none());
}

/// The pictures are left in `tmp/screens` under the target folder, to be looked at.
#[test]
#[ignore = "needs a graphics adapter"]
fn every_screen_is_drawn_and_fits_from_720p_to_4k() {
    let (mut screen, mut faults) = (crate::rendering::screen(), Vec::new());
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("screens");
    std::fs::create_dir_all(&folder).unwrap();
    tour(&mut screen, &mut |screen, name| {
        for (size, scale) in [([1280.0, 720.0], 1.0), ([1920.0, 1080.0], 2.0)] {
            resize(screen, size, scale);
            faults.extend(misfits(screen, name));
            let picture = screen.render().unwrap();
            assert_eq!(picture.width() as f32, size[0] * scale);
            picture.save(folder.join(format!("{} {name}.png", picture.height()))).unwrap();
        }
        resize(screen, [1280.0, 720.0], 1.0);
    });
    assert!(faults.is_empty(), "{faults:#?}");
}
