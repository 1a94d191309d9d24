//! Writing what the Review tab shows to files.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use image::RgbImage;

use super::job::Job;
use super::studio::{Caption, Studio};
use super::{App, Layout, Plane, Switch, Tab};
use crate::base::{Progress, Result};
use crate::fail;
use crate::formats::write_scan;
use crate::report::{self, ScanReport};
use crate::simulate::Sample;

#[derive(Clone, Debug)]
pub enum Saved {
    Sample(Sample),
    Report {
        identifies: bool,
    },
    Still(Layout),
    /// A sweep through a plane's slices, or a turn of the brain.
    Animation(Option<Plane>),
    /// The whole window, and its pixels a point.
    Window(Arc<RgbImage>, f32),
}

impl Saved {
    /// It never has the scan's name in it.
    pub fn file_name(&self) -> String {
        match self {
            Self::Sample(sample) => sample.file_name(),
            Self::Report { .. } => "report.pdf".into(),
            Self::Still(layout) => format!("{}.png", layout.name()),
            Self::Animation(plane) => format!("{}.gif", plane.map_or(Layout::Brain, Layout::One).name()),
            Self::Window(..) => "sulcus.png".into(),
        }
    }
}

#[derive(Default)]
pub struct Saving {
    jobs: Vec<Job<PathBuf>>,
    /// What was last done, and when.
    done: Option<(String, Instant)>,
}

impl Saving {
    pub fn activity(&self) -> Option<(&'static str, f32)> {
        self.jobs.first().map(Job::stage)
    }

    pub fn say(&mut self, text: String) {
        self.done = Some((text, Instant::now()));
    }

    /// For a few seconds.
    pub fn news(&self) -> Option<&str> {
        self.done.as_ref().filter(|(_, since)| since.elapsed() < Duration::from_secs(4)).map(|(text, _)| text.as_str())
    }
}

impl Drop for Saving {
    fn drop(&mut self) {
        self.jobs.iter().for_each(Job::wait);
    }
}

type Work = Box<dyn FnOnce(&std::path::Path, &Progress) -> Result<()> + Send>;

impl App {
    /// Of whatever model's results the tab shows.
    fn caption(&self, tab: Tab) -> Caption {
        let (session, mut caption) = (self.session.as_ref().filter(|_| tab == Tab::Review), Caption::default());
        let sources: Vec<String> = match tab {
            Tab::Cohort => self.workbench.proposal.models.iter().map(|model| model.description.credit()).collect(),
            Tab::Train => self.trainer.setup.plans.iter().take(1).map(|plan| plan.description.credit()).collect(),
            Tab::Review => Vec::new(),
        };
        caption.source = sources.join(" ");
        if let Some((session, scored)) = session.and_then(|session| Some((session, session.scored.ready()?))) {
            let model = &scored.reading.model;
            (caption.headline, caption.source) = (scored.reading.headline(), model.description.credit());
            let heat = session.heat.ready().filter(|_| self.view.is_on(Switch::Heatmap));
            caption.legend =
                heat.map(|heat| (self.view.heat_tint(heat.is_signed), heat.scale, heat.heatmap.legend(model)));
        }
        if session.is_some_and(|session| session.overlay.as_ref().is_some_and(|own| own.laid.ready().is_some())) {
            caption.source += " An overlay that is not the model's is shown too.";
        }
        caption
    }

    pub fn can_report(&self) -> bool {
        self.session.as_ref().is_some_and(|session| session.findings.surveyed.ready().is_some())
    }

    fn report(&self, identifies: bool) -> Option<Work> {
        let (session, view) = (self.session.as_ref()?, &self.view);
        let (heat, survey) = (session.heat.ready()?, Arc::clone(&session.findings.surveyed.ready()?.survey));
        let (reading, heatmap) = (Arc::clone(&session.scored.ready()?.reading), Arc::clone(&heat.heatmap));
        let (scale, tint, convention, least_cluster_ml) =
            (heat.scale, view.heat_tint(heat.is_signed), view.convention, view.least_cluster_ml);
        Some(Box::new(move |path, _| {
            let (reading, heatmap, survey) = (&*reading, &*heatmap, &*survey);
            report::check_ending(path, "pdf")?;
            ScanReport { reading, heatmap, survey, scale, tint, convention, least_cluster_ml, identifies }
                .draw()
                .save(path)
        }))
    }

    fn work_for(&self, saved: Saved) -> Result<Work> {
        let studio = || {
            let Some(scene) = self.scene() else {
                fail!("there is no scan to draw");
            };
            Ok(Studio {
                layers: scene.layers,
                view: self.view.clone(),
                caption: self.caption(Tab::Review),
                lens: Arc::clone(&self.lens),
            })
        };
        Ok(match saved {
            Saved::Sample(sample) => Box::new(move |path, progress| write_scan(path, &sample.scan(progress)?)),
            Saved::Report { identifies } => {
                let Some(work) = self.report(identifies) else { fail!("a report needs a result and its heatmap") };
                work
            }
            Saved::Still(layout) => {
                let studio = studio()?;
                Box::new(move |path, _| studio.save_still(layout, path))
            }
            Saved::Animation(plane) => {
                let studio = studio()?;
                Box::new(move |path, progress| studio.save_animation(plane, path, progress))
            }
            Saved::Window(pixels, scale) => {
                let caption = Caption { legend: None, ..self.caption(self.tab) };
                Box::new(move |path, _| report::save_png(path, &caption.under(&pixels, scale)?))
            }
        })
    }

    /// On the caller's thread.
    pub fn save_now(&self, saved: Saved, path: &std::path::Path) -> Result<()> {
        self.work_for(saved)?(path, &Progress::default())
    }

    pub(super) fn save(&mut self, saved: Saved, path: PathBuf) {
        self.settle(self.work_for(saved), |app, work| {
            app.saving.jobs.push(app.jobs.start("Saving", move |progress| work(&path, progress).map(|()| path)));
        });
    }

    pub(super) fn poll_saving(&mut self) {
        while let Some(outcome) = self.saving.jobs.first_mut().and_then(Job::take) {
            self.saving.jobs.remove(0);
            self.settle(outcome, |app, path| {
                app.saving.say(format!("Saved {}", path.file_name().unwrap_or_default().display()))
            });
        }
    }
}
