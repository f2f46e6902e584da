//! Fills the store from caches. A cache that fails costs a warning and a build, never the run.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use indicatif::DecimalBytes;

use super::{CacheError, Entry, LocalFiles, Remote, Settings, Standing, connect, pull};
use crate::events::Reporter;
use crate::net::{Net, NetError, redacted};
use crate::os;
use crate::plan::{Action, Step};
use crate::store::{Lease, Record, Store, name_in};
use crate::tree::{Digest, Tree};

struct Cache<'a> {
    shown: String,
    remote: Box<dyn Remote + 'a>,
    is_down: AtomicBool,
    has_forbidden: AtomicBool,
}

/// A trusted entry for a step.
pub struct Hit {
    cache: usize,
    entry: Entry,
    pub record: Record,
}

/// By cache and key.
type Answers = HashMap<(usize, Digest), Option<Arc<Hit>>>;

pub struct Caches<'a> {
    caches: Vec<Cache<'a>>,
    settings: &'a Settings,
    store: &'a Store,
    reporter: &'a Reporter,
    answers: Mutex<Answers>,
}

impl<'a> Caches<'a> {
    pub fn new(
        settings: &'a Settings,
        net: &'a Net,
        store: &'a Store,
        reporter: &'a Reporter,
    ) -> Result<Self, CacheError> {
        let mut caches: Vec<Cache<'_>> = Vec::new();
        for url in &settings.urls {
            let (shown, remote) = (redacted(url), connect(url, net)?);
            if settings.all_keys().is_empty() {
                return Err(CacheError::NoTrustedKey { url: shown });
            } else if url.scheme() == "file" || !net.is_offline() {
                caches.push(Cache {
                    shown,
                    remote,
                    is_down: false.into(),
                    has_forbidden: false.into(),
                });
            }
        }
        Ok(Self { caches, settings, store, reporter, answers: Mutex::default() })
    }

    /// Whether this run trusts every key that a store entry rests on.
    pub fn trusts(&self, record: &Record) -> bool {
        record
            .manifest_keys
            .iter()
            .all(|needed| self.settings.all_keys().iter().any(|key| key.to_string() == *needed))
    }

    /// Asks the caches in their order, each only when the one before has not served.
    pub fn hits(&self, step: &Step) -> impl Iterator<Item = Arc<Hit>> {
        let asked = if matches!(step.action, Action::Import(_)) { 0 } else { self.caches.len() };
        (0..asked).filter_map(move |cache| {
            let answers = || self.answers.lock().unwrap_or_else(PoisonError::into_inner);
            let known = answers().get(&(cache, step.key)).cloned();
            known.unwrap_or_else(|| {
                let hit =
                    self.ask(cache, step).unwrap_or_else(|error| self.give_up(cache, step, &error));
                answers().entry((cache, step.key)).or_insert(hit.map(Arc::new)).clone()
            })
        })
    }

    fn ask(&self, cache: usize, step: &Step) -> Result<Option<Hit>, CacheError> {
        let Cache { shown, remote, is_down, .. } = &self.caches[cache];
        if is_down.load(Ordering::Relaxed) {
            return Ok(None);
        }
        let Some(sealed) = remote.entry(&step.key.to_string())? else { return Ok(None) };
        let trusted = self.settings.all_keys();
        let (entry, signer) = Entry::open(&sealed, &trusted)?;
        if entry.key != step.key {
            return Err(CacheError::WrongEntry);
        }
        let theirs: Record =
            serde_json::from_value(entry.record.clone()).map_err(io::Error::from)?;
        let mut record = Record::new(step, &entry.tree, theirs.isolation, vec![shown.clone()]);
        let is_users = self.settings.keys.iter().any(|key| key.to_string() == signer.to_string());
        record.manifest_keys = Vec::from_iter((!is_users).then(|| signer.to_string()));
        Ok(Some(Hit { cache, entry, record }))
    }

    /// Writes a hit's files as the folder `to`. `None` leaves nothing there.
    pub fn pull(&self, hit: &Hit, step: &Arc<Step>, to: &Path) -> io::Result<Option<Tree>> {
        let cache = &self.caches[hit.cache];
        let (local, _leases) = local_files(self.store, self.settings, step)?;
        let task = self.reporter.task("pulling", &step.name);
        match pull(&*cache.remote, &hit.entry, &local, to, &task) {
            Ok(bytes) => {
                drop(task);
                self.settings
                    .pulled
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .insert(step.id());
                let (sent, size) = (DecimalBytes(bytes), DecimalBytes(hit.record.size));
                self.reporter
                    .note(format!("took {} ({size}) from {} in {sent}", step.name, cache.shown));
                Ok(Some(hit.entry.tree.clone()))
            }
            Err(error) => os::remove_all(to).map(|()| self.give_up(hit.cache, step, &error)),
        }
    }

    fn give_up<T>(&self, cache: usize, step: &Step, error: &CacheError) -> Option<T> {
        let Cache { shown, is_down, has_forbidden, .. } = &self.caches[cache];
        let is_first = |flag: &AtomicBool| !flag.swap(true, Ordering::Relaxed);
        let why = error.with_causes();
        match error {
            // It may only mean "absent", so the cache is asked about the other entries.
            _ if error.is_forbidden() => {
                if is_first(has_forbidden) {
                    self.reporter.warn(format!("the cache {shown} forbids {}, so it is built from its inputs: either the login is wrong, or it is absent and may not be listed", step.name));
                }
            }
            CacheError::Net(NetError::Status {
                status: reqwest::StatusCode::NOT_FOUND, ..
            })
            | CacheError::Signature(_)
            | CacheError::WrongEntry
            | CacheError::Io(_)
            | CacheError::Tree(_) => {
                self.reporter.warn(format!(
                    "not using {} from the cache {shown}, so it is built from its inputs: {why}",
                    step.name
                ));
            }
            _ => {
                if is_first(is_down) {
                    self.reporter.warn(format!("the cache {shown} is unavailable, so what is missing is built from its inputs: {why}"));
                }
            }
        }
        None
    }
}

/// The files that a step's output may share: those of its inputs and of its other versions.
pub(crate) fn local_files(
    store: &Store,
    settings: &Settings,
    step: &Arc<Step>,
) -> io::Result<(LocalFiles, Vec<Lease>)> {
    let (mut local, mut leases) = (LocalFiles::default(), Vec::new());
    let parts = step.parts();
    for part in &parts {
        if let Action::Import(import) = &part.action {
            local.add_placed(&import.tree, Standing::Foreign, |path| import.places[path].clone());
        }
    }
    let part_ids: BTreeSet<String> = parts.iter().map(|part| part.id()).collect();
    let is_version = |id: &str| name_in(id) == step.name;
    for id in store.ids()?.into_iter().filter(|id| is_version(id) || part_ids.contains(id)) {
        let lease = store.lease(&id)?;
        if let Some(entry) = store.entry(&lease)
            && let Ok(tree) = entry.tree()
        {
            let is_fresh =
                settings.pulled.lock().unwrap_or_else(PoisonError::into_inner).contains(&id);
            local.add(
                tree,
                &entry.path(),
                if is_fresh { Standing::Fresh } else { Standing::Stored },
            );
            leases.push(lease);
        }
    }
    Ok((local, leases))
}
