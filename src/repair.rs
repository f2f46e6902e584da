//! Mends the store, and then a prefix from the store.

use crate::bundle::Inventory;
use crate::prefix::{Prefix, PrefixError};
use crate::session::{Choices, Session, SessionError};
use crate::store::Entry;
use crate::store::upkeep::Damage;

pub struct Repaired {
    /// Store entries.
    pub discarded: Vec<Damage>,
    /// The id of the chosen bundle, if a damaged one made it be built.
    pub built: Option<String>,
    /// Installed versions.
    pub mended: Vec<Damage>,
}

/// The prefix's outcome stands apart, since what was mended holds even if it then fails.
pub fn repair(
    session: &Session,
    choices: &Choices,
    prefix: &Prefix,
) -> Result<(Repaired, Result<(), PrefixError>), SessionError> {
    let (store, build) = (&session.store, || session.bundle(choices));
    let is_bundle = |id: &str| id.ends_with("-bundle");
    let discarded = store.discard_damaged(&session.reporter)?;
    let built = discarded.iter().any(|damage| is_bundle(&damage.id)).then(build).transpose()?;
    let supply = |name: &str| {
        let is_wanted = |entry: &Entry| {
            Inventory::read(&entry.path()).is_ok_and(|inventory| inventory.name() == name)
        };
        let ids = store.ids().ok()?.into_iter().filter(|id| is_bundle(id));
        let stored = ids.filter_map(|id| store.entry(&store.lease(&id).ok()?));
        stored.chain(std::iter::once_with(build).flatten()).find(is_wanted)
    };
    let mut mended = Vec::new();
    let note = |id: &str, problems: &str| {
        mended.push(Damage { id: id.into(), problems: problems.into() });
    };
    let outcome = prefix.list().and_then(|versions| match versions.is_empty() {
        true => Ok(()),
        false => prefix.lock()?.repair(supply, note),
    });
    Ok((Repaired { discarded, built: built.map(|entry| entry.id().into()), mended }, outcome))
}
