//! A plan in words and tables, for the window and the terminal.

use super::Plan;
use super::estimate::{Estimate, bytes_text, duration_text};
use crate::cohort::{Member, Part, omission_lines, people};
use crate::evaluate::Demographics;

/// Who is in one set.
pub struct Tally {
    pub set: String,
    /// Of each class.
    pub scans: Vec<usize>,
    pub who: Demographics,
}

impl Tally {
    fn of(set: &str, members: &[&Member], classes: usize) -> Self {
        let who = Demographics::of(members);
        Self {
            set: set.into(),
            scans: (0..classes).map(|class| members.iter().filter(|member| member.class == class).count()).collect(),
            who,
        }
    }

    /// The titles of [`Self::cells`].
    pub fn header(classes: &[String]) -> Vec<String> {
        let scans = classes.iter().map(|class| format!("{class} scans"));
        ["Set".into(), "Subjects".into()].into_iter().chain(scans).chain(["Age".into(), "Female".into()]).collect()
    }

    pub fn cells(&self) -> Vec<String> {
        let counts = std::iter::once(&self.who.subjects).chain(&self.scans).map(usize::to_string);
        std::iter::once(self.set.clone()).chain(counts).chain([self.who.age.cell(), self.who.female_cell()]).collect()
    }
}

impl Plan {
    /// The sets of the first fold, and the external ones.
    pub fn tallies(&self) -> Vec<Tally> {
        let own = Part::ALL.map(|part| (part.name(), self.members(0, part).collect::<Vec<_>>()));
        let external = self.externals.iter().map(|(name, cohort)| (name.as_str(), cohort.members.iter().collect()));
        let sets = own.into_iter().chain(external).filter(|(_, members)| !members.is_empty());
        sets.map(|(set, members)| Tally::of(set, &members, self.cohort.classes.len())).collect()
    }

    pub fn split_text(&self) -> String {
        let whose = if self.split.is_given { "as given" } else { "alike in class, age and sex" };
        match self.split.folds.len() {
            1 => format!("Split by subject, {whose}"),
            folds => format!("{folds} folds by subject, {whose}; the first"),
        }
    }

    /// What was matched and what was not, for a terminal.
    pub fn cohort_report(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for (_, cohort) in self.cohorts() {
            let (scans, subjects) = (cohort.members.len(), people(&cohort.members));
            lines.push(format!(
                "{}: {scans} scans of {subjects} subjects, read as {}",
                cohort.path.display(),
                cohort.layout.title()
            ));
            let roles = cohort.roles.iter().map(|(role, column)| format!("{} from {column}", role.name()));
            let labels = cohort
                .labels
                .iter()
                .map(|(label, class)| format!("{label} → {}", if class.is_empty() { "none used" } else { class }));
            for (title, items) in [("Columns", roles.collect::<Vec<_>>()), ("Labels", labels.collect())] {
                lines.extend((!items.is_empty()).then(|| format!("  {title}: {}", items.join(", "))));
            }
            lines.extend(omission_lines(&cohort.omissions).map(|line| format!("  {line}")));
            lines.extend(cohort.notes.iter().map(|note| format!("  {note}")));
        }
        lines.push(format!("{}:", self.split_text()));
        let rows = std::iter::once(Tally::header(&self.cohort.classes))
            .chain(self.tallies().iter().map(Tally::cells))
            .collect::<Vec<_>>();
        lines.extend(crate::base::aligned(&rows).into_iter().map(|line| format!("  {line}")));
        lines
    }

    pub fn cost_report(&self) -> String {
        let Estimate { memory, training_seconds, preparing_seconds, cache_bytes, model_bytes, .. } = self.estimate;
        format!(
            "{}: about {} to prepare the scans and {} to train on {}, with {} of memory and {} of disk.",
            self.description.architecture.title(),
            duration_text(preparing_seconds),
            duration_text(training_seconds),
            if self.device.is_gpu() { self.device.title() } else { "the CPU".into() },
            bytes_text(memory),
            bytes_text(cache_bytes + model_bytes)
        )
    }
}
