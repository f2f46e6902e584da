//! A folder of installed bundles, one of them active.
//!
//! ```text
//! bin/ponyc -> ../lib/pony/current/bin/ponyc
//! lib/pony/current -> <name>      the one link that a switch replaces
//! lib/pony/<name>/                a bundle
//! lib/pony/.ponypack/             state, lock and staging
//! ```

mod activate;
mod admit;
mod archive;
mod install;
mod state;

use std::io;
use std::path::{Component, Path, PathBuf};

use miette::Diagnostic;
use serde::Serialize;
use thiserror::Error;

pub use install::Installed;
use state::State;

use crate::bundle::{BundleError, Inventory};
use crate::events::{Reporter, bullets};
use crate::project::suggestion;
use crate::store::FileLock;
use crate::tree::{Selection, Tree, TreeError};
use crate::{checkpoint, os};

#[derive(Debug, Error, Diagnostic)]
pub enum PrefixError {
    #[error("ponyc would not find its runtime under `{}`: it drops any link path that holds {character:?}", prefix.display())]
    #[diagnostic(help("choose a prefix without that character"))]
    DroppedPath { prefix: PathBuf, character: char },
    #[error("`{}` holds the character that parts a `PATH` and a program's RUNPATH", prefix.display())]
    #[diagnostic(help("choose a prefix without `:`"))]
    Unlistable { prefix: PathBuf },
    #[error("`{}` lies in the store, where `gc` and `repair` would delete it", prefix.display())]
    #[diagnostic(help("choose a prefix outside `result` and ponypack's home"))]
    InStore { prefix: PathBuf },
    #[error("cannot write to the prefix `{}`", prefix.display())]
    #[diagnostic(help(
        "choose one that you own with `--prefix`, or stage the files with `DESTDIR`"
    ))]
    Unwritable { prefix: PathBuf, source: io::Error },
    #[error("`{}` is in the way, and ponypack did not put it there", path.display())]
    #[diagnostic(help("move it away, or choose another `--prefix`"))]
    NotOurs { path: PathBuf },
    #[error("the bundle needs {needs}, and this machine has {has}")]
    #[diagnostic(help(
        "use a bundle made for this machine, or stage this one for another with `DESTDIR`"
    ))]
    CannotRun { needs: String, has: String },
    #[error("nothing is installed in `{}`", prefix.display())]
    #[diagnostic(help("run `ponypack install`, or name another `--prefix`"))]
    Empty { prefix: PathBuf },
    #[error("`{name}` does not name one installed version")]
    Unknown {
        name: String,
        #[help]
        help: String,
    },
    #[error("no version was active before this one")]
    #[diagnostic(help("`ponypack list` shows what `ponypack switch` can choose"))]
    NoEarlier,
    #[error("`{name}` holds files that ponypack did not install:\n{files}")]
    #[diagnostic(help("move or delete them, then try again"))]
    ForeignFiles { name: String, files: String },
    #[error("`{}` has lost its inventory, so its files cannot be told from yours", folder.display())]
    #[diagnostic(help("run `ponypack repair` first, or delete that folder yourself"))]
    Unlisted { folder: PathBuf },
    #[error("`{name}` is damaged, and the store cannot supply it:\n{problems}")]
    #[diagnostic(help("install it again the way it was installed"))]
    Irreparable { name: String, problems: String },
    #[error("`{}` cannot be read: {problem}", path.display())]
    #[diagnostic(help("upgrade ponypack"))]
    State { path: PathBuf, problem: String },
    #[error(transparent)]
    #[diagnostic(transparent)]
    Bundle(#[from] BundleError),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Tree(#[from] TreeError),
    #[error(transparent)]
    Io(#[from] io::Error),
}

#[derive(Debug, Serialize)]
pub struct Version {
    pub name: String,
    pub path: PathBuf,
    pub active: bool,
}

pub struct Prefix {
    /// Where the files will be used from.
    place: PathBuf,
    /// Where they are written: `place`, under `DESTDIR` if there is one.
    root: PathBuf,
    reporter: Reporter,
}

/// The sole right to change a prefix.
pub struct Locked<'a> {
    prefix: &'a Prefix,
    state: State,
    _lock: FileLock,
}

impl Prefix {
    /// `place` is by default `~/.local`.
    pub fn new(
        place: Option<&Path>,
        destdir: Option<&Path>,
        reporter: Reporter,
    ) -> io::Result<Self> {
        let place = os::expand_home(place.unwrap_or(Path::new("~/.local")))?;
        let place: PathBuf = std::path::absolute(place)?.components().collect();
        let root = match destdir {
            Some(destdir) => {
                let mut below = PathBuf::new();
                for part in place.components() {
                    match part {
                        Component::Normal(name) => below.push(name),
                        Component::ParentDir => _ = below.pop(),
                        _ => {}
                    }
                }
                std::path::absolute(destdir)?.join(below)
            }
            None => place.clone(),
        };
        Ok(Self { place, root, reporter })
    }

    pub fn bin(&self) -> PathBuf {
        self.root.join("bin")
    }

    pub fn is_staged(&self) -> bool {
        self.root != self.place
    }

    pub fn list(&self) -> Result<Vec<Version>, PrefixError> {
        let active = self.active();
        let version = |name: String| Version {
            path: self.folder(&name),
            active: active.as_ref() == Some(&name),
            name,
        };
        Ok(State::read(self)?.versions.into_iter().map(version).collect())
    }

    pub fn lock(&self) -> Result<Locked<'_>, PrefixError> {
        let take = || {
            os::create_public_folders(&self.private(""))?;
            FileLock::exclusive(&self.private("lock"), "the prefix", &self.reporter)
        };
        let lock = take()
            .map_err(|source| PrefixError::Unwritable { prefix: self.root.clone(), source })?;
        os::remove_all(&self.private("staging"))?;
        let mut locked = Locked { prefix: self, state: State::read(self)?, _lock: lock };
        locked.finish_uninstall()?;
        Ok(locked)
    }

    /// Locks a prefix that has installed versions, and creates nothing in one that has none.
    pub fn lock_existing(&self) -> Result<Locked<'_>, PrefixError> {
        let state = State::read(self)?;
        let is_used = !state.versions.is_empty() || state.leaving.is_some();
        let locked = is_used.then(|| self.lock()).transpose()?;
        locked
            .filter(|locked| !locked.state.versions.is_empty())
            .ok_or_else(|| PrefixError::Empty { prefix: self.root.clone() })
    }

    fn folder(&self, name: &str) -> PathBuf {
        self.root.join("lib/pony").join(name)
    }

    fn private(&self, name: &str) -> PathBuf {
        self.folder(".ponypack").join(name)
    }
}

impl Locked<'_> {
    /// Makes an installed version the active one. `wanted` is its name, or a start of it.
    pub fn switch(&mut self, wanted: &str) -> Result<String, PrefixError> {
        let name = self.find(wanted)?;
        self.promote(&name)?;
        Ok(name)
    }

    /// Goes back to the version that was active before this one.
    pub fn rollback(&mut self) -> Result<String, PrefixError> {
        let name = self.earlier().ok_or(PrefixError::NoEarlier)?;
        self.prefix.activate(&name)?;
        // The history ends with the active version, so that `repair` can restore it.
        while self.state.history.pop_if(|last| *last != name).is_some() {}
        self.state.write(self.prefix)?;
        Ok(name)
    }

    /// Removes a version. If it is active, the one that was active before takes its place, or
    /// failing that another.
    pub fn uninstall(&mut self, wanted: &str) -> Result<String, PrefixError> {
        let (name, prefix) = (self.find(wanted)?, self.prefix);
        let folder = prefix.folder(&name);
        let ours = match Inventory::read(&folder) {
            Err(BundleError::NoInventory { .. }) => return Err(PrefixError::Unlisted { folder }),
            inventory => inventory?.tree,
        };
        let present = Tree::list(&folder, &Selection::default())?
            .into_iter()
            .filter(|(_, metadata)| !metadata.is_dir());
        let foreign: Vec<String> = present
            .filter(|(path, _)| !ours.nodes.contains_key(path))
            .map(|(path, _)| path.to_string())
            .collect();
        if !foreign.is_empty() {
            return Err(PrefixError::ForeignFiles { name, files: bullets(&foreign) });
        }
        if prefix.active().as_ref() == Some(&name) {
            match self.earlier().or_else(|| self.successor(Some(&name))) {
                Some(next) => {
                    self.promote(&next)?;
                    prefix.reporter.note(format!("`{next}` is active now"));
                }
                None => prefix.deactivate()?,
            }
        }
        self.state.versions.remove(&name);
        self.state.history.retain(|other| *other != name);
        self.state.leaving = Some(name.clone());
        self.state.write(prefix)?;
        self.finish_uninstall()?;
        Ok(name)
    }

    /// A version is disowned first and then deleted where it stands, since a folder in a
    /// container's image cannot be renamed.
    fn finish_uninstall(&mut self) -> io::Result<()> {
        let Some(name) = self.state.leaving.take() else { return Ok(()) };
        checkpoint::reach("uninstall.remove")?;
        os::remove_large(&self.prefix.folder(&name))?;
        os::remove_all(&self.stamp_path(&name))?;
        self.state.write(self.prefix)
    }

    fn find(&self, wanted: &str) -> Result<String, PrefixError> {
        let names = || self.state.versions.iter().map(String::as_str);
        let start = wanted.trim_end_matches('/').trim_start_matches('v');
        let begins = |name: &&str| {
            // A hash may be cut anywhere, but 0.6 does not mean 0.69.
            name.strip_prefix(start)
                .is_some_and(|rest| !rest.contains('-') || rest.starts_with(['-', '.']))
        };
        let unknown = |help| PrefixError::Unknown { name: wanted.into(), help };
        match names().filter(begins).collect::<Vec<_>>()[..] {
            [name] => Ok(name.into()),
            [] => Err(unknown(suggestion(wanted, names()))),
            ref several => Err(unknown(format!("it could be `{}`", several.join("` or `")))),
        }
    }

    fn earlier(&self) -> Option<String> {
        let position = self
            .state
            .history
            .iter()
            .position(|name| Some(name) == self.prefix.active().as_ref())?;
        self.state.history[..position].last().cloned()
    }

    /// The version to activate, other than `gone`: the last one used, of those with a compiler
    /// if there are any.
    fn successor(&self, gone: Option<&str>) -> Option<String> {
        let State { versions, history, .. } = &self.state;
        let can_be_active =
            |name: &&String| self.prefix.check_links(&self.prefix.folder(name)).is_ok();
        let others = versions
            .iter()
            .chain(history)
            .filter(|name| Some(name.as_str()) != gone)
            .filter(can_be_active);
        others.max_by_key(|name| activate::has_compiler(&self.prefix.folder(name))).cloned()
    }

    /// Activates a version as the newest in the history. The history is written first, and is
    /// valid whether or not the switch then happens.
    fn promote(&mut self, name: &str) -> Result<(), PrefixError> {
        let active = self.prefix.active();
        if active.as_deref() != Some(name) {
            self.prefix.check_links(&self.prefix.folder(name))?;
            let history = &mut self.state.history;
            history.truncate(
                history
                    .iter()
                    .position(|other| Some(other) == active.as_ref())
                    .map_or(history.len(), |position| position + 1),
            );
            history.retain(|other| other != name);
            history.push(name.into());
            self.state.write(self.prefix)?;
        }
        self.prefix.activate(name)
    }
}
