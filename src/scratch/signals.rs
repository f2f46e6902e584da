//! Holds back Ctrl-C and SIGTERM until a clean-up is done, and passes them on to a child.

use std::io;
use std::process::{Child, ExitStatus};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use crate::os;

const POLL: Duration = Duration::from_millis(2);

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

pub(super) struct Held(());

impl Held {
    pub(super) fn new() -> Self {
        SIGNALS.released.store(false, SeqCst);
        Self(())
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        SIGNALS.released.store(true, SeqCst);
        if let signal @ 1.. = SIGNALS.pending.load(SeqCst) {
            let _ = signal_hook::low_level::emulate_default_handler(signal as i32);
        }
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
