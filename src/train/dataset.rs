//! A plan's scans, once they are in the cache.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::{Monitor, Plan};
use crate::base::{Error, Result};
use crate::cohort::{Member, Omission, Part, omission_lines};
use crate::models::{Exposure, Identity, Seen, SeenList, age_row};
use crate::pipeline::{Cache, Cached, for_each_in_order};

/// Registering a scan takes 400 MB.
const AT_ONCE: usize = 4;

#[derive(Clone, Copy)]
pub struct Example<'a> {
    pub member: &'a Member,
    pub cached: &'a Cached,
}

impl Example<'_> {
    pub fn age_row(&self) -> Option<u32> {
        self.member.age.and_then(age_row)
    }
}

pub struct Dataset<'a> {
    pub plan: &'a Plan,
    pub cache: Cache,
    /// Scans that could not be read, or are unfit to score.
    pub refused: Vec<Omission>,
    prepared: HashMap<&'a Path, Cached>,
}

impl<'a> Dataset<'a> {
    /// `lead`, from 0 to under 1, is how far through the scans it starts.
    pub fn prepare(plan: &'a Plan, cache_folder: PathBuf, lead: f64, monitor: &Monitor) -> Result<Self> {
        let is_used =
            |member: &&Member| (0..plan.split.folds.len()).any(|fold| plan.split.part(fold, member) != Part::Unused);
        let choices = plan.settings.data.choices()?;
        let mut wanted: Vec<_> = plan.cohort.members.iter().filter(is_used).map(|member| (member, choices)).collect();
        for (name, cohort) in &plan.externals {
            let choices = plan.settings.external[name].choices()?;
            wanted.extend(cohort.members.iter().map(|member| (member, choices)));
        }
        // Jobs that share a cache start at different scans, and so each finds the others' done.
        let start = (lead * wanted.len() as f64) as usize;
        wanted.rotate_left(start);
        let (cache, quiet) = (Cache::new(cache_folder, &plan.description.recipe), monitor.progress.quiet());
        let (mut prepared, mut refused) = (HashMap::new(), Vec::new());
        monitor.progress.report("Preparing scans", 0.0)?;
        let fetch = |at: usize| {
            monitor.wait_while_paused().and_then(|()| cache.fetch(&wanted[at].0.path, wanted[at].1, &quiet))
        };
        for_each_in_order(wanted.len(), AT_ONCE, fetch, |at, outcome| {
            let member = wanted[at].0;
            match outcome? {
                Ok(cached) => drop(prepared.insert(member.path.as_path(), cached)),
                Err(error @ Error::Withheld(_)) => {
                    refused.push(member.omitted("the scan is unfit to score", error.to_string()))
                }
                Err(Error::File { cause, .. } | Error::Failed(cause)) => {
                    refused.push(member.omitted("the scan cannot be read", cause))
                }
                Err(other) => return Err(other),
            }
            monitor.progress.advance((at + 1) as f32 / wanted.len() as f32)
        })?;
        refused.sort_by(|a: &Omission, b| a.place.cmp(&b.place));
        omission_lines(&refused).for_each(|line| monitor.say(line));
        Ok(Self { plan, cache, refused, prepared })
    }

    /// What only the scans themselves can show: that enough are usable, and that none is on two sides.
    pub fn check(&self, monitor: &Monitor) -> Result<()> {
        self.plan.check_sets(|member| self.example(member).is_some()).map_err(|error| match self.refused.first() {
            Some(first) => {
                Error::Failed(format!("{error}. {} scans were left out; the first: {first}", self.refused.len()))
            }
            None => error,
        })?;
        self.plan.check_sides("scan", |member| Some(self.example(member)?.cached.fingerprint))?;
        let distinct: BTreeSet<_> = self.prepared.values().map(|cached| cached.fingerprint).collect();
        if distinct.len() < self.prepared.len() {
            monitor
                .say(format!("{} scans are copies of others in the same set.", self.prepared.len() - distinct.len()));
        }
        Ok(())
    }

    pub fn example<'b>(&'b self, member: &'b Member) -> Option<Example<'b>> {
        Some(Example { member, cached: self.prepared.get(member.path.as_path())? })
    }

    pub fn examples(&self, fold: usize, part: Part) -> Vec<Example<'_>> {
        self.plan.members(fold, part).filter_map(|member| self.example(member)).collect()
    }

    fn digest_of(&self, sets: impl IntoIterator<Item = Vec<Example<'a>>>) -> String {
        let mut digest = Sha256::new_with_prefix(self.plan.cohort.classes.join("\n"));
        for (set, examples) in (0..).zip(sets) {
            for example in examples {
                let age = example.age_row().filter(|_| self.plan.description.architecture.uses_age());
                digest.update(example.cached.fingerprint);
                digest
                    .update([set, example.member.class as u32, age.unwrap_or(0)].map(u32::to_le_bytes).as_flattened());
            }
        }
        crate::base::hex(&digest.finalize())
    }

    /// Every set of a fold that is scored, by name.
    pub fn held_out(&self, fold: usize) -> Vec<(&str, Vec<Example<'_>>)> {
        let own = [Part::Validation, Part::Test].map(|part| (part.name(), self.examples(fold, part)));
        let external = self.plan.externals.iter().map(|(name, cohort)| {
            (name.as_str(), cohort.members.iter().filter_map(|member| self.example(member)).collect())
        });
        own.into_iter().chain(external).filter(|(_, examples)| !examples.is_empty()).collect()
    }

    /// Changes whenever what a fold trains or validates on does.
    pub fn digest(&'a self, fold: usize) -> String {
        self.digest_of([Part::Train, Part::Validation].map(|part| self.examples(fold, part)))
    }

    /// For a fold's model to carry.
    pub fn seen(&'a self, fold: usize) -> Seen {
        let mut list = SeenList::new(0, crate::base::digest(self.digest(fold)));
        for (part, exposure) in [(Part::Train, Exposure::Trained), (Part::Validation, Exposure::Selected)] {
            for Example { member, cached } in self.examples(fold, part) {
                list.add(Identity::Scan(&cached.fingerprint), exposure);
                // A simulated head's number is nobody's name, and every simulation has the same ones.
                if !crate::simulate::is_simulated(&member.path) {
                    member.identities().for_each(|person| list.add(Identity::Person(&person), exposure));
                }
            }
        }
        Seen { complete: true, lists: vec![list] }
    }

    /// Changes with its test sets too.
    pub fn digest_with_tests(&'a self, fold: usize) -> String {
        self.digest_of(
            self.held_out(fold).into_iter().map(|(_, examples)| examples).chain([self.examples(fold, Part::Train)]),
        )
    }
}
