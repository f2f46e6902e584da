//! Encodes store entries and uploads what the cache lacks. An entry goes up after all its blobs.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use serde::{Deserialize, Serialize};

use super::blob::{self, LoadedBase};
use super::delta::Base;
use super::entry::{self, Blob, Entry};
use super::remote::Remote;
use super::{CONNECTIONS, CacheError, LocalFiles, likeness, pull};
use crate::blocks::{Member, workers};
use crate::checkpoint;
use crate::events::{Reporter, Task, Unit};
use crate::sandbox::Isolation;
use crate::signing::{PublicKey, SecretKey};
use crate::tree::{Digest, Tree};

/// A file of this size is a blob by itself, and may be a patch or a base.
const LARGE: u64 = 1 << 20;
/// Smaller files travel together, about this much at a time.
const GROUP_SIZE: u64 = 2 << 20;

/// A store entry to push.
pub struct Offer<'a> {
    pub key: Digest,
    pub name: &'a str,
    /// Equal for the entries that are versions of one thing.
    pub series: Digest,
    pub record: serde_json::Value,
    pub tree: &'a Tree,
    pub root: &'a Path,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct Pushed {
    pub name: String,
    pub key: Digest,
    /// Zero if the cache had it all.
    pub bytes_sent: u64,
}

pub struct Pusher<'a> {
    remote: &'a dyn Remote,
    key: &'a SecretKey,
    trusted: Vec<PublicKey>,
    scratch: &'a Path,
    reporter: &'a Reporter,
    /// Blobs known to be in the cache, which later entries can refer to without encoding anything.
    known: Vec<Blob>,
    sent: AtomicU64,
}

impl<'a> Pusher<'a> {
    /// An entry that `key` or one of `trusted` has signed is left as it is.
    pub fn new(
        remote: &'a dyn Remote,
        key: &'a SecretKey,
        trusted: &[PublicKey],
        scratch: &'a Path,
        reporter: &'a Reporter,
    ) -> Self {
        let trusted = [trusted, &[key.public()]].concat();
        Self { remote, key, trusted, scratch, reporter, known: Vec::new(), sent: AtomicU64::new(0) }
    }

    /// `local` spares downloading the previous version in order to compare with it.
    pub fn push(&mut self, offer: Offer<'_>, local: &LocalFiles) -> Result<Pushed, CacheError> {
        let task = self.reporter.task("pushing", offer.name);
        let pushed = |bytes_sent| Pushed { name: offer.name.into(), key: offer.key, bytes_sent };
        let is_as_good = |existing: &Entry| {
            existing.key == offer.key && isolation(&existing.record) >= isolation(&offer.record)
        };
        let existing = self.look_up(&offer.key.to_string())?.filter(is_as_good);
        if let Some(existing) = existing
            && self.learn(existing.all_blobs())?
        {
            return Ok(pushed(0));
        }
        let latest = format!("latest-{}", offer.series);
        let previous = self.look_up(&latest)?;
        if let Some(previous) = &previous {
            self.learn(previous.blobs.iter())?;
        }
        let blobs = self.blobs(&offer, &task)?;
        let upgrades = match &previous {
            Some(previous) => self.upgrades(&offer, &blobs, previous, local, &task)?,
            None => Vec::new(),
        };
        let entry = Entry {
            key: offer.key,
            record: offer.record.clone(),
            tree: offer.tree.clone(),
            blobs,
            upgrades,
        };
        let sealed = entry.seal(self.key)?;
        checkpoint::reach("cache.entry")?;
        for name in [offer.key.to_string(), latest] {
            self.remote.put_entry(&name, &sealed, &entry)?;
        }
        self.known.extend(entry.all_blobs().cloned());
        Ok(pushed(self.sent.swap(0, Ordering::Relaxed) + sealed.len() as u64))
    }

    fn look_up(&self, name: &str) -> Result<Option<Entry>, CacheError> {
        let sealed = match self.remote.entry(name) {
            // A folder may not be there yet, and S3 may forbid a look at what is absent.
            Err(error) if error.is_forbidden() || matches!(error, CacheError::NoFolder) => None,
            other => other?,
        };
        let opened = sealed
            .map(|sealed| Entry::open(&sealed, &self.trusted).map(|(entry, _)| entry))
            .transpose();
        Ok(opened.unwrap_or_else(|error| {
            self.reporter.warn(format!("replacing the cache's entry {name}: {error}"));
            None
        }))
    }

    /// Notes which of `blobs` the cache still has, and says whether that is all of them.
    fn learn<'b>(&mut self, blobs: impl Iterator<Item = &'b Blob>) -> Result<bool, CacheError> {
        let mut is_whole = true;
        let ask = |(): &mut (), blob: &'b Blob| {
            Ok::<_, CacheError>(self.remote.has_blob(blob)?.then_some(blob))
        };
        workers::map_in_order(CONNECTIONS, blobs, ask, |present| {
            is_whole &= present.is_some();
            self.known.extend(present.cloned());
            Ok(())
        })?;
        Ok(is_whole)
    }

    fn blobs(&self, offer: &Offer<'_>, task: &Task) -> Result<Vec<Blob>, CacheError> {
        let homes = entry::homes(offer.tree);
        let (mut blobs, covered) = self.reusable(&homes);
        let mut files: Vec<Member<'_>> = homes.into_values().collect();
        files.sort_by_key(|file| file.path);
        let (mut large, mut small): (Vec<_>, Vec<_>) =
            files.into_iter().partition(|file| file.size >= LARGE);
        small.retain(|file| !covered.contains(&file.digest));
        let mut filled = 0;
        let groups = small.split_inclusive(|file| {
            filled = if filled >= GROUP_SIZE { file.size } else { filled + file.size };
            filled >= GROUP_SIZE
        });
        let send = |(): &mut (), group| self.send(offer, group, None, u64::MAX);
        workers::map_in_order(workers::count(), groups, send, |blob| {
            blobs.extend(blob);
            Ok(())
        })?;
        if large.iter().all(|file| covered.contains(&file.digest)) {
            return Ok(blobs);
        }
        // Programs go before the archives that they were linked from: an address is cheaper to
        // clear than to fill in.
        large.sort_by_key(|file| (!covered.contains(&file.digest), !file.executable, file.size));
        let bases = likeness::choose_bases(offer.root, &large)?;
        for (index, (file, base)) in large
            .iter()
            .zip(bases)
            .enumerate()
            .filter(|(_, (file, _))| !covered.contains(&file.digest))
        {
            task.progress(index as u64, Some(large.len() as u64), Unit::Steps);
            let base = base
                .map(|base| {
                    LoadedBase::read(&large[base].path.under(offer.root), large[base].digest)
                })
                .transpose()?;
            blobs.extend(self.send(offer, &[*file], base.as_ref(), u64::MAX)?);
        }
        Ok(blobs)
    }

    /// The known blobs that serve this tree as they are, and their contents.
    fn reusable(&self, homes: &HashMap<Digest, Member<'_>>) -> (Vec<Blob>, HashSet<Digest>) {
        let mut covered = HashSet::new();
        let blobs = self.known.iter().filter(|blob| {
            let fits = blob.base.is_none_or(|base| covered.contains(&base))
                && blob
                    .contents
                    .iter()
                    .all(|content| homes.contains_key(content) && !covered.contains(content));
            covered.extend(blob.contents.iter().filter(|_| fits));
            fits
        });
        (blobs.cloned().collect(), covered)
    }

    /// Patches from the previous entry's large files to those that took their place.
    fn upgrades(
        &self,
        offer: &Offer<'_>,
        blobs: &[Blob],
        previous: &Entry,
        local: &LocalFiles,
        task: &Task,
    ) -> Result<Vec<Blob>, CacheError> {
        let (homes, old_homes) = (entry::homes(offer.tree), entry::homes(&previous.tree));
        let replaced = blobs.iter().filter_map(|blob| {
            let [content] = &blob.contents[..] else { return None };
            let new = Some(homes[content]).filter(|new| new.size >= LARGE)?;
            let old = predecessor(new, &previous.tree)?;
            (old.size <= Base::MAX_SIZE && !old_homes.contains_key(content))
                .then_some((blob, new, old))
        });
        let (mut upgrades, mut unmade) = (Vec::new(), Vec::new());
        for (blob, new, old) in replaced {
            match self
                .known
                .iter()
                .find(|known| known.contents == blob.contents && known.base == Some(old.digest))
            {
                Some(known) => upgrades.push(known.clone()),
                None => unmade.push((blob, new, old)),
            }
        }
        let downloaded = tempfile::tempdir_in(self.scratch)?;
        let is_local = unmade.iter().all(|(_, _, old)| local.get(&old.digest).is_some());
        let without_upgrades = |error: CacheError| {
            self.reporter.warn(format!(
                "pushing {} without patches from its previous version: {error}",
                offer.name
            ));
            Ok(Vec::new())
        };
        if !is_local && let Err(error) = pull(self.remote, previous, local, downloaded.path(), task)
        {
            return without_upgrades(error);
        }
        for (blob, new, old) in unmade {
            let path = local
                .get(&old.digest)
                .filter(|_| is_local)
                .cloned()
                .unwrap_or_else(|| old.path.under(downloaded.path()));
            match LoadedBase::read(&path, old.digest) {
                Ok(base) => upgrades.extend(self.send(offer, &[new], Some(&base), blob.size)?),
                Err(error) => return without_upgrades(error.into()),
            }
        }
        Ok(upgrades)
    }

    /// Encodes and uploads a blob, if it comes out smaller than `limit`.
    fn send(
        &self,
        offer: &Offer<'_>,
        files: &[Member<'_>],
        base: Option<&LoadedBase>,
        limit: u64,
    ) -> Result<Option<Blob>, CacheError> {
        let (blob, file) = blob::encode(offer.root, files, base, self.scratch)?;
        if blob.size >= limit {
            return Ok(None);
        }
        if !self.remote.has_blob(&blob)? {
            checkpoint::reach("cache.blob")?;
            self.remote.put_blob(&blob, file.path())?;
            self.sent.fetch_add(blob.size, Ordering::Relaxed);
        }
        Ok(Some(blob))
    }
}

fn isolation(record: &serde_json::Value) -> Option<Isolation> {
    Isolation::deserialize(&record["isolation"]).ok()
}

/// The file of the same name whose path ends most alike, since a version may be part of the path.
fn predecessor<'a>(new: Member<'_>, previous: &'a Tree) -> Option<Member<'a>> {
    let files = previous.nodes.iter().filter_map(|(path, node)| Member::of(path, node));
    let shared = |old: &Member<'_>| {
        old.path.rsplit('/').zip(new.path.rsplit('/')).take_while(|(a, b)| a == b).count()
    };
    files
        .filter(|old| old.path.file_name() == new.path.file_name())
        .max_by_key(|old| (shared(old), old.size))
}
