//! Ends a script and its process group when this process ends, however that happens.

use std::io::{self, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};

/// A line means that the script is over. Without one, Ninja needs a moment to stop its jobs, each of
/// which has a group of its own.
const WATCH: &str = r#"trap '' TERM; read -r || { kill 0; "${BASH%/*}/sleep" 2; }; kill -KILL 0"#;

/// A shell that leads a process group, and ends it once the pipe from this process closes.
pub struct Tether(Child);

impl Tether {
    pub fn new(shell: &Path) -> io::Result<Self> {
        let mut command = Command::new(shell);
        command.args(["--norc", "-c", WATCH]).env_clear();
        join(command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()), 0);
        command.spawn().map(Self)
    }

    pub fn hold(&self, command: &mut Command) {
        join(command, self.0.id());
    }
}

impl Drop for Tether {
    fn drop(&mut self) {
        let _ = self.0.stdin.take().map(|mut pipe| writeln!(pipe));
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
