//! The store: one read-only folder for each key, put in place by a single rename.
//!
//! An entry is `out/` (its files), `tree.json` (their hashes) and `record.json` (how it was made).

mod locks;
pub mod upkeep;
pub mod why;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use etcetera::BaseStrategy;
use miette::Diagnostic;
use serde::{Deserialize, Serialize};
use thiserror::Error;

pub use locks::FileLock;

use crate::events::Reporter;
use crate::plan::Step;
use crate::sandbox::Isolation;
use crate::tree::{Digest, Tree};
use crate::{checkpoint, os};

#[derive(Debug, Error, Diagnostic)]
pub enum StoreError {
    #[error("cannot use `{}` for ponypack's state", home.display())]
    #[diagnostic(help("set `PONYPACK_HOME` to a folder that you can write to"))]
    Home { home: PathBuf, source: io::Error },
    #[error("the store entry `{id}` is damaged")]
    #[diagnostic(help("run `ponypack repair`"))]
    Damaged { id: String },
    #[error(transparent)]
    Io(#[from] io::Error),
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
    id: String,
    lock: Arc<FileLock>,
}

#[derive(Debug, Clone)]
pub struct Entry {
    pub record: Record,
    folder: PathBuf,
    lease: Lease,
    tree: Arc<OnceLock<Tree>>,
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

#[derive(Debug, Clone)]
pub struct Store {
    home: PathBuf,
}

impl Store {
    /// `home`, or by default ponypack's share of the platform's folder for application data.
    pub fn locate(home: Option<&Path>) -> Result<PathBuf, StoreError> {
        let default = || {
            etcetera::choose_base_strategy()
                .map(|folders| folders.data_dir().join("ponypack"))
                .map_err(io::Error::other)
        };
        home.map_or_else(default, |home| std::path::absolute(os::expand_home(home)?)).map_err(
            |source| StoreError::Home { home: home.unwrap_or(Path::new("~")).into(), source },
        )
    }

    pub fn open(home: Option<&Path>) -> Result<Self, StoreError> {
        let home = Self::locate(home)?;
        let prepare = || {
            for folder in ["store/v1", "builds", "downloads", "locks", "logs", "roots", "staging"] {
                fs_err::create_dir_all(home.join(folder))?;
            }
            os::real_path(&home)
        };
        Ok(Self {
            home: prepare().map_err(|source| StoreError::Home { home: home.clone(), source })?,
        })
    }

    pub fn home(&self) -> &Path {
        &self.home
    }

    pub fn entries_folder(&self) -> PathBuf {
        self.home.join("store/v1")
    }

    /// Where the registries' clients keep their state.
    pub fn indexes_folder(&self) -> PathBuf {
        self.home.join("package-indexes/v1")
    }

    /// Where long builds keep compiled objects.
    pub fn objects_folder(&self) -> PathBuf {
        self.home.join("objects/v1")
    }

    /// Whether a link's target is an entry of this store or of another.
    pub fn is_entry_path(target: &Path) -> bool {
        target.ends_with("out")
            && target.ancestors().nth(2).is_some_and(|entries| entries.ends_with("store/v1"))
    }

    pub fn build_folder(&self, id: &str) -> PathBuf {
        self.home.join("builds").join(id)
    }

    pub fn log_path(&self, id: &str) -> PathBuf {
        self.home.join("logs").join(format!("{id}.log"))
    }

    /// Each log with its entry's id, oldest first.
    pub fn logs(&self) -> io::Result<Vec<(String, PathBuf)>> {
        let mut logs: Vec<_> =
            fs_err::read_dir(self.home.join("logs"))?.collect::<Result<_, _>>()?;
        logs.sort_by_cached_key(|log| log.metadata().and_then(|metadata| metadata.modified()).ok());
        Ok(logs
            .iter()
            .map(|log| {
                (log.path().file_stem().unwrap_or_default().to_string_lossy().into(), log.path())
            })
            .collect())
    }

    pub fn lock_path(&self, name: &str) -> PathBuf {
        self.home.join("locks").join(name)
    }

    /// Take it before asking whether the entry exists.
    pub fn lease(&self, id: &str) -> io::Result<Lease> {
        Ok(Lease { id: id.into(), lock: Arc::new(FileLock::shared(&self.use_lock(id))?) })
    }

    /// An entry whose record is lost counts as absent, and is made again.
    pub fn entry(&self, lease: &Lease) -> Option<Entry> {
        let folder = self.entries_folder().join(&lease.id);
        Some(Entry {
            record: self.record(&lease.id)?,
            folder,
            lease: lease.clone(),
            tree: Arc::default(),
        })
    }

    pub fn record(&self, id: &str) -> Option<Record> {
        self.read_json(id, "record.json")
    }

    /// All that went into an entry's key.
    pub fn recipe(&self, id: &str) -> Option<serde_json::Value> {
        self.read_json(id, "step.json")
    }

    pub fn ids(&self) -> io::Result<Vec<String>> {
        self.own_names("store/v1")
    }

    /// What ponypack put in one of its folders. A home that was chosen carelessly, such as `~`,
    /// may have had a `downloads` or a `builds` of its own.
    fn own_names(&self, folder: &str) -> io::Result<Vec<String>> {
        let is_hash =
            |text: &str, size| text.len() == size && text.bytes().all(|b| b.is_ascii_hexdigit());
        let is_own = |name: &String| {
            name.starts_with(".ponypack-")
                || name.split_once('-').is_some_and(|(key, _)| is_hash(key, 32))
                || is_hash(name.trim_end_matches(".part"), 64)
        };
        let names = fs_err::read_dir(self.home.join(folder))?
            .map(|child| Ok(child?.file_name().to_string_lossy().into()));
        Ok(names.collect::<io::Result<Vec<String>>>()?.into_iter().filter(is_own).collect())
    }

    /// Takes the sole right to make an entry, and an empty folder to make it in.
    pub fn stage(&self, lease: &Lease, reporter: &Reporter) -> io::Result<Staging> {
        let name = lease.id.split_once('-').map_or(&*lease.id, |(_, name)| name);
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

    /// Points `link` at an entry, which `gc` then keeps for as long as the link does so.
    pub fn link(&self, entry: &Entry, link: &Path) -> io::Result<()> {
        let link = std::path::absolute(link)?;
        let root = self
            .home
            .join("roots")
            .join(Digest::of(link.as_os_str().as_encoded_bytes()).to_string());
        if os::read_pointer(&root).ok().as_ref() != Some(&link) {
            checkpoint::reach("store.link")?;
            os::write_pointer(&link, &root)?;
        }
        if fs_err::read_link(&link).ok() != Some(entry.path()) {
            checkpoint::reach("store.link")?;
            os::replace_link(&entry.path(), &link)?;
        }
        Ok(())
    }

    fn use_lock(&self, id: &str) -> PathBuf {
        self.lock_path(&format!("{id}.use"))
    }

    fn read_json<T: serde::de::DeserializeOwned>(&self, id: &str, name: &str) -> Option<T> {
        serde_json::from_slice(&fs_err::read(self.entries_folder().join(id).join(name)).ok()?).ok()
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
        if self.destination.exists() {
            os::rename(&self.destination, &self.folder.join("old"))?;
        }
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
