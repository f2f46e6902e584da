//! Confinement without namespaces, on Linux.

use std::io;
use std::path::Path;
use std::process::{Child, Command};

use landlock::{
    ABI, Access, AccessFs, AccessNet, CompatLevel, Compatible, Ruleset, RulesetAttr,
    RulesetCreatedAttr, RulesetError, path_beneath_rules,
};

use crate::sandbox::{Isolation, Job};

pub const LEVEL: Isolation = Isolation::Landlock;

/// Landlock cannot remap paths, so programs need the host's loader, libraries and `/bin/sh`.
const HOST_PARTS: [&str; 10] = [
    "/lib",
    "/lib64",
    "/usr/lib",
    "/usr/lib64",
    "/etc/ld.so.cache",
    "/bin/sh",
    "/usr/bin/env",
    "/proc",
    "/dev/urandom",
    "/dev/zero",
];

/// The first version that restricts TCP as well as files.
const VERSION: ABI = ABI::V4;

fn ruleset(network: bool) -> Result<landlock::RulesetCreated, RulesetError> {
    let ruleset = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    let ruleset = ruleset.handle_access(AccessFs::from_all(VERSION))?;
    if network { ruleset } else { ruleset.handle_access(AccessNet::from_all(VERSION))? }.create()
}

pub fn is_available() -> bool {
    ruleset(false).is_ok()
}

pub fn command(_job: &Job, program: &Path) -> Command {
    Command::new(program)
}

pub fn spawn(job: &Job, command: &mut Command) -> io::Result<Child> {
    let (readable, writable) = (job.mounts.values(), job.writable.values().chain([&job.folder]));
    let restrict = || {
        let (read, write) = (AccessFs::from_read(VERSION), AccessFs::from_all(VERSION));
        let rules = path_beneath_rules(HOST_PARTS, read).chain(path_beneath_rules(readable, read));
        ruleset(job.network)?
            .add_rules(
                rules
                    .chain(path_beneath_rules(writable, write))
                    .chain(path_beneath_rules(["/dev/null"], write)),
            )?
            .restrict_self()
    };
    // A restriction binds one thread and its children, so a spare thread takes it.
    std::thread::scope(|scope| {
        let spawner =
            scope.spawn(|| restrict().map_err(io::Error::other).and_then(|_| command.spawn()));
        spawner.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
