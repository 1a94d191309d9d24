//! What kind of image a header describes. It ranks series; the voxels decide whether one is scored.

use dicom_dictionary_std::tags;

use super::attributes::Attributes;

#[derive(Clone, Debug)]
pub struct Kind {
    pub t1_weighted: bool,
    /// Acquired, rather than reformatted or computed.
    pub original: bool,
    /// What in the header shows that contrast was given.
    pub contrast: Option<String>,
}

impl Kind {
    pub fn of(attributes: &Attributes) -> Self {
        let description = attributes.text(tags::SERIES_DESCRIPTION);
        let image_type = attributes.text(tags::IMAGE_TYPE).to_uppercase();
        let component = attributes.text(tags::COMPLEX_IMAGE_COMPONENT);
        let not_magnitude = image_type
            .split('\\')
            .chain([component.as_str()])
            .any(|part| ["P", "PHASE", "I", "IMAGINARY"].contains(&part));
        let is_mr = ["MR", ""].contains(&attributes.text(tags::MODALITY).as_str());
        Self {
            t1_weighted: is_mr && !not_magnitude && is_t1_weighted(attributes, &description),
            original: !image_type.starts_with("DERIVED"),
            contrast: agent(attributes).or_else(|| names_contrast(&description).then(|| "by the series' name".into())),
        }
    }
}

/// Lower-case words. A `+` is a word of its own, and a `/` joins, as in `w/o`.
fn words(text: &str) -> Vec<String> {
    let spaced = text.to_lowercase().replace('+', " + ").replace("w/o", " without ").replace("w/", " with ");
    spaced
        .split(|letter: char| !letter.is_alphanumeric() && letter != '+')
        .filter(|word| !word.is_empty())
        .map(Into::into)
        .collect()
}

/// Whether a name says that its series is T1-weighted, that it is not, or neither.
fn named_t1(name: &str) -> Option<bool> {
    let words = words(name);
    let starts =
        |word: &str, starts: &[&str]| starts.iter().any(|start| word.trim_start_matches("3d").starts_with(start));
    let others = ["t2", "flair", "swi", "dwi", "dti", "tof", "bold", "fieldmap", "localizer", "localiser", "survey"];
    if words.iter().any(|word| starts(word, &others) || word.contains("scout")) {
        return Some(false);
    }
    words
        .iter()
        .any(|word| ["t1", "rage", "spgr", "bravo", "tfe"].iter().any(|part| word.contains(part)))
        .then_some(true)
}

fn is_t1_weighted(attributes: &Attributes, description: &str) -> bool {
    let stated = (attributes.text(tags::ACQUISITION_CONTRAST) == "T1").then_some(true);
    // Some scanners give the whole examination's name as the protocol, so it counts only where there is no other.
    let name = if description.is_empty() { attributes.text(tags::PROTOCOL_NAME) } else { description.into() };
    if let Some(known) = named_t1(&name).or(stated) {
        return known;
    }
    let echo = attributes.number(tags::ECHO_TIME).or(attributes.number(tags::EFFECTIVE_ECHO_TIME));
    let inversion = attributes.number(tags::INVERSION_TIME).or(attributes.number(tags::INVERSION_TIMES));
    let short_repetition = attributes.number(tags::REPETITION_TIME).is_some_and(|ms| ms < 900.0);
    echo.is_some_and(|ms| ms < 16.0) && (short_repetition || inversion.is_some_and(|ms| (300.0..1500.0).contains(&ms)))
}

fn agent(attributes: &Attributes) -> Option<String> {
    if attributes.text(tags::CONTRAST_BOLUS_AGENT_ADMINISTERED) == "NO" {
        return None;
    }
    let coded = attributes.first_item(tags::CONTRAST_BOLUS_AGENT_SEQUENCE).map(|item| item.text(tags::CODE_MEANING));
    let named = [tags::CONTRAST_BOLUS_AGENT, tags::CONTRAST_BOLUS_INGREDIENT].map(|tag| attributes.text(tag));
    let is_agent = |name: &String| {
        words(name).first().is_some_and(|word| {
            !DENIALS.contains(&word.as_str()) && !["none", "n", "na", "0", "off"].contains(&word.as_str())
        })
    };
    let volume = attributes.number(tags::CONTRAST_BOLUS_VOLUME).filter(|&ml| ml > 0.0);
    named.into_iter().chain(coded).find(is_agent).or(volume.map(|ml| format!("{ml} ml given")))
}

const DENIALS: [&str; 9] = ["pre", "non", "no", "without", "wo", "sans", "ohne", "sin", "before"];

/// Many sites leave the agent's attribute empty and say it only in the series' name.
fn names_contrast(description: &str) -> bool {
    const AGENTS: [&str; 8] = ["gd", "gad", "gado", "gadolinium", "ce", "km", "contrast", "contraste"];
    let words = words(description);
    let word = |index: usize| words.get(index).map_or("", String::as_str);
    (0..words.len()).any(|index| {
        let (before, after) = (word(index.wrapping_sub(1)), word(index + 1));
        match word(index) {
            "c" => before == "+" || after == "+",
            "con" => ["+", "with"].contains(&before),
            "post" => !["op", "processed", "processing"].contains(&after),
            "postcontrast" | "postgad" | "postgd" => true,
            other => AGENTS.contains(&other) && !DENIALS.contains(&before) && after != "pre",
        }
    })
}

#[cfg(test)]
mod tests {
    use super::{named_t1, names_contrast};

    #[test]
    fn series_names_that_mean_contrast() {
        let with = "T1 MPRAGE + C|Ax T1+C|T1 C+|t1_mpr_post|3D T1 Gd+|T1+KM|T1 +CE|T1 W/CON|T1 POST GAD NO FS|T1 post-contrast";
        let without = "ADNI_Sag3D MPRAGE|T1 pre-contrast|T1 w/o contrast|T1 non contrast|T1 SPACE|T1 post-op|T1 C spine|T1 pre gad";
        with.split('|').for_each(|name| assert!(names_contrast(name), "{name}"));
        without.split('|').for_each(|name| assert!(!names_contrast(name), "{name}"));
    }

    #[test]
    fn series_names_that_tell_the_weighting() {
        let names =
            ["t1_mprage_sag_iPAT2", "Sag BRAVO", "sT1W_3D_TFE", "t2_space", "3DFLAIR", "AAHead_Scout", "Sag 3D"];
        assert_eq!(
            names.map(named_t1),
            [Some(true), Some(true), Some(true), Some(false), Some(false), Some(false), None]
        );
    }
}
