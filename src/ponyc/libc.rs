//! Which C library a compiler needs, and which this machine has.

use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::bundle::binary::LibcVersion;
use crate::platform::Platform;
use crate::tree::map_file;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Libc {
    Glibc(LibcVersion),
    Musl,
}

impl Libc {
    /// The C library behind the usual loader of `host`. `None` where there is none, as on NixOS,
    /// or where `host` is not this machine.
    pub fn of_this_machine(host: &Platform) -> Option<Self> {
        if !host.runs_here() || !Path::new(&host.interpreter).exists() {
            return None;
        } else if host.uses_musl() {
            return Some(Self::Musl);
        }
        let library =
            map_file(&std::fs::canonicalize(&host.interpreter).ok()?.with_file_name("libc.so.6"))
                .ok()?;
        let mark = b" release version ";
        let rest = &library[memchr::memmem::find(&library, mark)? + mark.len()..];
        let end = rest.iter().position(|byte| !byte.is_ascii_digit() && *byte != b'.')?;
        str::from_utf8(&rest[..end]).ok()?.parse().ok().map(Self::Glibc)
    }

    /// Whether a program that needs this library runs where `present` is the system's own.
    pub fn is_met_by(self, present: Self) -> bool {
        match (self, present) {
            (Self::Glibc(needed), Self::Glibc(present)) => needed <= present,
            _ => self == present,
        }
    }

    pub fn glibc(self) -> Option<LibcVersion> {
        match self {
            Self::Glibc(version) => Some(version),
            Self::Musl => None,
        }
    }
}

impl fmt::Display for Libc {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Glibc(version) => write!(formatter, "glibc {version}"),
            Self::Musl => formatter.write_str("musl"),
        }
    }
}
