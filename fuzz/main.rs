//! The fuzzer's entry point. `fuzz/run` builds and runs it.
#![no_main]

mod parsers;

use std::sync::LazyLock;

/// The kind of file, and a folder to write each one to.
static JOB: LazyLock<[String; 2]> = LazyLock::new(|| {
    let job = ["FUZZ_KIND", "FUZZ_FOLDER"].map(|name| std::env::var(name).expect("fuzz/run sets it"));
    assert!(parsers::KINDS.contains(&job[0].as_str()));
    job
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| parsers::parse(&JOB[0], bytes, JOB[1].as_ref()).expect("no parser panics"));
