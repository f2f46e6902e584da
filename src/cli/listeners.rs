//! Three ways to show events on standard error: bars, plain lines and JSON lines.

use std::collections::HashMap;
use std::io::{self, IsTerminal, Write};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use super::args::Global;
use crate::events::{Event, Listener, Reporter, Unit};

/// How often progress is written where lines pile up.
const LINE_INTERVAL: Duration = Duration::from_secs(15);
const JSON_INTERVAL: Duration = Duration::from_millis(250);

pub(super) fn reporter(global: &Global) -> Reporter {
    if global.json || global.quiet || !io::stderr().is_terminal() {
        Reporter::new(Lines { json: global.json, quiet: global.quiet, tasks: Mutex::default() })
    } else {
        Reporter::new(Bars::default())
    }
}

pub(super) fn report_failure(global: &Global, error: &miette::Report) {
    if global.json {
        let causes: Vec<String> = error.chain().skip(1).map(ToString::to_string).collect();
        let related: Vec<String> =
            error.related().into_iter().flatten().map(ToString::to_string).collect();
        let help = error.help().map(|help| help.to_string());
        say(
            serde_json::json!({ "event": "error", "message": error.to_string(), "causes": ([causes, related].concat()), "help": help }),
        );
    } else {
        say(format!("{error:?}").trim_end());
    }
}

fn say(line: impl std::fmt::Display) {
    // One write keeps the lines of several processes whole; with no reader there is no one to tell.
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}

fn message(event: &Event<'_>) -> Option<String> {
    match event {
        Event::Note { message } => Some((*message).into()),
        Event::Warning { message } => Some(format!("warning: {message}")),
        _ => None,
    }
}

struct Lines {
    json: bool,
    quiet: bool,
    /// Each task's title, and when it was last shown.
    tasks: Mutex<HashMap<u64, (String, Instant)>>,
}

impl Listener for Lines {
    fn on(&self, event: &Event<'_>) {
        let mut tasks = self.tasks.lock().unwrap_or_else(PoisonError::into_inner);
        let line = match *event {
            Event::Started { task, action, name } => Some(
                tasks.entry(task).or_insert((format!("{action} {name}"), Instant::now())).0.clone(),
            ),
            Event::Progress { task, done, total, .. } => {
                let interval = if self.json { JSON_INTERVAL } else { LINE_INTERVAL };
                let Some((title, shown)) =
                    tasks.get_mut(&task).filter(|(_, shown)| shown.elapsed() >= interval)
                else {
                    return;
                };
                *shown = Instant::now();
                Some(format!(
                    "{title}: {done}{}",
                    total.map(|total| format!(" of {total}")).unwrap_or_default()
                ))
            }
            Event::Finished { task, .. } => tasks.remove(&task).and(None),
            _ => message(event),
        };
        match line {
            _ if self.quiet && !matches!(event, Event::Warning { .. }) => {}
            _ if self.json => say(serde_json::json!(event)),
            Some(line) => say(line),
            None => {}
        }
    }
}

#[derive(Default)]
struct Bars {
    screen: MultiProgress,
    bars: Mutex<HashMap<u64, ProgressBar>>,
}

impl Listener for Bars {
    fn on(&self, event: &Event<'_>) {
        let style = |template| {
            ProgressStyle::with_template(template)
                .expect("the templates are fixed")
                .progress_chars("=> ")
        };
        let mut bars = self.bars.lock().unwrap_or_else(PoisonError::into_inner);
        match *event {
            Event::Started { task, action, name } => {
                let bar = ProgressBar::no_length()
                    .with_style(style("{spinner} {wide_msg} {elapsed}"))
                    .with_message(format!("{action} {name}"));
                bars.entry(task)
                    .or_insert(self.screen.add(bar))
                    .enable_steady_tick(Duration::from_millis(120));
            }
            Event::Progress { task, done, total: Some(total), unit } => {
                let Some(bar) = bars.get(&task) else { return };
                if bar.length().is_none() {
                    bar.set_style(style(match unit {
                        Unit::Bytes => {
                            "{spinner} {wide_msg} [{bar:24}] {bytes:>10} / {total_bytes:<10}"
                        }
                        Unit::Steps => {
                            "{spinner} {wide_msg} [{bar:24}] {pos} / {len}, about {eta} left"
                        }
                    }));
                }
                bar.set_length(total);
                bar.set_position(done);
            }
            Event::Finished { task, .. } => {
                bars.remove(&task).into_iter().for_each(|bar| bar.finish_and_clear())
            }
            _ => message(event).into_iter().for_each(|line| self.screen.suspend(|| say(line))),
        }
    }
}
