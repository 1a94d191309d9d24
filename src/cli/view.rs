//! The options that say how a scan is shown. The window writes them in `app/recall.rs`.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum};

use super::options::{method, numbers, point};
use crate::anatomy::template;
use crate::app::{Camera, Command, Convention, Frame, Layout, Levels, Plane, Switch};
use crate::explain::Method;
use crate::report::{Ramp, Turn};
use crate::volume::{Point, Vector};

fn layout() -> impl TypedValueParser<Value = Layout> {
    let named =
        |name: String| Layout::NAMED.into_iter().find(|(own, _)| *own == name).map_or(Layout::All, |(_, own)| own);
    PossibleValuesParser::new(Layout::NAMED.map(|(name, _)| name)).map(named)
}

fn within(range: std::ops::RangeInclusive<f32>) -> impl Fn(&str) -> Result<f32, String> + Clone {
    move |text| {
        text.parse().ok().filter(|value| range.contains(value)).ok_or(format!(
            "it must be from {} to {}",
            range.start(),
            range.end()
        ))
    }
}

fn in_plane<const N: usize>(text: &str) -> Result<(Plane, [f64; N]), String> {
    let (plane, rest) = text.split_once(':').ok_or("begin with axial:, coronal: or sagittal:")?;
    Ok((Plane::from_str(plane, true)?, numbers(rest)?))
}

fn levels(text: &str) -> Result<Levels, String> {
    let [black, white] = numbers(text)?.map(|level| level as f32);
    (black < white).then_some(Levels { black, white }).ok_or("black must be less than white".into())
}

fn region(text: &str) -> Result<u8, &'static str> {
    let is_meant = |label: &u8| {
        template::region_name(*label).is_some_and(|name| name.eq_ignore_ascii_case(text) || text.parse() == Ok(*label))
    };
    (1..=u8::MAX).find(is_meant).ok_or("give CerebrA's number, or a name such as \"Left hippocampus\"")
}

/// Those that bear on a report too.
#[derive(Args, Default, PartialEq)]
pub struct HeatOptions {
    /// The person's age, for models that use it
    #[arg(long, value_name = "YEARS", allow_negative_numbers = true)]
    pub age: Option<f64>,
    /// [default: the model's own]
    #[arg(long, value_parser = method())]
    pub method: Option<Method>,
    /// The class that the map is of [default: the disease]
    #[arg(long, value_name = "NAME")]
    pub class: Option<String>,
    /// The layer for gradcam, hirescam or attention
    #[arg(long, value_name = "NAME")]
    pub layer: Option<String>,
    /// Where the heatmap begins, on its scale [default: 20]
    #[arg(long, value_name = "PERCENT", value_parser = within(0.0..=100.0))]
    threshold: Option<f32>,
    /// [default: 60]
    #[arg(long, value_name = "PERCENT", value_parser = within(0.0..=100.0))]
    opacity: Option<f32>,
    #[arg(long, value_enum)]
    colours: Option<Ramp>,
    /// The smallest cluster that is listed [default: 0.2]
    #[arg(long, value_name = "ML", value_parser = within(0.0..=1000.0))]
    min_cluster: Option<f32>,
    /// [default: radiological]
    #[arg(long, value_enum)]
    convention: Option<Convention>,
}

impl HeatOptions {
    pub fn commands(&self) -> Vec<Command> {
        let chooses = self.method.is_some() || self.class.is_some() || self.layer.is_some();
        let commands = [
            self.age.map(|years| Command::SetAge(Some(years))),
            chooses.then(|| Command::ChooseMap(self.method, self.class.clone(), self.layer.clone())),
            self.threshold.map(|percent| Command::SetThreshold(percent / 100.0)),
            self.opacity.map(|percent| Command::SetOpacity(percent / 100.0)),
            self.colours.map(Command::SetRamp),
            self.min_cluster.map(Command::SetLeastCluster),
            self.convention.map(Command::SetConvention),
        ];
        commands.into_iter().flatten().collect()
    }
}

#[derive(Args, Default, PartialEq)]
#[command(next_help_heading = "The view")]
pub struct ViewOptions {
    #[command(flatten)]
    pub heat: HeatOptions,
    /// Show only the brain; in the window, also no names, IDs or paths
    #[arg(long)]
    pub present: bool,
    #[arg(long, value_enum)]
    view: Option<Frame>,
    /// What fills the picture or the window
    #[arg(long, value_parser = layout())]
    pub pane: Option<Layout>,
    /// The crosshair, in the scan's millimetres
    #[arg(long, value_name = "X,Y,Z", value_parser = point, allow_hyphen_values = true)]
    at: Option<Point>,
    /// The straightened coronal slice through the hippocampi
    #[arg(long, conflicts_with_all = ["view", "at"])]
    hippocampi: bool,
    /// What is on; the rest is off [default: heatmap,crosshair,smooth,cut]
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = switch())]
    show: Option<Vec<String>>,
    /// The values shown as black and as white
    #[arg(long, value_name = "BLACK,WHITE", value_parser = levels, allow_hyphen_values = true)]
    levels: Option<Levels>,
    /// The brain, from so many degrees round to the left and up
    #[arg(long, value_name = "ROUND,UP,ZOOM", value_parser = numbers::<3>, allow_hyphen_values = true)]
    turn: Option<[f64; 3]>,
    /// Between a lightbox's slices [default: they span the brain]
    #[arg(long, value_name = "MM", value_parser = within(0.1..=50.0))]
    lightbox_step: Option<f32>,
    /// The atlas region to outline, by its number or name
    #[arg(long, value_parser = region)]
    region: Option<u8>,
    /// A pane's zoom, and its pan in millimetres
    #[arg(long, value_name = "PLANE:ZOOM,X,Y,Z", value_parser = in_plane::<4>)]
    camera: Vec<(Plane, [f64; 4])>,
    /// A ruler between two points of the view
    #[arg(long, value_name = "PLANE:X,Y,Z,X,Y,Z", value_parser = in_plane::<6>)]
    ruler: Vec<(Plane, [f64; 6])>,
    /// A volume to lay over the scan
    #[arg(long, value_name = "FILE")]
    overlay: Option<PathBuf>,
    /// It is in MNI space, and not the scan's
    #[arg(long, requires = "overlay")]
    overlay_in_mni: bool,
    /// Its threshold and its opacity, in percent
    #[arg(long, value_name = "FROM,STRENGTH", value_parser = numbers::<2>, requires = "overlay")]
    overlay_levels: Option<[f64; 2]>,
}

fn switch() -> PossibleValuesParser {
    PossibleValuesParser::new(
        Switch::value_variants().iter().filter_map(Switch::to_possible_value).chain(["none".into()]),
    )
}

impl ViewOptions {
    /// In an order in which none undoes another.
    pub fn commands(&self) -> Vec<Command> {
        let placing = [
            self.overlay.clone().map(|path| Command::SetOverlay(Some((path, self.overlay_in_mni)))),
            self.overlay_levels.map(|percent| Command::SetOverlayLevels(percent.map(|own| own as f32 / 100.0))),
            self.view.map(Command::SetFrame),
            self.hippocampi.then_some(Command::ShowHippocampi),
            self.at.map(Command::GoTo),
            self.pane.map(Command::SetLayout),
            self.levels.map(Command::SetLevels),
            self.turn.map(|[round, up, zoom]| Command::SetTurn(Turn { round, up, zoom })),
            self.lightbox_step.map(|mm| Command::SetLightboxStep(Some(mm.into()))),
            self.region.map(|label| Command::OutlineRegion(Some(label))),
        ];
        let cameras = self
            .camera
            .iter()
            .map(|&(plane, [zoom, x, y, z])| Command::SetCamera(plane, Camera { zoom, pan: Vector::new(x, y, z) }));
        let rulers = self
            .ruler
            .iter()
            .map(|(plane, ends)| Command::Measure(*plane, [0, 3].map(|at| Point::from_slice(&ends[at..at + 3]))));
        let switches = self.show.iter().flat_map(|names| {
            let is_named = |switch: &Switch| names.iter().any(|name| Switch::from_str(name, false) == Ok(*switch));
            Switch::value_variants().iter().map(move |switch| Command::Switch(*switch, is_named(switch)))
        });
        self.heat
            .commands()
            .into_iter()
            .chain(placing.into_iter().flatten())
            .chain(cameras)
            .chain(rulers)
            .chain(switches)
            .collect()
    }
}
