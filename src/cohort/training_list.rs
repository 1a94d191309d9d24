//! The table of the people that a model has met, for a model that does not know them itself.

use std::collections::HashMap;
use std::path::Path;

use super::identity::{person, roster_number, subject_in};
use super::{Labelled, Member, Options, Part, Role, number};
use crate::base::{Error, Result};

/// Everyone whom an ID, or a path from any system, may stand for.
fn people_in(name: &str) -> Vec<String> {
    let parts: Vec<&str> = name.split(['/', '\\']).collect();
    let stem = crate::formats::stem(Path::new(parts[parts.len() - 1]));
    [name, &stem].into_iter().chain(parts.into_iter().filter_map(subject_in)).map(person).collect()
}

/// IDs or file names, with or without a header or a split. Anyone whose split is not plain counts as trained on.
///
/// A bare number is also any of `members` whose ADNI ID ends in it, or who has it with leading zeros, which a
/// spreadsheet drops.
pub fn training_list(path: &Path, members: &[Member]) -> Result<Vec<(String, Part)>> {
    let (source, lack) = (Labelled::read(path, &Options::default())?, |cause: &str| Error::File {
        path: path.into(),
        cause: cause.into(),
    });
    let (table, named) = (&source.table, source.roles.get(&Role::Subject).or(source.roles.get(&Role::Path)).copied());
    let Some(column) = named.or((table.columns.len() == 1).then_some(0)) else {
        return Err(lack("it needs a participant_id column, or one ID a line"));
    };
    let mut numbered = HashMap::<_, Vec<_>>::new();
    for known in members.iter().flat_map(Member::identities) {
        roster_number(&known).into_iter().for_each(|own| numbered.entry(own).or_default().push(known.clone()));
    }
    let of_row =
        |row| (table.cell(row, column), source.get(row, Role::Split).and_then(Part::named).unwrap_or(Part::Train));
    let first = named.is_none().then(|| (table.columns[0].as_str(), Part::Train));
    let rows = first.into_iter().chain((0..table.len()).map(of_row)).filter(|(name, _)| !name.is_empty());
    let spellings = |(name, part): (&str, Part)| {
        let whole = number(name).filter(|value| value.fract() == 0.0 && (0.0..1e15).contains(value));
        let by_number = whole.and_then(|value| numbered.get(&(value as u64))).into_iter().flatten().cloned();
        people_in(name).into_iter().chain(by_number).map(move |person| (person, part))
    };
    let people: Vec<_> = rows.flat_map(spellings).collect();
    if people.is_empty() { Err(lack("it lists nobody")) } else { Ok(people) }
}
