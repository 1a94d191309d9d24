//! The papers' settings, and a config for each of their tables and ablation figures.

use toml::{Table, toml};

use super::config::{get, merge};
use super::settings::RUN_VERSION;
use crate::base::{Error, Result};

/// Each one's name, and what it is.
pub const PRESETS: [(&str, &str); 4] = [
    ("quick", "A small wide CNN that shows learning within two minutes"),
    ("liu", "Liu et al.'s wide CNN, with their settings"),
    ("liu-age", "The same with the age encoding"),
    ("zhang", "Zhang et al.'s ResAttNet-34, with their settings"),
];

macro_rules! studies {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../configs/", $name, ".toml")))),*] };
}

/// Each one's name and text. Its first line says what it is.
pub const STUDIES: [(&str, &str); 14] = studies![
    "liu-table3",
    "liu-table4",
    "liu-table5",
    "liu-table7",
    "liu-table8",
    "liu-figure3",
    "liu-figure4-width",
    "liu-figure4-depth",
    "liu-figure5",
    "liu-figure8",
    "zhang-table2",
    "zhang-table3",
    "atrophy-cnn",
    "atrophy-resattnet"
];

/// The settings that lie under the user's `own`, which may name the preset and the network.
pub fn beneath(own: &Table) -> Result<Table> {
    let text = |path: &[&str]| get(own, path).and_then(toml::Value::as_str);
    let arch = text(&["network", "arch"]);
    let is_zhangs = matches!(arch, Some("vgg" | "resnet34" | "resattnet18" | "resattnet34"));
    let name = text(&["preset"]).unwrap_or(if is_zhangs { "zhang" } else { "liu" });
    let mut settings = toml! {
        version = RUN_VERSION
        preset = name
        seed = 0
        network = { arch = "wide-cnn" }
        recipe = { name = "liu" }
        [training]
        optimizer = "sgd"
        learning_rate = 0.01
        momentum = 0.0
        weight_decay = 0.0
        batch_size = 4
        epochs = 200
        class_weights = false
        blur = 1.5
        // Anywhere in the grid.
        shift = 25
        shuffle = true
    };
    let is_wide = arch.is_none_or(|arch| arch == "wide-cnn");
    let mut change = |when: bool, changes: Table| merge(&mut settings, if when { changes } else { Table::new() });
    match name {
        "liu" | "liu-age" => {
            change(name == "liu-age", toml! { network = { age = "sinusoid" } });
            change(
                !is_wide && text(&["network", "norm"]) != Some("instance"),
                toml! { training = { batch_size = 16 } },
            );
        }
        "zhang" => {
            let paper = toml! {
                network = { arch = "resattnet34" }
                recipe = { name = "zhang" }
                training = { optimizer = "adam", learning_rate = 1e-4, final_learning_rate = 1e-6, batch_size = 8, blur = 0.0, shift = 0 }
            };
            change(true, paper);
            change(arch.is_some_and(|arch| arch.starts_with("resnet")), toml! { network = { stem = "zhang" } });
        }
        "quick" => {
            let small = toml! {
                network = { width = (if is_wide { 1 } else { 8 }) }
                training = { optimizer = "adam", learning_rate = 3e-4, blur = 1.0, shift = 2 }
            };
            change(true, small);
            change(get(own, &["training", "epochs"]).is_none(), toml! { training = { max_steps = 150 } });
        }
        other => {
            let names = PRESETS.map(|(name, _)| name).join(", ");
            return Err(Error::Usage(format!("{other} is no preset; there are {names}")));
        }
    }
    Ok(settings)
}
