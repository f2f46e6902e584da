//! Files on this machine that spare a download.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::entry;
use crate::blocks::Member;
use crate::tree::{Digest, Tree, TreeError, TreePath, TreeWriter, hash_file};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    /// Outside the store, so it is copied.
    Foreign,
    /// In the store, so it is shared if it still has its hash.
    Stored,
    /// Written and hashed by this very run.
    Fresh,
}

#[derive(Debug)]
struct LocalFile {
    path: PathBuf,
    executable: bool,
    standing: Standing,
}

/// By content.
#[derive(Debug, Default)]
pub struct LocalFiles(HashMap<Digest, LocalFile>);

impl LocalFiles {
    pub fn add(&mut self, tree: &Tree, root: &Path, standing: Standing) {
        self.add_placed(tree, standing, |path| path.under(root));
    }

    pub fn add_placed(
        &mut self,
        tree: &Tree,
        standing: Standing,
        place: impl Fn(&TreePath) -> PathBuf,
    ) {
        for (digest, Member { path, executable, .. }) in entry::homes(tree) {
            if self.0.get(&digest).is_none_or(|known| known.standing < standing) {
                self.0.insert(digest, LocalFile { path: place(path), executable, standing });
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, digest: &Digest) -> Option<&PathBuf> {
        self.0.get(digest).map(|file| &file.path)
    }

    /// Gives `wanted` to the writer of a store entry, if its content is here.
    pub(super) fn supply(
        &self,
        wanted: &Member<'_>,
        writer: &TreeWriter,
    ) -> Option<Result<(), TreeError>> {
        let LocalFile { path, executable, standing } = self.0.get(&wanted.digest)?;
        let is_intact = || {
            *standing == Standing::Fresh
                || hash_file(path).is_ok_and(|digest| digest == wanted.digest)
        };
        Some(if *standing != Standing::Foreign && *executable == wanted.executable && is_intact() {
            writer.share(wanted.path, &wanted.node(), path)
        } else {
            writer.copy(wanted.path, &wanted.node(), path)
        })
    }
}
