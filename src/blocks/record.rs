//! The envelope of a compressed block: its length and hash, in a frame that zstd skips.
//!
//! The length lets a reader hand blocks to other threads without decoding them. The hash covers
//! the bits that a decoder would ignore, so no damage goes unseen.

use std::io::{self, Read};

use super::damaged;
use crate::tree::Digest;

const SKIPPABLE_MAGIC: [u8; 4] = [0x5b, 0x2a, 0x4d, 0x18];
const HEADER_SIZE: usize = 8 + 4 + 32;
const MAX_PAYLOAD: u32 = 32 << 20;

pub fn skippable(content: &[u8]) -> Vec<u8> {
    [&SKIPPABLE_MAGIC, &(content.len() as u32).to_le_bytes(), content].concat()
}

pub fn wrap(payload: &[u8]) -> Vec<u8> {
    [&header(payload), payload].concat()
}

fn header(payload: &[u8]) -> Vec<u8> {
    skippable(&[&(payload.len() as u32).to_le_bytes()[..], &Digest::of(payload).0].concat())
}

/// A record as read, not yet checked.
pub struct Record {
    header: [u8; HEADER_SIZE],
    payload: Vec<u8>,
}

impl Record {
    pub fn read(stream: &mut dyn Read) -> io::Result<Self> {
        let mut header = [0; HEADER_SIZE];
        read_exact(stream, &mut header)?;
        let length = u32::from_le_bytes([header[8], header[9], header[10], header[11]]);
        if length > MAX_PAYLOAD {
            return Err(damaged(format!("a block is past the limit of {MAX_PAYLOAD} bytes")));
        }
        let mut payload = vec![0; length as usize];
        read_exact(stream, &mut payload)?;
        Ok(Self { header, payload })
    }

    /// The bytes that it took in its stream.
    pub fn size(&self) -> u64 {
        (HEADER_SIZE + self.payload.len()) as u64
    }

    pub fn payload(&self) -> io::Result<&[u8]> {
        if header(&self.payload) != self.header {
            return Err(damaged("a block does not match its hash"));
        }
        Ok(&self.payload)
    }
}

fn read_exact(stream: &mut dyn Read, buffer: &mut [u8]) -> io::Result<()> {
    stream.read_exact(buffer).map_err(|error| match error.kind() {
        io::ErrorKind::UnexpectedEof => damaged("it is cut short"),
        _ => error,
    })
}

pub fn expect_end(stream: &mut dyn Read) -> io::Result<()> {
    match stream.read(&mut [0])? {
        0 => Ok(()),
        _ => Err(damaged("it goes on after its last block")),
    }
}

/// Room for one block, aligned to pages so that the disk can take it as it is.
pub struct BlockBuffer(pub memmap2::MmapMut);

impl Default for BlockBuffer {
    fn default() -> Self {
        Self(memmap2::MmapMut::map_anon(super::BLOCK_SIZE).expect("memory for one block"))
    }
}

/// One thread's zstd state.
#[derive(Default)]
pub struct Inflater(zstd::bulk::Decompressor<'static>);

impl Inflater {
    /// The content of `frame`, which may be a block long at most.
    pub fn inflate<'a>(
        &mut self,
        frame: &[u8],
        buffer: &'a mut BlockBuffer,
    ) -> io::Result<&'a [u8]> {
        let length = self.0.decompress_to_buffer(frame, &mut buffer.0[..]).map_err(damaged)?;
        Ok(&buffer.0[..length])
    }
}

/// Compresses a document such as an index.
pub fn deflate_json(value: &impl serde::Serialize) -> io::Result<Vec<u8>> {
    let json = serde_json::to_vec(value)?;
    if json.len() as u64 > MAX_DOCUMENT {
        return Err(io::Error::other(format!(
            "the list of files is past the limit of {MAX_DOCUMENT} bytes"
        )));
    }
    zstd::bulk::compress(&json, 9)
}

/// Room for about 300,000 files.
pub const MAX_DOCUMENT: u64 = 64 << 20;

pub fn inflate_json<T: serde::de::DeserializeOwned>(frame: &[u8]) -> io::Result<T> {
    let mut json = Vec::new();
    zstd::Decoder::with_buffer(frame)?
        .take(MAX_DOCUMENT)
        .read_to_end(&mut json)
        .map_err(damaged)?;
    serde_json::from_slice(&json).map_err(damaged)
}
