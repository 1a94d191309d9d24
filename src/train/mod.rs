//! Training: from a [`Request`] to a [`Run`], its [`Plan`]s and a folder of models. `docs/training.md` is the manual.

mod checkpoint;
mod config;
mod dataset;
mod estimate;
mod fold;
mod learner;
mod loader;
mod models;
mod monitor;
mod overview;
mod plan;
mod presets;
mod records;
mod request;
mod results;
mod run;
mod settings;

pub use estimate::{Estimate, bytes_text, duration_text};
pub use monitor::{Monitor, Preview, Status};
pub use overview::Tally;
pub use plan::Plan;
pub use presets::{PRESETS, STUDIES};
pub use records::{StepRecord, Validation};
pub use request::{Request, Share};
pub use results::{Comparison, Summary};
pub use run::Run;
pub use settings::{Precision, Settings};

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

/// What a stream of random numbers is for.
#[derive(Clone, Copy)]
enum Draw {
    Order = 1,
    Augmentation,
    Dropout,
}

/// Every draw follows from the seed and a step's or an epoch's number, so a resumed run needs no generator's state.
fn random(seed: u64, draw: Draw, index: usize) -> ChaCha8Rng {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    random.set_stream(((draw as u64) << 56) | index as u64);
    random
}
