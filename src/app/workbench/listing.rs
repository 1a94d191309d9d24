//! The rows and the plots on show. They are made in a job, so that no frame's time grows with the cohort.

use std::sync::Arc;

use super::desk::Wishes;
use crate::evaluate::{Column, Notes, Review, Sheet};
use crate::report::{Chart, evaluation};

pub struct Listing {
    pub review: Arc<Review>,
    pub wishes: Wishes,
    pub rows: Vec<usize>,
    /// What is wrong with the search, if anything.
    pub fault: Option<String>,
    pub columns: Vec<(String, Column)>,
    /// ROC, calibration, the errors by MMSE, and the user's two columns.
    pub charts: [Chart; 4],
    /// For each of the cohort's rows.
    places: Vec<Option<usize>>,
}

impl Listing {
    pub(super) fn new(review: Arc<Review>, notes: &Notes, wishes: Wishes) -> Self {
        let (sheet, judge) = (Sheet { review: &review, notes }, wishes.judge);
        let (mut rows, fault) = sheet
            .matching(&wishes.filter)
            .map_or_else(|error| (Vec::new(), Some(error.to_string())), |rows| (rows, None));
        match &wishes.sort {
            Some((column, is_falling)) => sheet.order_by(&mut rows, column, *is_falling),
            None => sheet.order_by_error(&mut rows, judge),
        }
        let (columns, mut places) = (sheet.columns(), vec![None; review.study.cohort.members.len()]);
        rows.iter().enumerate().for_each(|(place, &row)| places[row] = Some(place));
        let axes = wishes
            .axes
            .each_ref()
            .map(|name| columns.iter().find(|(known, _)| known == name).unwrap_or(&columns[0]).clone());
        let counted: Vec<usize> = rows.iter().copied().filter(|&row| review.verdicts[judge][row].is_counted).collect();
        let charts = [
            evaluation::roc(&review, judge),
            evaluation::calibration(&review, judge),
            evaluation::errors_by_mmse(sheet, judge),
            evaluation::scatter(sheet, &counted, &axes),
        ];
        Self { review, wishes, rows, fault, columns, charts, places }
    }

    pub fn place_of(&self, row: usize) -> Option<usize> {
        self.places[row]
    }

    /// Who is listed, in a few words.
    pub fn title(&self) -> String {
        let cell = self.wishes.filter.cell.map(|[judge, truth, predicted]| {
            let names = &self.review.study.judges[judge].classes.names;
            format!("{} called {}", names[truth], names[predicted])
        });
        let parts: Vec<String> =
            cell.into_iter().chain([self.wishes.filter.query.trim().into()]).filter(|part| !part.is_empty()).collect();
        if parts.is_empty() { "Everyone".into() } else { parts.join(", ") }
    }
}
