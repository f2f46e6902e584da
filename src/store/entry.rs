//! A finished entry, and the record of how it was made.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::{FileLock, StoreError};
use crate::plan::Step;
use crate::sandbox::Isolation;
use crate::tree::{Digest, Tree};

/// The source or recipe behind an entry's id.
pub fn name_in(id: &str) -> &str {
    id.split_once('-').map_or(id, |(_, name)| name)
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Record {
    pub name: String,
    pub key: Digest,
    /// The hash of the entry's tree.
    pub content: Digest,
    pub size: u64,
    /// The ids of the entries that it was made from.
    pub inputs: Vec<String>,
    /// The weakest isolation of any script behind it; `None` if there was no script.
    pub isolation: Option<Isolation>,
    /// Where its downloads came from.
    pub origins: Vec<String>,
    /// The keys, trusted by a manifest alone, that signed it or anything behind it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub manifest_keys: Vec<String>,
    /// Seconds since 1970.
    pub created: u64,
    pub ponypack: String,
}

impl Record {
    pub fn new(
        step: &Step,
        tree: &Tree,
        isolation: Option<Isolation>,
        origins: Vec<String>,
    ) -> Self {
        let inputs: std::collections::BTreeSet<String> =
            step.inputs().iter().map(|input| input.id()).collect();
        Self {
            name: step.name.clone(),
            key: step.key,
            content: tree.digest(),
            size: tree.size(),
            inputs: inputs.into_iter().collect(),
            isolation,
            origins,
            manifest_keys: Vec::new(),
            created: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs(),
            ponypack: env!("CARGO_PKG_VERSION").into(),
        }
    }
}

/// Keeps `gc` away from an entry, present or not, for as long as a clone of it lives.
#[derive(Debug, Clone)]
pub struct Lease {
    pub(super) id: String,
    pub(super) lock: Arc<FileLock>,
}

#[derive(Debug, Clone)]
pub struct Entry {
    pub record: Record,
    pub(super) folder: PathBuf,
    pub(super) lease: Lease,
    pub(super) tree: Arc<OnceLock<Tree>>,
}

impl Entry {
    pub fn id(&self) -> &str {
        &self.lease.id
    }

    /// Keeps `gc` away for as long as the command that this process becomes is running.
    pub fn pass_on_lease(&self) -> io::Result<()> {
        // Dropping the last clone would close the file.
        std::mem::forget(self.lease.clone());
        self.lease.lock.pass_on()
    }

    /// The folder of its files.
    pub fn path(&self) -> PathBuf {
        self.folder.join("out")
    }

    /// Whether it has lost files near its top, as it does to `rm -r result/`. Only `repair`
    /// reads everything.
    pub fn is_gutted(&self) -> bool {
        let modified = |path: &Path| path.metadata().and_then(|found| found.modified()).ok();
        let (out, committed) = (self.path(), modified(&self.folder.join("record.json")));
        let is_touched = walkdir::WalkDir::new(&out).max_depth(1).into_iter().any(|child| {
            child.map_or(true, |child| {
                child.file_type().is_dir() && modified(child.path()) > committed
            })
        });
        let has_all = |tree: &Tree| tree.files().all(|(path, _)| path.under(&out).exists());
        is_touched && !self.tree().is_ok_and(has_all)
    }

    pub fn tree(&self) -> Result<&Tree, StoreError> {
        if let Some(tree) = self.tree.get() {
            return Ok(tree);
        }
        let json = fs_err::read(self.folder.join("tree.json"))
            .ok()
            .filter(|json| Digest::of(json) == self.record.content);
        let tree = json
            .and_then(|json| serde_json::from_slice(&json).ok())
            .ok_or_else(|| StoreError::Damaged { id: self.id().into() })?;
        Ok(self.tree.get_or_init(|| tree))
    }
}
