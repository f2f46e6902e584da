//! What Windows demands, where it needs no call into Windows, so that every system tests it.

use std::io;
use std::time::Duration;

const DEVICES: [&str; 4] = ["CON", "PRN", "AUX", "NUL"];
const NUMBERED_DEVICES: [&str; 2] = ["COM", "LPT"];

/// Whether a file can have that name. `\` and `:` would also lead out of a tree.
pub fn allows_name(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or(name).trim_end().to_ascii_uppercase();
    let is_numbered = |device: &&str| {
        stem.strip_prefix(*device).is_some_and(|rest| matches!(rest.as_bytes(), [b'0'..=b'9']))
    };
    !(name.contains(|letter: char| letter < ' ' || r#"<>:"\|?*"#.contains(letter))
        || name.ends_with(['.', ' '])
        || DEVICES.contains(&&*stem)
        || NUMBERED_DEVICES.iter().any(is_numbered))
}

/// Tries for about ten seconds: a virus scanner that has a file open makes renames fail.
pub fn patiently(
    mut attempt: impl FnMut() -> io::Result<()>,
    mut pause: impl FnMut(Duration),
) -> io::Result<()> {
    for doubling in 0..10 {
        match attempt() {
            // A sharing violation has no kind of its own, so only the hopeless cases are told apart.
            Err(error)
                if !matches!(
                    error.kind(),
                    io::ErrorKind::NotFound
                        | io::ErrorKind::StorageFull
                        | io::ErrorKind::CrossesDevices
                ) =>
            {
                pause(Duration::from_millis(10 << doubling));
            }
            outcome => return outcome,
        }
    }
    attempt()
}

/// A batch file that starts `program` from the bundle that the file `pointer` names.
pub fn forwarder(pointer: &str, program: &str) -> String {
    let pointer = pointer.replace('/', r"\");
    let bundles = pointer.rsplit_once('\\').map_or(".", |(folder, _)| folder);
    [
        "@echo off",
        "setlocal DisableDelayedExpansion",
        &format!(r#"set /p PONYPACK_ACTIVE=<"%~dp0{pointer}""#),
        &format!(r#""%~dp0{bundles}\%PONYPACK_ACTIVE%\bin\{program}.exe" %*"#),
        "exit /b %ERRORLEVEL%",
        "",
    ]
    .join("\r\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_escape_or_mean_a_device_are_refused() {
        for name in [r"..\up", "C:", "file:stream", "aux.h", "NUL", "com1.txt", "dot.", "a?b"] {
            assert!(!allows_name(name), "{name}");
        }
        for name in ["auxv.h", "com10", "O'Brien ä 测试", ".hidden", "c++"] {
            assert!(allows_name(name), "{name}");
        }
    }

    #[test]
    fn a_denied_rename_is_retried_within_bounds() {
        let outcome = |kind: io::ErrorKind, mut denials: u32| {
            let mut waited = Duration::ZERO;
            let attempt = || {
                denials.checked_sub(1).map_or(Ok(()), |left| {
                    denials = left;
                    Err(kind.into())
                })
            };
            (patiently(attempt, |pause| waited += pause).is_ok(), waited.as_millis())
        };
        assert_eq!(outcome(io::ErrorKind::PermissionDenied, 3), (true, 70));
        assert_eq!(outcome(io::ErrorKind::PermissionDenied, u32::MAX), (false, 10_230));
        assert_eq!(outcome(io::ErrorKind::NotFound, 1), (false, 0));
    }

    #[test]
    fn a_forwarder_goes_through_the_pointer() {
        let script = forwarder("../lib/pony/current", "ponyc");
        assert!(script.contains(r#"=<"%~dp0..\lib\pony\current""#), "{script}");
        assert!(script.contains(r#""%~dp0..\lib\pony\%PONYPACK_ACTIVE%\bin\ponyc.exe" %*"#));
    }
}
