//! The commands that need no model.

use std::path::Path;
use std::sync::Arc;

use serde_json::json;

use super::arguments::{Convert, Global, Prepare, Scans};
use super::batch::{Batch, Record, print};
use super::{Completion, outputs};
use crate::anatomy::Recipe;
use crate::base::{Error, Progress, Result, hex};
use crate::formats::{self, Orientation, Scan, Source, Space, write_volume};
use crate::pipeline::{Case, Choices, Prepared};
use crate::volume::{AxisOrder, rows_of};

fn read(path: &Path, choices: Choices, record: &mut Record) -> Result<Scan> {
    let scan = record.timed("read", || choices.read_scan(path, &Progress::default()))?;
    record.warnings.clone_from(&scan.warnings);
    record.was_read = true;
    Ok(scan)
}

/// Reads a scan and puts it on a recipe's grid.
pub fn prepared(path: &Path, choices: Choices, recipe: &Recipe, record: &mut Record) -> Result<Arc<Prepared>> {
    let scan = read(path, choices, record)?;
    let prepared = record.timed("prepare", || {
        let case = Case::new(Arc::new(scan), choices).map_err(|error| Error::Withheld(vec![error.to_string()]))?;
        case.prepare(recipe, &Progress::default())
    })?;
    record.warnings.extend(prepared.warnings.iter().cloned());
    Ok(Arc::new(prepared))
}

pub fn info(scans: &Scans, wants_fingerprint: bool, global: &Global) -> Result<Completion> {
    let describe = |index: usize, record: &mut Record| {
        let scan = read(&scans.paths[index], scans.options.choices(false), record)?;
        let (rows, statistics, spacing) = (rows_of(&scan.grid.world_from_voxel), scan.statistics, scan.grid.spacing());
        let orientation = (scan.orientation == Orientation::Known).then(|| AxisOrder::of(&scan.grid).to_string());
        let shape: Vec<String> = scan.shape.iter().map(usize::to_string).collect();
        record.lines = vec![
            format!(
                "Size         {} voxels of {:.4} × {:.4} × {:.4} mm",
                shape.join(" × "),
                spacing[0],
                spacing[1],
                spacing[2]
            ),
            format!("Orientation  {}", orientation.as_deref().unwrap_or("unknown")),
            format!("Values       {} to {}, sum {}", statistics.min as f32, statistics.max as f32, statistics.sum),
        ];
        for (title, [a, b, c, d]) in ["Affine", "", ""].into_iter().zip(rows) {
            record.lines.push(format!("{title:10}{a:10.4}{b:10.4}{c:10.4}{d:11.4}"));
        }
        record.set("shape", &scan.shape);
        record.set("affine", rows);
        record.set("voxel_size", spacing);
        record.set("orientation", orientation);
        [("min", statistics.min), ("max", statistics.max), ("sum", statistics.sum)]
            .into_iter()
            .for_each(|(name, value)| record.set(name, value));
        record.set("non_finite", statistics.non_finite);
        if wants_fingerprint {
            let fingerprint = hex(&Case::new(Arc::new(scan), scans.options.choices(false))?.fingerprint());
            record.lines.push(format!("Fingerprint  {fingerprint}"));
            record.set("fingerprint", fingerprint);
        }
        Ok(())
    };
    Batch::new(&scans.paths, global, 8).run(describe, drop)
}

pub fn series(path: &Path, global: &Global) -> Result<Completion> {
    let Source::Series(all) = formats::open(path, &Progress::default())? else {
        return Err(Error::Usage(format!("{} is a single scan, not DICOM", path.display())));
    };
    for (number, series) in (1..).zip(&all) {
        let (study, title, summary) = (series.study(), series.title(), series.summary());
        let (name, id, date) = (&study.patient_name, &study.patient_id, &study.date);
        if global.json {
            let suitable = series.is_suitable();
            print(
                json!({"series": number, "patient": name, "patient_id": id, "date": date, "title": title, "summary": summary, "suitable": suitable}),
            )?;
        } else {
            print(format!("--series {number}\n  {name} ({id}), {date}\n  {title}\n  {summary}"))?;
        }
    }
    Ok(Completion::Whole)
}

pub fn convert(command: &Convert, global: &Global) -> Result<Completion> {
    outputs::keep_inputs([&command.out], [&command.scan])?;
    formats::check_nifti_name(&command.out)?;
    let write = |_, record: &mut Record| {
        let choices = command.options.choices(false);
        let mut scan = read(&command.scan, choices, record)?;
        if let Some(index) = choices.volume {
            scan = scan.only_volume(index)?;
        }
        record.timed("write", || formats::write_scan(&command.out, &scan))?;
        record.lines.push(format!("Wrote {}", command.out.display()));
        record.set("output", command.out.to_string_lossy());
        Ok(())
    };
    Batch::new(std::slice::from_ref(&command.scan), global, 1).run(write, drop)
}

pub fn prepare(command: &Prepare, global: &Global) -> Result<Completion> {
    let paths = &command.scans.paths;
    let outputs = outputs::plan(paths, &command.out, ["input.nii.gz", "mask.nii.gz", "labels.nii.gz"])?;
    let write = |index: usize, record: &mut Record| {
        let prepared =
            prepared(&paths[index], command.scans.options.choices(command.prepared), &command.recipe, record)?;
        let (mask, labels) = record.timed("segment", || prepared.segment(prepared.case.volume()));
        let [input_path, mask_path, labels_path] = &outputs[index];
        record.timed("write", || {
            write_volume(input_path, &prepared.volume(), Space::Mni)?;
            write_volume(mask_path, &mask, Space::Scanner)?;
            write_volume(labels_path, &labels, Space::Scanner)
        })?;
        record.set("mni_from_world", rows_of(&prepared.grid_from_world().affine_part()));
        record.set("checks", prepared.alignment().map(|alignment| alignment.measures));
        record.set("outputs", outputs[index].each_ref().map(|path| path.to_string_lossy()));
        record.lines.extend(outputs[index].iter().map(|path| format!("Wrote {}", path.display())));
        Ok(())
    };
    Batch { shard: command.shard.get(), ..Batch::new(paths, global, 16) }.run(write, drop)
}
