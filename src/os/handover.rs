//! Handing this process, and what it holds, over to a user's command.

use std::fs::File;
use std::io;
use std::process::Command;

pub const PATH_SEPARATOR: char = if cfg!(windows) { ';' } else { ':' };

/// Returns only if the command cannot start. Its signals and its exit status are its own.
#[cfg(unix)]
pub fn become_command(command: &mut Command) -> io::Error {
    std::os::unix::process::CommandExt::exec(command)
}

#[cfg(not(unix))]
pub fn become_command(command: &mut Command) -> io::Error {
    match command.status() {
        Ok(status) => std::process::exit(status.code().unwrap_or(1)),
        Err(error) => error,
    }
}

/// Keeps a file open, and so locked, through `become_command`.
#[cfg(unix)]
pub fn keep_open(file: &File) -> io::Result<()> {
    Ok(rustix::io::fcntl_setfd(file, rustix::io::FdFlags::empty())?)
}

/// This process waits for the command, and holds the file meanwhile.
#[cfg(not(unix))]
pub fn keep_open(_file: &File) -> io::Result<()> {
    Ok(())
}

/// Asks a child to end, in the way that it can catch where there is one.
pub fn terminate(child: &mut std::process::Child) -> std::io::Result<()> {
    #[cfg(unix)]
    {
        use rustix::process::{Pid, Signal, kill_process};
        Ok(kill_process(Pid::from_child(child), Signal::TERM)?)
    }
    #[cfg(not(unix))]
    child.kill()
}
