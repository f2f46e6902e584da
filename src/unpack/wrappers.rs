//! Peels compression and package formats off a stream until a tar or zip remains.

use std::io::{self, BufReader, Cursor, Read};

use super::{Target, UnpackError};
use crate::blocks::tar::Index;

const TAR_BLOCK: u64 = 512;
const BUFFER_SIZE: usize = 128 << 10;
/// The most that parallel xz decoding may hold; past it, decoding goes on with one thread.
const XZ_THREAD_MEMORY: u64 = 128 << 20;
const XZ_MEMORY: u64 = 1 << 30;

pub(super) fn open(archive: &mut dyn Read, target: &mut Target<'_>) -> Result<(), UnpackError> {
    let (head, mut stream) = peek(archive)?;
    match head.as_slice() {
        // Bit 3 of the flags puts sizes after the data, which rules out streaming.
        [b'P', b'K', 3, 4, _, _, flags, ..]
            if target.options.conda_package.is_some() && flags & 8 == 0 =>
        {
            while let Some(mut member) = zip::read::read_zipfile_from_stream(&mut stream)? {
                if is_conda_payload(member.name_raw()) {
                    compressed_tar(&mut member, target)?;
                }
            }
            Ok(())
        }
        [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => {
            // Modes and links are only in the directory at a zip's end.
            let mut spool = tempfile::tempfile_in(target.writer.root())?;
            io::copy(&mut stream.take(target.writer.limits().bytes), &mut spool)?;
            let mut zip = zip::ZipArchive::new(BufReader::new(spool))?;
            if target.options.conda_package.is_none() {
                return super::zip::entries(&mut zip, target);
            }
            (0..zip.len()).try_for_each(|index| match zip.by_index(index)? {
                mut member if is_conda_payload(member.name_raw()) => {
                    compressed_tar(&mut member, target)
                }
                _ => Ok(()),
            })
        }
        head if head.starts_with(b"!<arch>\ndebian-binary") => {
            let mut package = ar::Archive::new(stream);
            while let Some(mut member) = package.next_entry().transpose()? {
                if member.header().identifier().starts_with(b"data.tar") {
                    return compressed_tar(&mut member, target);
                }
            }
            Err(UnpackError::UnknownFormat)
        }
        head if Index::opens(head) => super::indexed::entries(&mut stream, target),
        _ => compressed_tar(&mut stream, target),
    }
}

fn is_conda_payload(name: &[u8]) -> bool {
    name.ends_with(b".tar.zst")
}

fn compressed_tar(archive: &mut dyn Read, target: &mut Target<'_>) -> Result<(), UnpackError> {
    let (head, stream) = peek(archive)?;
    let stream = BufReader::with_capacity(BUFFER_SIZE, stream);
    let mut decoded: Box<dyn Read> = match head.as_slice() {
        head if super::tar::is_start(head) => Box::new(stream),
        [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(stream)),
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            Box::new(zstd::Decoder::with_buffer(stream)?)
        }
        [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Box::new(XzStreams(Some(xz_decoder(stream)?))),
        [b'B', b'Z', b'h', ..] => Box::new(bzip2::bufread::MultiBzDecoder::new(stream)),
        _ => return Err(UnpackError::UnknownFormat),
    };
    let (head, stream) = peek(&mut decoded)?;
    if !super::tar::is_start(&head) {
        return Err(UnpackError::UnknownFormat);
    }
    super::tar::entries(&mut BufReader::with_capacity(BUFFER_SIZE, stream), target)
}

/// The first block of a stream, and the whole stream again.
fn peek<'a>(stream: &'a mut dyn Read) -> io::Result<(Vec<u8>, impl Read + 'a)> {
    let mut head = Vec::new();
    stream.take(TAR_BLOCK).read_to_end(&mut head)?;
    Ok((head.clone(), Cursor::new(head).chain(stream)))
}

fn xz_decoder<R: io::BufRead>(stream: R) -> io::Result<liblzma::bufread::XzDecoder<R>> {
    let mut builder = liblzma::stream::MtStreamBuilder::new();
    builder
        .threads(rayon::current_num_threads() as u32)
        .memlimit_threading(XZ_THREAD_MEMORY)
        .memlimit_stop(XZ_MEMORY);
    Ok(liblzma::bufread::XzDecoder::new_stream(stream, builder.decoder()?))
}

/// Concatenated xz streams, which the parallel decoder alone would stop between.
struct XzStreams<R>(Option<liblzma::bufread::XzDecoder<R>>);

impl<R: io::BufRead> Read for XzStreams<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(decoder) = &mut self.0 {
            let count = decoder.read(buffer)?;
            if count > 0 || buffer.is_empty() {
                return Ok(count);
            }
            if let Some(mut rest) = self.0.take().map(liblzma::bufread::XzDecoder::into_inner)
                && rest.fill_buf()?.first().is_some_and(|byte| *byte != 0)
            {
                self.0 = Some(xz_decoder(rest)?);
            }
        }
        Ok(0)
    }
}
