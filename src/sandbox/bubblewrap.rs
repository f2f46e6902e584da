use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::{FIXED_ROOT, Job};

/// Tried first, since Ubuntu's AppArmor policy allows namespaces by this path.
const SYSTEM_BUBBLEWRAP: &str = "/usr/bin/bwrap";

/// A command line that is known to start a working bubblewrap here.
#[derive(Debug)]
pub struct Bubblewrap(Vec<PathBuf>);

impl Bubblewrap {
    /// Runs a trial process through each candidate, and returns the last refusal if none works.
    pub(super) fn probe(pinned: &Path, system: &Path) -> Result<Self, String> {
        let interpreter = Path::new(
            &crate::platform::Platform::current().map_err(|error| error.to_string())?.interpreter,
        );
        let libraries = system.join("lib64");
        let loader = libraries.join(interpreter.file_name().unwrap_or_default());
        let candidates = [
            vec![SYSTEM_BUBBLEWRAP.into()],
            vec![pinned.join("bin/bwrap")],
            // For hosts without glibc's loader, such as Alpine and NixOS.
            vec![loader, "--library-path".into(), libraries, pinned.join("bin/bwrap")],
        ];
        let mut refusal = String::new();
        for candidate in candidates.map(Self) {
            let trial = || {
                candidate
                    .isolated(system)?
                    .arg("--ro-bind")
                    .arg(pinned)
                    .args(["/trial", "/trial/bin/bwrap", "--version"])
                    .env_clear()
                    .stdin(Stdio::null())
                    .output()
            };
            match trial() {
                Ok(output) if output.status.success() => return Ok(candidate),
                Ok(output) => refusal = String::from_utf8_lossy(&output.stderr).trim().into(),
                Err(error) if refusal.is_empty() => refusal = error.to_string(),
                Err(_) => {}
            }
        }
        Err(refusal)
    }

    /// bubblewrap with every namespace private and only `system` in its root. The caller adds
    /// mounts, then `--` and a command.
    pub fn isolated(&self, system: &Path) -> io::Result<Command> {
        let mut command = self.networked(system)?;
        command.arg("--unshare-net");
        Ok(command)
    }

    /// bubblewrap with the whole host in view, but for what `system` replaces.
    pub fn over_host(&self, system: &Path) -> io::Result<Command> {
        let mut command = Command::new(&self.0[0]);
        command.args(&self.0[1..]);
        for child in fs_err::read_dir("/")? {
            let child = child?;
            if !system.join(child.file_name()).exists() {
                command.arg("--dev-bind-try").args([child.path(), child.path()]);
            }
        }
        mount_system(&mut command, system)?;
        Ok(command)
    }

    fn networked(&self, system: &Path) -> io::Result<Command> {
        let mut command = Command::new(&self.0[0]);
        command.args(&self.0[1..]).args([
            "--unshare-user",
            "--unshare-ipc",
            "--unshare-pid",
            "--unshare-uts",
            "--die-with-parent",
        ]);
        command.args([
            "--uid",
            "1000",
            "--gid",
            "1000",
            "--hostname",
            "localhost",
            "--cap-drop",
            "ALL",
        ]);
        command.args(["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]);
        mount_system(&mut command, system)?;
        Ok(command)
    }

    pub(super) fn command(&self, job: &Job, program: &Path) -> io::Result<Command> {
        let root = Path::new(FIXED_ROOT);
        let mut command =
            if job.network { self.networked(&job.system)? } else { self.isolated(&job.system)? };
        command.arg("--new-session").arg("--bind").arg(&job.folder).arg(root);
        let read_only = job.mounts.iter().map(|mount| ("--ro-bind", mount));
        for (bind, (place, folder)) in
            read_only.chain(job.writable.iter().map(|mount| ("--bind", mount)))
        {
            // A resumed folder may hold the links of a weaker sandbox.
            if job.folder.join(place).is_symlink() {
                fs_err::remove_file(job.folder.join(place))?;
            }
            command.arg(bind).arg(folder).arg(root.join(place));
        }
        for (tool, place) in [("bash", "/bin/sh"), ("bash", "/bin/bash"), ("env", "/usr/bin/env")] {
            command.arg("--symlink").arg(root.join("tools/bin").join(tool)).arg(place);
        }
        command.arg("--chdir").arg(root.join("work")).arg("--").arg(program);
        Ok(command)
    }
}

fn mount_system(command: &mut Command, system: &Path) -> io::Result<()> {
    for child in fs_err::read_dir(system)? {
        let child = child?;
        command.arg("--ro-bind").arg(child.path()).arg(Path::new("/").join(child.file_name()));
    }
    Ok(())
}
