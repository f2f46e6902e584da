//! Removing what is unused or damaged, beside other running processes.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde::Serialize;

use super::{FileLock, Store};
use crate::events::{Reporter, bullets};
use crate::tree::{Scanner, Selection};
use crate::{checkpoint, os};

/// How many locks are held at once, to stay below the limit on open files.
const BATCH: usize = 200;

/// The lock that everyone who reads the downloads or the indexes shares.
pub const DOWNLOADS_LEASE: &str = "downloads";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sweep {
    Entries,
    /// Also downloads, indexes, caches and unfinished builds.
    Everything,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    /// Only says what would go.
    DryRun,
    Remove,
}

#[derive(Debug, Default, Serialize)]
pub struct Collected {
    pub removed: Vec<String>,
    pub kept: usize,
    /// What went besides entries and their logs.
    pub files: Vec<PathBuf>,
}

#[derive(Debug, Serialize)]
pub struct Damage {
    pub id: String,
    pub problems: String,
}

impl Store {
    /// Removes each entry that no link leads to and no process uses.
    pub fn collect(&self, sweep: Sweep, effect: Effect) -> io::Result<Collected> {
        let (mut ids, live) = (self.ids()?, self.live()?);
        let total = ids.len();
        ids.retain(|id| !live.contains(id));
        ids.sort();
        let mut removed = Vec::new();
        for batch in ids.chunks(BATCH) {
            checkpoint::reach("gc.marked")?;
            let unused = batch
                .iter()
                .filter_map(|id| self.monopolise(id).map(|lock| Some((id, lock?))).transpose())
                .collect::<io::Result<Vec<_>>>()?;
            // A build may have linked its result since, but it cannot while these locks are held.
            let live = self.live()?;
            for (id, _lock) in unused.into_iter().filter(|(id, _)| !live.contains(*id)) {
                if effect == Effect::Remove {
                    self.evict(id)?;
                    os::remove_all(&self.log_path(id))?;
                }
                removed.push(id.clone());
            }
        }
        let mut files = Vec::new();
        self.leftovers(sweep, |path| {
            if effect == Effect::Remove {
                os::remove_all(&path)?;
            }
            files.push(path);
            Ok(())
        })?;
        files.sort();
        Ok(Collected { kept: total - removed.len(), removed, files })
    }

    /// Reads every entry against its hashes, and removes the damaged ones.
    pub fn discard_damaged(&self, reporter: &Reporter) -> io::Result<Vec<Damage>> {
        let scanner = Scanner::default();
        let inspect = |id: String| {
            let lease = self.lease(&id)?;
            let compare = || {
                let entry = self.entry(&lease).ok_or("- its record is lost")?;
                let tree = entry.tree().map_err(|_| "- its list of files is lost")?;
                Ok(bullets(
                    &tree.differences(
                        &scanner
                            .scan(&entry.path(), &Selection::default())
                            .map_err(|error| format!("- {error}"))?,
                    ),
                ))
            };
            let problems = compare().unwrap_or_else(|problem: String| problem);
            Ok((!problems.is_empty() && self.entries_folder().join(&id).exists())
                .then_some(Damage { id, problems }))
        };
        let found: Vec<Option<Damage>> =
            self.ids()?.into_par_iter().map(inspect).collect::<io::Result<_>>()?;
        let damaged: Vec<Damage> = found.into_iter().flatten().collect();
        for Damage { id, .. } in &damaged {
            let _lock = FileLock::exclusive(&self.use_lock(id), id, reporter)?;
            self.evict(id)?;
        }
        Ok(damaged)
    }

    /// The entries that links lead to, with all that they were made from.
    pub fn live(&self) -> io::Result<BTreeSet<String>> {
        let entries = self.entries_folder();
        let id_behind = |root: &Path| {
            let target = fs_err::read_link(os::read_pointer(root).ok()?).ok()?;
            Some(target.strip_prefix(&entries).ok()?.iter().next()?.to_str()?.to_owned())
        };
        let mut pending = Vec::new();
        for root in fs_err::read_dir(self.home.join("roots"))? {
            pending.extend(id_behind(&root?.path()));
        }
        let mut live = BTreeSet::new();
        while let Some(id) = pending.pop() {
            if live.insert(id.clone()) {
                pending.extend(self.record(&id).into_iter().flat_map(|record| record.inputs));
            }
        }
        Ok(live)
    }

    /// `None` while anyone holds a lease on it.
    fn monopolise(&self, id: &str) -> io::Result<Option<FileLock>> {
        FileLock::try_exclusive(&self.use_lock(id)).map_err(super::with_way_out)
    }

    /// Passes each leftover that no one is using to `remove`, while no one can start to.
    fn leftovers(
        &self,
        sweep: Sweep,
        mut remove: impl FnMut(PathBuf) -> io::Result<()>,
    ) -> io::Result<()> {
        let folders =
            if sweep == Sweep::Everything { &["staging", "builds"][..] } else { &["staging"] };
        for folder in folders {
            for id in self.own_names(folder)? {
                if let Some(_lock) = self.monopolise(&id)? {
                    remove(self.home.join(folder).join(id))?;
                }
            }
        }
        if sweep == Sweep::Everything
            && let Some(_lock) = self.monopolise(DOWNLOADS_LEASE)?
        {
            let downloads = self.own_names("downloads")?.into_iter();
            downloads
                .map(|name| self.downloads_folder().join(name))
                .chain([self.indexes_folder(), self.objects_folder()])
                .filter(|path| path.symlink_metadata().is_ok())
                .try_for_each(remove)?;
        }
        Ok(())
    }
}
