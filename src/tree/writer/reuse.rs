//! Takes files that are on the disk already: by a hard link, a clone or a copy.

use std::path::Path;

use super::{TreeWriter, WRITEBACK_SIZE};
use crate::os;
use crate::tree::{Digest, Node, TreeError, TreePath, hash_file};

impl TreeWriter {
    /// Copies a known node from `source`, and fails if its content has changed.
    pub fn copy(&self, path: &TreePath, node: &Node, source: &Path) -> Result<(), TreeError> {
        let Node::File { size, executable, digest } = node else {
            return self.note(path, node.clone());
        };
        let mut file = fs_err::File::open(source)?;
        let mut written = || match self.clone_file(path, *executable, *size, source)? {
            Some(digest) => Ok(digest),
            None => self.file(path, *executable, *size, &mut file),
        };
        if fs_err::metadata(source)?.len() != *size || written()? != *digest {
            return Err(TreeError::Changed { path: source.display().to_string() });
        }
        Ok(())
    }

    /// Has a large file share its blocks with `source`, on file systems that can.
    fn clone_file(
        &self,
        path: &TreePath,
        executable: bool,
        size: u64,
        source: &Path,
    ) -> Result<Option<Digest>, TreeError> {
        let place = path.under(&self.root);
        if size < WRITEBACK_SIZE || self.state().nodes.contains_key(path) {
            return Ok(None);
        }
        self.make_parents(path)?;
        if reflink_copy::reflink(source, &place).is_err() {
            return Ok(None);
        }
        self.count(size)?;
        let (first, digest) = (self.claim(path)?, hash_file(&place)?);
        os::set_mode(&place, 0o644)?;
        self.access
            .apply(fs_err::OpenOptions::new().write(true).open(&place)?.file(), executable)?;
        self.record(path, Node::File { size, executable, digest }, first);
        Ok(Some(digest))
    }

    /// Takes a node of one store entry into another without copying it, where links are possible.
    pub fn share(&self, path: &TreePath, node: &Node, source: &Path) -> Result<(), TreeError> {
        if !matches!(node, Node::File { .. }) {
            return self.note(path, node.clone());
        }
        let first = self.claim(path)?;
        if first {
            self.make_parents(path)?;
            if std::fs::hard_link(source, path.under(&self.root)).is_err() {
                self.state().nodes.remove(path);
                return self.copy(path, node, source);
            }
        }
        self.record(path, node.clone(), first);
        Ok(())
    }
}
