//! A temporary folder that ponyc can link from, and that Ctrl-C or SIGTERM does not leave behind.

mod capture;
mod signals;

use std::io;
use std::path::{Path, PathBuf};

use miette::Diagnostic;
use tempfile::TempDir;

pub use capture::{Capture, Captured};
use signals::Held;
pub use signals::{check_signals, forget_signals, wait};

use crate::os;
use crate::platform::dropped_character;

/// Used where ponyc could not link from the user's own temporary folder.
const FALLBACK: &str = "/tmp";

#[derive(Debug, thiserror::Error, Diagnostic)]
#[error("cannot work in the temporary folder `{}`", folder.display())]
#[diagnostic(help("set `TMPDIR` to a folder with a plain path that you can write to"))]
pub struct ScratchError {
    folder: PathBuf,
    source: io::Error,
}

/// While it lives, SIGINT and SIGTERM are held. A held one ends the process once the folder is gone.
pub struct Scratch {
    folder: TempDir,
    _held: Held,
}

impl Scratch {
    pub fn new(purpose: &str) -> Result<Self, ScratchError> {
        let (held, preferred) = (Held::new(), std::env::temp_dir());
        let make = |parent: &Path| {
            let parent = os::real_path(parent)?;
            if let Some(character) = dropped_character(&parent) {
                let problem = format!("ponyc cannot link from a path that holds {character:?}");
                return Err(io::Error::new(io::ErrorKind::InvalidFilename, problem));
            }
            tempfile::Builder::new().prefix(&format!("ponypack-{purpose}-")).tempdir_in(parent)
        };
        let folder = make(&preferred).or_else(|error| match error.kind() {
            io::ErrorKind::InvalidFilename => make(Path::new(FALLBACK)).map_err(|_| error),
            _ => Err(error),
        });
        Ok(Self {
            folder: folder.map_err(|source| ScratchError { folder: preferred, source })?,
            _held: held,
        })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}
