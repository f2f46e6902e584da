//! Turns each form of `--ponyc` into a step that gives the compiler in upstream's installed layout.

use std::path::Path;
use std::sync::Arc;

use rayon::prelude::*;
use semver::VersionReq;
use url::Url;

use super::catalogue::CATALOGUE;
use super::layout::Layout;
use super::memo::remember;
use super::{Facts, Libc, PonycError, Spec, release};
use crate::bundle::{Input, Pin};
use crate::lock::{LockError, Package, Request};
use crate::net::redacted;
use crate::os;
use crate::pack::Trust;
use crate::plan::{Action, Import, Step};
use crate::platform::Platform;
use crate::session::{Session, SessionError};
use crate::tree::{Digest, Node, Tree};

/// The name by which recipes know the compiler.
pub(super) const SOURCE: &str = "ponyc";

pub(super) struct Compiler {
    pub facts: Facts,
    pub step: Arc<Step>,
}

pub(super) struct Finder<'a> {
    pub session: &'a Session,
    pub host: &'a Platform,
    pub libc: Option<Libc>,
    pub releases: Url,
    pub trust: Trust,
}

/// The compiler as a bundle's inventory and bill of materials list it.
pub(super) fn input(version: Option<String>, pin: Pin) -> Input {
    Input {
        name: SOURCE.into(),
        version,
        registry: None,
        pin,
        license: Some(CATALOGUE.license.clone()),
    }
}

impl Finder<'_> {
    pub fn find(&self, spec: &Spec) -> Result<Compiler, SessionError> {
        let (url, sha256, version) = match spec {
            Spec::Path(folder) if folder.is_dir() => return Ok(self.folder(folder)?),
            Spec::Path(file) => {
                let url = crate::net::location("", |_| file.clone())?;
                let keys = Vec::from_iter(self.trust.keys.iter().map(ToString::to_string));
                let stamp = (os::change_stamp(&fs_err::metadata(file)?), self.trust.sha256, keys);
                let sha256 =
                    remember(self.session, &("file", file), &stamp, || self.download(&url))?;
                (url, sha256, None)
            }
            Spec::Url(url) => (url.clone(), self.pin_url(url)?, None),
            Spec::Release(requirement) => {
                let Package { file, sha256, version, .. } = self.pin_release(requirement)?;
                (
                    crate::net::location(&file.unwrap_or_default(), |path| path.into())?,
                    sha256,
                    Some(version),
                )
            }
        };
        self.archive(&url, self.trust.sha256.unwrap_or(sha256), version, spec)
    }

    fn folder(&self, folder: &Path) -> Result<Compiler, PonycError> {
        let layout = Layout::find(folder)?;
        // Links are followed, since an installed tree's may lead anywhere.
        let files =
            layout.files.iter().map(|(path, file)| Ok((path, file, fs_err::metadata(file)?)));
        let files = files.collect::<Result<Vec<_>, PonycError>>()?;
        let stamp = Vec::from_iter(
            files.iter().map(|(path, _, metadata)| (path, os::change_stamp(metadata))),
        );
        let (facts, tree) = remember(self.session, &("folder", folder), &stamp, || {
            let _task = self.session.reporter.task("reading", SOURCE);
            let nodes = files
                .par_iter()
                .map(|(path, file, metadata)| Ok(((*path).clone(), Node::read(file, metadata)?)));
            let facts = Facts::read(&layout)?;
            Ok::<_, PonycError>((facts, Tree { nodes: nodes.collect::<Result<_, PonycError>>()? }))
        })?;
        Ok(Compiler {
            facts,
            step: Step::new(SOURCE, Action::Import(Import::new(tree, layout.files))),
        })
    }

    /// Without a manifest there is no lock to keep a URL still, so it means what it serves now.
    fn pin_url(&self, url: &Url) -> Result<Digest, PonycError> {
        if let Some(given) = self.trust.sha256 {
            return Ok(given);
        } else if self.session.project.path.is_none() && self.session.options.offline {
            return Err(PonycError::UnpinnedOffline { url: redacted(url) });
        } else if self.session.project.path.is_none() {
            return self.download(url);
        }
        let pinned = self.pinned(&Request::url(url), || {
            Ok(Package {
                name: SOURCE.into(),
                version: String::new(),
                file: None,
                sha256: self.download(url)?,
                license: None,
            })
        })?;
        Ok(pinned.sha256)
    }

    fn pin_release(&self, requirement: &VersionReq) -> Result<Package, PonycError> {
        let find = |requirement: &VersionReq| {
            release::find(&self.session.fetcher.net, &self.releases, requirement)
        };
        let only = |version: &str| VersionReq::parse(&format!("={version}")).ok();
        let (mut requirement, mut found) = (requirement.clone(), None);
        // Likewise, `latest` stays still only in a project's lock.
        if self.session.project.path.is_none() && release::exact(&requirement).is_none() {
            let (version, _) = found.insert(find(&requirement)?);
            requirement = only(&version.to_string()).unwrap_or(requirement);
        }
        let written = Spec::Release(requirement.clone()).to_string();
        // Every host of one lock gets the same version.
        let elsewhere = self.session.pins.any(|request| matches!(request, Request::Ponyc { requirement, .. } if *requirement == written));
        let requirement =
            elsewhere.and_then(|package| only(&package.version)).unwrap_or(requirement);
        let host = self.host.name.clone();
        self.pinned(&Request::Ponyc { requirement: written, host }, || {
            let (version, release) = found.map_or_else(|| find(&requirement), Ok)?;
            let asset = release.archive_for(&version, self.host, self.libc)?;
            let sha256 = self.download(&asset.browser_download_url)?;
            let file = Some(redacted(&asset.browser_download_url));
            Ok(Package {
                name: asset.name.clone(),
                version: version.to_string(),
                file,
                sha256,
                license: None,
            })
        })
    }

    fn pinned(
        &self,
        request: &Request,
        resolve: impl FnOnce() -> Result<Package, PonycError>,
    ) -> Result<Package, PonycError> {
        let mut packages =
            self.session.pins.get_or(request, || Ok::<_, PonycError>(vec![resolve()?]))?;
        Ok(packages.pop().ok_or_else(|| LockError::Unpinned { request: request.to_string() })?)
    }
}
