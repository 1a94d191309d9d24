//! Running a command over scans, and printing one record for each.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;
use serde_json::{Map, Value};

use super::Completion;
use super::arguments::Global;
use crate::base::{Error, Result, Shard, contain_panics};
use crate::pipeline::for_each_in_order;

/// What is said about one scan, as JSON fields and as lines for a person.
#[derive(Default)]
pub struct Record {
    pub fields: Map<String, Value>,
    pub lines: Vec<String>,
    pub warnings: Vec<String>,
    seconds: Map<String, Value>,
    /// Set once the scan has been read: a failure after that is the command's, not the file's.
    pub was_read: bool,
}

impl Record {
    pub fn set(&mut self, name: &str, value: impl Serialize) {
        // By way of text, so that an f32 prints as 0.1 and not as 0.10000000149011612.
        let value = serde_json::to_string(&value).and_then(|text| serde_json::from_str(&text));
        self.fields.insert(name.into(), value.unwrap_or_default());
    }

    pub fn timed<T>(&mut self, stage: &str, work: impl FnOnce() -> T) -> T {
        let (start, result) = (Instant::now(), work());
        self.seconds.insert(stage.into(), ((start.elapsed().as_secs_f64() * 1e4).round() / 1e4).into());
        result
    }
}

/// Writes a line of results. A closed pipe ends the command quietly.
pub fn print(line: impl std::fmt::Display) -> Result<()> {
    writeln!(std::io::stdout(), "{line}").map_err(|error| match error.kind() {
        std::io::ErrorKind::BrokenPipe => Error::Cancelled,
        _ => error.into(),
    })
}

pub struct Batch<'a> {
    pub paths: &'a [PathBuf],
    pub global: &'a Global,
    /// How many scans may be in memory at once.
    pub at_once: usize,
    pub shard: Shard,
    /// Fields that every record has, whatever becomes of its scan.
    pub common: Map<String, Value>,
}

impl<'a> Batch<'a> {
    pub fn new(paths: &'a [PathBuf], global: &'a Global, at_once: usize) -> Self {
        Self { paths, global, at_once, shard: Shard::WHOLE, common: Map::new() }
    }

    /// `work` fills in each scan's record. Each is printed, and then given to `keep`.
    pub fn run(
        &self,
        work: impl Fn(usize, &mut Record) -> Result<()> + Sync,
        mut keep: impl FnMut(Map<String, Value>),
    ) -> Result<Completion> {
        let style =
            ProgressStyle::with_template("{spinner} {pos}/{len} {wide_bar} {eta}").map_err(std::io::Error::other)?;
        let own: Vec<usize> = self.shard.items(self.paths.len()).collect();
        let bar = ProgressBar::new(own.len() as u64).with_style(style).with_finish(indicatif::ProgressFinish::AndClear);
        bar.enable_steady_tick(Duration::from_millis(200));
        let attempt = |at: usize| {
            let mut record = Record::default();
            let outcome = contain_panics(|| work(own[at], &mut record));
            Ok((record, outcome))
        };
        let mut completion = Completion::Whole;
        for_each_in_order(own.len(), self.at_once, attempt, |at, attempt| {
            let (record, outcome) = attempt?;
            let (status, reasons) = match outcome {
                Ok(()) => ("ok", Vec::new()),
                Err(Error::Withheld(reasons)) => ("withheld", reasons),
                Err(error) if !record.was_read => ("unreadable", vec![error.to_string()]),
                Err(error @ Error::Failed(_)) => ("withheld", vec![error.to_string()]),
                // A file that cannot be written would fail for every other scan too.
                Err(error) => return Err(error),
            };
            if status != "ok" {
                completion = Completion::Partial;
            }
            keep(bar.suspend(|| self.report(&self.paths[own[at]], status, reasons, record))?);
            bar.inc(1);
            Ok(())
        })?;
        Ok(completion)
    }

    fn report(&self, path: &Path, status: &str, reasons: Vec<String>, record: Record) -> Result<Map<String, Value>> {
        let (name, ok) = (path.display(), reasons.is_empty());
        if status == "unreadable" {
            reasons.iter().for_each(|reason| eprintln!("error: {reason}"));
        }
        if !self.global.json {
            record.warnings.iter().for_each(|warning| eprintln!("warning: {name}: {warning}"));
            match status {
                "ok" => print(format!("{name}\n  {}", record.lines.join("\n  ")))?,
                "withheld" => print(format!("{name}\n  Withheld. {}", reasons.join(" ")))?,
                _ => {}
            }
        }
        let mut fields = Map::from_iter([("path".into(), name.to_string().into())]);
        fields.extend(self.common.clone());
        fields.extend([
            ("status".into(), status.into()),
            ("reasons".into(), reasons.into()),
            ("warnings".into(), record.warnings.into()),
        ]);
        fields.extend(record.fields.into_iter().filter(|_| ok));
        fields.insert("seconds".into(), record.seconds.into());
        if self.global.json {
            print(Value::Object(fields.clone()))?;
        }
        Ok(fields)
    }
}
