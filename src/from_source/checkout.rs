//! Reads which LLVM a ponyc checkout vendors. Nothing in the checkout is changed.

use std::io;
use std::path::Path;

use super::FromSourceError;
use crate::git::{self, Commit, Remote, WorkTree};
use crate::patch::{self, File, Patch};
use crate::tree::TreePath;

const SUBMODULE: &str = "lib/llvm/src";
const PATCHES: &str = "lib/llvm/patches";

pub(super) struct Vendored {
    pub repository: Remote,
    pub commit: Commit,
    pub patches: Vec<Patch>,
}

impl Vendored {
    pub fn read(checkout: &Path) -> Result<Self, FromSourceError> {
        let checkout = std::path::absolute(checkout)?;
        let (commit, patches) = (named_commit(&checkout)?, patches(&checkout)?);
        let folder = checkout.join(SUBMODULE);
        let repository = match WorkTree::at(&folder) {
            Some(submodule) => {
                let found = submodule.head()?;
                if found != commit {
                    return Err(FromSourceError::OtherCommit { named: commit, found });
                }
                refuse_unsaved_edits(&submodule, &folder, &patches)?;
                submodule.remote()
            }
            None => {
                let file = checkout.join(".gitmodules");
                let address = git::setting(&file, &format!("submodule.{SUBMODULE}.url"))?;
                let address = address.ok_or(FromSourceError::NotNamed {
                    file,
                    what: "where LLVM's repository is",
                })?;
                Remote::new(&address, &checkout)
            }
        };
        Ok(Self { repository, commit, patches })
    }
}

/// The CMake file has it even where the checkout has no `.git`.
pub(crate) fn named_commit(checkout: &Path) -> Result<Commit, FromSourceError> {
    let file = checkout.join("lib/CMakeLists.txt");
    let text = fs_err::read_to_string(&file)?;
    let value = text
        .lines()
        .rev()
        .find_map(|line| line.trim().strip_prefix("set(LLVM_DESIRED_HASH")?.split('"').nth(1));
    let value =
        value.ok_or(FromSourceError::NotNamed { file, what: "which LLVM commit it wants" })?;
    Ok(value.to_owned().try_into()?)
}

/// The files that ponyc's own build applies, in its order.
pub(crate) fn patches(checkout: &Path) -> io::Result<Vec<Patch>> {
    let folder = checkout.join(PATCHES);
    if !folder.exists() {
        return Ok(Vec::new());
    }
    let mut patches = Vec::new();
    for file in fs_err::read_dir(folder)? {
        let file = file?;
        let name = file.file_name().to_string_lossy().into_owned();
        if name.ends_with(".diff") {
            patches.push(Patch { name, text: fs_err::read(file.path())? });
        }
    }
    patches.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(patches)
}

/// ponyc's build patches the submodule in place, so an edit is fine if the patches, or the first few
/// of them, account for it.
fn refuse_unsaved_edits(
    submodule: &WorkTree,
    folder: &Path,
    patches: &[Patch],
) -> Result<(), FromSourceError> {
    let mut edited = submodule.edited()?;
    let committed = |path: &TreePath| {
        let content = submodule.committed(path).map_err(io::Error::other)?;
        Ok(content.map(|content| File { content, executable: false }))
    };
    for count in (1..=patches.len()).rev() {
        if edited.is_empty() {
            break;
        }
        let patched = patch::changes(&patches[..count], committed)?;
        edited.retain(|path| {
            let expected =
                patched.get(path.as_str()).map(|file| file.as_ref().map(|file| &file.content));
            expected != Some(fs_err::read(folder.join(path)).ok().as_ref())
        });
    }
    edited.pop().map_or(Ok(()), |path| Err(FromSourceError::UnsavedEdit { path }))
}
