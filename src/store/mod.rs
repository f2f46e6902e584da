//! The store: one read-only folder for each key, put in place by a single rename.
//!
//! An entry is `out/` (its files), `tree.json` (their hashes) and `record.json` (how it was made).

mod entry;
mod locks;
mod staging;
pub mod upkeep;
pub mod why;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use etcetera::BaseStrategy;
use miette::Diagnostic;
use thiserror::Error;

pub use entry::{Entry, Lease, Record, name_in};
pub use locks::FileLock;
pub use staging::Staging;

use crate::tree::Digest;
use crate::{checkpoint, os};

const WRITABLE_HOME: &str = "set `PONYPACK_HOME` to a folder that you can write to";

#[derive(Debug, Error, Diagnostic)]
pub enum StoreError {
    #[error("cannot use `{}` for ponypack's state", home.display())]
    #[diagnostic(help("{WRITABLE_HOME}"))]
    Home { home: PathBuf, source: io::Error },
    #[error("the store entry `{id}` is damaged")]
    #[diagnostic(help("run `ponypack repair`"))]
    Damaged { id: String },
    #[error(transparent)]
    Io(#[from] io::Error),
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

    /// Where each input is kept under its hash.
    pub fn downloads_folder(&self) -> PathBuf {
        self.home.join("downloads")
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

    /// Whether a path lies in an entry of any store, also by way of a link such as `result`.
    pub fn is_within_entry(path: &Path) -> bool {
        os::resolved(path).ancestors().any(Self::is_entry_path)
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

    /// Why a compiler in this store cannot link where it stands, if it cannot.
    pub fn bar_to_linking(&self) -> Option<String> {
        let character = crate::platform::dropped_character(&self.home)?;
        Some(format!("ponyc cannot link from the store, since its path holds {character:?}"))
    }

    /// Take it before asking whether the entry exists.
    pub fn lease(&self, id: &str) -> io::Result<Lease> {
        Ok(Lease {
            id: id.into(),
            lock: Arc::new(FileLock::shared(&self.use_lock(id)).map_err(with_way_out)?),
        })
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

/// A lock is the first thing that any change to the store writes.
fn with_way_out(error: io::Error) -> io::Error {
    match error.kind() {
        kind @ (io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem) => {
            io::Error::new(kind, format!("{error}; {WRITABLE_HOME}"))
        }
        _ => error,
    }
}
