//! `sulcus simulate`.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use clap::Args;
use serde_json::{Map, Value};

use super::arguments::{Global, ScanOptions};
use super::batch::print;
use super::watch::with_bar;
use crate::base::Result;
use crate::ops::Device;
use crate::simulate::{Grade, Origin, Simulation};
use crate::train::{Request, Run};

fn within(range: RangeInclusive<f32>) -> impl Fn(&str) -> Result<f32, String> + Clone {
    move |text| {
        text.parse().ok().filter(|value| range.contains(value)).ok_or(format!(
            "it is from {} to {}",
            range.start(),
            range.end()
        ))
    }
}

#[derive(Args)]
pub struct Simulate {
    /// A new or empty folder
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// How many heads to make
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    subjects: u32,
    /// Healthy T1 scans to start from, or the embedded `colin27` or `template` [default: both of those]
    #[arg(long, value_name = "SCAN", num_args = 1..)]
    from: Vec<PathBuf>,
    /// The classes, which subjects take in turn [default: all]
    #[arg(long, value_name = "NAMES", value_enum, value_delimiter = ',')]
    classes: Vec<Grade>,
    /// Everyone's severity, from 0 to 1; with one seed, the heads then differ in nothing else
    #[arg(long, value_parser = within(0.0..=1.0), conflicts_with = "classes")]
    severity: Option<f32>,
    /// Everyone's age [default: from 20 to 90]
    #[arg(long, value_name = "YEARS", value_parser = within(18.0..=100.0))]
    age: Option<f32>,
    /// How unlike its source each head's shape is
    #[arg(long, value_name = "AMOUNT", value_parser = within(0.0..=2.0), default_value = "1")]
    variety: f32,
    /// Write the scans as this training config would prepare them, so that `train --prepared` registers none
    #[arg(long, value_name = "CONFIG")]
    prepared_for: Option<PathBuf>,
    #[command(flatten)]
    options: ScanOptions,
}

impl Simulate {
    fn simulation(&self, seed: u64) -> Result<Simulation> {
        let (usual, &Self { severity, age, variety, .. }) = (Simulation::new(self.subjects as usize), self);
        let recipe = self.prepared_for.clone().map(|config| {
            let mut request = Request::default();
            request.config = Some(config);
            Run::new(&request, Device::CPU)?.settings().recipe.recipe()
        });
        Ok(Simulation {
            origins: if self.from.is_empty() {
                usual.origins
            } else {
                self.from.iter().cloned().map(Origin::named).collect()
            },
            grades: if self.classes.is_empty() { usual.grades } else { self.classes.clone() },
            choices: self.options.choices(false),
            recipe: recipe.transpose()?,
            subjects: usual.subjects,
            seed,
            severity,
            age,
            variety,
        })
    }
}

pub fn run(command: &Simulate, global: &Global) -> Result<()> {
    let simulation = command.simulation(global.seed.unwrap_or(0))?;
    if simulation.origins_used() < command.from.len() {
        let used = simulation.origins_used();
        eprintln!("warning: each source serves every class, so these few subjects use only the first {used} of them");
    }
    let rows = with_bar(|progress| simulation.write(&command.out, progress))?;
    if !global.json {
        return print(format!(
            "Wrote {} simulated heads to {}. They are not patients.",
            rows.len(),
            command.out.display()
        ));
    }
    let is_text = |name: &str| ["participant_id", "anatomy"].contains(&name);
    let field = |(name, text): (&str, String)| {
        (name.into(), text.parse::<f64>().ok().filter(|_| !is_text(name)).map_or(text.into(), Value::from))
    };
    rows.into_iter().try_for_each(|row| print(Value::Object(row.into_iter().map(field).collect::<Map<_, _>>())))
}
