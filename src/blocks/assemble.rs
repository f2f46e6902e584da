//! Turns decoded blocks into files, from many threads at once.

use std::collections::{HashMap, HashSet};
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::{BLOCK_SIZE, Block, Checker, Member, Piece, damaged};
use crate::os;
use crate::tree::{Digest, TreeError, TreePath, TreeWriter};

/// Below this size, asking for an early write to the disk costs more than it saves.
const WRITE_EARLY_FROM: usize = 256 << 10;

/// A file being written. All of it is synced before it is used, so the page cache would only be a
/// detour for its whole blocks: one that takes longer than decoding them, and one thread at a time.
struct Output {
    cached: fs_err::File,
    uncached: Option<fs_err::File>,
}

impl Output {
    fn write(&self, part: &[u8], offset: u64) -> io::Result<()> {
        if let Some(uncached) = self.uncached.as_ref().filter(|_| part.len() == BLOCK_SIZE) {
            match os::write_at(uncached, part, offset) {
                // The file system wants a wider alignment.
                Err(error) if error.kind() == io::ErrorKind::InvalidInput => {}
                outcome => return outcome,
            }
        }
        os::write_at(&self.cached, part, offset)?;
        if part.len() >= WRITE_EARLY_FROM {
            os::start_writeback(&self.cached, offset, part.len() as u64);
        }
        Ok(())
    }
}

pub struct Assembler<'a> {
    writer: &'a TreeWriter,
    checker: Checker,
    soon_read: HashSet<Digest>,
    open: Mutex<HashMap<TreePath, Arc<Output>>>,
}

impl<'a> Assembler<'a> {
    pub fn new(writer: &'a TreeWriter) -> Self {
        Self {
            writer,
            checker: Checker::default(),
            soon_read: HashSet::new(),
            open: Mutex::default(),
        }
    }

    /// Leaves the files with these contents in the page cache.
    pub fn keeping(self, soon_read: HashSet<Digest>) -> Self {
        Self { soon_read, ..self }
    }

    /// Writes each file to the path that `place` gives for it, if any. The writer learns of a file
    /// only once all of it has matched its hash.
    pub fn write<'p>(
        &self,
        block: &Block<'p>,
        bytes: &[u8],
        place: impl Fn(&'p TreePath) -> Option<&'p TreePath>,
    ) -> Result<(), TreeError> {
        if bytes.len() != block.size {
            return Err(damaged("a block has the wrong length").into());
        }
        for (piece, range) in block.places() {
            match piece {
                Piece::Framing(expected) if bytes[range.clone()] != **expected => {
                    return Err(damaged("its headers do not match its index").into());
                }
                Piece::Framing(_) => {}
                Piece::Content { file, offset } => {
                    if let Some(path) = place(file.path) {
                        self.write_part(&Member { path, ..*file }, *offset, &bytes[range])?;
                    }
                }
            }
        }
        Ok(())
    }

    fn write_part(&self, file: &Member<'_>, offset: u64, part: &[u8]) -> Result<(), TreeError> {
        let is_whole = part.len() as u64 == file.size;
        let handle = if is_whole { self.create(file)? } else { self.shared_handle(file)? };
        handle.write(part, offset)?;
        match self.checker.add(file, offset, part) {
            None => Ok(()),
            Some(digest) if digest == file.digest => {
                self.open().remove(file.path);
                self.writer.complete(file.path, file.node(), &handle.cached)
            }
            Some(_) => Err(damaged(format!("`{}` does not match its hash", file.path)).into()),
        }
    }

    fn create(&self, file: &Member<'_>) -> Result<Arc<Output>, TreeError> {
        let cached = self.writer.begin(file.path, file.size)?;
        let is_bulk = file.size >= BLOCK_SIZE as u64 && !self.soon_read.contains(&file.digest);
        let uncached = is_bulk.then(|| os::open_uncached(&cached, file.size)).flatten();
        Ok(Arc::new(Output { cached, uncached }))
    }

    fn shared_handle(&self, file: &Member<'_>) -> Result<Arc<Output>, TreeError> {
        let mut open = self.open();
        if !open.contains_key(file.path) {
            open.insert(file.path.clone(), self.create(file)?);
        }
        Ok(open[file.path].clone())
    }

    fn open(&self) -> MutexGuard<'_, HashMap<TreePath, Arc<Output>>> {
        self.open.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
