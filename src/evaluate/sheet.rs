//! A review as a table: its columns, and choosing, ordering and writing its rows.

use std::cmp::Ordering;
use std::path::Path;

use super::review::{coarsened, common_classes};
use super::{Notes, OVERLAP_UNKNOWN, Review, State};
use crate::base::{Error, Result, text_cell, write_table};
use crate::cohort::{MMSE_COLUMNS, Wanted, natural, number, plain};
use crate::models::Exposure;

/// A number in one is a model's, from 0.
#[derive(Clone, Debug, PartialEq)]
pub enum Column {
    Subject,
    Session,
    Path,
    Label,
    Age,
    Sex,
    Mmse,
    Flagged,
    Note,
    Disagree,
    Truth(usize),
    Predicted(usize),
    Correct(usize),
    Confidence(usize),
    Probability(usize, usize),
    Score(usize),
    Status(usize),
    Reasons(usize),
    Seen(usize),
    Counted(usize),
    Folds(usize),
    Model(usize),
    TrainedOn(usize),
    /// One of the cohort's own, by its plain name.
    Own(String),
}

impl Column {
    /// Whether its cells are sure to hold no name, ID or path.
    pub fn names_nobody(&self) -> bool {
        !matches!(self, Self::Subject | Self::Session | Self::Path | Self::Note | Self::Reasons(_) | Self::Own(_))
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Filter {
    /// Rules such as `age>70`, and words to look for.
    pub query: String,
    /// A cell of a confusion matrix: the model, the true class and the predicted one.
    pub cell: Option<[usize; 3]>,
}

#[derive(Clone, Copy)]
pub struct Sheet<'a> {
    pub review: &'a Review,
    pub notes: &'a Notes,
}

fn yes_or_no(holds: bool) -> String {
    if holds { "yes" } else { "no" }.into()
}

impl Sheet<'_> {
    /// Those that are exported, by name, and then the cohort's others.
    pub fn columns(&self) -> Vec<(String, Column)> {
        use Column::*;
        let study = &self.review.study;
        let named = |(name, column): (&str, Column)| (name.to_owned(), column);
        let mut all = [("participant_id", Subject), ("session_id", Session), ("path", Path)].map(named).to_vec();
        for (at, judge) in study.judges.iter().enumerate() {
            let mut own = [
                ("diagnosis", Truth(at)),
                ("predicted", Predicted(at)),
                ("correct", Correct(at)),
                ("confidence", Confidence(at)),
            ]
            .map(named)
            .to_vec();
            match judge.classes.cut {
                Some(_) => own.push(named(("score", Score(at)))),
                None => own.extend(
                    judge
                        .classes
                        .names
                        .iter()
                        .enumerate()
                        .map(|(class, name)| (format!("p_{name}"), Probability(at, class))),
                ),
            }
            own.extend(
                [("status", Status(at)), ("reasons", Reasons(at)), ("seen", Seen(at)), ("counted", Counted(at))]
                    .map(named),
            );
            own.extend([("folds", Folds(at)), ("model", Model(at)), ("trained_on", TrainedOn(at))].map(named));
            all.extend(
                own.into_iter().map(|(name, column)| (if at == 0 { name } else { format!("second_{name}") }, column)),
            );
        }
        all.extend((study.judges.len() > 1).then(|| named(("disagree", Disagree))));
        all.extend(
            [("label", Label), ("age", Age), ("sex", Sex), ("mmse", Mmse), ("flagged", Flagged), ("note", Note)]
                .map(named),
        );
        for (name, key) in study.cohort.columns.iter().map(|name| (name, plain(name))) {
            if !MMSE_COLUMNS.contains(&key.as_str()) && all.iter().all(|(known, _)| plain(known) != key) {
                all.push((name.clone(), Own(key)));
            }
        }
        all
    }

    pub fn number(&self, row: usize, column: &Column) -> Option<f64> {
        let (study, prediction) = (&self.review.study, |judge: usize| self.review.verdicts[judge][row].prediction());
        let member = &study.cohort.members[row];
        match *column {
            Column::Age => member.age,
            Column::Mmse => member.mmse(),
            Column::Confidence(judge) => prediction(judge).map(|one| one.probabilities[one.predicted()]),
            Column::Probability(judge, class) => Some(prediction(judge)?.probabilities[class]),
            Column::Score(judge) => Some(prediction(judge)?.probabilities[1] + study.judges[judge].classes.cut?),
            Column::Own(ref name) => number(member.cell(name)),
            _ => None,
        }
    }

    fn disagree(&self, row: usize) -> Option<bool> {
        let [first, second] =
            [self.review.verdicts[0][row].prediction()?, self.review.verdicts.get(1)?[row].prediction()?];
        let Some((classes, places)) = common_classes(&self.review.study.judges) else {
            return Some(first.is_right() != second.is_right());
        };
        Some(
            coarsened(first, &places[0], classes.len()).predicted()
                != coarsened(second, &places[1], classes.len()).predicted(),
        )
    }

    pub fn text(&self, row: usize, column: &Column) -> String {
        let (study, verdict) = (&self.review.study, |judge: usize| &self.review.verdicts[judge][row]);
        let (member, classes) = (&study.cohort.members[row], |judge: usize| &study.judges[judge].classes);
        match *column {
            Column::Subject => member.subject.clone(),
            Column::Session => member.session.clone(),
            Column::Path => member.path.display().to_string(),
            Column::Label => study.cohort.classes[member.class].clone(),
            Column::Sex => member.sex.clone(),
            Column::Flagged => yes_or_no(self.notes.of(&member.person).is_some_and(|note| note.flagged)),
            Column::Note => self.notes.of(&member.person).map(|note| note.text.clone()).unwrap_or_default(),
            Column::Disagree => self.disagree(row).map(yes_or_no).unwrap_or_default(),
            Column::Truth(judge) => classes(judge).names[classes(judge).of_label[member.class]].clone(),
            Column::Predicted(judge) => {
                verdict(judge).prediction().map(|one| classes(judge).names[one.predicted()].clone()).unwrap_or_default()
            }
            Column::Correct(judge) => {
                verdict(judge).prediction().map(|one| yes_or_no(one.is_right())).unwrap_or_default()
            }
            Column::Status(judge) => match verdict(judge).state {
                State::Waiting => "waiting",
                State::Withheld(_) => "withheld",
                State::Unreadable(_) => "unreadable",
                State::Scored(_) => "ok",
            }
            .into(),
            Column::Reasons(judge) => match &verdict(judge).state {
                State::Withheld(reason) | State::Unreadable(reason) => reason.clone(),
                _ => verdict(judge).warnings.join(" "),
            },
            Column::Seen(judge) => match verdict(judge).exposure {
                Exposure::Trained => "trained on",
                Exposure::Selected => "selected on",
                Exposure::None if study.judges[judge].is_overlap_known() => "no",
                Exposure::None => OVERLAP_UNKNOWN,
            }
            .into(),
            Column::Counted(judge) => yes_or_no(verdict(judge).is_counted),
            Column::Folds(judge) => {
                verdict(judge).folds.iter().map(|fold| (fold + 1).to_string()).collect::<Vec<_>>().join(" ")
            }
            Column::Model(judge) => study.judges[judge].name().into(),
            Column::TrainedOn(judge) => self.review.figures[judge].trained_on.clone(),
            Column::Own(ref name) => member.cell(name).into(),
            Column::Age | Column::Mmse | Column::Confidence(_) | Column::Probability(..) | Column::Score(_) => {
                self.number(row, column).map(|value| value.to_string()).unwrap_or_default()
            }
        }
    }

    /// In the cohort's order.
    pub fn matching(&self, filter: &Filter) -> Result<Vec<usize>> {
        let (columns, mut rules, mut words) = (self.columns(), Vec::new(), Vec::new());
        for word in
            shlex::split(&filter.query).unwrap_or_else(|| filter.query.split_whitespace().map(String::from).collect())
        {
            let Ok((name, parts)) = Wanted::rule(&word) else {
                words.push(word.to_lowercase());
                continue;
            };
            let Some((_, column)) = columns.iter().find(|(known, _)| plain(known) == plain(name)) else {
                let names: Vec<&str> = columns.iter().map(|(name, _)| name.as_str()).take(40).collect();
                return Err(Error::Usage(format!("there is no column {name}; there are {}", names.join(", "))));
            };
            rules.push((column, Wanted::all(parts)));
        }
        let is_in_cell = |row: usize, [judge, truth, predicted]: [usize; 3]| {
            self.review.verdicts[judge][row]
                .counted()
                .is_some_and(|one| (one.truth, one.predicted()) == (truth, predicted))
        };
        let searched = [Column::Subject, Column::Session, Column::Label, Column::Predicted(0), Column::Note];
        let matches = |&row: &usize| {
            filter.cell.is_none_or(|cell| is_in_cell(row, cell))
                && rules.iter().all(|(column, wanted)| wanted.admits(&self.text(row, column)))
                && words
                    .iter()
                    .all(|word| searched.iter().any(|column| self.text(row, column).to_lowercase().contains(word)))
        };
        Ok((0..self.review.study.cohort.members.len()).filter(matches).collect())
    }

    /// A model's most confident errors first, and then its least confident right answers.
    pub fn order_by_error(&self, rows: &mut [usize], judge: usize) {
        let key = |row: usize| {
            let (verdict, confidence) =
                (&self.review.verdicts[judge][row], self.number(row, &Column::Confidence(judge)).unwrap_or(0.0));
            match verdict.prediction() {
                Some(one) if !one.is_right() => (u8::from(!verdict.is_counted), -confidence),
                Some(_) => (2 + u8::from(!verdict.is_counted), confidence),
                None => (4 + u8::from(matches!(verdict.state, State::Waiting)), 0.0),
            }
        };
        rows.sort_by(|&a, &b| key(a).partial_cmp(&key(b)).unwrap_or(Ordering::Equal));
    }

    /// Empty cells go last either way.
    pub fn order_by(&self, rows: &mut [usize], column: &Column, is_falling: bool) {
        let key = |&row: &usize| (self.number(row, column), natural(&self.text(row, column)), row);
        let mut keys: Vec<_> = rows.iter().map(key).collect();
        keys.sort_by(|a, b| {
            let order = (a.0, &a.1).partial_cmp(&(b.0, &b.1)).unwrap_or(Ordering::Equal);
            a.1.is_empty().cmp(&b.1.is_empty()).then(if is_falling { order.reverse() } else { order })
        });
        rows.iter_mut().zip(keys).for_each(|(row, key)| *row = key.2);
    }

    /// As CSV that is safe in a spreadsheet, or as JSON if the name says so.
    pub fn write(&self, path: &Path, rows: &[usize]) -> Result<()> {
        let mut columns = self.columns();
        columns.retain(|(_, column)| !matches!(column, Column::Own(_)));
        if path.extension().is_some_and(|end| end.eq_ignore_ascii_case("json")) {
            let value = |row, column| {
                self.number(row, column).map_or_else(
                    || serde_json::json!(Some(self.text(row, column)).filter(|text| !text.is_empty())),
                    Into::into,
                )
            };
            let object = |&row: &usize| {
                columns
                    .iter()
                    .map(|(name, column)| (name.clone(), value(row, column)))
                    .collect::<serde_json::Map<_, _>>()
            };
            return crate::base::write_json(path, &rows.iter().map(object).collect::<Vec<_>>());
        }
        let cell = |row, column| {
            self.number(row, column).map_or_else(|| text_cell(&self.text(row, column)), |value| value.to_string())
        };
        let lines = rows.iter().map(|&row| columns.iter().map(|(_, column)| cell(row, column)).collect::<Vec<_>>());
        write_table(path, std::iter::once(columns.iter().map(|(name, _)| text_cell(name)).collect()).chain(lines))
    }
}
