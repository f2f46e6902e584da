//! A temporary folder that ponyc can link from, and that Ctrl-C or SIGTERM does not leave behind.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use miette::Diagnostic;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;
use tempfile::TempDir;

use crate::os;
use crate::platform::dropped_character;

const POLL: Duration = Duration::from_millis(2);
/// Used where ponyc could not link from the user's own temporary folder.
const FALLBACK: &str = "/tmp";

#[derive(Debug, thiserror::Error, Diagnostic)]
#[error("cannot work in the temporary folder `{}`", folder.display())]
#[diagnostic(help("set `TMPDIR` to a folder with a plain path that you can write to"))]
pub struct ScratchError {
    folder: PathBuf,
    source: io::Error,
}

#[derive(Default)]
struct Signals {
    /// The last one that came while they were held, or 0.
    pending: Arc<AtomicUsize>,
    to_pass_on: Arc<AtomicBool>,
    released: Arc<AtomicBool>,
}

static SIGNALS: LazyLock<Signals> = LazyLock::new(|| {
    let signals = Signals::default();
    let catch = |signal| {
        flag::register_conditional_default(signal, signals.released.clone())?;
        flag::register_usize(signal, signals.pending.clone(), signal as usize)
    };
    catch(SIGINT)
        .and(catch(SIGTERM))
        .and(flag::register(SIGTERM, signals.to_pass_on.clone()))
        .expect("both signals can be caught");
    signals
});

/// While it lives, those signals are held. A held one ends the process once the folder is gone.
pub struct Scratch {
    folder: TempDir,
    _held: Held,
}

struct Held;

impl Drop for Held {
    fn drop(&mut self) {
        SIGNALS.released.store(true, SeqCst);
        if let signal @ 1.. = SIGNALS.pending.load(SeqCst) {
            let _ = signal_hook::low_level::emulate_default_handler(signal as i32);
        }
    }
}

impl Scratch {
    pub fn new(purpose: &str) -> Result<Self, ScratchError> {
        SIGNALS.released.store(false, SeqCst);
        let (held, preferred) = (Held, std::env::temp_dir());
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

/// Fails if a signal is held, so that no more work is started.
pub fn check_signals() -> io::Result<()> {
    if SIGNALS.pending.load(SeqCst) == 0 { Ok(()) } else { Err(io::ErrorKind::Interrupted.into()) }
}

/// Takes the signals so far as meant for a child, and answered by its end.
pub fn forget_signals() {
    SIGNALS.pending.store(0, SeqCst);
    SIGNALS.to_pass_on.store(false, SeqCst);
}

/// Waits for a child. Ctrl-C reaches it by itself; a request to end is passed on.
pub fn wait(child: &mut Child) -> io::Result<ExitStatus> {
    let start = Instant::now();
    loop {
        if let Some(ending) = child.try_wait()? {
            return Ok(ending);
        }
        if SIGNALS.to_pass_on.swap(false, SeqCst) {
            os::terminate(child)?;
        }
        // Most children take a few milliseconds.
        std::thread::sleep(POLL.min(start.elapsed() / 50));
    }
}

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
