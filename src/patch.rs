//! Unified and git diffs, applied as `git apply -p1` would: a hunk may have moved, but its
//! context must match exactly.

use std::collections::BTreeMap;

use diffy::patch_set::{FileMode, FileOperation, FilePatch, ParseOptions, PatchSet};
use miette::Diagnostic;
use serde::Serializer;
use thiserror::Error;

use crate::tree::{Digest, Node, TreeError, TreePath, TreeWriter};

#[derive(Debug, Error, Diagnostic)]
pub enum PatchError {
    #[error("the patch `{patch}` cannot be read: {reason}")]
    #[diagnostic(help("make it with `git diff` or `git format-patch`, from text files only"))]
    Unreadable { patch: String, reason: String },
    #[error("the patch `{patch}` does not apply to `{path}`: {reason}")]
    #[diagnostic(help(
        "make it against this very source, with paths from its root and one prefix such as `a/`"
    ))]
    Rejected { patch: String, path: TreePath, reason: String },
    #[error(transparent)]
    #[diagnostic(transparent)]
    Tree(#[from] TreeError),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Patch {
    pub name: String,
    pub text: Vec<u8>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct File {
    pub content: Vec<u8>,
    pub executable: bool,
}

/// The files that patches touch, as they end up. `None` is a removed file.
pub type Changes = BTreeMap<TreePath, Option<File>>;

/// Patches a tree that is being written. Files shared with another tree are replaced, not edited.
pub fn apply(patches: &[Patch], writer: &TreeWriter) -> Result<(), PatchError> {
    let read = |path: &TreePath| match writer.node(path) {
        Some(Node::File { executable, .. }) => {
            Ok(Some(File { content: fs_err::read(path.under(writer.root()))?, executable }))
        }
        Some(_) => Err(TreeError::BadPath {
            path: path.to_string(),
            reason: "only files can be patched".into(),
        }),
        None => Ok(None),
    };
    for (path, file) in changes(patches, read)? {
        writer.remove(&path)?;
        if let Some(file) = file {
            writer.bytes(&path, file.executable, &file.content)?;
        }
    }
    Ok(())
}

/// What `patches`, in order, make of the files that `read` supplies.
pub fn changes(
    patches: &[Patch],
    read: impl Fn(&TreePath) -> Result<Option<File>, TreeError>,
) -> Result<Changes, PatchError> {
    let mut changes = Changes::new();
    for patch in patches {
        let patch = patch.without_signatures();
        for part in patch.parts()? {
            let current =
                |path: &TreePath| changes.get(path).cloned().map_or_else(|| read(path), Ok);
            let changed = patch.apply_part(&part, current)?;
            changes.extend(changed);
        }
    }
    Ok(changes)
}

/// How patches stand in a key: by name, so that `why` can tell which one changed.
pub fn by_name<S: Serializer>(patches: &[Patch], serializer: S) -> Result<S::Ok, S::Error> {
    let named = patches.iter().enumerate();
    serializer.collect_map(
        named.map(|(index, patch)| {
            (format!("{}.{}", index + 1, patch.name), Digest::of(&patch.text))
        }),
    )
}

impl Patch {
    /// `git format-patch` ends a commit with `-- ` and git's version, which reads as a removed line.
    fn without_signatures(&self) -> Self {
        let mut lines = self.text.split_inclusive(|byte| *byte == b'\n').peekable();
        let mut text = Vec::new();
        while let Some(line) = lines.next() {
            if line != b"-- \n" || !lines.peek().is_some_and(|next| next[0].is_ascii_digit()) {
                text.extend(line);
            }
        }
        Self { name: self.name.clone(), text }
    }

    fn parts(&self) -> Result<Vec<FilePatch<'_, [u8]>>, PatchError> {
        let count = |start: &[u8]| {
            self.text.split(|byte| *byte == b'\n').filter(|line| line.starts_with(start)).count()
        };
        let format = if count(b"diff --git ") > 0 {
            ParseOptions::gitdiff()
        } else {
            ParseOptions::unidiff()
        };
        let parts: Result<Vec<_>, _> = PatchSet::parse_bytes(&self.text, format).collect();
        let parts = parts.map_err(|error| self.unreadable(error))?;
        // The parser skips whatever it takes for prose, which must not include a change.
        let hunks: usize = parts
            .iter()
            .filter_map(|part| part.patch().as_text())
            .map(|text| text.hunks().len())
            .sum();
        if hunks != count(b"@@ -") {
            return Err(self.unreadable("it has a hunk that belongs to no file header"));
        }
        Ok(parts)
    }

    fn apply_part(
        &self,
        part: &FilePatch<'_, [u8]>,
        current: impl Fn(&TreePath) -> Result<Option<File>, TreeError>,
    ) -> Result<Changes, PatchError> {
        let hunks =
            part.patch().as_text().ok_or_else(|| self.unreadable("it changes a binary file"))?;
        if [part.old_mode(), part.new_mode()]
            .iter()
            .flatten()
            .any(|mode| matches!(mode, FileMode::Symlink | FileMode::Gitlink))
        {
            return Err(self.unreadable("it changes a link or a submodule"));
        }
        let path = |name: &[u8]| TreePath::new(&String::from_utf8_lossy(name));
        // Git writes the paths of a rename or a copy without a prefix.
        let prefix = usize::from(!part.operation().is_rename() && !part.operation().is_copy());
        let (from, to) = match part.operation().strip_prefix(prefix) {
            FileOperation::Create(to) => (None, Some(path(&to)?)),
            FileOperation::Delete(from) => (Some(path(&from)?), None),
            FileOperation::Modify { modified, .. } => {
                (Some(path(&modified)?), Some(path(&modified)?))
            }
            FileOperation::Rename { from, to } | FileOperation::Copy { from, to } => {
                (Some(path(&from)?), Some(path(&to)?))
            }
        };
        let rejected = |path: &TreePath, reason: &str| PatchError::Rejected {
            patch: self.name.clone(),
            path: path.clone(),
            reason: reason.into(),
        };

        let mut file = match &from {
            Some(from) => {
                current(from)?.ok_or_else(|| rejected(from, "the source has no such file"))?
            }
            None => File::default(),
        };
        if let Some(to) = &to
            && from.as_ref() != Some(to)
            && current(to)?.is_some()
        {
            return Err(rejected(to, "the source has that file already"));
        }
        let subject = to.as_ref().or(from.as_ref()).expect("every operation names a file");
        file.content = diffy::apply_bytes(&file.content, hunks)
            .map_err(|error| rejected(subject, &error.to_string()))?;
        if to.is_none() && !file.content.is_empty() {
            return Err(rejected(subject, "the file holds more than the patch removes"));
        }
        file.executable =
            part.new_mode().map_or(file.executable, |mode| *mode == FileMode::Executable);

        let removed = from.filter(|_| !part.operation().is_copy()).map(|from| (from, None));
        let mut changes: Changes = removed.into_iter().collect();
        changes.extend(to.map(|to| (to, Some(file))));
        Ok(changes)
    }

    fn unreadable(&self, reason: impl ToString) -> PatchError {
        PatchError::Unreadable { patch: self.name.clone(), reason: reason.to_string() }
    }
}
