//! Commands in a root of their own.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use super::{Shell, ShellError, Variables};
use crate::execute::Executor;
use crate::platform::Platform;
use crate::ponyc::Libc;
use crate::sandbox::{Bubblewrap, LIBRARY_PATH, Sandbox};
use crate::tree::FIXED_TIME;

// ponyc writes these paths into the programs that it links, so they are the same everywhere.
const TOOLCHAIN: &str = "/ponypack/toolchain";
const BUNDLE: &str = "/ponypack/bundle";
const WORK: &str = "/work";

impl Shell<'_> {
    /// A command that sees the toolchain, the bundle and `folder`, and nothing else of the host.
    pub fn hermetic_command(
        &self,
        program: &OsString,
        folder: &Path,
    ) -> Result<Command, ShellError> {
        let executor = self.session.executor()?;
        let entries = executor.realise_all(&[&self.system, &self.usr])?;
        entries.iter().try_for_each(|entry| entry.pass_on_lease())?;
        self.pass_on_leases()?;

        let mut command = bubblewrap(&executor)?.isolated(&entries[0].path())?;
        let mounts = [
            (Some(&entries[1]), "/usr"),
            (Some(&self.toolchain), TOOLCHAIN),
            (self.bundle.as_ref(), BUNDLE),
        ];
        for (entry, place) in mounts {
            if let Some(entry) = entry {
                command.arg("--ro-bind").arg(entry.path()).arg(place);
            }
        }
        command.args(["--symlink", "usr/bin", "/bin", "--dir", "/home/user", "--bind"]).arg(folder);
        command.args([WORK, "--chdir", WORK, "--"]).arg(program);

        let Variables { path, set } =
            self.variables_at(Path::new(TOOLCHAIN), self.bundle.as_ref().map(|_| BUNDLE.into()))?;
        command
            .env_clear()
            .envs(set)
            .env("PATH", std::env::join_paths(path.into_iter().chain(["/usr/bin".into()]))?);
        command.envs([
            ("HOME", "/home/user"),
            LIBRARY_PATH,
            ("LC_ALL", "C"),
            ("TZ", "UTC"),
            ("SOURCE_DATE_EPOCH", &FIXED_TIME.to_string()),
        ]);
        command.envs(std::env::var_os("TERM").map(|terminal| ("TERM", terminal)));
        Ok(command)
    }

    /// On a Linux without glibc, such as NixOS or Alpine: a command that sees the whole host,
    /// with the pinned glibc where the toolchain's programs expect it.
    pub(super) fn with_loader(&self, program: &OsString) -> Result<Option<Command>, ShellError> {
        let host = Platform::current().map_err(crate::plan::PlanError::from)?;
        if host.os != "linux" || matches!(Libc::of_this_machine(host), Some(Libc::Glibc(_))) {
            return Ok(None);
        }
        let executor = self.session.executor()?;
        let system = executor.realise(&self.system)?;
        system.pass_on_lease()?;
        let mut command = bubblewrap(&executor)?.over_host(&system.path())?;
        command.arg("--").arg(program);
        Ok(Some(command))
    }
}

fn bubblewrap<'a>(executor: &'a Executor<'_>) -> Result<&'a Bubblewrap, ShellError> {
    match executor.sandbox()? {
        Sandbox::Namespaces(bubblewrap) => Ok(bubblewrap),
        _ => Err(ShellError::NoNamespaces),
    }
}
