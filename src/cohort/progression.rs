//! Progressive against stable MCI, from each person's visits.

use super::task::diagnosis;
use super::visit::{Lack, Visit, by_person};

/// As in Zhang et al.
const HORIZON_MONTHS: f64 = 36.0;

/// `course` is each diagnosis after baseline, with its month, in order.
fn outcome(course: &[(f64, &str)]) -> Result<&'static str, Lack> {
    let conversion = course.iter().position(|&(_, diagnosis)| diagnosis == "AD");
    let reverts = |(at, &(_, diagnosis)): (usize, &(f64, &str))| {
        diagnosis == "CN" || (diagnosis == "MCI" && conversion.is_some_and(|first| at > first))
    };
    if let Some((_, (month, diagnosis))) = course.iter().enumerate().find(|visit| reverts(*visit)) {
        return Err(("the person reverted", format!("{diagnosis} at month {month}")));
    }
    match (conversion.map(|at| course[at].0), course.last().map_or(0.0, |&(month, _)| month)) {
        (Some(month), _) if month <= HORIZON_MONTHS => Ok("pMCI"),
        (Some(month), _) => Err(("the person converted after 36 months", format!("AD at month {month}"))),
        (None, last) if last >= HORIZON_MONTHS => Ok("sMCI"),
        (None, last) => Err(("the person was followed for under 36 months", format!("last diagnosed at month {last}"))),
    }
}

/// Labels each baseline visit of a person with MCI by what became of them. Visits with no scan count too.
pub fn derive(visits: &mut [Visit]) {
    for own in by_person(visits) {
        let diagnosed = |&at: &usize| Some((&visits[at], diagnosis(visits[at].label.as_ref().ok()?)?));
        let (first, later): (Vec<_>, Vec<_>) =
            own.iter().filter_map(diagnosed).partition(|(visit, _)| visit.is_baseline);
        let course: Option<Vec<_>> = later.iter().map(|(visit, diagnosis)| Some((visit.months?, *diagnosis))).collect();
        let label = match course {
            _ if first.is_empty() || first.iter().any(|&(_, diagnosis)| diagnosis != "MCI") => {
                Err(("the person did not have MCI at baseline", String::new()))
            }
            None => Err(("the person's visits have no month or date", String::new())),
            Some(mut course) => {
                course.sort_by(|a, b| a.0.total_cmp(&b.0));
                outcome(&course).map(String::from)
            }
        };
        for at in own {
            let follow_up = || Err(("it is a follow-up, which only tells what became of the person", String::new()));
            visits[at].label = if visits[at].is_baseline { label.clone() } else { follow_up() };
        }
    }
}
