use std::borrow::Borrow;
use std::fmt;
use std::ops::Deref;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::TreeError;

pub const MAX_DEPTH: usize = 100;
const MAX_LENGTH: usize = 2048;

/// A path that cannot leave its tree: relative, `/`-separated, without `.` or `..`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct TreePath(String);

impl TreePath {
    /// Drops `.` and empty components, and refuses what could escape.
    pub fn new(text: &str) -> Result<Self, TreeError> {
        let refuse = |reason: &str| TreeError::BadPath {
            path: text.chars().take(200).collect(),
            reason: reason.into(),
        };
        let parts: Vec<&str> = components(text).collect();
        if text.starts_with('/') || parts.contains(&"..") {
            Err(refuse("it leads outside the tree"))
        } else if parts.is_empty() {
            Err(refuse("it names no file"))
        } else if parts.len() > MAX_DEPTH || text.len() > MAX_LENGTH {
            Err(refuse(&format!(
                "it is past the limit of {MAX_DEPTH} folders or {MAX_LENGTH} bytes"
            )))
        } else if !parts.iter().all(|part| crate::os::allows_name(part)) {
            Err(refuse("this system cannot give a file that name"))
        } else {
            Ok(Self(parts.join("/")))
        }
    }

    /// The folders that hold this path, outermost first.
    pub fn ancestors(&self) -> impl Iterator<Item = &str> {
        self.0.match_indices('/').map(|(end, _)| &self.0[..end])
    }

    pub fn file_name(&self) -> &str {
        self.0.rsplit('/').next().unwrap_or(&self.0)
    }

    /// The rest of the path below `folder`. The empty folder is the root.
    pub fn below(&self, folder: &str) -> Option<&str> {
        match folder.trim_end_matches('/') {
            "" => Some(&self.0),
            folder => self.0.strip_prefix(folder)?.strip_prefix('/'),
        }
    }

    pub fn under(&self, root: &Path) -> PathBuf {
        root.join(&self.0)
    }

    /// The target that a link at this path needs in order to reach `path`, given from the root.
    pub fn link_to(&self, path: &str) -> String {
        let from: Vec<&str> = components(&self.0).collect();
        let (from, to) = (&from[..from.len() - 1], components(path).collect::<Vec<_>>());
        let shared = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
        let steps: Vec<&str> =
            from[shared..].iter().map(|_| "..").chain(to[shared..].iter().copied()).collect();
        if steps.is_empty() { ".".into() } else { steps.join("/") }
    }
}

pub(crate) fn components(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split('/').filter(|part| !matches!(*part, "" | "."))
}

impl TryFrom<String> for TreePath {
    type Error = TreeError;

    fn try_from(text: String) -> Result<Self, TreeError> {
        Self::new(&text)
    }
}

impl Deref for TreePath {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for TreePath {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for TreePath {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}
