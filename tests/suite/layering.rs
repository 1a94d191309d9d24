use std::path::Path;

/// Each module may use only those that `lib.rs` lists before it, and only `gui` may use the toolkit.
#[test]
fn dependencies_point_one_way() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let library = std::fs::read_to_string(source.join("lib.rs")).unwrap();
    let modules: Vec<&str> =
        library.lines().filter_map(|line| line.strip_prefix("pub mod ")?.strip_suffix(';')).collect();
    assert!(modules.len() > 8);
    for (rank, module) in modules.iter().enumerate() {
        for file in
            walkdir::WalkDir::new(source.join(module)).into_iter().flatten().filter(|entry| entry.file_type().is_file())
        {
            let text = std::fs::read_to_string(file.path()).unwrap();
            let later = modules[rank + 1..].iter().map(|later| format!("crate::{later}"));
            for forbidden in later.chain((*module != "gui").then(|| "eframe::".into())) {
                assert!(!text.contains(&forbidden), "{} uses {forbidden}", file.path().display());
            }
        }
    }
}
