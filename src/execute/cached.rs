//! Takes a step from a binary cache, which spares making any of its inputs.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{BuildError, Executor};
use crate::plan::Step;
use crate::store::{Entry, Lease};

impl Executor<'_> {
    /// What `realise` would do about a missing step.
    pub fn verb(&self, step: &Step) -> &'static str {
        if self.is_cached(step) { "pull" } else { step.action.verb() }
    }

    pub(super) fn is_cached(&self, step: &Step) -> bool {
        self.caches.hits(step).any(|hit| self.accepts(&hit.record))
    }

    pub(super) fn pull(
        &self,
        step: &Arc<Step>,
        lease: &Lease,
        stored: impl Fn() -> Option<Entry>,
    ) -> Result<Option<Entry>, BuildError> {
        for hit in self.caches.hits(step) {
            if !self.accepts(&hit.record) {
                self.reporter.note(format!("not using {} from a cache: it was built with less isolation than the manifest requires", step.name));
                continue;
            }
            let staging = self.store.stage(lease, self.reporter)?;
            if let Some(entry) = stored() {
                return Ok(Some(entry));
            } else if let Some(tree) = self.caches.pull(&hit, step, &staging.out())? {
                return Ok(Some(staging.commit(step, hit.record.clone(), tree)?));
            }
        }
        Ok(None)
    }
}

/// What is made from an entry rests on the same keys as it does.
pub(super) fn manifest_keys(inputs: &[Entry]) -> Vec<String> {
    let keys = inputs.iter().flat_map(|input| input.record.manifest_keys.iter().cloned());
    BTreeSet::from_iter(keys).into_iter().collect()
}
