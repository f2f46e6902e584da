//! Runs a command where it sees only what it is given.

mod bubblewrap;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use serde::{Deserialize, Serialize};

use crate::os;
use crate::tree::FIXED_TIME;
pub use bubblewrap::Bubblewrap;

/// The recipes that every sandbox is made of.
pub const SHELL_RECIPE: &str = "shell";
pub const SYSTEM_RECIPE: &str = "sandbox-system";
pub const BUBBLEWRAP_RECIPE: &str = "sandbox-bubblewrap";

/// For a root with this machine's own glibc, whose loader may not look where that is mounted.
pub const LIBRARY_PATH: (&str, &str) = ("LD_LIBRARY_PATH", "/lib64");

/// The variables that the sandbox sets itself.
pub const RESERVED_VARIABLES: [&str; 8] =
    ["root", "out", "jobs", "cache", "workers", "PATH", "HOME", "TMPDIR"];

/// Where a job's folder appears under namespaces.
const FIXED_ROOT: &str = "/build";

/// How well a build was kept from the host, from least to most.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum,
)]
#[serde(rename_all = "kebab-case")]
pub enum Isolation {
    /// A cleared environment only
    CleanEnv,
    /// macOS: no network, and no files but the inputs and the system's libraries
    Seatbelt,
    /// No TCP, and no files but the inputs and the host's shared libraries
    Landlock,
    /// A private root and network, with nothing of the host
    Namespaces,
}

impl fmt::Display for Isolation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

#[derive(Default)]
pub struct Job {
    /// Its own writable folder. The command starts in `work/` under it.
    pub folder: PathBuf,
    /// The pinned C library, laid out as a root.
    pub system: PathBuf,
    /// Read-only folders, by their path below the job's folder.
    pub mounts: BTreeMap<String, PathBuf>,
    pub env: BTreeMap<String, OsString>,
    /// Folders that it shares with other jobs, placed as `mounts` are.
    pub writable: BTreeMap<String, PathBuf>,
    pub network: bool,
}

#[derive(Debug)]
pub enum Sandbox {
    Namespaces(Bubblewrap),
    /// By Landlock, or by Seatbelt on macOS.
    Confined,
    CleanEnv,
}

impl Sandbox {
    /// The strongest sandbox that works here, found by trying; `refusal` hears why namespaces do not.
    pub fn strongest(
        pinned: Option<(&Path, &Path)>,
        ceiling: Isolation,
        refusal: impl FnOnce(String),
    ) -> Self {
        if let Some((bubblewrap, system)) = pinned {
            match Bubblewrap::probe(bubblewrap, system) {
                Ok(bubblewrap) => return Self::Namespaces(bubblewrap),
                Err(problem) => refusal(problem),
            }
        }
        if ceiling >= os::confine::LEVEL && os::confine::is_available() {
            Self::Confined
        } else {
            Self::CleanEnv
        }
    }

    pub fn isolation(&self) -> Isolation {
        match self {
            Self::Namespaces(_) => Isolation::Namespaces,
            Self::Confined => os::confine::LEVEL,
            Self::CleanEnv => Isolation::CleanEnv,
        }
    }

    /// The job's folder as its commands see it.
    pub fn root(&self, job: &Job) -> PathBuf {
        match self {
            Self::Namespaces(_) => FIXED_ROOT.into(),
            _ => job.folder.clone(),
        }
    }

    /// Starts `program`, a path as the job sees it. `prepare` adds arguments and streams.
    pub fn spawn(
        &self,
        job: &Job,
        program: &Path,
        prepare: impl FnOnce(&mut Command),
    ) -> io::Result<Child> {
        for folder in ["work", "home", "tmp", "in"] {
            fs_err::create_dir_all(job.folder.join(folder))?;
        }

        let mut command = match self {
            Self::Namespaces(bubblewrap) => bubblewrap.command(job, program)?,
            _ => {
                for (place, folder) in job.mounts.iter().chain(&job.writable) {
                    os::remove_all(&job.folder.join(place))?;
                    os::symlink(folder, &job.folder.join(place))?;
                }
                match self {
                    Self::Confined => os::confine::command(job, program),
                    _ => Command::new(program),
                }
            }
        };
        let root = self.root(job);
        command.current_dir(job.folder.join("work")).env_clear();
        command.envs(
            os::ESSENTIAL_VARIABLES.iter().filter_map(|name| Some((name, std::env::var_os(name)?))),
        );
        let path = std::env::join_paths([root.join("tools/bin")]).map_err(|error| {
            io::Error::other(format!(
                "`{}` cannot be on a `PATH` ({error}); choose another `PONYPACK_HOME`",
                root.display()
            ))
        })?;
        command.env("PATH", path).envs([
            ("HOME", root.join("home")),
            ("TMPDIR", root.join("tmp")),
            ("root", root),
        ]);
        command
            .envs([("LC_ALL", "C"), ("TZ", "UTC"), ("SOURCE_DATE_EPOCH", &FIXED_TIME.to_string())])
            .envs(&job.env);
        prepare(&mut command);
        match self {
            Self::Confined => os::confine::spawn(job, &mut command),
            _ => command.spawn(),
        }
    }
}
