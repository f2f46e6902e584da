//! Brings pinned inputs onto the machine: download, hash and unpack in one pass.
//!
//! Downloads are kept under their hash, so that folder is itself a mirror.

mod apt;
mod conda;
mod repository;
mod subtree;
mod transfer;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use miette::Diagnostic;
use thiserror::Error;
use url::Url;

use crate::bundle::Pin;
use crate::events::Reporter;
use crate::lock::{Package, Request};
use crate::net::{Net, NetError};
use crate::plan::{Fetch, Item, Origin};
use crate::store::Store;
use crate::store::upkeep::DOWNLOADS_LEASE;
use crate::tree::{Access, Digest, Selection, Tree, TreeError, TreeWriter};
use crate::unpack::{self, UnpackError};
use crate::{os, parallel};

const CONCURRENT_DOWNLOADS: usize = 16;

#[derive(Debug, Error, Diagnostic)]
pub enum FetchError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Net(#[from] NetError),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Tree(#[from] TreeError),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Git(#[from] crate::git::GitError),
    #[error("cannot unpack `{name}`")]
    #[diagnostic(forward(source))]
    Unpack { name: String, source: UnpackError },
    #[error("{origin} does not have the pinned {kind}\nwanted: {wanted}\n   got: {got}")]
    #[diagnostic(help(
        "nothing was stored; if you changed the source on purpose, pin the new hash"
    ))]
    Mismatch { origin: String, kind: &'static str, wanted: Digest, got: Digest },
    #[error("cannot fetch `{name}`")]
    Unavailable {
        name: String,
        #[related]
        attempts: Vec<FetchError>,
    },
    #[error("cannot resolve {request}: {problem}")]
    #[diagnostic(help(
        "check the package names and versions, and that the channel can be reached"
    ))]
    Unresolved { request: String, problem: String },
    #[error("cannot resolve {request}: no package matches `{spec}`")]
    #[diagnostic(help("check the package names and versions"))]
    NotOffered { request: String, spec: String },
    #[error("apt cannot supply `{name}`: {problem}")]
    #[diagnostic(help(
        "use a machine whose apt offers it, or a mirror that `ponypack fetch` filled there"
    ))]
    Apt { name: String, problem: String },
}

#[derive(Debug, Clone, Default)]
pub struct Mirrors {
    /// Each serves an input at `<mirror>/<hash>`.
    pub files: Vec<Url>,
    /// Stands in for the default address of conda channels.
    pub conda: Option<Url>,
}

pub struct Fetcher {
    pub net: Arc<Net>,
    store: Store,
    mirrors: Mirrors,
    reporter: Reporter,
}

/// A fetched tree, and where its archives came from.
pub struct Fetched {
    pub tree: Tree,
    pub origins: Vec<String>,
}

impl Fetcher {
    pub fn new(store: Store, net: Arc<Net>, mirrors: Mirrors, reporter: Reporter) -> Self {
        Self { net, store, mirrors, reporter }
    }

    /// Asks a registry which files answer a request.
    pub fn resolve(&self, request: &Request) -> Result<Vec<Package>, FetchError> {
        if self.net.is_offline() {
            return Err(NetError::Offline { url: format!("a pin for {request}") }.into());
        }
        let _lease = self.store.lease(DOWNLOADS_LEASE)?;
        let _task = self.reporter.task("resolving", request.to_string());
        let unresolved = |problem| FetchError::Unresolved { request: request.to_string(), problem };
        match request {
            Request::Conda { channel, subdir, specs, dependencies } => self
                .resolve_conda(channel, subdir, specs, *dependencies)
                .map_err(|error| match error.downcast::<conda::NoMatch>() {
                    Ok(absent) => {
                        FetchError::NotOffered { request: request.to_string(), spec: absent.0 }
                    }
                    Err(error) => unresolved(describe(&*error)),
                }),
            Request::Debian { arch, names } => {
                names.iter().map(|name| self.resolve_debian(name, arch)).collect()
            }
            _ => Err(unresolved("no registry serves it".into())),
        }
    }

    /// Pins a URL to what it serves now.
    pub fn resolve_url(&self, name: &str, url: &Url) -> Result<Vec<Package>, FetchError> {
        let sha256 = self.download_unpinned(name, &Origin::Url(url.clone()), None)?;
        Ok(vec![Package {
            name: name.into(),
            version: String::new(),
            file: None,
            sha256,
            license: None,
        }])
    }

    /// Fills the new folder `out` with what `fetch` selects.
    pub fn fetch(&self, fetch: &Fetch, out: &Path) -> Result<Fetched, FetchError> {
        let _lease = self.store.lease(DOWNLOADS_LEASE)?;
        let selection = Selection::new(&fetch.select, &fetch.exclude)?;
        let options = |item: &Item| unpack::Options {
            strip: fetch.strip,
            selection: selection.clone(),
            reroot_links: fetch.reroot_links,
            conda_package: matches!(item.origins.first(), Some(Origin::Conda { .. }))
                .then(|| item.input.name.clone()),
            until: None,
        };
        if let [item] = &fetch.items[..]
            && let (Pin::Commit(commit), [Origin::Git(remote)]) =
                (item.input.pin, &item.origins[..])
        {
            return self.fetch_commit(remote, commit, &options(item), out);
        }
        if let [item] = &fetch.items[..]
            && let Pin::Tree(pin) = item.input.pin
        {
            return self.fetch_subtree(item, pin, options(item), out);
        }
        let mut writer = TreeWriter::new(out, Access::ReadOnly)?;
        let outcomes = parallel::map(&fetch.items, CONCURRENT_DOWNLOADS, |item| {
            let unpack = |archive: &mut dyn io::Read| {
                unpack::unpack(archive, &options(item), &writer).is_ok()
            };
            self.obtain(item, fetch.file.is_none().then_some(Box::new(unpack)))
        });
        let obtained = outcomes.into_iter().collect::<Result<Vec<_>, _>>()?;
        if !obtained.iter().all(|obtained| obtained.streamed) {
            // The tree may hold bytes that failed their hash, so start again from checked files.
            os::remove_all(out)?;
            writer = TreeWriter::new(out, Access::ReadOnly)?;
            for item in &fetch.items {
                let mut file = fs_err::File::open(self.download_path(item.input.pin.digest()))?;
                match &fetch.file {
                    Some(name) => {
                        writer.file(name, false, file.metadata()?.len(), &mut file)?;
                    }
                    None => {
                        unpack::unpack(&mut file, &options(item), &writer).map_err(|source| {
                            FetchError::Unpack { name: item.input.name.clone(), source }
                        })?
                    }
                }
            }
        }
        Ok(Fetched {
            tree: writer.finish()?,
            origins: obtained.into_iter().map(|obtained| obtained.origin).collect(),
        })
    }

    /// Downloads again whatever is damaged, `gc --all` removed, or a binary cache made needless.
    pub fn restock(&self, fetch: &Fetch) -> Result<(), FetchError> {
        let _lease = self.store.lease(DOWNLOADS_LEASE)?;
        let (files, others): (Vec<_>, Vec<_>) =
            fetch.items.iter().partition(|item| matches!(item.input.pin, Pin::Sha256(_)));
        let obtained = parallel::map(&files, CONCURRENT_DOWNLOADS, |item| self.obtain(item, None));
        obtained.into_iter().try_for_each(|outcome| outcome.map(drop))?;
        // A power cut can leave a kept subtree empty.
        let is_kept = |pin| self.download_path(pin).metadata().is_ok_and(|file| file.len() > 0);
        if others.iter().any(|item| matches!(item.input.pin, Pin::Tree(pin) if !is_kept(pin))) {
            let downloads = self.store.downloads_folder();
            let scratch = tempfile::Builder::new().prefix(".ponypack-").tempdir_in(downloads)?;
            self.fetch(fetch, &scratch.path().join("out"))?;
        }
        Ok(())
    }

    /// Where a finished download is kept.
    pub fn download_path(&self, hash: Digest) -> PathBuf {
        self.store.downloads_folder().join(hash.to_string())
    }

    fn mirrored(&self, hash: Digest) -> impl Iterator<Item = Origin> {
        self.mirrors.files.iter().map(move |mirror| Origin::Url(below(mirror, &hash.to_string())))
    }
}

/// `path` under `base`, whether or not `base` ends in a slash.
fn below(base: &Url, path: &str) -> Url {
    let mut url = base.clone();
    if let Ok(mut segments) = url.path_segments_mut() {
        segments.pop_if_empty().extend(path.split('/'));
    }
    url
}

/// One error for all the origins that failed. A mirror may lack any file, so that goes unsaid.
fn unavailable(name: &str, mut attempts: Vec<FetchError>) -> FetchError {
    let last = attempts.pop();
    attempts.retain(|attempt| !matches!(attempt, FetchError::Net(error) if error.is_not_found()));
    match last {
        Some(last) if attempts.is_empty() => last,
        last => FetchError::Unavailable {
            name: name.into(),
            attempts: attempts.into_iter().chain(last).collect(),
        },
    }
}

fn describe(error: &dyn std::error::Error) -> String {
    std::iter::successors(Some(error), |error| (*error).source())
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join(": ")
}
