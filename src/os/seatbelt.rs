//! Confinement on macOS, through the system's `sandbox-exec`.

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use crate::sandbox::{Isolation, Job};

pub const LEVEL: Isolation = Isolation::Seatbelt;

/// Of the system, only what every program loads.
const PROFILE: &str = r#"(version 1)
(deny default)
(allow process-fork process-exec sysctl-read file-read-metadata)
(allow signal (target same-sandbox))
(allow file-read* (literal "/") (subpath "/usr/lib") (subpath "/System/Library")
  (subpath "/System/Volumes/Preboot/Cryptexes") (subpath "/private/var/db/dyld") (subpath "/dev/fd")
  (literal "/bin/sh") (literal "/bin/bash") (literal "/usr/bin/env") (literal "/dev/null")
  (literal "/dev/random") (literal "/dev/urandom") (literal "/dev/zero"))
(allow file-write* (literal "/dev/null") (subpath "/dev/fd"))
"#;

const SANDBOX_EXEC: &str = "/usr/bin/sandbox-exec";

pub fn is_available() -> bool {
    let mut trial = Command::new(SANDBOX_EXEC);
    trial.args(["-p", PROFILE, "/usr/bin/env"]).stdout(Stdio::null()).stderr(Stdio::null());
    trial.status().is_ok_and(|status| status.success())
}

pub fn command(job: &Job, program: &Path) -> Command {
    let mut command = Command::new(SANDBOX_EXEC);
    let mut profile = PROFILE.to_owned();
    if job.network {
        profile += "(allow network* system-socket)\n";
    }
    let reads = job.mounts.values().map(|folder| ("file-read*", folder));
    let writes =
        job.writable.values().chain([&job.folder]).map(|folder| ("file-read* file-write*", folder));
    // Paths are parameters, so that none of their characters can be read as part of the profile.
    for (number, (access, folder)) in reads.chain(writes).enumerate() {
        profile += &format!("(allow {access} (subpath (param \"FOLDER{number}\")))\n");
        let mut parameter = OsString::from(format!("FOLDER{number}="));
        parameter.push(folder);
        command.arg("-D").arg(parameter);
    }
    command.arg("-p").arg(profile).arg(program);
    command
}

pub fn spawn(_job: &Job, command: &mut Command) -> io::Result<Child> {
    command.spawn()
}
