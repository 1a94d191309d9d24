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
        let names = format!("{description} {}", attributes.text(tags::PROTOCOL_NAME)).to_lowercase();
        let image_type = attributes.text(tags::IMAGE_TYPE).to_uppercase();
        let component = attributes.text(tags::COMPLEX_IMAGE_COMPONENT);
        let not_magnitude = image_type
            .split('\\')
            .chain([component.as_str()])
            .any(|part| ["P", "PHASE", "I", "IMAGINARY"].contains(&part));
        let is_mr = ["MR", ""].contains(&attributes.text(tags::MODALITY).as_str());
        Self {
            t1_weighted: is_mr && !not_magnitude && is_t1_weighted(attributes, &names),
            original: !image_type.starts_with("DERIVED"),
            contrast: agent(attributes)
                .or_else(|| names_contrast(&description).then(|| format!("series “{description}”"))),
        }
    }
}

fn is_t1_weighted(attributes: &Attributes, names: &str) -> bool {
    let named = |words: &[&str]| words.iter().any(|word| names.contains(word));
    if named(&[
        "t2",
        "flair",
        "swi",
        "dwi",
        "dti",
        "tof",
        "bold",
        "fieldmap",
        "scout",
        "localizer",
        "localiser",
        "survey",
    ]) {
        return false;
    }
    if attributes.text(tags::ACQUISITION_CONTRAST) == "T1" || named(&["t1", "rage", "spgr", "bravo", "tfe"]) {
        return true;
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
    let is_agent =
        |name: &String| !["", "none", "no", "n", "n/a", "na", "0", "-", "off"].contains(&name.to_lowercase().as_str());
    let volume = attributes.number(tags::CONTRAST_BOLUS_VOLUME).filter(|&ml| ml > 0.0);
    named.into_iter().chain(coded).find(is_agent).or(volume.map(|ml| format!("{ml} ml given")))
}

/// Many sites leave the agent's attribute empty and say it only in the series' name.
fn names_contrast(description: &str) -> bool {
    let text = description.to_lowercase().replace("w/o", " without ");
    let words: Vec<&str> = text.split(|letter: char| !letter.is_alphanumeric() && letter != '+').collect();
    let any_of = |list: &[&str]| words.iter().any(|word| list.contains(word));
    let marked =
        words.iter().any(|word| word.ends_with("+c") || *word == "c+" || word.contains("+gd") || word.contains("+gad"));
    let denied = any_of(&["pre", "non", "no", "without", "wo", "sans", "ohne", "nativ", "native"]);
    let agent = any_of(&["gd", "gad", "gado", "gadolinium", "ce", "km", "contrast"]);
    let after = any_of(&["postcontrast", "postgad", "postgd"])
        || (any_of(&["post"]) && !any_of(&["op", "processed", "processing"]));
    marked || (!denied && (agent || after))
}

#[cfg(test)]
mod tests {
    #[test]
    fn series_names_that_mean_contrast() {
        for name in ["T1 MPRAGE +C", "Ax T1+C", "t1_mpr_sag_post", "3D T1 Gd", "T1 KM", "T1 post-contrast"] {
            assert!(super::names_contrast(name), "{name}");
        }
        for name in
            ["ADNI_Sag3D MPRAGE", "T1 pre-contrast", "T1 w/o contrast", "T1 non contrast", "T1 SPACE", "T1 post-op"]
        {
            assert!(!super::names_contrast(name), "{name}");
        }
    }
}
