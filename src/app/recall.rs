//! A view as a command line, and the commands that bring one back.

use std::collections::VecDeque;
use std::path::Path;

use clap::ValueEnum;

use super::{App, Camera, Command, Layout, Plane, Scene, Switch, View};
use crate::explain::Request;
use crate::simulate::Sample;

fn name(value: &impl ValueEnum) -> String {
    value.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
}

fn numbers(values: impl IntoIterator<Item = f64>) -> String {
    values.into_iter().map(|value| ((value * 1e3).round() / 1e3 + 0.0).to_string()).collect::<Vec<_>>().join(",")
}

/// So that it holds from any folder. What is no file, such as a sample or a built-in model, stays as it is.
fn whole(path: &Path) -> String {
    let absolute = std::path::absolute(path).ok().filter(|_| path.exists() && Sample::of(path).is_none());
    absolute.as_deref().unwrap_or(path).to_string_lossy().into()
}

/// Those that are remembered between launches are always given, and the others where they are not the usual ones.
fn view_options(view: &View, scene: &Scene) -> Vec<(&'static str, Option<String>)> {
    let (usual, levels) = (View::default(), view.levels(scene));
    let shown: Vec<_> = Switch::value_variants().iter().filter(|switch| view.is_on(**switch)).map(name).collect();
    let mut options = vec![
        ("view", (view.frame != usual.frame).then(|| name(&view.frame))),
        ("pane", (view.layout != usual.layout).then(|| view.layout.name().into())),
        ("at", Some(numbers(scene.world_from_frame.apply(&view.crosshair).iter().copied()))),
        ("convention", Some(name(&view.convention))),
        ("show", Some(if shown.is_empty() { "none".into() } else { shown.join(",") })),
        ("colours", Some(name(&view.tint.ramp))),
        ("threshold", Some(numbers([100.0 * f64::from(view.tint.threshold)]))),
        ("opacity", Some(numbers([100.0 * f64::from(view.tint.opacity)]))),
        ("min-cluster", Some(view.least_cluster_ml.to_string())),
        ("levels", view.has_own_levels().then(|| format!("{},{}", levels.black, levels.white))),
        ("turn", (view.turn != usual.turn).then(|| numbers([view.turn.round, view.turn.up, view.turn.zoom]))),
        (
            "lightbox-step",
            view.lightbox_step.filter(|_| matches!(view.layout, Layout::Lightbox(_))).map(|mm| mm.to_string()),
        ),
        ("region", view.region.map(|label| label.to_string())),
    ];
    for (plane, Camera { zoom, pan }) in
        Plane::ALL.into_iter().zip(view.cameras).filter(|(_, own)| *own != Camera::default())
    {
        options.push(("camera", Some(format!("{}:{}", name(&plane), numbers([zoom, pan.x, pan.y, pan.z])))));
    }
    for ruler in view.rulers.iter().filter(|ruler| ruler.frame == view.frame) {
        let ends = numbers(ruler.ends.iter().flat_map(|end| end.iter().copied()));
        options.push(("ruler", Some(format!("{}:{ends}", name(&ruler.plane)))));
    }
    options
}

impl App {
    /// For a POSIX shell, in which each of the user's words stays one word.
    pub fn command_line(&self) -> Option<String> {
        let session = self.session.as_ref()?;
        let (choices, overlay, tint) = (session.case.choices, session.overlay.as_ref(), self.view.overlay_tint);
        let from_one = |index: Option<usize>| index.map(|index| (index + 1).to_string());
        let map = self
            .request
            .as_ref()
            .filter(|own| self.model.as_ref().is_some_and(|model| Request::default_for(model) != **own));
        let options = [
            ("model", self.model_path().map(whole)),
            ("series", from_one(choices.series)),
            ("volume", from_one(choices.volume)),
            ("orientation", choices.orientation.map(|order| order.to_string())),
            ("age", session.age.map(|years| years.to_string())),
            ("method", map.map(|map| map.method.name().into())),
            ("class", map.map(|map| map.class.clone())),
            ("layer", map.filter(|map| map.method.uses_layer()).map(|map| map.layer.clone())),
            ("overlay", overlay.map(|own| whole(&own.path))),
            (
                "overlay-levels",
                overlay.map(|_| numbers([tint.threshold, tint.opacity].map(|share| 100.0 * f64::from(share)))),
            ),
        ];
        let options = options.into_iter().chain(view_options(&self.view, &Scene::new(session, self.view.frame)?));
        let flags = [
            ("--prepared", choices.prepared),
            ("--overlay-in-mni", overlay.is_some_and(|own| own.is_in_mni)),
            ("--present", self.is_presenting()),
        ];
        let mut words = vec!["sulcus".into(), whole(&session.case.scan.path)];
        words.extend(flags.into_iter().filter(|(_, holds)| *holds).map(|(flag, _)| flag.to_owned()));
        for (option, value) in options {
            // A value that could be taken for an option is joined to its own.
            match value {
                Some(value) if value.starts_with('-') && option != "at" && option != "levels" => {
                    words.push(format!("--{option}={value}"))
                }
                Some(value) => words.extend([format!("--{option}"), value]),
                None => {}
            }
        }
        shlex::try_join(words.iter().map(String::as_str)).ok()
    }

    /// Applies the commands of a command line, each as soon as what it needs is there. They are not remembered.
    pub(super) fn recall(&mut self) {
        while let Some((session, command)) = self.session.as_ref().zip(self.recalled.front()) {
            let is_opening = self.reading.is_some() || !self.sorting.is_empty() || self.loading.is_some();
            let lacks = match command {
                Command::SetFrame(frame) => Scene::new(session, *frame).is_none(),
                Command::ShowHippocampi => session.mni().is_none(),
                _ => false,
            };
            if is_opening || (lacks && self.work().is_some()) {
                return;
            }
            if lacks {
                // The rest would be places in a frame that there is not.
                self.recalled = VecDeque::new();
                return self
                    .errors
                    .push("The view that was asked for cannot be shown, since the scan has no such result.".into());
            }
            self.recalled.pop_front().into_iter().for_each(|command| self.act(command));
            // So that the jobs which the next command waits for have begun.
            self.advance_session();
        }
    }
}
