use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand, ValueEnum};

use super::options::{MapOptions, ShardOption, point};
use crate::anatomy::Recipe;
use crate::hardware::{Choice, Selection};
use crate::models::Variation;
use crate::models::library::Library;
use crate::pipeline::Choices;
use crate::report::{Drawing, Plane};
use crate::volume::{AxisOrder, Point};

/// Reads a T1 brain MRI with 3D networks for Alzheimer's disease, and shows why. Research use only.
///
/// With no command, the window opens.
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit status: 0 done, 1 failed, 2 wrong usage, 3 some scan was unreadable or withheld."
)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub window: Window,
    #[command(flatten)]
    pub global: Global,
}

#[derive(Args)]
pub struct Window {
    /// Scans, cohorts and models to open
    #[arg(value_name = "SCAN | COHORT | MODEL")]
    pub paths: Vec<PathBuf>,
    /// The model to score with
    #[arg(long)]
    pub model: Option<PathBuf>,
    /// Open on the sample scans
    #[arg(long, conflicts_with = "prepared")]
    pub demo: bool,
    /// The scans are already on the model's grid
    #[arg(long)]
    pub prepared: bool,
    #[command(flatten)]
    pub scan: ScanOptions,
    #[command(flatten)]
    pub view: super::view::ViewOptions,
}

#[derive(Args)]
#[command(next_help_heading = "Options of every command")]
pub struct Global {
    /// Print one JSON object a line, one for each input
    #[arg(long, global = true)]
    pub json: bool,
    /// Where the networks run; auto takes the best device that works
    #[arg(long, global = true, value_parser = device(), default_value = "auto")]
    pub device: Choice,
    /// Processor threads to use [default: all]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
    /// The seed of anything random [default: 0]
    #[arg(long, global = true, value_name = "N")]
    pub seed: Option<u64>,
}

fn device() -> impl TypedValueParser<Value = Choice> {
    let named = |name: String| Choice::ALL.into_iter().find(|choice| choice.name() == name).unwrap_or_default();
    PossibleValuesParser::new(Choice::ALL.map(Choice::name)).map(named)
}

impl Global {
    /// Says why, if it is not the best one.
    pub fn select_device(&self) -> crate::base::Result<Selection> {
        self.device.select().inspect(|selection| selection.notes.iter().for_each(|note| eprintln!("warning: {note}")))
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// Print each scan's size, position, values and warnings
    Info {
        #[command(flatten)]
        scans: Scans,
        /// Also the fingerprint of the voxels, which a report carries
        #[arg(long)]
        fingerprint: bool,
    },
    /// List the series in a DICOM folder, disc or zip, the best for scoring first
    Series { scan: PathBuf },
    /// Write a scan as NIfTI, with the same voxels at the same positions
    Convert(Convert),
    /// Write each scan's network input, brain mask and atlas labels
    Prepare(Prepare),
    /// Score scans with a model
    Classify(Classify),
    /// Write a map of what each scan's result rests on
    Explain(Explain),
    /// Draw a layer's strongest feature maps for each scan
    Features(Features),
    /// Write a scan's result, key slices and regions as one page of PDF
    Report(Box<super::pictures::Report>),
    /// Draw a scan's panes with its heatmap as PNG, or a sweep or a turn as GIF
    Image(Box<super::pictures::Image>),
    /// Write a BIDS folder of heads with simulated atrophy, and its true maps
    Simulate(Box<super::simulate::Simulate>),
    /// Train a network on a cohort
    Train(Box<super::train::Train>),
    /// Score a cohort with a model, and write its predictions, figures and plots
    Evaluate(Box<super::evaluate::Evaluate>),
    /// Work out the figures of a table of predictions
    Metrics(super::evaluate::Metrics),
    /// Average the maps of an evaluation's subjects in MNI space, or subtract one group's from another's
    Group(super::evaluate::Group),
    /// The catalogue of models; making, converting and inspecting model files
    #[command(subcommand)]
    Models(Models),
    /// Test each device against the CPU, and time the networks on it
    Devices(super::devices::Devices),
    /// Print a script that completes commands in a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub struct ScanOptions {
    /// Which DICOM series to read, as `sulcus series` numbers them
    #[arg(long, value_name = "N")]
    series: Option<NonZeroUsize>,
    /// Which volume of a 4D file to use, from 1
    #[arg(long, value_name = "N")]
    volume: Option<NonZeroUsize>,
    /// Where each voxel index points, such as LAS, for files that do not say
    #[arg(long, value_name = "LETTERS")]
    orientation: Option<AxisOrder>,
}

impl ScanOptions {
    pub fn choices(&self, prepared: bool) -> Choices {
        let from_zero = |number: Option<NonZeroUsize>| number.map(|number| number.get() - 1);
        Choices {
            series: from_zero(self.series),
            volume: from_zero(self.volume),
            orientation: self.orientation,
            prepared,
        }
    }
}

#[derive(Args)]
pub struct Scans {
    /// NIfTI, Analyze or MGH files; DICOM files, folders or zips
    #[arg(required = true, value_name = "SCAN")]
    pub paths: Vec<PathBuf>,
    #[command(flatten)]
    pub options: ScanOptions,
}

#[derive(Args)]
pub struct Convert {
    pub scan: PathBuf,
    /// A name that ends in .nii or .nii.gz
    pub out: PathBuf,
    #[command(flatten)]
    pub options: ScanOptions,
}

fn recipe() -> impl TypedValueParser<Value = Recipe> {
    PossibleValuesParser::new(Recipe::NAMES).try_map(|name| Recipe::named(&name).ok_or("no such recipe"))
}

#[derive(Args)]
pub struct Prepare {
    #[command(flatten)]
    pub scans: Scans,
    /// The folder to write to
    #[arg(long, value_name = "DIR")]
    pub out: PathBuf,
    /// The grid and the steps of the input
    #[arg(long, default_value = "liu", value_parser = recipe())]
    pub recipe: Recipe,
    /// The scans are already on the recipe's grid
    #[arg(long)]
    pub prepared: bool,
    #[command(flatten)]
    pub shard: ShardOption,
}

#[derive(Args)]
pub struct Scoring {
    #[command(flatten)]
    pub scans: Scans,
    /// A name from `models list`, a model file, a run folder, a checkpoint in Liu's layout, or the folder of Qiu's
    /// weights [default: qiu2022 if it is installed, else atrophy-cnn]
    #[arg(long, default_value_os_t = Library::usual().default_model(), hide_default_value = true)]
    pub model: PathBuf,
    /// The person's age, for models that use it
    #[arg(long, value_name = "YEARS", allow_negative_numbers = true)]
    pub age: Option<f64>,
    /// The scans are already on the recipe's grid: only scale and crop them
    #[arg(long)]
    pub prepared: bool,
    #[command(flatten)]
    pub shard: ShardOption,
}

#[derive(Args)]
pub struct Classify {
    #[command(flatten)]
    pub scoring: Scoring,
    /// Also write the results as a table
    #[arg(long, value_name = "FILE")]
    pub csv: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum MapSpace {
    /// On the scan's own grid
    Scan,
    /// At the map's own resolution, in MNI space
    Layer,
}

#[derive(Args)]
pub struct Explain {
    #[command(flatten)]
    pub scoring: Scoring,
    /// The folder to write to
    #[arg(long, value_name = "DIR")]
    pub out: PathBuf,
    #[command(flatten)]
    pub map: MapOptions,
    /// Where attention looks from, in the scan's millimetres [default: the left hippocampus]
    #[arg(long, value_name = "X,Y,Z", value_parser = point, allow_hyphen_values = true)]
    pub at: Option<Point>,
    #[arg(long, value_enum, default_value_t = MapSpace::Scan)]
    pub space: MapSpace,
}

#[derive(Args)]
pub struct Features {
    #[command(flatten)]
    pub scoring: Scoring,
    /// The folder to write to
    #[arg(long, value_name = "DIR")]
    pub out: PathBuf,
    /// `sulcus models show` lists them [default: that of the model's map]
    #[arg(long, value_name = "NAME")]
    pub layer: Option<String>,
    #[arg(long, value_enum, default_value_t = Plane::Axial)]
    pub plane: Plane,
    /// A point of the slice, in the scan's millimetres [default: the left hippocampus]
    #[arg(long, value_name = "X,Y,Z", value_parser = point, allow_hyphen_values = true)]
    pub at: Option<Point>,
    #[arg(long, default_value = "png", value_parser = Drawing::EXTENSIONS)]
    pub format: String,
}

/// Each is named as in a config's `network` table.
#[derive(Args, serde::Serialize)]
#[command(next_help_heading = "Network")]
pub struct NetworkOptions {
    /// [default: the paper's]
    #[arg(long, value_name = "N")]
    width: Option<u32>,
    /// [default: instance for the wide CNN, else batch]
    #[arg(long, value_parser = ["instance", "batch"])]
    norm: Option<String>,
    /// The wide CNN's first kernel: 1, 3 at stride 2, or 7 at stride 4
    #[arg(long, value_name = "SIZE")]
    first_kernel: Option<u32>,
    /// More blocks after the wide CNN's four
    #[arg(long, value_name = "N")]
    added_blocks: Option<u32>,
    /// How the wide CNN takes the age
    #[arg(long = "age-encoding", value_name = "KIND", value_parser = ["off", "sinusoid", "concatenated"])]
    age: Option<String>,
    /// A ResNet's first layers
    #[arg(long, value_parser = ["k7", "k3", "k1-k3", "zhang"])]
    stem: Option<String>,
    /// The stages of a ResAttNet that attend [default: 3,4]
    #[arg(long, value_name = "STAGES", value_delimiter = ',')]
    attends: Option<Vec<u32>>,
}

impl NetworkOptions {
    /// Those that were given.
    pub fn table(&self) -> toml::Table {
        toml::Table::try_from(self).unwrap_or_default()
    }
}

#[derive(Subcommand)]
pub enum Models {
    /// List the catalogue: the built-in models, the published ones, and your own
    List,
    /// Download a published model from its authors, and check it
    Get {
        name: String,
        /// Another address that has the same files
        #[arg(long, value_name = "URL", default_value = crate::catalogue::QIU_SOURCE, hide_default_value = true)]
        mirror: String,
    },
    /// Copy any model into the catalogue, so that its name finds it
    Import {
        model: PathBuf,
        /// [default: the model's own]
        #[arg(long)]
        name: Option<String>,
    },
    /// Delete an installed model from the catalogue
    Remove { name: String },
    /// Write an untrained model, for timing and as a control for explanations
    Init {
        #[arg(long, value_parser = Variation::NAMES)]
        arch: String,
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
        #[command(flatten)]
        network: NetworkOptions,
    },
    /// Write any model as a Sulcus model file, with the scale of its maps
    Convert {
        model: PathBuf,
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
        /// Store the weights in 16 bits
        #[arg(long)]
        half: bool,
        /// Multiply a wide CNN's head into one small matrix
        #[arg(long)]
        fold: bool,
    },
    /// Print what a model is, what it was trained on and how it scored
    Show { model: PathBuf },
}
