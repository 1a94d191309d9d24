//! Who some scans are of.

use serde::Serialize;

use crate::cohort::{Member, people};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Spread {
    pub mean: Option<f64>,
    /// That of a sample, so it needs two values.
    pub sd: Option<f64>,
}

impl Spread {
    pub fn of(values: Vec<f64>) -> Self {
        let count = values.len() as f64;
        let mean = values.iter().sum::<f64>() / count;
        let squares = values.iter().map(|value| (value - mean).powi(2)).sum::<f64>();
        Self { mean: (count > 0.0).then_some(mean), sd: (count > 1.0).then(|| (squares / (count - 1.0)).sqrt()) }
    }

    pub fn text(self, decimals: usize) -> Option<String> {
        let spread = self.sd.map(|sd| format!(" ± {sd:.decimals$}")).unwrap_or_default();
        self.mean.map(|mean| format!("{mean:.decimals$}{spread}"))
    }

    pub fn cell(self) -> String {
        self.text(1).unwrap_or("–".into())
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Demographics {
    pub subjects: usize,
    pub scans: usize,
    /// These three are over scans.
    pub age: Spread,
    pub mmse: Spread,
    pub education: Spread,
    /// These two are subjects.
    pub female: usize,
    pub male: usize,
}

impl Demographics {
    pub fn of(members: &[&Member]) -> Self {
        let spread =
            |value: fn(&Member) -> Option<f64>| Spread::of(members.iter().filter_map(|member| value(member)).collect());
        let [female, male] = ["F", "M"].map(|sex| people(members.iter().copied().filter(|member| member.sex == sex)));
        Self {
            subjects: people(members.iter().copied()),
            scans: members.len(),
            age: spread(|member| member.age),
            mmse: spread(Member::mmse),
            education: spread(Member::education),
            female,
            male,
        }
    }

    pub fn female_cell(&self) -> String {
        match self.female + self.male {
            0 => "–".into(),
            known => format!("{:.0}%", 100.0 * self.female as f64 / known as f64),
        }
    }
}
