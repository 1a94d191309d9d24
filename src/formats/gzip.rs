//! Byte streams that may be gzipped.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;

use flate2::bufread::GzDecoder;
use flate2::{Compress, Compression, Crc, FlushCompress};
use rayon::prelude::*;

use crate::base::{Error, Progress, Result};
use crate::fail;

const MAGIC: [u8; 2] = [0x1f, 0x8b];
/// Deflate cannot shrink anything further than this.
pub(super) const BEST_RATIO: u64 = 1032;
/// Enough for the longest header, NIfTI-2's.
const START: u64 = 540;

enum Stream<R> {
    Plain(BufReader<R>),
    Gzip(Box<Members<R>>),
}

/// The members of a gzip file, one after another. Unlike `MultiGzDecoder` it stops at padding, as `gzip` does.
struct Members<R>(Option<GzDecoder<BufReader<R>>>);

impl<R: Read> Read for Members<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            let count = member.read(out)?;
            if count > 0 || out.is_empty() {
                return Ok(count);
            }
            let more = member.get_mut().fill_buf()?.first().is_some_and(|&byte| byte != 0);
            self.0 = self.0.take().filter(|_| more).map(|member| GzDecoder::new(member.into_inner()));
        }
        Ok(0)
    }
}

pub struct Input<R> {
    stream: Stream<R>,
    /// The most that the stream could yield.
    capacity: u64,
    start: Vec<u8>,
}

impl Input<File> {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path)?;
        let length = file.metadata()?.len();
        Self::new(file, length)
    }
}

impl<R: Read> Input<R> {
    pub fn new(source: R, length: u64) -> Result<Self> {
        let mut source = BufReader::with_capacity(1 << 17, source);
        let (stream, capacity) = match source.fill_buf()? {
            [] => fail!("the file is empty"),
            bytes if bytes.starts_with(&MAGIC) => {
                (Stream::Gzip(Box::new(Members(Some(GzDecoder::new(source))))), length.saturating_mul(BEST_RATIO))
            }
            _ => (Stream::Plain(source), length),
        };
        Ok(Self { stream, capacity, start: Vec::new() })
    }

    fn reader(&mut self) -> &mut dyn Read {
        match &mut self.stream {
            Stream::Plain(reader) => reader,
            Stream::Gzip(reader) => reader,
        }
    }

    /// The first bytes, where a header would be.
    pub fn start(&mut self) -> Result<Vec<u8>> {
        if self.start.is_empty() {
            let mut start = Vec::new();
            self.reader().take(START).read_to_end(&mut start).map_err(damaged)?;
            self.start = start;
        }
        Ok(self.start.clone())
    }

    /// The `length` bytes at `offset`. The rest of a gzip stream is read too, since the checksum comes last.
    pub fn read_exactly(mut self, offset: u64, length: u64, progress: &Progress) -> Result<Vec<u8>> {
        const STEP: u64 = 1 << 22;
        let cut_short = format!("the file is cut short: its header promises {length} bytes of voxels");
        if offset.saturating_add(length) > self.capacity {
            fail!("{cut_short}, more than the file can hold");
        }
        let mut bytes = Vec::new();
        if bytes.try_reserve_exact(length as usize).is_err() {
            fail!("there is not enough memory for its {length} bytes of voxels");
        }
        let (start, compressed) = (std::mem::take(&mut self.start), matches!(self.stream, Stream::Gzip(_)));
        let mut reader = start.chain(self.reader());
        io::copy(&mut reader.by_ref().take(offset), &mut io::sink()).map_err(damaged)?;
        while (bytes.len() as u64) < length {
            let step = STEP.min(length - bytes.len() as u64);
            if reader.by_ref().take(step).read_to_end(&mut bytes).map_err(damaged)? == 0 {
                fail!("{cut_short}, and it holds {}", bytes.len());
            }
            progress.advance(bytes.len() as f32 / length as f32)?;
        }
        if compressed {
            io::copy(&mut reader, &mut io::sink()).map_err(damaged)?;
        }
        Ok(bytes)
    }
}

fn damaged(error: io::Error) -> Error {
    Error::Failed(match error.kind() {
        io::ErrorKind::UnexpectedEof => "the file is cut short: its gzip stream ends early".into(),
        io::ErrorKind::InvalidInput | io::ErrorKind::InvalidData => format!("the file is damaged: {error}"),
        _ => error.to_string(),
    })
}

/// Writes `parts` as one gzip member, which every reader takes, deflating its blocks on all cores.
pub fn write_compressed(out: &mut dyn Write, parts: &[&[u8]]) -> Result<()> {
    const BLOCK: usize = 1 << 20;
    const FINAL_EMPTY_BLOCK: [u8; 2] = [3, 0];
    const PROBE: usize = 1 << 13;
    let pack = |bytes: &[u8], level| -> io::Result<Vec<u8>> {
        let mut packed = Vec::with_capacity(bytes.len() + bytes.len() / 4 + 128);
        Compress::new(Compression::new(level), false).compress_vec(bytes, &mut packed, FlushCompress::Sync)?;
        Ok(packed)
    };
    let deflate = |block: &&[u8]| -> io::Result<(Vec<u8>, Crc)> {
        // A dense map's floats hardly shrink, and trying would take longer than making the map.
        let probes =
            block.chunks(PROBE).step_by(BLOCK / PROBE / 3).map(|probe| Ok(6 * pack(probe, 2)?.len() < 5 * probe.len()));
        let shrinks = probes.collect::<io::Result<Vec<bool>>>()?.contains(&true);
        let mut crc = Crc::new();
        crc.update(block);
        Ok((pack(block, if shrinks { 2 } else { 0 })?, crc))
    };
    out.write_all(&[MAGIC[0], MAGIC[1], 8, 0, 0, 0, 0, 0, 0, 255])?;
    let blocks: Vec<&[u8]> = parts.iter().flat_map(|part| part.chunks(BLOCK)).collect();
    let mut checksum = Crc::new();
    for group in blocks.chunks(64) {
        for (packed, crc) in group.par_iter().map(deflate).collect::<io::Result<Vec<_>>>()? {
            out.write_all(&packed)?;
            checksum.combine(&crc);
        }
    }
    out.write_all(&FINAL_EMPTY_BLOCK)?;
    out.write_all(&checksum.sum().to_le_bytes())?;
    Ok(out.write_all(&checksum.amount().to_le_bytes())?)
}
