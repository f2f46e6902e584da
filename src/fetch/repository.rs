//! Sources that are a commit of a git repository.

use std::path::Path;

use super::{FetchError, Fetched, Fetcher};
use crate::git::{Commit, Remote};
use crate::net::NetError;
use crate::tree::{Access, TreeWriter};
use crate::unpack::Options;

impl Fetcher {
    /// The commit that a branch or tag names now.
    pub fn resolve_reference(
        &self,
        remote: &Remote,
        reference: &str,
    ) -> Result<Commit, FetchError> {
        self.reach(remote)?;
        let _task = self.reporter.task("resolving", format!("{reference} of {remote}"));
        Ok(remote.resolve(reference)?)
    }

    pub(super) fn fetch_commit(
        &self,
        remote: &Remote,
        commit: Commit,
        options: &Options,
        out: &Path,
    ) -> Result<Fetched, FetchError> {
        self.reach(remote)?;
        // Beside the entry being staged, so that it goes with whatever a killed fetch leaves.
        let scratch = tempfile::tempdir_in(out.parent().unwrap_or(out))?;
        let writer = TreeWriter::new(out, Access::ReadOnly)?;
        remote.export(commit, scratch.path(), options, &writer)?;
        Ok(Fetched { tree: writer.finish()?, origins: vec![remote.to_string()] })
    }

    fn reach(&self, remote: &Remote) -> Result<(), NetError> {
        if self.net.is_offline() && !remote.is_local() {
            return Err(NetError::Offline { url: remote.to_string() });
        }
        Ok(())
    }
}
