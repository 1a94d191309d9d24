//! A simulated cohort as a BIDS folder.

use std::path::Path;

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

use super::scanner::Scanner;
use super::{Anatomy, Grade, Head, Origin, Subject};
use crate::anatomy::Recipe;
use crate::base::{Error, Progress, Result, write_atomically, write_rows};
use crate::formats::{Space, write_volume};
use crate::pipeline::{Choices, for_each_in_order};

const DESCRIPTION: &str = "dataset_description.json";
const GENERATOR: &str = "sulcus simulate";
const COLUMNS: [&str; 8] = [
    "participant_id",
    "diagnosis",
    "age",
    "severity",
    "worse_side",
    "left_hippocampus",
    "right_hippocampus",
    "anatomy",
];
/// A head takes about 250 MB while it is made.
const AT_ONCE: usize = 4;

/// Whether a file lies in a folder that [`Simulation::write`] made.
pub fn is_simulated(path: &Path) -> bool {
    let describes = |folder: &Path| {
        let description: Value = serde_json::from_slice(&std::fs::read(folder.join(DESCRIPTION)).ok()?).ok()?;
        Some(description["GeneratedBy"][0]["Name"] == GENERATOR)
    };
    path.canonicalize().is_ok_and(|path| path.ancestors().take(4).find_map(describes).unwrap_or(false))
}

#[derive(Clone, Debug)]
pub struct Simulation {
    pub subjects: usize,
    pub seed: u64,
    pub origins: Vec<Origin>,
    pub choices: Choices,
    /// Subjects take these in turn.
    pub grades: Vec<Grade>,
    /// For everyone, in place of a draw.
    pub severity: Option<f32>,
    pub age: Option<f32>,
    /// How unlike its anatomy each head's shape is: 1 for another person.
    pub variety: f32,
    /// The scans are written on this recipe's grid, as if prepared.
    pub recipe: Option<Recipe>,
}

impl Simulation {
    pub fn new(subjects: usize) -> Self {
        let (origins, choices, grades) = (Origin::EMBEDDED.into(), Choices::default(), Grade::ALL.into());
        Self { subjects, seed: 0, origins, choices, grades, severity: None, age: None, variety: 1.0, recipe: None }
    }

    /// An anatomy serves so many subjects before the next one's turn, which is one of each class.
    fn round(&self) -> usize {
        if self.severity.is_some() { 1 } else { self.grades.len() }
    }

    /// How many of the sources the subjects reach.
    pub fn origins_used(&self) -> usize {
        self.subjects.div_ceil(self.round()).min(self.origins.len())
    }

    /// Writes one subject's scan and map, and gives their row.
    fn subject(&self, number: usize, (origin, anatomy): (&Origin, &Anatomy), folder: &Path) -> Result<Vec<String>> {
        let stream = |part: u64| {
            let mut random = ChaCha8Rng::seed_from_u64(self.seed);
            random.set_stream(4 * number as u64 + part);
            random
        };
        let severity = self.severity.unwrap_or(self.grades[number % self.grades.len()].draw_severity(&mut stream(0)));
        let subject = Subject::draw(severity, self.age, self.variety, &mut stream(1));
        let (head, scanner) =
            (Head::new(anatomy, subject, &mut stream(2)), Scanner::draw(self.recipe.as_ref(), stream(3)));

        let name = format!("sub-{:0digits$}", number + 1, digits = self.subjects.to_string().len().max(3));
        let space = if self.recipe.is_some() { Space::Mni } else { Space::Scanner };
        let path = |root: &Path, ending: &str| root.join(&name).join("anat").join(format!("{name}_{ending}.nii.gz"));
        write_volume(&path(folder, "T1w"), &scanner.scan(&head).map(|value| (500.0 * value).round() as i16), space)?;
        let percent = scanner.atrophy(&head).map(|share| (100.0 * share).round() as u8);
        write_volume(&path(&folder.join("derivatives").join("atrophy"), "atrophy"), &percent, space)?;

        let sided = |[left, right]: [f32; 2]| if scanner.is_mirrored { [right, left] } else { [left, right] };
        let ([left, right], grade) = (sided(subject.severity), Grade::of(severity));
        let is_one_sided = grade != Grade::None && left.min(right) < 0.75 * severity;
        let side = if !is_one_sided {
            "neither"
        } else if left > right {
            "left"
        } else {
            "right"
        };
        let ([left, right], age) =
            (sided(head.hippocampi()).map(|share| format!("{share:.3}")), subject.age.to_string());
        Ok(vec![name, grade.name().into(), age, format!("{severity:.3}"), side.into(), left, right, origin.name()])
    }

    fn describe(&self, folder: &Path) -> Result<()> {
        let generator = json!({"Name": GENERATOR, "Version": env!("CARGO_PKG_VERSION")});
        let description = |name: &str, kind: &str| json!({"Name": name, "BIDSVersion": "1.9.0", "DatasetType": kind, "GeneratedBy": [generator]});
        let files = [
            (folder.into(), description("Simulated atrophy. These are not patients.", "raw")),
            (
                folder.join("derivatives").join("atrophy"),
                description("The percentage of tissue that the disease took", "derivative"),
            ),
        ];
        files.iter().try_for_each(|(folder, text): &(std::path::PathBuf, Value)| {
            write_atomically(&folder.join(DESCRIPTION), |out| Ok(writeln!(out, "{text:#}")?))
        })
    }

    /// Into a folder that is new or empty. Gives each subject's row, by column. The table is written last.
    pub fn write(&self, folder: &Path, progress: &Progress) -> Result<Vec<Vec<(&'static str, String)>>> {
        if std::fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some()) {
            return Err(Error::File {
                path: folder.into(),
                cause: "it is not empty; a cohort needs a new or an empty folder".into(),
            });
        }
        // All of them first, so that a bad one leaves nothing half written.
        let (used, quiet) = (&self.origins[..self.origins_used()], progress.quiet());
        let align = |(done, origin): (usize, &Origin)| {
            progress
                .report("Registering", done as f32 / used.len() as f32)
                .and_then(|()| origin.align(self.choices, &quiet))
        };
        let alignments = used.iter().enumerate().map(align).collect::<Result<Vec<_>>>()?;
        self.describe(folder)?;
        let (mut rows, mut done) = (vec![Vec::new(); self.subjects], 0);
        progress.report("Simulating", 0.0)?;
        for (index, (origin, alignment)) in used.iter().zip(alignments).enumerate() {
            let own: Vec<usize> =
                (0..self.subjects).filter(|number| number / self.round() % used.len() == index).collect();
            let anatomy = Anatomy::new(&origin.read(self.choices, &quiet)?, &alignment);
            let work = |at: usize| progress.check().and_then(|()| self.subject(own[at], (origin, &anatomy), folder));
            for_each_in_order(own.len(), AT_ONCE, work, |at, row| {
                (rows[own[at]], done) = (row?, done + 1);
                progress.advance(done as f32 / self.subjects as f32)
            })?;
        }
        write_rows(&folder.join("participants.tsv"), &COLUMNS, rows.clone())?;
        Ok(rows.into_iter().map(|row| COLUMNS.into_iter().zip(row).collect()).collect())
    }
}
