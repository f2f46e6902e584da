//! The `ponypack` program: the only part of the crate that prints.

mod args;
mod build;
mod cache;
mod cover;
mod explain;
mod key;
mod libs;
mod listeners;
mod manual;
mod pack;
mod prefix;
mod project;
mod shell;
mod upkeep;
mod verify;

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use miette::{IntoDiagnostic, MietteHandlerOpts, Result, WrapErr, bail, miette};
use serde::Serialize;

use crate::events::Reporter;
use crate::fetch::Mirrors;
use crate::lock;
use crate::session::{Options, Session};
use crate::store::Store;
use args::{Cli, Command, Global};

const MOST_THREADS_PER_CORE: usize = 4;

pub fn main() -> ExitCode {
    forget_empty_variables();
    let Cli { command, global } = Cli::as_typed();
    // Unwrapped lines keep paths and hashes whole for copying.
    let _ = miette::set_hook(Box::new(|_| {
        Box::new(MietteHandlerOpts::new().wrap_lines(false).build())
    }));
    if let Some(jobs) = global.jobs {
        // Idle threads search each other for work, so thousands of them stall the whole machine.
        let threads = jobs.get().min(cores() * MOST_THREADS_PER_CORE);
        let _ = rayon::ThreadPoolBuilder::new().num_threads(threads).build_global();
    }
    let context = Context { reporter: listeners::reporter(&global), global };
    run(command, &context).unwrap_or_else(|error| {
        listeners::report_failure(&context.global, &error);
        ExitCode::FAILURE
    })
}

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// CI systems set a variable to nothing where it has no value, and clap would take that for one.
fn forget_empty_variables() {
    for (name, value) in std::env::vars_os() {
        if value.is_empty() && name.as_encoded_bytes().starts_with(b"PONYPACK_") {
            // SAFETY: `main` calls this before any other thread exists.
            unsafe { std::env::remove_var(name) };
        }
    }
}

fn run(command: Command, context: &Context) -> Result<ExitCode> {
    match command {
        Command::Build(command) => command.run(context)?,
        Command::Verify(command) => command.run(context)?,
        Command::Libs(command) => command.run(context)?,
        Command::Run(command) => return command.run(context),
        Command::Env(command) => command.run(context)?,
        Command::Pack(command) => command.run(context)?,
        Command::Cache(command) => command.run(context)?,
        Command::Key(command) => command.run(context)?,
        Command::Install(command) => command.run(context)?,
        Command::List(command) => command.run(context)?,
        Command::Switch(command) => command.run(context)?,
        Command::Rollback(command) => command.run(context)?,
        Command::Uninstall(command) => command.run(context)?,
        Command::Doctor(command) => command.run(context)?,
        Command::Gc(command) => command.run(context)?,
        Command::Repair(command) => command.run(context)?,
        Command::Init(command) => command.run(context)?,
        Command::Lock(command) => command.run(context)?,
        Command::Fetch(command) => command.run(context)?,
        Command::Cover(command) => return command.run(context),
        Command::Why(command) => command.run(context)?,
        Command::Log(command) => command.run(context)?,
        Command::Completions(command) => command.run()?,
        Command::Manual(command) => command.run()?,
    }
    Ok(ExitCode::SUCCESS)
}

/// What every command is given.
struct Context {
    global: Global,
    reporter: Reporter,
}

impl Context {
    fn options(&self) -> Options {
        let global = &self.global;
        Options {
            home: global.home.clone(),
            manifest: global.manifest.clone(),
            offline: global.offline,
            stall: Duration::from_secs(global.timeout),
            lock: if global.locked { lock::Mode::Locked } else { lock::Mode::Extend },
            jobs: global.jobs.map_or_else(cores, usize::from),
            workers: global.worker.clone(),
            max_isolation: global.max_isolation,
            caches: global.cache.clone(),
            trusted_keys: global.trusted_key.clone(),
            mirrors: Mirrors { files: global.mirror.clone(), conda: global.conda_mirror.clone() },
        }
    }

    fn session(&self) -> Result<Session> {
        std::env::current_dir().map_err(|error| {
            miette!(
                help = "change to a folder that exists",
                "the working folder cannot be used: {error}"
            )
        })?;
        Ok(Session::open(self.options(), self.reporter.clone())?)
    }

    /// For commands that need no manifest.
    fn store(&self) -> Result<Store> {
        Ok(Store::open(self.global.home.as_deref())?)
    }

    /// Prints a command's result: `value` under `--json`, else `text`.
    fn print(&self, value: &impl Serialize, text: impl Display) -> Result<()> {
        let text = if self.global.json {
            serde_json::to_string_pretty(value).into_diagnostic()?
        } else {
            text.to_string()
        };
        if text.is_empty() { Ok(()) } else { emit(format!("{text}\n").as_bytes()) }
    }
}

/// For every place that a command is told to write to.
fn check_outside_store(path: &Path) -> Result<()> {
    if Store::is_within_entry(path) {
        bail!(
            help = "choose a place outside `result` and the store",
            "`{}` lies in a store entry, which must not change",
            path.display()
        );
    }
    Ok(())
}

fn names_folder(path: &Path) -> bool {
    path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator)
}

/// Writes to standard output, where a reader that has seen enough is no failure.
fn emit(bytes: &[u8]) -> Result<()> {
    match io::stdout().write_all(bytes) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.into_diagnostic().wrap_err("cannot write to standard output"),
    }
}

fn lines(items: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(items).join("\n")
}
