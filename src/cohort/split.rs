//! Dividing people, never scans, into sets that are alike in class, age and sex.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};

use super::columns::Labelled;
use super::values::plain;
use super::visit::Visit;
use super::{Cohort, Member, Options, Role};
use crate::base::{Error, InFile, Result};
use crate::fail;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Train,
    Validation,
    Test,
    /// Left out of a training set that was made smaller, or not in the user's split.
    Unused,
}

impl Part {
    pub const ALL: [Self; 4] = [Self::Train, Self::Validation, Self::Test, Self::Unused];

    pub fn name(self) -> &'static str {
        ["train", "validation", "test", "unused"][self as usize]
    }

    pub(super) fn named(text: &str) -> Option<Self> {
        match plain(text).as_str() {
            "train" | "training" => Some(Self::Train),
            "val" | "valid" | "validation" | "dev" => Some(Self::Validation),
            "test" | "testing" => Some(Self::Test),
            "unused" => Some(Self::Unused),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SplitOptions {
    /// Of people, for training, validation and test. Under cross-validation the first two divide each fold's rest.
    pub shares: [f64; 3],
    /// 1 is a single split.
    pub folds: usize,
    /// A table of `participant_id` and `split`.
    pub file: Option<PathBuf>,
    /// Of the training set, how much is used.
    pub fraction: f64,
}

impl Default for SplitOptions {
    fn default() -> Self {
        Self { shares: [70.0, 15.0, 15.0], folds: 1, file: None, fraction: 1.0 }
    }
}

/// Each person's part, in each fold.
#[derive(Clone, Debug, PartialEq)]
pub struct Split {
    pub folds: Vec<BTreeMap<String, Part>>,
    pub is_given: bool,
}

/// Where a user puts a person.
#[derive(Clone, Copy, PartialEq)]
enum Given {
    Part(Part),
    /// Tested in this fold.
    Fold(usize),
}

impl Given {
    fn parse(text: &str) -> Option<Self> {
        match plain(text).as_str() {
            "" => Some(Self::Part(Part::Unused)),
            // Often it means held out, and it is no fold.
            _ if text.trim().starts_with('-') => None,
            other => {
                let fold = || other.strip_prefix("fold").unwrap_or(other).parse().ok().map(Self::Fold);
                Part::named(other).map(Self::Part).or_else(fold)
            }
        }
    }
}

/// Gives each person one of `shares.len()` sets.
///
/// People of a class stand in a row by sex and age. Every short stretch of that row is dealt out in the shares,
/// in a random order, so each set has the same mix. What a class cannot divide evenly carries over to the next.
fn deal<'a>(people: &[&'a Member], shares: &[f64], random: &mut ChaCha8Rng) -> Vec<(&'a Member, usize)> {
    let mut row = people.to_vec();
    row.shuffle(random);
    row.sort_by(|a, b| {
        (a.class, &a.sex).cmp(&(b.class, &b.sex)).then(a.age.unwrap_or(0.0).total_cmp(&b.age.unwrap_or(0.0)))
    });
    let shares: Vec<f64> = shares.iter().map(|share| share / shares.iter().sum::<f64>()).collect();
    let open = || (0..shares.len()).filter(|&set| shares[set] > 0.0);
    let stretch = open().map(|set| shares[set].recip().round() as usize).max().unwrap_or(1);
    let (mut owed, mut sets) = (vec![0.0; shares.len()], Vec::new());
    for class in row.chunk_by(|a, b| a.class == b.class) {
        let (mut dealt, mut empty) = (Vec::new(), open().collect::<Vec<_>>());
        for left in (1..=class.len()).rev() {
            owed.iter_mut().zip(&shares).for_each(|(owed, share)| *owed += share);
            let most_owed = open().rev().max_by(|&a, &b| owed[a].total_cmp(&owed[b])).unwrap_or(0);
            // Each set gets someone of each class, as far as they go. Folds are equals, and need no such order.
            let set = if left <= empty.len() && (class.len() >= open().count() || shares[0] > shares[1]) {
                empty[0]
            } else {
                most_owed
            };
            empty.retain(|&other| other != set);
            owed[set] -= 1.0;
            dealt.push(set);
        }
        dealt.chunks_mut(stretch).for_each(|stretch| stretch.shuffle(random));
        sets.extend(dealt);
    }
    row.into_iter().zip(sets).collect()
}

fn given(cohort: &Cohort, options: &SplitOptions) -> Result<Option<BTreeMap<String, Given>>> {
    let (path, rows): (_, Vec<(String, String, String)>) = match &options.file {
        Some(path) => {
            let table = std::sync::Arc::new(Labelled::read(path, &Options::default())?);
            if ![Role::Subject, Role::Split].iter().all(|role| table.roles.contains_key(role)) {
                return Err(Error::File {
                    path: path.clone(),
                    cause: "it needs the columns participant_id and split".into(),
                });
            }
            let of_row = |row: Visit| (row.get(Role::Split).unwrap_or_default().into(), row.subject, row.person);
            (path, Visit::all_in(&table, None).into_iter().map(of_row).collect())
        }
        None if cohort.members.iter().all(|member| member.given_split.is_empty()) => return Ok(None),
        None => {
            let of_member =
                |member: &Member| (member.given_split.clone(), member.subject.clone(), member.person.clone());
            (&cohort.path, cohort.members.iter().map(of_member).collect())
        }
    };
    let attempt = || {
        let mut places = BTreeMap::new();
        for (text, subject, person) in rows.iter().filter(|(text, ..)| !text.is_empty()) {
            let Some(place) = Given::parse(text) else {
                fail!("the split of {subject} is {text}, and must be train, validation, test or a fold's number");
            };
            if let Some((_, other)) = places.insert(person.clone(), (place, text)).filter(|(other, _)| *other != place)
            {
                fail!("the subject {subject} is on two sides of the split: {other} and {text}");
            }
        }
        Ok(Some(places.into_iter().map(|(person, (place, _))| (person, place)).collect()))
    };
    attempt().in_file(path)
}

impl Split {
    pub fn new(cohort: &Cohort, options: &SplitOptions, seed: u64) -> Result<Self> {
        let [train, validation, _] = options.shares;
        // A person counts as their first scan, and the order of the table's rows does not matter.
        let mut by_person = BTreeMap::<_, &Member>::new();
        for member in &cohort.members {
            let order = |member: &Member| (super::identity::visit(&member.session), member.path.clone());
            let first = by_person.entry(&member.person).or_insert(member);
            *first = std::cmp::min_by_key(*first, member, |member| order(member));
        }
        let people: Vec<&Member> = by_person.into_values().collect();
        let (mut random, given) = (ChaCha8Rng::seed_from_u64(seed), given(cohort, options)?);
        let places: Vec<(&Member, Given)> = match &given {
            Some(given) => {
                let place = |person: &Member| given.get(&person.person).copied().unwrap_or(Given::Part(Part::Unused));
                people.iter().map(|&person| (person, place(person))).collect()
            }
            None if options.folds > people.len() => {
                fail!("{} subjects are too few for {} folds", people.len(), options.folds)
            }
            None if options.folds > 1 => deal(&people, &vec![1.0; options.folds], &mut random)
                .into_iter()
                .map(|(person, fold)| (person, Given::Fold(fold)))
                .collect(),
            None => deal(&people, &options.shares, &mut random)
                .into_iter()
                .map(|(person, set)| (person, Given::Part(Part::ALL[set])))
                .collect(),
        };
        let numbers: BTreeSet<Option<usize>> = places
            .iter()
            .filter_map(|(_, place)| if let Given::Fold(fold) = place { Some(Some(*fold)) } else { None })
            .collect();
        if (options.folds > 1 && numbers.len() != options.folds) || numbers.len() == 1 || numbers.len() > 100 {
            fail!(
                "the split that was given has {} folds, which does not fit split.folds = {}; to ignore a table's split column, set data.columns.split to nothing",
                numbers.len(),
                options.folds
            );
        }
        let of_fold = |tested: Option<usize>| {
            let part = |place: Given| match place {
                Given::Part(part) => part,
                Given::Fold(fold) => {
                    if Some(fold) == tested {
                        Part::Test
                    } else {
                        Part::Train
                    }
                }
            };
            let mut parts: BTreeMap<String, Part> =
                places.iter().map(|(person, place)| (person.person.clone(), part(*place))).collect();
            let training = |parts: &BTreeMap<String, Part>| -> Vec<&Member> {
                people.iter().copied().filter(|person| parts[&person.person] == Part::Train).collect()
            };
            // A checkpoint is chosen on people taken from the training side, never on those tested.
            if !parts.values().any(|&part| part == Part::Validation) {
                let dealt = deal(&training(&parts), &[train, validation], &mut random);
                parts.extend(dealt.into_iter().map(|(person, set)| (person.person.clone(), Part::ALL[set])));
            }
            // Each class keeps the start of one random order, so a smaller fraction lies within a larger.
            let mut drawn: Vec<_> = training(&parts)
                .into_iter()
                .map(|person| (person.class, random.random::<u64>(), &person.person))
                .collect();
            drawn.sort();
            for class in drawn.chunk_by(|a, b| a.0 == b.0) {
                let kept = ((class.len() as f64 * options.fraction).round() as usize).max(1);
                parts.extend(class.iter().skip(kept).map(|(.., person)| (person.to_string(), Part::Unused)));
            }
            parts
        };
        let tested = if numbers.is_empty() { BTreeSet::from([None]) } else { numbers };
        Ok(Self { folds: tested.into_iter().map(of_fold).collect(), is_given: given.is_some() })
    }

    pub fn part(&self, fold: usize, member: &Member) -> Part {
        self.folds[fold].get(&member.person).copied().unwrap_or(Part::Unused)
    }
}
