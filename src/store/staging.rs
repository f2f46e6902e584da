//! How an entry enters the store and leaves it, so that no one ever sees half of one.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Entry, FileLock, Lease, Record, Store, name_in};
use crate::events::Reporter;
use crate::plan::Step;
use crate::tree::Tree;
use crate::{checkpoint, os};

impl Store {
    /// Takes the sole right to make an entry, and an empty folder to make it in.
    pub fn stage(&self, lease: &Lease, reporter: &Reporter) -> io::Result<Staging> {
        let name = name_in(&lease.id);
        let lock =
            FileLock::exclusive(&self.lock_path(&format!("{}.build", lease.id)), name, reporter)?;
        let folder = self.home.join("staging").join(&lease.id);
        os::remove_all(&folder)?;
        fs_err::create_dir_all(folder.join("new"))?;
        Ok(Staging {
            folder,
            destination: self.entries_folder().join(&lease.id),
            lease: lease.clone(),
            lock,
        })
    }

    /// The caller must hold the entry's lock alone.
    pub(super) fn evict(&self, id: &str) -> io::Result<()> {
        let aside = self.home.join("staging").join(id);
        os::remove_all(&aside)?;
        withdraw(&self.entries_folder().join(id), &aside)?;
        os::remove_all(&aside)
    }
}

/// An entry in the making. Dropped without `commit`, it leaves nothing.
pub struct Staging {
    folder: PathBuf,
    destination: PathBuf,
    lease: Lease,
    pub lock: FileLock,
}

impl Staging {
    /// Where the files go. It does not exist at first.
    pub fn out(&self) -> PathBuf {
        self.folder.join("new/out")
    }

    pub fn commit(self, step: &Step, record: Record, tree: Tree) -> io::Result<Entry> {
        let new = self.folder.join("new");
        checkpoint::reach("store.record")?;
        fs_err::write(new.join("tree.json"), serde_json::to_vec(&tree)?)?;
        fs_err::write(new.join("step.json"), serde_json::to_vec(&step.action)?)?;
        fs_err::write(new.join("record.json"), serde_json::to_vec_pretty(&record)?)?;
        checkpoint::reach("store.sync")?;
        os::sync_tree(&new)?;
        checkpoint::reach("store.rename")?;
        withdraw(&self.destination, &self.folder.join("old"))?;
        os::rename(&new, &self.destination)?;
        checkpoint::reach("store.renamed")?;
        Ok(Entry {
            record,
            folder: self.destination.clone(),
            lease: self.lease.clone(),
            tree: Arc::new(tree.into()),
        })
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        // Whatever stays is removed by the next attempt or by `gc`.
        let _ = os::remove_all(&self.folder);
    }
}

/// Frees an entry's place, if it is taken.
fn withdraw(entry: &Path, aside: &Path) -> io::Result<()> {
    use io::ErrorKind::{CrossesDevices, QuotaExceeded, StorageFull};
    if !entry.exists() {
        return Ok(());
    }
    match checkpoint::reach("store.withdraw").and_then(|()| os::rename(entry, aside)) {
        // A folder in a container's image cannot be renamed, nor always one on a full disk.
        // Without its record, whatever is left of an entry counts as absent.
        Err(error) if matches!(error.kind(), CrossesDevices | StorageFull | QuotaExceeded) => {
            os::remove_all(&entry.join("record.json"))?;
            os::remove_all(entry)?;
        }
        outcome => outcome?,
    }
    checkpoint::reach("store.withdrawn")
}
