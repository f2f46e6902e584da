//! A compiler that comes as an archive: its first download, and what planning reads from it.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use sha2::{Digest as _, Sha256};
use url::Url;

use super::catalogue::CATALOGUE;
use super::layout::Layout;
use super::memo::inspect;
use super::origin::{Compiler, Finder, SOURCE, input};
use super::{Facts, PonycError, Spec};
use crate::bundle::Pin;
use crate::lock::LockError;
use crate::net::{local_path, redacted};
use crate::os;
use crate::pack::Examiner;
use crate::plan::{Action, Assembly, Fetch, Item, Origin, Part, Step};
use crate::session::{Session, SessionError};
use crate::store::{Record, name_in};
use crate::tree::{Access, Digest, Tree, TreePath, TreeWriter, map_file};

const ARCHIVE: &str = "ponyc-archive";

impl Finder<'_> {
    pub(super) fn archive(
        &self,
        url: &Url,
        sha256: Digest,
        version: Option<String>,
        spec: &Spec,
    ) -> Result<Compiler, SessionError> {
        let unpacked = unpacking(url, sha256, version);
        let shown = spec.to_string();
        let read = move |root: &Path, _: &Tree| read_unpacked(root, &shown);
        let (facts, places) = inspect(self.session, unpacked.clone(), &CATALOGUE.linked_in, read)?;
        let parts = places.into_iter().map(|(to, path)| Part {
            path,
            to: to.to_string(),
            optional: false,
            ..Part::whole(unpacked.clone())
        });
        Ok(Compiler {
            facts,
            step: Step::new(
                SOURCE,
                Action::Assemble(Assembly { parts: parts.collect(), ..Assembly::default() }),
            ),
        })
    }

    /// Learns the hash of an archive that nothing pins yet, once something has vouched for it.
    pub(super) fn download(&self, url: &Url) -> Result<Digest, PonycError> {
        let Session { store, fetcher, reporter, .. } = self.session;
        let examiner = Examiner::new(url, &self.trust, &fetcher.net).map_err(Box::new)?;
        // The entry's name is not known until the last byte, so the URL names a place meanwhile.
        let interim = unpacking(url, Digest::of(url.as_str().as_bytes()), None);
        let aside = store.stage(&store.lease(&interim.id())?, reporter)?;
        let writer = match self.may_have_unpacked(url, examiner.sha256())? {
            true => None,
            false => Some(TreeWriter::new(&aside.out(), Access::ReadOnly)?),
        };
        let mut verdict = None;
        let check = Box::new(|stream: &mut dyn Read| {
            verdict.insert(examiner.read(stream, writer.as_ref(), reporter)).is_ok()
        });
        let sha256 = fetcher.download_unpinned(SOURCE, &Origin::Url(url.clone()), Some(check));
        let sha256 = sha256.map_err(LockError::from)?;
        verdict.expect("a download from its start passes its consumer").map_err(Box::new)?;
        let Some(writer) = writer else { return Ok(sha256) };
        let step = unpacking(url, sha256, None);
        let lease = store.lease(&step.id())?;
        let staging = store.stage(&lease, reporter)?;
        if store.entry(&lease).is_none() {
            let tree = writer.finish()?;
            os::rename(&aside.out(), &staging.out())?;
            staging.commit(&step, Record::new(&step, &tree, None, vec![redacted(url)]), tree)?;
        }
        Ok(sha256)
    }

    /// Whether a cache or the store is likely to make unpacking needless.
    fn may_have_unpacked(&self, url: &Url, announced: Option<Digest>) -> io::Result<bool> {
        let Session { store, caches, .. } = self.session;
        if !caches.urls.is_empty() {
            return Ok(true);
        }
        let stored = Vec::from_iter(store.ids()?.into_iter().filter(|id| name_in(id) == ARCHIVE));
        let has = |sha256| stored.contains(&unpacking(url, sha256, None).id());
        Ok(match (announced, local_path(url)) {
            (Some(sha256), _) => has(sha256),
            (None, Some(file)) => {
                !stored.is_empty() && has(Digest(Sha256::digest(map_file(&file)?).into()))
            }
            (None, None) => {
                let mut records = stored.iter().filter_map(|id| store.record(id));
                records.any(|record| record.origins.contains(&redacted(url)))
            }
        })
    }
}

/// Its key depends on the hash alone.
fn unpacking(url: &Url, sha256: Digest, version: Option<String>) -> Arc<Step> {
    let item = Item {
        input: input(version, Pin::Sha256(sha256)),
        origins: vec![Origin::Url(url.clone())],
    };
    Step::new(ARCHIVE, Action::Fetch(Fetch { items: vec![item], ..Fetch::default() }))
}

/// The facts, and where the archive has each file of the installed layout.
fn read_unpacked(
    root: &Path,
    shown: &str,
) -> Result<(Facts, BTreeMap<TreePath, String>), PonycError> {
    let layout = Layout::find(root).map_err(|error| match error {
        PonycError::NoCompiler { .. } => PonycError::NoCompiler { path: shown.into() },
        error => error,
    })?;
    let facts = Facts::read(&layout)?;
    let place = |file: &Path| {
        let relative = file.strip_prefix(root).unwrap_or(file);
        relative.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
    };
    let files = layout.files.into_iter().filter(|(_, file)| file.is_file());
    Ok((facts, files.map(|(path, file)| (path, place(&file))).collect()))
}
