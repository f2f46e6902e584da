//! Bounded pipelines over plain threads.
//!
//! These block on the network and on each other, so they stay out of rayon's pool, from which they
//! may be called.

use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::thread;

/// Each worker holds a few blocks, so this bounds memory; the disk is the limit well before it.
const MAX_WORKERS: usize = 24;

/// How many threads to compute on.
pub fn count() -> usize {
    rayon::current_num_threads().min(MAX_WORKERS)
}

/// Hands items to the workers of [`fan_out`].
pub struct Feed<'a, T, E> {
    sender: SyncSender<T>,
    failure: &'a OnceLock<E>,
}

impl<T, E> Feed<'_, T, E> {
    /// Returns `false` once a worker has failed, and the producer should stop.
    #[must_use]
    pub fn send(&self, item: T) -> bool {
        !self.has_failed() && self.sender.send(item).is_ok()
    }

    pub fn has_failed(&self) -> bool {
        self.failure.get().is_some()
    }
}

/// Runs `produce` here, and `consume` on each of its items on `workers` threads, each of which
/// has a state of its own. The first failure ends both.
pub fn fan_out<T: Send, S: Default, E: Send + Sync>(
    workers: usize,
    produce: impl FnOnce(&Feed<'_, T, E>) -> Result<(), E>,
    consume: impl Fn(&mut S, T) -> Result<(), E> + Sync,
) -> Result<(), E> {
    let failure = OnceLock::new();
    let (sender, receiver) = sync_channel(workers);
    // The workers own the receiver, so that the producer is not left waiting if they panic.
    let receiver = std::sync::Arc::new(Mutex::new(receiver));
    thread::scope(|scope| {
        for receiver in std::iter::repeat_n(receiver, workers) {
            let (failure, consume) = (&failure, &consume);
            scope.spawn(move || {
                let mut state = S::default();
                while let Some(item) = next(&receiver) {
                    if failure.get().is_none()
                        && let Err(error) = consume(&mut state, item)
                    {
                        let _ = failure.set(error);
                    }
                }
            });
        }
        if let Err(error) = produce(&Feed { sender, failure: &failure }) {
            let _ = failure.set(error);
        }
    });
    failure.into_inner().map_or(Ok(()), Err)
}

fn next<T>(receiver: &Mutex<Receiver<T>>) -> Option<T> {
    receiver.lock().unwrap_or_else(PoisonError::into_inner).recv().ok()
}

pub fn for_each<T: Send, E: Send + Sync>(
    workers: usize,
    mut items: impl Iterator<Item = T>,
    consume: impl Fn(T) -> Result<(), E> + Sync,
) -> Result<(), E> {
    let produce = |feed: &Feed<'_, T, E>| {
        items.all(|item| feed.send(item));
        Ok(())
    };
    fan_out(workers, produce, |(): &mut (), item| consume(item))
}

/// Maps items on `workers` threads, and gives the results to `take` in their order.
pub fn map_in_order<T: Send, S: Default, R: Send, E: Send + Sync>(
    workers: usize,
    items: impl Iterator<Item = T>,
    map: impl Fn(&mut S, T) -> Result<R, E> + Sync,
    mut take: impl FnMut(R) -> Result<(), E>,
) -> Result<(), E> {
    let produce = |feed: &Feed<'_, (T, SyncSender<R>), E>| {
        let mut items = items.fuse();
        let mut pending = std::collections::VecDeque::new();
        loop {
            for item in items.by_ref().take(2 * workers + 1 - pending.len()) {
                let (sender, receiver) = sync_channel(1);
                if !feed.send((item, sender)) {
                    return Ok(());
                }
                pending.push_back(receiver);
            }
            // A result that never comes is a worker's failure, which `fan_out` reports.
            match pending.pop_front().and_then(|receiver| receiver.recv().ok()) {
                Some(result) => take(result)?,
                None => return Ok(()),
            }
        }
    };
    fan_out(workers, produce, |state, (item, sender)| {
        let _ = sender.send(map(state, item)?);
        Ok(())
    })
}
