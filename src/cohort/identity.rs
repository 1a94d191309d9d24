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

/// The number of a [`person`] who has nothing else, or the RID that an ADNI ID ends in.
pub fn roster_number(person: &str) -> Option<u64> {
    let in_adni = STUDY_ID.captures(person).and_then(|found| found.get(1)).map(|id| &id.as_str()[4..]);
    in_adni.unwrap_or(person).parse().ok()
}

/// The subject that a file's name holds in the manner of BIDS, ADNI or OASIS.
pub fn subject_in(name: &str) -> Option<&str> {
    ID_IN_NAME.find(name).map(|found| found.as_str())
}

/// The person whose ADNI or OASIS ID is in a file's name. Unlike `sub-01`, that is nobody else's anywhere.
pub fn study_person_in(name: &str) -> Option<String> {
    subject_in(name).filter(|subject| STUDY_ID.is_match(plain(subject).trim_start_matches("sub"))).map(person)
}

/// Whether a file's name or a series' description plainly says that it is no T1 of the head.
pub fn is_other_image(name: &str) -> bool {
    static WORD: LazyLock<Regex> = LazyLock::new(|| {
        let kinds = "locali[sz]er|scout|survey|calibration|flair|t2w|pd/?t2|t2[ _]?(star|tse|fse|space)|axial[ _]t2|dwi|dti|bold|fmri|asl";
        pattern(&format!("(?i)(^|[^a-z0-9])({kinds}|field[ _]?map(ping)?|(brain)?mask|[adf]seg)($|[^a-z])"))
    });
    WORD.is_match(name)
}

/// The same for `ses-M00`, `ses-M000` and `bl`. It sorts in the order of time, where the names tell.
pub fn visit(session: &str) -> String {
    let name = plain(session);
    let bare = name.strip_prefix("session").or(name.strip_prefix("ses")).unwrap_or(&name);
    // A screening has baseline's month, but may have a scan of its own.
    let screening = if bare.starts_with("sc") { "sc" } else { "" };
    natural(&months(session).map_or_else(|| bare.into(), |months| format!("m{months}{screening}")))
}
