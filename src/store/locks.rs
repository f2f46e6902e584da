//! File locks. The system drops them with their holder, so none is ever stale.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;

use crate::events::Reporter;

#[derive(Debug)]
pub struct FileLock(File);

impl FileLock {
    /// Waits for the lock, saying what for if another process has it.
    pub fn exclusive(path: &Path, what: &str, reporter: &Reporter) -> io::Result<Self> {
        Self::wait(open(path)?, what, reporter)
    }

    /// Leaves no file in the folder. `None` where folders cannot be locked, as on Windows and NFS.
    pub fn on_folder(folder: &Path, reporter: &Reporter) -> Option<Self> {
        Self::wait(File::open(folder).ok()?, &format!("`{}`", folder.display()), reporter).ok()
    }

    fn wait(file: File, what: &str, reporter: &Reporter) -> io::Result<Self> {
        if file.try_lock().is_err() {
            let _waiting = reporter.task("waiting for", format!("other work on {what}"));
            file.lock()?;
        }
        Ok(Self(file))
    }

    pub fn try_exclusive(path: &Path) -> io::Result<Option<Self>> {
        let file = open(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    pub fn shared(path: &Path) -> io::Result<Self> {
        let file = open(path)?;
        file.lock_shared()?;
        Ok(Self(file))
    }

    /// Keeps the lock held by the command that this process becomes.
    pub fn pass_on(&self) -> io::Result<()> {
        crate::os::keep_open(&self.0)
    }

    /// An empty standard input that keeps the lock held for as long as a child has it.
    pub fn as_stdin(&self) -> io::Result<std::process::Stdio> {
        Ok(self.0.try_clone()?.into())
    }
}

fn open(path: &Path) -> io::Result<File> {
    Ok(fs_err::OpenOptions::new()
        .read(true)
        .write(true)
        .create(true)
        .truncate(false)
        .open(path)?
        .into_parts()
        .0)
}
