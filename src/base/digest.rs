use sha2::{Digest, Sha256};

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// A name for some content: the first 80 bits of its SHA-256.
pub fn digest(content: impl AsRef<[u8]>) -> String {
    hex(&Sha256::digest(content)[..10])
}
