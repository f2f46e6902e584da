//! Systems on which a build gets a cleared environment and no more.

use std::io;
use std::path::Path;
use std::process::{Child, Command};

use crate::sandbox::{Isolation, Job};

pub const LEVEL: Isolation = Isolation::CleanEnv;

pub fn is_available() -> bool {
    false
}

pub fn command(_job: &Job, program: &Path) -> Command {
    Command::new(program)
}

pub fn spawn(_job: &Job, command: &mut Command) -> io::Result<Child> {
    command.spawn()
}
