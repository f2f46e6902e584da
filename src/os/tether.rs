//! Ends a script and all that it started when this process ends, however that happens.

use std::io;
use std::path::Path;
use std::process::{Child, Command, Stdio};

/// A shell that leads a process group, and kills it once the pipe from this process closes.
pub struct Tether(Child);

impl Tether {
    pub fn new(shell: &Path) -> io::Result<Self> {
        let mut command = Command::new(shell);
        command.args(["--norc", "-c", "read -r; kill -KILL 0"]).env_clear();
        join(command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()), 0);
        command.spawn().map(Self)
    }

    pub fn hold(&self, command: &mut Command) {
        join(command, self.0.id());
    }
}

impl Drop for Tether {
    fn drop(&mut self) {
        // This closes the pipe first.
        let _ = self.0.wait();
    }
}

#[cfg(unix)]
fn join(command: &mut Command, group: u32) {
    std::os::unix::process::CommandExt::process_group(command, group.cast_signed());
}

/// No recipe gives such a system a shell.
#[cfg(not(unix))]
fn join(_command: &mut Command, _group: u32) {}
