//! `sulcus train`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::json;
use toml::Value;

use super::Completion;
use super::arguments::{Global, NetworkOptions};
use super::batch::print;
use super::options::CohortOptions;
use crate::base::{Error, Progress, Result, contain_panics, on_interrupt, on_own_threads};
use crate::fail;
use crate::models::Variation;
use crate::train::{Monitor, PRESETS, Plan, Request, Run, Share, Summary, duration_text};

#[derive(Args)]
pub struct Train {
    /// A label table, a BIDS or CAPS folder, or a folder with one folder for each class
    #[arg(required_unless_present_any = ["config", "resume"])]
    cohort: Option<PathBuf>,
    /// A new or empty folder for the run
    #[arg(long, value_name = "RUN")]
    out: PathBuf,
    /// [default: that of the network's paper]
    #[arg(long, value_name = "NAME", value_parser = PRESETS.map(|(name, about)| clap::builder::PossibleValue::new(name).help(about)))]
    preset: Option<String>,
    /// A TOML file of settings, or one of the papers' studies, such as liu-table4
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Change any setting, as in training.momentum=0.9
    #[arg(long, value_name = "NAME=VALUE")]
    set: Vec<String>,
    /// Go on from the run's last checkpoint, with its settings
    #[arg(long)]
    resume: bool,
    /// Show what was matched, the split and the expected cost, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Train only this fold, from 1, as one job of an array
    #[arg(long, value_name = "N")]
    fold: Option<NonZeroUsize>,
    /// Train only this entry of a sweep, from 1
    #[arg(long, value_name = "N")]
    entry: Option<NonZeroUsize>,
    #[command(flatten)]
    data: DataOptions,
    #[arg(long, value_name = "NAME", value_parser = Variation::NAMES, help_heading = "Network")]
    arch: Option<String>,
    #[command(flatten)]
    network: NetworkOptions,
    #[command(flatten)]
    schedule: ScheduleOptions,
}

#[derive(Args)]
#[command(next_help_heading = "Cohort")]
struct DataOptions {
    #[command(flatten)]
    cohort: CohortOptions,
    /// Cross-validate [default: one split of 70, 15 and 15%]
    #[arg(long, value_name = "K")]
    folds: Option<u32>,
    /// Your own split: a table of participant_id and split
    #[arg(long, value_name = "FILE")]
    split: Option<PathBuf>,
    /// Another cohort, only to test on
    #[arg(long, value_name = "NAME=COHORT")]
    external: Vec<String>,
    /// Where to keep prepared scans, to share them between runs [default: RUN/cache]
    #[arg(long, value_name = "DIR")]
    cache: Option<PathBuf>,
}

#[derive(Args)]
#[command(next_help_heading = "Training")]
struct ScheduleOptions {
    /// Scans in each step
    #[arg(long, value_name = "N")]
    batch_size: Option<u32>,
    /// Passes over the training set
    #[arg(long, value_name = "N")]
    epochs: Option<u32>,
    /// End after this many steps, even within an epoch
    #[arg(long, value_name = "N")]
    max_steps: Option<u32>,
    /// At the first step
    #[arg(long, value_name = "RATE")]
    learning_rate: Option<f64>,
    /// With mixed, convolutions on CUDA run in bfloat16 and the weights stay f32 [default: f32]
    #[arg(long, value_parser = ["f32", "mixed"])]
    precision: Option<String>,
}

impl Train {
    fn request(&self, global: &Global) -> Result<Request> {
        let Self { data, schedule, .. } = self;
        let mut request = Request::default();
        (request.out, request.config, request.resume) = (self.out.clone(), self.config.clone(), self.resume);
        let from_zero = |number: Option<NonZeroUsize>| number.map(|number| number.get() - 1);
        request.share = Share { entry: from_zero(self.entry), fold: from_zero(self.fold) };
        let (text, count) =
            (|text: &Option<String>| text.clone().map(Value::from), |count: Option<u32>| count.map(Value::from));
        let seed =
            global.seed.map(i64::try_from).transpose().map_err(|_| Error::Usage("a run's seed is under 2⁶³".into()))?;
        let values = [
            ("preset", text(&self.preset)),
            ("seed", seed.map(Value::from)),
            ("split.folds", count(data.folds)),
            ("network.arch", text(&self.arch)),
            ("training.batch_size", count(schedule.batch_size)),
            ("training.epochs", count(schedule.epochs)),
            ("training.max_steps", count(schedule.max_steps)),
            ("training.precision", text(&schedule.precision)),
            ("training.learning_rate", schedule.learning_rate.map(Value::from)),
        ];
        values.into_iter().for_each(|(name, value)| request.set(name, value));
        self.network.table().into_iter().for_each(|(name, value)| request.set(&format!("network.{name}"), Some(value)));
        let paths = [("data.cohort", &self.cohort), ("split.file", &data.split), ("training.cache", &data.cache)];
        paths.into_iter().try_for_each(|(name, path)| path.iter().try_for_each(|path| request.set_path(name, path)))?;
        for external in &data.external {
            let (name, cohort) = external
                .split_once('=')
                .ok_or(Error::Usage(format!("--external takes NAME=COHORT, not {external}")))?;
            request.set(&format!("{}.cohort", Request::entry_name("external", name)), Some(cohort.into()));
        }
        data.cohort.put_in(&mut request)?;
        self.set.iter().try_for_each(|assignment| request.assign(assignment))?;
        Ok(request)
    }
}

fn show_plans(plans: &[Plan], mut show: impl FnMut(String) -> Result<()>) -> Result<()> {
    let mut shown = Vec::new();
    for plan in plans {
        let report = plan.cohort_report();
        if report != shown {
            report.iter().cloned().try_for_each(&mut show)?;
            shown = report;
        }
        show(if plan.name.is_empty() {
            plan.cost_report()
        } else {
            format!("[{}] {}", plan.name, plan.cost_report())
        })?;
        plan.learning.notes.iter().cloned().try_for_each(&mut show)?;
    }
    Ok(())
}

fn dry_run(plans: &[Plan], global: &Global) -> Result<()> {
    if !global.json {
        show_plans(plans, print)?;
        let omissions = plans.iter().take(1).flat_map(Plan::cohorts).flat_map(|(_, cohort)| &cohort.omissions);
        return omissions
            .into_iter()
            .try_for_each(|omission| print(format!("Left out, since {}: {omission}", omission.reason)));
    }
    plans.iter().try_for_each(|plan| {
        let Plan { name, cohort, split, estimate, .. } = plan;
        let scans = cohort.members.iter().map(|member| {
            json!({
                "participant_id": member.subject, "session_id": member.session, "path": member.path.to_string_lossy(),
                "diagnosis": cohort.classes[member.class], "age": member.age, "sex": member.sex, "split": split.part(0, member).name(),
            })
        });
        print(json!({
            "entry": name, "device": plan.device.kind.name(), "classes": cohort.classes, "scans": scans.collect::<Vec<_>>(), "left_out": cohort.omissions,
            "expected": {"memory_bytes": estimate.memory.round(), "step_seconds": estimate.step_seconds},
        }))
    })
}

/// Draws the bar and prints each validation until `is_done`.
fn watch(monitor: &Monitor, is_done: impl Fn() -> bool) -> Result<()> {
    const TICKS: u64 = 1000;
    let style =
        ProgressStyle::with_template("{spinner} {prefix} {bar:24} {wide_msg}").map_err(std::io::Error::other)?;
    let bar = ProgressBar::new(TICKS).with_style(style).with_finish(ProgressFinish::AndClear);
    let mut printed = (String::new(), 0);
    loop {
        let (was_done, (stage, fraction), mut status) = (is_done(), monitor.progress.stage(), monitor.status());
        let mut lines = std::mem::take(&mut status.messages);
        let title = if status.name.is_empty() { String::new() } else { format!("[{}] ", status.name) };
        let first = if printed.0 == title { printed.1 } else { 0 };
        lines.extend(status.validations.iter().skip(first).map(|found| {
            let (epoch, step, last) = (found.epoch, found.step, status.last_step);
            format!(
                "{title}epoch {epoch}, step {step} of {last}: validation loss {:.3}, accuracy {:.2}",
                found.loss, found.accuracy
            )
        }));
        if let (Some(loss), Some(speed), Some(left)) =
            (status.recent_loss(), status.scans_a_second(), status.seconds_left())
        {
            let (step, last) = (status.steps.len(), status.last_step);
            bar.set_message(format!(
                "step {step}/{last}  loss {loss:.3}  {speed:.1} scans/s  {} left",
                duration_text(left)
            ));
        }
        bar.set_prefix(format!("{title}{stage:15}"));
        printed = (title, status.validations.len());
        drop(status);
        bar.set_position((fraction * TICKS as f32) as u64);
        lines.iter().for_each(|line| bar.suspend(|| note(line)));
        if was_done {
            return Ok(());
        }
        std::thread::park_timeout(Duration::from_millis(200));
    }
}

/// A terminal that has gone, or a full disk under a log, must not end a training.
fn note(line: &str) {
    std::io::Write::write_all(&mut std::io::stderr(), format!("{line}\n").as_bytes()).ok();
}

fn execute(run: &Run, plans: &[Plan]) -> Result<Summary> {
    let (monitor, threads, watcher) = (Monitor::default(), rayon::current_num_threads(), std::thread::current());
    let progress = monitor.progress.clone();
    on_interrupt(move || {
        note("\nSaving before it stops. Ctrl+C again stops at once.");
        progress.cancel();
    })?;
    let outcome = std::sync::OnceLock::new();
    std::thread::scope(|scope| {
        std::thread::Builder::new().name("training".into()).spawn_scoped(scope, || {
            outcome.get_or_init(|| contain_panics(|| on_own_threads(threads, || run.execute(plans, &monitor))));
            watcher.unpark();
        })?;
        watch(&monitor, || outcome.get().is_some())
    })?;
    match outcome.into_inner() {
        Some(Err(Error::Cancelled)) | None => {
            fail!("{} was stopped, and is saved; the same command with --resume goes on", run.folder.display())
        }
        Some(outcome) => outcome,
    }
}

pub fn run(command: &Train, global: &Global) -> Result<Completion> {
    let run = Run::new(&command.request(global)?, global.select_device()?.device)?;
    if command.dry_run {
        let plans = run.plans(None, &Progress::default())?;
        dry_run(&plans, global)?;
        return plans.iter().try_for_each(Plan::check_memory).map(|()| Completion::Whole);
    }
    run.check_folder()?;
    let plans = run.plans(None, &Progress::default())?;
    show_plans(&plans, |line| {
        note(&line);
        Ok(())
    })?;
    if command.resume && !run.is_resumed {
        note("There is no run to resume, so one is started.");
    }
    let summary = execute(&run, &plans)?;
    let completion = if summary.refused > 0 { Completion::Partial } else { Completion::Whole };
    if global.json {
        let results = summary.comparisons.iter().map(|row| {
            let mut fields = json!({"entry": row.entry, "set": row.set, "folds": row.folds, "scans": row.scans});
            row.figures
                .iter()
                .for_each(|&(name, spread)| fields[name] = json!({"value": spread.mean, "sd": spread.sd}));
            fields
        });
        let models: Vec<_> = summary.models.iter().map(|(_, folder)| folder.to_string_lossy()).collect();
        print(json!({
            "path": run.settings().data.cohort.to_string_lossy(), "run": run.folder.to_string_lossy(), "status": "ok",
            "device": plans[0].device.kind.name(), "classes": plans[0].cohort.classes, "models": models, "unusable_scans": summary.refused, "waiting_folds": summary.waiting, "results": results.collect::<Vec<_>>(),
        }))?;
    } else {
        summary.report().into_iter().try_for_each(print)?;
        if summary.waiting > 0 {
            print(format!(
                "This job is done. Folds left to the others: {}. The last to finish joins them.",
                summary.waiting
            ))?;
        }
        summary
            .models
            .iter()
            .try_for_each(|(_, folder)| print(format!("Wrote {}; use it with --model.", folder.display())))?;
    }
    Ok(completion)
}
