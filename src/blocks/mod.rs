//! Streams of files cut into blocks that are compressed, hashed and written independently.
//!
//! Archives and cache blobs are both such streams. Where the cuts fall depends on the sizes of the
//! files alone, so the bytes are the same on any number of cores. A file larger than a block
//! starts on a cut, which makes each of its blocks a subtree of its BLAKE3 hash.

mod assemble;
mod check;
mod listing;
pub mod record;
#[cfg(test)]
pub mod samples;
pub mod tar;
pub mod workers;

use std::io;
use std::path::Path;

pub use assemble::Assembler;
use check::Checker;

use crate::os;
use crate::tree::{Digest, Node, TreeError, TreePath};

/// A power of two, as BLAKE3 needs. It is part of the archive and cache formats.
pub const BLOCK_SIZE: usize = 4 << 20;

/// A regular file of a tree.
#[derive(Debug, Clone, Copy)]
pub struct Member<'a> {
    pub path: &'a TreePath,
    pub size: u64,
    pub executable: bool,
    pub digest: Digest,
}

impl<'a> Member<'a> {
    pub fn of(path: &'a TreePath, node: &Node) -> Option<Self> {
        match *node {
            Node::File { size, executable, digest } => {
                Some(Self { path, size, executable, digest })
            }
            _ => None,
        }
    }

    pub fn node(&self) -> Node {
        Node::File { size: self.size, executable: self.executable, digest: self.digest }
    }
}

/// A stretch of a stream.
#[derive(Debug)]
pub enum Piece<'a> {
    /// Bytes between files, such as a tar header.
    Framing(Vec<u8>),
    Content {
        file: Member<'a>,
        offset: u64,
    },
}

impl Piece<'_> {
    /// How much of it goes into one block.
    fn len(&self) -> usize {
        match self {
            Self::Framing(bytes) => bytes.len(),
            Self::Content { file, offset } => (file.size - offset).min(BLOCK_SIZE as u64) as usize,
        }
    }
}

impl<'a> From<Member<'a>> for Piece<'a> {
    fn from(file: Member<'a>) -> Self {
        Self::Content { file, offset: 0 }
    }
}

#[derive(Debug, Default)]
pub struct Block<'a> {
    pieces: Vec<Piece<'a>>,
    size: usize,
}

impl<'a> Block<'a> {
    pub fn size(&self) -> usize {
        self.size
    }

    /// Each piece with its place in the block.
    fn places(&self) -> impl Iterator<Item = (&Piece<'a>, std::ops::Range<usize>)> {
        self.pieces.iter().scan(0, |end, piece| {
            let start = std::mem::replace(end, *end + piece.len());
            Some((piece, start..*end))
        })
    }
}

/// Cuts a stream into blocks, lazily, so that its length costs no memory.
pub fn cut<'a>(mut pieces: impl Iterator<Item = Piece<'a>>) -> impl Iterator<Item = Block<'a>> {
    let mut held = None;
    std::iter::from_fn(move || {
        let mut block = Block::default();
        while let Some(piece) = held.take().or_else(|| pieces.next()) {
            let len = piece.len();
            if block.size + len > BLOCK_SIZE && !block.pieces.is_empty() {
                held = Some(piece);
                break;
            }
            if let Piece::Content { file, offset } = piece
                && offset + (len as u64) < file.size
            {
                held = Some(Piece::Content { file, offset: offset + len as u64 });
            }
            block.size += len;
            block.pieces.push(piece);
        }
        (!block.pieces.is_empty()).then_some(block)
    })
}

/// Reads blocks out of a folder, and fails if a file is not the one that its tree records.
pub struct Loader<'a> {
    root: &'a Path,
    checker: Checker,
}

impl<'a> Loader<'a> {
    pub fn new(root: &'a Path) -> Self {
        Self { root, checker: Checker::default() }
    }

    pub fn load(&self, block: &Block<'_>, bytes: &mut Vec<u8>) -> Result<(), TreeError> {
        bytes.resize(block.size, 0);
        for (piece, place) in block.places() {
            match piece {
                Piece::Framing(framing) => bytes[place].copy_from_slice(framing),
                Piece::Content { file, offset } => {
                    self.load_part(file, *offset, &mut bytes[place])?
                }
            }
        }
        Ok(())
    }

    fn load_part(&self, file: &Member<'_>, offset: u64, part: &mut [u8]) -> Result<(), TreeError> {
        let path = file.path.under(self.root);
        let changed = || TreeError::Changed { path: path.display().to_string() };
        match os::read_at(&fs_err::File::open(&path)?, part, offset) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Err(changed()),
            other => other?,
        }
        match self.checker.add(file, offset, part) {
            Some(digest) if digest != file.digest => Err(changed()),
            _ => Ok(()),
        }
    }
}

/// The error for bytes that are not what their writer made.
pub fn damaged(what: impl std::fmt::Display) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("it is damaged: {what}"))
}
