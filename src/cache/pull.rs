//! Rebuilds a tree from the fewest bytes of a cache, given the files that are already here.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::blob::Decoder;
use super::entry::{self, Blob, Entry};
use super::remote::Remote;
use super::{CONNECTIONS, CacheError, LocalFiles};
use crate::blocks::record::{self, Record};
use crate::blocks::workers::{self, Feed};
use crate::blocks::{self, Assembler, Block, Member, Piece, damaged};
use crate::events::{Task, Unit};
use crate::os;
use crate::tree::{Access, Digest, TreeError, TreeWriter};

/// Writes the entry's tree as the folder `to`, and returns how many bytes that took.
pub fn pull(
    remote: &dyn Remote,
    entry: &Entry,
    local: &LocalFiles,
    to: &Path,
    task: &Task,
) -> Result<u64, CacheError> {
    match Puller::new(remote, entry, local, to, task)?.run() {
        Err(error) if error.is_damage() && !local.is_empty() => {
            // The damage may be in a file of our own, or in a patch against one.
            os::remove_all(to)?;
            pull(remote, entry, &LocalFiles::default(), to, task)
        }
        outcome => outcome,
    }
}

struct Puller<'a> {
    remote: &'a dyn Remote,
    entry: &'a Entry,
    local: &'a LocalFiles,
    homes: HashMap<Digest, Member<'a>>,
    writer: TreeWriter,
    task: &'a Task,
    received: AtomicU64,
}

struct Fetched<'a> {
    block: Block<'a>,
    record: Record,
    base: Option<Arc<fs_err::File>>,
}

impl<'a> Puller<'a> {
    fn new(
        remote: &'a dyn Remote,
        entry: &'a Entry,
        local: &'a LocalFiles,
        to: &Path,
        task: &'a Task,
    ) -> Result<Self, CacheError> {
        let writer = TreeWriter::new(to, Access::ReadOnly)?;
        Ok(Self {
            remote,
            entry,
            local,
            homes: entry::homes(&entry.tree),
            writer,
            task,
            received: AtomicU64::new(0),
        })
    }

    fn run(self) -> Result<u64, CacheError> {
        let rounds = self.rounds();
        let total = rounds.iter().flatten().map(|blob| blob.size).sum();
        let bases = rounds.iter().flatten().filter_map(|blob| blob.base).collect();
        let assembler = Assembler::new(&self.writer).keeping(bases);
        for round in &rounds {
            self.fetch(round, total, &assembler)?;
        }
        let remaining =
            self.entry.tree.nodes.iter().filter(|(path, _)| self.writer.node(path).is_none());
        workers::for_each(workers::count(), remaining, |(path, node)| {
            let Some(file) = Member::of(path, node) else {
                return self.writer.copy(path, node, Path::new(""));
            };
            self.local
                .supply(&file, &self.writer)
                .unwrap_or_else(|| self.writer.copy(path, node, &self.find(&file.digest)?))
        })?;
        if self.writer.finish()? != self.entry.tree {
            return Err(damaged("its blobs do not make up its tree").into());
        }
        Ok(total)
    }

    /// The blobs to fetch, each in a later round than its base, and the largest first.
    fn rounds(&self) -> Vec<Vec<&'a Blob>> {
        let is_local = |digest: &Digest| self.local.get(digest).is_some();
        let usable = self
            .entry
            .upgrades
            .iter()
            .filter(|upgrade| upgrade.base.as_ref().is_some_and(is_local));
        let upgrades: HashMap<&[Digest], &Blob> =
            usable.map(|upgrade| (&upgrade.contents[..], upgrade)).collect();
        let mut rounds: Vec<Vec<&Blob>> = Vec::new();
        let mut round_of = HashMap::new();
        for blob in self.entry.blobs.iter().filter(|blob| !blob.contents.iter().all(is_local)) {
            let blob = upgrades.get(&blob.contents[..]).copied().unwrap_or(blob);
            let awaited =
                blob.base.filter(|base| !is_local(base)).and_then(|base| round_of.get(&base));
            let round = awaited.map_or(0, |earlier| earlier + 1);
            round_of.extend(blob.contents.iter().map(|content| (*content, round)));
            rounds.resize_with(rounds.len().max(round + 1), Vec::new);
            rounds[round].push(blob);
        }
        rounds.iter_mut().for_each(|round| round.sort_by_key(|blob| std::cmp::Reverse(blob.size)));
        rounds
    }

    fn fetch(
        &self,
        blobs: &[&Blob],
        total: u64,
        assembler: &Assembler<'_>,
    ) -> Result<(), CacheError> {
        workers::fan_out(
            workers::count(),
            |feed| {
                workers::for_each(CONNECTIONS.min(blobs.len()), blobs.iter(), |blob| {
                    self.download(blob, total, feed)
                })
            },
            |decoder: &mut Decoder, Fetched { block, record, base }| {
                let bytes = decoder.decode(&block, record.payload()?, base.as_deref())?;
                Ok(assembler.write(&block, bytes, Some)?)
            },
        )
    }

    fn download(
        &self,
        blob: &Blob,
        total: u64,
        feed: &Feed<'_, Fetched<'a>, CacheError>,
    ) -> Result<(), CacheError> {
        if feed.has_failed() {
            return Ok(());
        }
        let files =
            blob.contents.iter().map(|digest| self.home(digest)).collect::<Result<Vec<_>, _>>()?;
        let base = match &blob.base {
            Some(digest) => Some(Arc::new(fs_err::File::open(self.find(digest)?)?)),
            None => None,
        };
        let mut stream = self.remote.open_blob(&blob.sha256)?;
        for block in blocks::cut(files.into_iter().map(Piece::from)) {
            let record = Record::read(&mut stream)?;
            let received =
                self.received.fetch_add(record.size(), Ordering::Relaxed) + record.size();
            self.task.progress(received, Some(total), Unit::Bytes);
            if !feed.send(Fetched { block, record, base: base.clone() }) {
                return Ok(());
            }
        }
        Ok(record::expect_end(&mut stream)?)
    }

    fn home(&self, digest: &Digest) -> Result<Member<'a>, TreeError> {
        Ok(*self
            .homes
            .get(digest)
            .ok_or_else(|| damaged("a blob holds a file that is not in its tree"))?)
    }

    /// Where a content is, once the rounds before have run.
    fn find(&self, digest: &Digest) -> Result<PathBuf, TreeError> {
        match self.local.get(digest) {
            Some(path) => Ok(path.clone()),
            None => Ok(self.home(digest)?.path.under(self.writer.root())),
        }
    }
}
