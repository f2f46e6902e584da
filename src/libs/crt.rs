//! The crt sources, which ponyc's build reads from its LLVM submodule.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{FORMAT, LibsError};
use crate::events::Reporter;
use crate::os;
use crate::store::Entry;
use crate::tree::{Digest, hash_file};

const SUBMODULE: &str = "lib/llvm/src";
/// Beside the sources, since they outlive `build`.
const RECEIPT: &str = "compiler-rt/ponypack.json";

/// Every content that was ever put there. Only these are replaced.
#[derive(Default, Serialize, Deserialize)]
struct Receipt {
    format: u32,
    written: BTreeSet<Digest>,
}

/// Writes the sources unless a real submodule has its own. Says whether it wrote any.
pub(super) fn place(
    checkout: &Path,
    entry: &Entry,
    reporter: &Reporter,
) -> Result<bool, LibsError> {
    let (submodule, wanted) = (checkout.join(SUBMODULE), entry.tree()?);
    if submodule.join(".git").exists() || submodule.join("llvm").exists() {
        return match wanted.files().find(|(file, _)| !file.under(&submodule).exists()) {
            Some((file, _)) => {
                Err(LibsError::PartialSubmodule { path: submodule, file: file.to_string() })
            }
            None => Ok(false),
        };
    }
    let write = |path: &Path, content: &[u8]| {
        fs_err::create_dir_all(path.with_file_name(""))?;
        os::write_atomically(path, content)
    };
    let kept = fs_err::read(submodule.join(RECEIPT)).ok();
    let kept = kept.and_then(|json| serde_json::from_slice::<Receipt>(&json).ok());
    let mut receipt = Receipt { format: FORMAT, ..kept.unwrap_or_default() };
    let mut changed = false;
    for (file, _) in wanted.files() {
        let (content, place) = (fs_err::read(file.under(&entry.path()))?, file.under(&submodule));
        let digest = Digest::of(&content);
        if receipt.written.insert(digest) {
            let json = serde_json::to_vec(&receipt).map_err(io::Error::from)?;
            write(&submodule.join(RECEIPT), &json)?;
        }
        match place.exists().then(|| hash_file(&place)).transpose()? {
            Some(found) if found == digest => {}
            Some(found) if !receipt.written.contains(&found) => reporter.warn(format!(
                "keeping `{}`, which ponypack did not write; remove it to get the pinned one",
                place.display()
            )),
            _ => {
                write(&place, &content)?;
                changed = true;
            }
        }
    }
    Ok(changed)
}
