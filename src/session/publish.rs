//! Chooses which entries of the store a push sends.

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;

use url::Url;

use super::Session;
use crate::cache::{CacheError, Offer, Pushed, Pusher, connect, local_files};
use crate::execute::Executor;
use crate::plan::{Action, Step};
use crate::signing::SecretKey;
use crate::tree::Digest;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// The step, the parts that it is assembled from, what planning read, and whatever a script built.
    Results,
    /// Downloaded sources and build tools too.
    Everything,
}

/// Pushes `root`, and those of the entries behind it that the store has.
pub fn publish(
    session: &Session,
    executor: &Executor<'_>,
    root: &Arc<Step>,
    reach: Reach,
    url: &Url,
    key: &SecretKey,
) -> Result<Vec<Pushed>, CacheError> {
    let (store, remote) = (&session.store, connect(url, &session.fetcher.net)?);
    // The previous version may be pulled into it, which is too much for a /tmp in memory.
    let staging = store.stage(&store.lease(&format!("{}-push", root.id()))?, &session.reporter)?;
    let scratch = staging.out();
    fs_err::create_dir(&scratch)?;
    let mut pusher =
        Pusher::new(&*remote, key, &session.caches.all_keys(), &scratch, &session.reporter);
    let mut pushed = Vec::new();
    for step in selection(root, session.consulted(), reach) {
        let Some(entry) =
            store.entry(&store.lease(&step.id())?).filter(|entry| executor.accepts(&entry.record))
        else {
            continue;
        };
        let mut record = entry.record.clone();
        // They can name folders and hosts that are nobody else's business.
        record.origins.clear();
        let offer = Offer {
            key: step.key,
            name: &step.name,
            series: series(root, &step),
            record: serde_json::to_value(record).map_err(io::Error::from)?,
            tree: entry.tree()?,
            root: &entry.path(),
        };
        pushed.push(pusher.push(offer, &local_files(store, &session.caches, &step)?.0)?);
    }
    Ok(pushed)
}

/// They are in the order in which a client pulls them, so that each can refer to the blobs of
/// those before: the `steps` without which nothing is planned, then `root`, then its parts.
fn selection(root: &Arc<Step>, mut steps: Vec<Arc<Step>>, reach: Reach) -> Vec<Arc<Step>> {
    let parts: BTreeSet<Digest> = root.parts().iter().map(|part| part.key).collect();
    let is_fetch = |step: &Arc<Step>| matches!(step.action, Action::Fetch(_));
    let is_wanted = |step: &Arc<Step>| match step.action {
        // Whoever can work out the key of an import has its files.
        Action::Import(_) => false,
        _ if reach == Reach::Everything || step.key == root.key => true,
        Action::Fetch(_) => false,
        // Any other is put together from entries that are pushed themselves.
        Action::Assemble(_) => parts.contains(&step.key) && step.inputs().into_iter().any(is_fetch),
        _ => true,
    };
    steps.extend(root.closure().into_iter().rev().filter(is_wanted));
    steps
}

/// Each kind of bundle has a line of versions of its own in a shared cache.
fn series(root: &Step, step: &Step) -> Digest {
    let kind = match &root.action {
        Action::Bundle(bundle) => Some(&bundle.description),
        _ => None,
    };
    Digest::of_value(&(
        &step.name,
        kind.map(|kind| (&kind.host, &kind.targets, &kind.components, kind.ponyc.is_some())),
    ))
}
