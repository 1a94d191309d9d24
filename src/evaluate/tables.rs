//! Figures as rows of text, for the terminal, the window and the report.

use super::figures::Group;
use super::{Estimate, Figures, Metrics, OVERLAP_UNKNOWN, Spread};

impl Figures {
    /// A header, and a row for each figure.
    pub fn table(&self) -> Vec<Vec<String>> {
        let by_fold: Vec<_> = self.folds.iter().map(Metrics::titled).collect();
        let pairs = self.pair_auc.iter().map(|(pair, auc)| (format!("AUC, {pair}"), *auc));
        let row = |(at, (title, estimate)): (usize, (String, Estimate))| {
            let values: Option<Vec<f64>> = by_fold.iter().map(|fold| fold.get(at)?.1.value).collect();
            let spread = (!by_fold.is_empty())
                .then(|| values.and_then(|values| Spread::of(values).text(2)).unwrap_or("–".into()));
            [title, estimate.to_string()]
                .into_iter()
                .chain(spread)
                .chain(self.is_overlap_unknown().then(|| OVERLAP_UNKNOWN.into()))
                .collect()
        };
        let header = ["".into(), "Value (95% interval)".into()].into_iter();
        let header = header
            .chain((!by_fold.is_empty()).then(|| format!("{} folds, mean ± SD", by_fold.len())))
            .chain(self.is_overlap_unknown().then(String::new));
        std::iter::once(header.collect())
            .chain(self.metrics.titled().into_iter().chain(pairs).enumerate().map(row))
            .collect()
    }

    pub fn demographics_table(&self) -> Vec<Vec<String>> {
        let header = ["Split", "Class", "Subjects", "Scans", "Unscored", "Age", "Female", "MMSE", "Education"];
        let row = |Group { split, class, who, unscored }: &Group| {
            let counts = [who.subjects, who.scans, *unscored].map(|count| count.to_string());
            [
                vec![split.clone(), class.clone()],
                counts.into(),
                vec![who.age.cell(), who.female_cell(), who.mmse.cell(), who.education.cell()],
            ]
            .concat()
        };
        std::iter::once(header.map(String::from).to_vec()).chain(self.demographics.iter().map(row)).collect()
    }
}

impl Metrics {
    /// A header, and a row for each true class.
    pub fn confusion_table(&self) -> Vec<Vec<String>> {
        let header = std::iter::once("True \\ predicted".into()).chain(self.classes.iter().cloned()).collect();
        let row = |(class, cells): (&String, &Vec<usize>)| {
            std::iter::once(class.clone()).chain(cells.iter().map(usize::to_string)).collect()
        };
        std::iter::once(header).chain(self.classes.iter().zip(&self.confusion).map(row)).collect()
    }
}
