//! A child's output, kept in files.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};

use super::{check_signals, wait};

/// Takes what one child prints. Pipes would fill up while this thread watches for signals.
pub struct Capture([File; 2]);

pub struct Captured {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Capture {
    /// Also gives what connects a command to it. Its files, in `folder`, have no names.
    pub fn new(folder: &Path) -> io::Result<(Self, impl FnOnce(&mut Command) + use<>)> {
        check_signals()?;
        let files = [tempfile::tempfile_in(folder)?, tempfile::tempfile_in(folder)?];
        let (stdout, stderr) = (files[0].try_clone()?, files[1].try_clone()?);
        let connect = move |command: &mut Command| {
            command.stdin(Stdio::null()).stdout(stdout).stderr(stderr);
        };
        Ok((Self(files), connect))
    }

    pub fn finish(self, mut child: Child) -> io::Result<Captured> {
        let status = wait(&mut child)?;
        let [stdout, stderr] = self.0.map(|mut file| {
            let mut bytes = Vec::new();
            file.rewind().and_then(|()| file.read_to_end(&mut bytes))?;
            io::Result::Ok(String::from_utf8_lossy(&bytes).into_owned())
        });
        Ok(Captured { status, stdout: stdout?, stderr: stderr? })
    }
}
