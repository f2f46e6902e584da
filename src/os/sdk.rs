//! The SDK that a system brings itself.

use std::path::PathBuf;

/// The headers and libraries that ponyc links against where it has no sysroot.
pub fn system_sdk() -> Option<PathBuf> {
    match std::env::consts::OS {
        "macos" => {
            let shown = std::process::Command::new("xcrun").arg("--show-sdk-path").output().ok()?;
            shown.status.success().then(|| String::from_utf8_lossy(&shown.stdout).trim_end().into())
        }
        "freebsd" => Some("/".into()),
        _ => None,
    }
}
