//! Encoding and decoding the blocks of a blob.

use std::io::{self, Write};
use std::path::Path;

use sha2::{Digest as _, Sha256};
use tempfile::NamedTempFile;

use super::delta::{Base, Patch};
use super::entry::Blob;
use crate::blocks::record::{self, BlockBuffer, Inflater};
use crate::blocks::{self, Block, Loader, Member, Piece, damaged, workers};
use crate::os;
use crate::tree::{Digest, TreeError};

/// Higher levels take far longer for about one percent.
const ZSTD_LEVEL: i32 = 7;

/// A file to patch against, in memory.
pub struct LoadedBase {
    digest: Digest,
    base: Base,
}

impl LoadedBase {
    pub fn read(path: &Path, digest: Digest) -> Result<Self, TreeError> {
        let bytes = fs_err::read(path)?;
        if Digest::of(&bytes) != digest {
            return Err(TreeError::Changed { path: path.display().to_string() });
        }
        Ok(Self { digest, base: Base::new(bytes) })
    }
}

/// Encodes files of the folder `root` into a temporary file in `scratch`.
pub fn encode(
    root: &Path,
    files: &[Member<'_>],
    base: Option<&LoadedBase>,
    scratch: &Path,
) -> Result<(Blob, NamedTempFile), TreeError> {
    let loader = Loader::new(root);
    let compress = |(compressor, bytes): &mut (zstd::bulk::Compressor<'_>, Vec<u8>),
                    block: Block<'_>| {
        loader.load(&block, bytes)?;
        compressor.set_compression_level(ZSTD_LEVEL)?;
        let payload = match base {
            None => compressor.compress(bytes)?,
            Some(loaded) => {
                let Patch { copies, literals, gaps, addends } = loaded.base.diff(bytes);
                let frames =
                    [copies, literals, gaps, addends].map(|stream| compressor.compress(&stream));
                frames.into_iter().collect::<io::Result<Vec<_>>>()?.concat()
            }
        };
        Ok::<_, TreeError>(record::wrap(&payload))
    };
    let (mut file, mut hasher, mut size) = (NamedTempFile::new_in(scratch)?, Sha256::new(), 0);
    let blocks: Vec<Block<'_>> = blocks::cut(files.iter().copied().map(Piece::from)).collect();
    workers::map_in_order(
        workers::count().min(blocks.len()),
        blocks.into_iter(),
        compress,
        |record| {
            hasher.update(&record);
            size += record.len() as u64;
            Ok(file.write_all(&record)?)
        },
    )?;
    let contents = files.iter().map(|file| file.digest).collect();
    Ok((
        Blob {
            sha256: Digest(hasher.finalize().into()),
            size,
            contents,
            base: base.map(|loaded| loaded.digest),
        },
        file,
    ))
}

/// One thread's buffers.
#[derive(Default)]
pub struct Decoder {
    inflater: Inflater,
    streams: [BlockBuffer; 4],
    block: BlockBuffer,
}

impl Decoder {
    pub fn decode(
        &mut self,
        block: &Block<'_>,
        mut payload: &[u8],
        base: Option<&fs_err::File>,
    ) -> io::Result<&[u8]> {
        let Some(base) = base else { return self.inflater.inflate(payload, &mut self.block) };
        let [copies, literals, gaps, addends] = self.streams.each_mut().map(|buffer| {
            let length = zstd::zstd_safe::find_frame_compressed_size(payload).ok();
            let frame = length.and_then(|length| payload.split_off(..length));
            self.inflater.inflate(frame.ok_or_else(|| damaged("a patch is incomplete"))?, buffer)
        });
        let patch = Patch { copies: copies?, literals: literals?, gaps: gaps?, addends: addends? };
        let bytes = &mut self.block.0[..block.size()];
        patch.apply(bytes, |buffer, offset| os::read_at(base, buffer, offset))?;
        Ok(bytes)
    }
}
