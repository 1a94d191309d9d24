//! The text of a cell, as the value that it means.

/// Letters and digits in lower case, so that `Image Data ID` and `image_data_id` are one name.
pub fn plain(text: &str) -> String {
    text.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

pub fn is_missing(cell: &str) -> bool {
    const MARKS: [&str; 13] =
        ["", "n/a", "na", "n.a.", "nan", "null", "#n/a", "<na>", "-", "?", ".", "unknown", "missing"];
    MARKS.iter().any(|mark| cell.eq_ignore_ascii_case(mark))
}

/// With a decimal point or a decimal comma. No column that Sulcus reads goes into thousands.
pub fn number(cell: &str) -> Option<f64> {
    cell.trim().replace(',', ".").parse().ok().filter(|value: &f64| value.is_finite())
}

/// Years, also as `89+`, `>89`, `072Y` or `72 years`.
pub fn age(cell: &str) -> Option<f64> {
    let lower = cell.to_lowercase();
    let bare = ["years", "yrs", "yr", "y", "+"].iter().find_map(|unit| lower.strip_suffix(unit)).unwrap_or(&lower);
    number(bare.trim_start_matches(['>', '≥', '='])).filter(|years| (0.0..130.0).contains(years))
}

pub fn sex(cell: &str) -> String {
    match plain(cell).as_str() {
        "m" | "male" | "man" => "M".into(),
        "f" | "female" | "w" | "woman" => "F".into(),
        _ if is_missing(cell) => String::new(),
        other => other.into(),
    }
}

/// The months after baseline that a visit's name gives: `bl`, `sc`, `m06`, `ses-M024`, `y2`, `ADNI1 Month 6`.
pub fn months(session: &str) -> Option<f64> {
    let is_fraction = |part: &[u8]| part[0].is_ascii_digit() && b".,".contains(&part[1]) && part[2].is_ascii_digit();
    if session.as_bytes().windows(3).any(is_fraction) {
        return None;
    }
    // ADNI4 puts its number before each code.
    let name = plain(session.strip_prefix("4_").unwrap_or(session));
    let name = name.strip_prefix("ses").unwrap_or(&name);
    if ["bl", "sc", "scmri"].contains(&name) || ["baseline", "screening"].iter().any(|word| name.contains(word)) {
        return Some(0.0);
    }
    let after = |word: &str, unit: f64| {
        let rest = if word.len() == 1 { name.strip_prefix(word)? } else { name.split_once(word)?.1 };
        let digits = if word.len() == 1 { rest } else { rest.split(|letter: char| !letter.is_ascii_digit()).next()? };
        Some(f64::from(digits.parse::<u16>().ok()?) * unit)
    };
    after("m", 1.0).or(after("y", 12.0)).or(after("month", 1.0)).or(after("year", 12.0))
}

/// Orders `2` before `10`, in any letter case.
pub fn natural(text: &str) -> String {
    let letters: Vec<char> = text.to_lowercase().chars().collect();
    let runs = letters.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()).map(String::from_iter);
    runs.map(|run| if run.starts_with(|letter: char| letter.is_ascii_digit()) { format!("{run:0>20}") } else { run })
        .collect()
}
