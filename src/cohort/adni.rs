//! ADNIMERGE has the diagnoses and no files; the download list has the files and only the group at enrolment.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::columns::Labelled;
use super::finder::Finder;
use super::values::{natural, plain};
use super::visit::{FILTERED, SAME_VISIT_DAYS, Visit, read_dates};
use super::{Layout, Omission, Options, Role, folders};
use crate::base::{Result, folder_of};

/// The download list that the user named, or else those beside the table and the scans.
pub fn download_lists(table: &Labelled, options: &Options) -> Result<Vec<Arc<Labelled>>> {
    // The user's choice of columns is for the table of diagnoses.
    let read = |path: &std::path::Path| Labelled::read(path, &Options::default()).map(Arc::new);
    if let Some(path) = &options.images {
        return Ok(vec![read(path)?]);
    }
    let beside =
        std::iter::once(folder_of(&table.table.path)).chain(options.scans.as_deref()).flat_map(folders::tables_in);
    let others = beside.filter(|path| *path != table.table.path);
    let is_other = |table: &Result<Arc<Labelled>>| table.as_ref().is_ok_and(|table| table.layout != Layout::AdniList);
    let (lists, damaged): (Vec<_>, Vec<_>) =
        others.map(|path| read(&path)).filter(|table| !is_other(table)).partition(Result::is_ok);
    // With no list, one of the tables that cannot be read is likely to be it.
    if lists.is_empty() { damaged } else { lists }.into_iter().collect()
}

/// Each image goes to its subject's nearest visit within 90 days, and each visit keeps its nearest image.
pub fn join(
    visits: &mut [Visit],
    lists: &[Arc<Labelled>],
    finder: &Finder,
    options: &Options,
) -> Result<Vec<Omission>> {
    let mut dated = HashMap::<String, Vec<(usize, i32)>>::new();
    for (at, visit) in visits.iter_mut().enumerate() {
        visit.scan = Some(Err(("no downloaded image is within 90 days of the visit", String::new())));
        dated.entry(visit.person.clone()).or_default().extend(visit.day.map(|day| (at, day)));
    }
    let (mut offers, mut omissions, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
    for list in lists {
        let mut images = Visit::all_in(list, None);
        read_dates(&mut images, list, options)?;
        for image in images.into_iter().filter(|image| seen.insert(image.get(Role::Image).map(plain))) {
            let gap = |&(at, day): &(usize, i32)| Some(((day - image.day?).abs(), at));
            let nearest = dated.get(&image.person).into_iter().flatten().filter_map(gap).min();
            // A filter on one of the list's own columns chooses among a visit's images.
            let own = |column: &String| {
                image
                    .named(&plain(column))
                    .filter(|_| visits.first().is_none_or(|visit| visit.named(&plain(column)).is_none()))
            };
            let refused =
                options.filter.iter().find(|(column, wanted)| own(column).is_some_and(|cell| !wanted.admits(cell)));
            let found =
                refused.map_or_else(|| finder.find(&image, false), |(column, _)| Err((FILTERED, column.clone())));
            match (found, nearest.filter(|&(gap, _)| gap <= SAME_VISIT_DAYS)) {
                (Err(lack), _) => omissions.push(image.omitted(lack)),
                (_, None) => omissions.push(image.omitted(("the image is within 90 days of no visit", String::new()))),
                (Ok(path), Some((gap, at))) => {
                    let is_repeat = image.named("description").is_some_and(|text| plain(text).contains("repe"));
                    offers.push(((at, gap, is_repeat, image.get(Role::Image).map(natural)), path, image));
                }
            }
        }
    }
    offers.sort_by(|a, b| a.0.cmp(&b.0));
    for ((at, ..), path, image) in offers {
        if matches!(visits[at].scan, Some(Ok(_))) {
            omissions.push(image.omitted(("another image was taken for its visit", visits[at].session.clone())));
        } else {
            visits[at].scan = Some(Ok(path));
            visits[at].rows.extend(image.rows);
        }
    }
    Ok(omissions)
}
