//! When two names are of one person, or of one visit.

use std::sync::LazyLock;

use regex::Regex;

use super::values::{months, natural, plain};

pub(super) fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// The IDs of ADNI and OASIS, as they spell them and as Clinica does, with any scan's number after them.
static STUDY_ID: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:(?:adni)?([0-9]{3}s[0-9]{4,5})|oas(?:is)?([0-9]{5})(?:mr[0-9]+)?)$"));
static ID_IN_NAME: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)[0-9]{3}_S_[0-9]{4,5}|OAS[0-9]_[0-9]{4}|^sub-[a-z0-9]+"));

/// The same for `002_S_0295` and `sub-ADNI002S0295`, and for `OAS1_0001_MR1` and `OAS1_0001_MR2`.
pub fn person(subject: &str) -> String {
    let lower = subject.trim().to_lowercase();
    let bare = lower.strip_prefix("sub-").unwrap_or(&lower);
    let letters = plain(bare);
    match STUDY_ID.captures(&letters) {
        Some(found) => found.get(1).map_or_else(|| format!("oas{}", &found[2]), |id| id.as_str().into()),
        None => bare.into(),
    }
}

/// The subject that a file's name holds in the manner of BIDS, ADNI or OASIS.
pub fn subject_in(name: &str) -> Option<&str> {
    ID_IN_NAME.find(name).map(|found| found.as_str())
}

/// The same for `ses-M00`, `ses-M000` and `bl`. It sorts in the order of time, where the names tell.
pub fn visit(session: &str) -> String {
    let name = plain(session);
    let bare = name.strip_prefix("session").or(name.strip_prefix("ses")).unwrap_or(&name);
    natural(&months(session).map_or_else(|| bare.into(), |months| format!("m{months}")))
}
