//! A folder as data: every path with its content hash.

mod digest;
mod flatten;
mod path;
mod scan;
mod select;
mod writer;

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use miette::Diagnostic;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use thiserror::Error;

pub use digest::Digest;
pub use path::TreePath;
pub(crate) use path::components;
pub use scan::{Difference, Scanner, hash_file, map_file};
pub use select::Selection;
pub use writer::{Access, FIXED_TIME, Limits, TreeWriter};

#[derive(Debug, Error, Diagnostic)]
pub enum TreeError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("the path `{path}` cannot be used: {reason}")]
    #[diagnostic(help("leave it out with `exclude`, or repack the input without it"))]
    BadPath { path: String, reason: String },
    #[error("the link `{path}` points outside its tree, to `{target}`")]
    #[diagnostic(help(
        "make it relative, leave it out with `exclude`, or set `reroot-links = true` on its source"
    ))]
    EscapingLink { path: TreePath, target: String },
    #[error("`{path}` is given twice with different content")]
    #[diagnostic(help("leave one out with `exclude`"))]
    Conflict { path: TreePath },
    #[error("`{path}` lies below `{parent}`, which is not a folder")]
    #[diagnostic(help("leave one of them out with `exclude`"))]
    NotAFolder { path: TreePath, parent: String },
    #[error("`{first}` and `{second}` are one name on this file system")]
    #[diagnostic(help("use a case-sensitive volume, or leave one out with `exclude`"))]
    CaseCollision { first: String, second: String },
    #[error("the tree is past the limit of {limit} {unit}")]
    #[diagnostic(help("narrow it with `select`"))]
    TooLarge { limit: u64, unit: &'static str },
    #[error("`{path}` no longer has the content that was recorded for it")]
    #[diagnostic(help("if it is in the store, run `ponypack repair`"))]
    Changed { path: String },
    #[error(transparent)]
    Glob(#[from] globset::Error),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum Node {
    File {
        size: u64,
        executable: bool,
        digest: Digest,
    },
    Link {
        target: String,
    },
    /// An empty folder. Other folders are implied by what they hold.
    Dir,
}

/// Where a path leads once links are followed.
#[derive(Debug, PartialEq, Eq)]
pub enum Resolved {
    Inside(String),
    Outside,
    Loop,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Tree {
    pub nodes: BTreeMap<TreePath, Node>,
}

impl Tree {
    /// The content hash: names, bytes, link targets and the executable bit, and nothing else.
    pub fn digest(&self) -> Digest {
        Digest::of_value(self)
    }

    pub fn size(&self) -> u64 {
        self.files().map(|(_, size)| size).fold(0, u64::saturating_add)
    }

    /// The regular files, with their sizes.
    pub fn files(&self) -> impl Iterator<Item = (&TreePath, u64)> {
        self.nodes.iter().filter_map(|(path, node)| match node {
            Node::File { size, .. } => Some((path, *size)),
            _ => None,
        })
    }

    pub fn is_folder(&self, path: &str) -> bool {
        use std::ops::Bound::{Included, Unbounded};
        let start = format!("{path}/");
        let mut after = self.nodes.range::<str, _>((Included(start.as_str()), Unbounded));
        path.is_empty()
            || self.nodes.get(path) == Some(&Node::Dir)
            || after.next().is_some_and(|(child, _)| child.starts_with(&start))
    }

    /// Follows links and `..` as the kernel would.
    pub fn resolve(&self, path: &str) -> Resolved {
        const MAX_LINKS: usize = 40;
        let mut pending: Vec<&str> = components(path).rev().collect();
        let (mut reached, mut links) = (Vec::new(), 0);
        while let Some(part) = pending.pop() {
            if part == ".." {
                if reached.pop().is_none() {
                    return Resolved::Outside;
                }
                continue;
            }
            reached.push(part);
            if let Some(Node::Link { target }) = self.nodes.get(reached.join("/").as_str()) {
                links += 1;
                if target.starts_with('/')
                    || !components(target).all(|part| part == ".." || crate::os::allows_name(part))
                {
                    return Resolved::Outside;
                } else if links > MAX_LINKS {
                    return Resolved::Loop;
                }
                reached.pop();
                pending.extend(components(target).rev());
            }
        }
        Resolved::Inside(reached.join("/"))
    }

    /// The regular file that `path` leads to.
    pub fn file(&self, path: &str) -> Option<(&TreePath, &Node)> {
        let Resolved::Inside(real) = self.resolve(path) else { return None };
        self.nodes
            .get_key_value(real.as_str())
            .filter(|(_, node)| matches!(node, Node::File { .. }))
    }

    /// Copies this tree from one folder into a new one, checking each file against its hash.
    pub fn copy(&self, from: &Path, to: &Path, access: Access) -> Result<(), TreeError> {
        let writer = TreeWriter::new(to, access)?;
        self.nodes
            .par_iter()
            .try_for_each(|(path, node)| writer.copy(path, node, &path.under(from)))?;
        writer.finish().map(drop)
    }

    /// Drops folder nodes that hold something, and refuses whatever could lead outside.
    pub fn settle(&mut self) -> Result<(), TreeError> {
        let mut implied = Vec::new();
        for path in self.nodes.keys() {
            for parent in path.ancestors() {
                match self.nodes.get_key_value(parent) {
                    Some((folder, Node::Dir)) => implied.push(folder.clone()),
                    Some(_) => {
                        return Err(TreeError::NotAFolder {
                            path: path.clone(),
                            parent: parent.into(),
                        });
                    }
                    None => {}
                }
            }
        }
        for folder in implied {
            self.nodes.remove(&folder);
        }
        for (path, node) in &self.nodes {
            if let Node::Link { target } = node
                && (target.is_empty() || self.resolve(path) == Resolved::Outside)
            {
                return Err(TreeError::EscapingLink { path: path.clone(), target: target.clone() });
            }
        }
        Ok(())
    }
}
