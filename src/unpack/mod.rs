//! The one unpacker: tar (plain, gzip, xz, zstd, bzip2), zip, and the conda and Debian packages
//! that wrap them. The format is told by content. It sees bytes before their hash is known, so
//! it trusts nothing: the writer confines paths and links and caps sizes.

mod indexed;
mod tar;
mod wrappers;
mod zip;

use std::collections::HashSet;
use std::io::{self, Read};

use miette::Diagnostic;
use thiserror::Error;

use crate::tree::{Selection, TreeError, TreePath, TreeWriter, components};

/// Names and link targets are held in memory, and compress to almost nothing.
const NAMES_LIMIT: u64 = 64 << 20;

#[derive(Debug, Error, Diagnostic)]
pub enum UnpackError {
    #[error("it is not an archive that ponypack reads")]
    #[diagnostic(help(
        "use tar (plain, gzip, xz, zstd or bzip2), zip, or a conda or Debian package"
    ))]
    UnknownFormat,
    #[error("`{path}` is {what}, which ponypack does not unpack")]
    #[diagnostic(help("leave it out with `exclude`, or repack the archive without it"))]
    Unsupported { path: String, what: &'static str },
    #[error("`{path}` is a hard link to `{target}`, which was not unpacked")]
    #[diagnostic(help("select that file too"))]
    LostLinkTarget { path: TreePath, target: String },
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Zip(#[from] ::zip::result::ZipError),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Tree(#[from] TreeError),
}

#[derive(Debug, Clone, Default)]
pub struct Options {
    /// Leading path components to drop.
    pub strip: usize,
    /// Applied after stripping.
    pub selection: Selection,
    /// Reads absolute link targets as paths from the tree's root, as a sysroot means them.
    pub reroot_links: bool,
    /// The name of the conda package being read. Its `info/` goes to `info/<name>/`, so that
    /// several packages can share a tree.
    pub conda_package: Option<String>,
    /// Stops reading a tar once the tree has this hash, since the rest cannot matter.
    pub until: Option<crate::tree::Digest>,
}

pub fn unpack(
    archive: &mut dyn Read,
    options: &Options,
    writer: &TreeWriter,
) -> Result<(), UnpackError> {
    wrappers::open(
        archive,
        &mut Target { options, writer, placed: HashSet::new(), entries: 0, bytes: 0, names: 0 },
    )
}

/// Where the entries of one archive go.
struct Target<'a> {
    options: &'a Options,
    writer: &'a TreeWriter,
    placed: HashSet<TreePath>,
    entries: u64,
    bytes: u64,
    names: u64,
}

impl Target<'_> {
    /// Counts an entry, selected or not, and says where it goes if it is wanted.
    fn admit(&mut self, name: &[u8], size: u64) -> Result<Option<TreePath>, UnpackError> {
        let limits = self.writer.limits();
        self.entries += 1;
        self.bytes = self.bytes.saturating_add(size);
        if self.entries > limits.entries {
            return Err(TreeError::TooLarge { limit: limits.entries, unit: "entries" }.into());
        } else if self.bytes > limits.bytes {
            return Err(TreeError::TooLarge { limit: limits.bytes, unit: "bytes" }.into());
        }
        self.count_name(name)?;
        let Some(path) = self.locate(name)? else { return Ok(None) };
        // As with tar itself, a later entry replaces an earlier one of the same name.
        if !self.placed.insert(path.clone()) {
            self.writer.remove(&path)?;
        }
        Ok(Some(path))
    }

    fn count_name(&mut self, name: &[u8]) -> Result<(), TreeError> {
        self.names += name.len() as u64;
        if self.names > NAMES_LIMIT {
            return Err(TreeError::TooLarge { limit: NAMES_LIMIT, unit: "bytes of names" });
        }
        Ok(())
    }

    fn is_complete(&self) -> bool {
        self.options
            .until
            .is_some_and(|wanted| self.writer.tree().is_ok_and(|tree| tree.digest() == wanted))
    }

    fn locate(&self, name: &[u8]) -> Result<Option<TreePath>, UnpackError> {
        let text = String::from_utf8_lossy(name);
        let mut parts: Vec<&str> = components(&text).skip(self.options.strip).collect();
        if let (Some(package), Some(&"info")) = (&self.options.conda_package, parts.first()) {
            parts.insert(1, package);
        }
        let stripped = parts.join("/");
        if stripped.is_empty() || !self.options.selection.matches(&stripped) {
            return Ok(None);
        }
        // Stripping must not hide an absolute or climbing name.
        TreePath::new(utf8(name)?)?;
        Ok(Some(TreePath::new(&stripped)?))
    }

    fn link(&mut self, path: &TreePath, target: &[u8]) -> Result<(), UnpackError> {
        self.count_name(target)?;
        match utf8(target)? {
            target if self.options.reroot_links && target.starts_with('/') => {
                self.writer.link(path, &path.link_to(target))?
            }
            target => self.writer.link(path, target)?,
        }
        Ok(())
    }
}

fn utf8(name: &[u8]) -> Result<&str, TreeError> {
    str::from_utf8(name).map_err(|_| TreeError::BadPath {
        path: String::from_utf8_lossy(name).into(),
        reason: "it is not UTF-8".into(),
    })
}
