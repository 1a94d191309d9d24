//! Finding a row's scan where the table gives no path.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::identity::{self, pattern};
use super::values::{months, natural, plain};
use super::visit::{Lack, Visit};
use super::{Role, folders};
use crate::base::{Progress, Result};
use crate::formats::stem;

pub const NOT_T1: &str = "the image is not a T1 MRI";

static BIDS_NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^(sub-[a-z0-9]+)(?:_(ses-[a-z0-9]+))?(_.*)?_T1w$"));
static IMAGE_ID: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:^|_)(i[0-9]+)$"));

/// A subject's scan of one session, in a BIDS or CAPS folder.
pub struct BidsScan {
    pub subject: String,
    pub session: String,
    pub path: PathBuf,
    rank: (u8, String),
}

#[derive(Default)]
pub struct Finder {
    /// By person, and then by visit.
    bids: HashMap<String, BTreeMap<String, BidsScan>>,
    /// The other scans, by every name that their files and folders start with.
    by_name: HashMap<String, Vec<PathBuf>>,
}

/// Lower case, with `_` for any separator and no `sub-`.
fn key(name: &str) -> String {
    let words: Vec<String> =
        name.split(|letter: char| !letter.is_alphanumeric()).map(plain).filter(|word| !word.is_empty()).collect();
    words[usize::from(words.len() > 1 && words[0] == "sub")..].join("_")
}

/// The lower, the better a scan with these BIDS entities is to train on. Masks and tissue maps are none.
fn rank(entities: &str, wants_warped: bool) -> Option<u8> {
    let has = |part: &str| entities.contains(part);
    match () {
        () if has("_ce-") || has("_segm-") || has("_part-phase") || has("_transformation-") => None,
        () if has("_space-ixi549space") => Some(if wants_warped { 0 } else { 4 }),
        () if has("_desc-crop") => Some(3),
        () => Some(1 + u8::from(has("_space-"))),
    }
}

impl Finder {
    /// With `wants_warped`, Clinica's warped scan is taken where a session has several.
    pub fn new(root: &Path, wants_warped: bool, progress: &Progress) -> Result<Self> {
        let mut finder = Self::default();
        for path in folders::scans_under(root, progress)? {
            let name = stem(&path);
            match BIDS_NAME.captures(&name) {
                Some(parts) => {
                    let part = |index| parts.get(index).map_or("", |part| part.as_str());
                    let Some(rank) = rank(&part(3).to_lowercase(), wants_warped) else { continue };
                    let (subject, session) = (part(1).into(), part(2).into());
                    finder.offer(BidsScan { subject, session, rank: (rank, natural(part(3))), path });
                }
                // In a BIDS folder, every other name is another kind of image.
                None if name.starts_with("sub-") && path.parent().is_some_and(folders::is_bids_datatype) => {}
                None => finder.index(&name, path.strip_prefix(root).unwrap_or(&path), &path),
            }
        }
        Ok(finder)
    }

    fn offer(&mut self, scan: BidsScan) {
        let sessions = self.bids.entry(plain(&identity::person(&scan.subject))).or_default();
        let visit = identity::visit(&scan.session);
        if sessions.get(&visit).is_none_or(|known| scan.rank < known.rank) {
            sessions.insert(visit, scan);
        }
    }

    fn index(&mut self, name: &str, relative: &Path, path: &Path) {
        let whole = key(name);
        let mut names: Vec<String> = whole.match_indices('_').map(|(at, _)| whole[..at].into()).collect();
        names.extend(identity::subject_in(name).map(key));
        names.extend(relative.parent().into_iter().flatten().map(|folder| key(&folder.to_string_lossy())));
        names.push(whole);
        let images: Vec<String> = names.iter().filter_map(|name| Some(IMAGE_ID.captures(name)?[1].into())).collect();
        names.extend(images);
        names.sort();
        names.dedup();
        names.into_iter().for_each(|name| self.by_name.entry(name).or_default().push(path.to_owned()));
    }

    pub fn sessions_of(&self, person: &str) -> impl Iterator<Item = &BidsScan> {
        self.bids.get(&plain(person)).into_iter().flat_map(BTreeMap::values)
    }

    pub fn bids_scans(&self) -> impl Iterator<Item = &BidsScan> {
        self.bids.values().flat_map(BTreeMap::values)
    }

    /// `only_visit` says that the person has no other row, so that a scan need not name the visit to be its own.
    pub fn find(&self, visit: &Visit, only_visit: bool) -> Result<PathBuf, Lack> {
        if let Some(modality) =
            visit.named("modality").filter(|text| ["pet", "dti", "fmri"].contains(&plain(text).as_str()))
        {
            return Err((NOT_T1, modality.into()));
        }
        if let Some(description) =
            visit.named("description").filter(|text| visit.get(Role::Image).is_some() && identity::is_other_image(text))
        {
            return Err((NOT_T1, description.into()));
        }
        let image = visit.get(Role::Image).filter(|image| !image.is_empty());
        // OASIS names a scan by its subject and `_MR2`, which Clinica makes a session.
        let is_numbered = image.is_some() || key(&visit.subject).contains("_mr");
        let named = |name: String| self.by_name.get(&name).map(|paths| paths.iter().collect::<Vec<_>>());
        let by_id = match image {
            Some(image) => named(key(image)).or_else(|| named(format!("i{}", key(image)))),
            None => named(key(&visit.subject)),
        };
        if let Some(sessions) = self.bids.get(&plain(&visit.person)).filter(|_| !is_numbered || by_id.is_none()) {
            let only = sessions.values().next().filter(|scan| {
                sessions.len() == 1 && visit.is_baseline && (scan.session.is_empty() || visit.session.is_empty())
            });
            let baseline = || sessions.get(&identity::visit("bl")).filter(|_| months(&visit.session) == Some(0.0));
            if let Some(scan) =
                sessions.get(&identity::visit(&visit.session)).or_else(baseline).filter(|_| !is_numbered).or(only)
            {
                return Ok(scan.path.clone());
            }
        }
        let mut paths = by_id.unwrap_or_default();
        let has =
            |path: &Path, words: &str| format!("_{}_", key(&path.to_string_lossy())).contains(&format!("_{words}_"));
        if !is_numbered && !visit.session.is_empty() && (!only_visit || paths.len() > 1) {
            paths.retain(|path| has(path, &key(&visit.session)));
        }
        let names_another_visit = |name: String| {
            let subject = key(&visit.subject);
            name.trim_start_matches(&subject)
                .split('_')
                .filter_map(months)
                .any(|named| months(&visit.session).is_some_and(|own| own != named))
        };
        paths.retain(|path| {
            image.is_some() || !(identity::is_other_image(&stem(path)) || names_another_visit(key(&stem(path))))
        });
        // The file that is named exactly, then OASIS's first acquisition, then one that says it is a T1.
        let exact = |path: &Path| key(&stem(path)) == key(image.unwrap_or(&visit.subject));
        let says =
            |words: &'static [&str]| move |path: &Path| words.iter().any(|words| has(Path::new(&stem(path)), words));
        let preferences: [&dyn Fn(&Path) -> bool; 3] = [&exact, &says(&["mpr_1"]), &says(&["t1", "t1w", "mprage"])];
        for prefers in preferences {
            if paths.iter().any(|path| prefers(path)) {
                paths.retain(|path| prefers(path));
            }
        }
        match paths.as_slice() {
            [path] => Ok(path.to_path_buf()),
            [] => Err((
                "no scan was found for it",
                format!("{} {}", image.unwrap_or(&visit.subject), visit.session).trim().into(),
            )),
            [a, b, ..] => Err((
                "several scans could be its own; give a path column",
                format!("{} and {}", a.display(), b.display()),
            )),
        }
    }
}
