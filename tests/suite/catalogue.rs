//! The built-in models, the samples, and installing other models.

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;

use eframe::egui::{Key, accesskit::Role};
use egui_kittest::Harness;
use egui_kittest::kittest::Queryable;
use sulcus::app::{Command, ShelfCommand};
use sulcus::models::library::Library;
use sulcus::simulate::{Grade, Sample};
use tempfile::{TempDir, tempdir};

use crate::command_line::run;
use crate::support::{aged_model, data, head, save, save_model};
use crate::window::{Screen, click, drop_files, open_window, settle};

/// Serves the files under `folder` on this machine, each through `change`. Gives its address.
fn serve(folder: PathBuf, change: fn(&str, &mut Vec<u8>)) -> String {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let request: Vec<String> =
                BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let name = &request[0].split(' ').nth(1).unwrap()[1..];
            let (status, mut bytes) = std::fs::read(folder.join(name)).map_or((404, Vec::new()), |bytes| (200, bytes));
            let header = format!("HTTP/1.1 {status} -\r\nContent-Length: {}\r\nConnection: close\r\n\r\n", bytes.len());
            change(name, &mut bytes);
            stream.write_all(&[header.as_bytes(), &bytes].concat()).ok();
        }
    });
    address
}

fn states(folder: &TempDir) -> Vec<String> {
    let text = |row: &serde_json::Value| {
        format!("{} {}{}", row["name"], row["state"], if row["default"] == true { "*" } else { "" })
    };
    run(folder, "models list").records.iter().map(|row| text(row).replace('"', "")).collect()
}

#[test]
fn a_scan_needs_no_model_and_an_imported_one_is_found_by_its_name() {
    let folder = tempdir().unwrap();
    save(folder.path(), "head.nii", &head());
    std::fs::write(folder.path().join("atrophy-cnn"), "not the default").unwrap();
    let result = &run(&folder, "classify head.nii").records[0];
    assert_eq!([&result["model"], &result["label"]], ["atrophy-cnn", "none"]);
    assert_eq!(result["trained_on"], "Trained on simulated scans; not tested on patients.");
    let fresh = ["atrophy-cnn built-in*", "atrophy-resattnet built-in", "qiu2022 to-download", "liu2020 to-import"];
    assert_eq!(states(&folder), fresh);

    save_model(folder.path(), "m", &aged_model());
    assert_eq!(run(&folder, "models import m.safetensors").status, 0);
    assert_eq!(run(&folder, "classify head.nii --model aged --age 70").records[0]["status"], "ok");
    let failures = [
        ("import m.safetensors", 2, "already"),
        ("import m.safetensors --name QIU2022", 2, "already"),
        ("import m.safetensors --name ../out", 2, "cannot be named"),
        ("get liu2020", 1, "NYUMedML"),
        ("get other", 2, "no other"),
        ("remove atrophy-cnn", 2, "no model named"),
    ];
    for (arguments, status, words) in failures {
        let done = run(&folder, &format!("models {arguments}"));
        assert!(done.status == status && done.errors.contains(words), "{arguments}: {}", done.errors);
    }
    assert_eq!(states(&folder)[4..], ["aged installed"]);
    assert_eq!(run(&folder, "models remove aged").status, 0);
    assert_eq!(states(&folder), fresh);
}

#[test]
fn a_download_that_fails_says_which_files_to_bring() {
    let folder = tempdir().unwrap();
    let done = run(&folder, &format!("models get qiu2022 --mirror {}", serve(folder.path().into(), |_, _| ())));
    assert!(
        done.status == 1 && done.errors.contains("404") && done.errors.contains("cross4/backbone_75.pth"),
        "{}",
        done.errors
    );
    assert!(!folder.path().join("library").exists());
}

#[test]
#[ignore = "reads SULCUS_DATA"]
fn a_download_is_checked_and_then_is_the_default() {
    let folder = tempdir().unwrap();
    let get = |change| {
        run(&folder, &format!("models get qiu2022 --mirror {}", serve(data().join("weights/qiu2022"), change)))
    };
    let altered = get(|name, bytes| bytes[99] ^= u8::from(name.contains("cross3/COG")));
    assert!(
        altered.status == 1
            && altered.errors.contains("cross3/COG_51.pth could not be downloaded (its checksum is wrong)")
    );
    assert_eq!(get(|_, bytes| bytes.truncate(5000)).status, 1);
    assert_eq!(states(&folder)[2], "qiu2022 to-download");

    assert_eq!(get(|_, _| ()).status, 0);
    assert_eq!(states(&folder)[2], "qiu2022 installed*");
    save(folder.path(), "head.nii", &head());
    let result = &run(&folder, "classify head.nii").records[0];
    assert!(result["model"] == "qiu2022" && result["score"].as_f64().unwrap() < 0.8, "{result}");
}

fn apply(screen: &mut Screen, command: Command) {
    screen.state_mut().app.apply(command);
    settle(screen);
}

fn first_launch(folder: &TempDir) -> Screen {
    let mut screen = open_window(Harness::builder());
    apply(&mut screen, Command::Shelf(ShelfCommand::UseLibrary(Library(folder.path().join("library")))));
    screen
}

#[test]
fn the_samples_are_read_as_they_were_made_by_both_models_side_by_side_and_one_can_be_saved() {
    let folder = tempdir().unwrap();
    let mut screen = first_launch(&folder);
    click(&mut screen, "Marked atrophy");
    screen.get_by_label("Atrophy pattern: marked");
    screen.get_by_label_contains("Trained on simulated scans; not tested on patients.");
    screen.get_by_label_contains("a low one excludes nothing");
    screen.get_by_label_contains("Download qiu2022");
    assert!(screen.state().app.session.as_ref().unwrap().heat.ready().is_some());

    click(&mut screen, "Compare with…");
    screen.get_by_label("atrophy-resattnet").click();
    settle(&mut screen);
    screen.key_press(Key::Escape);
    for (sample, label) in [("marked atrophy", "marked"), ("mild atrophy", "mild"), ("healthy", "none")] {
        screen.get_by_role_and_label(Role::Button, &format!("Sample: {sample} ")).click();
        settle(&mut screen);
        assert_eq!(screen.query_all_by_label(&format!("Atrophy pattern: {label}")).count(), 2, "{sample}");
    }
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 0, "nothing is written unasked");

    let saved = folder.path().join("saved.nii.gz");
    apply(&mut screen, Command::Save(sulcus::app::Saved::Sample(Sample(Grade::Marked)), saved.clone()));
    drop_files(&mut screen, &[saved]);
    assert_eq!(screen.query_all_by_label("Atrophy pattern: marked").count(), 2);
}

#[test]
#[ignore = "reads SULCUS_DATA"]
fn once_qius_model_is_installed_it_reads_the_users_scans_and_not_the_samples() {
    let name = |screen: &Screen| screen.state().app.model.as_ref().unwrap().description.name.clone();
    let (folder, weights) = (tempdir().unwrap(), data().join("weights/qiu2022"));
    let mut screen = first_launch(&folder);
    apply(&mut screen, Command::Shelf(ShelfCommand::Download(serve(weights.clone(), |_, _| ()))));
    assert_eq!(name(&screen), "qiu2022");
    click(&mut screen, "Healthy");
    assert!(name(&screen) == "atrophy-cnn" && screen.query_by_label_contains("Download qiu2022").is_none());
    apply(&mut screen, Command::OpenModel(folder.path().join("absent.safetensors")));
    drop_files(&mut screen, &[save(folder.path(), "head.nii", &head())]);
    screen.get_by_label("Below the cut of 0.8");

    let offline = tempdir().unwrap();
    drop_files(&mut first_launch(&offline), &[weights]);
    assert_eq!(name(&first_launch(&offline)), "qiu2022");
}
