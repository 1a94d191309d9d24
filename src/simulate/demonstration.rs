//! The small cohorts that the window offers.

use std::path::PathBuf;

use super::{Grade, Origin, Simulation};
use crate::anatomy::Recipe;
use crate::base::{InFile, Progress, Result, digest};

/// The folder of the Train tab's, in the user's cache, where it is made once for each recipe. It is of the embedded heads alone.
pub fn demonstration(recipe: &Recipe, progress: &Progress) -> Result<PathBuf> {
    // Heads that are much alike, and far apart in severity, so that a few dozen are enough to learn from.
    let (grades, recipe) = (vec![Grade::None, Grade::Marked], Some(recipe.clone()));
    let simulation = Simulation { grades, recipe, age: Some(60.0), variety: 0.3, ..Simulation::new(48) };
    cached(&simulation, progress)
}

/// The one that the Cohort tab offers: raw heads of every class, from an anatomy that no built-in model was trained on.
pub fn cohort_to_review(progress: &Progress) -> Result<PathBuf> {
    cached(&Simulation { origins: vec![Origin::Colin27], seed: 7, ..Simulation::new(18) }, progress)
}

fn cached(simulation: &Simulation, progress: &Progress) -> Result<PathBuf> {
    let key = digest(format!("{} {simulation:?}", env!("CARGO_PKG_VERSION")));
    let cache = dirs::cache_dir().unwrap_or_else(std::env::temp_dir).join("sulcus");
    let folder = cache.join(format!("simulated-{key}"));
    if !folder.is_dir() {
        let draft = std::fs::create_dir_all(&cache).and_then(|()| tempfile::tempdir_in(&cache)).in_file(&cache)?;
        simulation.write(draft.path(), progress)?;
        // Another window may have made it meanwhile.
        std::fs::rename(draft.path(), &folder)
            .or_else(|error| if folder.is_dir() { Ok(()) } else { Err(error) })
            .in_file(&folder)?;
    }
    Ok(folder)
}
