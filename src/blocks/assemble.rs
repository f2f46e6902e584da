//! Turns decoded blocks into files, from many threads at once.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::{Block, Checker, Member, Piece, damaged};
use crate::os;
use crate::tree::{TreeError, TreePath, TreeWriter};

/// Below this size, asking for an early write to the disk costs more than it saves.
const WRITE_EARLY_FROM: usize = 256 << 10;

pub struct Assembler<'a> {
    writer: &'a TreeWriter,
    checker: Checker,
    open: Mutex<HashMap<TreePath, Arc<fs_err::File>>>,
}

impl<'a> Assembler<'a> {
    pub fn new(writer: &'a TreeWriter) -> Self {
        Self { writer, checker: Checker::default(), open: Mutex::default() }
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
        os::write_at(&handle, part, offset)?;
        if part.len() >= WRITE_EARLY_FROM {
            os::start_writeback(&handle, offset, part.len() as u64);
        }
        match self.checker.add(file, offset, part) {
            None => Ok(()),
            Some(digest) if digest == file.digest => {
                self.open().remove(file.path);
                self.writer.complete(file.path, file.node(), &handle)
            }
            Some(_) => Err(damaged(format!("`{}` does not match its hash", file.path)).into()),
        }
    }

    fn create(&self, file: &Member<'_>) -> Result<Arc<fs_err::File>, TreeError> {
        self.writer.begin(file.path, file.size).map(Arc::new)
    }

    fn shared_handle(&self, file: &Member<'_>) -> Result<Arc<fs_err::File>, TreeError> {
        let mut open = self.open();
        if !open.contains_key(file.path) {
            open.insert(file.path.clone(), self.create(file)?);
        }
        Ok(open[file.path].clone())
    }

    fn open(&self) -> MutexGuard<'_, HashMap<TreePath, Arc<fs_err::File>>> {
        self.open.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
