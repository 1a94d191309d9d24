//! The small cohort that the Train tab offers.

use std::path::PathBuf;

use sha2::{Digest, Sha256};

use super::{Grade, Simulation};
use crate::anatomy::Recipe;
use crate::base::{InFile, Progress, Result};

/// Its folder, in the user's cache, where it is made once for each recipe. It is of the embedded heads alone.
pub fn demonstration(recipe: &Recipe, progress: &Progress) -> Result<PathBuf> {
    // Heads that are much alike, and far apart in severity, so that a few dozen are enough to learn from.
    let (grades, recipe) = (vec![Grade::None, Grade::Marked], Some(recipe.clone()));
    let simulation = Simulation { grades, recipe, age: Some(60.0), variety: 0.3, ..Simulation::new(48) };
    let key = Sha256::digest(format!("{} {simulation:?}", env!("CARGO_PKG_VERSION")));
    let cache = dirs::cache_dir().unwrap_or_else(std::env::temp_dir).join("sulcus");
    let folder = cache.join(key[..6].iter().fold("simulated-".to_owned(), |name, byte| format!("{name}{byte:02x}")));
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
