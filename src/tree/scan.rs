//! Reading a tree from the disk and comparing two trees.

use std::collections::HashMap;
use std::fmt;
use std::fs::Metadata;
use std::io;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

use super::{Digest, Node, Selection, Tree, TreeError, TreePath};
use crate::os;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Difference {
    Missing(TreePath),
    Changed(TreePath),
    Extra(TreePath),
}

impl Difference {
    pub fn path(&self) -> &TreePath {
        let (Self::Missing(path) | Self::Changed(path) | Self::Extra(path)) = self;
        path
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing(path) => write!(formatter, "`{path}` is missing"),
            Self::Changed(path) => write!(formatter, "`{path}` has changed"),
            Self::Extra(path) => write!(formatter, "`{path}` does not belong"),
        }
    }
}

/// Reads a file once, however many of the scanned trees link to it.
#[derive(Default)]
pub struct Scanner {
    shared: Mutex<HashMap<FileVersion, Node>>,
}

/// A file's identity and its change stamp, since a removed file's identity may go to a new one.
type FileVersion = ([u64; 2], [i64; 4]);

impl Scanner {
    pub fn scan(&self, root: &Path, selection: &Selection) -> Result<Tree, TreeError> {
        let nodes = Tree::list(root, selection)?
            .into_par_iter()
            .map(|(path, metadata)| {
                self.read(&path.under(root), &metadata).map(|node| (path, node))
            })
            .collect::<Result<_, _>>()?;
        Ok(Tree { nodes })
    }

    fn read(&self, path: &Path, metadata: &Metadata) -> Result<Node, TreeError> {
        let Some(identity) = os::shared_identity(metadata) else {
            return Node::read(path, metadata);
        };
        let key = (identity, os::change_stamp(metadata));
        let shared = || self.shared.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(node) = shared().get(&key) {
            return Ok(node.clone());
        }
        let node = Node::read(path, metadata)?;
        shared().insert(key, node.clone());
        Ok(node)
    }
}

impl Tree {
    pub fn scan(root: &Path) -> Result<Self, TreeError> {
        Self::scan_selected(root, &Selection::default())
    }

    /// Hashes the selected files under `root` on all cores. Links are recorded, not followed.
    pub fn scan_selected(root: &Path, selection: &Selection) -> Result<Self, TreeError> {
        Scanner::default().scan(root, selection)
    }

    /// The selected files, links and empty folders under `root`, unread and in a fixed order.
    pub fn list(
        root: &Path,
        selection: &Selection,
    ) -> Result<Vec<(TreePath, Metadata)>, TreeError> {
        let mut found: Vec<(TreePath, Metadata)> = Vec::new();
        for entry in walkdir::WalkDir::new(root).min_depth(1).sort_by_file_name() {
            let entry = entry.map_err(io::Error::from)?;
            let relative = entry.path().strip_prefix(root).unwrap_or(entry.path());
            let path = TreePath::new(&portable(relative)?)?;
            if found.last().is_some_and(|(last, _)| path.below(last).is_some()) {
                found.pop();
            }
            if selection.matches(&path) {
                found.push((path, fs_err::symlink_metadata(entry.path())?));
            }
        }
        Ok(found)
    }

    /// How `actual` departs from this tree.
    pub fn differences(&self, actual: &Self) -> Vec<Difference> {
        if os::HAS_LINKS_AND_MODES {
            self.exact_differences(actual)
        } else {
            self.flattened().exact_differences(&actual.flattened())
        }
    }

    fn exact_differences(&self, actual: &Self) -> Vec<Difference> {
        let lost = self.nodes.iter().filter_map(|(path, node)| match actual.nodes.get(path) {
            None => Some(Difference::Missing(path.clone())),
            Some(found) if found != node => Some(Difference::Changed(path.clone())),
            Some(_) => None,
        });
        let is_extra = |path: &&TreePath| !self.nodes.contains_key(*path) && !self.is_folder(path);
        lost.chain(actual.nodes.keys().filter(is_extra).cloned().map(Difference::Extra)).collect()
    }
}

impl Node {
    pub fn read(path: &Path, metadata: &Metadata) -> Result<Self, TreeError> {
        if metadata.is_symlink() {
            Ok(Self::Link { target: portable(&fs_err::read_link(path)?)? })
        } else if metadata.is_dir() {
            Ok(Self::Dir)
        } else if metadata.is_file() {
            let executable = os::is_executable(metadata).unwrap_or(false);
            Ok(Self::File { size: metadata.len(), executable, digest: hash_file(path)? })
        } else {
            Err(TreeError::BadPath {
                path: path.display().to_string(),
                reason: "it is not a file, folder or link".into(),
            })
        }
    }
}

fn portable(path: &Path) -> Result<String, TreeError> {
    let text = path.to_str().ok_or_else(|| TreeError::BadPath {
        path: path.display().to_string(),
        reason: "it is not UTF-8".into(),
    })?;
    Ok(text.replace(std::path::MAIN_SEPARATOR, "/"))
}

pub fn hash_file(path: &Path) -> io::Result<Digest> {
    Ok(blake3::Hasher::new().update_reader(fs_err::File::open(path)?)?.finalize().into())
}

/// Maps a file for parsers that read only its headers.
pub fn map_file(path: &Path) -> io::Result<memmap2::Mmap> {
    let file = fs_err::File::open(path)?;
    // SAFETY: the map is only read. A concurrent truncation would end the process, which leaves
    // the store as sound as any other kill does.
    unsafe { memmap2::Mmap::map(file.file()) }
}
