//! Sources pinned by the hash of what they select, so that any wrapper of the same files will do.

use std::io::{self, Read};
use std::path::Path;

use super::{FetchError, Fetched, Fetcher, unavailable};
use crate::os;
use crate::plan::{Item, Origin};
use crate::tree::{Access, Digest, Tree, TreeWriter};
use crate::unpack::{Options, unpack};

impl Fetcher {
    pub(super) fn fetch_subtree(
        &self,
        item: &Item,
        pin: Digest,
        options: Options,
        out: &Path,
    ) -> Result<Fetched, FetchError> {
        let name = &item.input.name;
        let extract = |archive: &mut dyn Read, options: &Options, origin: String| {
            os::remove_all(out)?;
            let writer = TreeWriter::new(out, Access::ReadOnly)?;
            unpack(archive, options, &writer)
                .map_err(|source| FetchError::Unpack { name: name.clone(), source })?;
            match writer.finish()? {
                tree if tree.digest() == pin => Ok(Fetched { tree, origins: vec![origin] }),
                tree => Err(FetchError::Mismatch {
                    origin,
                    kind: "tree",
                    wanted: pin,
                    got: tree.digest(),
                }),
            }
        };
        let kept = self.download_path(pin);
        if let Ok(mut file) = fs_err::File::open(&kept)
            && let Ok(fetched) =
                extract(&mut file, &Options::default(), "an earlier download".into())
        {
            return Ok(fetched);
        }
        let options = Options { until: Some(pin), ..options };
        let mirrors = self.mirrored(pin).map(|origin| (origin, Options::default()));
        let mut attempts = Vec::new();
        for (origin, options) in
            mirrors.chain(item.origins.iter().map(|origin| (origin.clone(), options.clone())))
        {
            let attempt = || match &origin {
                Origin::Url(url) => {
                    extract(&mut self.net.open(url, 0)?, &options, origin.to_string())
                }
                _ => extract(
                    &mut fs_err::File::open(
                        self.download_path(self.download_unpinned(name, &origin, None)?),
                    )?,
                    &options,
                    origin.to_string(),
                ),
            };
            match attempt() {
                Ok(fetched) => {
                    return keep(&fetched.tree, out, &kept).map(|()| fetched).map_err(Into::into);
                }
                Err(error) => attempts.push(error),
            }
        }
        Err(unavailable(name, attempts))
    }
}

/// Keeps the subtree alone among the downloads, where mirrors and offline builds find it.
fn keep(tree: &Tree, folder: &Path, path: &Path) -> io::Result<()> {
    let aside =
        tempfile::Builder::new().prefix(".ponypack-").tempfile_in(path.parent().unwrap_or(path))?;
    let mut archive = tar::Builder::new(zstd::Encoder::new(aside.as_file(), 1)?);
    archive.mode(tar::HeaderMode::Deterministic);
    archive.follow_symlinks(false);
    for node in tree.nodes.keys() {
        archive.append_path_with_name(node.under(folder), &**node)?;
    }
    archive.into_inner()?.finish()?;
    os::set_mode(aside.path(), 0o644)?;
    os::rename(aside.path(), path)
}
