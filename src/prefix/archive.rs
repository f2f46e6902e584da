//! Installs a packed bundle, which needs neither a store nor a sandbox.

use miette::Diagnostic;
use thiserror::Error;
use url::Url;

use super::{Installed, Locked, PrefixError};
use crate::bundle::{BundleError, INVENTORY, Inventory};
use crate::events::bullets;
use crate::net::Net;
use crate::pack::{ReceiveError, Trust, receive};
use crate::tree::{Access, Node};

/// An inventory is read whole. This is room for more files than an archive may hold.
const INVENTORY_LIMIT: u64 = 128 << 20;

#[derive(Debug, Error, Diagnostic)]
pub enum ArchiveError {
    #[error("the archive is not a packed bundle")]
    #[diagnostic(help(
        "`ponypack pack` writes those; for a release of ponyc itself, use `--ponyc`"
    ))]
    NotABundle,
    #[error("the archive's inventory is past the limit of {INVENTORY_LIMIT} bytes")]
    #[diagnostic(help("pack it again with `ponypack pack`"))]
    HugeInventory,
    #[error("the archive differs from its own inventory:\n{problems}")]
    #[diagnostic(help("pack it again with `ponypack pack`"))]
    Altered { problems: String },
    #[error(transparent)]
    #[diagnostic(transparent)]
    Receive(#[from] ReceiveError),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Prefix(#[from] PrefixError),
}

impl Locked<'_> {
    pub fn install_archive(
        &mut self,
        archive: &Url,
        trust: &Trust,
        net: &Net,
    ) -> Result<Installed, ArchiveError> {
        let incoming = self.incoming().map_err(PrefixError::from)?;
        let received =
            receive(archive, trust, &incoming, Access::Writable, net, &self.prefix.reporter)?;
        if let Some((_, Node::File { size, .. })) = received.tree.file(INVENTORY)
            && *size > INVENTORY_LIMIT
        {
            return Err(ArchiveError::HugeInventory);
        }
        let inventory = Inventory::read(&incoming).map_err(|error| match error {
            BundleError::NoInventory { .. } => ArchiveError::NotABundle,
            error => PrefixError::from(error).into(),
        })?;
        let differences = inventory.tree.differences(&received.tree);
        if !differences.is_empty() {
            return Err(ArchiveError::Altered { problems: bullets(&differences) });
        }
        Ok(self.install(&incoming)?)
    }
}
