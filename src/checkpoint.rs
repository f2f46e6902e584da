//! Named steps at which a test can kill, fail or hold the process.
//!
//! `PONYPACK_CHECKPOINT` is `NAME[#N]=ACTION`. It acts on the Nth arrival (default 1) at `NAME`,
//! or at any checkpoint for `*`. The actions are `kill`, `enospc`, `eio` and `hold:PATH`, which
//! creates `PATH` and waits until it is removed.

use std::io;
use std::path::Path;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

struct Trap {
    name: String,
    arrival: usize,
    action: String,
}

static TRAP: LazyLock<Option<Trap>> = LazyLock::new(|| {
    let setting = std::env::var("PONYPACK_CHECKPOINT").ok()?;
    let (place, action) = setting.split_once('=')?;
    let (name, arrival) = place.split_once('#').unwrap_or((place, "1"));
    Some(Trap { name: name.into(), arrival: arrival.parse().ok()?, action: action.into() })
});
static ARRIVALS: AtomicUsize = AtomicUsize::new(0);

pub fn reach(name: &str) -> io::Result<()> {
    let Some(trap) = TRAP.as_ref().filter(|trap| trap.name == name || trap.name == "*") else {
        return Ok(());
    };
    if ARRIVALS.fetch_add(1, Ordering::SeqCst) + 1 != trap.arrival {
        return Ok(());
    }
    if let Some(path) = trap.action.strip_prefix("hold:") {
        fs_err::write(path, name)?;
        while Path::new(path).exists() {
            std::thread::sleep(Duration::from_millis(5));
        }
        return Ok(());
    }
    match trap.action.as_str() {
        "kill" => crate::os::kill_self(),
        "enospc" => {
            Err(io::Error::new(io::ErrorKind::StorageFull, format!("no space left at {name}")))
        }
        _ => Err(io::Error::other(format!("input/output error at {name}"))),
    }
}
