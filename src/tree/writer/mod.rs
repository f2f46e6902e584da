//! Writes a tree from many threads, hashing as it goes.
//!
//! Links are created last, once the whole tree is known to stay inside its root, so no write can
//! ever pass through one.

mod reuse;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use super::{Digest, Node, Tree, TreeError, TreePath};
use crate::{checkpoint, os};

/// 1980-01-01, the earliest time that zip can hold.
pub const FIXED_TIME: u64 = 315_532_800;

const BUFFER_SIZE: u64 = 256 << 10;
const WRITEBACK_SIZE: u64 = 16 * BUFFER_SIZE;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// For the store: no write bit, and a fixed time.
    ReadOnly,
    /// For users' folders. The time is now, so that their build tools notice a change.
    Writable,
}

impl Access {
    pub fn apply(self, file: &std::fs::File, executable: bool) -> io::Result<()> {
        let mode = if executable { 0o555 } else { 0o444 };
        if self == Self::Writable {
            return os::set_file_mode(file, mode | 0o200);
        }
        file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(FIXED_TIME))?;
        os::set_file_mode(file, mode)
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub entries: u64,
    pub bytes: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { entries: 500_000, bytes: 64 << 30 }
    }
}

#[derive(Default)]
struct State {
    /// `None` while a file is being written.
    nodes: BTreeMap<TreePath, Option<Node>>,
    /// Paths given more than once, which must agree in the end.
    repeats: Vec<(TreePath, Node)>,
    folders: BTreeSet<String>,
}

pub struct TreeWriter {
    root: PathBuf,
    access: Access,
    limits: Limits,
    bytes: AtomicU64,
    state: Mutex<State>,
}

impl TreeWriter {
    /// `root` must be empty or absent.
    pub fn new(root: &Path, access: Access) -> io::Result<Self> {
        fs_err::create_dir_all(root)?;
        os::set_mode(root, 0o755)?;
        Ok(Self {
            root: root.into(),
            access,
            limits: Limits::default(),
            bytes: AtomicU64::new(0),
            state: Mutex::default(),
        })
    }

    pub fn with_limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn limits(&self) -> Limits {
        self.limits
    }

    /// Writes `size` bytes from `content`, and fails if it ends early.
    pub fn file(
        &self,
        path: &TreePath,
        executable: bool,
        size: u64,
        content: &mut dyn Read,
    ) -> Result<Digest, TreeError> {
        self.count(size)?;
        let first = self.claim(path)?;
        let digest = if first {
            let file = self.create(path)?;
            let digest = pour(content, size, Some(&file), path)?;
            self.access.apply(file.file(), executable)?;
            digest
        } else {
            pour(content, size, None, path)?
        };
        self.record(path, Node::File { size, executable, digest }, first);
        Ok(digest)
    }

    /// Creates a file for the caller to fill and hash. It joins the tree with `complete`.
    pub fn begin(&self, path: &TreePath, size: u64) -> Result<fs_err::File, TreeError> {
        self.count(size)?;
        if !self.claim(path)? {
            return Err(TreeError::Conflict { path: path.clone() });
        }
        self.create(path)
    }

    pub fn complete(
        &self,
        path: &TreePath,
        node: Node,
        file: &fs_err::File,
    ) -> Result<(), TreeError> {
        self.access.apply(file.file(), matches!(node, Node::File { executable: true, .. }))?;
        self.record(path, node, true);
        Ok(())
    }

    pub fn bytes(
        &self,
        path: &TreePath,
        executable: bool,
        mut content: &[u8],
    ) -> Result<Digest, TreeError> {
        self.file(path, executable, content.len() as u64, &mut content)
    }

    pub fn link(&self, path: &TreePath, target: &str) -> Result<(), TreeError> {
        self.note(path, Node::Link { target: target.into() })
    }

    pub fn folder(&self, path: &TreePath) -> Result<(), TreeError> {
        self.note(path, Node::Dir)
    }

    /// What has been written at `path` so far.
    pub fn node(&self, path: &str) -> Option<Node> {
        self.state().nodes.get(path)?.clone()
    }

    /// Forgets a path, so that it can be written again.
    pub fn remove(&self, path: &TreePath) -> Result<(), TreeError> {
        if let Some(Some(Node::File { .. })) = self.state().nodes.remove(path) {
            fs_err::remove_file(path.under(&self.root))?;
        }
        Ok(())
    }

    /// The tree as it would be if nothing more were written.
    pub fn tree(&self) -> Result<Tree, TreeError> {
        let state = self.state();
        let nodes =
            state.nodes.iter().filter_map(|(path, node)| Some((path.clone(), node.clone()?)));
        let mut tree = Tree { nodes: nodes.collect() };
        if let Some((path, _)) =
            state.repeats.iter().find(|(path, node)| tree.nodes.get(path) != Some(node))
        {
            return Err(TreeError::Conflict { path: path.clone() });
        }
        tree.settle()?;
        Ok(tree)
    }

    pub fn finish(self) -> Result<Tree, TreeError> {
        let tree = self.tree()?;
        // All folders come first: where case is ignored, a link could stand in for one.
        for (path, node) in &tree.nodes {
            self.make_parents(path)?;
            if *node == Node::Dir {
                self.make_folder(&mut self.state(), path)?;
            }
        }
        if !os::HAS_LINKS_AND_MODES {
            return self.write_stand_ins(&tree).map(|()| tree);
        }
        for (path, node) in &tree.nodes {
            if let Node::Link { target } = node {
                let made = os::symlink(Path::new(target), &path.under(&self.root));
                made.map_err(|error| self.explain(&self.state(), path, error))?;
            }
        }
        Ok(tree)
    }

    pub(super) fn write_stand_ins(&self, tree: &Tree) -> Result<(), TreeError> {
        for (count, (copy, original)) in (1..).zip(tree.stand_ins()) {
            if count > self.limits.entries {
                return Err(TreeError::TooLarge { limit: self.limits.entries, unit: "entries" });
            }
            let mut source = fs_err::File::open(original.under(&self.root))?;
            self.count(source.metadata()?.len())?;
            io::copy(&mut source, &mut self.create(&copy)?)?;
        }
        Ok(())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn count(&self, size: u64) -> Result<(), TreeError> {
        if size > self.limits.bytes
            || self.bytes.fetch_add(size, Ordering::Relaxed) + size > self.limits.bytes
        {
            return Err(TreeError::TooLarge { limit: self.limits.bytes, unit: "bytes" });
        }
        Ok(())
    }

    /// Whether this is the first time that `path` is given.
    fn claim(&self, path: &TreePath) -> Result<bool, TreeError> {
        let mut state = self.state();
        if (state.nodes.len() + state.repeats.len()) as u64 >= self.limits.entries {
            return Err(TreeError::TooLarge { limit: self.limits.entries, unit: "entries" });
        }
        let first = !state.nodes.contains_key(path);
        if first {
            state.nodes.insert(path.clone(), None);
        }
        Ok(first)
    }

    fn record(&self, path: &TreePath, node: Node, first: bool) {
        let mut state = self.state();
        if first {
            state.nodes.insert(path.clone(), Some(node));
        } else {
            state.repeats.push((path.clone(), node));
        }
    }

    fn note(&self, path: &TreePath, node: Node) -> Result<(), TreeError> {
        let first = self.claim(path)?;
        self.record(path, node, first);
        Ok(())
    }

    fn create(&self, path: &TreePath) -> Result<fs_err::File, TreeError> {
        checkpoint::reach("tree.write")?;
        self.make_parents(path)?;
        let created =
            fs_err::OpenOptions::new().write(true).create_new(true).open(path.under(&self.root));
        created.map_err(|error| self.explain(&self.state(), path, error))
    }

    fn make_parents(&self, path: &TreePath) -> Result<(), TreeError> {
        let mut state = self.state();
        if path.ancestors().last().is_none_or(|parent| state.folders.contains(parent)) {
            return Ok(());
        }
        for parent in path.ancestors() {
            if let Some(Some(Node::File { .. })) = state.nodes.get(parent) {
                return Err(TreeError::NotAFolder { path: path.clone(), parent: parent.into() });
            }
            self.make_folder(&mut state, parent)?;
        }
        Ok(())
    }

    fn make_folder(&self, state: &mut State, folder: &str) -> Result<(), TreeError> {
        if !state.folders.contains(folder) {
            // One entry can imply a hundred folders.
            if state.folders.len() as u64 >= self.limits.entries {
                return Err(TreeError::TooLarge { limit: self.limits.entries, unit: "folders" });
            }
            let place = self.root.join(folder);
            fs_err::create_dir(&place).map_err(|error| self.explain(state, folder, error))?;
            os::set_mode(&place, 0o755)?;
            state.folders.insert(folder.into());
        }
        Ok(())
    }

    /// Names the earlier path that is in the way of `path`.
    fn explain(&self, state: &State, path: &str, error: io::Error) -> TreeError {
        if error.kind() != io::ErrorKind::AlreadyExists {
            return error.into();
        }
        // Some file systems also ignore the Unicode form. They resolve a name to its first spelling.
        let real = |name: &str| self.root.join(name).canonicalize().ok();
        let (lower, place) = (path.to_lowercase(), real(path));
        let known = state
            .nodes
            .keys()
            .map(|known| &**known)
            .chain(state.folders.iter().map(String::as_str));
        let mut others = known.filter(|known| *known != path);
        match others.find(|other| {
            other.to_lowercase() == lower || (place.is_some() && real(other) == place)
        }) {
            Some(first) => TreeError::CaseCollision { first: first.into(), second: path.into() },
            None => error.into(),
        }
    }
}

fn pour(
    content: &mut dyn Read,
    size: u64,
    sink: Option<&fs_err::File>,
    path: &str,
) -> io::Result<Digest> {
    let mut hasher = blake3::Hasher::new();
    let mut buffer = vec![0; size.min(BUFFER_SIZE) as usize];
    let mut left = size;
    while left > 0 {
        let chunk = &mut buffer[..left.min(BUFFER_SIZE) as usize];
        content.read_exact(chunk).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => {
                io::Error::new(error.kind(), format!("the data ends in the middle of `{path}`"))
            }
            _ => error,
        })?;
        hasher.update(chunk);
        left -= chunk.len() as u64;
        if let Some(mut file) = sink {
            file.write_all(chunk)?;
            let written = size - left;
            if written.is_multiple_of(WRITEBACK_SIZE) {
                os::start_writeback(file, written - WRITEBACK_SIZE, WRITEBACK_SIZE);
            }
        }
    }
    Ok(hasher.finalize().into())
}
