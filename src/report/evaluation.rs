//! An evaluation's plots and files.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde_json::{Value, json};

use super::colours::mixed;
use super::{Axis, Chart, Drawing, Palette, Series, Stroke, Type};
use crate::base::{Result, write_json};
use crate::cohort::natural;
use crate::evaluate::{
    Column, Estimate, Figures, METRICS, Metrics, PREDICTIONS, Review, Sheet, Store, Study, mean_roc_curve, roc_curve,
};
use crate::pipeline::NOTICE;

/// In points: a journal's single column, and its smallest type.
const SIZE: [f32; 2] = [255.0, 290.0];
const UNIT: f32 = 8.0;

pub fn roc(review: &Review, judge: usize) -> Chart {
    let (metrics, predictions) = (&review.figures[judge].metrics, review.counted(judge));
    let count = metrics.classes.len();
    let of_class = |class: usize| {
        // Only a lone curve has room for its interval.
        let auc = metrics.class_auc[class];
        let name =
            format!("{}, AUC {}", metrics.classes[class], if count > 2 { Estimate { low: None, ..auc } } else { auc });
        Series::new(name, Some(class), Stroke::Line, roc_curve(&predictions, class..class + 1))
    };
    let classes = (0..count).filter(|&class| count > 2 || class == review.study.judges[judge].positive);
    let micro = metrics.micro_auc.value.filter(|_| count > 2);
    let micro = micro.map(|auc| {
        Series::new(format!("Micro average, AUC {auc:.2}"), None, Stroke::Dashes, roc_curve(&predictions, 0..count))
    });
    let mean = metrics.macro_auc.value.filter(|_| count > 2).map(|auc| {
        Series::new(
            format!("Macro average, AUC {auc:.2}"),
            Some(count),
            Stroke::Dashes,
            mean_roc_curve(&predictions, count),
        )
    });
    Chart {
        title: if count > 2 { "ROC, each class against the rest" } else { "ROC" }.into(),
        axes: [Axis::share("False positive rate"), Axis::share("True positive rate")],
        series: [Series::diagonal()].into_iter().chain(classes.map(of_class)).chain(micro).chain(mean).collect(),
        emptiness: "It needs scans of two classes.",
    }
}

pub fn calibration(review: &Review, judge: usize) -> Chart {
    let metrics = &review.figures[judge].metrics;
    let curves = metrics
        .calibration
        .iter()
        .enumerate()
        .filter(|&(class, _)| metrics.classes.len() > 2 || class == review.study.judges[judge].positive);
    let series = curves.map(|(class, bins)| {
        Series::new(
            metrics.classes[class].clone(),
            Some(class),
            Stroke::LineAndDots,
            bins.iter().map(|bin| [bin.probability, bin.observed]).collect(),
        )
    });
    Chart {
        title: "Calibration".into(),
        axes: [Axis::share("Predicted probability"), Axis::share("Observed frequency")],
        series: [Series::diagonal()].into_iter().chain(series).collect(),
        emptiness: "It needs probabilities, which a score is not.",
    }
}

/// A column's axis, and where each row lies on it. One that is not mostly numbers is taken as categories.
fn axis_of(sheet: Sheet, rows: &[usize], (name, column): &(String, Column)) -> (Axis, Vec<Option<f64>>) {
    let (numbers, texts): (Vec<_>, Vec<_>) =
        rows.iter().map(|&row| (sheet.number(row, column), sheet.text(row, column))).unzip();
    if 2 * numbers.iter().flatten().count() >= texts.iter().filter(|text| !text.is_empty()).count() {
        return (Axis::around(name, numbers.iter().flatten().copied()), numbers);
    }
    let order = |text: &String| {
        (sheet.review.study.cohort.classes.iter().position(|class| class == text), natural(text), text.clone())
    };
    let known: Vec<_> =
        texts.iter().filter(|text| !text.is_empty()).map(order).collect::<BTreeSet<_>>().into_iter().collect();
    // Spread out by the golden ratio, so that they do not hide each other.
    let place = |(&row, text)| {
        Some(known.binary_search(&order(text)).ok()? as f64 + 0.5 * ((row as f64 * 0.618_034).fract() - 0.5))
    };
    let places = rows.iter().zip(&texts).map(place).collect();
    (
        Axis {
            title: name.clone(),
            range: [-0.5, known.len() as f64 - 0.5],
            categories: known.into_iter().map(|key| key.2).collect(),
        },
        places,
    )
}

/// `class_of` picks each row's colour among `names`.
fn points(
    sheet: Sheet,
    rows: &[usize],
    columns: &[(String, Column); 2],
    names: Vec<String>,
    class_of: impl Fn(usize) -> usize,
) -> Chart {
    let [(across, xs), (rising, ys)] = columns.each_ref().map(|column| axis_of(sheet, rows, column));
    let mut series: Vec<_> = names
        .into_iter()
        .enumerate()
        .map(|(class, name)| Series::new(name, Some(class), Stroke::Dots, Vec::new()))
        .collect();
    for (&row, point) in rows.iter().zip(xs.into_iter().zip(ys)).filter_map(|(row, (x, y))| Some((row, [x?, y?]))) {
        series[class_of(row)].points.push(point);
        series[class_of(row)].rows.push(row);
    }
    let title = format!("{} against {}", rising.title, across.title);
    Chart { title, axes: [across, rising], series, emptiness: "No scan has a value in both columns." }
}

pub fn scatter(sheet: Sheet, rows: &[usize], columns: &[(String, Column); 2]) -> Chart {
    let cohort = &sheet.review.study.cohort;
    points(sheet, rows, columns, cohort.classes.clone(), |row| cohort.members[row].class)
}

/// Liu et al.'s Figure 6.
pub fn errors_by_mmse(sheet: Sheet, judge: usize) -> Chart {
    let (verdicts, classes) = (&sheet.review.verdicts[judge], &sheet.review.study.judges[judge].classes);
    let rows: Vec<usize> =
        (0..verdicts.len()).filter(|&row| verdicts[row].counted().is_some_and(|one| !one.is_right())).collect();
    let sureness = if classes.cut.is_some() {
        ("Score".into(), Column::Score(judge))
    } else {
        ("Confidence".into(), Column::Confidence(judge))
    };
    let names = classes.names.iter().map(|name| format!("Called {name}")).collect();
    let chart = points(sheet, &rows, &[("MMSE".into(), Column::Mmse), sureness], names, |row| {
        verdicts[row].prediction().map_or(0, |one| one.predicted())
    });
    let emptiness =
        if rows.is_empty() { "There are no errors." } else { "The table gives no MMSE for any of the errors." };
    Chart { title: "The errors, by MMSE".into(), emptiness, ..chart }
}

fn confusion(metrics: &Metrics, palette: &Palette) -> Drawing {
    let (left, top, style) = (7.0 * UNIT, 6.4 * UNIT, Type::new(UNIT, palette.text));
    let (side, count) = (SIZE[0] - left - UNIT, metrics.classes.len());
    let (mut drawing, cell) = (Drawing::new([SIZE[0], top + side + UNIT], palette.ground), side / count as f32);
    drawing.text([UNIT, 1.5 * UNIT], "Confusion matrix", Type::new(1.1 * UNIT, palette.text).strong());
    drawing.text([left + side / 2.0, top - 2.6 * UNIT], "Predicted", style.centred());
    drawing.text([1.5 * UNIT, top + side / 2.0], "True", Type { is_turned: true, ..style.centred() });
    for (truth, (name, row)) in metrics.classes.iter().zip(&metrics.confusion).enumerate() {
        let middle = cell * (truth as f32 + 0.5);
        drawing.text([left + middle, top - UNIT], style.fitted(name, cell), style.centred());
        drawing.text([left - 0.5 * UNIT, top + middle], style.fitted(name, 4.3 * UNIT), style.ending());
        for (predicted, &scans) in row.iter().enumerate() {
            let (share, x) = (scans as f32 / row.iter().sum::<usize>().max(1) as f32, left + cell * predicted as f32);
            drawing.fill(
                [x, top + cell * truth as f32],
                [0.98 * cell; 2],
                mixed(palette.ground, palette.series[0], 0.06 + 0.94 * share),
            );
            let ink = Type::new((1.4 * UNIT).min(cell / 3.0), if share > 0.8 { palette.ground } else { palette.text });
            drawing.text([x + cell / 2.0, top + middle], scans.to_string(), ink.centred());
        }
    }
    drawing
}

fn captioned(drawing: Drawing, figures: &Figures) -> Drawing {
    let Figures { model, trained_on, metrics: Metrics { scans, subjects, .. }, .. } = figures;
    let overlap = if figures.is_overlap_unknown() { " Overlap unknown." } else { "" };
    let seen = figures.counts.seen_and_counted;
    let flattered = if seen > 0 { format!(" It was trained or selected on {seen} of them.") } else { String::new() };
    let caption =
        format!("{scans} scans of {subjects} subjects. Model: {model}.{overlap}{flattered} {trained_on} {NOTICE}");
    drawing.with_caption(&caption, Type::new(0.8 * UNIT, Palette::PAPER.muted))
}

pub fn on_paper(chart: &Chart, figures: &Figures) -> Drawing {
    captioned(chart.draw(SIZE, &Palette::PAPER, UNIT), figures)
}

/// The first model's figures, with the second's and the comparison inside them.
pub fn json(review: &Review) -> Value {
    let of = |figures: &Figures| Figures::marked(figures, figures.is_overlap_unknown());
    let mut value = of(&review.figures[0]);
    if let Some(second) = review.figures.get(1) {
        value["second"] = of(second);
        value["comparison"] = Figures::marked(&review.paired, review.figures.iter().any(Figures::is_overlap_unknown));
    }
    value["left_out"] = json!(review.study.cohort.omissions);
    value["notice"] = NOTICE.into();
    value
}

/// The files of each plot of a model.
fn plot_paths(folder: &Path, judge: usize) -> [[PathBuf; 3]; 4] {
    let paths = |name| {
        Drawing::EXTENSIONS.map(|end| folder.join("plots").join(format!("{}{name}.{end}", ["", "second-"][judge])))
    };
    ["roc", "calibration", "mmse", "confusion"].map(paths)
}

/// While any scan waits, the figures in the folder can only be an earlier evaluation's, and are removed.
pub fn clear_if_stale(study: &Study, store: &Store) {
    if study.is_waiting(store) {
        let plots = [0, 1].into_iter().flat_map(|judge| plot_paths(&store.folder, judge)).flatten();
        plots
            .chain([PREDICTIONS, METRICS].map(|name| store.folder.join(name)))
            .for_each(|path| _ = std::fs::remove_file(path));
    }
}

/// Writes the predictions, the figures and the plots.
pub fn write(sheet: Sheet, folder: &Path) -> Result<()> {
    let review = sheet.review;
    sheet.write(&folder.join(PREDICTIONS), &Vec::from_iter(0..review.study.cohort.members.len()))?;
    write_json(&folder.join(METRICS), &json(review))?;
    let of_judge = |judge: usize| {
        let drawings = review.figures.get(judge).map(|figures| {
            let charts = [roc(review, judge), calibration(review, judge), errors_by_mmse(sheet, judge)];
            let [roc, calibration, mmse] = charts.map(|chart| (!chart.is_empty()).then(|| on_paper(&chart, figures)));
            [roc, calibration, mmse, Some(captioned(confusion(&figures.metrics, &Palette::PAPER), figures))]
        });
        plot_paths(folder, judge).into_iter().zip(drawings.unwrap_or_default())
    };
    Vec::from_iter([0, 1].into_iter().flat_map(of_judge)).into_par_iter().try_for_each(|(paths, drawing)| match drawing
    {
        Some(drawing) => paths.iter().try_for_each(|path| drawing.save(path)),
        None => {
            paths.iter().for_each(|path| _ = std::fs::remove_file(path));
            Ok(())
        }
    })
}
