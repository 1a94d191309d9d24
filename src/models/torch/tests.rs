//! The checkpoints were written by `tests/fixtures/make.py`.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

const FIXTURES: [&[u8]; 3] = [
    include_bytes!("../../../tests/fixtures/zip.pth"),
    include_bytes!("../../../tests/fixtures/zip-protocol-5.pth"),
    include_bytes!("../../../tests/fixtures/legacy.pth"),
];

fn read_bytes(bytes: &[u8]) -> Result<Weights> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(file.path(), bytes)?;
    read(file.path(), |name| Some(name.into()))
}

#[test]
fn views_and_types_are_read_and_nothing_is_run() {
    for bytes in FIXTURES {
        let weights = read_bytes(bytes).unwrap();
        let values = |name: &str| weights[name].flatten_all().unwrap().to_vec1::<f32>().unwrap();
        assert_eq!(weights.keys().collect::<Vec<_>>(), ["double", "half", "offset", "plain", "transposed"]);
        assert_eq!(values("plain"), [0.0, 1.0, 2.0, 3.0, 4.0, 5.0]);
        assert_eq!(values("offset"), [4.0, 5.0, 6.0, 7.0, 8.0, 9.0]);
        assert_eq!(values("transposed"), [0.0, 2.0, 4.0, 1.0, 3.0, 5.0]);
        assert_eq!([values("half"), values("double")], [[0.0, 1.0, 2.0]; 2]);
        assert!(!Path::new("ran").exists());
        assert!(read_bytes(&bytes[..bytes.len() - 30]).unwrap_err().to_string().contains("cut short"));
    }
}

#[test]
fn python_2_strings_are_text() {
    let pickle = Pickle::read(&b"\x80\x02}q\x01U\x05epochK\x07s."[..]).unwrap();
    assert_eq!(
        pickle.entries(pickle.root).map(|(key, id)| (key, pickle.count(id))).collect::<Vec<_>>(),
        [("epoch", Some(7))]
    );
}

#[test]
fn a_tuple_that_doubles_a_hundred_times_stays_small() {
    let bytes = [&b"\x80\x02)q\x00"[..], &b"h\x00\x86q\x00".repeat(100), b"."].concat();
    assert_eq!(Pickle::read(bytes.as_slice()).unwrap().values.len(), 101);
}

proptest! {
    #![proptest_config(Config { cases: 1500, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Config::default() })]

    #[test]
    fn damage_never_panics(fixture in 0..3usize, changes in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 1..4)) {
        let mut bytes = FIXTURES[fixture].to_vec();
        changes.into_iter().for_each(|(index, byte)| *index.get_mut(&mut bytes) = byte);
        let total: usize = read_bytes(&bytes).unwrap_or_default().values().map(Tensor::elem_count).sum();
        prop_assert!(total < bytes.len());
    }
}
