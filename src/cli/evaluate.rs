//! The commands that judge a model: `evaluate`, `metrics` and `group`.

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use serde_json::json;

use super::arguments::Global;
use super::batch::print;
use super::options::{CohortOptions, MapOptions, ShardOption};
use super::watch::with_bar;
use super::{Completion, outputs};
use crate::base::{Error, Progress, Result, aligned, folder_of};
use crate::cohort::MISSING_FILE;
use crate::evaluate::{
    Aim, Figures, Filter, Notes, OVERLAP_UNKNOWN, Paired, Predictions, Review, Sheet, Store, Study, Terms,
};
use crate::models::library::Library;
use crate::pipeline::NOTICE;
use crate::report::{self, Convention};

#[derive(Args)]
pub struct Evaluate {
    /// A label table, a BIDS or CAPS folder, or a folder with one folder for each class
    cohort: PathBuf,
    /// The model; give two to compare them [default: qiu2022 if it is installed, else atrophy-cnn]
    #[arg(long)]
    model: Vec<PathBuf>,
    /// The folder for the results. What it already holds is not scored again
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The model's class for a label, as in CN=none or AD=mild+marked; MCI= leaves a label out
    #[arg(long, value_name = "LABEL=CLASS", value_parser = pair)]
    map: Vec<(String, String)>,
    /// The class that sensitivity is of [default: AD, dementia or pMCI; else the last]
    #[arg(long, value_name = "CLASS")]
    positive: Option<String>,
    /// The subjects that an imported model was trained or selected on
    #[arg(long, value_name = "FILE")]
    training_list: Vec<PathBuf>,
    /// The cohort's IDs are not those of the model's subjects, even where they are spelled alike
    #[arg(long)]
    unrelated_ids: bool,
    /// Count the subjects that the model was trained or selected on too
    #[arg(long)]
    include_seen: bool,
    /// Count only the subjects that the model was selected on
    #[arg(long, conflicts_with = "include_seen")]
    validation: bool,
    /// Give the table's ages to a checkpoint whose age weights may never have been trained
    #[arg(long)]
    use_age: bool,
    /// Keep prepared scans here, to share them with other evaluations and with `train`
    #[arg(long, value_name = "DIR")]
    cache: Option<PathBuf>,
    /// Change how the cohort is read, as in data.columns.subject=RID
    #[arg(long, value_name = "NAME=VALUE")]
    set: Vec<String>,
    #[command(flatten)]
    shard: ShardOption,
    #[command(flatten)]
    data: CohortOptions,
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.rsplit_once('=')
        .map(|(label, class)| (label.trim().into(), class.trim().into()))
        .ok_or("write it like CN=none")
}

#[derive(Args)]
pub struct Metrics {
    /// Tables with participant_id, diagnosis and a p_CLASS for each class
    #[arg(required = true, value_name = "PREDICTIONS")]
    paths: Vec<PathBuf>,
    /// The class that sensitivity is of [default: AD, dementia or pMCI; else the last]
    #[arg(long, value_name = "CLASS")]
    positive: Option<String>,
    /// Which set of a training's predictions [default: test]
    #[arg(long, value_name = "NAME")]
    set: Option<String>,
    /// Another model's predictions for the same scans, for a paired test
    #[arg(long, value_name = "PREDICTIONS")]
    against: Option<PathBuf>,
}

#[derive(Args)]
pub struct Group {
    /// The folder of an evaluation
    evaluation: PathBuf,
    /// The map; its regions and a figure go beside it
    #[arg(long, value_name = "FILE.nii.gz")]
    out: PathBuf,
    /// Whom to average, as in "label=AD correct=no age>70" [default: everyone in the figures]
    #[arg(long = "where", value_name = "RULES", default_value = "", hide_default_value = true)]
    rules: String,
    /// Subtract the mean of these
    #[arg(long, value_name = "RULES")]
    minus: Option<String>,
    /// Which class each subject's map is of, unless --class names one
    #[arg(long = "for", value_enum, default_value_t, conflicts_with = "class")]
    aim: Aim,
    /// Of the evaluation's second model
    #[arg(long)]
    second: bool,
    #[command(flatten)]
    map: MapOptions,
}

fn print_table(rows: &[Vec<String>]) -> Result<()> {
    print(format!("\n  {}", aligned(rows).join("\n  ")))
}

fn print_paired(paired: &Paired, is_overlap_unknown: bool) -> Result<()> {
    print(format!("{}{}", paired.summary(), if is_overlap_unknown { " Overlap unknown." } else { "" }))?;
    print_table(&paired.table())
}

fn print_review(review: &Review) -> Result<()> {
    for figures @ Figures { model, trained_on, metrics, notes, .. } in &review.figures {
        print(format!("{model} on {} scans of {} subjects. {trained_on}", metrics.scans, metrics.subjects))?;
        notes.iter().try_for_each(|note| print(format!("  {note}")))?;
        [figures.table(), metrics.confusion_table(), figures.demographics_table()]
            .iter()
            .try_for_each(|table| print_table(table))?;
        print("")?;
    }
    match &review.paired {
        Some(paired) => print_paired(paired, review.figures.iter().any(Figures::is_overlap_unknown)).and(print("")),
        None if review.figures.len() > 1 => {
            print("The two models group the labels differently, so there is no paired test.")
        }
        None => Ok(()),
    }
}

impl Evaluate {
    fn terms(&self, global: &Global) -> Result<Terms> {
        let mut request = crate::train::Request::default();
        request.set_path("data.cohort", &self.cohort)?;
        self.data.put_in(&mut request)?;
        self.set.iter().try_for_each(|assignment| request.assign(assignment))?;
        let terms = Terms {
            data: request.cohort_options()?,
            models: if self.model.is_empty() { vec![Library::usual().default_model()] } else { self.model.clone() },
            map: self.map.clone(),
            positive: self.positive.clone(),
            training_lists: self.training_list.clone(),
            unrelated_ids: self.unrelated_ids,
            include_seen: self.include_seen,
            validation: self.validation,
            use_age: self.use_age,
            cache: self.cache.clone(),
            seed: global.seed.unwrap_or(0),
        };
        terms.absolute()
    }
}

pub fn evaluate(command: &Evaluate, global: &Global) -> Result<Completion> {
    let (terms, out, shard) = (command.terms(global)?, &command.out, command.shard.get());
    Store::check(out, &terms)?;
    let (study, selection) = rayon::join(|| Study::open(terms, &Progress::default()), || global.select_device());
    let (study, device) = (Arc::new(study?), selection?.device);
    study.cohort.notes.iter().for_each(|note| eprintln!("note: {note}"));
    let (store, notes) = (Store::begin(out, &study.terms)?, Notes::read(out)?);
    report::evaluation::clear_if_stale(&study, &store);
    let scored = with_bar(|progress| study.run(&store, shard, &device, progress))?;
    store.reload()?;
    let review = Review::new(&study, &store);
    let waiting = review.waiting();
    if waiting > 0 {
        let words =
            format!("This shard is done. Scans left to the others: {waiting}. The last to finish writes the figures.");
        let fields = json!({"path": command.cohort.to_string_lossy(), "status": "waiting", "scored": scored, "waiting": waiting});
        print(if global.json { fields.to_string() } else { words })?;
    } else {
        report::evaluation::write(Sheet { review: &review, notes: &notes }, out)?;
        if global.json {
            let mut fields = report::evaluation::json(&review);
            (fields["path"], fields["status"], fields["scored"]) =
                (command.cohort.to_string_lossy().into(), "ok".into(), scored.into());
            print(fields)?;
        } else {
            print_review(&review)?;
            print(format!("Wrote {}. {NOTICE}", out.display()))?;
        }
    }
    let is_missing = study.cohort.omissions.iter().any(|omission| omission.reason == MISSING_FILE);
    let is_unscored = review.figures.iter().any(|figures| figures.counts.withheld + figures.counts.unreadable > 0);
    Ok(if is_missing || is_unscored { Completion::Partial } else { Completion::Whole })
}

pub fn metrics(command: &Metrics, global: &Global) -> Result<()> {
    let (seed, read) = (global.seed.unwrap_or(0), |path: &PathBuf| Predictions::read(path, command.set.as_deref()));
    let other = command.against.as_ref().map(read).transpose()?;
    for path in &command.paths {
        let predictions = read(path)?;
        let (metrics, is_unknown) =
            (predictions.metrics(command.positive.as_deref(), seed)?, predictions.is_overlap_unknown);
        let paired = other
            .as_ref()
            .map(|other| Ok::<_, Error>((predictions.against(other, seed)?, is_unknown || other.is_overlap_unknown)))
            .transpose()?;
        let notes = [predictions.notes, Vec::from_iter(metrics.gap())].concat();
        if global.json {
            let mut fields = Figures::marked(&metrics, is_unknown);
            (fields["path"], fields["notes"]) = (path.to_string_lossy().into(), notes.into());
            paired.iter().for_each(|(paired, is_unknown)| fields["comparison"] = Figures::marked(paired, *is_unknown));
            print(fields)?;
            continue;
        }
        print(format!("{}: {} scans of {} subjects", path.display(), metrics.scans, metrics.subjects))?;
        notes.iter().try_for_each(|note| print(format!("  {note}")))?;
        let warning = if is_unknown { OVERLAP_UNKNOWN } else { "" };
        print_table(&Vec::from_iter(
            metrics.titled().into_iter().map(|(title, figure)| vec![title, figure.to_string(), warning.into()]),
        ))?;
        print_table(&metrics.confusion_table())?;
        paired.iter().try_for_each(|(paired, is_unknown)| print("").and(print_paired(paired, *is_unknown)))?;
    }
    Ok(())
}

pub fn group(command: &Group, global: &Global) -> Result<()> {
    let (folder, judge) = (&command.evaluation, usize::from(command.second));
    let lack = |cause: &str| Error::File { path: folder.clone(), cause: cause.into() };
    let terms = Store::terms_in(folder)?.ok_or_else(|| lack("it holds no evaluation; `sulcus evaluate` makes one"))?;
    crate::formats::check_nifti_name(&command.out)?;
    let study = Arc::new(Study::open(terms, &Progress::default())?);
    outputs::keep_inputs([&command.out], study.cohort.members.iter().map(|member| &member.path))?;
    outputs::check_writable(folder_of(&command.out))?;
    let (review, notes) = (Review::new(&study, &Store::open(folder)?), Notes::read(folder)?);
    if review.waiting() > 0 {
        return Err(lack("it is not finished, or its scans or model have changed; run `sulcus evaluate` again"));
    }
    let request =
        command.map.request(&study.judges.get(judge).ok_or_else(|| lack("it has only one model"))?.model, global)?;
    let (aim, device) =
        (if command.map.class.is_some() { Aim::Disease } else { command.aim }, global.select_device()?.device);
    let choose = |query: &String| {
        let rows = Sheet { review: &review, notes: &notes }.matching(&Filter { query: query.clone(), cell: None })?;
        Ok((rows, if query.is_empty() { "Everyone".to_owned() } else { query.clone() }))
    };
    let groups = std::iter::once(&command.rules).chain(&command.minus).map(choose).collect::<Result<Vec<_>>>()?;
    let mean = |(rows, name): &(Vec<usize>, String)| {
        with_bar(|progress| review.group_map((judge, rows, name), (&request, aim), (folder, &device), progress))
    };
    let group = groups[1..]
        .iter()
        .try_fold(mean(&groups[0])?, |first, other| mean(other).map(|second| first.minus(&second)))?;
    let written = report::save_group_map(&group, &command.out, Convention::default())?;
    if global.json {
        let outputs: Vec<_> = written.iter().map(|path| path.to_string_lossy()).collect();
        return print(
            json!({"title": group.title, "about": group.about, "notice": NOTICE, "outputs": outputs, "regions": group.regions}),
        );
    }
    print(format!("{}\n{} {NOTICE}", group.title, group.about))?;
    print_table(&Vec::from_iter(
        group.regions.iter().take(10).map(|region| vec![region.name.into(), report::number(region.mean.into())]),
    ))?;
    written.iter().try_for_each(|path| print(format!("Wrote {}", path.display())))
}
