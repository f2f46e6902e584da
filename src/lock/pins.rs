//! Answers requests from the lock, and adds to it what is missing.

use std::io;
use std::path::PathBuf;
use std::sync::{Mutex, OnceLock, PoisonError};

use miette::Diagnostic;
use thiserror::Error;

use super::{Lock, Package, Reference, Request};
use crate::fetch::FetchError;
use crate::git::Commit;
use crate::project::{Document, ProjectError};

const EMBEDDED: &str = include_str!("../../manifests/default/ponypack.lock");

#[derive(Debug, Error, Diagnostic)]
pub enum LockError {
    #[error("the lock does not pin {request}")]
    #[diagnostic(help("run `ponypack lock` with the same options, or drop `--locked`"))]
    Unpinned { request: String },
    #[error(transparent)]
    #[diagnostic(transparent)]
    Fetch(#[from] FetchError),
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Mode {
    /// Keeps every pin, and adds missing ones.
    #[default]
    Extend,
    /// A missing pin is an error.
    Locked,
    /// Resolves everything afresh.
    Update,
}

pub struct Pins {
    path: PathBuf,
    mode: Mode,
    /// Whether the file belongs to a manifest, and so must be complete by itself.
    standalone: bool,
    embedded: OnceLock<Lock>,
    saved: Lock,
    current: Mutex<Lock>,
}

impl Pins {
    pub fn open(path: PathBuf, standalone: bool, mode: Mode) -> Result<Self, ProjectError> {
        let saved = if mode != Mode::Update && path.exists() {
            Lock::parse(&Document::read(&path)?)?
        } else {
            Lock::default()
        };
        Ok(Self {
            path,
            mode,
            standalone,
            embedded: OnceLock::new(),
            current: Mutex::new(saved.clone()),
            saved,
        })
    }

    pub fn path(&self) -> &std::path::Path {
        &self.path
    }

    /// The pin for a request: the lock's, else the embedded lock's, else what `resolve` finds.
    pub fn get(
        &self,
        request: &Request,
        resolve: impl FnOnce() -> Result<Vec<Package>, FetchError>,
    ) -> Result<Vec<Package>, LockError> {
        self.get_or(request, || Ok(resolve()?))
    }

    /// The first package of a request in the lock that `wanted` accepts.
    pub fn any(&self, wanted: impl Fn(&Request) -> bool) -> Option<Package> {
        let current = self.current.lock().unwrap_or_else(PoisonError::into_inner);
        current.pins.iter().find(|(request, _)| wanted(request))?.1.first().cloned()
    }

    /// As `get`, for a resolver with errors of its own.
    pub fn get_or<E: From<LockError>>(
        &self,
        request: &Request,
        resolve: impl FnOnce() -> Result<Vec<Package>, E>,
    ) -> Result<Vec<Package>, E> {
        let mut current = self.current.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(packages) = current.pins.get(request) {
            return Ok(packages.clone());
        }
        let embedded = self.embedded.get_or_init(|| {
            Lock::parse(&Document::embedded("ponypack.lock", EMBEDDED))
                .expect("the embedded lock is tested")
        });
        let packages = match embedded.pins.get(request).filter(|_| self.mode != Mode::Update) {
            Some(packages) if !self.standalone => return Ok(packages.clone()),
            _ if self.mode == Mode::Locked => {
                return Err(LockError::Unpinned { request: request.to_string() }.into());
            }
            Some(packages) => packages.clone(),
            None => resolve()?,
        };
        current.pins.insert(request.clone(), packages.clone());
        Ok(packages)
    }

    /// The commit that the lock holds for a branch or tag, else what `resolve` finds.
    pub fn commit(
        &self,
        reference: &Reference,
        resolve: impl FnOnce() -> Result<Commit, FetchError>,
    ) -> Result<Commit, LockError> {
        let mut current = self.current.lock().unwrap_or_else(PoisonError::into_inner);
        match current.commits.get(reference) {
            Some(commit) => Ok(*commit),
            None if self.mode == Mode::Locked => Err(LockError::Unpinned {
                request: format!("{} of {}", reference.name, reference.repository),
            }),
            None => Ok(*current.commits.entry(reference.clone()).or_insert(resolve()?)),
        }
    }

    /// Writes the lock if pins were added.
    pub fn save(&self) -> io::Result<()> {
        let current = self.current.lock().unwrap_or_else(PoisonError::into_inner);
        if *current == self.saved {
            return Ok(());
        }
        // Another run may have added pins of its own since this one read the file.
        let on_disk = Document::read(&self.path).ok().filter(|_| self.mode != Mode::Update);
        let mut merged =
            on_disk.and_then(|document| Lock::parse(&document).ok()).unwrap_or_default();
        merged.pins.extend(current.pins.clone());
        merged.commits.extend(current.commits.clone());
        crate::os::write_atomically(&crate::os::resolved(&self.path), merged.to_toml().as_bytes())
    }
}
