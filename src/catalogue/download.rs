//! Fetching Qiu et al.'s weights. It is the only use that Sulcus makes of the network, and it sends nothing but requests.

use std::io::{Read, Write};
use std::path::Path;
use std::time::Duration;

use sha2::{Digest, Sha256};
use ureq::tls::{RootCerts, TlsConfig};

use crate::base::{Error, InFile, Progress, Result, write_atomically};
use crate::fail;
use crate::models::library::{Library, QIU};
use crate::ops::Device;

/// The authors' repository, at the commit that the checksums are of.
pub const QIU_SOURCE: &str =
    "https://raw.githubusercontent.com/vkola-lab/ncomms2022/e68d9b651e4200f56b5970458be417df82167a7b/checkpoint_dir";
/// About that of each file, and far more than any has.
const USUAL_BYTES: f32 = 2.3e6;
const MOST_BYTES: u64 = 4 << 20;

/// Each file's SHA-256 and path.
fn files() -> Vec<(&'static str, &'static str)> {
    include_str!("../../assets/qiu2022.sha256").lines().filter_map(|line| line.split_once("  ")).collect()
}

fn agent() -> ureq::Agent {
    let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier);
    #[cfg(target_os = "linux")]
    #[expect(
        deprecated,
        reason = "it lacks post-quantum key exchange, and the files are public and checked by their sums"
    )]
    let tls = tls.unversioned_rustls_crypto_provider(rustls::crypto::ring::default_provider().into());
    #[cfg(not(target_os = "linux"))]
    let tls = tls.provider(ureq::tls::TlsProvider::NativeTls);
    let patience = Some(Duration::from_secs(20));
    let config = ureq::Agent::config_builder().tls_config(tls.build());
    config.timeout_resolve(patience).timeout_connect(patience).timeout_per_read(patience).build().into()
}

/// `advance` is told how many bytes have come.
fn fetch(agent: &ureq::Agent, address: &str, checksum: &str, advance: impl Fn(usize) -> Result<()>) -> Result<Vec<u8>> {
    let mut response = agent.get(address).call().map_err(|error| Error::Failed(error.to_string()))?;
    let (mut body, mut bytes) = (response.body_mut().as_reader().take(MOST_BYTES), Vec::new());
    while body.by_ref().take(1 << 16).read_to_end(&mut bytes)? > 0 {
        advance(bytes.len())?;
    }
    if crate::base::hex(&Sha256::digest(&bytes)) != checksum {
        fail!("its checksum is wrong");
    }
    Ok(bytes)
}

fn fetch_all(source: &str, folder: &Path, progress: &Progress) -> Result<()> {
    let (agent, files) = (agent(), files());
    for (done, (checksum, name)) in files.iter().enumerate() {
        let advance = |bytes| {
            progress.report("Downloading", (done as f32 + (bytes as f32 / USUAL_BYTES).min(1.0)) / files.len() as f32)
        };
        let bytes = advance(0).and_then(|()| fetch(&agent, &format!("{source}/{name}"), checksum, advance)).map_err(|error| {
            let Error::Failed(cause) = error else { return error };
            let names: String = files.iter().map(|(_, name)| format!("\n  {name}")).collect();
            Error::Failed(format!(
                "{name} could not be downloaded ({cause}), so nothing was installed. To install {QIU} offline, bring \
                 these files in their folders from {QIU_SOURCE}, and drop the folder that holds them on the window or give \
                 it to `sulcus models import`:{names}"
            ))
        })?;
        write_atomically(&folder.join(name), |out: &mut dyn Write| Ok(out.write_all(&bytes)?))?;
    }
    Ok(())
}

/// `source` is the address of a folder like the authors' `checkpoint_dir`. It installs all of the model or none.
pub fn download_qiu(library: &Library, source: &str, device: &Device, progress: &Progress) -> Result<()> {
    let folder = tempfile::tempdir().in_file(&std::env::temp_dir())?;
    fetch_all(source.trim_end_matches('/'), folder.path(), progress)?;
    super::import(library, folder.path(), Some(QIU), device, progress).map(drop)
}
