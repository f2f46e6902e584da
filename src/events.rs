//! What the library tells its caller. It never prints.

use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Unit {
    Bytes,
    Steps,
}

#[derive(Debug, Serialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
pub enum Event<'a> {
    /// `action` is a lower-case present participle, such as `building`.
    Started {
        task: u64,
        action: &'a str,
        name: &'a str,
    },
    Progress {
        task: u64,
        done: u64,
        total: Option<u64>,
        unit: Unit,
    },
    Finished {
        task: u64,
        action: &'a str,
        name: &'a str,
        seconds: f64,
    },
    Note {
        message: &'a str,
    },
    Warning {
        message: &'a str,
    },
}

pub trait Listener: Send + Sync {
    fn on(&self, event: &Event<'_>);
}

/// A cheap handle for sending events. The default one discards them.
#[derive(Clone, Default)]
pub struct Reporter(Option<Arc<dyn Listener>>);

impl Reporter {
    pub fn new(listener: impl Listener + 'static) -> Self {
        Self(Some(Arc::new(listener)))
    }

    pub fn note(&self, message: impl AsRef<str>) {
        self.send(&Event::Note { message: message.as_ref() });
    }

    pub fn warn(&self, message: impl AsRef<str>) {
        self.send(&Event::Warning { message: message.as_ref() });
    }

    pub fn task(&self, action: &'static str, name: impl Into<String>) -> Task {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let (id, name) = (NEXT.fetch_add(1, Ordering::Relaxed), name.into());
        self.send(&Event::Started { task: id, action, name: &name });
        Task { reporter: self.clone(), id, action, name, start: Instant::now() }
    }

    fn send(&self, event: &Event<'_>) {
        if let Some(listener) = &self.0 {
            listener.on(event);
        }
    }
}

/// A piece of work under way. Dropping it reports the end.
pub struct Task {
    reporter: Reporter,
    id: u64,
    action: &'static str,
    name: String,
    start: Instant,
}

impl Task {
    pub fn progress(&self, done: u64, total: Option<u64>, unit: Unit) {
        self.reporter.send(&Event::Progress { task: self.id, done, total, unit });
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        let seconds = self.start.elapsed().as_secs_f64();
        self.reporter.send(&Event::Finished {
            task: self.id,
            action: self.action,
            name: &self.name,
            seconds,
        });
    }
}

/// A list for a message, cut short if it is long.
pub fn bullets(items: &[impl Display]) -> String {
    const SHOWN: usize = 20;
    let more = items.len().checked_sub(SHOWN + 1).map(|rest| format!("- and {} more", rest + 1));
    items
        .iter()
        .take(SHOWN)
        .map(|item| format!("- {item}"))
        .chain(more)
        .collect::<Vec<_>>()
        .join("\n")
}
