//! `sulcus devices`.

use clap::Args;
use serde_json::json;

use super::arguments::Global;
use super::batch::print;
use crate::base::{Error, Result};
use crate::fail;
use crate::hardware::{Choice, Selection, Survey};
use crate::models::Variation;
use crate::ops::{Device, DeviceKind};

#[derive(Args)]
pub struct Devices {
    /// Only list the devices and run their self-tests
    #[arg(long, conflicts_with_all = ["arch", "width"])]
    quick: bool,
    /// The networks to try [default: wide-cnn and resattnet34]
    #[arg(long, value_name = "NAME", value_parser = Variation::NAMES)]
    arch: Vec<String>,
    /// Their width [default: that of their papers]
    #[arg(long, value_name = "N")]
    width: Option<usize>,
}

/// Prints each device's state. Gives those that work, and whether one that is there failed its test.
fn list(global: &Global) -> Result<(Vec<Device>, bool)> {
    let (mut working, mut has_failed) = (Vec::new(), false);
    let is_wanted = |&kind: &DeviceKind| global.device == Choice::Auto || global.device == Choice::Named(kind);
    for kind in DeviceKind::ALL.into_iter().rev().filter(is_wanted) {
        let (status, name, text) = match Choice::Named(kind).select() {
            Err(error) if global.device != Choice::Auto => return Err(error),
            Err(error) => ("missing", None, error.to_string()),
            Ok(Selection { device, notes }) if device.kind != kind => ("failed", None, notes.join(" ")),
            Ok(selection) => {
                let mixed = if kind == DeviceKind::Cuda { selection.mixing_precision() } else { Selection::default() };
                let (device, threads) = (selection.device, rayon::current_num_threads());
                let text = if device.is_gpu() {
                    format!("{}; its self-test passed", device.name)
                } else {
                    format!("{threads} threads")
                };
                let name = device.is_gpu().then(|| device.name.clone());
                working.extend([device].into_iter().chain(Some(mixed.device).filter(Device::mixes_precision)));
                has_failed |= !mixed.notes.is_empty();
                ("ok", name, [vec![text], mixed.notes].concat().join(". "))
            }
        };
        has_failed |= status == "failed";
        match global.json {
            true => print(json!({"device": kind.name(), "status": status, "name": name, "detail": text}))?,
            false => print(format!("{:6} {status:8} {text}", kind.title()))?,
        }
    }
    Ok((working, has_failed))
}

/// Prints one network's timings, and says whether every device agreed with the CPU.
fn survey(variation: &Variation, devices: &[Device], global: &Global) -> Result<bool> {
    let architecture = variation.architecture()?;
    let sides = architecture.recipe().input_grid().shape;
    architecture.layers(sides, 2).map_err(|error| Error::Usage(error.to_string()))?;
    if !global.json {
        print(format!(
            "\n{}, with random weights on noise of {} × {} × {}",
            architecture.title(),
            sides[0],
            sides[1],
            sides[2]
        ))?;
    }
    let (survey, mut agree) = (Survey::new(&architecture, sides, if architecture.is_lius() { 4 } else { 2 })?, true);
    for device in devices {
        for finding in survey.on(device)? {
            agree &= finding.holds();
            if global.json {
                let mut fields =
                    json!({"device": device.kind.name(), "network": architecture.title(), "agrees": finding.holds()});
                json!(finding).as_object().into_iter().flatten().for_each(|(name, value)| fields[name] = value.clone());
                print(fields)?;
                continue;
            }
            let limit =
                finding.limit.map(|limit| format!(", {} {limit:.0e}", if finding.holds() { "within" } else { "PAST" }));
            let parity = device
                .is_gpu()
                .then(|| format!("  {:.1e} from the CPU{}", finding.difference, limit.unwrap_or_default()));
            print(format!(
                "  {:6} {:22}{:9.4} s{}",
                device.kind.title(),
                finding.work,
                finding.seconds,
                parity.unwrap_or_default()
            ))?;
        }
    }
    Ok(agree)
}

pub fn run(command: &Devices, global: &Global) -> Result<()> {
    let (devices, mut has_failed) = list(global)?;
    let names = if command.arch.is_empty() { &["wide-cnn".into(), "resattnet34".into()] } else { &command.arch[..] };
    for name in names.iter().filter(|_| !command.quick && !devices.is_empty()) {
        has_failed |= !survey(&Variation::new(name, command.width), &devices, global)?;
    }
    if has_failed {
        fail!("a device does not work, or does not agree with the CPU");
    }
    Ok(())
}
