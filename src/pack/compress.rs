//! The three archive formats, each compressed on all cores.

use std::io::{self, Seek, Write};
use std::path::Path;

use flate2::{Compress, Compression, Crc, FlushCompress};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::{Format, PackError};
use crate::blocks::tar::{Entry, Index, Kind};
use crate::blocks::{self, Block, Loader, record, workers};
use crate::events::{Task, Unit};

const ZSTD_LEVEL: i32 = 5;
const DEFLATE_LEVEL: u32 = 5;
/// No name, no time, and "unknown" for the system.
const GZIP_HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 255];
/// An empty deflate block that is marked as the last.
const DEFLATE_END: [u8; 2] = [3, 0];

/// Writes the tree at `root`. The bytes depend on `index` alone.
pub fn write(
    format: Format,
    index: &Index<'_>,
    root: &Path,
    out: &mut dyn Write,
    task: &Task,
) -> Result<(), PackError> {
    let loader = Loader::new(root);
    let (mut done, total) = (0, index.tree.size());
    let mut advance = |bytes: u64| {
        done += bytes;
        task.progress(done.min(total), Some(total), Unit::Bytes);
    };
    match format {
        Format::TarZst => tar_zst(index, &loader, out, &mut advance),
        Format::TarGz => tar_gz(index, &loader, out, &mut advance),
        Format::Zip => zip(index, &loader, out, &mut advance),
    }
}

fn tar_zst(
    index: &Index<'_>,
    loader: &Loader<'_>,
    out: &mut dyn Write,
    advance: &mut dyn FnMut(u64),
) -> Result<(), PackError> {
    out.write_all(&index.to_bytes()?)?;
    let compress = |(compressor, bytes): &mut (zstd::bulk::Compressor<'_>, Vec<u8>),
                    block: Block<'_>| {
        loader.load(&block, bytes)?;
        compressor.set_compression_level(ZSTD_LEVEL)?;
        // Stock zstd skips our hashes, so it gets its own.
        compressor.include_checksum(true)?;
        Ok((record::wrap(&compressor.compress(bytes)?), bytes.len()))
    };
    workers::map_in_order(
        workers::count(),
        blocks::cut(index.pieces()),
        compress,
        |(record, size)| {
            advance(size as u64);
            Ok(out.write_all(&record)?)
        },
    )
}

/// One gzip member, since some readers stop after the first. Its blocks share no history, which
/// costs little at their size, and each ends on a byte, so they can simply be joined.
fn tar_gz(
    index: &Index<'_>,
    loader: &Loader<'_>,
    out: &mut dyn Write,
    advance: &mut dyn FnMut(u64),
) -> Result<(), PackError> {
    out.write_all(&GZIP_HEADER)?;
    let compress = |bytes: &mut Vec<u8>, block: Block<'_>| {
        loader.load(&block, bytes)?;
        let mut crc = Crc::new();
        crc.update(bytes);
        Ok::<_, PackError>((deflate(bytes)?, crc))
    };
    let mut whole = Crc::new();
    workers::map_in_order(
        workers::count(),
        blocks::cut(index.pieces()),
        compress,
        |(deflated, crc)| {
            advance(crc.amount().into());
            whole.combine(&crc);
            Ok(out.write_all(&deflated)?)
        },
    )?;
    Ok(out.write_all(
        &[&DEFLATE_END[..], &whole.sum().to_le_bytes(), &whole.amount().to_le_bytes()].concat(),
    )?)
}

fn deflate(bytes: &[u8]) -> io::Result<Vec<u8>> {
    // Deflate's worst case is well under an eighth more, so one call takes all.
    let mut deflated = Vec::with_capacity(bytes.len() + bytes.len() / 8 + 1024);
    Compress::new(Compression::new(DEFLATE_LEVEL), false).compress_vec(
        bytes,
        &mut deflated,
        FlushCompress::Sync,
    )?;
    assert!(deflated.len() < deflated.capacity(), "deflate outgrew its bound");
    Ok(deflated)
}

/// Each entry becomes a zip of its own, on the disk if it is large, and these are merged.
fn zip(
    index: &Index<'_>,
    loader: &Loader<'_>,
    out: &mut dyn Write,
    advance: &mut dyn FnMut(u64),
) -> Result<(), PackError> {
    let compress = |bytes: &mut Vec<u8>, entry: Entry<'_>| {
        let mut single = ZipWriter::new(tempfile::spooled_tempfile(blocks::BLOCK_SIZE));
        let options =
            SimpleFileOptions::DEFAULT.system(zip::System::Unix).unix_permissions(entry.mode());
        let mut size = 0;
        match entry.kind {
            Kind::Folder => single.add_directory(entry.name, options)?,
            Kind::Link(target) => single.add_symlink(entry.name, target, options)?,
            Kind::File(file) => {
                size = file.size;
                let deflated = options
                    .compression_method(CompressionMethod::Deflated)
                    .compression_level(Some(DEFLATE_LEVEL.into()));
                single.start_file(entry.name, deflated.large_file(size >= 1 << 31))?;
                for block in blocks::cut([file.into()].into_iter()) {
                    loader.load(&block, bytes)?;
                    single.write_all(bytes)?;
                }
            }
        }
        let mut spool = single.finish()?;
        spool.rewind()?;
        Ok::<_, PackError>((ZipArchive::new(spool)?, size))
    };
    let mut whole = ZipWriter::new_stream(out);
    workers::map_in_order(workers::count(), index.entries(), compress, |(single, size)| {
        advance(size);
        Ok(whole.merge_archive(single)?)
    })?;
    whole.finish()?;
    Ok(())
}
